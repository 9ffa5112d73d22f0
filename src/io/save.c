/* Saving a model in any format. */
#include "io/save.h"

#include "core/floats.h"
#include "core/json.h"
#include "io/c_source.h"
#include "io/json_weights.h"
#include "io/mindseye/mindseye.h"
#include "io/model_json.h"
#include "io/safetensors.h"
#include "layers/build.h"

#include <fovea/io.h>

/* A layer can hold what JSON cannot, such as a whole number beyond 2^53. Building it again, which
 * makes no weights, finds that out before the user relies on the file. */
static fv_buffer *loadable_json(const fv_layer *layer) {
    FV_SCOPED fv_buffer *text = fv_model_json(layer);
    if (!text) return NULL;
    FV_SCOPED_JSON cJSON *model = fv_json_parse(text->data, text->size);
    FV_SCOPED fv_layer *again = model ? fv_layer_from_model(model) : NULL;
    if (again) return fv_steal(&text);
    if (fv_error_code() != FV_ERROR_MEMORY) fv_fail_within("it would not load again");
    return NULL;
}

static fv_status write_json(fv_writer *writer, const void *layer) {
    FV_SCOPED fv_buffer *text = loadable_json(layer);
    FV_SCOPED fv_dict *parameters = text ? fv_layer_parameters((fv_layer *)layer) : NULL;
    FV_NEED(parameters);
    if (fv_dict_count(parameters) > 0) {
        fv_buffer_truncate(text, text->size - 1); /* the weights go before the closing brace */
        fv_buffer_print(text, ",\n \"weights\": ");
        FV_TRY(fv_writer_drain(writer, text));
        FV_TRY(fv_json_weights_write(writer, parameters));
        fv_buffer_print(text, "}");
    }
    fv_buffer_print(text, "\n");
    return fv_writer_drain(writer, text);
}

typedef struct extended_model {
    const fv_layer *layer;
    const fv_dict *extras; /* or NULL */
} extended_model;

static fv_status write_extended(fv_writer *writer, const void *subject) {
    const extended_model *model = subject;
    FV_SCOPED fv_buffer *text = loadable_json(model->layer);
    FV_SCOPED fv_dict *tensors = text ? fv_layer_parameters((fv_layer *)model->layer) : NULL;
    FV_NEED(tensors);
    for (int64_t i = 0; model->extras && i < fv_dict_count(model->extras); i++)
        FV_TRY(fv_dict_put(tensors, fv_dict_name(model->extras, i), fv_dict_at(model->extras, i)));
    return fv_safetensors_write(writer, tensors, text->data);
}

static fv_status write_safetensors(fv_writer *writer, const void *layer) {
    return write_extended(writer, &(extended_model){layer, NULL});
}

fv_status fv_save_with(const fv_layer *layer, const fv_dict *extras, const char *path) {
    return fv_write_file(path, write_extended, &(extended_model){layer, extras});
}

fv_status fv_save(fv_layer *layer, const char *path) {
    FV_OWN_FLOATS();
    FV_NEED(FV_IS(layer, LAYER) && FV_GIVEN(path));
    if (fv_ends_with(path, ".json")) return fv_write_file(path, write_json, layer);
    if (fv_ends_with(path, ".safetensors")) return fv_write_file(path, write_safetensors, layer);
    if (fv_ends_with(path, ".c"))
        return fv_save_as_c_source(fv_write_memory(write_safetensors, layer), path);
    fv_fail(FV_ERROR_ARGUMENT, "a model's name must end in .json or .safetensors, or in .c");
    return fv_fail_in_file(path);
}

fv_status fv_save_mindseye(fv_layer *layer, const char *path) {
    FV_OWN_FLOATS();
    FV_NEED(FV_IS(layer, LAYER) && FV_GIVEN(path));
    if (fv_ends_with(path, ".json")) return fv_write_file(path, fv_mindseye_write, layer);
    if (fv_ends_with(path, ".zip")) return fv_write_file(path, fv_mindseye_write_archive, layer);
    fv_fail(FV_ERROR_ARGUMENT, "the name of a model for MindsEye must end in .json or .zip");
    return fv_fail_in_file(path);
}

fv_buffer *fv_save_memory(fv_layer *layer, const char *format) {
    FV_OWN_FLOATS();
    if (!FV_IS(layer, LAYER) || !FV_GIVEN(format)) return NULL;
    if (strcmp(format, "json") == 0) return fv_write_memory(write_json, layer);
    if (strcmp(format, "safetensors") == 0) return fv_write_memory(write_safetensors, layer);
    if (strcmp(format, "mindseye") == 0) return fv_write_memory(fv_mindseye_write, layer);
    return FV_FAIL_NULL(
        FV_ERROR_ARGUMENT,
        "the format must be \"json\", \"safetensors\" or \"mindseye\", got \"%.60s\"", format);
}
