/* A small pool of threads, started on first use. Tasks go to whichever thread is free, so what a
 * task computes must not depend on the thread. If none can be started, the caller does it all. */
#ifndef FV_CPU_THREADS_H
#define FV_CPU_THREADS_H

#include "refcount/memory.h"

typedef struct fv_threads fv_threads;

/* `thread` is below the pool's size; the caller is 0. */
typedef void (*fv_task)(const void *job, int64_t task, int thread);

/* `size` counts the caller. */
fv_threads *fv_threads_new(int size);
void fv_threads_free(fv_threads *threads);

/* Runs tasks 0 to count - 1, and returns when all are done. */
void fv_threads_run(fv_threads *threads, fv_task task, const void *job, int64_t count);

#endif
