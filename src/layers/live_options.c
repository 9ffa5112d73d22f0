/* Reading and changing the options of a layer that exists. */
#include "core/floats.h"
#include "layers/build.h"
#include "layers/weights.h"

static fv_status compare_weights(const fv_declaration *present, const fv_declaration *wanted) {
    if (wanted->count != present->count)
        return fv_fail(FV_ERROR_OPTION,
                       "that would change its number of weights from %d to %d: make a new layer",
                       present->count, wanted->count);
    for (int i = 0; i < wanted->count; i++) {
        const fv_weight *was = &present->weights[i], *next = &wanted->weights[i];
        if (strcmp(was->name, next->name) != 0 ||
            !fv_shape_equal(&was->parameter->shape, &next->parameter->shape))
            return fv_fail(FV_ERROR_OPTION,
                           "that would turn \"%s\" %s into \"%s\" %s: make a new layer", was->name,
                           FV_SHOW(was->parameter->shape), next->name,
                           FV_SHOW(next->parameter->shape));
        if (fv_parameter_is_state(was->parameter) != fv_parameter_is_state(next->parameter))
            return fv_fail(FV_ERROR_OPTION,
                           "that would change whether \"%s\" is trained or state: make a new layer",
                           was->name);
        if (!fv_index_rules_equal(&was->parameter->indices, &next->parameter->indices))
            return fv_fail(FV_ERROR_OPTION,
                           "that would change the matrix that \"%s\" describes: make a new layer",
                           was->name);
    }
    return FV_OK;
}

/* Weights keep their values, but the next initial ones follow the new options. */
static void adopt_initial_values(const fv_declaration *present, const fv_declaration *wanted) {
    for (int i = 0; i < wanted->count; i++) {
        if (present->weights[i].tied) continue;
        present->weights[i].parameter->init = wanted->weights[i].parameter->init;
        present->weights[i].parameter->scale = wanted->weights[i].parameter->scale;
        present->weights[i].parameter->zero_row = wanted->weights[i].parameter->zero_row;
    }
}

static fv_status set_options(fv_layer *layer, const char *options) {
    FV_SCOPED_JSON cJSON *given = fv_json_from_options(options);
    FV_SCOPED fv_settings *settings = given ? fv_settings_new(layer->class, layer->settings) : NULL;
    FV_NEED(settings);
    fv_common common = layer->common;
    FV_TRY(fv_options_change(layer->class->options, given, "precision|frozen", settings->values));
    FV_TRY(fv_read_common_options(given, &common));
    __attribute__((cleanup(fv_declaration_free))) fv_declaration wanted = {0};
    FV_TRY(fv_declare(layer->class, settings, &wanted));
    FV_TRY(compare_weights(&layer->declared, &wanted));

    if (fv_json_get(given, "precision")) FV_TRY(fv_set_precision(layer, common.precision, true));
    if (fv_json_get(given, "frozen")) fv_set_frozen(layer, common.frozen);
    adopt_initial_values(&layer->declared, &wanted);
    fv_replace(&layer->settings, fv_steal(&settings));
    layer->revision++;
    return FV_OK;
}

fv_status fv_layer_set(fv_layer *layer, const char *options) {
    FV_NEED(FV_IS(layer, LAYER));
    return set_options(layer, options) == FV_OK ? FV_OK
                                                : fv_fail_in_layer(NULL, layer->class->type);
}

/* Finds the option, and the struct that holds its value: the layer's settings, or `common`. */
static const fv_option *find_option(const fv_layer *layer, const char *name, fv_common *common,
                                    const void **settings) {
    *common = (fv_common){layer->common.precision, fv_is_frozen(layer)};
    const fv_option *own = fv_option_find(layer->class->options, name);
    const fv_option *option = own ? own : fv_option_find(fv_common_options, name);
    *settings = own ? (const void *)layer->settings->values : common;
    if (option) return option;
    fv_fail_unknown_option(layer->class->options, "precision|frozen", name);
    fv_fail_in_layer(NULL, layer->class->type);
    return NULL;
}

fv_status fv_layer_get(const fv_layer *layer, const char *option, char *text, size_t capacity) {
    FV_NEED(FV_IS(layer, LAYER) && FV_GIVEN(option) && FV_GIVEN(text));
    fv_common common;
    const void *settings;
    const fv_option *row = find_option(layer, option, &common, &settings);
    FV_NEED(row);
    FV_SCOPED fv_buffer *value = fv_buffer_new();
    FV_NEED(value);
    fv_option_print(value, row, settings, false);
    FV_TRY(fv_buffer_status(value));
    if (value->size >= capacity)
        return fv_fail(FV_ERROR_ARGUMENT, "%s is %.200s, which does not fit %zu bytes", option,
                       value->data, capacity);
    memcpy(text, value->data, value->size + 1);
    return FV_OK;
}

fv_status fv_layer_get_number(const fv_layer *layer, const char *option, double *value) {
    FV_OWN_FLOATS();
    FV_NEED(FV_IS(layer, LAYER) && FV_GIVEN(option) && FV_GIVEN(value));
    fv_common common;
    const void *settings;
    const fv_option *row = find_option(layer, option, &common, &settings);
    FV_NEED(row);
    return fv_option_number(row, settings, value);
}
