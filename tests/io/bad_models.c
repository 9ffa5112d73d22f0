/* A damaged model is an error that names the file and the cause. */
#include "files.h"

#define DENSE "{\"fovea\": 1, \"type\": \"dense\", \"in_features\": 2, \"out_features\": 1"
#define WEIGHT(members) DENSE ", \"bias\": false, \"weights\": {\"weight\": {" members "}}}"
#define PAIR(dtype, members) WEIGHT("\"dtype\": \"" dtype "\", \"shape\": [1, 2], " members)

static const struct {
    const char *text;
    fv_status code;
    const char *words;
} bad_models[] = {
    {"", FV_ERROR_FORMAT, "it is empty"},
    {"version 1 of something else", FV_ERROR_FORMAT, "not a JSON object or a safetensors file"},
    {"```json\n" DENSE "}\n```", FV_ERROR_FORMAT, "not a JSON object"}, /* { at byte 8 */
    {"version https://git-lfs.github.com/spec/v1\n", FV_ERROR_FORMAT, "a Git LFS pointer"},
    {"[1, 2]", FV_ERROR_FORMAT, "expected a JSON object"},
    {DENSE "} x", FV_ERROR_FORMAT, "invalid JSON at line 1"},
    {DENSE ", \"in_features\": 3}", FV_ERROR_FORMAT, "\"in_features\" is repeated"},
    {"{\"type\": \"add\"}", FV_ERROR_FORMAT, "lacks \"fovea\": 1"},
    {"{\"fovea\": \"1\", \"type\": \"add\"}", FV_ERROR_FORMAT, "version, 1, got \"1\""},
    {"{\"fovea\": 0, \"type\": \"add\"}", FV_ERROR_FORMAT, "version, 1, got 0"},
    {"{\"fovea\": 2, \"type\": \"new\", \"weights\": 1}", FV_ERROR_FORMAT, "version 2 and needs"},
    {"{\"fovea\": 1, \"type\": \"dens\"}", FV_ERROR_OPTION, "did you mean \"dense\""},
    {DENSE ", \"wieghts\": {}}", FV_ERROR_OPTION, "did you mean \"weights\""},
    {DENSE ", \"meta\": [1]}", FV_ERROR_FORMAT, "meta must be an object"},
    {DENSE ", \"m\\u0065ta\": {}}", FV_ERROR_FORMAT, "spelt with escapes"},
    {DENSE ", \"weights\": []}", FV_ERROR_FORMAT, "weights must be an object"},
    {DENSE ", \"weights\": {}}", FV_ERROR_SHAPE, "missing \"weight\", \"bias\""},
    {DENSE ", \"weights\": {\"bias\": [1]}}", FV_ERROR_FORMAT, "\"bias\": expected an object"},
    {WEIGHT("\"shape\": [1, 2]"), FV_ERROR_FORMAT, "tensor \"weight\": dtype must be"},
    {WEIGHT("\"dtype\": \"F32\""), FV_ERROR_FORMAT, "shape must be a list"},
    {WEIGHT("\"dtype\": \"F32\", \"shape\": [1.5]"), FV_ERROR_FORMAT, "whole numbers, got 1.5"},
    {WEIGHT("\"dtype\": \"F32\", \"shape\": [-1]"), FV_ERROR_FORMAT, "negative size"},
    {WEIGHT("\"dtype\": \"F32\", \"shape\": [1e9, 1e6], \"values\": [1]"), FV_ERROR_FORMAT,
     "takes 1000000000000000 values, got 1"},
    {WEIGHT("\"dtype\": \"F32\", \"shape\": [2], \"values\": [1, 2]"), FV_ERROR_SHAPE,
     "misshapen \"weight\" (expected [1, 2], got [2])"},
    {PAIR("float", "\"values\": [1, 2]"), FV_ERROR_FORMAT, "unknown dtype \"float\"; known: F64, "},
    {PAIR("F32", "\"value\": [1, 2]"), FV_ERROR_OPTION, "did you mean \"values\""},
    {PAIR("F32", "\"comment\": \"\""), FV_ERROR_FORMAT, "either `values`"},
    {PAIR("F32", "\"values\": [1, 2], \"base64\": \"\""), FV_ERROR_FORMAT, "either `values`"},
    {PAIR("F32", "\"values\": [[1, 2]]"), FV_ERROR_FORMAT, "takes 2 values, got 1"},
    {PAIR("F32", "\"values\": [1, \"2\"]"), FV_ERROR_FORMAT, "values[1] must be a finite number"},
    {PAIR("F64", "\"values\": [1e999, 1]"), FV_ERROR_FORMAT, "values[0] must be a finite number"},
    {PAIR("F32", "\"values\": [1, 1e39]"), FV_ERROR_FORMAT, "1e+39, which F32 cannot hold"},
    {PAIR("F16", "\"values\": [65520, 1]"), FV_ERROR_FORMAT, "65520, which F16 cannot hold"},
    {PAIR("I32", "\"values\": [0.5, 1]"), FV_ERROR_FORMAT, "0.5, which I32 cannot hold"},
    {PAIR("F32", "\"base64\": \"AAAA\""), FV_ERROR_FORMAT, "takes 12 characters of base64, got 4"},
    {PAIR("F32", "\"base64\": \"AAAA-AAAgD8=\""), FV_ERROR_FORMAT, "character 5 of its base64"},
    {PAIR("F32", "\"base64\": \"AAAAAAAAgD==\""), FV_ERROR_FORMAT, "character 11 of its base64"},
    {PAIR("F32", "\"base64\": \"AAAAAAAAgD8A\""), FV_ERROR_FORMAT, "should be the padding"},
};

