/* Every bit of a weight or an option survives a save. */
#include "files.h"

#include "layers/registry.h"

#include <float.h>
#include <locale.h>
#include <math.h>

static bool survives(fv_layer *layer) {
    bool same = true;
    for (int i = 0; i < FV_LENGTH(model_formats); i++) {
        FV_SCOPED fv_layer *copy = model_reloaded(layer, model_formats[i]);
        same &= weights_equal(layer, copy);
    }
    return same;
}

static bool is_saved_as(fv_layer *layer, const char *words) {
    FV_SCOPED fv_buffer *text = fv_save_memory(layer, "json");
    return text && strstr(fv_buffer_data(text), words);
}

/* A layer whose one weight has these bits. */
static fv_layer *layer_holding(fv_dtype dtype, const void *values, int64_t count) {
    FV_SCOPED fv_layer *layer =
        fv_dense(count, 1, dtype == FV_F64 ? "bias=false, precision=f64" : "bias=false");
    fv_status status = fv_tensor_write(weight_named(layer, "weight"), dtype, values, count);
    return status == FV_OK ? fv_steal(&layer) : NULL;
}

TEST(awkward_numbers_survive_as_values) {
    const float floats[] = {0,        -0.0F,         1.00000012F, FLT_TRUE_MIN, -FLT_MIN,  FLT_MAX,
                            -FLT_MAX, 7.038531e-26F, 16777216,    INFINITY,     -INFINITY, NAN};
    const double doubles[] = {0,        -0.0,       0.1 + 0.2, DBL_TRUE_MIN, -DBL_MIN,  DBL_MAX,
                              -DBL_MAX, 0x1p53 + 2, 1e23,      INFINITY,     -INFINITY, NAN};
    FV_SCOPED fv_layer *narrow = layer_holding(FV_F32, floats, FV_LENGTH(floats));
    FV_SCOPED fv_layer *wide = layer_holding(FV_F64, doubles, FV_LENGTH(doubles));
    EXPECT(is_saved_as(narrow, "\"inf\", \"-inf\", \"nan\"]") && survives(narrow));
    EXPECT(is_saved_as(wide, "[0, -0.0, 0.30000000000000004, ") && survives(wide));
}

TEST(a_nan_keeps_its_sign_and_payload) {
    const uint32_t floats[] = {0xffc00000, 0x7fc00001, 0x7f800001};
    const uint64_t doubles[] = {0xfff8000000000000, 0x7ff8000000000001, 0x7ff0000000000001};
    for (int i = 0; i < FV_LENGTH(floats); i++) {
        FV_SCOPED fv_layer *narrow = layer_holding(FV_F32, &floats[i], 1);
        FV_SCOPED fv_layer *wide = layer_holding(FV_F64, &doubles[i], 1);
        EXPECT(is_saved_as(narrow, "base64") && survives(narrow));
        EXPECT(is_saved_as(wide, "base64") && survives(wide));
    }
}

TEST(random_bits_survive_as_values) {
    enum { COUNT = 256 };
    uint64_t state = 1;
    for (int round = 0; round < 20; round++) {
        uint64_t doubles[COUNT];
        uint32_t floats[COUNT];
        for (int i = 0; i < COUNT; i++) {
            /* An exponent that is never all ones, and now and then zero. */
            doubles[i] =
                next_random_bits(&state) & ~(i % 12 == 11 ? 0x7ffULL << 52 : 1ULL << (52 + i % 12));
            floats[i] = (uint32_t)next_random_bits(&state) &
                        ~(i % 9 == 8 ? 0xffU << 23 : 1U << (23 + i % 9));
        }
        FV_SCOPED fv_layer *narrow = layer_holding(FV_F32, floats, COUNT);
        FV_SCOPED fv_layer *wide = layer_holding(FV_F64, doubles, COUNT);
        EXPECT(is_saved_as(narrow, "values") && survives(narrow));
        EXPECT(is_saved_as(wide, "values") && survives(wide));
    }
}

/* The counts give each kind of padding, and lengths around the encoder's block. */
TEST(random_bits_survive_as_base64) {
    const int counts[] = {257, 258, 259, 767, 768, 769, 2000};
    uint64_t state = 2, bits[2000];
    for (int round = 0; round < FV_LENGTH(counts); round++) {
        for (int i = 0; i < counts[round]; i++) bits[i] = next_random_bits(&state);
        FV_SCOPED fv_layer *narrow = layer_holding(FV_F32, bits, counts[round]);
        FV_SCOPED fv_layer *wide = layer_holding(FV_F64, bits, counts[round]);
        EXPECT(is_saved_as(narrow, "base64") && survives(narrow));
        EXPECT(is_saved_as(wide, "base64") && survives(wide));
    }
}

TEST(random_options_survive) {
    uint64_t state = 3;
    for (int round = 0; round < 100; round++) {
        uint64_t bits = next_random_bits(&state) & ~(1ULL << (52 + round % 11));
        double alpha, back = 0;
        memcpy(&alpha, &bits, sizeof alpha);
        char options[48];
        snprintf(options, sizeof options, "alpha=%.17g", alpha);
        FV_SCOPED fv_layer *layer = fv_activation(FV_RELU, options);
        FV_SCOPED fv_layer *copy = model_reloaded(layer, model_formats[round % 2]);
        EXPECT(fv_layer_get_number(copy, "alpha", &back) == FV_OK && back == alpha);
    }
}

static bool enter_comma_locale(void) {
    const char *const names[] = {"de_DE.UTF-8", "fr_FR.UTF-8", "es_ES.UTF-8", "ru_RU.UTF-8"};
    for (int i = 0; i < FV_LENGTH(names); i++)
        if (setlocale(LC_NUMERIC, names[i])) return true;
    return false;
}

TEST(a_comma_locale_changes_no_byte) {
    FV_SCOPED fv_layer *layer = fv_load(FROZEN("model_v1.json"), NULL);
    FV_SCOPED fv_buffer *expected = fv_save_memory(layer, "json");
    if (!enter_comma_locale()) {
        test_skip("no locale with a decimal comma is installed");
        return;
    }
    FV_SCOPED fv_layer *copy = fv_load(FROZEN("model_v1.json"), NULL);
    FV_SCOPED fv_buffer *saved = fv_save_memory(copy, "json");
    EXPECT(buffers_equal(saved, expected) && survives(copy));
    EXPECT(strcmp(localeconv()->decimal_point, ",") == 0);
    setlocale(LC_NUMERIC, "C");
}

TEST(an_option_that_json_would_round_is_refused) {
    static const fv_option options[] = {{"serial", FV_OPTION_INT, 0, "0", NULL, "any number"}, {0}};
    fv_layer_class class = fv_add_class;
    class.type = "numbered_add";
    class.options = options;
    class.settings_size = sizeof(int64_t);
    REQUIRE_OK(fv_register_layer(&class));
    FV_SCOPED fv_layer *layer = fv_layer_new(class.type, "serial=9007199254740993");
    EXPECT_FAILS(fv_save(layer, test_path("model.json")), FV_ERROR_OPTION,
                 "it would not load again: numbered_add: serial");
    EXPECT(count_test_files() == 0);

    REQUIRE_OK(fv_layer_set(layer, "serial=9007199254740991"));
    FV_SCOPED fv_layer *copy = model_reloaded(layer, "json");
    double serial = 0;
    EXPECT(fv_layer_get_number(copy, "serial", &serial) == FV_OK && serial == 0x1p53 - 1);
}
