#include "reliability/files/fuzz/targets.h"

#include "core/tensor.h"
#include "io/archive.h"
#include "io/safetensors.h"

#include <stdio.h>
#include <string.h>
#include <zlib.h>

static const char *scratch_folder;
static char broken[2048];

bool fuzz_promise(bool holds, const char *promise) {
    if (!holds && !broken[0])
        snprintf(broken, sizeof broken, "not so: %s; the last error: %s", promise, fv_error());
    return holds;
}

bool fuzz_accepted(const void *made) {
    fuzz_promise(made || (fv_error_code() != FV_OK && fv_error()[0]), "a refusal has a reason");
    fv_error_clear();
    return made;
}

/* Lends the path, until the next call. */
static const char *as_file(const char *name, const void *bytes, size_t size) {
    static char path[1024];
    snprintf(path, sizeof path, "%s/%s", scratch_folder, name);
    FILE *file = fopen(path, "wb");
    bool is_written = file && fwrite(bytes, 1, size, file) == size;
    fuzz_promise(file && fclose(file) == 0 && is_written, "the scratch file can be written");
    return path;
}

/* A model's meta is parsed only when it prepares data. */
static void use_meta(const char *meta) {
    static const char table[] = "a,b,y\n1,p,0\n2,q,1\n", picture[] = "P5 2 2 255 abcd";
    if (!meta) return;
    fv_unref(fv_data_from_table(as_file("table.csv", table, strlen(table)), meta, NULL));
    fv_unref(fv_class_name(meta, 1));
    if (!strstr(meta, "resize") && !strstr(meta, "input_shape")) /* which may ask for any size */
        fv_unref(fv_image_load_memory(picture, strlen(picture), meta));
}

static void fuzz_json(const fv_buffer *input) {
    FV_SCOPED fv_layer *model = fv_load_memory(input->data, input->size, NULL);
    if (!fuzz_accepted(model)) return;
    fuzz_use_model(model, input->size % 2 ? "safetensors" : "mindseye");
    use_meta(fv_layer_meta(model));
}

/* What follows the first NUL. */
static size_t size_of_tail(const fv_buffer *input) {
    return input->size - FV_MIN(strlen(input->data) + 1, input->size);
}

static const char *tail(const fv_buffer *input) {
    return input->data + input->size - size_of_tail(input);
}

/* Chance seldom gets a length or a checksum right. So an input that starts as JSON does is a
 * header, a NUL and the data, and is given both. */
static fv_buffer *as_safetensors(const fv_buffer *input) {
    fv_buffer *file = fv_buffer_new();
    uint64_t length = strlen(input->data);
    if (!fv_starts_with(input->data, "{\"")) {
        fv_buffer_append(file, input->data, input->size);
        return file;
    }
    fv_buffer_append(file, &length, sizeof length);
    fv_buffer_append(file, input->data, length);
    fv_buffer_append(file, tail(input), size_of_tail(input));
    if (strstr(input->data, FV_CHECKSUM_NAME)) {
        size_t end = file->size - FV_CHECKSUM_SIZE;
        uint32_t sum = (uint32_t)crc32_z(0, (const Bytef *)file->data, end);
        memcpy(file->data + end, &sum, sizeof sum);
    }
    return file;
}

static void resume_training(fv_layer *model, const char *path, const char *type) {
    FV_SCOPED fv_context *ctx = fuzz_context();
    FV_SCOPED fv_optimizer *optimizer = fv_optimizer_new(model, type, NULL);
    if (!optimizer || fv_checkpoint_load(ctx, model, optimizer, path) != FV_OK) return;
    FV_SCOPED fv_tensor *x = fv_random_normal(ctx, FV_F32, FV_SHAPE(4, 2), 0, 1);
    FV_SCOPED fv_tensor *labels = fv_tensor_new(FV_I64, FV_SHAPE(4), NULL);
    FV_SCOPED fv_data *data = fv_data_new(FV_TENSORS(x, labels));
    fv_fit_options options;
    fv_fit_defaults(&options, sizeof options);
    options.optimizer = optimizer;
    options.resume = path;
    options.epochs = 2;
    options.batch = 2;
    fv_fit(ctx, model, data, &options);
}

static void fuzz_safetensors(const fv_buffer *input) {
    FV_SCOPED fv_buffer *file = as_safetensors(input);
    const char *path = as_file("file.safetensors", file->data, file->size);
    FV_SCOPED fv_dict *tensors = fv_tensors_load(path);
    if (!fuzz_accepted(tensors)) return;
    fv_unref(fv_data_load(path, NULL));
    FV_SCOPED fv_layer *model = fv_load(path, NULL);
    if (!fuzz_accepted(model) || !fuzz_use_model(model, "safetensors")) return;
    if (fv_dict_has(tensors, FV_CHECKSUM_NAME)) resume_training(model, path, "adamw");
}

static void fuzz_idx(const fv_buffer *input) {
    static const char labels[] = {0, 0, 8, 1, 0, 0, 0, 2, 1, 0};
    const char *path = as_file("train-images-idx3-ubyte", input->data, input->size);
    FV_SCOPED fv_tensor *tensor = fv_idx_load(path);
    if (!fuzz_accepted(tensor)) return;
    as_file("train-labels-idx1-ubyte", labels, sizeof labels);
    fv_unref(fv_data_load(scratch_folder, NULL));
}

