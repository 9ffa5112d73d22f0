/* Calling a layer: its checks, plain arrays, and many threads. */
#include "core/pass.h"

#include "core/os.h"
#include "core/shape.h"
#include "layers/tree.h"

static fv_layer *small_cnn(void) {
    return FV_SEQUENTIAL(
        fv_conv2d(1, 4, 3, NULL), fv_activation(FV_RELU, NULL),
        FV_NETWORK("name=block", fv_conv2d(4, 2, 1, "name=conv"), fv_flatten(NULL)),
        fv_dense(8, 3, "name=head"));
}

DEVICE_TEST(a_wrong_shape_is_named_with_its_layer_before_any_arithmetic) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *network = small_cnn();
    EXPECT_NULL(
        APPLY(ctx, fv_ref(network), fv_constant_take(ZEROS(2, 1, 5, 5))), FV_ERROR_SHAPE,
        "layer \"head\" (dense): expected 8 input features on the last axis, got shape [2, 18]");
    EXPECT(!fv_weights_device(network)); /* not even the first layer has made its weights */
    EXPECT_FAILS(
        FITS(FV_SEQUENTIAL(FV_NETWORK("name=block2", fv_conv2d(64, 1, 1, "name=conv"))),
             FV_SHAPE(8, 32, 14, 14)),
        FV_ERROR_SHAPE,
        "layer \"block2.conv\" (conv2d): expected 64 input channels, got shape [8, 32, 14, 14]");
}

TEST(the_shape_rules_run_alone) {
    FV_SCOPED fv_layer *network = small_cnn();
    REQUIRE_OK(fv_layer_set(network, "precision=bf16"));
    fv_spec output;
    REQUIRE_OK(fv_layer_output(network, &(fv_spec){FV_F64, FV_SHAPE(7, 1, 4, 4)}, 1, &output));
    EXPECT(output.dtype == FV_BF16);
    EXPECT_TEXT(FV_SHOW(output.shape), "[7, 3]");
}

TEST(the_number_and_kind_of_inputs_are_checked) {
    fv_shape one = FV_SHAPE(1);
    EXPECT_FAILS(FITS(fv_add(NULL), one), FV_ERROR_SHAPE, "expected at least 2 inputs, got 1");
    EXPECT_FAILS(FITS(fv_softmax(NULL), one, one), FV_ERROR_SHAPE, "expected 1 input, got 2");
    EXPECT_FAILS(FITS(small_cnn(), one, one), FV_ERROR_SHAPE, "network: expected 1 input, got 2");
    EXPECT_FAILS(FITS(fv_same_as("fc", NULL), one), FV_ERROR_STATE, "only inside a network");
    EXPECT_NULL(APPLY(NULL, fv_softmax(NULL), fv_constant_take(TENSOR(FV_U8, one, 1))),
                FV_ERROR_SHAPE, "expected floats for input 0, got u8");
    EXPECT_NULL(apply_layer(NULL, fv_softmax(NULL), NULL, 0), FV_ERROR_ARGUMENT,
                "at least one input");
    EXPECT_NULL(APPLY(NULL, fv_add(NULL), NULL, fv_constant_take(ZEROS(1))), FV_ERROR_ARGUMENT,
                "`inputs` is NULL");
}

DEVICE_TEST(without_a_context_inference_runs_where_the_weights_are) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_layer *layer = scaling_layer(3, NULL);
    REQUIRE_OK(fv_to(layer, ctx));
    FV_SCOPED fv_result *y = APPLY(NULL, fv_ref(layer), fv_watched_take(VECTOR(2)));
    EXPECT_VALUES(fv_result_tensor(y), 0, 6);
    EXPECT_TEXT(fv_tensor_device(fv_result_tensor(y)), fv_context_device(ctx));
    EXPECT(!fv_result_alive(y));
}

