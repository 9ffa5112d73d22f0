/* The activation layer's numbers and options. activation_reuse.c has its use of buffers. */
#include "core/pass.h"

#include <stdio.h>

enum { MODE_COUNT = FV_IDENTITY + 1, MAX_POINTS = 64 };

typedef struct point {
    double value, slope;
} point;

static double logistic(double x) {
    return x < 0 ? exp(x) / (1 + exp(x)) : 1 / (1 + exp(-x));
}

static double softplus(double x) {
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

static point times_x(double x, point gate) {
    return (point){x * gate.value, gate.value + (gate.slope == 0 ? 0 : x * gate.slope)};
}

static point tanh_of(point inner) {
    double outer = 1 / (cosh(inner.value) * cosh(inner.value));
    return (point){tanh(inner.value), outer == 0 ? 0 : outer * inner.slope};
}

static point hard_sigmoid(double x) {
    return x <= -3 ? (point){0, 0} : x >= 3 ? (point){1, 0} : (point){x / 6 + 0.5, 1.0 / 6};
}

/* At a kink the slope is the one that PyTorch picks. */
static point reference(fv_activation_mode mode, double x, double slope) {
    double root = sqrt(2 / acos(-1));
    point sigmoid = {logistic(x), logistic(x) * logistic(-x)};
    point cubic =
        tanh_of((point){root * (x + 0.044715 * pow(x, 3)), root * (1 + 0.134145 * x * x)});
    switch (mode) {
    case FV_RELU: return x > 0 ? (point){x, 1} : (point){0, 0};
    case FV_SIGMOID: return sigmoid;
    case FV_TANH: return tanh_of((point){x, 1});
    case FV_ELU: return x > 0 ? (point){x, 1} : (point){exp(x) - 1, exp(x)};
    case FV_SILU: return times_x(x, sigmoid);
    case FV_RELU6: return x <= 0 ? (point){0, 0} : x >= 6 ? (point){6, 0} : (point){x, 1};
    case FV_LEAKY_RELU: return x > 0 ? (point){x, 1} : (point){slope * x, slope};
    case FV_GELU: return times_x(x, (point){erfc(-x / sqrt(2)) / 2, root / 2 * exp(-x * x / 2)});
    case FV_GELU_TANH: return times_x(x, (point){(1 + cubic.value) / 2, cubic.slope / 2});
    case FV_SOFTPLUS: return (point){softplus(x), logistic(x)};
    case FV_MISH: return times_x(x, tanh_of((point){softplus(x), logistic(x)}));
    case FV_HARDSWISH: return times_x(x, hard_sigmoid(x));
    case FV_HARDSIGMOID: return hard_sigmoid(x);
    default: return (point){x, 1};
    }
}

typedef struct variant {
    fv_activation_mode mode;
    fv_dtype dtype;
    double alpha, slope;
} variant;

static fv_layer *layer_for(variant v) {
    char options[96];
    snprintf(options, sizeof options, "precision=%s, alpha=%g, slope=%g", fv_dtype_name(v.dtype),
             v.alpha, v.slope);
    return fv_activation(v.mode, options);
}

static void expect_reference(variant v, const double *x, int count) {
    double dy[MAX_POINTS], y[MAX_POINTS], dx[MAX_POINTS];
    for (int i = 0; i < count; i++) {
        point expected = reference(v.mode, x[i], v.slope);
        dy[i] = i % 2 ? -1.5 : 0.75;
        y[i] = v.alpha * expected.value;
        dx[i] = v.alpha * expected.slope * dy[i];
    }
    PASS(p, layer_for(v), test_tensor(v.dtype, FV_SHAPE(count), dy, count),
         test_tensor(v.dtype, FV_SHAPE(count), x, count));
    double tolerance = v.dtype == FV_F64 ? 1e-12 : 1e-5;
    bool right = EXPECT_ARRAY(p.y, tolerance, y, count);
    right &= EXPECT_ARRAY(p.dx[0], tolerance, dx, count);
    EXPECT_THAT(right && fv_tensor_dtype(p.y) == v.dtype, "mode %d in %s, alpha %g, slope %g",
                (int)v.mode, fv_dtype_name(v.dtype), v.alpha, v.slope);
}

static const double ordinary[] = {-9,       -6,   -3.5, -3,      -2.75, -1,  -0.5,
                                  -0x1p-20, -0.0, 0,    0x1p-20, 0.25,  1.5, 2.75,
                                  3.0,      3.25, 5,    5.875,   6,     6.5, 12};

DEVICE_TEST(every_mode_follows_its_formula_at_every_alpha) {
    const double alphas[] = {1, 2, -1.5, 0};
    for (int mode = 0; mode < MODE_COUNT; mode++)
        for (fv_dtype dtype = FV_F64; dtype <= FV_F32; dtype++)
            for (int i = 0; i < FV_LENGTH(alphas); i++)
                expect_reference((variant){mode, dtype, alphas[i], 0.01}, ordinary,
                                 FV_LENGTH(ordinary));
}

DEVICE_TEST(leaky_relu_takes_any_slope) {
    const double slopes[] = {0, -0.5, 1, 3};
    for (int i = 0; i < FV_LENGTH(slopes); i++)
        expect_reference((variant){FV_LEAKY_RELU, FV_F32, 1, slopes[i]}, ordinary,
                         FV_LENGTH(ordinary));
}

DEVICE_TEST(huge_inputs_give_finite_values_and_gradients) {
    for (int mode = 0; mode < MODE_COUNT; mode++) {
        for (fv_dtype dtype = FV_F64; dtype <= FV_F32; dtype++) {
            double most = dtype == FV_F64 ? 0x1p1023 : 0x1p127, x[35];
            const double far[] = {-most, -1000, -90, 0, 90, 1000, most};
            for (int i = 0; i < FV_LENGTH(x); i++) x[i] = far[i % FV_LENGTH(far)];
            expect_reference((variant){mode, dtype, 1, 0.01}, x, FV_LENGTH(x));
        }
    }
}

DEVICE_TEST(infinities_give_what_pytorch_gives) {
    const fv_activation_mode have_limits[] = {FV_RELU,     FV_SIGMOID,     FV_TANH,
                                              FV_ELU,      FV_RELU6,       FV_LEAKY_RELU,
                                              FV_SOFTPLUS, FV_HARDSIGMOID, FV_IDENTITY};
    const fv_activation_mode gated[] = {FV_SILU, FV_GELU, FV_GELU_TANH, FV_MISH, FV_HARDSWISH};
    for (fv_dtype dtype = FV_F64; dtype <= FV_F32; dtype++) {
        for (int i = 0; i < FV_LENGTH(have_limits); i++)
            expect_reference((variant){have_limits[i], dtype, 1, 0.01},
                             FV_LIST(double, -INFINITY, INFINITY));
        for (int i = 0; i < FV_LENGTH(gated); i++) { /* minus infinity times a gate of zero */
            PASS(p, layer_for((variant){gated[i], dtype, 1, 0}), NULL, VECTOR(-INFINITY, INFINITY));
            EXPECT_VALUES(p.y, 0, NAN, INFINITY);
        }
    }
}

DEVICE_TEST(nan_in_gives_nan_out_and_spares_its_neighbours) {
    for (int mode = 0; mode < MODE_COUNT; mode++) {
        for (fv_dtype dtype = FV_F64; dtype <= FV_F32; dtype++) {
            PASS(p, layer_for((variant){mode, dtype, 1, 0.01}), NULL, VECTOR(NAN, -1, 2));
            point left = reference(mode, -1, 0.01), right = reference(mode, 2, 0.01);
            EXPECT_THAT(EXPECT_VALUES(p.y, 1e-5, NAN, left.value, right.value), "mode %d", mode);
            FV_SCOPED fv_tensor *others = fv_tensor_narrow(p.dx[0], 0, 1, 2);
            EXPECT_VALUES(others, 1e-5, left.slope, right.slope);
        }
    }
}

/* On a GPU this is cuDNN's choice. */
TEST(the_gradient_at_nan_is_pytorchs) {
    const double slopes[MODE_COUNT] = {1,   NAN, NAN, NAN, NAN, 0, 0.01,
                                       NAN, NAN, NAN, NAN, NAN, 0, 1};
    for (int mode = 0; mode < MODE_COUNT; mode++) {
        PASS(p, fv_activation(mode, NULL), NULL, VECTOR(NAN));
        EXPECT_THAT(EXPECT_VALUES(p.dx[0], 1e-7, slopes[mode]), "mode %d", mode);
    }
}

DEVICE_TEST(a_scaled_sigmoid_has_the_right_gradient_at_zero) {
    PASS(p, fv_activation(FV_SIGMOID, "alpha=2"), NULL, VECTOR(0));
    EXPECT_VALUES(p.y, 1e-6, 1);
    EXPECT_VALUES(p.dx[0], 1e-6, 0.5);
}

DEVICE_TEST(sixteen_bit_precisions_give_results_of_their_type) {
    for (fv_dtype dtype = FV_BF16; dtype <= FV_F16; dtype++) {
        PASS(p, layer_for((variant){FV_TANH, dtype, 1, 0}), NULL, VECTOR(0, 0.5));
        EXPECT(fv_tensor_dtype(p.y) == dtype && fv_tensor_dtype(p.dx[0]) == FV_F32);
        EXPECT_VALUES(p.y, 0x1p-8, 0, tanh(0.5));
        EXPECT_VALUES(p.dx[0], 0x1p-7, 1, 1 - tanh(0.5) * tanh(0.5));
    }
}

DEVICE_TEST(activations_take_scalars_empty_batches_and_any_strides) {
    PASS(scalar, fv_activation(FV_RELU, NULL), NULL, FLOATS((fv_shape){0}, 3));
    EXPECT_SHAPE(scalar.y, "[]");
    EXPECT_VALUES(scalar.dx[0], 0, 1);
    PASS(empty, fv_activation(FV_SIGMOID, NULL), NULL, ZEROS(0, 3));
    EXPECT_SHAPE(empty.dx[0], "[0, 3]");

    static const float values[] = {-1, 2, 3, -4, 5, 6};
    for (fv_activation_mode mode = FV_RELU; mode <= FV_IDENTITY; mode += FV_IDENTITY) {
        double below = mode == FV_IDENTITY;
        PASS(p, fv_activation(mode, NULL),
             fv_tensor_wrap(FV_F32, FV_SHAPE(2, 2), (int64_t[]){4, 1}, values, NULL, NULL),
             fv_tensor_wrap(FV_F32, FV_SHAPE(2, 2), (int64_t[]){1, 3}, values, NULL, NULL));
        EXPECT_VALUES(p.y, 0, -below, -4 * below, 2, 5);
        EXPECT_VALUES(p.dx[0], 0, -below, 2 * below, 5, 6);
    }
}

DEVICE_TEST(alpha_mode_and_precision_change_on_a_live_layer) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_layer *layer = fv_activation(FV_RELU, NULL);
    EXPECT_OPTION(layer, "alpha", "1");
    EXPECT_OPTION(layer, "mode", "relu");
    EXPECT_OPTION(layer, "precision", "f32");
    FV_SCOPED fv_result *x = fv_watched_take(VECTOR(0.5));
    FV_SCOPED fv_result *before = fv_eval(ctx, layer, &x, 1);

    REQUIRE_OK(fv_layer_set(layer, "alpha=-0.25, mode=tanh, precision=f64"));
    double alpha = 0;
    EXPECT_OK(fv_layer_get_number(layer, "alpha", &alpha));
    EXPECT(alpha == -0.25);
    EXPECT_OPTION(layer, "mode", "tanh");
    EXPECT_OPTION(layer, "precision", "f64");
    FV_SCOPED fv_result *after = fv_eval(ctx, layer, &x, 1);
    EXPECT(fv_tensor_dtype(fv_result_tensor(after)) == FV_F64);
    EXPECT_VALUES(fv_result_tensor(after), 1e-14, -0.25 * tanh(0.5));

    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    REQUIRE_OK(fv_accumulate(before, deltas, NULL)); /* as the ReLU that made it */
    EXPECT_VALUES(fv_deltas_input(deltas, x), 0, 1);
}

