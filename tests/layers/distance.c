#include "core/pass.h"

#include "io/files.h"

DEVICE_TEST(distances_are_squared) {
    PASS(p, fv_pairwise_distance(NULL), NULL, FLOATS(FV_SHAPE(2, 2), 0, 0, 3, 4),
         FLOATS(FV_SHAPE(3, 2), 0, 0, 1, 0, 3, 4));
    EXPECT_VALUES(p.y, 0, 0, 1, 25, 25, 20, 0);
    EXPECT_VALUES(p.dx[0], 0, -8, -8, 10, 16);
    EXPECT_VALUES(p.dx[1], 0, -6, -8, -2, -8, 6, 8);
}

DEVICE_TEST(rounding_never_makes_a_distance_negative) {
    enum { POINTS = 64 };
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *x = fv_random_normal(ctx, FV_F32, FV_SHAPE(POINTS, 33), 0, 1000);
    PASS(p, fv_pairwise_distance(NULL), NULL, fv_ref(x), fv_ref(x));
    static float distances[POINTS * POINTS];
    REQUIRE_OK(fv_tensor_read(p.y, FV_F32, distances, POINTS * POINTS));
    int sound = 0;
    for (int i = 0; i < POINTS * POINTS; i++) sound += distances[i] >= 0;
    EXPECT(sound == POINTS * POINTS);
}

DEVICE_TEST(neither_far_points_nor_a_stray_centre_cost_digits) {
    PASS(far, WITH_WEIGHT(fv_rbf(2, 2, "gamma=1"), "centres", 10000, -10000, 10001, -10001), NULL,
         VECTOR(10000.5, -10001));
    EXPECT_VALUES(far.y, 1e-6, exp(-1.25), exp(-0.25));
    EXPECT_VALUES(far.dx[0], 1e-6, exp(-0.25) - exp(-1.25), 2 * exp(-1.25));
    PASS(stray, fv_pairwise_distance(NULL), NULL, VECTOR(1.5), FLOATS(FV_SHAPE(2, 1), 1e6, 1));
    EXPECT_VALUES(stray.y, 1e-6, 999998.5 * 999998.5, 0.25);
}

DEVICE_TEST(a_nan_stays_with_its_point_and_no_points_are_fine) {
    PASS(p, fv_pairwise_distance(NULL), NULL, FLOATS(FV_SHAPE(2, 1), NAN, 1),
         FLOATS(FV_SHAPE(1, 1), 3));
    EXPECT_VALUES(p.y, 0, NAN, 4);
    PASS(none, fv_pairwise_distance(NULL), NULL, ZEROS(0, 2), FLOATS(FV_SHAPE(1, 2), 1, 2));
    EXPECT_VALUES(none.dx[1], 0, 0, 0);
}

DEVICE_TEST(an_rbf_is_a_gaussian_round_each_centre) {
    PASS(p, fv_load(SERIALIZED "rbf.json", NULL), NULL, FLOATS(FV_SHAPE(1, 2), 1, 0));
    EXPECT_VALUES(p.y, 1e-6, exp(-0.5), 1, exp(-4));
    EXPECT_VALUES(pass_gradient(&p, "centres"), 1e-6, exp(-0.5), 0, 0, 0, 2 * exp(-4),
                  -2 * exp(-4));
    PASS(usual, WITH_WEIGHT(fv_rbf(4, 1, NULL), "centres", 1, 1, 1, 1), NULL, ZEROS(4));
    EXPECT_VALUES(usual.y, 1e-6, exp(-1));
}

TEST(bad_shapes_and_widths_are_refused) {
    EXPECT_FAILS(FITS(fv_pairwise_distance(NULL), FV_SHAPE(2, 3), FV_SHAPE(2, 4)), FV_ERROR_SHAPE,
                 "[2, 3] and [2, 4]");
    EXPECT_FAILS(FITS(fv_rbf(3, 2, NULL), FV_SHAPE(2, 4)), FV_ERROR_SHAPE, "3 input features");
    EXPECT_NULL(fv_rbf(3, 2, "gamma=0"), FV_ERROR_OPTION, "gamma must be in");
}
