/* Locks that a forked child can take, whatever the parent's other threads were doing. */
#ifndef FV_REFCOUNT_LOCK_H
#define FV_REFCOUNT_LOCK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef enum fv_fork_rule {
    /* What it guards is sound at every instant, so the child just gets it unlocked. */
    FV_FORK_RESETS,
    /* fork waits for it. Its holder must therefore take no other of these locks. */
    FV_FORK_WAITS
} fv_fork_rule;

typedef struct fv_lock {
    pthread_mutex_t mutex;
    fv_fork_rule rule;
    atomic_bool is_listed;
    struct fv_lock *previous, *next;
} fv_lock;

#define FV_LOCK(fork_rule)                                                                         \
    { .mutex = PTHREAD_MUTEX_INITIALIZER, .rule = (fork_rule) }

void fv_lock_take(fv_lock *lock);
void fv_lock_release(fv_lock *lock);

/* Before its memory goes. */
void fv_lock_destroy(fv_lock *lock);

/* Has every child that is forked from now on call this first. */
void fv_after_fork(void (*in_child)(void));

#endif
