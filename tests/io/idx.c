/* IDX files, and data sets from them and from tensor files. */
#include "files.h"

#include "refcount/buffer.h"

#include <sys/stat.h>
#include <zlib.h>

#define BYTES(text) text, sizeof(text) - 1
#define IMAGES "\0\0\x08\3\0\0\0\2\0\0\0\1\0\0\0\3\0\x33\xff\1\2\3"
#define LABELS "\0\0\x08\1\0\0\0\2\7\x09"

/* With the mode "ab", adds a member to the file. */
static const char *put_gzip(const char *path, const char *mode, const void *bytes, size_t size) {
    gzFile file = gzopen(path, mode);
    bool written = file && gzwrite(file, bytes, (unsigned)size) == (int)size;
    EXPECT(gzclose(file) == Z_OK && written);
    return path;
}

static void expect_loads(const char *bytes, size_t size, fv_tensor *taken) {
    FV_SCOPED fv_tensor *expected = taken;
    FV_SCOPED fv_tensor *plain = fv_idx_load(put_bytes(test_path("plain"), bytes, size));
    FV_SCOPED fv_tensor *packed = fv_idx_load(put_gzip(test_path("packed"), "wb", bytes, size));
    EXPECT(bits_equal(plain, expected));
    EXPECT(bits_equal(packed, expected));
}

TEST(every_idx_type_loads_gzipped_or_not) {
    expect_loads(BYTES(IMAGES), TENSOR(FV_U8, FV_SHAPE(2, 1, 3), 0, 51, 255, 1, 2, 3));
    expect_loads(BYTES("\0\0\x09\1\0\0\0\2\x80\x7f"), TENSOR(FV_I32, FV_SHAPE(2), -128, 127));
    expect_loads(BYTES("\0\0\x0b\1\0\0\0\2\xff\xfe\1\2"), TENSOR(FV_I32, FV_SHAPE(2), -2, 258));
    expect_loads(BYTES("\0\0\x0c\1\0\0\0\1\xff\0\0\1"), TENSOR(FV_I32, FV_SHAPE(1), -16777215));
    expect_loads(BYTES("\0\0\x0d\0\xbf\xc0\0\0"), TENSOR(FV_F32, fv_shape_of(NULL, 0), -1.5));
    expect_loads(BYTES("\0\0\x0e\1\0\0\0\1\x3f\xb9\x99\x99\x99\x99\x99\x9a"),
                 TENSOR(FV_F64, FV_SHAPE(1), 0.1));
    expect_loads(BYTES("\0\0\x08\2\0\0\0\0\0\0\1\0"), fv_tensor_new(FV_U8, FV_SHAPE(0, 256), NULL));
}

TEST(large_files_load_whether_they_compress_well_or_badly) {
    enum { COUNT = 1 << 18 };
    static char bytes[8 + COUNT] = "\0\0\x08\1\0\4\0\0";
    memset(bytes + 8, 0, COUNT);
    expect_loads(bytes, sizeof bytes, fv_tensor_new(FV_U8, FV_SHAPE(COUNT), NULL));
    uint64_t state = 6;
    for (int i = 0; i < COUNT; i++) bytes[8 + i] = (char)next_random_bits(&state);
    expect_loads(bytes, sizeof bytes, fv_tensor_new(FV_U8, FV_SHAPE(COUNT), bytes + 8));
}

TEST(a_gzip_file_may_have_several_members) {
    const char *path = put_gzip(test_path("two.gz"), "wb", LABELS, 6);
    FV_SCOPED fv_tensor *labels = fv_idx_load(put_gzip(path, "ab", &LABELS[6], 4));
    EXPECT_VALUES(labels, 0, 7, 9);
}

static void expect_refused(const char *bytes, size_t size, const char *words) {
    EXPECT_NULL(fv_idx_load(put_bytes(test_path("bad"), bytes, size)), FV_ERROR_FORMAT, words);
    EXPECT_NULL(fv_idx_load(put_gzip(test_path("bad"), "wb", bytes, size)), FV_ERROR_FORMAT, words);
}

TEST(each_fault_in_an_idx_file_is_named) {
    expect_refused(BYTES("label,pixel"), "bad\": it is not an IDX file");
    expect_refused(BYTES("\0\0\x0a\0\0"), "unknown IDX type 0x0a");
    expect_refused(BYTES("\0\0\x08\x09"), "it has 9 dimensions");
    expect_refused(BYTES("\0\0\x08\2\xff\xff\xff\xff\xff\xff\xff\xff"), "too many elements");
    expect_refused(BYTES("\0\0\x0e\2\xff\xff\xff\xff\0\1\0\0"), "shape [4294967295, 65536]");
    expect_refused(BYTES(LABELS "\1"), "too long");
    EXPECT_NULL(fv_idx_load(test_path("none")), FV_ERROR_IO, "none\": cannot open");
}

