#include "core/pass.h"

DEVICE_TEST(flatten_is_in_channel_order_whatever_the_layout) {
    PASS(p, FV_SEQUENTIAL(fv_max_pool2d(1, NULL), fv_flatten(NULL)),
         FLOATS(FV_SHAPE(1, 6), 10, 20, 30, 40, 50, 60),
         FLOATS(FV_SHAPE(1, 2, 1, 3), 1, 2, 3, 4, 5, 6));
    EXPECT_VALUES(p.y, 0, 1, 2, 3, 4, 5, 6);
    EXPECT_VALUES(p.dx[0], 0, 10, 20, 30, 40, 50, 60);
}

static void expect_reshaped(fv_layer *layer, fv_shape shape, const char *expected) {
    FV_SCOPED fv_tensor *x = test_noise(FV_F32, shape, 1);
    PASS(p, layer, NULL, fv_ref(x));
    EXPECT_SHAPE(p.y, expected);
    EXPECT(fv_tensor_shape(p.dx[0]).rank == shape.rank);
}

DEVICE_TEST(flatten_and_reshape_give_pytorchs_shapes) {
    expect_reshaped(fv_flatten("start_dim=0, end_dim=-2"), FV_SHAPE(2, 3, 4), "[6, 4]");
    expect_reshaped(fv_flatten("start_dim=0"), (fv_shape){0}, "[1]");
    expect_reshaped(fv_flatten(NULL), FV_SHAPE(0, 3, 4), "[0, 12]");
    expect_reshaped(fv_reshape(FV_SHAPE(2, -1, 3), NULL), FV_SHAPE(5, 4, 6), "[5, 2, 4, 3]");
    expect_reshaped(fv_reshape(FV_SHAPE(-1), NULL), FV_SHAPE(0, 4, 6), "[0, 24]");
    expect_reshaped(fv_reshape((fv_shape){0}, NULL), FV_SHAPE(3, 1), "[3]");
}

DEVICE_TEST(reshaping_makes_a_view_and_keeps_integers) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_tensor *host = TENSOR(FV_I64, FV_SHAPE(1, 2, 2), 1, 2, 3, 4);
    FV_SCOPED fv_tensor *x = fv_tensor_to(ctx, host, FV_I64);
    FV_SCOPED fv_result *y = APPLY(ctx, fv_flatten(NULL), fv_constant(x));
    EXPECT(fv_tensor_dtype(fv_result_tensor(y)) == FV_I64);
    EXPECT(fv_tensor_data(fv_result_tensor(y)) == fv_tensor_data(x));
}

DEVICE_TEST(channels_last_patches_become_tokens_without_a_copy) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_result *patches =
        APPLY(ctx, fv_max_pool2d(1, NULL),
              fv_constant_take(FLOATS(FV_SHAPE(1, 2, 2, 2), 1, 2, 3, 4, 5, 6, 7, 8)));
    FV_SCOPED fv_result *tokens =
        APPLY(ctx, FV_SEQUENTIAL(fv_flatten("start_dim=2"), fv_permute(FV_SHAPE(0, 2, 1), NULL)),
              fv_ref(patches));
    EXPECT_VALUES(fv_result_tensor(tokens), 0, 1, 5, 2, 6, 3, 7, 4, 8);
    EXPECT(fv_tensor_data(fv_result_tensor(tokens)) == fv_tensor_data(fv_result_tensor(patches)));
}

TEST(impossible_reshapes_are_refused) {
    EXPECT_NULL(fv_reshape(FV_SHAPE(-1, -1), NULL), FV_ERROR_OPTION, "one of which may be -1");
    EXPECT_NULL(fv_reshape(FV_SHAPE(0, -1), NULL), FV_ERROR_OPTION, "sizes above 0");
    EXPECT_NULL(fv_reshape(FV_SHAPE(INT64_MAX, 2), NULL), FV_ERROR_OPTION, "shape must be");
    EXPECT_FAILS(FITS(fv_reshape(FV_SHAPE(4, -1), NULL), FV_SHAPE(2, 6)), FV_ERROR_SHAPE,
                 "the items of shape [2, 6] do not fit [4, -1]");
    EXPECT_FAILS(FITS(fv_flatten(NULL), FV_SHAPE(4)), FV_ERROR_SHAPE,
                 "start_dim 1 is out of range");
    EXPECT_FAILS(FITS(fv_flatten("start_dim=-1, end_dim=0"), FV_SHAPE(2, 2)), FV_ERROR_SHAPE,
                 "comes after");
}

TEST(reshape_as_keeps_its_own_batch_and_passes_over_other_sizes) {
    PASS(p, fv_reshape_as(NULL), NULL, ZEROS(3, 4), ZEROS(3, 1), ZEROS(1, 2, 2));
    EXPECT_SHAPE(p.y, "[3, 2, 2]");
    EXPECT_FAILS(FITS(fv_reshape_as(NULL), FV_SHAPE(3, 4), FV_SHAPE(3, 5)), FV_ERROR_SHAPE,
                 "do not fit those of [3, 5]");
}
