/* Weights that are tied to others, and which of them owns the parameter. */
#include "layers/weights.h"

/* `replacements` maps a parameter to the one it is tied to, which may be tied in turn. Such a chain
 * is cut short, so that it is walked only once. */
static fv_parameter *replacement(fv_table *replacements, fv_parameter *parameter) {
    void *last = parameter;
    for (void *next; (next = fv_table_get(replacements, &last, sizeof last));) last = next;
    for (void *link = parameter; replacements->entries && link != last;) {
        fv_table_entry *entry =
            &replacements->entries[fv_table_find(replacements, &link, sizeof link)];
        link = entry->value;
        entry->value = last;
    }
    return last;
}

static fv_status plan_tie(fv_layer *layer, const cJSON *tie, fv_table *replacements) {
    if (!fv_json_word(tie))
        return fv_fail(FV_ERROR_OPTION, "expected a weight's name, got %s",
                       fv_json_describe(tie).text);
    const fv_weight *alias = fv_find_weight(layer, tie->string);
    const fv_weight *original = alias ? fv_find_weight(layer, fv_json_word(tie)) : NULL;
    FV_NEED(original);
    fv_parameter *from = replacement(replacements, alias->parameter),
                 *to = replacement(replacements, original->parameter);
    if (!fv_shape_equal(&from->shape, &to->shape))
        return fv_fail(FV_ERROR_SHAPE, "it has shape %s, but \"%s\" has %s", FV_SHOW(from->shape),
                       fv_json_word(tie), FV_SHOW(to->shape));
    if (fv_parameter_is_state(from) != fv_parameter_is_state(to))
        return fv_fail(FV_ERROR_OPTION, "a trained weight cannot be tied to a layer's state");
    if (!fv_index_rules_equal(&from->indices, &to->indices))
        return fv_fail(
            FV_ERROR_OPTION,
            "indices can be tied only to the same ones of a sparse layer of equal sizes");
    return from == to ? FV_OK : fv_table_add(replacements, &from, sizeof(void *), to);
}

static fv_status apply_ties(fv_layer *layer, const fv_path *path, void *replacements) {
    (void)path;
    for (int i = 0; i < layer->declared.count; i++) {
        fv_weight *weight = &layer->declared.weights[i];
        fv_parameter *parameter = replacement(replacements, weight->parameter);
        if (parameter == weight->parameter) continue;
        fv_replace(&weight->parameter, fv_ref(parameter));
        weight->tied = true;
    }
    return FV_OK;
}

fv_status fv_tie_weights(fv_layer *layer, const cJSON *ties) {
    if (!cJSON_IsObject(ties))
        return fv_fail(FV_ERROR_OPTION, "expected an object of names, got %s",
                       fv_json_describe(ties).text);
    FV_SCOPED_TABLE fv_table replacements = {0};
    const cJSON *tie;
    cJSON_ArrayForEach (tie, ties) {
        if (strcmp(tie->string, "comment") != 0 && plan_tie(layer, tie, &replacements) != FV_OK)
            FV_TRY_ON(tie, fv_fail_within("\"%s\"", tie->string));
    }
    return fv_walk(layer, apply_ties, &replacements);
}

typedef struct listing {
    fv_table *table;
    bool tied;
} listing;

static fv_status list_weights(fv_layer *layer, const fv_path *path, void *state) {
    (void)path;
    const listing *l = state;
    for (int i = 0; i < layer->declared.count; i++) {
        const fv_weight *weight = &layer->declared.weights[i];
        if (weight->tied == l->tied &&
            fv_table_find(l->table, &weight->parameter, sizeof(void *)) < 0)
            FV_TRY(fv_table_add(l->table, &weight->parameter, sizeof(void *), NULL));
    }
    return FV_OK;
}

fv_status fv_list_parameters(const fv_layer *layer, bool tied, fv_table *table) {
    return fv_walk(layer, list_weights, &(listing){table, tied});
}

/* An entry's value is the weight that owns its parameter, once one is known. */
static void claim(fv_layer *layer, fv_table *orphans, bool tied) {
    for (int i = 0; i < layer->declared.count; i++) {
        fv_weight *weight = &layer->declared.weights[i];
        int64_t index = fv_table_find(orphans, &weight->parameter, sizeof(void *));
        if (weight->tied != tied || index < 0 || orphans->entries[index].value) continue;
        orphans->entries[index].value = weight;
        if (tied) weight->tied = false;
    }
}

static fv_status note_owners(fv_layer *layer, const fv_path *path, void *orphans) {
    (void)path;
    claim(layer, orphans, false);
    return FV_OK;
}

static fv_status adopt(fv_layer *layer, const fv_path *path, void *orphans) {
    (void)path;
    claim(layer, orphans, true);
    return FV_OK;
}

void fv_adopt_tied_weights(fv_layer *layer, fv_table *orphans) {
    fv_walk(layer, note_owners, orphans);
    fv_walk(layer, adopt, orphans);
}
