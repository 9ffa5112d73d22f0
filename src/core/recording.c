#include "core/recording.h"

#include <string.h>

static fv_storage *outside_storage(const fv_recording *recording, int64_t index) {
    void *storage;
    memcpy(&storage, fv_table_key(&recording->outside, index), sizeof storage);
    return storage;
}

static void note(fv_recording *recording, void *storage, bool writes) {
    int64_t index = fv_table_find(&recording->outside, &storage, sizeof storage);
    if (index < 0) {
        index = recording->outside.count;
        if (fv_table_add(&recording->outside, &storage, sizeof storage, NULL) != FV_OK) {
            recording->status = FV_ERROR_MEMORY;
            return;
        }
        fv_ref(storage);
    }
    if (writes) recording->outside.entries[index].value = storage;
}

void fv_touch(fv_context *ctx, fv_storage *storage, bool writes) {
    if (ctx->tape) return;
    if (writes) atomic_fetch_add_explicit(&storage->version, 1, memory_order_relaxed);
    if (!ctx->device->class->order) return;
    if (!ctx->recording)
        ctx->device->class->order(ctx->queue, storage, writes);
    else if (storage->lent || fv_block_pool(storage->block) != fv_context_pool(ctx))
        note(ctx->recording, storage, writes);
}

fv_status fv_keep_for_replays(fv_context *ctx, void *object) {
    if (!ctx->recording || fv_table_get(&ctx->recording->kept, &object, sizeof object))
        return FV_OK;
    FV_TRY(fv_table_add(&ctx->recording->kept, &object, sizeof object, object));
    fv_ref(object);
    return FV_OK;
}

fv_status fv_count_recording(fv_context *ctx, atomic_int *recordings) {
    if (!ctx->recording || fv_table_get(&ctx->recording->counts, &recordings, sizeof recordings))
        return FV_OK;
    FV_TRY(fv_table_add(&ctx->recording->counts, &recordings, sizeof recordings, recordings));
    atomic_fetch_add(recordings, 1);
    return FV_OK;
}

bool fv_refuse_recording(fv_context *ctx) {
    if (ctx->recording)
        ctx->recording->status = fv_fail(FV_ERROR_UNSUPPORTED, "this work cannot be recorded");
    return ctx->recording;
}

bool fv_can_record(const fv_context *ctx) {
    return ctx->modes->capture && ctx->device->class->begin_recording;
}

static fv_status record_into(fv_context *ctx, fv_recording *recording,
                             fv_status (*work)(void *argument), void *argument) {
    const fv_device_class *class = ctx->device->class;
    recording->device = ctx->device;
    FV_NEED(recording->pools[0] = fv_pool_new(ctx->queue, true));
    FV_TRY(class->begin_recording(ctx->queue));
    ctx->recording = recording;
    fv_status status = work(argument);
    ctx->recording = NULL;
    fv_saved_error cause = fv_error_save(); /* work that failed may make the ending fail too */
    fv_status ending = class->end_recording(ctx->queue, &recording->graph);
    if (status == FV_OK) return ending != FV_OK ? ending : recording->status;
    fv_error_restore(&cause);
    return status;
}

fv_recording *fv_record(fv_context *ctx, fv_status (*work)(void *argument), void *argument) {
    fv_recording *recording = fv_alloc_zeros(1, sizeof *recording);
    if (!recording || record_into(ctx, recording, work, argument) == FV_OK) return recording;
    fv_recording_free(recording);
    return NULL;
}

fv_status fv_enter_lane(fv_context *ctx, int lane) {
    fv_pool **pool = &ctx->recording->pools[lane];
    if (!*pool) FV_NEED(*pool = fv_pool_new(ctx->queue, true));
    ctx->recording->lane = lane;
    return ctx->device->class->enter_lane(ctx->queue, lane);
}

fv_status fv_replay(fv_context *ctx, const fv_recording *recording) {
    for (int64_t i = 0; i < recording->outside.count; i++)
        fv_touch(ctx, outside_storage(recording, i), recording->outside.entries[i].value != NULL);
    ctx->counts[FV_COUNT_GRAPH_REPLAYS]++;
    return ctx->device->class->replay(ctx->queue, recording->graph);
}

void fv_recording_free(fv_recording *recording) {
    if (!recording) return;
    if (recording->graph) recording->device->class->discard(recording->device, recording->graph);
    for (int64_t i = 0; i < recording->outside.count; i++) fv_unref(outside_storage(recording, i));
    for (int64_t i = 0; i < recording->kept.count; i++) fv_unref(recording->kept.entries[i].value);
    for (int64_t i = 0; i < recording->counts.count; i++)
        atomic_fetch_sub((atomic_int *)recording->counts.entries[i].value, 1);
    fv_table_free(&recording->counts);
    fv_table_free(&recording->kept);
    fv_table_free(&recording->outside);
    for (int lane = 0; lane < FV_LANES; lane++) fv_pool_close(recording->pools[lane]);
    fv_free(recording);
}
