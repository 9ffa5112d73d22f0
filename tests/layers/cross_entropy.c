#include "core/pass.h"

/* The softmax of the rows is [1/4, 3/4] and [1/2, 1/2]. */
static fv_tensor *logits(void) {
    return FLOATS(FV_SHAPE(2, 2), 0, log(3), 7, 7);
}

static fv_tensor *labels(double first, double second) {
    return TENSOR(FV_I64, FV_SHAPE(2), first, second);
}

DEVICE_TEST(cross_entropy_reduces_in_three_ways) {
    PASS(mean, fv_cross_entropy(NULL), NULL, logits(), labels(0, 1));
    EXPECT_VALUES(mean.y, 1e-6, log(8) / 2);
    EXPECT_VALUES(mean.dx[0], 1e-6, -0.375, 0.375, 0.25, -0.25);
    PASS(sum, fv_cross_entropy("reduction=sum"), FLOATS((fv_shape){0}, 4), logits(), labels(0, 1));
    EXPECT_VALUES(sum.y, 1e-6, log(8));
    EXPECT_VALUES(sum.dx[0], 1e-6, -3, 3, 2, -2);
    PASS(none, fv_cross_entropy("reduction=none"), VECTOR(4, 10), logits(), labels(0, 1));
    EXPECT_VALUES(none.y, 1e-6, log(4), log(2));
    EXPECT_VALUES(none.dx[0], 1e-6, -3, 3, 5, -5);
}

DEVICE_TEST(labels_may_have_any_integer_type_and_logits_any_rank) {
    for (fv_dtype dtype = FV_I32; dtype <= FV_U8; dtype++) {
        PASS(p, fv_cross_entropy("reduction=none"), NULL,
             FLOATS(FV_SHAPE(1, 2, 2), 0, log(3), 7, 7), TENSOR(dtype, FV_SHAPE(1, 2), 1, 0));
        EXPECT_SHAPE(p.y, "[1, 2]");
        EXPECT_VALUES(p.y, 1e-6, log(4.0 / 3), log(2));
    }
}

DEVICE_TEST(cross_entropy_survives_big_logits) {
    PASS(p, fv_cross_entropy(NULL), NULL, VECTOR(1000, 0, -1000), TENSOR(FV_I64, (fv_shape){0}, 1));
    EXPECT_VALUES(p.y, 1e-6, 1000);
    EXPECT_VALUES(p.dx[0], 1e-6, 1, -1, 0);
    PASS(equal, fv_cross_entropy(NULL), NULL, VECTOR(1e30, 1e30, -INFINITY),
         TENSOR(FV_I64, (fv_shape){0}, 0));
    EXPECT_VALUES(equal.y, 1e-6, log(2));
    EXPECT_VALUES(equal.dx[0], 1e-6, -0.5, 0.5, 0);
}

DEVICE_TEST(an_ignored_label_adds_nothing_and_is_not_counted) {
    PASS(p, fv_cross_entropy(NULL), NULL, FLOATS(FV_SHAPE(2, 2), 0, log(3), NAN, 7),
         labels(0, -100));
    EXPECT_VALUES(p.y, 1e-6, log(4));
    EXPECT_VALUES(p.dx[0], 1e-6, -0.75, 0.75, 0, 0);
    PASS(all, fv_cross_entropy("ignore_index=1"), NULL, logits(), labels(1, 1));
    EXPECT_VALUES(all.y, 0, NAN);
    EXPECT_VALUES(all.dx[0], 0, 0, 0, 0, 0);
}

DEVICE_TEST(smoothed_labels_are_the_same_as_their_probabilities) {
    PASS(hard, fv_cross_entropy("label_smoothing=0.2"), NULL, logits(), labels(0, 1));
    EXPECT_VALUES(hard.y, 1e-6, (0.9 * log(4) + 0.1 * log(4.0 / 3) + log(2)) / 2);
    EXPECT_VALUES(hard.dx[0], 1e-6, -0.325, 0.325, 0.2, -0.2);
    PASS(soft, fv_cross_entropy("label_smoothing=0.2"), NULL, logits(),
         FLOATS(FV_SHAPE(2, 2), 1, 0, 0, 1));
    EXPECT_CLOSE(soft.y, hard.y, 1e-6);
    EXPECT_CLOSE(soft.dx[0], hard.dx[0], 1e-6);
    EXPECT_VALUES(soft.dx[1], 1e-6, 0.4 * log(4), 0.4 * log(4.0 / 3), 0.4 * log(2), 0.4 * log(2));
}

DEVICE_TEST(probabilities_need_not_add_up_to_one) {
    PASS(p, fv_cross_entropy("reduction=none"), NULL, logits(), FLOATS(FV_SHAPE(2, 2), 4, 0, 0, 0));
    EXPECT_VALUES(p.y, 1e-6, 4 * log(4), 0);
    EXPECT_VALUES(p.dx[0], 1e-6, -3, 3, 0, 0);
}

DEVICE_TEST(the_mean_loss_of_an_empty_batch_is_nan_and_the_sum_is_zero) {
    PASS(mean, fv_cross_entropy(NULL), NULL, ZEROS(0, 3), fv_tensor_new(FV_I64, FV_SHAPE(0), NULL));
    EXPECT_VALUES(mean.y, 0, NAN);
    EXPECT_SHAPE(mean.dx[0], "[0, 3]");
    PASS(sum, fv_cross_entropy("reduction=sum"), NULL, ZEROS(0, 3), ZEROS(0, 3));
    EXPECT_VALUES(sum.y, 0, 0);
}

/* The CPU fails the call itself, and a GPU the read that follows. */
static fv_status read_loss(fv_context *ctx, double label) {
    FV_SCOPED fv_result *loss = APPLY(ctx, fv_cross_entropy(NULL), fv_constant_take(logits()),
                                      fv_constant_take(labels(0, label)));
    double value;
    return fv_tensor_read(fv_result_tensor(loss), FV_F64, &value, 1);
}

DEVICE_TEST(a_label_out_of_range_is_named_and_the_context_goes_on) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    EXPECT_FAILS(read_loss(ctx, 2), FV_ERROR_VALUE,
                 "label 2, at position 1 of its batch, is out of range: the logits have 2 classes");
    EXPECT_FAILS(read_loss(ctx, -1), FV_ERROR_VALUE, "label -1,");
    EXPECT_FAILS(read_loss(ctx, 0x1p32), FV_ERROR_VALUE, "label 4294967296,");
    EXPECT_OK(read_loss(ctx, 1));
}

TEST(a_target_of_the_wrong_shape_is_shown_with_both_right_ones) {
    EXPECT_FAILS(FITS(fv_cross_entropy(NULL), FV_SHAPE(4, 3), FV_SHAPE(4)), FV_ERROR_SHAPE,
                 "expected integer labels of shape [4] or probabilities of shape [4, 3], got f32");
    EXPECT_FAILS(FITS(fv_cross_entropy(NULL), FV_SHAPE(4, 0), FV_SHAPE(4, 0)), FV_ERROR_SHAPE,
                 "the classes last");
}
