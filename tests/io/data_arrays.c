#include "core/pass.h"
#include "io/arrays.h"

#include "core/tensor.h"
#include "refcount/buffer.h"

#include <math.h>

/* From x.npy and this target. */
static fv_data *arrays_of(const char *target, const char *meta, const char *options) {
    char all[1024];
    snprintf(all, sizeof all, "target=\"%s\", %s", target, options);
    return fv_data_from_arrays(test_path("x.npy"), meta, all);
}

static void put_four_inputs(void) {
    PUT_FLOATS("x.npy", "(4, 2)", 1, 10, 1, 30, 3, 10, 3, 30);
}

TEST(columns_are_normalised_and_new_arrays_follow_the_meta) {
    put_four_inputs();
    FV_SCOPED fv_data *data = arrays_of(PUT_INTEGERS("y.npy", "(4,)", 10, 2, 2, 10), NULL, "");
    REQUIRE(data);
    EXPECT_VALUES(fv_data_tensor(data, 0), 0, -1, -1, -1, 1, 1, -1, 1, 1);
    EXPECT_VALUES(fv_data_tensor(data, 1), 0, 1, 0, 0, 1);
    const char *meta = fv_data_meta(data);
    EXPECT_TEXT(meta, "{\"layout\": \"stored\", \"features\": [{\"mean\": 2, \"std\": 1}, "
                      "{\"mean\": 20, \"std\": 10}], \"classes\": [\"2\", \"10\"]}");
    FV_SCOPED fv_data *inputs =
        fv_data_from_inputs(PUT_INTEGERS("x.npy", "(1, 2)", 5, 0), meta, "");
    EXPECT_VALUES(fv_data_tensor(inputs, 0), 0, 3, -2);
    FV_SCOPED fv_data *more = arrays_of(PUT_FLOATS("y.npy", "(1,)", 10), meta, "");
    EXPECT_VALUES(fv_data_tensor(more, 1), 0, 1);
    EXPECT_NULL(arrays_of(PUT_FLOATS("y.npy", "(1,)", 7), meta, ""), FV_ERROR_FORMAT,
                "item 0, counting from 0: unknown class \"7\"");
    EXPECT_NULL(fv_data_from_inputs(PUT_FLOATS("x.npy", "(1, 3)", 1, 2, 3), meta, ""),
                FV_ERROR_SHAPE, "trained on 2 columns or channels, but the shape is [1, 3]");
}

TEST(tokens_stay_integers_if_they_are_not_normalised) {
    PUT_INTEGERS("x.npy", "(2, 2)", 5, 6, 7, 8);
    FV_SCOPED fv_data *data =
        arrays_of(PUT_INTEGERS("y.npy", "(2, 2)", 6, 7, 8, 9), NULL, "normalize=false");
    REQUIRE(data);
    EXPECT(fv_data_tensor(data, 0)->dtype == FV_I64 && fv_data_tensor(data, 1)->dtype == FV_I64);
    EXPECT_VALUES(fv_data_tensor(data, 0), 0, 5, 6, 7, 8);
    EXPECT_VALUES(fv_data_tensor(data, 1), 0, 6, 7, 8, 9);
    EXPECT_TEXT(fv_data_meta(data), "{\"layout\": \"stored\", \"features\": []}");
}

TEST(labels_however_they_are_saved_give_the_same_classes) {
    put_four_inputs();
    const char *const targets[] = {
        PUT_INTEGERS("column.npy", "(4, 1)", 1, 0, 0, 1),
        PUT_FLOATS("floats.npy", "(4,)", 1, 0, -0.0F, 1),
        PUT_NPY("truths.npy", "|b1", "(4,)", char, 1, 0, 0, 1),
        PUT_FLOATS("one_hot.npy", "(4, 2)", 0, 1, 1, 0, 1, 0, 0, 1),
        PUT_NPY("bytes.npy", "|S2", "(4,)", char, '1', 0, '0', 0, '0', 0, '1', 0),
        PUT_NPY("text.npy", "<U1", "(4,)", uint32_t, '1', '0', '0', '1')};
    for (int i = 0; i < FV_LENGTH(targets); i++) {
        FV_SCOPED fv_data *data = arrays_of(targets[i], NULL, "");
        REQUIRE(data);
        EXPECT_VALUES(fv_data_tensor(data, 1), 0, 1, 0, 0, 1);
        EXPECT(strstr(fv_data_meta(data), "\"classes\": [\"0\", \"1\"]"));
    }
}

TEST(text_labels_become_utf8) {
    put_four_inputs();
    FV_SCOPED fv_data *data =
        arrays_of(PUT_NPY("y.npy", "<U1", "(4,)", uint32_t, 0x1f427, 0xe9, 0x732b, 'a'), NULL, "");
    REQUIRE(data);
    EXPECT(strstr(fv_data_meta(data), "[\"a\", \"é\", \"猫\", \"🐧\"]"));
    EXPECT_NULL(arrays_of(PUT_NPY("y.npy", "|S1", "(4,)", uint8_t, 'a', 0xe9, 'a', 'a'), NULL, ""),
                FV_ERROR_FORMAT, "not UTF-8");
}

