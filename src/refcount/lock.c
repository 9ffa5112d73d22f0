#include "refcount/lock.h"

/* The head of the ring of all locks that have been taken, whose mutex guards the ring. */
static fv_lock ring = {.mutex = PTHREAD_MUTEX_INITIALIZER, .previous = &ring, .next = &ring};

static void at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
#ifdef _WIN32
    (void)before, (void)in_parent, (void)in_child;
#else
    pthread_atfork(before, in_parent, in_child);
#endif
}

/* A child that was forked in the middle of watch_forks runs it again, and so has these twice. */
static _Thread_local int handlers_entered;

static void take_all(void) {
    if (handlers_entered++ > 0) return;
    pthread_mutex_lock(&ring.mutex);
    for (fv_lock *lock = ring.next; lock != &ring; lock = lock->next)
        if (lock->rule == FV_FORK_WAITS) pthread_mutex_lock(&lock->mutex);
}

static void release_all(void) {
    if (--handlers_entered > 0) return;
    for (fv_lock *lock = ring.next; lock != &ring; lock = lock->next)
        if (lock->rule == FV_FORK_WAITS) pthread_mutex_unlock(&lock->mutex);
    pthread_mutex_unlock(&ring.mutex);
}

static void free_all_in_child(void) {
    for (fv_lock *lock = ring.next; lock != &ring; lock = lock->next)
        if (lock->rule == FV_FORK_RESETS) pthread_mutex_init(&lock->mutex, NULL);
    release_all();
}

/* Not at load time: fork must take these locks before those of the host's allocator, which their
 * holders call, and it goes by the reverse order of registration. */
static void watch_forks(void) {
    at_fork(take_all, release_all, free_all_in_child);
}

static void list(fv_lock *lock) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&ring.mutex);
    if (!atomic_load(&lock->is_listed)) {
        lock->previous = ring.previous;
        lock->next = &ring;
        ring.previous = lock->previous->next = lock;
        atomic_store(&lock->is_listed, true);
    }
    pthread_mutex_unlock(&ring.mutex);
}

void fv_lock_take(fv_lock *lock) {
    if (!atomic_load_explicit(&lock->is_listed, memory_order_acquire)) list(lock);
    pthread_mutex_lock(&lock->mutex);
}

void fv_lock_release(fv_lock *lock) {
    pthread_mutex_unlock(&lock->mutex);
}

void fv_lock_destroy(fv_lock *lock) {
    if (atomic_load(&lock->is_listed)) {
        pthread_mutex_lock(&ring.mutex);
        lock->previous->next = lock->next;
        lock->next->previous = lock->previous;
        pthread_mutex_unlock(&ring.mutex);
    }
    pthread_mutex_destroy(&lock->mutex);
}

void fv_after_fork(void (*in_child)(void)) {
    at_fork(NULL, NULL, in_child);
}
