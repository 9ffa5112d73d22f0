/* Long loops leave memory as they found it. */
#include "core/recording.h"
#include "cpu/trial.h"
#include "gpu/gpu.h"
#include "support/meter.h"
#include "train/fixtures.h"

#include <stdlib.h>
#include <unistd.h>

enum { MIB = 1 << 20, LARGEST_BATCH = 64, SIDE = 4 };

static long long resident_bytes(void) {
    char text[128] = "", *rest;
    FILE *file = fopen("/proc/self/statm", "r");
    if (!EXPECT(file)) return 0;
    EXPECT(fgets(text, sizeof text, file));
    fclose(file);
    strtoll(text, &rest, 10);
    return strtoll(rest, NULL, 10) * sysconf(_SC_PAGESIZE);
}

typedef struct usage {
    long long objects, held, hooked, resident;
    int queues; /* of a GPU, each with its streams and the libraries' handles */
} usage;

static usage usage_of(fv_context *ctx) {
    EXPECT_OK(fv_synchronize(ctx));
    usage u = {fv_live_objects(NULL), fv_context_count(ctx, FV_COUNT_HELD_BYTES),
               (long long)test_metered_bytes(),
               .resident = test_is_thorough() ? resident_bytes() : 0};
    if (test_on_gpu())
        for (const fv_gpu_queue *queue = fv_gpu_of(ctx->queue)->queues; queue; queue = queue->next)
            u.queues++;
    return u;
}

/* A GPU's cache has a block for each size that its recordings have needed at once, which settles
 * slowly; and its driver has pools of its own. The resident size counts in the long form alone. */
static void expect_flat(usage early, usage late) {
    long long slack = test_on_gpu() ? MIB / 4 : 0;
    EXPECT_THAT(late.objects == early.objects && late.queues == early.queues &&
                    late.held <= early.held + slack && late.hooked <= early.hooked + slack &&
                    late.resident <= early.resident + (test_on_gpu() ? 16 : 1) * MIB,
                "grown by %lld objects, %d queues, %lld bytes held, %lld from the allocator and "
                "%lld resident",
                late.objects - early.objects, late.queues - early.queues, late.held - early.held,
                late.hooked - early.hooked, late.resident - early.resident);
}

static void metered(void (*run)(void)) {
    test_start_meter();
    run();
    test_stop_meter();
    EXPECT(test_metered_bytes() == 0);
}

static fv_layer *small_cnn(void) {
    return FV_SEQUENTIAL(fv_conv2d(2, 4, 3, "padding=1"), fv_batch_norm(4, NULL),
                         fv_activation(FV_RELU, NULL), fv_max_pool2d(2, NULL), fv_flatten(NULL),
                         fv_dropout(0.1, NULL), fv_dense(16, 3, NULL));
}

typedef struct session {
    trainer trainer;
    fv_tensor *images, *labels;
    fv_deltas *deltas;
    uint64_t sizes;
} session;

static fv_status step_by_hand(const session *s, fv_tensor *x, fv_tensor *labels) {
    const trainer *t = &s->trainer;
    fv_result *y = fv_eval_take(t->ctx, t->net, FV_INPUTS(fv_constant(x)));
    FV_SCOPED fv_result *loss = fv_eval_take(t->ctx, t->loss, FV_INPUTS(y, fv_constant(labels)));
    FV_TRY(fv_optimizer_accumulate(t->optimizer, loss, s->deltas));
    return fv_optimizer_step(t->optimizer, s->deltas);
}

/* So many compiled steps on one size, and then one by hand and a prediction. */
static fv_status train_on(const session *s, int64_t batch, int steps) {
    FV_SCOPED fv_tensor *x = fv_tensor_narrow(s->images, 0, 0, batch);
    FV_SCOPED fv_tensor *labels = fv_tensor_narrow(s->labels, 0, 0, batch);
    for (int i = 1; i < steps; i++) FV_TRY(fv_step_run(s->trainer.step, FV_TENSORS(x, labels)));
    FV_TRY(step_by_hand(s, x, labels));
    float scores[3 * LARGEST_BATCH];
    return fv_predict(s->trainer.ctx, s->trainer.net, fv_tensor_data(x), fv_tensor_shape(x), scores,
                      FV_LENGTH(scores));
}

/* A GPU traces and records each size that has left the last few, so it stays longer on each. The
 * end is always the same, so that the same recordings are alive. */
static usage usage_after(session *s, int steps, int64_t largest) {
    int stay = test_on_gpu() && test_is_thorough() ? 40 : 3;
    fv_status status = FV_OK;
    for (int i = 0; status == FV_OK && i < steps; i += stay)
        status = train_on(s, pick(&s->sizes, 1, largest), stay);
    for (int64_t batch = 1; status == FV_OK && batch <= largest; batch++)
        status = train_on(s, batch, 3);
    EXPECT_OK(status);
    return usage_of(s->trainer.ctx);
}

