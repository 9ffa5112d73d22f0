#include "layers/predicting.h"

#include "layers/registry.h"

#include <pthread.h>
#include <time.h>

static void predict_example(fv_context *ctx, const char *type, const fv_example *example,
                            const char *precision, double tolerance) {
    FV_SCOPED fv_layer *layer = fv_layer_new(type, example->options);
    FV_SCOPED fv_predictor *predictor = NULL;
    REQUIRE_OK(fv_layer_set(layer, precision));
    fv_error_clear();
    for (int run = 0; run < 3; run++) {
        fv_tensor *inputs[FV_MAX_CHECK_INPUTS];
        int count = fv_random_inputs(ctx, layer, example->shapes, inputs, FV_LENGTH(inputs));
        REQUIRE(count > 0);
        if (run == 0) predictor = predictor_for(ctx, layer, inputs, count, NULL);
        if (run == 2) scramble_weights(ctx, layer);
        int64_t replays = fv_context_count(ctx, FV_COUNT_GRAPH_REPLAYS);
        EXPECT_THAT(expect_prediction(ctx, layer, predictor, inputs, count, true, tolerance),
                    "run %d of %s(%s) with %s", run, type, example->options, precision);
        EXPECT(fv_context_count(ctx, FV_COUNT_GRAPH_REPLAYS) == replays + test_on_cuda());
        fv_unref_all(inputs, count);
    }
    EXPECT_THAT(fv_error_code() == FV_OK, "%s succeeded, but left an error", type);
}

static void predict_examples(const fv_layer_class *class) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    for (const fv_example *example = class->examples; example->shapes; example++) {
        predict_example(ctx, class->type, example, "precision=f32", 1e-5);
        predict_example(ctx, class->type, example, "precision=bf16", 1e-2);
    }
}