TEST(many_integers_are_classes_only_if_they_could_number_them) {
    int64_t numbered[30], measured[30];
    for (int i = 0; i < 30; i++) measured[i] = 3000 + (numbered[i] = i + 1);
    put_npy("x.npy", "<i8", "(30,)", numbered, sizeof numbered);
    FV_SCOPED fv_data *classes = arrays_of(test_path("x.npy"), NULL, "");
    const char *target = put_npy("y.npy", "<i8", "(30,)", measured, sizeof measured);
    FV_SCOPED fv_data *numbers = arrays_of(target, NULL, "");
    FV_SCOPED fv_data *forced = arrays_of(target, NULL, "task=classification");
    EXPECT(fv_data_class_count(classes) == 30 && fv_data_class_count(forced) == 30);
    EXPECT(numbers && strstr(fv_data_meta(numbers), "\"target\": [{\"mean\": 3015.5,"));
}

TEST(numbers_to_predict_are_normalised_unless_they_may_be_probabilities) {
    put_four_inputs();
    const char *target = PUT_FLOATS("y.npy", "(4, 2)", 100, 0.5F, 100, 1.5F, 300, 0.5F, 300, 1.5F);
    FV_SCOPED fv_data *data = arrays_of(target, NULL, "");
    REQUIRE(data);
    EXPECT_VALUES(fv_data_tensor(data, 1), 0, -1, -1, -1, 1, 1, -1, 1, 1);
    FV_SCOPED fv_data *plain = arrays_of(target, NULL, "normalize=false");
    EXPECT_VALUES(fv_data_tensor(plain, 1), 0, 100, 0.5, 100, 1.5, 300, 0.5, 300, 1.5);
    FV_SCOPED fv_data *more = arrays_of(PUT_INTEGERS("y.npy", "(4, 2)", 0, 1, 0, 1, 0, 1, 400, 2),
                                        fv_data_meta(data), "");
    EXPECT_VALUES(fv_data_tensor(more, 1), 0, -2, 0, -2, 0, -2, 0, 2, 2);
    FV_SCOPED fv_data *chances =
        arrays_of(PUT_INTEGERS("y.npy", "(4,)", 1, 0, 0, 1), NULL, "task=regression");
    EXPECT_VALUES(fv_data_tensor(chances, 1), 0, 1, 0, 0, 1);
    EXPECT_SHAPE(fv_data_tensor(chances, 1), "[4, 1]");
}

TEST(images_get_their_channels_first) {
    uint8_t pixels[5 * 6 * 3];
    for (int i = 0; i < FV_LENGTH(pixels); i++) pixels[i] = (uint8_t)i;
    const char *path = put_npy("x.npy", "|u1", "(1, 5, 6, 3)", pixels, sizeof pixels);
    const char *target = PUT_INTEGERS("y.npy", "(1,)", 0);
    FV_SCOPED fv_data *colour = arrays_of(target, NULL, "normalize=false");
    REQUIRE(colour);
    EXPECT_SHAPE(fv_data_tensor(colour, 0), "[1, 3, 5, 6]");
    const float *planes = fv_tensor_data(fv_data_tensor(colour, 0));
    for (int i = 0; i < FV_LENGTH(pixels); i++) EXPECT(planes[i % 3 * 30 + i / 3] == (float)i);
    FV_SCOPED fv_data *scaled = arrays_of(target, NULL, "");
    EXPECT(scaled && strstr(fv_data_meta(scaled), "\"nhwc\", \"features\": [{\"mean\": 43.5,"));
    FV_SCOPED fv_data *stored = arrays_of(target, NULL, "layout=stored");
    FV_SCOPED fv_data *alike = fv_data_from_inputs(path, fv_data_meta(stored), NULL);
    EXPECT_SHAPE(fv_data_tensor(alike, 0), "[1, 5, 6, 3]");
    EXPECT_NULL(fv_data_from_inputs(path, "{\"input_shape\": [3, 5, 6]}", NULL), FV_ERROR_FORMAT,
                "trained on image files");

    put_npy("x.npy", "|u1", "(1, 9, 10)", pixels, sizeof pixels);
    FV_SCOPED fv_data *grey = arrays_of(target, NULL, "");
    EXPECT_SHAPE(fv_data_tensor(grey, 0), "[1, 1, 9, 10]");
    EXPECT_NULL(fv_data_from_inputs(path, fv_data_meta(colour), NULL), FV_ERROR_SHAPE,
                "expected images [N, H, W, C], got shape [1, 9, 10]");
    put_npy("x.npy", "<f4", "(1, 5, 6)", planes, 30 * sizeof *planes);
    FV_SCOPED fv_data *sequence = arrays_of(target, NULL, "");
    EXPECT_SHAPE(fv_data_tensor(sequence, 0), "[1, 5, 6]");
}

