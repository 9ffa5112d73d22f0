#include "core/pool.h"

#include "core/budget.h"
#include "core/os.h"
#include "refcount/lock.h"

#include <string.h>

/* Sizes round up to one of eight steps between powers of two, which wastes under an eighth. */
enum { SMALLEST_SHIFT = 6, STEPS = 8, CLASS_COUNT = 58 * STEPS, NO_CLASS = -1 };
#define ALWAYS_CACHED ((size_t)64 << 20)

struct fv_block {
    fv_pool *pool;
    fv_block *next;
    void *handle;
    size_t bytes;
    int size_class;
};

struct fv_pool {
    atomic_llong failures;
    fv_lock lock;
    fv_device *device;
    fv_queue *queue;
    bool open, pinned;
    bool exact; /* no rounding and no reuse, so that memory checkers see every block */
    size_t cached_bytes, cache_limit, used_bytes, peak_used_bytes;
    fv_block *cached[CLASS_COUNT];
};

fv_pool *fv_pool_new(fv_queue *queue, bool pinned) {
    fv_pool *pool = fv_alloc_zeros(1, sizeof *pool);
    if (!pool) return NULL;
    const char *cache = fv_os_variable("FOVEA_MEMORY_CACHE");
    /* A child takes no memory of a GPU's, and fork must not wait for that driver. */
    pool->lock =
        (fv_lock)FV_LOCK(queue->device == fv_host_device() ? FV_FORK_WAITS : FV_FORK_RESETS);
    pool->device = queue->device;
    pool->queue = queue;
    pool->open = true;
    pool->pinned = pinned;
    pool->cache_limit = SIZE_MAX;
    pool->exact = !pinned && cache && strcmp(cache, "0") == 0;
    return pool;
}

static void free_block(fv_block *block) {
    fv_device_release(block->pool->device, block->handle, block->bytes);
    fv_free(block);
}

static void free_cached(fv_pool *pool) {
    for (int i = 0; pool->cached_bytes > 0 && i < CLASS_COUNT; i++) {
        for (fv_block *block; (block = pool->cached[i]);) {
            pool->cached[i] = block->next;
            pool->cached_bytes -= block->bytes;
            free_block(block);
        }
    }
}

static void unlock(fv_pool *pool) {
    bool finished = !pool->open && pool->used_bytes == 0;
    fv_lock_release(&pool->lock);
    if (!finished) return;
    fv_lock_destroy(&pool->lock);
    fv_free(pool);
}

void fv_pool_close(fv_pool *pool) {
    if (!pool) return;
    fv_lock_take(&pool->lock);
    pool->open = false;
    free_cached(pool);
    unlock(pool);
}

void fv_pool_trim(fv_pool *pool, size_t allowed) {
    fv_lock_take(&pool->lock);
    if (pool->cached_bytes > allowed) free_cached(pool);
    fv_lock_release(&pool->lock);
}

void fv_pool_limit(fv_pool *pool, size_t allowed) {
    fv_lock_take(&pool->lock);
    pool->cache_limit = allowed;
    fv_lock_release(&pool->lock);
    fv_pool_trim(pool, allowed);
}

static int round_to_class(size_t *bytes) {
    int shift = SMALLEST_SHIFT;
    while ((*bytes - 1) >> shift >= 2 * STEPS) shift++;
    size_t units = ((*bytes - 1) >> shift) + 1;
    *bytes = units << shift;
    return (shift - SMALLEST_SHIFT) * STEPS + (int)units - 1;
}

/* Returns whether that may have made room. */
static bool free_caches(fv_pool *pool) {
    if (pool->pinned) return false;
    fv_lock_take(&pool->lock);
    bool had_cached = pool->cached_bytes > 0;
    free_cached(pool);
    fv_lock_release(&pool->lock);
    void (*reclaim)(fv_device *) = pool->device->class->reclaim;
    if (reclaim) reclaim(pool->device);
    return had_cached || reclaim;
}

/* Runs outside the pool's lock: it may reach other pools, whose threads may be reaching this. */
void *fv_pool_allocate(fv_pool *pool, size_t bytes) {
    fv_saved_error before = fv_error_save();
    void *handle = fv_device_allocate(pool->device, bytes);
    if (!handle && free_caches(pool)) {
        fv_error_restore(&before);
        handle = fv_device_allocate(pool->device, bytes);
    }
    if (!handle) atomic_fetch_add(&pool->failures, 1);
    return handle;
}

int64_t fv_pool_failures(fv_pool *pool) {
    return atomic_load(&pool->failures);
}

static fv_block *new_block(fv_pool *pool, size_t bytes, int size_class) {
    fv_block *block = fv_alloc(sizeof *block);
    if (!block) return NULL;
    *block = (fv_block){pool, NULL, fv_pool_allocate(pool, bytes), bytes, size_class};
    if (block->handle) return block;
    fv_free(block);
    return NULL;
}

fv_block *fv_pool_take(fv_pool *pool, size_t bytes, bool is_exact) {
    bytes = FV_MAX(bytes, 1);
    int size_class = is_exact || pool->exact ? NO_CLASS : round_to_class(&bytes);
    fv_lock_take(&pool->lock);
    fv_block *block = size_class == NO_CLASS ? NULL : pool->cached[size_class];
    if (block) {
        pool->cached[size_class] = block->next;
        pool->cached_bytes -= bytes;
    } else {
        /* Sizes that no longer come back must not pile up. */
        if (!pool->pinned && pool->cached_bytes > FV_MAX(2 * pool->peak_used_bytes, ALWAYS_CACHED))
            free_cached(pool);
        fv_lock_release(&pool->lock);
        block = new_block(pool, bytes, size_class);
        if (!block) return NULL;
        fv_lock_take(&pool->lock);
    }
    pool->used_bytes += bytes;
    pool->peak_used_bytes = FV_MAX(pool->peak_used_bytes, pool->used_bytes);
    fv_lock_release(&pool->lock);
    return block;
}

void fv_pool_give_back(fv_block *block) {
    fv_pool *pool = block->pool;
    fv_lock_take(&pool->lock);
    pool->used_bytes -= block->bytes;
    if (pool->open && block->size_class != NO_CLASS &&
        pool->cached_bytes + block->bytes <= pool->cache_limit) {
        block->next = pool->cached[block->size_class];
        pool->cached[block->size_class] = block;
        pool->cached_bytes += block->bytes;
    } else {
        free_block(block);
    }
    unlock(pool);
}

void *fv_block_handle(const fv_block *block) {
    return block->handle;
}

fv_pool *fv_block_pool(const fv_block *block) {
    return block->pool;
}

fv_queue *fv_block_queue(const fv_block *block) {
    return block->pool->queue;
}
