#include "core/pass.h"

static fv_tensor *matrix(void) {
    return FLOATS(FV_SHAPE(2, 2), 1, 2, 3, 4);
}

DEVICE_TEST(a_broadcast_factor_gets_the_sum_along_its_missing_axes) {
    PASS(row, fv_multiply(NULL), NULL, matrix(), FLOATS(FV_SHAPE(1, 2), 10, 100));
    EXPECT_VALUES(row.y, 0, 10, 200, 30, 400);
    EXPECT_VALUES(row.dx[0], 0, 10, 100, 10, 100);
    EXPECT_VALUES(row.dx[1], 0, 4, 6);
    PASS(column, fv_multiply(NULL), NULL, FLOATS(FV_SHAPE(2, 1), 10, 100), matrix());
    EXPECT_VALUES(column.y, 0, 10, 20, 300, 400);
    EXPECT_VALUES(column.dx[0], 0, 3, 7);
    PASS(scalar, fv_multiply(NULL), NULL, matrix(), FLOATS((fv_shape){0}, 2));
    EXPECT_SHAPE(scalar.dx[1], "[]");
    EXPECT_VALUES(scalar.dx[1], 0, 10);
}

DEVICE_TEST(repeated_values_get_the_sum_of_their_own_copies) {
    PASS(each, fv_add(NULL), matrix(), FLOATS(FV_SHAPE(2, 1), 5, 6), ZEROS(2, 2));
    EXPECT_VALUES(each.y, 0, 5, 5, 6, 6);
    EXPECT_VALUES(each.dx[0], 0, 3, 7);
    PASS(whole, fv_add(NULL), matrix(), VECTOR(5, 6), ZEROS(2, 2));
    EXPECT_VALUES(whole.y, 0, 5, 6, 5, 6);
    EXPECT_VALUES(whole.dx[0], 0, 4, 6);
}

DEVICE_TEST(a_zero_factor_still_gets_its_gradient) {
    PASS(p, fv_multiply(NULL), NULL, VECTOR(0, 2), VECTOR(3, 0), VECTOR(5, 0));
    EXPECT_VALUES(p.dx[0], 0, 15, 0);
    EXPECT_VALUES(p.dx[1], 0, 0, 0);
}

DEVICE_TEST(add_broadcasts_all_its_inputs_against_each_other) {
    PASS(p, fv_add(NULL), matrix(), VECTOR(100), VECTOR(1, 2), FLOATS(FV_SHAPE(2, 1), 10, 20));
    EXPECT_SHAPE(p.y, "[2, 2]");
    EXPECT_VALUES(p.y, 0, 111, 112, 121, 122);
    EXPECT_VALUES(p.dx[0], 0, 10);
    EXPECT_VALUES(p.dx[1], 0, 4, 6);
    EXPECT_VALUES(p.dx[2], 0, 3, 7);
}

DEVICE_TEST(an_addend_broadcast_over_an_empty_batch_gets_zeros) {
    PASS(p, fv_add(NULL), NULL, ZEROS(0, 2), VECTOR(1, 2));
    EXPECT_SHAPE(p.y, "[0, 2]");
    EXPECT_VALUES(p.dx[1], 0, 0, 0);
}

DEVICE_TEST(a_residual_sum_overwrites_the_branch_and_spares_the_held_input) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_result *x = fv_constant_take(fv_random_normal(ctx, FV_F32, FV_SHAPE(2), 1, 0));
    fv_result *branch = APPLY(ctx, fv_activation(FV_RELU, "alpha=2"), fv_ref(x));
    const void *buffer = fv_tensor_data(fv_result_tensor(branch));
    FV_SCOPED fv_result *y = APPLY(ctx, fv_add(NULL), fv_ref(x), branch, fv_ref(x));
    EXPECT(fv_tensor_data(fv_result_tensor(y)) == buffer);
    EXPECT_VALUES(fv_result_tensor(y), 0, 4, 4);
    EXPECT_VALUES(fv_result_tensor(x), 0, 1, 1);
}

TEST(shapes_that_do_not_broadcast_are_shown) {
    EXPECT_FAILS(FITS(fv_add(NULL), FV_SHAPE(2, 3), FV_SHAPE(2)), FV_ERROR_SHAPE,
                 "input 1 has shape [2], which does not broadcast with [2, 3]");
    EXPECT_FAILS(FITS(fv_add(NULL), FV_SHAPE(INT32_MAX, 1), FV_SHAPE(INT32_MAX)), FV_ERROR_SHAPE,
                 "too many elements");
}

DEVICE_TEST(subtract_and_divide_broadcast_either_input) {
    PASS(less, fv_subtract(NULL), matrix(), VECTOR(10, 20), matrix());
    EXPECT_VALUES(less.y, 0, 9, 18, 7, 16);
    EXPECT_VALUES(less.dx[0], 0, 4, 6);
    EXPECT_VALUES(less.dx[1], 0, -1, -2, -3, -4);
    PASS(over, fv_divide(NULL), NULL, matrix(), FLOATS(FV_SHAPE(2, 1), 2, -4));
    EXPECT_VALUES(over.y, 0, 0.5, 1, -0.75, -1);
    EXPECT_VALUES(over.dx[0], 0, 0.5, 0.5, -0.25, -0.25);
    EXPECT_VALUES(over.dx[1], 0, -0.75, -0.4375);
    EXPECT_FAILS(FITS(fv_divide(NULL), FV_SHAPE(1), FV_SHAPE(1), FV_SHAPE(1)), FV_ERROR_SHAPE,
                 "expected 2 inputs, got 3");
}

DEVICE_TEST(a_small_divisor_is_not_squared_to_zero) {
    PASS(p, fv_divide(NULL), NULL, VECTOR(0x1p-100), VECTOR(0x1p-100));
    EXPECT_VALUES(p.dx[1], 0, -0x1p100);
}
