/* Known values and edges. The devices' own tests compare many shapes with plain loops. */
#include "core/pass.h"

static fv_tensor *one_to_nine(void) {
    return FLOATS(FV_SHAPE(1, 1, 3, 3), 1, 2, 3, 4, 5, 6, 7, 8, 9);
}

DEVICE_TEST(the_kernel_is_not_flipped_and_padding_counts_pixels) {
    PASS(p,
         WITH_WEIGHT(fv_conv2d(1, 1, 3, "dilation=2, padding=2, bias=false"), "weight", 1, 2, 3, 4,
                     5, 6, 7, 8, 9),
         NULL, one_to_nine());
    EXPECT_VALUES(p.y, 1e-5, 160, 74, 140, 56, 25, 46, 100, 44, 80);
    EXPECT_OK(fv_layer_set(p.layer, "padding=1"));
    PASS(less, fv_ref(p.layer), NULL, one_to_nine());
    EXPECT_VALUES(less.y, 1e-5, 25);
}

DEVICE_TEST(groups_keep_their_channels_apart) {
    PASS(p,
         WITH_WEIGHT(fv_conv2d(4, 6, 1, "groups=2, bias=false"), "weight", 1, 2, 2, 3, 3, 4, 4, 5,
                     5, 6, 6, 7),
         NULL, FLOATS(FV_SHAPE(1, 4, 1, 1), 1, 10, 100, 1000));
    EXPECT_VALUES(p.y, 1e-5, 21, 32, 43, 5400, 6500, 7600);
    EXPECT_VALUES(p.dx[0], 1e-5, 6, 9, 15, 18);
}

DEVICE_TEST(same_padding_puts_the_odd_pixel_at_the_far_end) {
    PASS(p,
         WITH_WEIGHT(WITH_WEIGHT(fv_conv2d(1, 1, 2, "padding=same"), "weight", 1, 0, 0, 10), "bias",
                     100),
         NULL, one_to_nine());
    EXPECT_VALUES(p.y, 1e-5, 151, 162, 103, 184, 195, 106, 107, 108, 109);
    EXPECT_VALUES(p.dx[0], 1e-5, 1, 1, 1, 1, 11, 11, 1, 11, 11);
    EXPECT_VALUES(pass_gradient(&p, "weight"), 1e-5, 45, 33, 39, 28);
    EXPECT_VALUES(pass_gradient(&p, "bias"), 1e-5, 9);
}

DEVICE_TEST(an_empty_batch_gives_weights_a_gradient_of_zeros) {
    PASS(p, FV_SEQUENTIAL(fv_conv2d(1, 2, 2, NULL), fv_dense(2, 1, NULL)), NULL, ZEROS(0, 1, 3, 3));
    EXPECT_SHAPE(p.y, "[0, 2, 2, 1]");
    EXPECT_SHAPE(p.dx[0], "[0, 1, 3, 3]");
    EXPECT_VALUES(pass_gradient(&p, "0.weight"), 0, 0, 0, 0, 0, 0, 0, 0, 0);
    EXPECT_VALUES(pass_gradient(&p, "0.bias"), 0, 0, 0);
    EXPECT_VALUES(pass_gradient(&p, "1.weight"), 0, 0, 0);
}

DEVICE_TEST(conv1d_slides_along_the_last_axis) {
    PASS(p,
         WITH_WEIGHT(fv_conv1d(1, 1, 2, "padding=valid, dilation=2, bias=false"), "weight", 1, 10),
         NULL, FLOATS(FV_SHAPE(1, 1, 4), 1, 2, 3, 4));
    EXPECT_VALUES(p.y, 1e-5, 31, 42);
    EXPECT_VALUES(p.dx[0], 1e-5, 1, 1, 10, 10);
    EXPECT_VALUES(pass_gradient(&p, "weight"), 1e-5, 3, 7);
}

DEVICE_TEST(conv3d_takes_its_sizes_as_depth_height_and_width) {
    PASS(p, WITH_WEIGHT(fv_conv3d(1, 1, 0, "kernel_size=[2, 1, 1], bias=false"), "weight", 1, 10),
         NULL, FLOATS(FV_SHAPE(1, 1, 2, 1, 2), 1, 2, 3, 4));
    EXPECT_SHAPE(p.y, "[1, 1, 1, 1, 2]");
    EXPECT_VALUES(p.y, 1e-5, 31, 42);
}

