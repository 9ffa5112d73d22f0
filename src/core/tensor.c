#include "core/tensor.h"

#define MAX_SPAN ((int64_t)1 << 56)

fv_layout fv_row_major(void) {
    return (fv_layout){{0, 1, 2, 3, 4, 5, 6, 7}};
}

fv_layout fv_axis_last(int rank, int axis) {
    fv_layout layout = fv_row_major();
    if (axis >= rank) return layout;
    for (int i = axis; i < rank - 1; i++) layout.order[i] = i + 1;
    layout.order[rank - 1] = axis;
    return layout;
}

fv_layout fv_channels_last(int rank) {
    return fv_axis_last(rank, 1);
}

fv_layout fv_layout_of(const fv_tensor *tensor) {
    fv_layout layout = fv_row_major();
    const int64_t *strides = tensor->strides;
    for (int axis = 1; axis < tensor->shape.rank; axis++) {
        int place = axis;
        for (; place > 0 && strides[layout.order[place - 1]] < strides[axis]; place--)
            layout.order[place] = layout.order[place - 1];
        layout.order[place] = axis;
    }
    return layout;
}

void fv_layout_strides(const fv_shape *shape, fv_layout layout, int64_t *strides) {
    int64_t stride = 1;
    for (int i = shape->rank - 1; i >= 0; i--) {
        strides[layout.order[i]] = stride;
        stride *= FV_MAX(shape->dims[layout.order[i]], 1);
    }
}

static void set_strides(fv_tensor *tensor, fv_layout layout) {
    fv_layout_strides(&tensor->shape, layout, tensor->strides);
}

bool fv_tensor_same_strides(const fv_tensor *a, const fv_tensor *b) {
    for (int i = 0; i < a->shape.rank; i++)
        if (a->shape.dims[i] != 1 && a->strides[i] != b->strides[i]) return false;
    return true;
}

bool fv_tensor_has_layout(const fv_tensor *tensor, fv_layout layout) {
    fv_tensor wanted = {.shape = tensor->shape};
    set_strides(&wanted, layout);
    return fv_tensor_same_strides(tensor, &wanted);
}

bool fv_tensor_is_dense(const fv_tensor *tensor) {
    return fv_tensor_has_layout(tensor, fv_layout_of(tensor));
}

int64_t fv_tensor_span(const fv_tensor *tensor) {
    int64_t span = 1;
    for (int i = 0; i < tensor->shape.rank; i++)
        span += (tensor->shape.dims[i] - 1) * tensor->strides[i];
    return fv_count(tensor) ? span : 0;
}

bool fv_tensor_is_exclusive(const fv_tensor *tensor) {
    return fv_is_unique(tensor) && fv_is_unique(tensor->storage) && !tensor->storage->lent &&
           fv_tensor_is_dense(tensor);
}

static void destroy(void *self) {
    fv_unref(((fv_tensor *)self)->storage);
}

static fv_tensor *bare_tensor(fv_dtype dtype, fv_shape shape) {
    fv_tensor *tensor = fv_object_new(FV_TYPE_TENSOR, sizeof *tensor, destroy);
    if (!tensor) return NULL;
    tensor->dtype = dtype;
    tensor->shape = fv_shape_of(shape.dims, shape.rank);
    return tensor;
}

/* Takes the storage. */
static fv_tensor *tensor_over(fv_storage *storage, fv_dtype dtype, fv_shape shape) {
    fv_tensor *tensor = storage ? bare_tensor(dtype, shape) : NULL;
    if (!tensor) {
        fv_unref(storage);
        return NULL;
    }
    tensor->storage = storage;
    return tensor;
}

fv_tensor *fv_tensor_empty_in(fv_context *ctx, fv_dtype dtype, fv_shape shape, fv_layout layout) {
    if (fv_spec_check(dtype, &shape) != FV_OK) return NULL;
    size_t bytes = (size_t)fv_shape_count(shape) * fv_dtype_size(dtype);
    fv_tensor *tensor = tensor_over(fv_storage_new(ctx, bytes), dtype, shape);
    if (tensor) set_strides(tensor, layout);
    return tensor;
}

fv_tensor *fv_tensor_empty(fv_context *ctx, fv_dtype dtype, fv_shape shape) {
    return fv_tensor_empty_in(ctx, dtype, shape, fv_row_major());
}

fv_tensor *fv_tensor_empty_like(fv_context *ctx, fv_dtype dtype, const fv_tensor *model) {
    return model ? fv_tensor_empty_in(ctx, dtype, model->shape, fv_layout_of(model)) : NULL;
}

fv_tensor *fv_tensor_without_storage(const fv_tensor *tensor) {
    fv_tensor *view = tensor ? bare_tensor(tensor->dtype, tensor->shape) : NULL;
    if (!view) return NULL;
    memcpy(view->strides, tensor->strides, sizeof view->strides);
    view->offset = tensor->offset;
    return view;
}

fv_tensor *fv_tensor_view(const fv_tensor *tensor) {
    fv_tensor *view = fv_tensor_without_storage(tensor);
    if (view) view->storage = fv_ref(tensor->storage);
    return view;
}

fv_tensor *fv_tensor_reshaped(const fv_tensor *tensor, fv_shape shape) {
    fv_tensor *view = fv_tensor_view(tensor);
    if (!view) return NULL;
    view->shape = shape;
    set_strides(view, fv_row_major());
    return view;
}

