/* The large models in serialized/. Their weights are never made: the transformers' `import` is
 * tried on narrow twins, with checkpoints that have the published names. */
#include "files.h"

#include "layers/weights.h"

#include <math.h>
#include <stdlib.h>

static void expect_model(const char *path, int64_t tensors, int64_t size, fv_spec input,
                         fv_shape output) {
    FV_SCOPED fv_layer *layer = fv_load(path, NULL);
    fv_spec actual;
    REQUIRE_OK(fv_layer_output(layer, &input, 1, &actual));
    EXPECT(fv_shape_equal(&actual.shape, &output));
    FV_SCOPED fv_dict *parameters = fv_named_parameters(layer, NULL);
    EXPECT(fv_dict_count(parameters) == tensors);
    EXPECT(trained_size(layer) == size);
}

/* The counts are those of the PyTorch models. */
TEST(ready_models_have_their_known_sizes) {
    fv_spec images = {FV_F32, FV_SHAPE(2, 3, 224, 224)}, digits = {FV_F32, FV_SHAPE(2, 1, 28, 28)};
    expect_model(SERIALIZED "mlp.json", 6, 235146, digits, FV_SHAPE(2, 10));
    expect_model(SERIALIZED "cnn.json", 8, 421642, digits, FV_SHAPE(2, 10));
    expect_model(SERIALIZED "resnet18.json", 102, 11689512, images, FV_SHAPE(2, 1000));
    expect_model(SERIALIZED "resnet50.json", 267, 25557032, images, FV_SHAPE(2, 1000));
    expect_model(SERIALIZED "vit_b16.json", 152, 86567656, images, FV_SHAPE(2, 1000));
    expect_model(SERIALIZED "gpt2.json", 148, 124439808 + 47 * 768,
                 (fv_spec){FV_I64, FV_SHAPE(2, 1024)}, FV_SHAPE(2, 1024, 50304));
}

static void expect_weight(fv_layer *layer, const char *name, fv_shape shape) {
    const fv_weight *weight = fv_find_weight(layer, name);
    EXPECT_THAT(weight && fv_shape_equal(&weight->parameter->shape, &shape), "%s should be %s",
                name, FV_SHOW(shape));
}

TEST(ready_resnets_have_the_names_of_torchvision) {
    FV_SCOPED fv_layer *small = fv_load(SERIALIZED "resnet18.json", NULL);
    FV_SCOPED fv_layer *large = fv_load(SERIALIZED "resnet50.json", NULL);
    REQUIRE(small && large);
    expect_weight(small, "conv1.weight", FV_SHAPE(64, 3, 7, 7));
    expect_weight(small, "layer2.0.downsample.0.weight", FV_SHAPE(128, 64, 1, 1));
    expect_weight(small, "layer4.1.bn2.running_var", FV_SHAPE(512));
    expect_weight(large, "layer1.0.downsample.1.bias", FV_SHAPE(256));
    expect_weight(large, "layer3.5.conv3.weight", FV_SHAPE(1024, 256, 1, 1));
    expect_weight(large, "fc.weight", FV_SHAPE(1000, 2048));
}

enum { BLOCKS = 12, PADDING = 47 };

/* The model with another width, and with `rows` rows of embeddings or classes. */
static fv_layer *twin(const char *path, int width, int rows) {
    const long changes[][2] = {{768, width}, {3072, 4L * width}, {50304, rows}, {1000, rows}};
    FV_SCOPED fv_buffer *original = bytes_of_file(path);
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    for (char *at = original ? original->data : NULL, *end; at && *at; at = end) {
        long number = *at >= '1' && *at <= '9' ? strtol(at, &end, 10) : 0;
        for (int i = 0; i < FV_LENGTH(changes); i++)
            if (number == changes[i][0]) number = -changes[i][1];
        if (number == 0) end = at + 1;
        if (number < 0)
            fv_buffer_print(text, "%ld", -number);
        else
            fv_buffer_append(text, at, (size_t)(end - at));
    }
    return model_from_text(fv_buffer_data(text));
}

static void put_noise(fv_dict *file, const char *path, const char *leaf, fv_shape shape) {
    char name[128];
    snprintf(name, sizeof name, "%s%s", path, leaf);
    FV_SCOPED fv_tensor *tensor = test_noise(FV_F32, shape, (int)fv_dict_count(file));
    EXPECT_OK(fv_dict_put(file, name, tensor));
}

/* A weight, and a bias as long as its axis `out`. */
static void put_pair(fv_dict *file, const char *block, const char *layer, fv_shape shape, int out) {
    char path[96];
    snprintf(path, sizeof path, "%s%s", block, layer);
    put_noise(file, path, ".weight", shape);
    put_noise(file, path, ".bias", FV_SHAPE(shape.dims[out]));
}

