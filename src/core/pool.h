/* A cache of a device's memory, so that a steady step never asks the system for any. Blocks go
 * back to the pool they came from, from any thread, and may outlive it. */
#ifndef FV_CORE_POOL_H
#define FV_CORE_POOL_H

#include "core/device.h"

typedef struct fv_block fv_block;

/* A recording's pool is `pinned`: replays reuse its blocks, so it frees none until it is closed. */
fv_pool *fv_pool_new(fv_queue *queue, bool pinned);
void fv_pool_close(fv_pool *pool);

/* An exact block is freed when it comes back. */
fv_block *fv_pool_take(fv_pool *pool, size_t bytes, bool is_exact);
void fv_pool_give_back(fv_block *block);

/* Raw memory for fv_device_release. If there is no room, it frees the caches and tries again. */
void *fv_pool_allocate(fv_pool *pool, size_t bytes);

/* How often that has failed, for a block too. */
int64_t fv_pool_failures(fv_pool *pool);

/* Frees the cached blocks if they come to more than `allowed` bytes. */
void fv_pool_trim(fv_pool *pool, size_t allowed);

/* The same, and from now on frees the blocks that come back beyond that. */
void fv_pool_limit(fv_pool *pool, size_t allowed);

void *fv_block_handle(const fv_block *block);
fv_pool *fv_block_pool(const fv_block *block);

/* The queue whose work may reuse the block next. Valid only on devices whose queues never go. */
fv_queue *fv_block_queue(const fv_block *block);

#endif