fv_tensor *fv_tensor_swapped(const fv_tensor *tensor, int first, int second) {
    fv_tensor *view = fv_tensor_view(tensor);
    if (!view) return NULL;
    view->shape.dims[first] = tensor->shape.dims[second];
    view->shape.dims[second] = tensor->shape.dims[first];
    view->strides[first] = tensor->strides[second];
    view->strides[second] = tensor->strides[first];
    return view;
}

fv_tensor *fv_tensor_transposed(const fv_tensor *tensor) {
    return tensor ? fv_tensor_swapped(tensor, tensor->shape.rank - 2, tensor->shape.rank - 1)
                  : NULL;
}

fv_tensor *fv_tensor_part(const fv_tensor *tensor, int axis, int64_t start, int64_t count) {
    fv_tensor *view = fv_tensor_view(tensor);
    if (!view) return NULL;
    view->shape.dims[axis] = count;
    if (fv_count(view) > 0) view->offset += start * view->strides[axis];
    return view;
}

fv_tensor *fv_tensor_item(const fv_tensor *tensor, int64_t index) {
    fv_tensor *view = fv_tensor_part(tensor, 0, index, 1);
    if (!view) return NULL;
    view->shape = fv_shape_of(tensor->shape.dims + 1, tensor->shape.rank - 1);
    for (int i = 0; i < view->shape.rank; i++) view->strides[i] = tensor->strides[i + 1];
    return view;
}

int64_t fv_broadcast_stride(const fv_tensor *tensor, int rank, int axis) {
    int own = axis - (rank - tensor->shape.rank);
    return own < 0 || tensor->shape.dims[own] == 1 ? 0 : tensor->strides[own];
}

fv_tensor *fv_tensor_new(fv_dtype dtype, fv_shape shape, const void *values) {
    fv_tensor *tensor = fv_tensor_empty(NULL, dtype, shape);
    if (tensor && values) memcpy(fv_address(tensor), values, fv_byte_count(tensor));
    if (tensor && !values) memset(fv_address(tensor), 0, fv_byte_count(tensor));
    return tensor;
}

static fv_status check_lent(fv_dtype dtype, const fv_shape *shape, const int64_t *strides,
                            const void *memory) {
    FV_TRY(fv_spec_check(dtype, shape));
    if (!memory && fv_shape_count(*shape) > 0)
        return fv_fail(FV_ERROR_ARGUMENT, "the memory for shape %s is NULL", FV_SHOW(*shape));
    if ((uintptr_t)memory % fv_dtype_size(dtype) != 0)
        return fv_fail(FV_ERROR_ARGUMENT, "the memory is not aligned for %s", fv_dtype_name(dtype));
    for (int i = 0; strides && i < shape->rank; i++)
        if (strides[i] < 0 || strides[i] > MAX_SPAN / FV_MAX(shape->dims[i], 1))
            return fv_fail(FV_ERROR_SHAPE, "stride %lld of axis %d is negative or too large",
                           (long long)strides[i], i);
    return FV_OK;
}

fv_tensor *fv_tensor_wrap(fv_dtype dtype, fv_shape shape, const int64_t *strides,
                          const void *memory, void (*release)(void *user), void *user) {
    static const double nothing = 0;
    fv_storage *storage = NULL;
    if (check_lent(dtype, &shape, strides, memory) == FV_OK)
        storage = fv_storage_lent(memory ? memory : &nothing, release, user);
    if (!storage && release) release(user);
    fv_tensor *tensor = tensor_over(storage, dtype, shape);
    if (!tensor) return NULL;
    set_strides(tensor, fv_row_major());
    for (int i = 0; strides && i < shape.rank; i++) tensor->strides[i] = strides[i];
    return tensor;
}

fv_tensor *fv_tensor_narrow(fv_tensor *tensor, int dim, int64_t start, int64_t count) {
    int axis;
    if (!FV_IS(tensor, TENSOR) || fv_shape_axis(&tensor->shape, dim, "dim", &axis) != FV_OK)
        return NULL;
    if (tensor->shape.rank == 0 || start < 0 || count < 0 ||
        count > tensor->shape.dims[axis] - start)
        return FV_FAIL_NULL(FV_ERROR_SHAPE, "%lld positions from %lld do not fit axis %d of %s",
                            (long long)count, (long long)start, axis, FV_SHOW(tensor->shape));
    return fv_tensor_part(tensor, axis, start, count);
}

fv_shape fv_tensor_shape(const fv_tensor *tensor) {
    return FV_IS(tensor, TENSOR) ? tensor->shape : (fv_shape){.rank = -1};
}

fv_dtype fv_tensor_dtype(const fv_tensor *tensor) {
    return FV_IS(tensor, TENSOR) ? tensor->dtype : FV_F32;
}

int64_t fv_tensor_count(const fv_tensor *tensor) {
    return FV_IS(tensor, TENSOR) ? fv_count(tensor) : -1;
}

const int64_t *fv_tensor_strides(const fv_tensor *tensor) {
    return FV_IS(tensor, TENSOR) ? tensor->strides : NULL;
}

const char *fv_tensor_device(const fv_tensor *tensor) {
    return FV_IS(tensor, TENSOR) ? fv_device_of(tensor)->name : NULL;
}

void *fv_tensor_data(const fv_tensor *tensor) {
    return FV_IS(tensor, TENSOR) ? fv_address(tensor) : NULL;
}

bool fv_may_stand_in(const fv_tensor *spare, const fv_tensor *model) {
    return fv_tensor_is_exclusive(spare) && fv_shape_equal(&spare->shape, &model->shape) &&
           fv_tensor_has_layout(spare, fv_layout_of(model));
}
