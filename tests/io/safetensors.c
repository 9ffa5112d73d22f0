#include "files.h"

#include "core/tensor.h"

/* Writes a file with this header and `data_size` zeros. */
static const char *put_file(const char *path, const char *header, size_t data_size) {
    char bytes[512] = "";
    uint64_t length = (uint64_t)snprintf(bytes + 8, sizeof bytes - 8, "%s", header);
    memcpy(bytes, &length, sizeof length);
    return put_bytes(path, bytes, 8 + length + data_size);
}

static fv_status put_taken(fv_dict *dict, const char *name, fv_tensor *tensor) {
    FV_SCOPED fv_tensor *held = tensor;
    return fv_dict_put(dict, name, held);
}

TEST(the_widest_elements_come_first_so_that_all_are_aligned) {
    FV_SCOPED fv_dict *tensors = fv_dict_new();
    REQUIRE_OK(put_taken(tensors, "a", TENSOR(FV_U8, FV_SHAPE(1), 7)));
    REQUIRE_OK(put_taken(tensors, "b", TENSOR(FV_F32, FV_SHAPE(1), 1)));
    const char *path = test_path("two.safetensors");
    REQUIRE_OK(fv_tensors_save(tensors, path));
    const char expected[] =
        "\x80\0\0\0\0\0\0\0"
        "{\"a\": {\"dtype\": \"U8\", \"shape\": [1], \"data_offsets\": [4, 5]}, "
        "\"b\": {\"dtype\": \"F32\", \"shape\": [1], \"data_offsets\": [0, 4]}}"
        "       \0\0\x80\x3f\x07";
    FV_SCOPED fv_buffer *file = bytes_of_file(path);
    REQUIRE(fv_buffer_size(file) == sizeof expected - 1);
    EXPECT(memcmp(fv_buffer_data(file), expected, sizeof expected - 1) == 0);
}

static fv_tensor *random_tensor(fv_dtype dtype, uint64_t *state) {
    fv_shape shape = {.rank = (int)(next_random_bits(state) % 4)};
    for (int i = 0; i < shape.rank; i++) shape.dims[i] = (int64_t)(next_random_bits(state) % 5);
    uint64_t bits[4 * 4 * 4];
    for (int i = 0; i < FV_LENGTH(bits); i++) bits[i] = next_random_bits(state);
    return fv_tensor_new(dtype, shape, bits);
}

DEVICE_TEST(tensors_of_any_type_shape_and_strides_survive_in_order) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_dict *tensors = fv_dict_new();
    uint64_t state = 5;
    for (int i = 0; i < 70; i++) {
        FV_SCOPED fv_tensor *made = random_tensor(i % FV_DTYPE_COUNT, &state);
        REQUIRE(made);
        FV_SCOPED fv_tensor *tensor = fv_tensor_to(ctx, made, made->dtype);
        if (made->shape.rank > 1 && made->shape.dims[1] > 1)
            fv_replace(&tensor, fv_tensor_narrow(tensor, 1, 1, made->shape.dims[1] - 1));
        char name[32];
        snprintf(name, sizeof name, "\"%d\"\n\xc3\xa9", 100 - i);
        REQUIRE_OK(fv_dict_put(tensors, i ? name : "comment", tensor));
    }
    const char *path = test_path("many.safetensors");
    REQUIRE_OK(fv_tensors_save(tensors, path));
    FV_SCOPED fv_dict *loaded = fv_tensors_load(path);
    REQUIRE(fv_dict_count(loaded) == fv_dict_count(tensors));
    for (int64_t i = 0; i < fv_dict_count(tensors); i++) {
        const char *name = fv_dict_name(tensors, i);
        EXPECT(strcmp(fv_dict_name(loaded, i), name) == 0);
        EXPECT(bits_equal(fv_dict_tensor(loaded, name), fv_dict_tensor(tensors, name)));
    }
}

TEST(an_empty_dictionary_survives) {
    FV_SCOPED fv_dict *none = fv_dict_new();
    const char *path = test_path("none.safetensors");
    REQUIRE_OK(fv_tensors_save(none, path));
    FV_SCOPED fv_dict *loaded = fv_tensors_load(path);
    EXPECT(loaded && fv_dict_count(loaded) == 0);
}

TEST(what_the_format_cannot_hold_is_refused) {
    FV_SCOPED fv_dict *reserved = fv_dict_new();
    FV_SCOPED fv_dict *mixed = fv_dict_new();
    REQUIRE_OK(put_taken(reserved, "__metadata__", TENSOR(FV_U8, FV_SHAPE(1), 7)));
    REQUIRE_OK(fv_dict_put(mixed, "inner", reserved));
    const char *path = test_path("refused.safetensors");
    EXPECT_FAILS(fv_tensors_save(reserved, path), FV_ERROR_ARGUMENT, "reserves the name");
    EXPECT_FAILS(fv_tensors_save(mixed, path), FV_ERROR_ARGUMENT, "inner");
    FV_SCOPED fv_dict *latin = fv_dict_new();
    REQUIRE_OK(put_taken(latin, "caf\xe9", TENSOR(FV_U8, FV_SHAPE(1), 7)));
    EXPECT_FAILS(fv_tensors_save(latin, path), FV_ERROR_FORMAT, "the byte 0xe9 is not UTF-8");
    EXPECT_FAILS(fv_tensors_save(NULL, path), FV_ERROR_ARGUMENT, "`tensors` is NULL");
    EXPECT(count_test_files() == 0);
}

