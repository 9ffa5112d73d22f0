/* A sparse matrix times a vector or a matrix. */
#include "algebra/operands.h"

static fv_context *worker_for(const char *function, fv_context *ctx, const fv_sparse *a,
                              fv_tensor *x) {
    if (!fv_object_is(a, FV_TYPE_SPARSE, function, "a") ||
        !fv_object_is(x, FV_TYPE_TENSOR, function, "x"))
        return NULL;
    FV_SCOPED fv_context *worker = fv_worker_for(function, ctx, FV_TENSORS(a->csr.values, x));
    if (!worker || fv_check_floats(function, &x, 1) != FV_OK) return NULL;
    if ((x->shape.rank == 1 || x->shape.rank == 2) && x->shape.dims[0] == a->columns)
        return fv_steal(&worker);
    return FV_FAIL_NULL(FV_ERROR_SHAPE,
                        "%s: a has %lld columns, so x must be [%lld] or [%lld, N], got %s",
                        function, (long long)a->columns, (long long)a->columns,
                        (long long)a->columns, FV_SHOW(x->shape));
}

static fv_spec spec_of_product(const fv_sparse *a, const fv_tensor *x) {
    fv_spec spec = {fv_dtype_joined(a->csr.values->dtype, x->dtype), x->shape};
    spec.shape.dims[0] = a->rows;
    return spec;
}

static fv_tensor *as_matrix(const fv_tensor *tensor) {
    if (!tensor) return NULL;
    const fv_shape *shape = &tensor->shape;
    return fv_tensor_reshaped(tensor,
                              FV_SHAPE(shape->dims[0], fv_shape_product(shape, 1, shape->rank)));
}

/* `y` is row-major on the context's device, and of the type to compute in. */
static fv_status multiply(fv_context *ctx, fv_tensor *y, const fv_sparse *a, fv_tensor *x,
                          bool adds) {
    FV_NEED(y);
    fv_dtype index = a->csr.offsets->dtype;
    FV_SCOPED_CSR fv_csr csr = {fv_converted(ctx, a->csr.offsets, index),
                                fv_converted(ctx, a->csr.columns, index),
                                fv_converted(ctx, a->csr.values, y->dtype)};
    FV_SCOPED fv_tensor *arranged = fv_arranged(ctx, x, y->dtype, fv_row_major());
    FV_SCOPED fv_tensor *from = as_matrix(arranged);
    FV_SCOPED fv_tensor *to = as_matrix(y);
    return fv_multiply_sparse(ctx, (fv_sparse_args){.adds = adds}, to, &csr, from);
}

fv_tensor *fv_sparse_matmul(fv_context *ctx, const fv_sparse *a, fv_tensor *x) {
    FV_SCOPED fv_context *worker = worker_for(__func__, ctx, a, x);
    if (!worker) return NULL;
    fv_spec spec = spec_of_product(a, x);
    FV_SCOPED fv_tensor *y = fv_tensor_empty(worker, fv_dtype_widened(spec.dtype), spec.shape);
    return multiply(worker, y, a, x, false) == FV_OK ? fv_converted(worker, y, spec.dtype) : NULL;
}

static fv_status multiply_into(const char *function, fv_context *ctx, fv_tensor *y,
                               const fv_sparse *a, fv_tensor *x, bool adds) {
    FV_NEED(fv_object_is(y, FV_TYPE_TENSOR, function, "y"));
    FV_TRY(fv_check_writable(function, y));
    FV_TRY(fv_check_floats(function, &y, 1));
    FV_SCOPED fv_context *worker = worker_for(function, ctx, a, x);
    FV_NEED(worker);
    fv_spec spec = spec_of_product(a, x);
    if (!fv_shape_equal(&y->shape, &spec.shape))
        return fv_fail(FV_ERROR_SHAPE, "%s: the product has shape %s, but y has %s", function,
                       FV_SHOW(spec.shape), FV_SHOW(y->shape));
    fv_dtype dtype = fv_dtype_widened(fv_dtype_joined(spec.dtype, y->dtype));
    if (y->dtype == dtype && fv_device_of(y) == worker->device &&
        fv_tensor_has_layout(y, fv_row_major()) && !fv_may_overlap(y, x) &&
        !fv_may_overlap(y, a->csr.values))
        return multiply(worker, y, a, x, adds);
    FV_SCOPED fv_tensor *aside = adds ? fv_copied(worker, y, dtype, fv_row_major())
                                      : fv_tensor_empty(worker, dtype, y->shape);
    FV_TRY(multiply(worker, aside, a, x, adds));
    return fv_copy(worker, y, aside);
}

fv_status fv_sparse_matmul_into(fv_context *ctx, fv_tensor *y, const fv_sparse *a, fv_tensor *x) {
    return multiply_into(__func__, ctx, y, a, x, false);
}

fv_status fv_sparse_matmul_add(fv_context *ctx, fv_tensor *y, const fv_sparse *a, fv_tensor *x) {
    return multiply_into(__func__, ctx, y, a, x, true);
}
