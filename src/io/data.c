#include "io/data.h"

#include "core/floats.h"
#include "core/transfer.h"

static void destroy(void *self) {
    fv_data *data = self;
    fv_unref_all(data->tensors, data->count);
    fv_unref(data->source);
    fv_free(data->items);
    fv_unref(data->legend);
    fv_unref(data->captions);
}

fv_data *fv_data_empty(int count) {
    fv_data *data = fv_object_new(FV_TYPE_DATA, sizeof *data, destroy);
    if (data) data->count = count;
    return data;
}

static fv_data *empty_with_target(int count) {
    if (count < 2 || count > FV_MAX_DATA_TENSORS)
        return FV_FAIL_NULL(FV_ERROR_ARGUMENT,
                            "a data set has 2 to %d tensors, its inputs and then a target; got %d",
                            FV_MAX_DATA_TENSORS, count);
    return fv_data_empty(count);
}

static fv_status check_items(fv_tensor *const *tensors, int index, int count) {
    const fv_shape *first = &tensors[0]->shape, *shape = &tensors[index]->shape;
    char name[24] = "the target";
    if (index < count - 1) snprintf(name, sizeof name, "input %d", index);
    if (shape->rank == 0)
        return fv_fail(FV_ERROR_SHAPE,
                       "%s of the data set is a scalar: it needs a first axis of items", name);
    if (shape->dims[0] != first->dims[0])
        return fv_fail(FV_ERROR_SHAPE,
                       "the data set's tensors must agree in their first dimension, but input 0 "
                       "has shape %s and %s has %s",
                       FV_SHOW(*first), name, FV_SHOW(*shape));
    return FV_OK;
}

fv_data *fv_data_new(fv_tensor *const *tensors, int count) {
    FV_SCOPED fv_data *data = FV_GIVEN(tensors) ? empty_with_target(count) : NULL;
    for (int i = 0; data && i < count; i++) {
        if (!FV_IS(tensors[i], TENSOR) || check_items(tensors, i, count) != FV_OK) return NULL;
        data->tensors[i] = fv_contiguous(NULL, tensors[i]);
        if (!data->tensors[i]) return NULL;
        data->size = tensors[i]->shape.dims[0];
    }
    return fv_steal(&data);
}

fv_data *fv_data_from_callback(int count, fv_batch_callback next, void *user) {
    if (!next) return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "%s: the callback is NULL", __func__);
    fv_data *data = empty_with_target(count);
    if (!data) return NULL;
    data->size = -1;
    data->next = next;
    data->user = user;
    return data;
}

fv_data *fv_data_from_source(fv_item_source *source, int count, int64_t size) {
    fv_data *data = fv_data_empty(count);
    if (!data) return NULL;
    data->size = size;
    data->source = fv_ref(source);
    return data;
}

int64_t fv_data_size(const fv_data *data) {
    return FV_IS(data, DATA) ? data->size : -1;
}

fv_tensor *fv_data_tensor(const fv_data *data, int index) {
    if (!FV_IS(data, DATA)) return NULL;
    if (!data->tensors[0])
        return FV_FAIL_NULL(FV_ERROR_STATE, "the data set holds no tensors: %s",
                            data->next ? "its batches come from a callback" : "use fv_data_read");
    if (index < 0 || index >= data->count)
        return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "the data set has tensors 0 to %d, not %d",
                            data->count - 1, index);
    return data->tensors[index];
}

int64_t fv_data_class_count(const fv_data *data) {
    return FV_IS(data, DATA) && data->legend ? data->legend->classes.count : 0;
}

const char *fv_data_class_name(const fv_data *data, int64_t label) {
    if (!FV_IS(data, DATA)) return NULL;
    if (label < 0 || label >= fv_data_class_count(data))
        return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "the data set names %lld classes, and none is %lld",
                            (long long)fv_data_class_count(data), (long long)label);
    return fv_table_key(&data->legend->classes, label);
}

const char *fv_data_meta(const fv_data *data) {
    if (!FV_IS(data, DATA)) return NULL;
    if (!data->legend)
        return FV_FAIL_NULL(FV_ERROR_STATE, "the data set names no classes or columns");
    return data->legend->meta->data;
}

static fv_tensor *gathered(fv_context *ctx, const fv_tensor *all, const int64_t *items,
                           int64_t count) {
    fv_shape shape = all->shape;
    shape.dims[0] = count;
    fv_tensor *rows = fv_tensor_empty(ctx->host, all->dtype, shape);
    if (!rows) return NULL;
    size_t row_size = (size_t)fv_shape_product(&shape, 1, shape.rank) * fv_dtype_size(all->dtype);
    char *to = fv_address(rows);
    const char *from = fv_address(all);
    for (int64_t i = 0; i < count; i++)
        memcpy(to + (size_t)i * row_size, from + (size_t)items[i] * row_size, row_size);
    return rows;
}

static fv_status read_source(fv_context *ctx, const fv_data *data, const int64_t *order,
                             int64_t first, int64_t count, fv_tensor **batch) {
    FV_SCOPED_MEMORY int64_t *items = fv_alloc_zeros((size_t)count, sizeof *items);
    FV_NEED(items);
    for (int64_t i = 0; i < count; i++) {
        int64_t item = order ? order[first + i] : first + i;
        items[i] = data->items ? data->items[item] : item;
    }
    return data->source->read(ctx->host, data->source, items, count, batch);
}

fv_status fv_data_rows(fv_context *ctx, const fv_data *data, const int64_t *order, int64_t first,
                       int64_t count, fv_tensor **batch) {
    FV_OWN_FLOATS();
    if (data->source) return read_source(ctx, data, order, first, count, batch);
    for (int i = 0; i < data->count; i++) {
        batch[i] = order ? gathered(ctx, data->tensors[i], order + first, count)
                         : fv_tensor_narrow(data->tensors[i], 0, first, count);
        FV_NEED(batch[i]);
    }
    return FV_OK;
}