static fv_dict *published_gpt2(const char *prefix, int64_t width, int64_t tokens) {
    fv_dict *file = fv_dict_new();
    put_noise(file, prefix, "wte.weight", FV_SHAPE(tokens, width));
    put_noise(file, prefix, "wpe.weight", FV_SHAPE(1024, width));
    put_pair(file, prefix, "ln_f", FV_SHAPE(width), 0);
    for (int i = 0; i < BLOCKS; i++) {
        char block[48];
        snprintf(block, sizeof block, "%sh.%d.", prefix, i);
        put_noise(file, block, "attn.bias", FV_SHAPE(1, 1, 2, 2));
        put_noise(file, block, "attn.masked_bias", fv_shape_of(NULL, 0));
        put_pair(file, block, "ln_1", FV_SHAPE(width), 0);
        put_pair(file, block, "ln_2", FV_SHAPE(width), 0);
        put_pair(file, block, "attn.c_attn", FV_SHAPE(width, 3 * width), 1);
        put_pair(file, block, "attn.c_proj", FV_SHAPE(width, width), 1);
        put_pair(file, block, "mlp.c_fc", FV_SHAPE(width, 4 * width), 1);
        put_pair(file, block, "mlp.c_proj", FV_SHAPE(4 * width, width), 1);
    }
    return file;
}

static fv_dict *published_vit(int64_t width, int64_t classes) {
    fv_dict *file = fv_dict_new();
    put_noise(file, "vit.embeddings.", "cls_token", FV_SHAPE(1, 1, width));
    put_noise(file, "vit.embeddings.", "position_embeddings", FV_SHAPE(1, 197, width));
    put_pair(file, "vit.embeddings.", "patch_embeddings.projection", FV_SHAPE(width, 3, 16, 16), 0);
    put_pair(file, "vit.", "layernorm", FV_SHAPE(width), 0);
    put_pair(file, "", "classifier", FV_SHAPE(classes, width), 0);
    for (int i = 0; i < BLOCKS; i++) {
        char block[48];
        snprintf(block, sizeof block, "vit.encoder.layer.%d.", i);
        put_pair(file, block, "layernorm_before", FV_SHAPE(width), 0);
        put_pair(file, block, "layernorm_after", FV_SHAPE(width), 0);
        put_pair(file, block, "attention.attention.key", FV_SHAPE(width, width), 0);
        put_pair(file, block, "attention.attention.query", FV_SHAPE(width, width), 0);
        put_pair(file, block, "attention.attention.value", FV_SHAPE(width, width), 0);
        put_pair(file, block, "attention.output.dense", FV_SHAPE(width, width), 0);
        put_pair(file, block, "intermediate.dense", FV_SHAPE(4 * width, width), 0);
        put_pair(file, block, "output.dense", FV_SHAPE(width, 4 * width), 0);
    }
    return file;
}

static fv_status load_from(fv_layer *layer, const fv_dict *file) {
    const char *path = test_path("model.safetensors");
    FV_TRY(fv_tensors_save(file, path));
    return fv_load_weights(layer, path);
}

static void expect_rows(fv_layer *layer, const char *name, int64_t first, const fv_tensor *rows) {
    FV_SCOPED fv_tensor *part =
        fv_tensor_narrow(weight_named(layer, name), 0, first, fv_tensor_shape(rows).dims[0]);
    EXPECT_THAT(bits_equal(part, rows), "%s differs from row %d on", name, (int)first);
}

TEST(ready_gpt2_imports_the_published_layout) {
    static const char *const transposed[][2] = {
        {"h.0.attn.in_proj_weight", "transformer.h.0.attn.c_attn.weight"},
        {"h.1.attn.out_proj.weight", "transformer.h.1.attn.c_proj.weight"},
        {"h.10.up.weight", "transformer.h.10.mlp.c_fc.weight"},
        {"h.11.down.weight", "transformer.h.11.mlp.c_proj.weight"}};
    FV_SCOPED fv_layer *layer = twin(SERIALIZED "gpt2.json", 12, 5 + PADDING);
    FV_SCOPED fv_dict *file = published_gpt2("transformer.", 12, 5);
    put_noise(file, "", "lm_head.weight", FV_SHAPE(5, 12));
    EXPECT_FAILS(load_from(layer, file), FV_ERROR_SHAPE, "but with other values");
    REQUIRE_OK(fv_dict_put(file, "lm_head.weight", fv_dict_tensor(file, "transformer.wte.weight")));
    REQUIRE_OK(load_from(layer, file));
    for (int i = 0; i < FV_LENGTH(transposed); i++) {
        FV_SCOPED fv_tensor *matrix = fv_tensor_transposed(fv_dict_tensor(file, transposed[i][1]));
        expect_rows(layer, transposed[i][0], 0, matrix);
    }
    expect_rows(layer, "wte.weight", 0, fv_dict_tensor(file, "transformer.wte.weight"));
    expect_rows(layer, "h.2.attn.out_proj.bias", 0,
                fv_dict_tensor(file, "transformer.h.2.attn.c_proj.bias"));
    expect_rows(layer, "h.2.down.bias", 0, fv_dict_tensor(file, "transformer.h.2.mlp.c_proj.bias"));
}

