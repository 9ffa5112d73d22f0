/* The files in serialized/ and tests/frozen/. */
#include "files.h"

#include "io/model_json.h"
#include "layers/registry.h"

#include <dirent.h>
#include <float.h>
#include <math.h>

TEST(every_built_in_type_has_a_file) {
#define X(type) #type,
    const char *const types[] = {FV_BUILT_IN_LAYERS(X)};
#undef X
    for (int i = 0; i < FV_LENGTH(types); i++) {
        char path[1024];
        snprintf(path, sizeof path, "%s%s.json", SERIALIZED, types[i]);
        FV_SCOPED fv_layer *layer = fv_load(path, NULL);
        EXPECT_THAT(layer && strcmp(fv_layer_type(layer), types[i]) == 0,
                    "serialized/%s.json should hold a layer of that type", types[i]);
    }
}

static bool layers_survive(fv_layer *layer) {
    FV_SCOPED fv_buffer *first = fv_model_json(layer);
    FV_SCOPED fv_layer *copy = first ? model_from_text(first->data) : NULL;
    FV_SCOPED fv_buffer *last = copy ? fv_model_json(copy) : NULL;
    return buffers_equal(first, last);
}

static bool weights_survive(fv_layer *layer) {
    FV_SCOPED fv_buffer *first = fv_save_memory(layer, "safetensors");
    FV_SCOPED fv_layer *from_json = model_reloaded(layer, "json");
    FV_SCOPED fv_layer *from_both = model_reloaded(from_json, "safetensors");
    FV_SCOPED fv_buffer *last = fv_save_memory(from_both, "safetensors");
    return buffers_equal(first, last);
}

static void expect_round_trip(const char *path) {
    enum { MOST_WEIGHTS = 500000 }; /* to make and save in a moment */
    FV_SCOPED fv_layer *layer = fv_load(path, NULL);
    EXPECT_THAT(layer && layers_survive(layer) &&
                    (trained_size(layer) > MOST_WEIGHTS || weights_survive(layer)),
                "%s changes when it is saved and loaded", path);
}

TEST(every_serialized_file_loads_and_round_trips) {
    DIR *folder = opendir(SERIALIZED);
    REQUIRE(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char path[1024];
        snprintf(path, sizeof path, "%s%s", SERIALIZED, entry->d_name);
        if (fv_ends_with(path, ".json")) expect_round_trip(path);
    }
    closedir(folder);
}

static fv_result *frozen_image(void) {
    double pixels[18];
    for (int i = 0; i < FV_LENGTH(pixels); i++) pixels[i] = (i * 5 % 18 - 9) / 4.0;
    return fv_constant_take(test_tensor(FV_F64, FV_SHAPE(1, 2, 3, 3), pixels, 18));
}

/* The scores are PyTorch's in f64; one block of the model is f32. */
static void expect_frozen_model(const char *path) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *layer = fv_load(path, NULL);
    REQUIRE_OK(fv_to(layer, ctx));
    FV_SCOPED fv_result *scores = fv_eval_take(
        ctx, layer,
        FV_INPUTS(frozen_image(), fv_constant_take(TENSOR(FV_F64, FV_SHAPE(1, 2), 0.5, -1.5))));
    EXPECT_VALUES(fv_result_tensor(scores), 1e-5, 1.0806754342322509, -7.732635931593141);

    FV_SCOPED fv_dict *parameters = fv_layer_parameters(layer);
    EXPECT(fv_dict_count(parameters) == 9);
    EXPECT(!fv_parameter_trainable(fv_dict_parameter(parameters, "down.weight")));
    EXPECT(fv_tensor_dtype(weight_named(layer, "block.fc.weight")) == FV_F32);
    EXPECT_VALUES(weight_named(layer, "conv.bias"), 0, 0.1, -0.7);
    EXPECT_VALUES(weight_named(layer, "head.bias"), 0, 1.0 / 3, -2.0 / 3);
    EXPECT_VALUES(weight_named(layer, "unused.weight"), 0, NAN, INFINITY, -INFINITY, 0);
    EXPECT_VALUES(weight_named(layer, "unused.bias"), 0, FLT_TRUE_MIN, FLT_MAX);
    const char *meta = fv_layer_meta(layer);
    EXPECT(meta && strstr(meta, "\"seed\": 9007199254740993, \"mean\": 0.30000000000000004}"));
}

DEVICE_TEST(version_1_models_give_their_known_output) {
    expect_frozen_model(FROZEN("model_v1.json"));
    expect_frozen_model(FROZEN("model_v1.safetensors"));
}

/* The values are PyTorch's in f64. */
static void expect_catalogue_output(fv_layer *layer) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    REQUIRE_OK(fv_to(layer, ctx));
    FV_SCOPED fv_result *losses = fv_eval_take(
        ctx, layer,
        FV_INPUTS(frozen_image(), fv_constant_take(TENSOR(FV_I64, FV_SHAPE(1, 3), 4, 1, 3))));
    EXPECT_VALUES(fv_result_tensor(losses), 1e-10, 0.4338874172332806, 0.09412914541668346,
                  0.681329795820432, 0.5189853482529433, 1.1299618799351827, 1.7489583961798258,
                  0.7494791980899129, 0.7268033767241026, 0.8357234926074537, 0.0, 38.5623275975938,
                  19.1561637987969, 33.77483953530263, 1372.1018379837499, 2.9594131141384725);
}

