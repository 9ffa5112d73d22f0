/* Packed weights and epilogues, as a predictor gets them. */
#include "cpu/trial.h"
#include "layers/predicting.h"

#include "core/tape.h"
#include "layers/eval.h"

#include <math.h>

/* Each entry keeps the shape, and reads the value before it or, at times, any earlier one. A long
 * one reaches beyond the steps that fusion looks at. */
static fv_layer *random_network(uint64_t *state, int channels, bool is_long) {
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    fv_buffer_print(text, "layers=[{type=conv2d, in_channels=%d, out_channels=%d, kernel_size=1}",
                    channels, channels);
    for (int i = 1, count = is_long ? 300 : (int)pick(state, 3, 12); i < count; i++) {
        int from = pick(state, 0, 3) ? i - 1 : (int)pick(state, 0, i - 1),
            other = (int)pick(state, 0, i - 1);
        int kind = (int)pick(state, 0, 9), flag = (int)pick(state, 0, 1);
        if (kind < 3)
            fv_buffer_print(
                text,
                ", {type=conv2d, in_channels=%d, out_channels=%d, kernel_size=%d, padding=same, "
                "groups=%d, bias=%d, from=[%d]}",
                channels, channels, kind ? 3 : 1, kind == 2 ? channels : 1, flag, from);
        else if (kind < 5)
            fv_buffer_print(text, ", {type=batch_norm, num_features=%d, affine=%d, from=[%d]}",
                            channels, flag, from);
        else if (kind < 7)
            fv_buffer_print(text, ", {type=add, from=[%d, %d]}", flag ? from : other,
                            flag ? other : from);
        else
            fv_buffer_print(text, ", {type=activation, mode=%s, from=[%d]}",
                            kind == 7 ? "tanh"
                            : flag    ? "relu"
                                      : "relu6",
                            from);
    }
    fv_buffer_print(text, "]");
    return fv_layer_new("network", fv_buffer_data(text));
}

static void predict_random_network(int seed) {
    uint64_t state = (uint64_t)seed;
    int channels = seed % 4 ? (int)pick(&state, 1, 35) : 48;
    FV_SCOPED fv_context *ctx = test_context(seed % 3 ? "threads=3" : "in_place=false, threads=1");
    FV_SCOPED fv_context *plain = test_context("fuse=false, threads=2");
    FV_SCOPED fv_layer *net = random_network(&state, channels, seed % 50 == 49);
    REQUIRE_OK(fv_layer_set(net, seed % 2 ? "precision=f64" : "precision=f32"));
    FV_SCOPED fv_tensor *x =
        test_noise(FV_F32, FV_SHAPE(2, channels, channels == 48 ? 11 : 3, 7), seed);
    FV_SCOPED fv_predictor *fused = predictor_for(ctx, net, &x, 1, NULL);
    FV_SCOPED fv_predictor *unfused = predictor_for(plain, net, &x, 1, NULL);
    scramble_weights(ctx, net);
    EXPECT_OK(fv_predictor_run(unfused, &x, 1));
    EXPECT_THAT(expect_prediction(ctx, net, fused, &x, 1, true, seed % 2 ? 1e-12 : 1e-4) &&
                    EXPECT_CLOSE(fv_predictor_output(fused), fv_predictor_output(unfused), 0),
                "seed %d", seed);
}

TEST(random_networks_give_the_same_bits_fused_or_not) {
    for (int set = 0; test_use_kernels(set); set++)
        for (int seed = 0; seed < 50; seed++) predict_random_network(50 * set + seed);
}

TEST(packed_products_match_across_block_edges) {
    static const int64_t sizes[][3] = {{1, 700, 133}, {9, 385, 260}, {70, 645, 17}, {1030, 5, 33}};
    for (int set = 0; test_use_kernels(set); set++) {
        FV_SCOPED fv_context *ctx = test_context("threads=3");
        for (int i = 0; i < FV_LENGTH(sizes); i++) {
            FV_SCOPED fv_layer *net =
                FV_SEQUENTIAL(fv_dense(sizes[i][1], sizes[i][2], NULL),
                              fv_batch_norm(sizes[i][2], NULL), fv_activation(FV_RELU, NULL));
            FV_SCOPED fv_tensor *x = test_noise(FV_F32, FV_SHAPE(sizes[i][0], sizes[i][1]), i);
            FV_SCOPED fv_predictor *predictor = predictor_for(ctx, net, &x, 1, NULL);
            scramble_weights(ctx, net);
            expect_prediction(ctx, net, predictor, &x, 1, true, 1e-5);
        }
    }
}

TEST(a_nan_survives_an_epilogue) {
    for (int set = 0; test_use_kernels(set); set++) {
        FV_SCOPED fv_context *ctx = test_context(NULL);
        FV_SCOPED fv_layer *net =
            FV_SEQUENTIAL(fv_dense(1, 1, "bias=false"), fv_activation(FV_RELU6, NULL));
        FV_SCOPED fv_tensor *x = TENSOR(FV_F32, FV_SHAPE(4, 1), NAN, -INFINITY, INFINITY, 2);
        FV_SCOPED fv_tensor *one = TENSOR(FV_F32, FV_SHAPE(1, 1), 1);
        REQUIRE_OK(fv_layer_set_parameter(net, "0.weight", one));
        FV_SCOPED fv_predictor *predictor = predictor_for(ctx, net, &x, 1, NULL);
        EXPECT_OK(fv_predictor_run(predictor, &x, 1));
        EXPECT_VALUES(fv_predictor_output(predictor), 0, NAN, 0, 6, 2);
    }
}

typedef struct pass {
    fv_context *ctx;
    fv_layer *network;
    fv_tensor *x, *y;
} pass;

static fv_status run_pass(void *argument) {
    const pass *p = argument;
    FV_SCOPED fv_result *x = fv_constant(p->x);
    FV_SCOPED fv_result *y = fv_eval_in_inference(p->ctx, p->network, NULL, &x, 1);
    return fv_copy(p->ctx, p->y, fv_result_tensor(y));
}

/* The output has the input's shape. Its copy is one of the steps that are played each time. */
static void expect_steps(const char *layers, fv_shape shape, int in_setup, int each_time) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *net = fv_layer_new("network", layers);
    FV_SCOPED fv_tensor *x = test_noise(FV_F32, shape, 1), *y = test_noise(FV_F32, shape, 2);
    REQUIRE_OK(fv_to(net, ctx));
    fv_tape *tape = fv_trace(ctx, run_pass, &(pass){ctx, net, x, y}, &x, 1);
    REQUIRE(tape);
    EXPECT_THAT(tape->setup_count == in_setup && tape->step_count == in_setup + each_time,
                "%d of %d steps are setup", tape->setup_count, tape->step_count);
    fv_tape_free(tape);
}

#define DENSE "{type=dense, in_features=4, out_features=4"
#define NORM "{type=batch_norm, num_features=4}"

TEST(a_residual_block_with_a_shortcut_is_two_steps) {
    expect_steps("layers=[" DENSE "}, " NORM ", " DENSE ", from=[input]}, " NORM
                 ", {type=add, from=[1, 3]}, "
                 "{type=activation, mode=relu}]",
                 FV_SHAPE(3, 4), 4, 3);
}

TEST(a_weight_that_is_used_twice_is_packed_once) {
    expect_steps("layers=[" DENSE "}, {same_as=0}]", FV_SHAPE(3, 4), 1, 3);
}
