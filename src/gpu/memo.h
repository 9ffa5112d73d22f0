/* What is costly to make and outlasts contexts: compiled kernels and the libraries' plans, by key.
 * Like the libraries' own memory, it does not come from the user's allocator. */
#ifndef FV_GPU_MEMO_H
#define FV_GPU_MEMO_H

#include "core/context.h"

#include <pthread.h>

enum { FV_MEMO_BUCKETS = 512 };

typedef struct fv_memo {
    pthread_mutex_t lock;
    struct fv_memo_entry *buckets[FV_MEMO_BUCKETS];
    int64_t count, uses;

    /* If there is a limit, a new value past it takes the place of the one unused for longest. */
    int64_t limit;
    void (*forget)(void *value, void *owner);
    void *owner;
} fv_memo;

/* Fills in a zeroed value. After a failure nothing is remembered. */
typedef fv_status (*fv_memo_maker)(void *value, const void *request);

/* Lends the value for a key, making it first if it is new. The caller holds the lock; with a limit,
 * for as long as it uses the value. */
void *fv_memo_get(fv_memo *memo, const void *key, size_t key_size, size_t value_size,
                  fv_memo_maker make, const void *request);

/* If the context is recording, the value is not forgotten while that recording lasts. */
fv_status fv_memo_keep_for_replays(fv_context *ctx, void *value);

#endif