#define X(type)                                                                                    \
    DEVICE_TEST(type##_gives_what_eval_does) {                                                     \
        predict_examples(&fv_##type##_class);                                                      \
    }
FV_BUILT_IN_LAYERS(X)
#undef X

static fv_layer *small_network(void) {
    return FV_SEQUENTIAL(fv_conv2d(2, 16, 3, "padding=1"), fv_batch_norm(16, NULL),
                         fv_activation(FV_RELU, NULL), fv_max_pool2d(2, NULL),
                         fv_dropout(0.5, NULL), fv_flatten(NULL), fv_dense(64, 3, "name=head"));
}

#define SMALL_PREDICTOR()                                                                          \
    FV_SCOPED fv_context *ctx = test_context(NULL);                                                \
    FV_SCOPED fv_layer *net = small_network();                                                     \
    FV_SCOPED fv_tensor *x = test_noise(FV_F32, FV_SHAPE(2, 2, 4, 4), 1);                          \
    FV_SCOPED fv_predictor *predictor = predictor_for(ctx, net, &x, 1, NULL);                      \
    REQUIRE(predictor)

TEST(threads_cost_no_lock_even_after_they_have_slept) {
    FV_SCOPED fv_context *ctx = test_context("threads=3");
    FV_SCOPED fv_layer *net =
        FV_SEQUENTIAL(fv_conv2d(16, 32, 3, "padding=1"), fv_group_norm(4, 32, NULL),
                      fv_conv2d(32, 32, 3, "padding=1, groups=32"),
                      fv_layer_new("upsample", "scale_factor=2"), fv_reduce(FV_MEAN_OF, NULL));
    FV_SCOPED fv_tensor *x = test_noise(FV_F32, FV_SHAPE(1, 16, 40, 40), 1);
    FV_SCOPED fv_predictor *predictor = predictor_for(ctx, net, &x, 1, NULL);
    for (int run = 0; run < 3; run++) {
        expect_prediction(ctx, net, predictor, &x, 1, true, 1e-5);
        test_costs of_eval = test_take_costs();
        EXPECT(of_eval.allocations > 0 && of_eval.locks > 0);
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    }
}

DEVICE_TEST(plain_arrays_give_what_fv_predict_does) {
    SMALL_PREDICTOR();
    float input[64], expected[6], output[6] = {0};
    REQUIRE_OK(fv_tensor_read(x, FV_F32, input, 64));
    REQUIRE_OK(fv_predict(ctx, net, input, FV_SHAPE(2, 2, 4, 4), expected, 6));
    EXPECT_FAILS(fv_predictor_predict(predictor, input, output, 5), FV_ERROR_SHAPE, "room for 5");
    test_take_costs();
    EXPECT_OK(fv_predictor_predict(predictor, input, output, 6));
    test_costs costs = test_take_costs();
    EXPECT(test_on_gpu() || (costs.allocations == 0 && costs.locks == 0));
    for (int i = 0; i < 6; i++) EXPECT_NEAR(output[i], expected[i], 1e-5);
}

DEVICE_TEST(it_follows_training_and_ignores_the_contexts_modes) {
    SMALL_PREDICTOR();
    FV_SCOPED fv_layer *loss = fv_cross_entropy(NULL);
    FV_SCOPED fv_optimizer *sgd = fv_sgd(net, "lr=0.1");
    FV_SCOPED fv_step *step = fv_step_new(ctx, net, loss, sgd);
    FV_SCOPED fv_tensor *labels = TENSOR(FV_I64, FV_SHAPE(2), 0, 2);
    for (int i = 0; i < 4; i++) {
        REQUIRE_OK(fv_step_run(step, FV_TENSORS(x, labels)));
        expect_prediction(ctx, net, predictor, &x, 1, true, 1e-5);
    }
    REQUIRE_OK(fv_context_set(ctx, "training=true"));
    FV_SCOPED fv_predictor *made_in_training = predictor_for(ctx, net, &x, 1, NULL);
    EXPECT_OK(fv_predictor_run(made_in_training, &x, 1));
    EXPECT_CLOSE(fv_predictor_output(made_in_training), fv_predictor_output(predictor), 0);
    EXPECT(fv_context_training(ctx));
}

DEVICE_TEST(it_prepares_again_after_the_network_changes) {
    SMALL_PREDICTOR();
    for (int change = 0; change < 4; change++) {
        if (change == 0) REQUIRE_OK(fv_layer_set(fv_layer_find(net, "2"), "mode=tanh"));
        if (change == 1) REQUIRE_OK(fv_layer_replace_take(net, "head", fv_dense(64, 5, NULL)));
        if (change == 2) REQUIRE_OK(fv_layer_set(net, "precision=f64"));
        if (change == 3) REQUIRE_OK(fv_context_set(ctx, "winograd=false"));
        EXPECT(!fv_predictor_is_real_time(predictor));
        if (change % 2) EXPECT_OK(fv_predictor_prepare(predictor));
        expect_prediction(ctx, net, predictor, &x, 1, change % 2, change >= 2 ? 1e-12 : 1e-5);
        expect_prediction(ctx, net, predictor, &x, 1, true, change >= 2 ? 1e-12 : 1e-5);
    }
    REQUIRE_OK(fv_layer_replace_take(net, "head", fv_dense(63, 5, NULL)));
    EXPECT_FAILS(fv_predictor_run(predictor, &x, 1), FV_ERROR_SHAPE, "expected 63 input features");
    REQUIRE_OK(fv_layer_replace_take(net, "head", fv_dense(64, 2, NULL)));
    expect_prediction(ctx, net, predictor, &x, 1, false, 1e-5);
}

DEVICE_TEST(preparing_again_is_not_passed_off_as_a_run) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *net = FV_SEQUENTIAL(fv_dense(2, 3, NULL));
    FV_SCOPED fv_tensor *x = test_noise(FV_F32, FV_SHAPE(1, 2), 1);
    FV_SCOPED fv_predictor *predictor =
        fv_predictor_new(ctx, net, &(fv_spec){FV_F32, x->shape}, 1, NULL);
    REQUIRE_OK(fv_predictor_run(predictor, &x, 1));
    EXPECT_OK(fv_predictor_prepare(predictor));
    EXPECT(fv_predictor_output(predictor));
    REQUIRE_OK(fv_layer_replace_take(net, "0", fv_dense(2, 5, NULL)));
    EXPECT_OK(fv_predictor_prepare(predictor));
    EXPECT_NULL(fv_predictor_output(predictor), FV_ERROR_STATE, "has not run");
}

DEVICE_TEST(it_carries_a_recurrent_state_until_it_is_reset) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *net = FV_SEQUENTIAL(fv_lstm(3, 20, "num_layers=2"), fv_gru(20, 4, NULL));
    FV_SCOPED fv_tensor *x = test_noise(FV_F32, FV_SHAPE(2, 6, 3), 1);
    fv_spec piece = {FV_F32, FV_SHAPE(2, 2, 3)};
    FV_SCOPED fv_predictor *predictor = fv_predictor_new(ctx, net, &piece, 1, "carry=true");
    FV_SCOPED fv_result *whole = fv_eval_take(ctx, net, FV_INPUTS(fv_constant(x)));
    for (int run = 0; run < 9; run++) {
        FV_SCOPED fv_tensor *in = fv_tensor_narrow(x, 1, run % 3 * 2, 2);
        FV_SCOPED fv_tensor *expected =
            fv_tensor_narrow(fv_result_tensor(whole), 1, run % 3 * 2, 2);
        if (run == 7) REQUIRE_OK(fv_layer_set(net, "frozen=true")); /* so it prepares again */
        test_take_costs();
        if (run % 3 == 0) EXPECT_OK(fv_predictor_reset(predictor));
        EXPECT_OK(fv_predictor_run(predictor, &in, 1));
        test_costs costs = test_take_costs();
        EXPECT(test_on_gpu() || run == 7 || (costs.allocations == 0 && costs.locks == 0));
        EXPECT_CLOSE(fv_predictor_output(predictor), expected, 1e-5);
    }
}

