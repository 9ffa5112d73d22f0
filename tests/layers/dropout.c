#include "core/pass.h"

#include "core/ops.h"
#include "core/recording.h"

static fv_result *drop_ones(fv_context *ctx, fv_layer *layer, fv_shape shape) {
    return fv_eval_take(ctx, layer, FV_INPUTS(fv_watched_take(fv_filled(ctx, FV_F32, shape, 1))));
}

/* Bit i says whether element i of at most 64 was kept. */
static uint64_t mask_of(const fv_tensor *y) {
    float values[64] = {0};
    EXPECT_OK(fv_tensor_read(y, FV_F32, values, 64));
    uint64_t mask = 0;
    for (int i = 0; i < 64; i++) mask |= (uint64_t)(values[i] != 0) << i;
    return mask;
}

DEVICE_TEST(dropout_drops_its_share_and_scales_the_rest) {
    enum { COUNT = 40003 };
    static float y[COUNT];
    FV_SCOPED fv_context *ctx = test_context(NULL);
    PASS(ones, fv_dropout(0.2, NULL), NULL, fv_filled(ctx, FV_F32, FV_SHAPE(COUNT), 1));
    REQUIRE_OK(fv_tensor_read(ones.y, FV_F32, y, COUNT));
    int kept = 0, dropped = 0, dropped_pairs = 0;
    for (int i = 0; i < COUNT; i++) {
        kept += y[i] == 1.25F;
        dropped += y[i] == 0;
        dropped_pairs += i > 0 && y[i] == 0 && y[i - 1] == 0;
    }
    EXPECT(kept + dropped == COUNT);
    EXPECT_NEAR((double)dropped / COUNT, 0.2, 0.008);
    EXPECT_NEAR((double)dropped_pairs / COUNT, 0.04, 0.005);
    EXPECT_CLOSE(ones.dx[0], ones.y, 0);
}

/* Philox4x32-10 turns a key and a counter of zeros into 6627e8d5 e169c58d bc57ac4c 9b00dbd8. */
DEVICE_TEST(dropout_takes_a_word_of_the_generator_for_each_element) {
    PASS(p, fv_dropout(0.625, NULL), NULL, VECTOR(3, 3, 3, 3));
    EXPECT_VALUES(p.y, 1e-6, 0, 8, 8, 0);
}

DEVICE_TEST(a_dropout_mask_depends_on_the_seed_and_the_shape_alone) {
    FV_SCOPED fv_context *cpu = fv_context_new("device=cpu, training=true");
    const fv_shape shapes[] = {FV_SHAPE(2, 4, 2, 4), FV_SHAPE(3, 3, 7)};
    static const char *const precisions[] = {"precision=f64", NULL, "precision=bf16",
                                             "precision=f16"};
    for (int s = 0; s < FV_LENGTH(shapes); s++) {
        FV_SCOPED fv_layer *layer = fv_dropout(0.5, NULL);
        REQUIRE_OK(fv_context_set(cpu, "seed=0"));
        FV_SCOPED fv_result *expected = drop_ones(cpu, layer, shapes[s]);
        FV_SCOPED fv_tensor *ones = fv_filled(cpu, FV_F32, shapes[s], 1);
        for (int i = 0; i < FV_LENGTH(precisions); i++) {
            PASS(p, fv_dropout(0.5, precisions[i]), NULL,
                 fv_copied(cpu, ones, FV_F32, fv_axis_last(shapes[s].rank, i)));
            EXPECT_CLOSE(p.y, fv_result_tensor(expected), 0);
            EXPECT_CLOSE(p.dx[0], fv_result_tensor(expected), 0);
        }
    }
}

DEVICE_TEST(each_dropout_pass_draws_anew_and_remembers_its_own_mask) {
    FV_SCOPED fv_context *ctx = test_context("training=true, seed=3");
    FV_SCOPED fv_layer *layer = fv_dropout(0.5, NULL);
    FV_SCOPED fv_tensor *ones = fv_filled(ctx, FV_F32, FV_SHAPE(64), 1);
    FV_SCOPED fv_result *x = fv_watched(ones);
    FV_SCOPED fv_result *first = fv_eval(ctx, layer, &x, 1);
    FV_SCOPED fv_result *second = fv_eval(ctx, layer, &x, 1);
    EXPECT(mask_of(fv_result_tensor(first)) != mask_of(fv_result_tensor(second)));
    REQUIRE_OK(fv_context_set(ctx, "seed=4, training=false"));
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    REQUIRE_OK(fv_accumulate(first, deltas, ones));
    EXPECT_CLOSE(fv_deltas_input(deltas, x), fv_result_tensor(first), 0);
}

