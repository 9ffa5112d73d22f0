/* cJSON's printer would round doubles, so this one prints a model: a layer on each line, and
 * nothing that a reader would assume anyway. */
#include "io/model_json.h"

#include "layers/freeze.h"

static void print_text_member(fv_buffer *out, const char *key, const char *text) {
    if (!text) return;
    fv_buffer_print(out, ", \"%s\": ", key);
    fv_json_print_string(out, text);
}

static void print_value_name(fv_buffer *out, const fv_graph *network, int value, bool is_first) {
    if (!is_first) fv_buffer_print(out, ", ");
    fv_json_print_string(out, fv_table_key(&network->names, value));
}

static void print_options(fv_buffer *out, const fv_layer *layer) {
    for (const fv_option *option = layer->class->options; option && option->name; option++) {
        if (fv_option_is_default(option, layer->settings->values, &out->failed)) continue;
        fv_buffer_print(out, ", ");
        fv_json_print_string(out, option->name);
        fv_buffer_print(out, ": ");
        fv_option_print(out, option, layer->settings->values, true);
    }
}

/* `inherited` is what the enclosing network gives it; NULL at the top. */
static fv_common print_common(fv_buffer *out, const fv_layer *layer, const fv_common *inherited) {
    fv_common common = {layer->common.precision, fv_is_frozen(layer)};
    if (!inherited || common.precision != inherited->precision)
        print_text_member(out, "precision", fv_word_at(FV_PRECISIONS, common.precision).text);
    if (common.frozen && !(inherited && inherited->frozen))
        fv_buffer_print(out, ", \"frozen\": true");
    return common;
}

static void print_inputs_and_output(fv_buffer *out, const fv_graph *network) {
    if (network->input_count > 1 || strcmp(fv_table_key(&network->names, 0), "input") != 0) {
        fv_buffer_print(out, ", \"inputs\": [");
        for (int i = 0; i < network->input_count; i++) print_value_name(out, network, i, i == 0);
        fv_buffer_print(out, "]");
    }
    int usual = fv_value_before(network, network->entry_count);
    if (network->output != usual)
        print_text_member(out, "output", fv_table_key(&network->names, network->output));
}

static void print_sources(fv_buffer *out, const fv_graph *network, int position) {
    const fv_entry *entry = &network->entries[position];
    int usual = fv_value_before(network, position);
    if (entry->source_count == 1 && entry->sources[0].value == usual) return;
    fv_buffer_print(out, ", \"from\": [");
    for (int i = 0; i < entry->source_count; i++)
        print_value_name(out, network, entry->sources[i].value, i == 0);
    fv_buffer_print(out, "]");
}

static void print_name(fv_buffer *out, const char *name) {
    fv_buffer_print(out, "\"name\": ");
    fv_json_print_string(out, name);
    fv_buffer_print(out, ", ");
}

static void print_type(fv_buffer *out, const char *key, const char *type) {
    fv_buffer_print(out, "\"%s\": ", key);
    fv_json_print_string(out, type);
}

static void print_layer(fv_buffer *out, const fv_layer *layer, const fv_common *inherited,
                        int depth);

static void print_entry(fv_buffer *out, const fv_graph *network, int position,
                        const fv_common *inherited, int depth) {
    const fv_entry *entry = &network->entries[position];
    const char *name = fv_entry_name(network, position);
    char number[16];
    snprintf(number, sizeof number, "%d", position);
    fv_buffer_print(out, "%s\n%*s{", position ? "," : "", 2 * depth, "");
    if (strcmp(name, number) != 0) print_name(out, name);
    if (entry->same_as < 0) {
        print_type(out, "type", entry->layer->class->type);
        print_sources(out, network, position);
        print_layer(out, entry->layer, inherited, depth);
    } else {
        print_type(out, "same_as", fv_entry_name(network, entry->same_as));
        print_sources(out, network, position);
        print_text_member(out, "comment", entry->comment);
    }
    fv_buffer_print(out, "}");
}

/* The members that follow its type and its place. */
static void print_layer(fv_buffer *out, const fv_layer *layer, const fv_common *inherited,
                        int depth) {
    print_options(out, layer);
    fv_common common = print_common(out, layer, inherited);
    print_text_member(out, "comment", layer->comment);
    if (!layer->network) return;
    print_inputs_and_output(out, layer->network);
    fv_buffer_print(out, ", \"layers\": [");
    for (int i = 0; i < layer->network->entry_count; i++)
        print_entry(out, layer->network, i, &common, depth + 1);
    fv_buffer_print(out, "]");
}

static void print_ties(fv_buffer *out, const fv_dict *aliases) {
    if (fv_dict_count(aliases) == 0) return;
    fv_buffer_print(out, ",\n \"tie\": {");
    for (int64_t i = 0; i < fv_dict_count(aliases); i++) {
        fv_buffer_print(out, "%s\n  ", i ? "," : "");
        fv_json_print_string(out, fv_dict_name(aliases, i));
        fv_buffer_print(out, ": ");
        fv_json_print_string(out, fv_buffer_data(fv_dict_at(aliases, i)));
    }
    fv_buffer_print(out, "}");
}

static void print_verbatim(fv_buffer *out, const char *key, const char *json) {
    if (!json) return;
    fv_buffer_print(out, ",\n \"%s\": ", key);
    fv_buffer_append(out, json, strlen(json));
}

fv_buffer *fv_model_json(const fv_layer *layer) {
    if (layer->same_as)
        return FV_FAIL_NULL(FV_ERROR_STATE, "same_as has a meaning only inside a network");
    FV_SCOPED fv_dict *aliases = fv_dict_new();
    FV_SCOPED fv_dict *parameters = aliases ? fv_named_parameters(layer, aliases) : NULL;
    fv_buffer *out = parameters ? fv_buffer_new() : NULL;
    if (!out) return NULL;
    fv_buffer_print(out, "{\"fovea\": %d, ", FV_FORMAT_VERSION);
    if (layer->name) print_name(out, layer->name);
    print_type(out, "type", layer->class->type);
    print_layer(out, layer, NULL, 0);
    print_ties(out, aliases);
    fv_print_trainable(out, layer, parameters);
    print_verbatim(out, "meta", layer->meta);
    print_verbatim(out, "import", layer->import);
    fv_buffer_print(out, "}");
    return fv_buffer_finish(out);
}
