/* Moving values between devices, types and layouts. A NULL tensor passes its error on. */
#ifndef FV_CORE_TRANSFER_H
#define FV_CORE_TRANSFER_H

#include "core/tensor.h"

/* Between any two tensors of one shape, wherever they are. `ctx` may be NULL. */
fv_status fv_copy(fv_context *ctx, fv_tensor *to, const fv_tensor *from);

/* A new copy on the context's device, or for NULL on the host. */
fv_tensor *fv_copied(fv_context *ctx, const fv_tensor *tensor, fv_dtype dtype, fv_layout layout);

/* A new reference to the tensor if it is already so, else such a copy. */
fv_tensor *fv_converted(fv_context *ctx, fv_tensor *tensor, fv_dtype dtype);
fv_tensor *fv_arranged(fv_context *ctx, fv_tensor *tensor, fv_dtype dtype, fv_layout layout);

/* The same for row-major, in its own type. */
fv_tensor *fv_contiguous(fv_context *ctx, fv_tensor *tensor);

/* The values in row-major order under another shape of the same count: a view if possible. */
fv_tensor *fv_reshaped(fv_context *ctx, fv_tensor *tensor, fv_shape shape);

/* The same as a matrix with one row for each vector along the last axis. */
fv_tensor *fv_as_rows(fv_context *ctx, fv_tensor *tensor);

/* Fails unless an array of this many values can hold the tensor's. */
fv_status fv_check_capacity(const fv_tensor *tensor, int64_t capacity);

/* Fails for a tensor over the caller's memory or over checked indices, which must not be
 * written. */
fv_status fv_check_not_lent(const fv_tensor *tensor);

/* fv_tensor_read and fv_tensor_write on a context, without their checks. */
fv_status fv_read(fv_context *ctx, const fv_tensor *tensor, fv_dtype dtype, void *values);
fv_status fv_write(fv_context *ctx, fv_tensor *tensor, fv_dtype dtype, const void *values);

#endif
