#include "io/mindseye/origin.h"

#include "layers/tree.h"

#include <math.h>
#include <string.h>

#define MARK "From MindsEye: "

void fv_mindseye_print_json(fv_buffer *out, const cJSON *item) {
    double number;
    bool is_object = cJSON_IsObject(item);
    if (is_object || cJSON_IsArray(item)) {
        fv_buffer_print(out, is_object ? "{" : "[");
        for (const cJSON *member = item->child; member; member = member->next) {
            if (is_object) fv_json_print_string(out, member->string);
            if (is_object) fv_buffer_print(out, ": ");
            fv_mindseye_print_json(out, member);
            if (member->next) fv_buffer_print(out, ", ");
        }
        fv_buffer_print(out, is_object ? "}" : "]");
    } else if (fv_json_number(item, &number)) {
        fv_buffer_print(out, "%s", isfinite(number) ? fv_number_text(number).text : "null");
    } else if (cJSON_IsString(item)) {
        fv_json_print_string(out, item->valuestring);
    } else {
        fv_buffer_print(out, "%s", fv_json_describe(item).text);
    }
}

static fv_status print_member(fv_buffer *out, const cJSON *member, const char *weights_key) {
    fv_json_print_string(out, member->string);
    fv_buffer_print(out, ": ");
    if (!weights_key || strcmp(member->string, weights_key) != 0) {
        fv_mindseye_print_json(out, member);
        return FV_OK;
    }
    fv_shape shape;
    FV_TRY(fv_mindseye_tensor_shape(member, &shape));
    fv_buffer_print(out, "{\"length\": ");
    fv_mindseye_print_dimensions(out, &shape);
    fv_buffer_print(out, "}");
    return FV_OK;
}

fv_status fv_mindseye_note_origin(fv_layer *layer, const cJSON *json,
                                  const fv_mindseye_class *class) {
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    FV_NEED(text);
    fv_buffer_print(text, MARK "{");
    size_t start = text->size;
    for (const cJSON *member = json->child; member; member = member->next) {
        if (class ? strcmp(member->string, "isFrozen") == 0
                  : fv_word_index("id|name", member->string) < 0)
            continue;
        if (text->size > start) fv_buffer_print(text, ", ");
        FV_TRY(print_member(text, member, class ? class->weights.key : NULL));
    }
    fv_buffer_print(text, "}");
    FV_TRY(fv_buffer_status(text));
    FV_NEED(layer->comment = fv_copy_text(text->data));
    return FV_OK;
}

/* A comment is the user's to edit, so one that makes no sense is no error. */
static fv_status forgive(const fv_saved_error *before) {
    FV_NEED(fv_error_code() != FV_ERROR_MEMORY);
    fv_error_restore(before);
    return FV_OK;
}

fv_status fv_mindseye_origin(const fv_layer *layer, cJSON **origin) {
    *origin = NULL;
    if (!layer->comment || !fv_starts_with(layer->comment, MARK)) return FV_OK;
    fv_saved_error before = fv_error_save();
    const char *text = layer->comment + strlen(MARK);
    return (*origin = fv_json_parse(text, strlen(text))) ? FV_OK : forgive(&before);
}

/* All that decides what it computes, but for its weights' values and its precision. */
static fv_status print_structure(fv_layer *layer, const fv_path *path, void *out) {
    (void)path;
    fv_buffer_print(out, "%s", layer->class->type);
    for (const fv_option *option = layer->class->options; option && option->name; option++) {
        fv_buffer_print(out, " ");
        fv_option_print(out, option, layer->settings->values, true);
    }
    const fv_graph *network = layer->network;
    for (int i = 0; network && i < network->entry_count; i++) {
        fv_buffer_print(out, " %d:", network->entries[i].same_as);
        for (int j = 0; j < network->entries[i].source_count; j++)
            fv_buffer_print(out, " %d", network->entries[i].sources[j].value);
    }
    fv_buffer_print(out, " to %d;", network ? network->output : 0);
    return fv_buffer_status(out);
}

fv_status fv_mindseye_class_if_unchanged(const fv_layer *layer, const cJSON *origin, int inputs,
                                         const fv_mindseye_class **class) {
    *class = NULL;
    fv_saved_error before = fv_error_save();
    const fv_mindseye_class *found = fv_mindseye_find_class(origin, inputs);
    FV_SCOPED fv_layer *fresh = found ? fv_mindseye_translate(found, origin, inputs) : NULL;
    if (!fresh) return forgive(&before);
    FV_SCOPED fv_buffer *was = fv_buffer_new();
    FV_SCOPED fv_buffer *is = fv_buffer_new();
    FV_NEED(was && is);
    FV_TRY(fv_walk(fresh, print_structure, was));
    FV_TRY(fv_walk(layer, print_structure, is));
    if (strcmp(was->data, is->data) == 0) *class = found;
    return FV_OK;
}
