#include "cpu/threads.h"

#include "core/os.h"

#include <stdatomic.h>

/* Long enough to bridge the gaps within a step, short enough to leave an idle host alone. */
#define SPIN_SECONDS 200e-6

typedef struct worker {
    fv_threads *pool;
    pthread_t thread;
    int number;
} worker;

struct fv_threads {
    int size, started;
    int64_t process; /* that started the workers: a forked child has none */
    pthread_mutex_t lock;
    pthread_cond_t wake;
    atomic_int sleeping, working;
    atomic_bool stopping;

    /* The caller waits only for workers that joined while the job was open, never for a sleeper. */
    atomic_ullong open_job; /* its number, or 0 */
    uint64_t job_count;
    fv_task task;
    const void *job;
    int64_t task_count;
    atomic_llong next_task;
    worker workers[];
};

static void relax(unsigned spins) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#endif
    if (spins % 256 == 0) fv_os_yield(); /* whoever we wait for may need this core */
}

static void run_tasks(fv_threads *pool, int thread) {
    for (int64_t task; (task = atomic_fetch_add(&pool->next_task, 1)) < pool->task_count;)
        pool->task(pool->job, task, thread);
}

static bool has_news(fv_threads *pool, uint64_t last_job) {
    return atomic_load(&pool->open_job) > last_job || atomic_load(&pool->stopping);
}

static void wait_for_news(fv_threads *pool, uint64_t last_job) {
    double deadline = fv_os_seconds() + SPIN_SECONDS;
    for (unsigned spins = 1; spins % 64 != 0 || fv_os_seconds() < deadline; spins++) {
        if (has_news(pool, last_job)) return;
        relax(spins);
    }
    pthread_mutex_lock(&pool->lock);
    atomic_fetch_add(&pool->sleeping, 1);
    if (!has_news(pool, last_job)) pthread_cond_wait(&pool->wake, &pool->lock);
    atomic_fetch_sub(&pool->sleeping, 1);
    pthread_mutex_unlock(&pool->lock);
}

static void *work(void *argument) {
    const worker *self = argument;
    fv_threads *pool = self->pool;
    for (uint64_t last_job = 0; !atomic_load(&pool->stopping);) {
        wait_for_news(pool, last_job);
        atomic_fetch_add(&pool->working, 1);
        uint64_t job = atomic_load(&pool->open_job);
        if (job > last_job) {
            run_tasks(pool, self->number);
            last_job = job;
        }
        atomic_fetch_sub(&pool->working, 1);
    }
    return NULL;
}

static void wake_all(fv_threads *pool) {
    pthread_mutex_lock(&pool->lock);
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
}

fv_threads *fv_threads_new(int size) {
    fv_threads *pool = fv_alloc_zeros(1, sizeof *pool + (size_t)size * sizeof(worker));
    if (pool) pool->size = size;
    return pool;
}

static void start_workers(fv_threads *pool) {
    pool->process = fv_os_process_id();
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);
    for (; pool->started < pool->size - 1; pool->started++) {
        worker *next = &pool->workers[pool->started];
        *next = (worker){.pool = pool, .number = pool->started + 1};
        if (!fv_os_start_thread(&next->thread, work, next)) break;
    }
}

void fv_threads_free(fv_threads *pool) {
    if (pool && pool->process && pool->process == fv_os_process_id()) {
        atomic_store(&pool->stopping, true);
        wake_all(pool);
        for (int i = 0; i < pool->started; i++) fv_os_join_thread(pool->workers[i].thread);
        pthread_cond_destroy(&pool->wake);
        pthread_mutex_destroy(&pool->lock);
    }
    fv_free(pool);
}

void fv_threads_run(fv_threads *pool, fv_task task, const void *job, int64_t count) {
    if (count > 1 && pool->size > 1 && !pool->process) start_workers(pool);
    if (count <= 1 || pool->started == 0 || pool->process != fv_os_process_id()) {
        for (int64_t i = 0; i < count; i++) task(job, i, 0);
        return;
    }
    pool->task = task;
    pool->job = job;
    pool->task_count = count;
    atomic_store(&pool->next_task, 0);
    atomic_store(&pool->open_job, ++pool->job_count);
    if (atomic_load(&pool->sleeping) > 0) wake_all(pool);
    run_tasks(pool, 0);
    atomic_store(&pool->open_job, 0);
    for (unsigned spins = 1; atomic_load(&pool->working) > 0; spins++) relax(spins);
}
