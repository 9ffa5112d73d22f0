/* An activation overwrites its input, and on the way back its gradient, when nobody could tell. */
#include "core/pass.h"

#include "core/call.h"
#include "layers/build.h"

static const fv_activation_mode reusing[] = {FV_RELU, FV_SIGMOID, FV_TANH};

static fv_tensor *on_device(fv_context *ctx, fv_dtype dtype) {
    FV_SCOPED fv_tensor *host = VECTOR(-1, 0.5, 2);
    return fv_tensor_to(ctx, host, dtype);
}

static const void *address_of(const fv_result *result) {
    return fv_tensor_data(fv_result_tensor(result));
}

/* The input is alive until the output has been made, so equal addresses mean one buffer. */
static bool reuses(fv_context *ctx, fv_layer *layer, fv_result *x) {
    const void *input = address_of(x);
    FV_SCOPED fv_result *y = APPLY(ctx, layer, x);
    EXPECT(y);
    return address_of(y) == input;
}

DEVICE_TEST(in_inference_every_mode_reuses_an_input_that_nobody_holds) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    for (int mode = 0; mode <= FV_IDENTITY; mode++)
        EXPECT(
            reuses(ctx, fv_activation(mode, "alpha=2"), fv_constant_take(on_device(ctx, FV_F32))));
}

DEVICE_TEST(in_training_relu_sigmoid_and_tanh_reuse_their_input) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    for (int i = 0; i < FV_LENGTH(reusing); i++) {
        EXPECT(
            reuses(ctx, fv_activation(reusing[i], NULL), fv_watched_take(on_device(ctx, FV_F32))));
        EXPECT(reuses(ctx, fv_activation(reusing[i], "precision=f64"),
                      fv_watched_take(on_device(ctx, FV_F64))));
    }
}

DEVICE_TEST(an_input_that_the_backward_pass_needs_is_not_reused) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    EXPECT(!reuses(ctx, fv_activation(FV_GELU, NULL), fv_watched_take(on_device(ctx, FV_F32))));
    EXPECT(
        !reuses(ctx, fv_activation(FV_TANH, "alpha=0"), fv_watched_take(on_device(ctx, FV_F32))));
}

DEVICE_TEST(an_input_that_the_caller_holds_is_not_reused) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_result *result = fv_constant_take(on_device(ctx, FV_F32));
    EXPECT(!reuses(ctx, fv_activation(FV_RELU, NULL), fv_ref(result)));
    EXPECT_VALUES(fv_result_tensor(result), 0, -1, 0.5, 2);

    FV_SCOPED fv_layer *relu = fv_activation(FV_RELU, NULL);
    FV_SCOPED fv_result *from_borrowed = fv_eval(ctx, relu, &result, 1);
    EXPECT(from_borrowed && address_of(from_borrowed) != address_of(result));

    FV_SCOPED fv_tensor *tensor = on_device(ctx, FV_F32);
    EXPECT(!reuses(ctx, fv_ref(relu), fv_constant(tensor)));
    EXPECT_VALUES(tensor, 0, -1, 0.5, 2);
}

DEVICE_TEST(storage_that_a_view_shares_is_not_reused) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *whole = on_device(ctx, FV_F32);
    EXPECT(!reuses(ctx, fv_activation(FV_RELU, NULL),
                   fv_constant_take(fv_tensor_narrow(whole, 0, 0, 3))));
    FV_SCOPED fv_tensor *view = fv_tensor_narrow(whole, 0, 0, 1);
    EXPECT(!reuses(ctx, fv_activation(FV_RELU, NULL), fv_constant_take(fv_steal(&whole))));
    EXPECT_VALUES(view, 0, -1);
}

DEVICE_TEST(wrapped_memory_is_not_reused) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    float memory[] = {-1, 2};
    EXPECT(
        !reuses(ctx, fv_activation(FV_RELU, NULL),
                fv_constant_take(fv_tensor_wrap(FV_F32, FV_SHAPE(2), NULL, memory, NULL, NULL))));
    EXPECT(memory[0] == -1);
}

DEVICE_TEST(a_context_can_forbid_reuse) {
    FV_SCOPED fv_context *ctx = test_context("in_place=false");
    EXPECT(!reuses(ctx, fv_activation(FV_RELU, NULL), fv_constant_take(on_device(ctx, FV_F32))));
}

static fv_layer *two_readers(const char *options) {
    return FV_NETWORK(options, fv_activation(FV_RELU, "name=first"),
                      fv_activation(FV_TANH, "name=last, from=input"),
                      fv_add("from=[first, last]"));
}

