/* What a forked child can do. */
#include "support/allocation.h"

#include "core/os.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 20 };

/* A hang is the likely fault, and ends in SIGALRM. */
static bool holds_in_child(bool (*check)(void *), void *subject) {
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        bool holds = check(subject);
        fflush(stdout);
        _exit(!holds);
    }
    int status = -1;
    if (child > 0) waitpid(child, &status, 0);
    return EXPECT_THAT(status == 0, "the child ended with status %#x", status);
}

/* A host's allocator, with a lock and fork handlers of its own; a sanitizer's malloc lacks those.
 * It makes the busy threads dawdle, and so they hold the library's locks for most of the time. */
static pthread_mutex_t heap_lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool dawdles;

static void lock_heap(void) {
    if (dawdles) nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
    pthread_mutex_lock(&heap_lock);
}

static void unlock_heap(void) {
    pthread_mutex_unlock(&heap_lock);
}

__attribute__((constructor)) static void guard_heap(void) {
    pthread_atfork(lock_heap, unlock_heap, unlock_heap);
}

static void *allocate(size_t bytes) {
    lock_heap();
    void *memory = malloc(bytes);
    unlock_heap();
    return memory;
}

static void release(void *memory) {
    lock_heap();
    free(memory);
    unlock_heap();
}

typedef struct scene {
    fv_context *ctx;
    fv_layer *network;
    fv_tensor *x;
    fv_predictor *predictor;
    fv_step *step;
    float expected;
    atomic_int started;
    atomic_bool stops;
} scene;

static const float input[] = {1, 2, 3, 4};
static const fv_spec input_spec = {FV_F32, {2, {1, 4}}};

static bool predicts(fv_layer *network, float *output) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, threads=1");
    FV_SCOPED fv_predictor *predictor = fv_predictor_new(ctx, network, &input_spec, 1, NULL);
    return fv_predictor_predict(predictor, input, output, 1) == FV_OK;
}

/* Each thread holds another lock: the parser's, the census's, a pool's, or the predictors'. */
static void *keep_busy(void *self) {
    scene *s = self;
    int role = atomic_fetch_add(&s->started, 1);
    for (dawdles = true; !atomic_load(&s->stops);) {
        if (role == 0) fv_unref(fv_layer_from_json("{\"a\": [1, 2, 3, 4, 5, 6, 7, 8, 9]}"));
        if (role == 1) fv_unref(fv_census());
        if (role == 2) fv_unref(fv_tensor_to(s->ctx, s->x, FV_F64));
        if (role == 3) predicts(s->network, &(float){0});
    }
    dawdles = false;
    return NULL;
}

static bool works_on_the_cpu(void *self) {
    scene *s = self;
    float output = 0;
    FV_SCOPED fv_buffer *census = fv_census();
    FV_SCOPED fv_layer *parsed = fv_layer_from_json("{\"type\": \"flatten\"}");
    fv_unref(s->x); /* into the pool of a thread that is gone */
    return EXPECT(census && parsed && predicts(s->network, &output) && output == s->expected);
}

static void fork_among_busy_threads(bool tracks) {
    fv_track_objects(tracks);
    FV_SCOPED fv_context *ctx = test_context("threads=1");
    FV_SCOPED fv_layer *network = fv_dense(4, 1, NULL);
    FV_SCOPED fv_tensor *x = fv_random_normal(ctx, FV_F32, FV_SHAPE(4), 0, 1);
    scene s = {ctx, network, .x = x};
    REQUIRE(x && predicts(network, &s.expected));
    pthread_t threads[4];
    int count = 0;
    while (count < FV_LENGTH(threads) && fv_os_start_thread(&threads[count], keep_busy, &s))
        count++;
    EXPECT(count == FV_LENGTH(threads));
    /* Until then, a thread may be inside a sanitizer's malloc. */
    while (atomic_load(&s.started) < count) fv_os_yield();
    for (int i = test_is_thorough() ? 500 : 20; i > 0 && holds_in_child(works_on_the_cpu, &s);) i--;
    atomic_store(&s.stops, true);
    while (count > 0) fv_os_join_thread(threads[--count]);
}

