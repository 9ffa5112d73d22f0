/* The inside of a tensor: layouts and views. Functions that return a tensor give a new reference,
 * and pass a NULL one on. A NULL context means plain host memory. */
#ifndef FV_CORE_TENSOR_H
#define FV_CORE_TENSOR_H

#include "core/context.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "core/storage.h"

struct fv_tensor {
    fv_object object;
    fv_dtype dtype;
    fv_shape shape;
    int64_t strides[FV_MAX_RANK]; /* in elements, like the offset; never negative */
    int64_t offset;
    fv_storage *storage;
};

/* The axes from the outermost in memory to the innermost. */
typedef struct fv_layout {
    int order[FV_MAX_RANK];
} fv_layout;

fv_layout fv_row_major(void);
fv_layout fv_channels_last(int rank);
fv_layout fv_layout_of(const fv_tensor *tensor);

/* Row-major but for one axis, which goes innermost. */
fv_layout fv_axis_last(int rank, int axis);

/* The strides of a dense tensor. */
void fv_layout_strides(const fv_shape *shape, fv_layout layout, int64_t *strides);

/* The values of these three are unset. */
fv_tensor *fv_tensor_empty(fv_context *ctx, fv_dtype dtype, fv_shape shape);
fv_tensor *fv_tensor_empty_in(fv_context *ctx, fv_dtype dtype, fv_shape shape, fv_layout layout);
fv_tensor *fv_tensor_empty_like(fv_context *ctx, fv_dtype dtype, const fv_tensor *model);

/* Another view of the storage, the same until the caller edits it. */
fv_tensor *fv_tensor_view(const fv_tensor *tensor);

/* The same with no storage, for the caller to fill in. */
fv_tensor *fv_tensor_without_storage(const fv_tensor *tensor);

/* A view of a row-major tensor with another shape of the same count. */
fv_tensor *fv_tensor_reshaped(const fv_tensor *tensor, fv_shape shape);

/* A view with two axes exchanged; and with the last two. */
fv_tensor *fv_tensor_swapped(const fv_tensor *tensor, int first, int second);
fv_tensor *fv_tensor_transposed(const fv_tensor *tensor);

/* A view of `count` positions along an axis, which are known to be there. */
fv_tensor *fv_tensor_part(const fv_tensor *tensor, int axis, int64_t start, int64_t count);

/* A view of one position along the first axis, without that axis. */
fv_tensor *fv_tensor_item(const fv_tensor *tensor, int64_t index);

/* Its stride along an axis of a shape of this rank that it broadcasts to. */
int64_t fv_broadcast_stride(const fv_tensor *tensor, int rank, int axis);

bool fv_tensor_has_layout(const fv_tensor *tensor, fv_layout layout);

/* Whether `spare` may be overwritten in place of a new tensor like `model`. It needs the same
 * layout, since that sets the order of later sums, and reuse must change no result. */
bool fv_may_stand_in(const fv_tensor *spare, const fv_tensor *model);

/* Whether its elements fill a stretch of memory, in any order of the axes. */
bool fv_tensor_is_dense(const fv_tensor *tensor);

/* Whether two tensors of one shape have their elements in the same order in memory. */
bool fv_tensor_same_strides(const fv_tensor *a, const fv_tensor *b);

/* The elements from its first in memory to its last. */
int64_t fv_tensor_span(const fv_tensor *tensor);

/* Whether the holder of this reference may overwrite it: nobody else could see that. */
bool fv_tensor_is_exclusive(const fv_tensor *tensor);

static inline fv_device *fv_device_of(const fv_tensor *tensor) {
    return tensor->storage->device;
}

static inline fv_spec fv_spec_of(const fv_tensor *tensor) {
    return (fv_spec){tensor->dtype, tensor->shape};
}

static inline bool fv_has_spec(const fv_tensor *tensor, fv_spec spec) {
    return tensor && tensor->dtype == spec.dtype && fv_shape_equal(&tensor->shape, &spec.shape);
}

static inline int64_t fv_count(const fv_tensor *tensor) {
    return fv_shape_product(&tensor->shape, 0, tensor->shape.rank);
}

static inline size_t fv_byte_count(const fv_tensor *tensor) {
    return (size_t)fv_count(tensor) * fv_dtype_size(tensor->dtype);
}

/* A double, since a sum of these may pass any integer. */
static inline double fv_bytes_for(fv_dtype dtype, fv_shape shape) {
    return (double)fv_shape_count(shape) * (double)fv_dtype_size(dtype);
}

/* The first element, on devices whose handles are addresses; NULL for NULL. */
static inline void *fv_address(const fv_tensor *tensor) {
    if (!tensor) return NULL;
    return (char *)tensor->storage->handle + tensor->offset * (int64_t)fv_dtype_size(tensor->dtype);
}

/* The address of the element at an offset from a tensor's first. */
static inline char *fv_address_at(const fv_tensor *tensor, int64_t offset) {
    return (char *)fv_address(tensor) + offset * (int64_t)fv_dtype_size(tensor->dtype);
}

#endif
