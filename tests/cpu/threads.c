/* The pool of threads. That layers give the same bits on any number is part of every trial. */
#include "support/test.h"

#include "cpu/threads.h"

#include <sched.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { POOL_SIZE = 3, MOST_TASKS = 50, PATIENCE_SECONDS = 60 };

typedef struct tally {
    atomic_int runs[MOST_TASKS], busy[POOL_SIZE], clashes, arrived;
} tally;

static void count_task(const void *job, int64_t task, int thread) {
    tally *t = *(tally *const *)job;
    atomic_fetch_add(&t->clashes, atomic_fetch_add(&t->busy[thread], 1));
    atomic_fetch_add(&t->runs[task], 1);
    atomic_fetch_sub(&t->busy[thread], 1);
}

TEST(each_task_runs_once_and_no_two_share_a_thread_number) {
    fv_threads *pool = fv_threads_new(POOL_SIZE);
    REQUIRE(pool);
    int wrong = 0;
    for (int round = 0; round < 5000; round++) {
        int count = round % (MOST_TASKS + 1);
        tally t = {0}, *job = &t;
        fv_threads_run(pool, count_task, &job, count);
        for (int task = 0; task < MOST_TASKS; task++) wrong += t.runs[task] != (task < count);
        wrong += t.clashes;
    }
    EXPECT(wrong == 0);
    fv_threads_free(pool);
}

static void let_threads_fall_asleep(void) {
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
}

static void meet_the_others(const void *job, int64_t task, int thread) {
    (void)task;
    tally *t = *(tally *const *)job;
    atomic_store(&t->busy[thread], 1);
    atomic_fetch_add(&t->arrived, 1);
    for (time_t start = time(NULL);
         t->arrived < POOL_SIZE && time(NULL) < start + PATIENCE_SECONDS;)
        sched_yield();
}

TEST(all_threads_take_part_even_after_they_have_slept) {
    fv_threads *pool = fv_threads_new(POOL_SIZE);
    REQUIRE(pool);
    for (int round = 0; round < 3; round++) {
        tally t = {0}, *job = &t;
        fv_threads_run(pool, meet_the_others, &job, POOL_SIZE);
        for (int thread = 0; thread < POOL_SIZE; thread++) EXPECT(t.busy[thread]);
        let_threads_fall_asleep();
    }
    fv_threads_free(pool);
}

static fv_context *context_of(int threads) {
    char options[48];
    snprintf(options, sizeof options, "device=cpu, training=true, threads=%d", threads);
    return fv_context_new(options);
}

static void expect_same_bits(fv_tensor *(*job)(fv_context *ctx)) {
    static const int counts[] = {2, 3, 7};
    FV_SCOPED fv_context *single = context_of(1);
    FV_SCOPED fv_tensor *expected = job(single);
    for (int i = 0; i < FV_LENGTH(counts); i++) {
        FV_SCOPED fv_context *ctx = context_of(counts[i]);
        FV_SCOPED fv_tensor *actual = job(ctx);
        EXPECT_CLOSE(actual, expected, 0);
    }
}

/* Returns the input's gradient through a network that is large enough to be split into tasks. */
static fv_tensor *run_network(fv_context *ctx) {
    if (fv_context_set(ctx, "seed=5") != FV_OK) return NULL;
    FV_SCOPED fv_layer *net = FV_SEQUENTIAL(
        fv_conv2d(2, 16, 3, "padding=1"), fv_activation(FV_TANH, NULL), fv_max_pool2d(2, NULL),
        fv_flatten(NULL), fv_dense(16 * 14 * 14, 10, NULL), fv_log_softmax(NULL));
    FV_SCOPED fv_result *x =
        fv_watched_take(fv_random_normal(ctx, FV_F32, FV_SHAPE(6, 2, 28, 28), 0, 1));
    FV_SCOPED fv_result *y = fv_eval(ctx, net, &x, 1);
    FV_SCOPED fv_tensor *dy = fv_random_uniform(ctx, FV_F32, FV_SHAPE(6, 10), -1, 1);
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    if (!dy || fv_accumulate(y, deltas, dy) != FV_OK) return NULL;
    return fv_ref(fv_deltas_input(deltas, x));
}

TEST(a_seeded_network_gives_the_same_bits_on_any_number_of_threads) {
    expect_same_bits(run_network);
}

/* Returns a weight that is large enough for its update, and its gradient's norm, to be split. */
static fv_tensor *stepped_weight(fv_context *ctx) {
    FV_SCOPED fv_layer *layer = fv_dense(301, 223, "precision=f64");
    FV_SCOPED fv_result *x = fv_constant_take(test_noise(FV_F64, FV_SHAPE(3, 301), 6));
    FV_SCOPED fv_result *y = fv_eval(ctx, layer, &x, 1);
    FV_SCOPED fv_optimizer *sgd = fv_sgd(layer, "lr=1, momentum=0.9, clip_norm=1");
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_SCOPED fv_dict *parameters = fv_layer_parameters(layer);
    if (fv_accumulate(y, deltas, fv_result_tensor(y)) != FV_OK ||
        fv_optimizer_step(sgd, deltas) != FV_OK)
        return NULL;
    return fv_ref(fv_parameter_tensor(fv_dict_parameter(parameters, "weight")));
}

TEST(a_clipped_update_gives_the_same_bits_on_any_number_of_threads) {
    expect_same_bits(stepped_weight);
}

static bool works_in_child(fv_context *ctx, const fv_tensor *expected) {
    alarm(PATIENCE_SECONDS); /* a hang would be the likely fault */
    FV_SCOPED fv_tensor *actual = run_network(ctx);
    bool same = EXPECT_CLOSE(actual, expected, 0);
    fv_unref(ctx); /* which must not wait for threads that the child lacks */
    fflush(stdout);
    return same;
}

TEST(a_context_works_on_both_sides_of_a_fork) {
    FV_SCOPED fv_context *ctx = context_of(3);
    FV_SCOPED fv_tensor *before = run_network(ctx);
    REQUIRE(before);
    let_threads_fall_asleep();
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) _exit(works_in_child(ctx, before) ? 0 : 1);
    int status = -1;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    EXPECT_THAT(status == 0, "the child ended with status %#x", status);
    FV_SCOPED fv_tensor *after = run_network(ctx);
    EXPECT_CLOSE(after, before, 0);
}