TEST(a_child_works_whatever_locks_other_threads_held) {
    test_set_variable("FOVEA_MEMORY_CACHE", "0"); /* so that a pool frees under its lock */
    REQUIRE_OK(test_hook_allocations(allocate, release));
    fork_among_busy_threads(false);
    fork_among_busy_threads(true);
    fv_track_objects(false);
    EXPECT_OK(test_unhook_allocations());
}

/* As exit does, with every stream. */
static bool flushes(void *stream) {
    return fflush(stream) == 0;
}

TEST(a_child_that_exits_spoils_no_file_that_its_parent_has_open) {
    enum { SIZE = 20000 };
    static char written[SIZE], read[SIZE];
    for (int i = 0; i < SIZE; i++) written[i] = (char)(i % 101);
    fv_new_file file;
    REQUIRE_OK(fv_os_create(&file, test_path("file")));
    EXPECT_OK(fv_os_write(&file, written, 10));
    holds_in_child(flushes, file.stream);
    REQUIRE_OK(fv_os_finish(&file, fv_os_write(&file, written + 10, SIZE - 10)));

    uint64_t size;
    FILE *stream = fv_os_open_to_read(test_path("file"), &size);
    REQUIRE(stream);
    EXPECT_OK(fv_os_read_at(stream, 0, read, 10));
    holds_in_child(flushes, stream);
    EXPECT_OK(fv_os_read_at(stream, 10, read + 10, SIZE - 10));
    EXPECT(size == SIZE && memcmp(read, written, SIZE) == 0);
    fclose(stream);
}

static void release_scene(scene *s) {
    void *objects[] = {s->step, s->predictor, s->x, s->network, s->ctx};
    fv_unref_all(objects, FV_LENGTH(objects));
}

static bool is_refused_the_gpu(void *self) {
    scene *s = self;
    float values[4];
    bool holds = EXPECT_NULL(test_context(NULL), FV_ERROR_DEVICE, "fork");
    holds &= EXPECT_FAILS(fv_synchronize(s->ctx), FV_ERROR_DEVICE, "fork");
    holds &= EXPECT_FAILS(fv_tensor_read(s->x, FV_F32, values, 4), FV_ERROR_DEVICE, "fork");
    holds &= EXPECT_NULL(fv_tensor_add(s->ctx, s->x, s->x), FV_ERROR_DEVICE, "fork");
    holds &= EXPECT_FAILS(fv_predict(s->ctx, s->network, input, input_spec.shape, values, 4),
                          FV_ERROR_DEVICE, "fork");
    holds &=
        EXPECT_FAILS(fv_predictor_predict(s->predictor, input, values, 4), FV_ERROR_DEVICE, "fork");
    holds &= EXPECT_FAILS(fv_step_run(s->step, FV_LIST(fv_tensor *, s->x, s->x)), FV_ERROR_DEVICE,
                          "fork");
    release_scene(s);

    FV_SCOPED fv_context *ctx = fv_context_new("device=auto");
    FV_SCOPED fv_layer *fresh = fv_dense(4, 1, NULL);
    return holds && EXPECT(ctx && strcmp(fv_context_device(ctx), "cpu") == 0) &&
           EXPECT(predicts(fresh, values));
}

KERNEL_TEST(a_child_gets_errors_from_its_parents_gpu_and_goes_on_with_the_cpu) {
    __attribute__((cleanup(release_scene)))
    scene s = {test_context(NULL), .network = fv_layer_new("prelu", NULL)};
    FV_SCOPED fv_layer *loss = fv_mse_loss(NULL);
    FV_SCOPED fv_optimizer *sgd = fv_sgd(s.network, "lr=0");
    s.x = fv_random_normal(s.ctx, FV_F32, input_spec.shape, 0, 1);
    s.step = fv_step_new(s.ctx, s.network, loss, sgd);
    s.predictor = fv_predictor_new(s.ctx, s.network, &input_spec, 1, NULL);
    for (int i = 0; i < 3; i++) REQUIRE_OK(fv_step_run(s.step, FV_LIST(fv_tensor *, s.x, s.x)));
    REQUIRE_OK(fv_synchronize(s.ctx));
    holds_in_child(is_refused_the_gpu, &s);
    float output[4] = {0};
    EXPECT(fv_predictor_predict(s.predictor, input, output, 4) == FV_OK && output[3] == 4);
}