TEST(bad_activation_options_name_their_cause) {
    EXPECT_NULL(fv_layer_new("activation", "mode=rleu"), FV_ERROR_OPTION, "did you mean \"relu\"?");
    EXPECT_NULL(fv_layer_new("activation", NULL), FV_ERROR_OPTION, "\"mode\" is required");
    EXPECT_NULL(fv_activation(FV_RELU, "alpah=2"), FV_ERROR_OPTION, "did you mean \"alpha\"?");
    EXPECT_NULL(fv_activation(FV_RELU, "alpha=inf"), FV_ERROR_OPTION, "alpha must be a finite");
    EXPECT_NULL(fv_activation(FV_IDENTITY + 1, NULL), FV_ERROR_ARGUMENT, "no mode 14");
}

GPU_TEST(cudnn_runs_the_modes_that_it_has_in_both_directions) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    for (fv_activation_mode mode = FV_RELU; mode <= FV_RELU6; mode++) {
        for (int i = 0; i < 4; i++) {
            variant v = {mode, i % 2 ? FV_F32 : FV_F64, i < 2 ? 1 : -2, 0};
            int64_t before = fv_context_count(ctx, FV_COUNT_CUDNN_CALLS);
            FV_SCOPED fv_result *y = APPLY(ctx, layer_for(v), fv_watched_take(VECTOR(0.5)));
            int64_t between = fv_context_count(ctx, FV_COUNT_CUDNN_CALLS);
            REQUIRE_OK(fv_accumulate(y, deltas, NULL));
            EXPECT_THAT(before < between && between < fv_context_count(ctx, FV_COUNT_CUDNN_CALLS),
                        "mode %d in %s, alpha %g", (int)mode, fv_dtype_name(v.dtype), v.alpha);
        }
    }
}