TEST(each_fault_in_a_json_model_is_named) {
    const char *path = test_path("bad.json");
    for (int i = 0; i < FV_LENGTH(bad_models); i++) {
        put_text(path, bad_models[i].text);
        EXPECT_NULL(fv_load(path, NULL), bad_models[i].code, bad_models[i].words);
        EXPECT(strstr(fv_error(), path));
    }
}

TEST(a_long_path_leaves_room_for_the_cause) {
    char path[2000] = "";
    for (size_t i = 0; i + 1 < sizeof path; i++) path[i] = i % 100 == 99 ? '/' : 'a';
    EXPECT_NULL(fv_load(path, NULL), FV_ERROR_IO, "a\": cannot open");
}

static fv_buffer *saved_sample(const char *format) {
    FV_SCOPED fv_layer *layer = FV_SEQUENTIAL(fv_dense(2, 3, "name=fc"), fv_softmax(NULL));
    return fv_layer_set_meta(layer, "{\"a\": \"}\"}") == FV_OK ? fv_save_memory(layer, format)
                                                               : NULL;
}

TEST(every_truncation_is_called_one) {
    const char *path = test_path("cut");
    FV_SCOPED fv_layer *layer = FV_SEQUENTIAL(fv_dense(2, 3, "name=fc"));
    for (int i = 0; i < FV_LENGTH(model_formats); i++) {
        FV_SCOPED fv_buffer *whole = saved_sample(model_formats[i]);
        REQUIRE(whole);
        const char *bytes = fv_buffer_data(whole);
        size_t needed = fv_buffer_size(whole) - (i == 0); /* JSON's last newline may go */
        for (size_t size = 0; size < needed; size++) {
            const char *words = size ? "truncated" : "empty";
            put_bytes(path, bytes, size);
            EXPECT_NULL(fv_load_memory(bytes, size, NULL), FV_ERROR_FORMAT, words);
            EXPECT_NULL(fv_load(path, NULL), FV_ERROR_FORMAT, words);
            EXPECT_FAILS(fv_load_weights(layer, path), FV_ERROR_FORMAT, words);
        }
        EXPECT_OK(fv_load_weights(layer, put_bytes(path, bytes, needed)));
    }
}

/* Whatever a damaged file loads as must itself save and load. */
TEST(random_damage_gives_an_error_or_a_sound_model) {
    const char *paths[] = {FROZEN("model_v1.json"), FROZEN("model_v1.safetensors")};
    uint64_t state = 4;
    int refused = 0, accepted = 0;
    for (int round = 0; round < 600; round++) {
        FV_SCOPED fv_buffer *file = bytes_of_file(paths[round % 2]);
        REQUIRE(file);
        char *bytes = (char *)fv_buffer_data(file);
        size_t size = fv_buffer_size(file), at = next_random_bits(&state) % size;
        bytes[at] = (char)(round % 3 ? bytes[next_random_bits(&state) % size] : round);
        fv_error_clear();
        FV_SCOPED fv_layer *layer = fv_load_memory(bytes, size, NULL);
        FV_SCOPED fv_layer *copy = layer ? model_reloaded(layer, "json") : NULL;
        EXPECT(layer ? weights_equal(layer, copy) : !!strstr(fv_error(), "the model in memory: "));
        *(layer ? &accepted : &refused) += 1;
    }
    EXPECT(refused > 300 && accepted > 20);
}