DEVICE_TEST(ready_gpt2_gives_padding_the_mean_logit) {
    enum { TOKENS = 5 };
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *layer = twin(SERIALIZED "gpt2.json", 12, TOKENS + PADDING);
    FV_SCOPED fv_dict *file = published_gpt2("", 12, TOKENS);
    REQUIRE(load_from(layer, file) == FV_OK && fv_to(layer, ctx) == FV_OK);
    FV_SCOPED fv_result *result =
        fv_eval_take(ctx, layer, FV_INPUTS(fv_constant_take(TENSOR(FV_I64, FV_SHAPE(1, 1), 3))));
    double logits[TOKENS + PADDING], mean = 0;
    REQUIRE_OK(fv_tensor_read(fv_result_tensor(result), FV_F64, logits, FV_LENGTH(logits)));
    for (int i = 0; i < TOKENS; i++) mean += logits[i] / TOKENS;
    EXPECT(fabs(mean) > 0.01);
    for (int i = TOKENS; i < FV_LENGTH(logits); i++) EXPECT_NEAR(logits[i], mean, 1e-5);
}

TEST(ready_gpt2_loads_in_about_one_copy_of_its_weights) {
    enum { WIDTH = 48, TOKENS = 3500 }; /* as in GPT-2, they are three tenths of the weights */
    const char *path = test_path("model.safetensors");
    fv_dict *file = published_gpt2("", WIDTH, TOKENS);
    EXPECT_OK(fv_tensors_save(file, path));
    fv_unref(file);
    fv_device *host = fv_host_device();
    atomic_store(&host->peak_bytes, 0);
    FV_SCOPED fv_layer *layer = twin(SERIALIZED "gpt2.json", WIDTH, TOKENS + PADDING);
    REQUIRE_OK(fv_load_weights(layer, path));
    int64_t bytes = trained_size(layer) * 4, peak = atomic_load(&host->peak_bytes);
    EXPECT(peak >= bytes && peak < bytes + bytes / 20);
}

TEST(ready_vit_imports_the_published_layout) {
    static const struct {
        const char *name, *source;
        int row;
    } cases[] = {
        {"blocks.11.attn.in_proj_weight", "11.attention.attention.query.weight", 0},
        {"blocks.11.attn.in_proj_weight", "11.attention.attention.key.weight", 12},
        {"blocks.1.attn.in_proj_bias", "1.attention.attention.value.bias", 24},
        {"blocks.0.attn.out_proj.weight", "0.attention.output.dense.weight", 0},
        {"blocks.0.down.bias", "0.output.dense.bias", 0},
        {"blocks.3.norm1.weight", "3.layernorm_before.weight", 0},
        {"blocks.3.norm2.bias", "3.layernorm_after.bias", 0},
    };
    FV_SCOPED fv_layer *layer = twin(SERIALIZED "vit_b16.json", 12, 3);
    FV_SCOPED fv_dict *file = published_vit(12, 3);
    REQUIRE_OK(load_from(layer, file));
    for (int i = 0; i < FV_LENGTH(cases); i++) {
        char source[96];
        snprintf(source, sizeof source, "vit.encoder.layer.%s", cases[i].source);
        expect_rows(layer, cases[i].name, cases[i].row, fv_dict_tensor(file, source));
    }
    FV_SCOPED fv_tensor *positions = fv_tensor_reshaped(
        fv_dict_tensor(file, "vit.embeddings.position_embeddings"), FV_SHAPE(197, 12));
    expect_rows(layer, "pos_embed.weight", 0, positions);
}

TEST(ready_models_refuse_the_wrong_checkpoint_readably) {
    FV_SCOPED fv_layer *layer = twin(SERIALIZED "gpt2.json", 24, 5 + PADDING);
    FV_SCOPED fv_dict *narrower = published_gpt2("", 12, 5);
    FV_SCOPED fv_dict *vit = published_vit(12, 3);
    EXPECT_FAILS(load_from(layer, narrower), FV_ERROR_SHAPE,
                 "model: misshapen \"wte.weight\" (expected [52, 24], got [5, 12] padded by 47), ");
    EXPECT(fv_ends_with(fv_error(), " and 138 more"));
    EXPECT_FAILS(load_from(layer, vit), FV_ERROR_SHAPE, " more; unexpected \"vit.embeddings.cls_");
    EXPECT(fv_ends_with(fv_error(), " and 192 more"));
}