static void train_for_long(void) {
    SCOPED_TRAINER t = trainer_with(test_context("training=true, threads=1"), small_cnn(),
                                    fv_cross_entropy(NULL), "adamw", "clip_norm=1");
    FV_SCOPED fv_tensor *images = test_noise(FV_F32, FV_SHAPE(LARGEST_BATCH, 2, SIDE, SIDE), 1);
    FV_SCOPED fv_tensor *labels = fv_tensor_new(FV_I64, FV_SHAPE(LARGEST_BATCH), NULL);
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    session s = {t, images, labels, deltas, 1};
    int steps = test_is_thorough() ? 100000 : 500;
    int64_t largest = test_is_thorough() ? LARGEST_BATCH : 12;
    usage early = usage_after(&s, steps / 10, largest);
    expect_flat(early, usage_after(&s, steps, largest));
    double loss = -1;
    EXPECT(fv_step_loss(t.step, &loss) == FV_OK && loss > 0 && loss < 2);
}

DEVICE_TEST(training_on_batches_of_changing_size) {
    metered(train_for_long);
}

typedef enum ending { FINISHED, DROPPED, NOT_LOADED, ENDING_COUNT } ending;

typedef struct round {
    const fv_buffer *file;
    ending ending;
    fv_status status;
} round_trip;

static fv_status live_and_die(const round_trip *r) {
    FV_SCOPED fv_context *ctx = test_context("training=true, threads=2");
    size_t size = fv_buffer_size(r->file) - (r->ending == NOT_LOADED ? 9 : 0);
    FV_SCOPED fv_layer *net = fv_load_memory(fv_buffer_data(r->file), size, NULL);
    FV_TRY(fv_to(net, ctx));
    fv_tensor *x = fv_random_normal(ctx, FV_F32, FV_SHAPE(8, 2, SIDE, SIDE), 0, 1);
    FV_SCOPED fv_result *y = fv_eval_take(ctx, net, FV_INPUTS(fv_constant_take(x)));
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_NEED(y);
    return r->ending == DROPPED ? FV_OK : fv_accumulate(y, deltas, fv_result_tensor(y));
}

static void *run_round(void *argument) {
    round_trip *r = argument;
    r->status = live_and_die(r);
    return NULL;
}

static void load_and_free_for_long(void) {
    FV_SCOPED fv_context *watcher = test_context(NULL);
    FV_SCOPED fv_layer *net = small_cnn();
    FV_SCOPED fv_buffer *file = fv_save_memory(net, "safetensors");
    usage early = {0};
    int count = !test_is_thorough() ? 6 : test_on_gpu() ? 170 : 1000;
    for (int i = 0; i < count; i++) {
        for (int way = 0; way < 2 * ENDING_COUNT; way++) {
            round_trip r = {file, way / 2, FV_ERROR_STATE};
            pthread_t thread;
            if (way % 2 == 0)
                run_round(&r);
            else if (EXPECT(pthread_create(&thread, NULL, run_round, &r) == 0))
                pthread_join(thread, NULL);
            REQUIRE(r.status == (r.ending == NOT_LOADED ? FV_ERROR_FORMAT : FV_OK));
        }
        if (i == 1) early = usage_of(watcher);
    }
    expect_flat(early, usage_of(watcher));
}

DEVICE_TEST(loading_running_and_freeing_on_this_thread_and_on_new_ones) {
    metered(load_and_free_for_long);
}

static fv_status copy_key(void *value, const void *key) {
    *(int *)value = *(const int *)key;
    return FV_OK;
}

static void note_forgotten(void *value, void *last) {
    *(int *)last = *(int *)value;
}

static int *recall(fv_memo *memo, int key) {
    return fv_memo_get(memo, &key, sizeof key, sizeof key, copy_key, &key);
}

TEST(a_full_memo_forgets_the_plan_unused_for_longest_that_no_recording_needs) {
    static int forgotten;
    static fv_memo memo = {.limit = 3, .forget = note_forgotten, .owner = &forgotten};
    FV_SCOPED fv_context *ctx = test_context(NULL);
    fv_recording *recording = ctx->recording = fv_alloc_zeros(1, sizeof *recording);
    for (int i = 0; i < 2; i++) EXPECT_OK(fv_memo_keep_for_replays(ctx, recall(&memo, 1)));
    ctx->recording = NULL;
    static const int keys[] = {2, 3, 2, 4, 5, 6}, gone[] = {0, 0, 0, 3, 2, 4};
    for (int i = 0; i < FV_LENGTH(keys); i++)
        EXPECT(*recall(&memo, keys[i]) == keys[i] && forgotten == gone[i] && memo.count <= 3);
    fv_recording_free(recording);
    EXPECT(*recall(&memo, 7) == 7 && forgotten == 1);
}
