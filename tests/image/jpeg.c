#include "core/tensor.h"
#include "image/pictures.h"

#ifdef FOVEA_JPEG

#include <jpeglib.h>
#include <stdlib.h>
#include <unistd.h>

enum { HEIGHT = 10, WIDTH = 19 };

/* Returns a new file of one colour, or for NULL of noise. */
static fv_buffer *jpeg_of(J_COLOR_SPACE space, int components, const uint8_t *colour,
                          bool progressive) {
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    unsigned char *bytes = NULL, row[4 * WIDTH];
    unsigned long size = 0;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &bytes, &size);
    jpeg.image_height = HEIGHT;
    jpeg.image_width = WIDTH;
    jpeg.input_components = components;
    jpeg.in_color_space = space;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, colour ? 100 : 30, TRUE);
    jpeg.optimize_coding = TRUE;
    if (progressive) jpeg_simple_progression(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    for (uint64_t state = 1; jpeg.next_scanline < HEIGHT;) {
        for (int i = 0; i < components * WIDTH; i++)
            row[i] = colour ? colour[i % components] : (uint8_t)next_random_bits(&state);
        jpeg_write_scanlines(&jpeg, (JSAMPROW[]){row}, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    fv_buffer *file = fv_buffer_new();
    fv_buffer_append(file, bytes, size);
    free(bytes);
    return file;
}

static void expect_colour(fv_buffer *taken, double red, double green, double blue) {
    FV_SCOPED fv_buffer *file = taken;
    FV_SCOPED fv_tensor *whole = image_of(file, NULL);
    FV_SCOPED fv_tensor *mean = image_of(file, "resize=[1, 1]");
    EXPECT_SHAPE(whole, "[1, 3, 10, 19]");
    EXPECT_VALUES(mean, 1.5 / 255, red / 255, green / 255, blue / 255);
}

TEST(every_kind_of_jpeg_becomes_rgb) {
    const uint8_t colour[] = {200, 100, 50, 102};
    expect_colour(jpeg_of(JCS_RGB, 3, colour, false), 200, 100, 50);
    expect_colour(jpeg_of(JCS_RGB, 3, colour, true), 200, 100, 50);
    expect_colour(jpeg_of(JCS_GRAYSCALE, 1, colour, false), 200, 200, 200);
    expect_colour(jpeg_of(JCS_CMYK, 4, colour, false), 80, 40, 20);
    FV_SCOPED fv_buffer *odd = jpeg_of(JCS_UNKNOWN, 2, colour, false);
    EXPECT_NULL(image_of(odd, NULL), FV_ERROR_FORMAT, "it has 2 components");
}

/* The EXIF comes after another segment of its marker, and is cut to `size` bytes. */
static fv_buffer *with_exif(const fv_buffer *plain, const fv_buffer *exif, size_t size) {
    fv_buffer *file = fv_buffer_new();
    fv_buffer_append(file, "\xff\xd8\xff\xe1\0\5xmp\xff\xff\xe1\0", 13);
    fv_buffer_append(file, &(uint8_t){8 + size}, 1);
    fv_buffer_append(file, "Exif\0", 6);
    fv_buffer_append(file, exif->data, size);
    fv_buffer_append(file, plain->data + 2, plain->size - 2);
    return file;
}

TEST(a_jpeg_is_turned_upright_unless_its_exif_is_damaged) {
    FV_SCOPED fv_buffer *plain = jpeg_of(JCS_RGB, 3, NULL, false);
    FV_SCOPED fv_buffer *exif = exif_of(5, false); /* which transposes */
    FV_SCOPED fv_tensor *stored = image_of(plain, NULL);
    FV_SCOPED fv_tensor *transposed = fv_tensor_transposed(stored);
    for (size_t size = 0; size <= exif->size; size++) {
        FV_SCOPED fv_buffer *file = with_exif(plain, exif, size);
        FV_SCOPED fv_tensor *image = image_of(file, NULL);
        EXPECT_CLOSE(image, size >= exif->size - 2 ? transposed : stored, 0);
    }
}

static char *marker_in(const fv_buffer *file, char code) {
    char *at = file->data;
    while (at[0] != '\xff' || at[1] != code) at++;
    return at;
}

TEST(a_jpeg_that_would_cost_too_much_is_refused) {
    FV_SCOPED fv_buffer *file = jpeg_of(JCS_GRAYSCALE, 1, NULL, true);
    FV_SCOPED fv_buffer *endless = fv_buffer_new();
    const char *scan = marker_in(file, '\xda');
    size_t length = 2; /* of the first scan, up to the table that follows it */
    while (scan[length] != '\xff' || scan[length + 1] == 0) length++;
    fv_buffer_append(endless, file->data, (size_t)(scan - file->data));
    for (int i = 0; i < 600; i++) {
        fv_buffer_append(endless, scan, length);
        endless->data[endless->size - length + 9] = 0; /* at full precision, so that it may recur */
    }
    EXPECT_NULL(image_of(endless, NULL), FV_ERROR_FORMAT, "more than 500 scans");
    memset(marker_in(file, '\xc2') + 5, 0xf0, 4);
    EXPECT_NULL(image_of(file, NULL), FV_ERROR_FORMAT, "[61680, 61680] is more than max_pixels");
}

/* The number of outcomes that were neither an image nor FV_ERROR_FORMAT, or an image from a
 * part. */
static int count_misread(fv_buffer *file) {
    int misread = 0;
    for (size_t i = 0; i < file->size - 2; i++) {
        FV_SCOPED fv_tensor *cut = fv_image_load_memory(file->data, i, NULL);
        misread += cut || fv_error_code() != FV_ERROR_FORMAT;
        file->data[i] ^= 0x55;
        FV_SCOPED fv_tensor *changed = image_of(file, "max_pixels=10000");
        misread += !changed && fv_error_code() != FV_ERROR_FORMAT;
        file->data[i] ^= 0x55;
    }
    return misread;
}

TEST(a_damaged_jpeg_is_an_error_and_nothing_is_printed) {
    FV_SCOPED fv_buffer *plain = jpeg_of(JCS_RGB, 3, NULL, false);
    FV_SCOPED fv_buffer *progressive = jpeg_of(JCS_RGB, 3, NULL, true);
    FILE *log = fopen(test_path("log"), "w");
    REQUIRE(log);
    int terminal = dup(STDERR_FILENO);
    dup2(fileno(log), STDERR_FILENO);
    int misread = count_misread(plain) + count_misread(progressive);
    dup2(terminal, STDERR_FILENO);
    close(terminal);
    EXPECT(misread == 0 && lseek(fileno(log), 0, SEEK_END) == 0);
    fclose(log);
}

#else

TEST(a_build_without_libjpeg_names_the_package) {
    EXPECT_NULL(fv_image_load_memory("\xff\xd8\xff", 3, NULL), FV_ERROR_UNSUPPORTED, "libjpeg-dev");
}

#endif
