/* Layers in words: a model's table, and the reference of all classes. */
#include "layers/describe.h"

#include "layers/build.h"
#include "layers/weights.h"

typedef struct listing {
    fv_buffer *text, *name;
    const fv_dict *parameters;
    int name_width, type_width;
} listing;

static const char *name_of(listing *l, const fv_path *path) {
    fv_buffer_truncate(l->name, 0);
    fv_path_print(l->name, path);
    return path ? fv_buffer_data(l->name) : "(model)";
}

static fv_status measure_row(fv_layer *layer, const fv_path *path, void *state) {
    listing *l = state;
    l->name_width = FV_MAX(l->name_width, (int)strlen(name_of(l, path)));
    l->type_width = FV_MAX(l->type_width, (int)strlen(layer->class->type));
    return fv_buffer_status(l->name);
}

void fv_print_options(fv_buffer *text, const fv_option *table, const void *settings,
                      const char **separator) {
    for (const fv_option *option = table; option && option->name; option++) {
        if (fv_option_is_default(option, settings, &text->failed)) continue;
        fv_buffer_print(text, "%s%s=", *separator, option->name);
        fv_option_print(text, option, settings, false);
        *separator = ", ";
    }
}

static fv_status print_row(fv_layer *layer, const fv_path *path, void *state) {
    listing *l = state;
    long long count = 0;
    for (int i = 0; i < layer->declared.count; i++) {
        const fv_weight *weight = &layer->declared.weights[i];
        /* A shared weight counts once, under the name that it is stored by. */
        if (fv_dict_find(l->parameters, name_of(l, &(fv_path){path, weight->name})))
            count += fv_shape_count(weight->parameter->shape);
    }
    fv_buffer_print(l->text, "%-*s  %-*s  %10lld", l->name_width, name_of(l, path), l->type_width,
                    layer->class->type, count);
    const char *separator = "  ";
    fv_print_options(l->text, layer->class->options, layer->settings->values, &separator);
    fv_print_options(l->text, fv_common_options,
                     &(fv_common){layer->common.precision, fv_is_frozen(layer)}, &separator);
    const fv_graph *network = layer->network;
    for (int i = 0; network && i < network->entry_count; i++) {
        if (network->entries[i].same_as < 0) continue;
        fv_buffer_print(l->text, "%s\"%s\" applies \"%s\" again", separator,
                        fv_entry_name(network, i),
                        fv_entry_name(network, network->entries[i].same_as));
        separator = ", ";
    }
    fv_buffer_print(l->text, "\n");
    return fv_buffer_status(l->name);
}

fv_buffer *fv_layer_describe(const fv_layer *layer) {
    if (!FV_IS(layer, LAYER)) return NULL;
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    FV_SCOPED fv_buffer *name = fv_buffer_new();
    FV_SCOPED fv_dict *parameters = fv_named_parameters(layer, NULL);
    listing l = {text, name, parameters, 4, 4};
    if (!text || !name || !parameters || fv_walk(layer, measure_row, &l) != FV_OK) return NULL;
    fv_buffer_print(text, "%-*s  %-*s  %10s  options\n", l.name_width, "name", l.type_width, "type",
                    "parameters");
    if (fv_walk(layer, print_row, &l) != FV_OK) return NULL;

    long long total = 0, trainable = 0;
    for (int64_t i = 0; i < fv_dict_count(parameters); i++) {
        const fv_parameter *parameter = fv_dict_at(parameters, i);
        total += fv_shape_count(parameter->shape);
        trainable += fv_parameter_trainable(parameter) ? fv_shape_count(parameter->shape) : 0;
    }
    fv_buffer_print(text, "%lld parameters, %lld trainable\n", total, trainable);
    return fv_buffer_finish(fv_steal(&text));
}

static void print_option_row(fv_buffer *text, const fv_option *option) {
    static const char kinds[] =
        "true, false|integer|number||one or two integers|two numbers|list of integers|"
        "one integer or one for each axis|integer or null|flat list of pairs of integers|"
        "text|list of names|a `shape` and an `init` for each name";
    fv_short_text kind = fv_word_at(kinds, (int)option->kind);
    fv_buffer_print(text, "| `%s` | %s", option->name, kind.text);
    const char *allowed = option->allowed ? option->allowed : "";
    for (int i = 0; *fv_word_at(allowed, i).text; i++)
        fv_buffer_print(text, "%s%s",
                        i == 0 && strchr("[(", *allowed) ? " in "
                        : i > 0 || *kind.text            ? ", "
                                                         : "",
                        fv_word_at(allowed, i).text);
    fv_buffer_print(text, " | %s | %s |\n", option->initial ? option->initial : "required",
                    option->help ? option->help : "");
}

fv_buffer *fv_layer_reference(void) {
    fv_buffer *text = fv_buffer_new();
    if (!text) return NULL;
    fv_buffer_print(
        text, "# Layers\n\n`fovea info --layers` writes this page from the layers' own tables. "
              "Every layer also takes `name`,\n`from`, `frozen` and `precision`: see "
              "[formats](formats.md).\n");
    const fv_layer_class *class;
    for (int i = 0; (class = fv_registered_layer(i)); i++) {
        fv_buffer_print(text, "\n## %s\n\n%s\n", class->type, class->summary ? class->summary : "");
        if (class->options)
            fv_buffer_print(
                text, "\n| option | values | default | meaning |\n| --- | --- | --- | --- |\n");
        for (const fv_option *option = class->options; option && option->name; option++)
            print_option_row(text, option);
    }
    return fv_buffer_finish(text);
}
