/* Counting allocations and locks. The linker sends the library's calls through these. */
#include "support/test.h"

#include <pthread.h>

static atomic_llong allocations, locks;

/* Relaxed, or it would order the threads and hide their races from ThreadSanitizer. */
static void count_one(atomic_llong *counter) {
    atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses the names */
void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t size);
int __real_pthread_mutex_lock(pthread_mutex_t *mutex);

void *__wrap_malloc(size_t bytes) {
    count_one(&allocations);
    return __real_malloc(bytes);
}

void *__wrap_calloc(size_t count, size_t size) {
    count_one(&allocations);
    return __real_calloc(count, size);
}

int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex) {
    count_one(&locks);
    return __real_pthread_mutex_lock(mutex);
}
/* NOLINTEND(bugprone-reserved-identifier) */

test_costs test_take_costs(void) {
    return (test_costs){atomic_exchange(&allocations, 0), atomic_exchange(&locks, 0)};
}
