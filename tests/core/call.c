/* What the library does for a user's own layer, and how it answers one that misuses it. */
#include "core/pass.h"

#include "layers/build.h"

/* y = gain x + noise, in doubles on the host; `calls` is state that counts passes in training. */
typedef struct settings {
    double noise;
    int fault;
} settings;

enum { NONE, NO_OUTPUT, KEEPS_NOTHING, KEEPS_LATE, BAD_INDEX, EARLY_GRADIENT, SILENT, OWN_ERROR };
enum { GAIN, CALLS };

static fv_status declare(const void *values, fv_declaration *declaration) {
    (void)values;
    FV_TRY(fv_declare_weight(declaration, "gain", FV_SHAPE(1), FV_INIT_CONSTANT, 3, 0));
    return fv_declare_weight(declaration, "calls", FV_SHAPE(1), FV_INIT_CONSTANT, 0,
                             FV_WEIGHT_STATE);
}

static fv_status misbehave(fv_call *call, int fault) {
    if (fault == KEEPS_LATE) {
        fv_call_output_over(call, 0);
        fv_call_keep_input(call, 0);
    }
    if (fault == BAD_INDEX) fv_call_weight(call, 2);
    if (fault == EARLY_GRADIENT) fv_call_gradient(call);
    if (fault == KEEPS_NOTHING) fv_call_output(call);
    if (fault == OWN_ERROR) return fv_fail(FV_ERROR_VALUE, "it is raining");
    return fault == SILENT ? FV_ERROR_IO : FV_OK;
}

static fv_status eval(fv_call *call) {
    const settings *s = fv_call_settings(call);
    if (s->fault != NONE) return misbehave(call, s->fault);
    fv_context *ctx = fv_call_context(call);
    fv_shape shape = fv_call_input_shape(call, 0);
    fv_call_keep_input(call, 0);
    FV_SCOPED fv_tensor *drawn = fv_random_uniform(ctx, FV_F64, shape, 0, s->noise);
    const double *x = fv_tensor_data(fv_call_input(call, 0)), *noise = fv_tensor_data(drawn);
    const double *gain = fv_tensor_data(fv_call_weight(call, GAIN));
    double *calls = fv_tensor_data(fv_call_weight(call, CALLS));
    double *y = fv_tensor_data(fv_call_output_over(call, 0));
    FV_NEED(x && noise && gain && calls && y);
    for (int64_t i = 0; i < fv_shape_count(shape); i++) y[i] = *gain * x[i] + noise[i];
    if (fv_context_training(ctx)) *calls += 1;
    return FV_OK;
}

static fv_status accumulate(fv_call *call) {
    const double *x = fv_tensor_data(fv_call_input(call, 0));
    const double *gain = fv_tensor_data(fv_call_weight(call, GAIN));
    const double *dy = fv_tensor_data(fv_call_gradient(call));
    FV_NEED(x && gain && dy);
    double *dx = fv_tensor_data(fv_call_input_gradient(call, 0));
    double *dgain = fv_tensor_data(fv_call_weight_gradient(call, GAIN));
    for (int64_t i = 0; i < fv_shape_count(fv_call_input_shape(call, 0)); i++) {
        if (dx) dx[i] += *gain * dy[i];
        if (dgain) *dgain += x[i] * dy[i];
    }
    return FV_OK;
}

static const fv_layer_class gain_class = {
    .type = "gain",
    .options = (const fv_option[]){FV_OPTION(settings, noise, NUMBER, "0", NULL, NULL),
                                   FV_OPTION(settings, fault, CHOICE, "none",
                                             "none|no_output|keeps_nothing|keeps_late|bad_index|"
                                             "early_gradient|silent|own_error",
                                             NULL),
                                   {0}},
    .settings_size = sizeof(settings),
    .flags = FV_LAYER_F64_ONLY | FV_LAYER_RANDOM,
    .declare = declare,
    .eval = eval,
    .accumulate = accumulate};

static fv_layer *gain_layer(const char *options) {
    return fv_layer_with(&gain_class, options, "name=own");
}

DEVICE_TEST(a_host_layer_gets_row_major_doubles_and_its_fallbacks_are_counted) {
    FV_SCOPED fv_context *ctx = test_context("training=true, strict=false");
    /* Pooling hands on channels-last images, in both directions. */
    FV_SCOPED fv_layer *network =
        FV_SEQUENTIAL(fv_avg_pool2d(1, NULL), gain_layer(NULL), fv_avg_pool2d(1, NULL));
    REQUIRE_OK(fv_to(network, ctx));
    FV_SCOPED fv_result *x = fv_watched_take(FLOATS(FV_SHAPE(1, 2, 1, 2), 1, 2, 3, 4));
    FV_SCOPED fv_result *y = fv_eval(ctx, network, &x, 1);
    EXPECT_VALUES(fv_result_tensor(y), 0, 3, 6, 9, 12);
    EXPECT(fv_context_count(ctx, FV_COUNT_FALLBACKS) == test_on_gpu());

    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_SCOPED fv_tensor *dy = FLOATS(FV_SHAPE(1, 2, 1, 2), 1, 10, 100, 1000);
    REQUIRE_OK(fv_accumulate(y, deltas, dy));
    EXPECT(fv_context_count(ctx, FV_COUNT_FALLBACKS) == (test_on_gpu() ? 2 : 0));
    EXPECT_VALUES(fv_deltas_input(deltas, x), 0, 3, 30, 300, 3000);
    fv_tensor *dgain = fv_deltas_parameter(deltas, weight_of(network, "own.gain"));
    EXPECT_VALUES(dgain, 0, 4321);
    EXPECT(fv_tensor_dtype(dgain) == FV_F32);
    EXPECT_TEXT(fv_tensor_device(dgain), fv_context_device(ctx));
}