DEVICE_TEST(of_two_layers_that_read_an_input_only_the_last_reuses_it) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    EXPECT(!reuses(ctx, two_readers("output=first"), fv_constant_take(on_device(ctx, FV_F32))));
    EXPECT(reuses(ctx, two_readers("output=last"), fv_constant_take(on_device(ctx, FV_F32))));
    FV_SCOPED fv_result *y =
        APPLY(ctx, two_readers(NULL), fv_constant_take(on_device(ctx, FV_F32)));
    EXPECT_VALUES(fv_result_tensor(y), 1e-6, tanh(-1), 0.5 + tanh(0.5), 2 + tanh(2));
}

DEVICE_TEST(an_output_kept_for_the_backward_pass_is_not_reused_by_the_next_layer) {
    PASS(p, FV_SEQUENTIAL(fv_activation(FV_TANH, NULL), fv_activation(FV_IDENTITY, "alpha=3")),
         NULL, VECTOR(0.5));
    EXPECT_VALUES(p.y, 1e-6, 1.386351);
    EXPECT_VALUES(p.dx[0], 1e-6, 2.359343);

    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_result *x = fv_watched_take(VECTOR(0.5));
    FV_SCOPED fv_result *kept = APPLY(ctx, fv_activation(FV_TANH, NULL), fv_ref(x));
    FV_SCOPED fv_result *y = APPLY(ctx, fv_activation(FV_IDENTITY, "alpha=3"), fv_ref(kept));
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    EXPECT_OK(fv_accumulate(y, deltas, NULL));
    EXPECT_VALUES(fv_result_tensor(kept), 1e-6, 0.462117);
    EXPECT_VALUES(fv_result_tensor(y), 1e-6, 1.386351);
    EXPECT_VALUES(fv_deltas_input(deltas, x), 1e-6, 2.359343);
}

/* A probe is an identity that hands back a gradient of its own, and notes where that is. */
static struct {
    const void *address;
    bool holds_on;
    fv_tensor *held;
} probe;

static fv_status probe_eval(fv_call *call) {
    return fv_copy(call->ctx, fv_call_output(call), fv_call_input(call, 0));
}

static fv_status probe_accumulate(fv_call *call) {
    fv_tensor *dx = fv_call_input_gradient(call, 0);
    probe.address = fv_tensor_data(dx);
    if (probe.holds_on) probe.held = fv_ref(dx);
    return fv_copy(call->ctx, dx, fv_call_gradient(call));
}

static const fv_layer_class probe_class = {.type = "probe",
                                           .flags = FV_LAYER_ON_DEVICE,
                                           .eval = probe_eval,
                                           .accumulate = probe_accumulate};

static fv_layer *probed(fv_activation_mode mode, const char *options) {
    return FV_SEQUENTIAL(fv_activation(mode, options), fv_layer_with(&probe_class, NULL, "name=p"));
}

DEVICE_TEST(every_mode_reuses_a_gradient_that_nobody_holds) {
    for (int mode = 0; mode <= FV_IDENTITY; mode++) {
        PASS(plain, probed(mode, NULL), NULL, VECTOR(-1, 0.5, 2));
        EXPECT(plain.dx[0] && fv_tensor_data(plain.dx[0]) == probe.address);
        PASS(scaled, probed(mode, "alpha=-2"), NULL, VECTOR(-1, 0.5, 2));
        EXPECT(scaled.dx[0] && fv_tensor_data(scaled.dx[0]) == probe.address);
    }
}

DEVICE_TEST(a_gradient_that_another_layer_holds_is_not_reused) {
    probe.holds_on = true;
    PASS(p, probed(FV_RELU, NULL), VECTOR(3, 4), VECTOR(-1, 1));
    probe.holds_on = false;
    FV_SCOPED fv_tensor *held = fv_steal(&probe.held);
    EXPECT(fv_tensor_data(p.dx[0]) != probe.address);
    EXPECT_VALUES(p.dx[0], 0, 0, 4);
    EXPECT_VALUES(held, 0, 3, 4);
}

DEVICE_TEST(the_callers_gradient_is_not_reused) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *dy = on_device(ctx, FV_F32);
    PASS(p, fv_activation(FV_RELU, NULL), fv_ref(dy), VECTOR(-1, -1, 1));
    EXPECT_VALUES(p.dx[0], 0, 0, 0, 2);
    EXPECT_VALUES(dy, 0, -1, 0.5, 2);
}

DEVICE_TEST(a_gradient_that_goes_to_two_activations_reaches_both_whole) {
    PASS(p, two_readers(NULL), NULL, VECTOR(-1, 1));
    double slope = 1 - tanh(1) * tanh(1);
    EXPECT_VALUES(p.dx[0], 1e-6, slope, 1 + slope);
}
