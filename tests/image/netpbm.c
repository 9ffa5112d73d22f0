#include "core/pass.h"

#include "io/files.h"

#define LOAD(bytes, options) fv_image_load_memory(bytes, sizeof(bytes) - 1, options)

TEST(grey_and_colour_load_from_bytes_and_from_text) {
    FV_SCOPED fv_tensor *grey = LOAD("P5\n# made by hand\n3 1\n255\n\n\x33\xff", "channels=1");
    EXPECT_SHAPE(grey, "[1, 1, 1, 3]");
    EXPECT_VALUES(grey, 1e-7, 10 / 255.0, 0.2, 1);
    FV_SCOPED fv_tensor *text = LOAD("P2\r\n1 2#size\r\n10\r\n  3\t10", "channels=1");
    EXPECT_VALUES(text, 1e-5, 0.3, 1);
    FV_SCOPED fv_tensor *deep = LOAD("P6 1 1 65535 \x80\x01\0\x01\xff\xff", NULL);
    EXPECT_VALUES(deep, 1e-7, 32769 / 65535.0, 1 / 65535.0, 1);
    FV_SCOPED fv_tensor *colour = LOAD("P3 2 1 255 255 0 0 0 51 0\n", NULL);
    EXPECT_VALUES(colour, 1e-7, 1, 0, 0, 0.2, 0, 0);
}

TEST(a_damaged_file_is_explained) {
    EXPECT_NULL(LOAD("P5 2 2 255 abc", NULL), FV_ERROR_FORMAT, "ends too soon");
    EXPECT_NULL(LOAD("P2 2 1 9 1 # 2", NULL), FV_ERROR_FORMAT, "ends too soon");
    EXPECT_NULL(LOAD("P5 10000 10000 255 a", NULL), FV_ERROR_FORMAT, "ends too soon");
    EXPECT_NULL(LOAD("P5 100000 100000 255 a", NULL), FV_ERROR_FORMAT, "max_pixels");
    EXPECT_NULL(LOAD("P5 0 1 255 a", NULL), FV_ERROR_FORMAT, "width");
    EXPECT_NULL(LOAD("P5 1 99999999999999999999999 255 a", NULL), FV_ERROR_FORMAT, "height");
    EXPECT_NULL(LOAD("P5 1 1 65536 ab", NULL), FV_ERROR_FORMAT, "maximum");
    EXPECT_NULL(LOAD("P5 1 1 96 a", NULL), FV_ERROR_FORMAT, "above the image's maximum");
    EXPECT_NULL(LOAD("P2 2 1 9 1 -1", NULL), FV_ERROR_FORMAT, "sample");
    EXPECT_NULL(LOAD("P4 1 1 a", NULL), FV_ERROR_FORMAT, "not a JPEG, PNG, PGM or PPM");
    static const char whole[] = "P6 # c\n2 1 255\nabcdef";
    for (size_t size = 0; size < sizeof whole - 1; size++)
        EXPECT_NULL(fv_image_load_memory(whole, size, NULL), FV_ERROR_FORMAT, "");
}

DEVICE_TEST(a_saved_image_is_rounded_and_clamped) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *host = FLOATS(FV_SHAPE(3, 1, 2), 0.199, 7, -1, NAN, 0.4, 1);
    FV_SCOPED fv_tensor *image = fv_tensor_to(ctx, host, FV_F64),
                        *red = fv_tensor_narrow(image, 0, 0, 1);
    EXPECT_OK(fv_image_save(image, test_path("a.ppm")));
    EXPECT_OK(fv_image_save(red, test_path("a.pgm")));
    FV_SCOPED fv_tensor *colour = fv_image_load(test_path("a.ppm"), NULL);
    FV_SCOPED fv_buffer *grey = bytes_of_file(test_path("a.pgm"));
    EXPECT_VALUES(colour, 1e-7, 0.2, 1, 0, 0, 0.4, 1);
    EXPECT_TEXT(fv_buffer_data(grey), "P5\n2 1\n255\n\x33\xff");
    EXPECT_FAILS(fv_image_save(image, test_path("b.pgm")), FV_ERROR_SHAPE, "[1, H, W]");
    EXPECT_FAILS(fv_image_save(red, test_path("b.ppm")), FV_ERROR_SHAPE, "[3, H, W]");
    EXPECT_FAILS(fv_image_save(image, test_path("b.png")), FV_ERROR_ARGUMENT, ".ppm");
    EXPECT(count_test_files() == 2);
}
