/* Work that is cut up for a library's limits, here with small limits. */
#include "gpu/convolution_parts.h"
#include "gpu/product_parts.h"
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

/* Whole numbers, whose sums are exact until they are stored. */
static fv_tensor *whole_numbers(fv_context *ctx, fv_dtype dtype, fv_shape shape) {
    FV_SCOPED fv_tensor *noise = fv_random_uniform(ctx, FV_F32, shape, -9, 9);
    FV_SCOPED fv_tensor *whole = fv_tensor_to(ctx, noise, FV_I32);
    return fv_tensor_to(ctx, whole, dtype);
}

static void expect_parts_multiply(fv_context *ctx, fv_dtype dtype, const int64_t *sides, int way) {
    bool has_bias = way == 1, adds = way == 2;
    FV_SCOPED fv_tensor *a = whole_numbers(ctx, dtype, FV_SHAPE(sides[0], sides[2]));
    FV_SCOPED fv_tensor *turned = whole_numbers(ctx, dtype, FV_SHAPE(sides[1], sides[2]));
    FV_SCOPED fv_tensor *b = fv_tensor_transposed(turned);
    FV_SCOPED fv_tensor *bias = has_bias ? whole_numbers(ctx, dtype, FV_SHAPE(sides[1])) : NULL;
    FV_SCOPED fv_tensor *whole = whole_numbers(ctx, dtype, FV_SHAPE(sides[0], sides[1]));
    FV_SCOPED fv_tensor *parts = fv_copied(ctx, whole, dtype, fv_row_major());
    fv_matmul_args args = {.adds = adds};
    fv_op op = {FV_OP_MATMUL, &args, (fv_tensor *[]){a, b, bias}, &parts, 3, 1};
    REQUIRE(a && b && parts && fv_has_long_side(&op, 100) && !fv_has_long_side(&op, 101));
    EXPECT_OK(fv_multiply_matrices(ctx, args, whole, a, b, bias));
    EXPECT_OK(fv_multiply_in_parts(ctx, &op, 16));
    EXPECT_CLOSE(parts, whole, 0);
}

DEVICE_TEST(parts_of_each_side_give_the_whole_product) {
    static const int64_t sides[][3] = {{101, 8, 24}, {8, 101, 24}, {24, 8, 101}};
    FV_SCOPED fv_context *ctx = test_context(NULL);
    for (int i = 0; i < FV_LENGTH(sides); i++)
        for (int way = 0; way < 3; way++) expect_parts_multiply(ctx, FV_F32, sides[i], way);
    expect_parts_multiply(ctx, FV_BF16, sides[2], 0);
}
