/* Many threads at once. scripts/test-threads runs these under ThreadSanitizer. */
#include "reliability/hosts/tour.h"

#include "core/os.h"
#include "core/table.h"

#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

extern char **environ;

enum { READERS = 16, TRAINERS = 4, MOST_THREADS = READERS + TRAINERS, OUTPUTS = 2 * 4 };

typedef struct worker {
    fv_status (*job)(struct worker *);
    fv_layer *network;
    fv_tensor *x;
    tour tour;
    float output[OUTPUTS];
    pthread_barrier_t *start;
    int number;
    fv_status status;
    char error[256];
} worker;

static void *work(void *self) {
    worker *w = self;
    pthread_barrier_wait(w->start);
    w->status = w->job(w);
    snprintf(w->error, sizeof w->error, "%s", fv_error());
    return NULL;
}

static void run_together(worker *workers, int count) {
    pthread_t threads[MOST_THREADS];
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, (unsigned)count);
    for (int i = 0; i < count; i++) {
        workers[i].number = i;
        workers[i].start = &start;
        if (!fv_os_start_thread(&threads[i], work, &workers[i])) abort(); /* the rest would hang */
    }
    for (int i = 0; i < count; i++) {
        fv_os_join_thread(threads[i]);
        EXPECT_THAT(workers[i].status == FV_OK, "thread %d: %s", i, workers[i].error);
    }
    pthread_barrier_destroy(&start);
}

/* The last result of any thread, which the next one releases. */
static _Atomic(fv_result *) handed_over;

static fv_status evaluate(worker *w, fv_context *ctx, float *output) {
    FV_SCOPED fv_result *y = fv_eval_take(ctx, w->network, FV_INPUTS(fv_constant(w->x)));
    FV_TRY(fv_tensor_read(fv_result_tensor(y), FV_F32, output, OUTPUTS));
    fv_unref(atomic_exchange(&handed_over, fv_steal(&y)));
    return FV_OK;
}

static fv_status predict_anew(worker *w, fv_context *ctx, float *output) {
    FV_SCOPED fv_predictor *predictor =
        fv_predictor_new(ctx, w->network, &(fv_spec){FV_F32, fv_tensor_shape(w->x)}, 1, NULL);
    return fv_predictor_predict(predictor, fv_tensor_data(w->x), output, OUTPUTS);
}

static fv_status copy_and_evaluate(worker *w, fv_context *ctx, float *output) {
    FV_SCOPED fv_buffer *file =
        fv_save_memory(w->network, w->number % 8 < 4 ? "json" : "safetensors");
    FV_NEED(file);
    FV_SCOPED fv_layer *copy = fv_load_memory(fv_buffer_data(file), fv_buffer_size(file), NULL);
    return fv_predict(ctx, copy, fv_tensor_data(w->x), fv_tensor_shape(w->x), output, OUTPUTS);
}

/* In one of four ways, by the thread's number. */
static fv_status read_once(worker *w, float *output) {
    if (w->number % 4 == 0) return evaluate(w, NULL, output);
    FV_SCOPED fv_context *ctx = test_context(w->number < 4 ? "threads=2" : "threads=1");
    FV_NEED(ctx);
    if (w->number % 4 == 1) return evaluate(w, ctx, output);
    return (w->number % 4 == 2 ? predict_anew : copy_and_evaluate)(w, ctx, output);
}

static fv_status read_often(worker *w) {
    FV_TRY(read_once(w, w->output));
    for (int round = test_is_thorough() && !test_on_gpu() ? 300 : 8; round > 0; round--) {
        uint32_t first[OUTPUTS], again[OUTPUTS];
        float output[OUTPUTS];
        FV_TRY(read_once(w, output));
        if (memcmp(memcpy(first, w->output, sizeof first), memcpy(again, output, sizeof again),
                   sizeof first) != 0)
            return fv_fail(FV_ERROR_CHECK, "its output has changed");
    }
    return FV_OK;
}

static fv_status train(worker *w) {
    return take_tour(&w->tour);
}

static fv_layer *new_network(void) {
    return FV_SEQUENTIAL(fv_conv2d(4, 8, 3, NULL), fv_batch_norm(8, NULL),
                         fv_activation(FV_RELU, NULL), fv_flatten(NULL), fv_dense(32, 4, NULL));
}

/* The trainers come after the readers. Each reader must get what it gets alone afterwards. */
static void read_together(fv_layer *network, worker *workers, int count,
                          fv_status (*read)(worker *)) {
    for (int i = 0; i < READERS; i++)
        workers[i] =
            (worker){read, .network = network, .x = test_noise(FV_F32, FV_SHAPE(2, 4, 4, 4), i)};
    run_together(workers, count);
    for (worker *w = workers; w < workers + READERS; w++) {
        float alone[OUTPUTS] = {0};
        EXPECT_OK(read_once(w, alone));
        for (int i = 0; i < OUTPUTS; i++) EXPECT(alone[i] != 0 && w->output[i] == alone[i]);
        fv_unref(w->x);
    }
    fv_unref(atomic_exchange(&handed_over, NULL));
}