static bool same_tensor(const fv_data *a, const fv_data *b, int index) {
    const fv_tensor *first = fv_data_tensor(a, index), *second = fv_data_tensor(b, index);
    return first->dtype == second->dtype && fv_shape_equal(&first->shape, &second->shape) &&
           memcmp(fv_address(first), fv_address(second), fv_byte_count(first)) == 0;
}

typedef fv_data *(*data_reader)(const char *path, const char *meta, const char *options);

static void learn_and_apply(data_reader read, const char *path, const char *options) {
    FV_SCOPED fv_data *learnt = read(path, NULL, options);
    if (!fuzz_accepted(learnt)) return;
    FV_SCOPED fv_layer *model = fv_formula("x", NULL);
    fuzz_promise(fv_layer_set_meta(model, fv_data_meta(learnt)) == FV_OK, "a model takes the meta");
    FV_SCOPED fv_data *again = read(path, fv_data_meta(learnt), options);
    fuzz_promise(again && same_tensor(learnt, again, 0) && same_tensor(learnt, again, 1),
                 "a file's own meta prepares it in the same way");
    fv_unref(fv_data_from_inputs(path, fv_data_meta(learnt), NULL));
}

/* A lone array is its own target. */
static void fuzz_npy(const fv_buffer *input) {
    const char *path = as_file("arrays.npy", input->data, input->size);
    char options[1100] = "";
    if (!fv_starts_with(input->data, "PK"))
        snprintf(options, sizeof options, "target=\"%s\"", path);
    learn_and_apply(fv_data_from_arrays, path, options);
}

static void fuzz_csv(const fv_buffer *input) {
    const char *path = as_file("table.csv", input->data, input->size);
    learn_and_apply(fv_data_from_table, path, "target=y");
    learn_and_apply(fv_data_from_table, path, "target=y, fill_missing=true, categories=c");
}

/* The first line is the formula, and the rest is option text. */
static void fuzz_formula(const fv_buffer *input) {
    size_t length = strcspn(input->data, "\n");
    FV_SCOPED_MEMORY char *formula = fv_copy_span(input->data, length);
    FV_SCOPED fv_layer *model = fv_formula(formula, input->data + length);
    if (fuzz_accepted(model)) fuzz_use_model(model, NULL);
}

/* JSON, a NUL and more bytes become an archive, in which those bytes are the entry "w". */
static fv_status write_archive(fv_writer *writer, const void *subject) {
    const fv_buffer *input = subject;
    FV_SCOPED fv_buffer *model = fv_buffer_new(), *weights = fv_buffer_new();
    FV_SCOPED fv_dict *entries = fv_dict_new();
    fv_buffer_print(model, "%s", input->data);
    fv_buffer_append(weights, tail(input), size_of_tail(input));
    FV_TRY(fv_dict_put(entries, "model.json", model));
    FV_TRY(fv_dict_put(entries, "w", weights));
    return fv_archive_write(writer, entries);
}

static void fuzz_mindseye(const fv_buffer *input) {
    bool needs_packing = input->data[0] == '{' && size_of_tail(input) > 0;
    FV_SCOPED fv_buffer *archive = needs_packing ? fv_write_memory(write_archive, input) : NULL;
    const fv_buffer *file = archive ? archive : input;
    FV_SCOPED fv_layer *model = fv_load_memory(file->data, file->size, NULL);
    if (fuzz_accepted(model)) fuzz_use_model(model, "mindseye");
}

static void fuzz_image(const fv_buffer *input) {
    static const char *const options[] = {"max_pixels=4096",
                                          "max_pixels=4096, channels=1, resize=[3, 5], crop=2"};
    for (int i = 0; i < FV_LENGTH(options); i++) {
        FV_SCOPED fv_tensor *image = fv_image_load_memory(input->data, input->size, options[i]);
        if (!fuzz_accepted(image)) return;
    }
}

static const struct {
    const char *name;
    void (*run)(const fv_buffer *input);
} targets[] = {{"json", fuzz_json},         {"safetensors", fuzz_safetensors},
               {"idx", fuzz_idx},           {"npy", fuzz_npy},
               {"csv", fuzz_csv},           {"formula", fuzz_formula},
               {"mindseye", fuzz_mindseye}, {"image", fuzz_image}};

const char *fuzz_target_name(int index) {
    return index < FV_LENGTH(targets) ? targets[index].name : NULL;
}

const char *fuzz_run(const char *target, const char *folder, const void *bytes, size_t size) {
    int index = 0;
    while (index < FV_LENGTH(targets) && strcmp(targets[index].name, target) != 0) index++;
    if (index == FV_LENGTH(targets)) return "there is no such target";
    scratch_folder = folder;
    broken[0] = '\0';
    fv_error_clear();
    int64_t objects = fv_live_objects(NULL);
    fv_buffer *input = fv_buffer_new();
    fv_buffer_append(input, bytes, size);
    targets[index].run(input);
    fv_unref(input);
    fuzz_promise(fv_live_objects(NULL) == objects, "no object is left");
    return broken[0] ? broken : NULL;
}
