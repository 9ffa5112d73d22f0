/* The layers that crop, fold and tile images. */
#include "core/pass.h"

#include "io/mindseye/models.h"

DEVICE_TEST(an_odd_pixel_comes_and_goes_at_the_far_end) {
    PASS(p, fv_crop_or_pad(0, "size=[2, 2]"), NULL, counting(FV_SHAPE(1, 1, 1, 5)));
    EXPECT_VALUES(p.y, 0, 2, 3, 0, 0);
    EXPECT_VALUES(p.dx[0], 0, 0, 1, 1, 0, 0);
}

TEST(multiples_are_found_above_and_below) {
    static const char *const cases[][2] = {
        {"size=4, mode=next_multiple", "[1, 1, 4, 8]"},
        {"size=4, mode=next_multiple, offset=[-1, 1]", "[1, 1, 3, 9]"},
        {"size=4, mode=previous_multiple", "[1, 1, 4, 4]"},
        {"size=[0, 9], mode=at_least", "[1, 1, 3, 9]"}};
    for (int i = 0; i < FV_LENGTH(cases); i++) {
        PASS(p, fv_crop_or_pad(0, cases[i][0]), NULL, ZEROS(1, 1, 3, 8));
        EXPECT_SHAPE(p.y, cases[i][1]);
    }
}

/* The values are PyTorch's. */
DEVICE_TEST(channels_fill_a_square_row_by_row) {
    PASS(p, fv_pixel_shuffle(2, NULL), NULL, counting(FV_SHAPE(1, 4, 1, 2)));
    EXPECT_VALUES(p.y, 0, 1, 3, 2, 4, 5, 7, 6, 8);
    PASS(back, fv_pixel_unshuffle(2, NULL), NULL, fv_ref(p.y));
    EXPECT_VALUES(back.y, 0, 1, 2, 3, 4, 5, 6, 7, 8);
    EXPECT_FAILS(FITS(fv_pixel_shuffle(2, NULL), FV_SHAPE(1, 6, 2, 2)), FV_ERROR_SHAPE,
                 "a multiple of 4 channels");
    EXPECT_FAILS(FITS(fv_pixel_unshuffle(2, NULL), FV_SHAPE(1, 1, 2, 3)), FV_ERROR_SHAPE,
                 "multiples of 2");
}

DEVICE_TEST(tiles_overlap_and_end_in_zeros) {
    PASS(p, fv_split_tiles(0, "size=[1, 3], stride=[1, 2]"), NULL, counting(FV_SHAPE(2, 1, 1, 4)));
    EXPECT_VALUES(p.y, 0, 1, 2, 3, 5, 6, 7, 3, 4, 0, 7, 8, 0);
    EXPECT_VALUES(p.dx[0], 0, 1, 1, 2, 1, 1, 1, 2, 1);
    EXPECT_FAILS(FITS(fv_join_tiles(2, NULL), FV_SHAPE(3, 1, 2, 2), FV_SHAPE(1, 1, 4, 4)),
                 FV_ERROR_SHAPE, "the 4 tiles");
}

DEVICE_TEST(joining_undoes_splitting) {
    FV_SCOPED fv_tensor *x = counting(FV_SHAPE(2, 3, 4, 6));
    PASS(p, FV_SEQUENTIAL(fv_split_tiles(2, NULL), fv_join_tiles(2, "from=[0, input]")), fv_ref(x),
         fv_ref(x));
    EXPECT_CLOSE(p.y, x, 0);
    EXPECT_CLOSE(p.dx[0], x, 0);
}

DEVICE_TEST(a_filter_bank_divides_by_the_inputs_channels) {
    PASS(two, WITH_WEIGHT(fv_filter_bank(4, 1, "order=by_input"), "weight", 1, 2, 10, 20), NULL,
         counting(FV_SHAPE(1, 2, 1, 1)));
    EXPECT_VALUES(two.y, 0, 21, 42);
    PASS(one, fv_ref(two.layer), NULL, counting(FV_SHAPE(1, 1, 1, 1)));
    EXPECT_VALUES(one.y, 0, 1, 2, 10, 20);
    EXPECT_FAILS(FITS(fv_ref(two.layer), FV_SHAPE(1, 3, 1, 1)), FV_ERROR_SHAPE,
                 "divide its 4 filters");
}
