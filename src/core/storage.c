#include "core/storage.h"

#include "core/budget.h"
#include "core/floats.h"
#include "core/tape.h"

/* Returns the new count. */
static long long count_bytes(fv_device *device, long long change) {
    long long live = atomic_fetch_add(&device->live_bytes, change) + change;
    long long peak = atomic_load(&device->peak_bytes);
    while (live > peak && !atomic_compare_exchange_weak(&device->peak_bytes, &peak, live)) continue;
    return live;
}

static void destroy(void *self) {
    fv_storage *storage = self;
    const fv_device_class *class = storage->device->class;
    if (storage->lent) {
        if (class->finish_reading) class->finish_reading(storage);
        if (storage->release) FV_CALL_USER(storage->release(storage->user));
    } else if (storage->block) {
        if (class->order) class->order(fv_block_queue(storage->block), storage, true);
        fv_pool_give_back(storage->block);
    } else if (storage->handle) {
        fv_device_release(storage->device, storage->handle, storage->bytes);
    }
    bool was_last = count_bytes(storage->device, -(long long)storage->bytes) == 0;
    /* Storage that never got its memory was never on the device. */
    if (was_last && storage->handle && class->emptied) class->emptied(storage->device);
}

static fv_storage *noted_storage(fv_context *ctx, size_t bytes) {
    FV_SCOPED fv_storage *storage = fv_object_new(FV_TYPE_STORAGE, sizeof *storage, NULL);
    if (!storage) return NULL;
    storage->device = ctx->device;
    storage->bytes = bytes;
    return fv_tape_note_storage(ctx->tape, storage) == FV_OK ? fv_steal(&storage) : NULL;
}

static fv_storage *new_storage(fv_context *ctx, size_t bytes, bool is_exact) {
    FV_SCOPED fv_storage *storage = fv_object_new(FV_TYPE_STORAGE, sizeof *storage, destroy);
    if (!storage) return NULL;
    storage->device = ctx ? ctx->device : fv_host_device();
    if (ctx) {
        storage->block = fv_pool_take(fv_context_pool(ctx), bytes, is_exact);
        if (storage->block) storage->handle = fv_block_handle(storage->block);
        /* The queue's earlier work may still be using a recycled block. */
        atomic_init(&storage->writer, ctx->queue);
    } else {
        storage->handle = fv_device_allocate(storage->device, bytes);
    }
    if (!storage->handle) return NULL;
    storage->bytes = bytes;
    count_bytes(storage->device, (long long)bytes);
    return fv_steal(&storage);
}

fv_storage *fv_storage_new(fv_context *ctx, size_t bytes) {
    return ctx && ctx->tape ? noted_storage(ctx, bytes) : new_storage(ctx, bytes, false);
}

fv_storage *fv_arena_new(fv_context *ctx, size_t bytes) {
    return new_storage(ctx, bytes, true);
}

fv_storage *fv_storage_lent(const void *memory, void (*release)(void *user), void *user) {
    fv_storage *storage = fv_object_new(FV_TYPE_STORAGE, sizeof *storage, destroy);
    if (!storage) return NULL;
    storage->device = fv_host_device();
    storage->handle = (void *)memory;
    storage->lent = true;
    storage->release = release;
    storage->user = user;
    return storage;
}