TEST(every_truncation_of_an_idx_file_is_called_one) {
    for (size_t size = 0; size < sizeof IMAGES - 1; size++)
        expect_refused(IMAGES, size, "truncated");
    const char *path = put_gzip(test_path("cut.gz"), "wb", BYTES(IMAGES));
    FV_SCOPED fv_buffer *whole = bytes_of_file(path);
    REQUIRE(whole);
    for (size_t size = 0; size < whole->size; size++)
        EXPECT_NULL(fv_idx_load(put_bytes(path, whole->data, size)), FV_ERROR_FORMAT, "truncated");
}

TEST(damaged_gzip_data_is_an_error) {
    enum { GZIP_HEADER = 10 }; /* no checksum covers it */
    const char *path = put_gzip(test_path("damaged.gz"), "wb0", BYTES(IMAGES));
    FV_SCOPED fv_buffer *file = bytes_of_file(path);
    REQUIRE(file);
    for (size_t at = GZIP_HEADER; at < file->size; at++) {
        file->data[at] ^= 1;
        EXPECT_NULL(fv_idx_load(put_bytes(path, file->data, file->size)), FV_ERROR_FORMAT,
                    at + 14 < file->size ? "damaged.gz" : "its gzip data is corrupt");
        file->data[at] ^= 1;
    }
    fv_buffer_print(file, "more");
    EXPECT_NULL(fv_idx_load(put_bytes(path, file->data, file->size)), FV_ERROR_FORMAT, "corrupt");
}

TEST(a_folder_gives_scaled_images_and_labels) {
    put_gzip(test_path("train-images-idx3-ubyte.gz"), "wb", BYTES(IMAGES));
    put_bytes(test_path("train-labels-idx1-ubyte"), BYTES(LABELS));
    put_bytes(test_path("t10k-images.idx3-ubyte"), BYTES("\0\0\x08\3\0\0\0\1\0\0\0\1\0\0\0\1\xff"));
    put_gzip(test_path("test-labels.idx1-ubyte.gz"), "wb", BYTES("\0\0\x08\1\0\0\0\1\4"));
    FV_SCOPED fv_data *train = fv_data_load(test_path(""), NULL);
    FV_SCOPED fv_data *test = fv_data_load(test_path("."), "split=test");
    FV_SCOPED fv_tensor *images =
        TENSOR(FV_F32, FV_SHAPE(2, 1, 1, 3), 0, 0.2, 1, 1 / 255.0, 2 / 255.0, 3 / 255.0);
    FV_SCOPED fv_tensor *labels = TENSOR(FV_I64, FV_SHAPE(2), 7, 9);
    EXPECT(bits_equal(fv_data_tensor(train, 0), images));
    EXPECT(bits_equal(fv_data_tensor(train, 1), labels));
    EXPECT_VALUES(fv_data_tensor(test, 0), 0, 1);
    EXPECT_VALUES(fv_data_tensor(test, 1), 0, 4);
}

/* Two images, whose labels are `label` and 9. */
static void put_split(const char *stem, char separator, char label) {
    char name[64], labels[] = LABELS;
    labels[8] = label;
    snprintf(name, sizeof name, "%s%cimages%cidx3-ubyte.gz", stem, separator, separator);
    put_gzip(test_path(name), "wb", BYTES(IMAGES));
    snprintf(name, sizeof name, "%s%clabels%cidx1-ubyte", stem, separator, separator);
    put_bytes(test_path(name), BYTES(labels));
}

static void expect_first_label(const char *name, const char *options, double label) {
    FV_SCOPED fv_data *data = fv_data_load(test_path(name), options);
    REQUIRE(data);
    EXPECT_VALUES(fv_data_tensor(data, 1), 0, label, 9);
}

TEST(the_names_in_a_folder_may_have_a_prefix) {
    put_split("emnist-digits-train", '-', 1);
    put_split("emnist-digits-test", '_', 2);
    put_split("._emnist-digits-train", '-', 3);
    put_split("latest", '-', 4);
    put_gzip(test_path("emnist-digits-train-labels-idx1-ubyte.gz"), "wb", BYTES(LABELS));
    REQUIRE(mkdir(test_path("train-images-idx3-ubyte"), 0700) == 0);
    expect_first_label("", NULL, 1);
    expect_first_label(".", "split=test", 2);
}

