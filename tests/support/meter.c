#include "support/meter.h"

#include "refcount/memory.h"
#include "support/allocation.h"

#include <stdlib.h>

#define MOST_GRANTED ((size_t)2 << 30) /* so that a fault fails its test and not the machine */

static atomic_size_t live, peak;

typedef union block {
    size_t bytes;
    max_align_t alignment;
} block;

static void *allocate(size_t bytes) {
    size_t wanted = live + bytes, most = peak;
    while (wanted > most && !atomic_compare_exchange_weak(&peak, &most, wanted)) continue;
    block *start = FV_MAX(bytes, wanted) <= MOST_GRANTED ? malloc(sizeof *start + bytes) : NULL;
    if (!start) return NULL;
    start->bytes = bytes;
    live += bytes;
    return start + 1;
}

static void release(void *memory) {
    if (!memory) return;
    block *start = (block *)memory - 1;
    live -= start->bytes;
    free(start);
}

void test_start_meter(void) {
    live = peak = 0;
    EXPECT_OK(test_hook_allocations(allocate, release));
}

void test_stop_meter(void) {
    EXPECT_OK(test_unhook_allocations());
}

size_t test_metered_bytes(void) {
    return live;
}

size_t test_metered_peak(void) {
    return peak;
}
