#include "cli/program.h"
#include "core/ops.h"
#include "train/fixtures.h"

enum { MIB = 1 << 20 };

static int64_t held(const fv_context *ctx) {
    return fv_context_count(ctx, FV_COUNT_HELD_BYTES);
}

static fv_tensor *mebibytes(fv_context *ctx, int64_t count) {
    return fv_random_uniform(ctx, FV_F32, FV_SHAPE(count * MIB / 4), 0, 1);
}

ALL_DEVICES_TEST(a_limit_frees_the_cache_and_then_fails_with_the_sizes) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    REQUIRE_OK(fv_limit_memory(ctx, 1));
    int64_t limit = held(ctx) + (int64_t)5 * MIB;
    EXPECT_OK(fv_limit_memory(ctx, limit));
    FV_SCOPED fv_tensor *first = mebibytes(ctx, 3);
    EXPECT_NULL(mebibytes(ctx, 4), FV_ERROR_MEMORY,
                "out of memory for 4194304 bytes: its limit is");
    fv_replace(&first, NULL);
    EXPECT((first = mebibytes(ctx, 4)) && held(ctx) <= limit);
    EXPECT_OK(fv_limit_memory(ctx, 0));
    FV_SCOPED fv_tensor *second = mebibytes(ctx, 4);
    EXPECT(second && held(ctx) > limit);
    EXPECT_FAILS(fv_limit_memory(ctx, -1), FV_ERROR_ARGUMENT, "-1 bytes");
}

static trainer wide_trainer(void) {
    fv_layer *net =
        FV_SEQUENTIAL(fv_dense(TRAIN_FEATURES, 8192, NULL), fv_activation(FV_TANH, NULL),
                      fv_dense(8192, TRAIN_CLASSES, NULL));
    return trainer_of(test_context("deterministic=true"), net, fv_cross_entropy(NULL));
}

DEVICE_TEST(a_batch_past_the_limit_changes_nothing_and_a_smaller_one_works) {
    SCOPED_TRAINER plain = wide_trainer();
    SCOPED_TRAINER t = wide_trainer();
    for (int i = 0; i < 6; i++) EXPECT_OK(train_run(plain.step, 8, i));
    int64_t limit = 0;
    for (int i = 0; i < 6; i++) {
        if (i == 3) EXPECT_OK(fv_limit_memory(t.ctx, limit = held(t.ctx) + (int64_t)4 * MIB));
        if (i >= 3) EXPECT_FAILS(train_run(t.step, 1024, i), FV_ERROR_MEMORY, "its limit is");
        EXPECT_OK(train_run(t.step, 8, i));
    }
    EXPECT(held(t.ctx) <= limit);
    EXPECT_OK(fv_limit_memory(t.ctx, 0));
    EXPECT(train_weight_distance(plain.net, t.net) == 0);
}

/* The padded copy of the input is in the workspace, and far larger than the output. */
static fv_status convolve(fv_context *ctx, int64_t items) {
    FV_SCOPED fv_layer *layer = fv_conv2d(16, 1, 3, "padding=1");
    fv_tensor *x =
        fv_tensor_empty_in(ctx, FV_F32, FV_SHAPE(items, 16, 64, 64), fv_channels_last(4));
    FV_SCOPED fv_result *input = fv_constant_take(x);
    FV_TRY(fv_fill(ctx, x, 1));
    FV_SCOPED fv_result *y = fv_eval(ctx, layer, FV_INPUTS(input));
    return y ? FV_OK : fv_failure();
}

TEST(the_cpus_workspace_counts_and_shrinks_after_a_failure) {
    FV_SCOPED fv_context *ctx = test_context("threads=1");
    int64_t before = held(ctx);
    EXPECT_OK(fv_limit_memory(ctx, before + (int64_t)12 * MIB));
    EXPECT_FAILS(convolve(ctx, 32), FV_ERROR_MEMORY, "its limit is");
    EXPECT_OK(convolve(ctx, 16));
    EXPECT_NULL(mebibytes(ctx, 8), FV_ERROR_MEMORY, "its limit is");
    EXPECT_OK(convolve(ctx, 1));
    FV_SCOPED fv_tensor *large = mebibytes(ctx, 8);
    EXPECT(large);
    EXPECT_OK(fv_limit_memory(ctx, 0));
}

DEVICE_TEST(the_program_takes_a_limit) {
    EXPECT_EXIT(FOVEA_ON_DEVICE("bench", file_of_dense_model(), "--shape", "1000000,2",
                                "--memory-limit", "4"),
                1, "its limit is 4194304");
}