TEST(a_file_picks_one_of_a_folders_data_sets) {
    const char *digits = "digits-train-images-idx3-ubyte.gz";
    put_split("digits-train", '-', 1);
    put_split("digits-test", '-', 2);
    put_split("letters-train", '-', 3);
    EXPECT_NULL(fv_data_load(test_path(""), NULL), FV_ERROR_FORMAT, "several data sets");
    EXPECT(strstr(fv_error(), "digits-*") && strstr(fv_error(), "letters-*"));
    put_split("train", '-', 4);
    expect_first_label("", NULL, 4);
    expect_first_label(digits, NULL, 1);
    expect_first_label(digits, "split=test", 2);
    expect_first_label("letters-train-labels-idx1-ubyte", NULL, 3);
    EXPECT_NULL(fv_data_load(test_path("letters-train-labels-idx1-ubyte"), "split=test"),
                FV_ERROR_IO, "no file letters-t10k-labels-idx1-ubyte");
    EXPECT_NULL(fv_data_load(test_path("digits-test-labels-idx1-ubyte"), NULL), FV_ERROR_FORMAT,
                "it is of the test split");
}

TEST(each_fault_in_a_folder_is_named) {
    const char *folder = test_path(""), *images = test_path("train-images-idx3-ubyte");
    EXPECT_NULL(fv_data_load(folder, "split=test"), FV_ERROR_IO, "no file t10k-labels-idx1-ubyte");
    EXPECT_NULL(fv_data_load(folder, "split=tset"), FV_ERROR_OPTION, "did you mean \"test\"");
    put_bytes(test_path("train-labels-idx1-ubyte"), BYTES("\0\0\x08\1\0\0\0\1\4"));
    EXPECT_NULL(fv_data_load(folder, NULL), FV_ERROR_IO, "no file train-images-idx3-ubyte");
    put_bytes(images, BYTES(LABELS));
    EXPECT_NULL(fv_data_load(folder, NULL), FV_ERROR_SHAPE,
                "ubyte\": expected images of shape [N, H, W], got [2]");
    put_bytes(images, BYTES(IMAGES));
    EXPECT_NULL(fv_data_load(folder, NULL), FV_ERROR_SHAPE, "first dimension");
    EXPECT_NULL(fv_data_load(test_path("none"), NULL), FV_ERROR_IO, "none\": cannot open");
}

/* Tensor `i` of the file holds the one value `i`. */
static fv_data *data_from(const char *options, const char *const *names, int count) {
    FV_SCOPED fv_dict *tensors = fv_dict_new();
    for (int i = 0; i < count; i++) {
        FV_SCOPED fv_tensor *tensor = TENSOR(FV_F32, FV_SHAPE(1), i);
        EXPECT_OK(fv_dict_put(tensors, names[i], tensor));
    }
    const char *path = test_path("data.safetensors");
    return fv_tensors_save(tensors, path) == FV_OK ? fv_data_load(path, options) : NULL;
}

#define DATA(options, ...) data_from(options, FV_LIST(const char *, __VA_ARGS__))

TEST(a_tensor_file_gives_its_inputs_in_order_and_then_its_target) {
    FV_SCOPED fv_data *data = DATA(NULL, "target", "input.1", "other", "input.0");
    EXPECT_VALUES(fv_data_tensor(data, 0), 0, 3);
    EXPECT_VALUES(fv_data_tensor(data, 1), 0, 1);
    EXPECT_VALUES(fv_data_tensor(data, 2), 0, 0);
    EXPECT_NULL(DATA(NULL, "input.0"), FV_ERROR_FORMAT, "tensors\": it has no tensor \"target\"");
    EXPECT_NULL(DATA(NULL, "input", "target"), FV_ERROR_FORMAT, "no tensor \"input.0\"");
    EXPECT_NULL(DATA(NULL, "input.0", "input.2", "target"), FV_ERROR_FORMAT, "\"input.1\"");
    EXPECT_NULL(DATA("split=test", "input.0", "target"), FV_ERROR_OPTION, "no test split");
}

static const char *job_folder;

static fv_status load_folder(void) {
    FV_SCOPED fv_data *data = fv_data_load(job_folder, NULL);
    return data ? FV_OK : fv_error_code();
}

TEST(loading_a_folder_survives_allocation_failures) {
    put_gzip(test_path("train-images-idx3-ubyte.gz"), "wb", BYTES(IMAGES));
    put_bytes(test_path("train-labels-idx1-ubyte"), BYTES(LABELS));
    job_folder = test_path("");
    EXPECT_SURVIVES_ALLOCATION_FAILURES(load_folder);
}