DEVICE_TEST(a_state_that_grows_or_counts_is_refused) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *attention = fv_attention(4, 2, "causal=true");
    FV_SCOPED fv_layer *positions = fv_position_embedding(8, 4, NULL);
    fv_spec piece = {FV_F32, FV_SHAPE(1, 2, 4)};
    EXPECT_NULL(fv_predictor_new(ctx, attention, &piece, 1, "carry=true"), FV_ERROR_UNSUPPORTED,
                "\"keys\"");
    EXPECT_NULL(fv_predictor_new(ctx, positions, &piece, 1, "carry=true"), FV_ERROR_UNSUPPORTED,
                "\"position\"");
}

static fv_status negate(fv_call *call) {
    const fv_tensor *x = fv_call_input(call, 0), *y = fv_call_output(call);
    for (int64_t i = 0; x && y && i < fv_tensor_count(x); i++)
        ((double *)fv_tensor_data(y))[i] = -((const double *)fv_tensor_data(x))[i];
    return FV_OK;
}

static fv_status give_nothing(fv_call *call) {
    (void)call;
    return FV_OK;
}

DEVICE_TEST(a_users_layer_runs_every_time) {
    static const fv_layer_class class = {sizeof class, "predicted_negation",
                                         .flags = FV_LAYER_F64_ONLY, .eval = negate,
                                         .accumulate = give_nothing};
    REQUIRE_OK(fv_register_layer(&class));
    FV_SCOPED fv_context *ctx = test_context("strict=false");
    FV_SCOPED fv_layer *net = FV_SEQUENTIAL(fv_dense(3, 4, NULL), fv_layer_new(class.type, NULL));
    FV_SCOPED fv_predictor *predictor =
        fv_predictor_new(ctx, net, &(fv_spec){FV_F32, FV_SHAPE(2, 3)}, 1, NULL);
    EXPECT(predictor && !fv_predictor_is_real_time(predictor));
    for (int run = 0; run < 2; run++) {
        FV_SCOPED fv_tensor *x = test_noise(FV_F32, FV_SHAPE(2, 3), run);
        expect_prediction(ctx, net, predictor, &x, 1, false, 0);
    }
}

DEVICE_TEST(bad_arguments_are_errors_that_leave_it_working) {
    SMALL_PREDICTOR();
    fv_spec spec = {FV_F32, FV_SHAPE(2, 3, 4, 4)};
    FV_SCOPED fv_tensor *other = test_noise(FV_F32, FV_SHAPE(1, 2, 4, 4), 2);
    float values[64] = {0};
    EXPECT_NULL(fv_predictor_new(ctx, net, &spec, 1, NULL), FV_ERROR_SHAPE,
                "expected 2 input channels");
    EXPECT_NULL(fv_predictor_new(ctx, net, &spec, 0, NULL), FV_ERROR_ARGUMENT,
                "at least one input");
    EXPECT_NULL(fv_predictor_new(ctx, net, NULL, 1, NULL), FV_ERROR_ARGUMENT, "inputs");
    EXPECT_NULL(fv_predictor_new(ctx, net, &spec, 1, "cary=true"), FV_ERROR_OPTION, "\"carry\"");
    EXPECT_FAILS(fv_predictor_run(predictor, &other, 1), FV_ERROR_SHAPE,
                 "prepared for shape [2, 2, 4, 4], got [1, 2, 4, 4]");
    EXPECT_FAILS(fv_predictor_run(predictor, FV_TENSORS(x, x)), FV_ERROR_SHAPE, "1 input, got 2");
    EXPECT_FAILS(fv_predictor_run(NULL, &x, 1), FV_ERROR_ARGUMENT, "predictor");
    EXPECT_FAILS(fv_predictor_predict(predictor, values, NULL, 6), FV_ERROR_ARGUMENT, "output");
    EXPECT(!fv_predictor_is_real_time(NULL));
    expect_prediction(ctx, net, predictor, &x, 1, true, 1e-5);
}