TEST(arrays_that_do_not_make_a_data_set_are_explained) {
    put_four_inputs();
    const char *labels = PUT_INTEGERS("y.npy", "(2,)", 0, 1);
    EXPECT_NULL(arrays_of(labels, NULL, ""), FV_ERROR_SHAPE,
                "the target: it has shape [2], but the input has 4 items");
    EXPECT_NULL(fv_data_from_arrays(test_path("x.npy"), NULL, NULL), FV_ERROR_OPTION,
                "name another .npy file in `target`");
    EXPECT_NULL(arrays_of(test_path("absent.npy"), NULL, ""), FV_ERROR_IO, "absent.npy");
    EXPECT_NULL(arrays_of(labels, "{\"columns\": []}", ""), FV_ERROR_FORMAT, "trained on a table");
    EXPECT_NULL(arrays_of(labels, "{\"layout\": \"hwc\"}", ""), FV_ERROR_OPTION, "layout");
    EXPECT_NULL(arrays_of(labels, NULL, "ignore=a"), FV_ERROR_OPTION, "unknown option");
    EXPECT_NULL(arrays_of(PUT_FLOATS("z.npy", "(4,)", 1, 2, INFINITY, 4), NULL, ""), FV_ERROR_VALUE,
                "the target: item 2, counting from 0, holds inf");
    PUT_FLOATS("x.npy", "(2, 2)", 1, 2, NAN, 4);
    EXPECT_NULL(arrays_of(labels, NULL, ""), FV_ERROR_VALUE,
                "the input: item 1, counting from 0, holds nan");
}

static char options[1024];
static const char *path;

static fv_status read_and_follow(void) {
    FV_SCOPED fv_data *data = fv_data_from_arrays(path, NULL, options);
    FV_SCOPED fv_data *more = data ? fv_data_from_arrays(path, fv_data_meta(data), options) : NULL;
    return more ? FV_OK : fv_failure();
}

TEST(arrays_survive_each_failed_allocation) {
    path = PUT_FLOATS("x.npy", "(2, 1, 2, 2)", 1, 2, 3, 4, 5, 6, 7, 8);
    const char *const targets[] = {PUT_INTEGERS("y.npy", "(2,)", 0, 1),
                                   PUT_FLOATS("z.npy", "(2,)", 0.5F, 7)};
    for (int i = 0; i < FV_LENGTH(targets); i++) {
        snprintf(options, sizeof options, "layout=nhwc, target=\"%s\"", targets[i]);
        EXPECT_SURVIVES_ALLOCATION_FAILURES(read_and_follow);
    }
}

#ifdef FOVEA_ZIP

TEST(an_archive_from_numpy_gives_its_usual_or_named_arrays) {
    FV_SCOPED fv_data *data = fv_data_from_arrays(ARCHIVE_FROM_NUMPY, NULL, NULL);
    REQUIRE(data);
    EXPECT_VALUES(fv_data_tensor(data, 0), 0, -1, -1, -1, 1, 1, -1, 1, 1);
    EXPECT_VALUES(fv_data_tensor(data, 1), 0, 1, 1, 0, 0);
    EXPECT_TEXT(fv_data_class_name(data, 1), "été");
    FV_SCOPED fv_data *test =
        fv_data_from_arrays(ARCHIVE_FROM_NUMPY, fv_data_meta(data), "input=x_test, target=y_test");
    EXPECT_VALUES(fv_data_tensor(test, 0), 0, 2, 0, -2, -2);
    EXPECT_VALUES(fv_data_tensor(test, 1), 0, 0, 1);
}

TEST(an_archive_that_lacks_the_array_or_is_damaged_is_explained) {
    EXPECT_NULL(fv_data_from_arrays(ARCHIVE_FROM_NUMPY, NULL, "input=x_tset"), FV_ERROR_FORMAT,
                "did you mean \"x_test\"");
    FV_SCOPED fv_buffer *file = bytes_of_file(ARCHIVE_FROM_NUMPY);
    REQUIRE(file);
    const char *copy = put_bytes(test_path("a.npz"), file->data, file->size / 2);
    EXPECT_NULL(fv_data_from_arrays(copy, NULL, NULL), FV_ERROR_FORMAT, "a.npz");
    for (size_t at = 0; at + strlen("x_train") <= file->size; at++)
        if (memcmp(file->data + at, "x_train", strlen("x_train")) == 0) file->data[at] = 'w';
    EXPECT_NULL(fv_data_from_arrays(put_bytes(copy, file->data, file->size), NULL, NULL),
                FV_ERROR_OPTION, "name one of its arrays in `input`: w_train, y_train, x_test");
}

#else

TEST(an_archive_without_libzip_names_the_package) {
    EXPECT_NULL(fv_data_from_arrays(ARCHIVE_FROM_NUMPY, NULL, NULL), FV_ERROR_UNSUPPORTED,
                "libzip-dev");
}

#endif