GPU_TEST(a_strict_context_refuses_a_host_layer) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    EXPECT_NULL(APPLY(ctx, FV_SEQUENTIAL(gain_layer(NULL)), fv_constant_take(VECTOR(1))),
                FV_ERROR_UNSUPPORTED, "layer \"own\" (gain): a layer written for the host cannot");
    EXPECT(fv_context_count(ctx, FV_COUNT_FALLBACKS) == 0);
}

DEVICE_TEST(state_is_stored_after_each_pass_in_training_and_gets_no_gradient) {
    const char *precisions[] = {"precision=f64", "precision=f32", "precision=bf16"};
    for (int i = 0; i < FV_LENGTH(precisions); i++) {
        FV_SCOPED fv_context *ctx = test_context("training=true, strict=false");
        FV_SCOPED fv_layer *layer = gain_layer(precisions[i]);
        for (int call = 0; call < 3; call++) {
            if (call == 2) EXPECT_OK(fv_context_set(ctx, "training=false"));
            fv_unref(APPLY(ctx, fv_ref(layer), fv_constant_take(VECTOR(1))));
        }
        fv_parameter *calls = weight_of(layer, "calls");
        EXPECT_VALUES(fv_parameter_tensor(calls), 0, 2);
        EXPECT(fv_parameter_is_state(calls) && !fv_parameter_trainable(calls));
    }
}

DEVICE_TEST(a_host_layer_draws_the_contexts_own_random_numbers) {
    FV_SCOPED fv_context *ctx = test_context("seed=4, strict=false");
    FV_SCOPED fv_result *y =
        APPLY(ctx, gain_layer("noise=1, precision=f64"), fv_constant_take(ZEROS(5)));
    REQUIRE_OK(fv_context_set(ctx, "seed=4"));
    FV_SCOPED fv_tensor *expected = fv_random_uniform(ctx, FV_F64, FV_SHAPE(5), 0, 1);
    EXPECT_CLOSE(fv_result_tensor(y), expected, 0);
}

/* The gradient is 1 in training and 0 in inference. */
static fv_status give_the_mode(fv_call *call) {
    double *dx = fv_tensor_data(fv_call_input_gradient(call, 0));
    FV_NEED(dx);
    *dx = fv_context_training(fv_call_context(call));
    return FV_OK;
}

DEVICE_TEST(the_backward_pass_sees_the_mode_of_the_forward_one) {
    fv_layer_class class = gain_class;
    class.accumulate = give_the_mode;
    const char *modes[] = {"training=false", "training=true"};
    for (int training = 0; training < 2; training++) {
        FV_SCOPED fv_context *ctx = test_context("gradients=true, strict=false");
        FV_SCOPED fv_result *x = fv_watched_take(VECTOR(1));
        REQUIRE_OK(fv_context_set(ctx, modes[training]));
        FV_SCOPED fv_result *y = APPLY(ctx, fv_layer_with(&class, NULL, "name=own"), fv_ref(x));
        REQUIRE_OK(fv_context_set(ctx, modes[!training]));
        FV_SCOPED fv_deltas *deltas = fv_deltas_new();
        REQUIRE_OK(fv_accumulate(y, deltas, NULL));
        EXPECT_VALUES(fv_deltas_input(deltas, x), 0, training);
        EXPECT(fv_context_training(ctx) == !training);
    }
}

static fv_status train_once(const char *options) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, training=true");
    FV_NEED(ctx);
    FV_SCOPED fv_result *y = APPLY(ctx, gain_layer(options), fv_watched_take(VECTOR(1)));
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    return fv_accumulate(y, deltas, NULL);
}

TEST(a_callback_that_misuses_its_call_fails_whatever_it_returns) {
    EXPECT_FAILS(train_once("fault=no_output"), FV_ERROR_STATE, "never asked for the output");
    EXPECT_FAILS(train_once("fault=keeps_nothing"), FV_ERROR_STATE, "that `eval` did not keep");
    EXPECT_FAILS(train_once("fault=keeps_late"), FV_ERROR_STATE, "input 0 is kept too late");
    EXPECT_FAILS(train_once("fault=bad_index"), FV_ERROR_ARGUMENT, "there is no weight 2");
    EXPECT_FAILS(train_once("fault=early_gradient"), FV_ERROR_STATE, "belongs in `accumulate`");
}

TEST(a_callbacks_failure_reaches_the_caller) {
    EXPECT_FAILS(train_once("fault=own_error"), FV_ERROR_VALUE, "gain: it is raining");
    EXPECT_FAILS(train_once("fault=silent"), FV_ERROR_IO, "its callback failed with status 7");
}

static fv_status refuse_options(const void *values, fv_declaration *declaration) {
    (void)values, (void)declaration;
    return FV_ERROR_OPTION;
}

static fv_status refuse_shapes(const void *values, const fv_spec *inputs, int count,
                               fv_spec *output) {
    (void)values, (void)inputs, (void)count, (void)output;
    return FV_ERROR_SHAPE;
}

TEST(a_rule_that_fails_without_a_message_keeps_its_code) {
    fv_layer_class class = gain_class;
    class.shape = refuse_shapes;
    EXPECT_FAILS(FITS(fv_layer_with(&class, NULL, "name=own"), FV_SHAPE(1)), FV_ERROR_SHAPE,
                 "gain: its callback failed with status 3");
    class.declare = refuse_options;
    EXPECT_NULL(fv_layer_with(&class, NULL, "name=own"), FV_ERROR_OPTION,
                "gain: its callback failed with status 4");
}

static fv_status train_without_faults(void) {
    return train_once("noise=1");
}

TEST(a_host_layer_survives_allocation_failures) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(train_without_faults);
}
