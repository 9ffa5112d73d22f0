/* Freezing layers and weights, also by name. */
#include "layers/freeze.h"

#include "core/pattern.h"

#include <fovea/weights.h>

static fv_status freeze(fv_layer *layer, const fv_path *path, void *frozen) {
    (void)path;
    layer->common.frozen = *(bool *)frozen;
    for (int i = 0; i < layer->declared.count; i++)
        if (!layer->declared.weights[i].tied)
            layer->declared.weights[i].parameter->frozen = layer->common.frozen;
    return FV_OK;
}

void fv_set_frozen(fv_layer *layer, bool frozen) {
    fv_walk(layer, freeze, &frozen);
}

typedef struct search {
    const char *patterns;
    fv_buffer *name;
    bool found;
    fv_guess guess;
    fv_table layers, parameters; /* those that match */
} search;

static fv_status match(search *s, const fv_path *path, bool *matches) {
    fv_buffer_truncate(s->name, 0);
    fv_path_print(s->name, path);
    FV_TRY(fv_buffer_status(s->name));
    *matches = fv_name_matches(s->patterns, fv_buffer_data(s->name));
    return FV_OK;
}

static fv_status choose(search *s, fv_table *chosen, void *object) {
    s->found = true;
    if (fv_table_get(chosen, &object, sizeof object)) return FV_OK;
    return fv_table_add(chosen, &object, sizeof object, object);
}

static fv_status search_layer(fv_layer *layer, const fv_path *path, void *state) {
    search *s = state;
    bool is_named, has_all_named = layer->declared.count > 0;
    FV_TRY(match(s, path, &is_named));
    if (path && !s->found) fv_guess_consider(&s->guess, s->name->data, s->name->size);
    for (int i = 0; i < layer->declared.count; i++) {
        fv_parameter *parameter = layer->declared.weights[i].parameter;
        bool matches;
        FV_TRY(match(s, &(fv_path){path, layer->declared.weights[i].name}, &matches));
        if (matches && fv_can_train(parameter)) FV_TRY(choose(s, &s->parameters, parameter));
        has_all_named &= matches;
    }
    return (is_named && *s->patterns) || has_all_named ? choose(s, &s->layers, layer) : FV_OK;
}

static fv_status search_for(const fv_layer *layer, search *s, const char *patterns, size_t length) {
    FV_SCOPED_MEMORY char *text = fv_copy_span(patterns, length);
    FV_NEED(text);
    s->patterns = text;
    s->found = false;
    s->guess = (fv_guess){.given = text};
    FV_TRY(fv_walk(layer, search_layer, s));
    return s->found ? FV_OK : fv_guess_fail(&s->guess, FV_ERROR_OPTION, "layer or trained weight");
}

/* Each pattern is first tried alone, so that a misspelt one cannot hide behind the others. */
static fv_status search_all(const fv_layer *layer, search *s, const char *patterns) {
    for (const char *one = patterns;; one++) {
        size_t length = strcspn(one, "|");
        FV_TRY(search_for(layer, s, one, length));
        one += length;
        if (!*one) return search_for(layer, s, patterns, strlen(patterns));
    }
}

static void free_search(search *s) {
    fv_unref(s->name);
    fv_table_free(&s->layers);
    fv_table_free(&s->parameters);
}

static fv_status set_matching(fv_layer *layer, const char *patterns, bool frozen) {
    __attribute__((cleanup(free_search))) search s = {.name = fv_buffer_new()};
    FV_NEED(s.name);
    FV_TRY(search_all(layer, &s, patterns));
    for (int64_t i = 0; i < s.layers.count; i++) fv_set_frozen(s.layers.entries[i].value, frozen);
    for (int64_t i = 0; i < s.parameters.count; i++)
        ((fv_parameter *)s.parameters.entries[i].value)->frozen = frozen;
    return FV_OK;
}

fv_status fv_freeze(fv_layer *layer, const char *patterns) {
    FV_NEED(FV_IS(layer, LAYER) && FV_GIVEN(patterns));
    return set_matching(layer, patterns, true) == FV_OK ? FV_OK : fv_fail_within("fv_freeze");
}

fv_status fv_thaw(fv_layer *layer, const char *patterns) {
    FV_NEED(FV_IS(layer, LAYER) && FV_GIVEN(patterns));
    return set_matching(layer, patterns, false) == FV_OK ? FV_OK : fv_fail_within("fv_thaw");
}

static fv_status read_one(fv_layer *layer, const cJSON *member) {
    static const fv_option flag = {"it", FV_OPTION_BOOL, 0, NULL, NULL, NULL};
    const fv_weight *weight = fv_find_weight(layer, member->string);
    FV_NEED(weight);
    if (!fv_can_train(weight->parameter))
        return fv_fail(FV_ERROR_OPTION, "it is a layer's %s, which is never trained",
                       fv_holds_indices(weight->parameter) ? "pattern" : "state");
    bool trainable;
    FV_TRY(fv_option_set(&flag, member, &trainable));
    weight->parameter->frozen = !trainable;
    return FV_OK;
}

fv_status fv_read_trainable(fv_layer *layer, const cJSON *object) {
    if (!cJSON_IsObject(object))
        return fv_fail(FV_ERROR_OPTION, "expected an object of names, got %s",
                       fv_json_describe(object).text);
    const cJSON *member;
    cJSON_ArrayForEach (member, object) {
        if (strcmp(member->string, "comment") != 0 && read_one(layer, member) != FV_OK)
            FV_TRY_ON(member, fv_fail_within("\"%s\"", member->string));
    }
    return FV_OK;
}

typedef struct printing {
    fv_buffer *out, *name;
    const fv_dict *parameters;
    int count;
} printing;

static fv_status print_exceptions(fv_layer *layer, const fv_path *path, void *state) {
    printing *p = state;
    for (int i = 0; i < layer->declared.count; i++) {
        const fv_weight *weight = &layer->declared.weights[i];
        bool frozen = weight->parameter->frozen;
        if (frozen == layer->common.frozen || !fv_can_train(weight->parameter)) continue;
        fv_buffer_truncate(p->name, 0);
        fv_path_print(p->name, &(fv_path){path, weight->name});
        FV_TRY(fv_buffer_status(p->name));
        if (!fv_dict_find(p->parameters, p->name->data)) continue;
        fv_buffer_print(p->out, "%s\n  ", p->count++ ? "," : ",\n \"trainable\": {");
        fv_json_print_string(p->out, p->name->data);
        fv_buffer_print(p->out, ": %s", frozen ? "false" : "true");
    }
    return FV_OK;
}

void fv_print_trainable(fv_buffer *out, const fv_layer *layer, const fv_dict *parameters) {
    FV_SCOPED fv_buffer *name = fv_buffer_new();
    printing p = {out, name, parameters, 0};
    if (!name || fv_walk(layer, print_exceptions, &p) != FV_OK) out->failed = true;
    if (p.count) fv_buffer_print(out, "}");
}
