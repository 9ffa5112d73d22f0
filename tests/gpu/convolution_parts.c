#include "gpu/convolution_parts.h"
#include "support/test.h"

static fv_tensor *noise_on(fv_context *ctx, fv_shape shape, int seed) {
    FV_SCOPED fv_tensor *noise = test_noise(FV_F64, shape, seed);
    return fv_arranged(ctx, noise, FV_F64, fv_channels_last(shape.rank));
}

/* An item has an odd count of values, so that some parts start off any alignment. */
DEVICE_TEST(parts_give_the_whole_convolution_in_each_direction) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *x = noise_on(ctx, FV_SHAPE(21, 3, 5, 5), 1);
    FV_SCOPED fv_tensor *w = noise_on(ctx, FV_SHAPE(5, 3, 3, 3), 2);
    FV_SCOPED fv_tensor *y = noise_on(ctx, FV_SHAPE(21, 5, 3, 3), 3);
    REQUIRE(x && w && y);
    const fv_window window = {{3, 3}, {1, 1}, {1, 1}, .groups = 1};
    fv_tensor *const tensors[][4] = {{x, w, NULL, y}, {y, w, NULL, x}, {x, y, NULL, w}};
    for (int i = 0; i < FV_LENGTH(tensors); i++)
        for (int64_t most = 10; most < 1000; most *= 3) {
            FV_SCOPED fv_tensor *whole = fv_tensor_empty_like(ctx, FV_F64, tensors[i][3]);
            FV_SCOPED fv_tensor *parts = fv_tensor_empty_like(ctx, FV_F64, tensors[i][3]);
            fv_op op = {FV_OP_CONVOLUTION + i, &window, tensors[i], &parts, 3, 1};
            REQUIRE(whole && parts && fv_needs_parts(&op, most));
            EXPECT(!fv_needs_parts(&op, fv_count(x)));
            EXPECT_OK(fv_run(ctx, op.kind, &window, op.inputs, 3, &whole, 1));
            EXPECT_OK(fv_convolve_in_parts(ctx, &op, most));
            EXPECT_CLOSE(parts, whole, 1e-13);
        }
}