DEVICE_TEST(a_transposed_convolution_adds_overlaps_and_pads_at_the_far_end) {
    fv_layer *layer =
        fv_conv_transpose2d(1, 1, 0, "kernel_size=[1, 3], stride=2, output_padding=[0, 1]");
    PASS(p, WITH_WEIGHT(WITH_WEIGHT(layer, "weight", 1, 2, 3), "bias", 100), NULL,
         FLOATS(FV_SHAPE(1, 1, 1, 2), 1, 10));
    EXPECT_VALUES(p.y, 1e-5, 101, 102, 113, 120, 130, 100);
    EXPECT_VALUES(p.dx[0], 1e-5, 6, 6);
    EXPECT_VALUES(pass_gradient(&p, "weight"), 1e-5, 11, 11, 11);
    EXPECT_VALUES(pass_gradient(&p, "bias"), 1e-5, 6);
}

static double largest_of(fv_layer *layer, const char *name) {
    double values[512], largest = 0;
    const fv_tensor *tensor = fv_parameter_tensor(weight_of(layer, name));
    if (!EXPECT_OK(fv_tensor_read(tensor, FV_F64, values, FV_LENGTH(values)))) return NAN;
    for (int64_t i = 0; i < fv_tensor_count(tensor); i++) largest = fmax(largest, fabs(values[i]));
    return largest;
}

TEST(a_transposed_convolution_starts_by_its_outputs_as_in_pytorch) {
    FV_SCOPED fv_layer *layer = fv_conv_transpose2d(4, 50, 2, "groups=2");
    REQUIRE_OK(fv_initialize(layer, 1));
    EXPECT_SHAPE(fv_parameter_tensor(weight_of(layer, "weight")), "[4, 25, 2, 2]");
    EXPECT_SHAPE(fv_parameter_tensor(weight_of(layer, "bias")), "[50]");
    EXPECT_NEAR(largest_of(layer, "weight"), 0.095, 0.005); /* just under 1 / sqrt(25 * 2 * 2) */
    EXPECT_NEAR(largest_of(layer, "bias"), 0.095, 0.005);
}

TEST(sizes_must_suit_the_number_of_axes) {
    EXPECT_NULL(fv_conv1d(1, 1, 3, "stride=[1, 2]"), FV_ERROR_OPTION,
                "stride must be one number or a list of 1, got [1, 2]");
    EXPECT_NULL(fv_conv3d(1, 1, 0, "kernel_size=[3, 3]"), FV_ERROR_OPTION,
                "kernel_size must be one number or a list of 3");
    EXPECT_FAILS(FITS(fv_conv1d(1, 1, 1, NULL), FV_SHAPE(1, 1, 0)), FV_ERROR_SHAPE,
                 "expected sequences [N, C, L], got shape [1, 1, 0]");
    EXPECT_FAILS(FITS(fv_conv3d(1, 1, 1, NULL), FV_SHAPE(1, 1, 2, 2)), FV_ERROR_SHAPE,
                 "expected volumes [N, C, D, H, W]");
}

TEST(a_transposed_convolution_that_cannot_be_is_refused) {
    EXPECT_NULL(fv_conv_transpose2d(1, 1, 3, "padding=same"), FV_ERROR_OPTION,
                "a list of up to 8, got same");
    EXPECT_NULL(fv_conv_transpose2d(1, 1, 3, "stride=2, output_padding=2"), FV_ERROR_OPTION,
                "output_padding 2 must be less than stride 2 or dilation 1");
    EXPECT_FAILS(FITS(fv_conv_transpose2d(1, 1, 1, "padding=1"), FV_SHAPE(1, 1, 3, 2)),
                 FV_ERROR_SHAPE, "padding 1 leaves no output for axis 3");
    EXPECT_FAILS(FITS(fv_conv_transpose2d(2, 1, 1, NULL), FV_SHAPE(1, 1, 3, 2)), FV_ERROR_SHAPE,
                 "expected 2 input channels");
    EXPECT_FAILS(FITS(fv_conv_transpose2d(1, 1, 1, "stride=65535"), FV_SHAPE(1, 1, 1, 1LL << 55)),
                 FV_ERROR_SHAPE, "too many elements");
}

TEST(a_convolution_that_cannot_be_is_refused) {
    EXPECT_NULL(fv_conv2d(4, 6, 3, "groups=4"), FV_ERROR_OPTION, "groups 4 must divide");
    EXPECT_NULL(fv_conv2d(0, 6, 3, NULL), FV_ERROR_OPTION, "in_channels must be in");
    EXPECT_NULL(fv_conv2d(INT32_MAX, INT32_MAX, INT32_MAX, NULL), FV_ERROR_SHAPE,
                "too many elements");
    EXPECT_FAILS(FITS(fv_conv2d(1, 1, 3, "dilation=2"), FV_SHAPE(1, 1, 4, 9)), FV_ERROR_SHAPE,
                 "reaches over 5 pixels, more than axis 2 of shape [1, 1, 4, 9]");
    EXPECT_FAILS(FITS(fv_conv2d(1, 1, 3, NULL), FV_SHAPE(1, 28, 28)), FV_ERROR_SHAPE,
                 "expected images [N, C, H, W], got shape [1, 28, 28]");
}
