#include "core/pass.h"

DEVICE_TEST(softmax_survives_big_logits) {
    PASS(p, fv_softmax(NULL), VECTOR(1, 0, 0), VECTOR(1000, 1001, 1002));
    EXPECT_VALUES(p.y, 1e-6, 0.09003057, 0.24472847, 0.66524096);
    EXPECT_VALUES(p.dx[0], 1e-6, 0.08192507, -0.02203304, -0.05989202);
}

DEVICE_TEST(log_softmax_keeps_what_softmax_would_round_to_zero) {
    PASS(p, fv_log_softmax(NULL), VECTOR(0, 1, 0), VECTOR(1000, 0, -1000));
    EXPECT_VALUES(p.y, 1e-6, 0, -1000, -2000);
    EXPECT_VALUES(p.dx[0], 1e-6, -1, 1, 0);
}

DEVICE_TEST(softmax_runs_along_any_axis) {
    double three = log(3);
    PASS(p, fv_softmax("dim=1"), FLOATS(FV_SHAPE(1, 2, 3), 16, 4, 0, 0, 0, 16),
         FLOATS(FV_SHAPE(1, 2, 3), 0, 5, three, three, 5, 0));
    EXPECT_VALUES(p.y, 1e-6, 0.25, 0.5, 0.75, 0.75, 0.5, 0.25);
    EXPECT_VALUES(p.dx[0], 1e-5, 3, 1, -3, -3, -1, 3);
    EXPECT_FAILS(FITS(fv_softmax("dim=-3"), FV_SHAPE(2, 2)), FV_ERROR_SHAPE,
                 "dim -3 is out of range for shape [2, 2]");
}

DEVICE_TEST(minus_infinity_masks_a_class_and_nan_spoils_only_its_row) {
    PASS(p, fv_softmax(NULL), NULL, FLOATS(FV_SHAPE(3, 2), -INFINITY, 3, 1, NAN, 2, 2));
    EXPECT_VALUES(p.y, 1e-6, 0, 1, NAN, NAN, 0.5, 0.5);
}

DEVICE_TEST(softmax_takes_scalars_and_empty_tensors) {
    PASS(scalar, fv_softmax(NULL), NULL, FLOATS((fv_shape){0}, 5));
    EXPECT_VALUES(scalar.y, 0, 1);
    EXPECT_VALUES(scalar.dx[0], 0, 0);
    PASS(no_rows, fv_log_softmax(NULL), NULL, ZEROS(0, 3));
    EXPECT_SHAPE(no_rows.dx[0], "[0, 3]");
    PASS(no_classes, fv_softmax(NULL), NULL, ZEROS(3, 0));
    EXPECT_SHAPE(no_classes.dx[0], "[3, 0]");
}
