/* A tensor is an element type, a shape and strides over counted storage on one device. To the
 * user it is always row-major, and images are [N, C, H, W], whatever the strides. */
#ifndef FOVEA_TENSOR_H
#define FOVEA_TENSOR_H

#include <fovea/error.h>

FV_BEGIN_C

typedef enum fv_dtype {
    FV_F64 = 0,
    FV_F32 = 1,
    FV_BF16 = 2,
    FV_F16 = 3,
    FV_I32 = 4,
    FV_I64 = 5,
    FV_U8 = 6
} fv_dtype;

#define FV_MAX_RANK 8

/* A plain value. Rank 0 is a scalar; a rank of -1 marks the result of a failed call. */
typedef struct fv_shape {
    int rank;
    int64_t dims[FV_MAX_RANK];
} fv_shape;

/* What a shape rule needs to know of a tensor. */
typedef struct fv_spec {
    fv_dtype dtype;
    fv_shape shape;
} fv_spec;

#define FV_SHAPE(...) fv_shape_of(FV_LIST(int64_t, __VA_ARGS__))
#define FV_TENSORS(...) FV_LIST(fv_tensor *, __VA_ARGS__)

/* The shape with these dimensions. Fails above FV_MAX_RANK. */
FV_API fv_shape fv_shape_of(const int64_t *dims, int rank);

/* The number of elements; -1 if a dimension is negative or there are more than 2^56. */
FV_API int64_t fv_shape_count(fv_shape shape);

/* Lends a type's name, such as "f32"; NULL if unknown. */
FV_API const char *fv_dtype_name(fv_dtype dtype);

/* Bytes in one element; 0 if unknown. */
FV_API size_t fv_dtype_size(fv_dtype dtype);

/* Whether it is one of the four floating types. */
FV_API bool fv_dtype_is_float(fv_dtype dtype);

/* Returns a new host tensor with a copy of row-major `values`, or with zeros for NULL. */
FV_API fv_tensor *fv_tensor_new(fv_dtype dtype, fv_shape shape, const void *values);

/* Returns a new host tensor over the caller's memory, which the library never writes to.
 * `strides` count elements, are not negative, and are row-major for NULL. `release`, if given, is
 * called with `user` once the memory is no longer needed, also when this call fails. Until then
 * results may read it, as views or for their backward pass, and cannot tell if it has changed. */
FV_API fv_tensor *fv_tensor_wrap(fv_dtype dtype, fv_shape shape, const int64_t *strides,
                                 const void *memory, void (*release)(void *user), void *user);

/* Return a new tensor of random numbers of a floating type on the context's device. A seed gives
 * the same numbers on every device: uniform ones bit for bit, normal ones to rounding. Rounding to
 * a type narrower than f64 can give `high` itself. `ctx` must not be NULL. */
FV_API fv_tensor *fv_random_uniform(fv_context *ctx, fv_dtype dtype, fv_shape shape, double low,
                                    double high);
FV_API fv_tensor *fv_random_normal(fv_context *ctx, fv_dtype dtype, fv_shape shape, double mean,
                                   double deviation);

/* Returns a new reference to the values as `dtype` on the context's device: the tensor itself if
 * it is that already, else a copy. Floats round to nearest; to integers they truncate and
 * saturate, and NaN gives 0. */
FV_API fv_tensor *fv_tensor_to(fv_context *ctx, fv_tensor *tensor, fv_dtype dtype);

/* Returns a new view of `count` positions from `start` along `dim`, sharing the storage. Fails if
 * they are out of range. */
FV_API fv_tensor *fv_tensor_narrow(fv_tensor *tensor, int dim, int64_t start, int64_t count);

/* The shape; rank -1 for NULL. */
FV_API fv_shape fv_tensor_shape(const fv_tensor *tensor);

/* The element type; FV_F32 for NULL. */
FV_API fv_dtype fv_tensor_dtype(const fv_tensor *tensor);

/* The number of elements; -1 for NULL. */
FV_API int64_t fv_tensor_count(const fv_tensor *tensor);

/* Lends the strides, in elements, one for each dimension. */
FV_API const int64_t *fv_tensor_strides(const fv_tensor *tensor);

/* Lends the name of the device that holds the values. */
FV_API const char *fv_tensor_device(const fv_tensor *tensor);

/* Lends the address of the first element on that device. Write through it only inside a layer's
 * callbacks; elsewhere use fv_tensor_write, which the library can see. OpenCL has no addresses, so
 * there it is a number that nothing else can use. */
FV_API void *fv_tensor_data(const fv_tensor *tensor);

/* Copies all values out, row-major and converted to `dtype`, waiting for the device. Fails if
 * there are more than `capacity`, or with an error that the device met meanwhile. */
FV_API fv_status fv_tensor_read(const fv_tensor *tensor, fv_dtype dtype, void *values,
                                int64_t capacity);

/* Overwrites all values from `count` row-major ones of type `dtype`. Fails if the count differs,
 * or if the tensor wraps the caller's memory or holds a sparse matrix's indices. */
FV_API fv_status fv_tensor_write(fv_tensor *tensor, fv_dtype dtype, const void *values,
                                 int64_t count);

FV_END_C

#endif