DEVICE_TEST(a_bad_token_is_reported_and_the_next_run_works) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *net = FV_SEQUENTIAL(fv_embedding(5, 4, NULL), fv_dense(4, 2, NULL));
    FV_SCOPED fv_tensor *good = TENSOR(FV_I64, FV_SHAPE(2), 4, 1),
                        *bad = TENSOR(FV_I64, FV_SHAPE(2), 1, 5);
    FV_SCOPED fv_predictor *predictor = predictor_for(ctx, net, &good, 1, NULL);
    fv_status status = fv_predictor_run(predictor, &bad, 1);
    EXPECT((status != FV_OK ? status : fv_synchronize(ctx)) == FV_ERROR_VALUE);
    expect_prediction(ctx, net, predictor, &good, 1, true, 1e-5);
}

GPU_TEST(a_network_that_has_moved_away_is_an_error) {
    SMALL_PREDICTOR();
    FV_SCOPED fv_context *cpu = fv_context_new("device=cpu");
    REQUIRE_OK(fv_to(net, cpu));
    EXPECT_FAILS(fv_predictor_run(predictor, &x, 1), FV_ERROR_STATE, "has been moved to cpu");
    REQUIRE_OK(fv_to(net, ctx));
    expect_prediction(ctx, net, predictor, &x, 1, false, 1e-5);
}

static void *predict_once(void *network) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, threads=1");
    FV_SCOPED fv_tensor *x = fv_random_normal(ctx, FV_F32, FV_SHAPE(2, 2, 4, 4), 0, 1);
    FV_SCOPED fv_predictor *predictor = predictor_for(ctx, network, &x, 1, NULL);
    return fv_predictor_run(predictor, &x, 1) == FV_OK ? fv_ref(fv_predictor_output(predictor))
                                                       : NULL;
}

TEST(threads_make_predictors_at_once_for_a_network_with_no_weights_yet) {
    for (int round = 0; round < 200; round++) {
        FV_SCOPED fv_layer *net = small_network();
        FV_SCOPED void *theirs = NULL;
        pthread_t other;
        REQUIRE(pthread_create(&other, NULL, predict_once, net) == 0);
        FV_SCOPED fv_tensor *ours = predict_once(net);
        pthread_join(other, &theirs);
        if (!EXPECT(ours && theirs)) return;
    }
}

/* Returns the bytes of the tensors that a predictor holds. */
static int64_t bytes_held(fv_layer *net, fv_shape shape) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *x = test_noise(FV_F32, shape, 1);
    EXPECT_OK(fv_to(net, ctx));
    int64_t before = fv_context_count(ctx, FV_COUNT_LIVE_BYTES);
    FV_SCOPED fv_predictor *predictor = predictor_for(ctx, net, &x, 1, NULL);
    expect_prediction(ctx, net, predictor, &x, 1, true, 1e-2);
    return fv_context_count(ctx, FV_COUNT_LIVE_BYTES) - before;
}

TEST(a_16_bit_weight_is_widened_once_for_all_time_steps) {
    FV_SCOPED fv_layer *lstm = fv_lstm(64, 64, "precision=bf16");
    EXPECT(bytes_held(lstm, FV_SHAPE(1, 40, 64)) < 2 * bytes_held(lstm, FV_SHAPE(1, 2, 64)));
}

TEST(values_that_keep_growing_share_memory) {
    enum { LAYERS = 40, ROWS = 100 };
    fv_layer *layers[LAYERS];
    for (int i = 0; i < LAYERS; i++) layers[i] = fv_layer_new("pad", "pad=[0, 1]");
    FV_SCOPED fv_layer *net = fv_network(NULL, layers, LAYERS);
    int64_t largest = ROWS * (1 + LAYERS) * (int64_t)sizeof(float);
    EXPECT(bytes_held(net, FV_SHAPE(ROWS, 1)) < 4 * largest);
}

static fv_status prepare_and_run(void) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, threads=1");
    FV_SCOPED fv_layer *net =
        FV_SEQUENTIAL(fv_conv1d(2, 2, 1, NULL), fv_batch_norm(2, NULL), fv_gru(2, 1, NULL));
    FV_SCOPED fv_predictor *predictor =
        fv_predictor_new(ctx, net, &(fv_spec){FV_F32, FV_SHAPE(1, 2, 2)}, 1, "carry=true");
    if (!predictor) return fv_error_code();
    EXPECT(fv_predictor_is_real_time(predictor));
    return fv_predictor_predict(predictor, (float[4]){1, 2, 3, 4}, (float[2]){0}, 2);
}

TEST(each_allocation_may_fail) {
    if (test_has_gpu())
        test_skip("an open GPU keeps memory for good");
    else
        EXPECT_SURVIVES_ALLOCATION_FAILURES(prepare_and_run);
}
