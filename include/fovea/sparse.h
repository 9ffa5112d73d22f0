/* Sparse matrices in compressed rows (CSR), their products, and the layer made of one.
 * docs/sparse.md has examples. */
#ifndef FOVEA_SPARSE_H
#define FOVEA_SPARSE_H

#include <fovea/layer.h>

FV_BEGIN_C

/* Returns a new host matrix [rows, columns] from `count` triplets in any order. `values` are of the
 * floating type `dtype`, which becomes the matrix's. Those at one place are summed, and a zero is
 * kept like any other. Fails with FV_ERROR_VALUE, naming the triplet, for an index out of range. */
FV_API fv_sparse *fv_sparse_new(int64_t rows, int64_t columns, const int64_t *row_indices,
                                const int64_t *column_indices, fv_dtype dtype, const void *values,
                                int64_t count);

/* The same from three vectors on any device. Fails with FV_ERROR_SHAPE unless they have one length,
 * the indices are integers, and the values floats. */
FV_API fv_sparse *fv_sparse_from_tensors(int64_t rows, int64_t columns, fv_tensor *row_indices,
                                         fv_tensor *column_indices, fv_tensor *values);

/* Returns a new reference to the matrix as `dtype` on the context's device, or for NULL on its own:
 * the matrix itself if it is that already, else a copy. Fails unless the type is floating. */
FV_API fv_sparse *fv_sparse_to(fv_context *ctx, fv_sparse *a, fv_dtype dtype);

/* [rows, columns]; rank -1 for NULL. */
FV_API fv_shape fv_sparse_shape(const fv_sparse *a);

/* The number of stored values; -1 for NULL. */
FV_API int64_t fv_sparse_nonzeros(const fv_sparse *a);

/* Lend the matrix's vectors; NULL for NULL. Row r has the columns and values from position
 * row_offsets[r] up to row_offsets[r + 1]. The first two are read-only, and i32 unless a size or
 * the number of triplets needs i64. The values may be written. */
FV_API fv_tensor *fv_sparse_row_offsets(const fv_sparse *a);
FV_API fv_tensor *fv_sparse_column_indices(const fv_sparse *a);
FV_API fv_tensor *fv_sparse_values(const fv_sparse *a);

/* Returns a new tensor with a x, of the wider of their types, for a matrix [M, K] and floats [K] or
 * [K, N]. The work runs on the context's device, or for NULL on the matrix's; an operand that is
 * elsewhere is copied on each call. Fails with FV_ERROR_SHAPE if they do not fit, and on a GPU with
 * FV_ERROR_DEVICE if cuSPARSE is missing. */
FV_API fv_tensor *fv_sparse_matmul(fv_context *ctx, const fv_sparse *a, fv_tensor *x);

/* y = a x and y += a x, by the same rules. `y` is floats [M] or [M, N] on any device. It may
 * overlap `x`, but must not wrap the caller's memory. */
FV_API fv_status fv_sparse_matmul_into(fv_context *ctx, fv_tensor *y, const fv_sparse *a,
                                       fv_tensor *x);
FV_API fv_status fv_sparse_matmul_add(fv_context *ctx, fv_tensor *y, const fv_sparse *a,
                                      fv_tensor *x);

/* Returns a new `sparse_dense` layer on the host, whose W [out, in] is a copy of the matrix, in
 * f32 unless the options have `precision=f64`. Its bias starts as fv_sparse_dense's does. Fails
 * with FV_ERROR_OPTION for a bad option, a matrix with no values, or a size of 2^31 or more. */
FV_API fv_layer *fv_sparse_dense_from(const fv_sparse *weight, const char *options);

/* Returns a new matrix with a copy of such a layer's W, on the layer's device. Fails with
 * FV_ERROR_ARGUMENT for a layer of another type. */
FV_API fv_sparse *fv_sparse_dense_matrix(fv_layer *layer);

FV_END_C

#endif