#define ENTRY(name, dtype, shape, offsets)                                                         \
    "\"" name "\": {\"dtype\": \"" dtype "\", \"shape\": " shape ", \"data_offsets\": " offsets "}"

static const struct {
    const char *header;
    size_t data_size;
    const char *words;
} bad_files[] = {
    {"[]", 0, "it is not a safetensors file"},
    {"{\"a\": }", 0, "its header: invalid JSON"},
    {"{" ENTRY("\xe9", "U8", "[1]", "[0, 1]") "}", 1, "0xe9 is not UTF-8"},
    {"{\"a\": 1}", 0, "tensor \"a\": expected an object"},
    {"{" ENTRY("a", "F8_E4M3", "[1]", "[0, 1]") "}", 1, "unknown dtype \"F8_E4M3\""},
    {"{" ENTRY("a", "U8", "[1,1,1,1,1,1,1,1,1]", "[0, 1]") "}", 1, "up to 8 sizes"},
    {"{" ENTRY("a", "U8", "[4294967296, 4294967296]", "[0, 0]") "}", 0, "too many elements"},
    {"{" ENTRY("a", "U8", "[1]", "[1]") "}", 1, "data_offsets must be"},
    {"{" ENTRY("a", "U8", "[1]", "[-1, 0]") "}", 1, "data_offsets must be"},
    {"{" ENTRY("a", "U8", "[1]", "[1, 0]") "}", 1, "data_offsets must be"},
    {"{" ENTRY("a", "F32", "[2]", "[0, 4]") "}", 4, "takes 8 bytes, but its data_offsets span 4"},
    {"{" ENTRY("a", "U8", "[1e15]", "[0, 1e15]") "}", 2,
     "truncated: its header promises 1000000000000000 bytes of data, but it holds 2"},
    {"{" ENTRY("a", "U8", "[2]", "[0, 2]") "}", 3, "too long"},
    {"{" ENTRY("a", "U8", "[2]", "[1, 3]") "}", 3, "gap of 1 bytes before the tensor \"a\""},
    {"{" ENTRY("a", "U8", "[2]", "[1, 3]") ", " ENTRY("b", "U8", "[2]", "[0, 2]") "}", 3,
     "\"b\" and \"a\" overlap"},
    {"{" ENTRY("a", "U8", "[1]", "[0, 1]") ", " ENTRY("a", "U8", "[1]", "[1, 2]") "}", 2,
     "repeated"},
    {"{" ENTRY("comment", "U8", "[1]", "[0, 1]") ", " ENTRY("comment", "U8", "[1]", "[1, 2]") "}",
     2, "repeated"},
};

TEST(each_fault_in_a_tensor_file_is_named) {
    const char *path = test_path("bad.safetensors");
    for (int i = 0; i < FV_LENGTH(bad_files); i++) {
        put_file(path, bad_files[i].header, bad_files[i].data_size);
        EXPECT_NULL(fv_tensors_load(path), FV_ERROR_FORMAT, bad_files[i].words);
        EXPECT(strstr(fv_error(), path));
    }
    put_bytes(path, "\xff\xff\xff\xff\xff\xff\xff\0{}", 10);
    EXPECT_NULL(fv_load(path, NULL), FV_ERROR_FORMAT,
                "promises a header of 72057594037927935 bytes, but holds 2");
    put_bytes(path, "PK\3\4\0\0\10\10\0\0", 10);
    EXPECT_NULL(fv_load(path, NULL), FV_ERROR_FORMAT, "a ZIP archive");
    put_bytes(path, "\xff\xfe\0\0{\0\0\0}\0\0\0", 12);
    EXPECT_NULL(fv_load(path, NULL), FV_ERROR_FORMAT, "it is text in UTF-16 or UTF-32");
    put_bytes(path, "\x93NUMPY\1\0v\0{", 11);
    EXPECT_NULL(fv_tensors_load(path), FV_ERROR_FORMAT, "safetensors file: it is a NumPy array");
    EXPECT_NULL(fv_tensors_load(FROZEN("model_v1.json")), FV_ERROR_FORMAT, "not a safetensors");
}

#define MODEL(members) "{\"__metadata__\": {\"fovea\": \"{\\\"fovea\\\": " members "}\"}}"

TEST(the_model_in_the_metadata_is_checked) {
    const char *path = test_path("model.safetensors");
    EXPECT_NULL(fv_load(FROZEN("tensors.safetensors"), NULL), FV_ERROR_FORMAT, "but no model");
    EXPECT_NULL(fv_load(put_file(path, MODEL(""), 0), NULL), FV_ERROR_FORMAT,
                "the model in its metadata: invalid JSON");
    EXPECT_NULL(fv_load(put_file(path, MODEL("3"), 0), NULL), FV_ERROR_FORMAT, "version 3");
    EXPECT_NULL(fv_load(put_file(path, MODEL("1, \\\"weights\\\": {}"), 0), NULL), FV_ERROR_FORMAT,
                "may not have `weights`");
    put_file(path,
             MODEL("1, \\\"type\\\": \\\"dense\\\", \\\"in_features\\\": 1, "
                   "\\\"out_features\\\": 1"),
             0);
    FV_SCOPED fv_layer *without_weights = fv_load(path, NULL);
    FV_SCOPED fv_layer *fresh = fv_dense(1, 1, NULL);
    EXPECT(weights_equal(without_weights, fresh));
}
