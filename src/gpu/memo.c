#include "gpu/memo.h"

#include "core/recording.h"

#include <stdlib.h>
#include <string.h>

typedef struct fv_memo_entry {
    struct fv_memo_entry *next;
    size_t key_size;
    int64_t last_use;
    atomic_int recordings;
    max_align_t value[]; /* the key follows it */
} entry;

/* Returns false if recordings need them all. */
static bool forget_oldest(fv_memo *memo) {
    entry **oldest = NULL;
    for (int i = 0; i < FV_MEMO_BUCKETS; i++)
        for (entry **at = &memo->buckets[i]; *at; at = &(*at)->next)
            if (!atomic_load(&(*at)->recordings) &&
                (!oldest || (*at)->last_use < (*oldest)->last_use))
                oldest = at;
    if (!oldest) return false;
    entry *gone = *oldest;
    *oldest = gone->next;
    memo->count--;
    memo->forget(gone->value, memo->owner);
    free(gone);
    return true;
}

void *fv_memo_get(fv_memo *memo, const void *key, size_t key_size, size_t value_size,
                  fv_memo_maker make, const void *request) {
    entry **bucket = &memo->buckets[fv_hash(FV_HASH_START, key, key_size) % FV_MEMO_BUCKETS];
    for (entry *known = *bucket; known; known = known->next) {
        if (known->key_size != key_size ||
            memcmp((char *)known->value + value_size, key, key_size) != 0)
            continue;
        known->last_use = ++memo->uses;
        return known->value;
    }

    entry *added = calloc(1, sizeof *added + value_size + key_size);
    if (!added) return FV_FAIL_NULL(FV_ERROR_MEMORY, "out of memory for a kernel or a plan");
    if (make(added->value, request) != FV_OK) {
        free(added);
        return NULL;
    }
    while (memo->limit && memo->count >= memo->limit && forget_oldest(memo)) continue;
    memcpy((char *)added->value + value_size, key, key_size);
    added->key_size = key_size;
    added->last_use = ++memo->uses;
    added->next = *bucket;
    *bucket = added;
    memo->count++;
    return added->value;
}

fv_status fv_memo_keep_for_replays(fv_context *ctx, void *value) {
    entry *own = (entry *)((char *)value - offsetof(entry, value));
    return fv_count_recording(ctx, &own->recordings);
}