DEVICE_TEST(the_version_1_catalogue_gives_its_known_output) {
    FV_SCOPED fv_layer *layer = fv_load(FROZEN("catalogue_v1.json"), NULL);
    expect_catalogue_output(layer);
    EXPECT(!fv_parameter_trainable(fv_layer_parameter(layer, "seen.bn.weight")));
    EXPECT(fv_parameter_trainable(fv_layer_parameter(layer, "seen.bn.bias")));
    EXPECT(fv_parameter_trainable(fv_layer_parameter(layer, "read.out.weight")));
    EXPECT(!fv_parameter_trainable(fv_layer_parameter(layer, "read.out.bias")));

    FV_SCOPED fv_layer *imported = model_reloaded(layer, "safetensors");
    REQUIRE_OK(fv_initialize(imported, 1));
    REQUIRE_OK(fv_load_weights(imported, FROZEN("catalogue_v1_published.safetensors")));
    EXPECT(weights_equal(imported, layer));
    expect_catalogue_output(imported);
}

/* The values are PyTorch's in f64. */
DEVICE_TEST(a_version_1_formula_gives_its_known_output) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *layer = fv_load(FROZEN("formula_v1.json"), NULL);
    FV_SCOPED fv_result *y =
        fv_eval_take(ctx, layer,
                     FV_INPUTS(fv_constant_take(TENSOR(FV_F64, FV_SHAPE(3), -1, 0.25, 2)),
                               fv_constant_take(TENSOR(FV_F64, FV_SHAPE(1), 0.5))));
    EXPECT_VALUES(fv_result_tensor(y), 1e-14, -4.350357553372356, -0.6829799063954475,
                  -2.538422619107691);
}

DEVICE_TEST(version_1_distances_give_their_known_output) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *layer = fv_load(FROZEN("distances_v1.json"), NULL);
    FV_SCOPED fv_result *y =
        fv_eval_take(ctx, layer,
                     FV_INPUTS(fv_constant_take(TENSOR(FV_F64, FV_SHAPE(1, 1), 1)),
                               fv_constant_take(TENSOR(FV_F64, FV_SHAPE(1, 2), 3, 0))));
    EXPECT_VALUES(fv_result_tensor(y), 1e-14, 4 + exp(-2));
}

/* The values are PyTorch's. */
DEVICE_TEST(version_1_image_parts_give_their_known_output_and_origin) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *layer = fv_load(FROZEN("image_parts_v1.json"), NULL);
    FV_SCOPED fv_result *y = fv_eval_take(ctx, layer, FV_INPUTS(frozen_image()));
    EXPECT_VALUES(fv_result_tensor(y), 0, 0, 0, 0, 2.25, 2.5, 0, 0, 4.25, 3.25, 0, 0, 0, 0.25, 5, 1,
                  0);
    FV_SCOPED fv_buffer *text = fv_save_memory(fv_layer_find(layer, "act"), "mindseye");
    EXPECT(text && strstr(text->data, "0a1b2c3d-0000-4000-8000-0123456789ab"));
}

TEST(a_file_from_the_safetensors_package_loads) {
    FV_SCOPED fv_dict *file = fv_tensors_load(FROZEN("tensors.safetensors"));
    REQUIRE(fv_dict_count(file) == 11);
    const struct {
        const char *name;
        fv_tensor *tensor;
    } expected[] = {
        {"f64", TENSOR(FV_F64, FV_SHAPE(2), 0.1, -2)},
        {"f32", TENSOR(FV_F32, FV_SHAPE(2, 3), 1, 2, 3, 4, 5, 6)},
        {"bf16", TENSOR(FV_BF16, FV_SHAPE(2), 1.5, -3)},
        {"f16", TENSOR(FV_F16, FV_SHAPE(2), 0.25, 65504)},
        {"i64", TENSOR(FV_I64, fv_shape_of(NULL, 0), -5)},
        {"i32", TENSOR(FV_I32, FV_SHAPE(2), INT32_MIN, 7)},
        {"i16", TENSOR(FV_I32, FV_SHAPE(3), -32768, 300, -1)},
        {"i8", TENSOR(FV_I32, FV_SHAPE(3), -128, 127, -1)},
        {"u8", TENSOR(FV_U8, FV_SHAPE(2), 0, 255)},
        {"bool", TENSOR(FV_U8, FV_SHAPE(3), 1, 0, 1)},
        {"empty", fv_tensor_new(FV_F32, FV_SHAPE(0, 3), NULL)},
    };
    for (int i = 0; i < FV_LENGTH(expected); i++) {
        EXPECT_THAT(bits_equal(fv_dict_tensor(file, expected[i].name), expected[i].tensor),
                    "the tensor \"%s\" differs", expected[i].name);
        fv_unref(expected[i].tensor);
    }
}
