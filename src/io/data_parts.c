/* Parts of a data set: the items that a caller chooses, and a split for validation. */
#include "core/floats.h"
#include "core/random.h"
#include "core/text.h"
#include "io/data.h"

static fv_status check_numbered(const fv_data *data) {
    if (!data->next) return FV_OK;
    return fv_fail(FV_ERROR_STATE, "the data set has no items: its batches come from a callback");
}

static fv_status check_request(const fv_data *data, const int64_t *items, int64_t count,
                               int tensor_count) {
    FV_TRY(check_numbered(data));
    if (tensor_count != data->count)
        return fv_fail(FV_ERROR_ARGUMENT, "the data set has %d tensors, not %d", data->count,
                       tensor_count);
    if (fv_shape_count(FV_SHAPE(count)) < 0)
        return fv_fail(FV_ERROR_ARGUMENT, "cannot read %lld items", (long long)count);
    for (int64_t i = 0; i < count; i++)
        if (items[i] < 0 || items[i] >= data->size)
            return fv_fail(FV_ERROR_ARGUMENT, "the data set has %lld items, and none is %lld",
                           (long long)data->size, (long long)items[i]);
    return FV_OK;
}

fv_status fv_data_read(fv_context *ctx, const fv_data *data, const int64_t *items, int64_t count,
                       fv_tensor **batch, int tensor_count) {
    bool may_be_length = batch && tensor_count <= FV_MAX_DATA_TENSORS;
    for (int i = 0; may_be_length && i < tensor_count; i++) batch[i] = NULL;
    FV_NEED((!ctx || FV_IS(ctx, CONTEXT)) && FV_IS(data, DATA) && FV_GIVEN(items) &&
            FV_GIVEN(batch));
    FV_TRY(check_request(data, items, count, tensor_count));
    FV_SCOPED fv_context *host = fv_context_for(ctx, fv_host_device());
    FV_NEED(host);
    fv_status status = fv_data_rows(host, data, items, 0, count, batch);
    for (int i = 0; status != FV_OK && i < tensor_count; i++) fv_replace(&batch[i], NULL);
    return status;
}

static fv_data *part_of(const fv_data *data, const int64_t *items, int64_t count) {
    if (!data->source) {
        fv_tensor *tensors[FV_MAX_DATA_TENSORS];
        if (fv_data_read(NULL, data, items, count, tensors, data->count) != FV_OK) return NULL;
        fv_data *copy = fv_data_new(tensors, data->count);
        fv_unref_all(tensors, data->count);
        return copy;
    }
    FV_SCOPED fv_data *part = fv_data_from_source(data->source, data->count, count);
    if (part) part->items = fv_alloc_zeros((size_t)count, sizeof *part->items);
    if (!part || !part->items) return NULL;
    for (int64_t i = 0; i < count; i++)
        part->items[i] = data->items ? data->items[items[i]] : items[i];
    return fv_steal(&part);
}

/* Lists `wanted` random items and then the rest, each in order. An item's chance is the share of
 * those left that are still wanted. */
static void pick(int64_t *items, int64_t size, int64_t wanted, int64_t seed) {
    for (int64_t i = 0, picked = 0; i < size; i++) {
        uint64_t draw = fv_philox((uint64_t)seed, 0, (uint64_t)i).low % (uint64_t)(size - i);
        items[draw < (uint64_t)(wanted - picked) ? picked++ : wanted + i - picked] = i;
    }
}

fv_status fv_data_split(fv_data *data, double fraction, int64_t seed, fv_data **training,
                        fv_data **validation) {
    FV_OWN_FLOATS();
    FV_NEED(FV_GIVEN(training) && FV_GIVEN(validation));
    *training = *validation = NULL;
    FV_NEED(FV_IS(data, DATA));
    FV_TRY(check_numbered(data));
    int64_t held = fraction > 0 && fraction < 1 ? llround(fraction * (double)data->size) : 0;
    if (held == 0 || held == data->size)
        return fv_fail(FV_ERROR_ARGUMENT, "a fraction of %s leaves a part of %lld items empty",
                       fv_number_text(fraction).text, (long long)data->size);
    FV_SCOPED_MEMORY int64_t *items = fv_alloc_zeros((size_t)data->size, sizeof *items);
    FV_NEED(items);
    pick(items, data->size, held, seed);
    FV_SCOPED fv_data *picked = part_of(data, items, held);
    FV_NEED(picked && (*training = part_of(data, items + held, data->size - held)));
    picked->legend = fv_ref(data->legend);
    (*training)->legend = fv_ref(data->legend);
    *validation = fv_steal(&picked);
    return FV_OK;
}