DEVICE_TEST(prediction_reads_and_writes_row_major_arrays_and_leaves_the_modes) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_layer *network =
        FV_SEQUENTIAL(fv_activation(FV_RELU, NULL), fv_max_pool2d(1, NULL));
    float input[] = {-1, 2, 3, 4}, output[5] = {9, 9, 9, 9, 9};
    fv_shape shape = FV_SHAPE(1, 2, 1, 2);
    EXPECT_FAILS(fv_predict(ctx, network, input, shape, output, 3), FV_ERROR_SHAPE, "room for 3");
    EXPECT_FAILS(fv_predict(ctx, network, input, FV_SHAPE(4), output, 5), FV_ERROR_SHAPE, "images");
    EXPECT(output[0] == 9);
    REQUIRE_OK(fv_predict(ctx, network, input, shape, output, 5));
    EXPECT(output[0] == 0 && output[1] == 2 && output[2] == 3 && output[3] == 4 && output[4] == 9);
    EXPECT(input[0] == -1 && fv_context_training(ctx));
}

enum { THREADS = 4, ROUNDS = 20 };

typedef struct worker {
    fv_layer *network;
    fv_tensor *x, *y, *gradient; /* the last output, and the sum of the gradients of one weight */
    fv_status status;
} worker;

static fv_status run_rounds(worker *w) {
    FV_SCOPED fv_context *ctx = test_context("training=true, threads=1");
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_SCOPED fv_tensor *dy = test_noise(FV_F32, FV_SHAPE(2, 3), 9);
    FV_NEED(ctx);
    for (int round = 0; round < ROUNDS; round++) {
        FV_SCOPED fv_result *y = APPLY(ctx, fv_ref(w->network), fv_constant(w->x));
        FV_TRY(fv_accumulate(y, deltas, dy));
        fv_replace(&w->y, fv_ref(fv_result_tensor(y)));
    }
    w->gradient = fv_ref(fv_deltas_parameter(deltas, weight_of(w->network, "0.weight")));
    return FV_OK;
}

static void *work(void *argument) {
    ((worker *)argument)->status = run_rounds(argument);
    return NULL;
}

/* The weights have no values at the start, so the threads also race to make them. */
DEVICE_TEST(threads_with_their_own_contexts_share_one_network) {
    FV_SCOPED fv_layer *network = small_cnn();
    worker workers[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){network, .x = test_noise(FV_F32, FV_SHAPE(2, 1, 4, 4), i)};
        REQUIRE(fv_os_start_thread(&threads[i], work, &workers[i]));
    }
    for (int i = 0; i < THREADS; i++) fv_os_join_thread(threads[i]);
    for (int i = 0; i < THREADS; i++) {
        worker alone = {network, .x = workers[i].x};
        EXPECT(workers[i].status == FV_OK && run_rounds(&alone) == FV_OK);
        EXPECT_CLOSE(workers[i].y, alone.y, 1e-5);
        EXPECT_CLOSE(workers[i].gradient, alone.gradient, 1e-4);
        fv_unref_all(
            FV_TENSORS(alone.x, alone.y, alone.gradient, workers[i].y, workers[i].gradient));
    }
}

static void *live_and_die(void *argument) {
    worker *w = argument;
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, threads=2, training=true");
    FV_SCOPED fv_layer *network = small_cnn();
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_SCOPED fv_tensor *dy = ZEROS(4096, 3); /* enough to start the context's threads */
    fv_unref(APPLY(ctx, fv_ref(network), fv_constant_take(ZEROS(2, 1, 4, 4))));
    fv_unref(APPLY(ctx, fv_ref(network), fv_constant_take(ZEROS(2, 1, 5, 5))));
    FV_SCOPED fv_result *y = APPLY(ctx, fv_ref(network), fv_constant_take(ZEROS(4096, 1, 4, 4)));
    w->status = fv_accumulate(y, deltas, dy);
    return NULL;
}

/* The census sees only objects, but the allocator cannot change while any block is held. */
TEST(a_thread_that_drops_fails_and_finishes_passes_leaves_no_memory) {
    for (int round = 0; round < 3; round++) {
        worker w = {.status = FV_ERROR_STATE};
        pthread_t thread;
        REQUIRE(fv_os_start_thread(&thread, live_and_die, &w));
        fv_os_join_thread(thread);
        EXPECT_OK(w.status);
        EXPECT_OK(fv_set_allocator(NULL));
    }
}
