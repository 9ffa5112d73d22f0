#include "train/feeder.h"

#include "core/ops.h"

#define STRETCH_BYTES ((size_t)32 << 20)
#define WORTH_SENDING ((size_t)1 << 20) /* less costs more in waiting between the queues */
enum { SHARE_TO_KEEP = 64 };            /* at most one part in so many of the device's memory */

static size_t bytes_of(const fv_data *data) {
    size_t bytes = 0;
    for (int i = 0; i < data->count; i++) bytes += fv_byte_count(data->tensors[i]);
    return bytes;
}

fv_feeder fv_feeder_for(const fv_context *ctx, const fv_data *data, bool may_be_edited) {
    bool may_keep = ctx != ctx->host && data->tensors[0] &&
                    bytes_of(data) <= ctx->device->memory_bytes / SHARE_TO_KEEP;
    for (int i = 0; may_keep && i < data->count; i++)
        may_keep = !(may_be_edited && data->tensors[i]->storage->lent);
    return (fv_feeder){.may_keep = may_keep};
}

static void drop(fv_tensor **tensors) {
    for (int i = 0; i < FV_MAX_DATA_TENSORS; i++) fv_replace(&tensors[i], NULL);
}

void fv_feeder_free(fv_feeder *feeder) {
    drop(feeder->kept);
    drop(feeder->stretch);
    drop(feeder->sent);
    fv_unref(feeder->sender);
}

static fv_status keep(fv_feeder *f, fv_context *ctx, const fv_data *data) {
    uint64_t versions = 0;
    for (int i = 0; i < data->count; i++)
        versions += atomic_load(&data->tensors[i]->storage->version);
    if (f->kept[0] && versions == f->versions) return FV_OK;
    f->versions = versions;
    f->stretch_count = 0;
    drop(f->kept);
    for (int i = 0; i < data->count; i++)
        FV_NEED(f->kept[i] = fv_converted(ctx, data->tensors[i], data->tensors[i]->dtype));
    return FV_OK;
}

/* Many batches are gathered at once, which leaves each step only a copy to queue. */
static fv_status gather_stretch(fv_feeder *f, fv_context *ctx, const fv_data *data,
                                const int64_t *order, int64_t first, int64_t batch_size) {
    int64_t fitting = (int64_t)(STRETCH_BYTES / (bytes_of(data) / (size_t)data->size + 1));
    int64_t count = FV_MIN(FV_MAX(fitting / batch_size, 1) * batch_size, data->size - first);
    FV_SCOPED fv_tensor *places = fv_tensor_empty(ctx, FV_I64, FV_SHAPE(count));
    FV_TRY(fv_write(ctx, places, FV_I64, order + first));
    drop(f->stretch);
    for (int i = 0; i < data->count; i++) {
        fv_shape shape = f->kept[i]->shape;
        FV_SCOPED fv_tensor *table =
            fv_tensor_reshaped(f->kept[i], FV_SHAPE(data->size, fv_count(f->kept[i]) / data->size));
        FV_NEED(table);
        shape.dims[0] = count;
        f->stretch[i] = fv_tensor_empty(ctx, table->dtype, shape);
        FV_TRY(fv_run(ctx, FV_OP_GATHER, NULL, FV_TENSORS(table, places), &f->stretch[i], 1));
    }
    f->stretch_first = first;
    f->stretch_count = count;
    return FV_OK;
}

static fv_status get_ready(fv_feeder *f, fv_context *ctx, const fv_data *data, const int64_t *order,
                           int64_t epoch, int64_t first, int64_t count) {
    FV_TRY(keep(f, ctx, data));
    bool is_ready = epoch == f->stretch_epoch && first >= f->stretch_first &&
                    first + count <= f->stretch_first + f->stretch_count;
    f->stretch_epoch = epoch;
    return !order || is_ready ? FV_OK : gather_stretch(f, ctx, data, order, first, count);
}

fv_status fv_feeder_rows(fv_feeder *f, fv_context *ctx, const fv_data *data, const int64_t *order,
                         int64_t epoch, int64_t first, int64_t count, fv_tensor **batch) {
    if (f->may_keep) {
        fv_saved_error before = fv_error_save();
        fv_status status = get_ready(f, ctx, data, order, epoch, first, count);
        if (status != FV_ERROR_MEMORY) FV_TRY(status);
        fv_error_restore(&before); /* without room for the data, batches come from the host */
        f->may_keep = status == FV_OK;
        if (!f->may_keep) drop(f->kept), drop(f->stretch);
    }
    if (!f->may_keep) return fv_data_rows(ctx, data, order, first, count, batch);
    for (int i = 0; i < data->count; i++)
        FV_NEED(batch[i] = order
                               ? fv_tensor_narrow(f->stretch[i], 0, first - f->stretch_first, count)
                               : fv_tensor_narrow(f->kept[i], 0, first, count));
    return FV_OK;
}

/* Releasing a copy makes the sender wait for all that the context has queued. The last one
 * therefore goes only now: after this batch is on its way, and before its step is queued. */
fv_status fv_feeder_send(fv_feeder *f, fv_context *ctx, fv_tensor **batch, int count) {
    if (ctx == ctx->host) return FV_OK;
    for (int i = 0; i < count; i++) {
        FV_NEED(FV_IS(batch[i], TENSOR));
        if (fv_device_of(batch[i]) != ctx->host->device || fv_byte_count(batch[i]) < WORTH_SENDING)
            continue;
        if (!f->sender) FV_NEED(f->sender = fv_context_for_copy(ctx->device));
        fv_tensor *copy = fv_converted(f->sender, batch[i], batch[i]->dtype);
        FV_NEED(copy);
        fv_replace(&batch[i], copy);
    }
    for (int i = 0; i < count; i++) fv_replace(&f->sent[i], fv_ref(batch[i]));
    return FV_OK;
}
