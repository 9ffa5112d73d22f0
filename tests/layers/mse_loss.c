#include "core/pass.h"

DEVICE_TEST(mse_loss_reduces_in_three_ways) {
    PASS(mean, fv_mse_loss(NULL), NULL, VECTOR(1, 5), VECTOR(2, 2));
    EXPECT_SHAPE(mean.y, "[]");
    EXPECT_VALUES(mean.y, 0, 5);
    EXPECT_VALUES(mean.dx[0], 0, -1, 3);
    EXPECT_VALUES(mean.dx[1], 0, 1, -3);
    PASS(sum, fv_mse_loss("reduction=sum"), FLOATS((fv_shape){0}, 2), VECTOR(1, 5), VECTOR(2, 2));
    EXPECT_VALUES(sum.y, 0, 10);
    EXPECT_VALUES(sum.dx[0], 0, -4, 12);
    PASS(none, fv_mse_loss("reduction=none"), VECTOR(1, 10), VECTOR(1, 5), VECTOR(2, 2));
    EXPECT_VALUES(none.y, 0, 1, 9);
    EXPECT_VALUES(none.dx[0], 0, -2, 60);
}

DEVICE_TEST(a_loss_in_16_bits_is_f32_and_does_not_overflow) {
    PASS(p, fv_mse_loss("precision=f16"), NULL, VECTOR(1000), VECTOR(0));
    EXPECT(fv_tensor_dtype(p.y) == FV_F32);
    EXPECT_VALUES(p.y, 0, 1e6);
}

DEVICE_TEST(the_mean_square_of_nothing_is_nan_and_the_sum_is_zero) {
    PASS(mean, fv_mse_loss(NULL), NULL, ZEROS(0, 2), ZEROS(0, 2));
    EXPECT_VALUES(mean.y, 0, NAN);
    PASS(sum, fv_mse_loss("reduction=sum"), NULL, ZEROS(0, 2), ZEROS(0, 2));
    EXPECT_VALUES(sum.y, 0, 0);
}

TEST(mse_loss_does_not_broadcast) {
    EXPECT_FAILS(FITS(fv_mse_loss(NULL), FV_SHAPE(4, 1), FV_SHAPE(4)), FV_ERROR_SHAPE,
                 "expected a target of the prediction's shape [4, 1], got [4]");
}