DEVICE_TEST(sixteen_share_a_network_while_others_train_their_own) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *network = new_network();
    REQUIRE_OK(fv_to(network, ctx));
    worker workers[MOST_THREADS];
    for (int i = READERS; i < MOST_THREADS; i++)
        workers[i] =
            (worker){train, .tour = {unsynced_path((char[]){(char)('a' + i), 0}), .threads = 2}};
    read_together(network, workers, MOST_THREADS, read_often);
    tour alone = {unsynced_path("alone"), .threads = 1};
    REQUIRE_OK(take_tour(&alone));
    for (int i = READERS; i < MOST_THREADS; i++) EXPECT(workers[i].tour.digest == alone.digest);
}

static fv_status read_first(worker *w) {
    return read_once(w, w->output);
}

/* Not on a GPU, where the calls without a context would race to put weights on the CPU. */
TEST(all_kinds_of_reader_race_to_make_the_weights) {
    for (int round = test_is_thorough() ? 1000 : 20; round > 0; round--) {
        FV_SCOPED fv_layer *network = new_network();
        worker workers[READERS];
        read_together(network, workers, READERS, read_first);
    }
}

static fv_status pass_on(fv_call *call) {
    (void)call;
    return FV_OK;
}

static fv_status register_and_track(worker *w) {
    static const char *const types[] = {"raced_a", "raced_b", "raced_c", "raced_d"};
    for (int i = 0; i < 20; i++) {
        const char *type = types[(w->number + i) % FV_LENGTH(types)];
        fv_layer_class class = {sizeof class, type, .eval = pass_on, .accumulate = pass_on};
        FV_TRY(fv_register_layer(&class));
        if (w->number < 2) fv_track_objects(i % 2 == 0);
        FV_SCOPED fv_layer *layer = fv_layer_new(type, NULL);
        FV_SCOPED fv_buffer *census = i == w->number ? fv_census() : NULL;
        FV_NEED(layer && (census || i != w->number));
        if (strcmp(fv_layer_type(layer), type) != 0) return fv_fail(FV_ERROR_CHECK, "a wrong type");
    }
    return FV_OK;
}

TEST(layers_are_registered_and_objects_tracked_from_many_threads) {
    worker workers[8];
    for (int i = 0; i < FV_LENGTH(workers); i++) workers[i] = (worker){.job = register_and_track};
    run_together(workers, FV_LENGTH(workers));
    fv_track_objects(false);
}

#define FIRST_DEVICE "FOVEA_TEST_FIRST_DEVICE"

/* Thread 0 has weights of 1 on 4 x 4 ones, and provokes errors; thread 1 has 2 on 9 x 9. */
static fv_status convolve_ones(worker *w) {
    int64_t side = w->number ? 9 : 4;
    float ones[81], weights[9], output[49];
    for (int i = 0; i < FV_LENGTH(ones); i++) ones[i] = 1;
    for (int i = 0; i < FV_LENGTH(weights); i++) weights[i] = (float)w->number + 1;
    FV_SCOPED fv_context *ctx = fv_context_new(getenv(FIRST_DEVICE));
    FV_SCOPED fv_layer *layer = fv_conv2d(1, 1, 3, "bias=false");
    FV_TRY(fv_to(layer, ctx));
    FV_TRY(fv_tensor_write(fv_parameter_tensor(fv_layer_parameter(layer, "weight")), FV_F32,
                           weights, 9));
    fv_error_clear();
    for (int round = 0; round < 1000; round++) {
        FV_TRY(fv_predict(ctx, layer, ones, FV_SHAPE(1, 1, side, side), output, 49));
        for (int i = 0; i < (side - 2) * (side - 2); i++)
            if (output[i] != 9 * weights[0]) return fv_fail(FV_ERROR_CHECK, "a wrong sum");
        if (w->number == 0) fv_predict(ctx, layer, ones, FV_SHAPE(1, 2, 4, 4), output, 49);
        if (fv_error_code() != (w->number ? FV_OK : FV_ERROR_SHAPE))
            return fv_fail(FV_ERROR_CHECK, "a wrong error: %s", fv_error());
    }
    return FV_OK;
}

/* It starts the runner again on its CPU form, which touches no device before the threads do. */
DEVICE_TEST(two_threads_are_the_first_to_use_the_library) {
    if (getenv(FIRST_DEVICE)) {
        run_together((worker[]){{.job = convolve_ones}, {.job = convolve_ones}}, 2);
        return;
    }
    char options[48];
    snprintf(options, sizeof options, "device=%s, strict=true", test_device());
    test_set_variable(FIRST_DEVICE, options);
    char *arguments[] = {"/bin/sh", "-c", "said=$(\"/proc/$PPID/exe\" \"$0\") || ! echo \"$said\"",
                         "two_threads_are_the_first_to_use_the_library@cpu", NULL};
    pid_t child;
    int status = -1;
    fflush(stdout);
    REQUIRE(posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ) == 0);
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}
