#include "core/budget.h"

#include "core/context.h"
#include "core/pool.h"

static bool reserve(fv_device *device, size_t bytes) {
    long long limit = atomic_load(&device->limit_bytes), held = atomic_load(&device->held_bytes);
    do {
        if (limit > 0 && (held > limit || bytes > (size_t)(limit - held))) {
            fv_fail(FV_ERROR_MEMORY,
                    "%s is out of memory for %zu bytes: its limit is %lld, and %lld are in use",
                    device->name, bytes, limit, held);
            return false;
        }
    } while (!atomic_compare_exchange_weak(&device->held_bytes, &held,
                                           (long long)((size_t)held + bytes)));
    return true;
}

void *fv_device_allocate(fv_device *device, size_t bytes) {
    if (!reserve(device, bytes)) return NULL;
    void *handle = device->class->allocate(device, bytes);
    if (!handle) atomic_fetch_sub(&device->held_bytes, (long long)bytes);
    return handle;
}

void fv_device_release(fv_device *device, void *handle, size_t bytes) {
    device->class->release(device, handle);
    atomic_fetch_sub(&device->held_bytes, (long long)bytes);
}

fv_status fv_limit_memory(fv_context *ctx, int64_t bytes) {
    FV_NEED(FV_IS(ctx, CONTEXT));
    if (bytes < 0)
        return fv_fail(FV_ERROR_ARGUMENT, "fv_limit_memory: the limit is %lld bytes",
                       (long long)bytes);
    atomic_store(&ctx->device->limit_bytes, bytes);
    if (bytes == 0 || atomic_load(&ctx->device->held_bytes) <= bytes) return FV_OK;
    fv_pool_trim(ctx->queue->pool, 0);
    if (ctx->device->class->reclaim) ctx->device->class->reclaim(ctx->device);
    return FV_OK;
}