DEVICE_TEST(dropout_takes_both_ends_of_its_range) {
    PASS(none, fv_dropout(0, NULL), NULL, VECTOR(1, -2, 3));
    EXPECT_VALUES(none.y, 0, 1, -2, 3);
    EXPECT_VALUES(none.dx[0], 0, 1, 1, 1);
    PASS(all, fv_dropout(1, NULL), NULL, VECTOR(1, -2, NAN));
    EXPECT_VALUES(all.y, 0, 0, 0, NAN);
    EXPECT_VALUES(all.dx[0], 0, 0, 0, 0);
    EXPECT_NULL(fv_dropout(1.5, NULL), FV_ERROR_OPTION, "[0, 1]");
    EXPECT_NULL(fv_dropout(NAN, NULL), FV_ERROR_OPTION, "p must be a finite number");
}

DEVICE_TEST(dropout_is_free_in_inference) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *x = fv_filled(ctx, FV_F32, FV_SHAPE(5), 1);
    FV_SCOPED fv_result *y = APPLY(ctx, fv_dropout(0.5, NULL), fv_constant(x));
    EXPECT(y && fv_tensor_data(fv_result_tensor(y)) == fv_tensor_data(x));
    EXPECT(!ctx->random_state);
}

typedef struct replayed {
    fv_context *ctx;
    fv_layer *net;
    fv_result *x;
    fv_tensor *y;
} replayed;

static fv_status run_once(void *argument) {
    const replayed *r = argument;
    FV_SCOPED fv_result *y = fv_eval(r->ctx, r->net, &r->x, 1);
    FV_NEED(y);
    return fv_copy(r->ctx, r->y, fv_result_tensor(y));
}

DEVICE_TEST(a_replay_draws_a_new_mask_and_moves_the_running_statistics) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_layer *net =
        FV_SEQUENTIAL(fv_batch_norm(1, "name=norm, momentum=0.5"),
                      fv_dropout(0.5, "name=drop, from=input"), fv_add("from=[norm, drop]"));
    FV_SCOPED fv_result *x = fv_constant_take(fv_filled(ctx, FV_F32, FV_SHAPE(64, 1), 8));
    FV_SCOPED fv_tensor *y = fv_filled(ctx, FV_F32, FV_SHAPE(64, 1), 0);
    replayed r = {ctx, net, x, y};
    REQUIRE_OK(fv_to(net, ctx));
    REQUIRE_OK(run_once(&r));
    fv_recording *recording = fv_can_record(ctx) ? fv_record(ctx, run_once, &r) : NULL;
    REQUIRE(recording || !test_on_cuda());
    for (int i = 0; i < 2; i++) {
        uint64_t before = mask_of(y);
        EXPECT_OK(recording ? fv_replay(ctx, recording) : run_once(&r));
        EXPECT(mask_of(y) != before);
    }
    EXPECT_VALUES(fv_parameter_tensor(weight_of(net, "norm.running_mean")), 1e-6, 7);
    fv_recording_free(recording);
}

DEVICE_TEST(gaussian_noise_has_its_deviation_in_training_alone) {
    enum { COUNT = 10000 };
    static double values[COUNT];
    for (int training = 0; training < 2; training++) {
        FV_SCOPED fv_context *ctx = test_context(training ? "training=true" : "training=false");
        FV_SCOPED fv_result *y =
            APPLY(ctx, fv_gaussian_noise(0.5, NULL), fv_constant_take(ZEROS(COUNT)));
        REQUIRE_OK(fv_tensor_read(fv_result_tensor(y), FV_F64, values, COUNT));
        double squares = 0;
        for (int i = 0; i < COUNT; i++) squares += values[i] * values[i];
        EXPECT_NEAR(squares / COUNT, 0.25 * training, 0.015 * training);
    }
}
