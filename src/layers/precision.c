/* Changing the precision of a layer, with the type of its weights. */
#include "layers/weights.h"

typedef struct precision_change {
    fv_precision precision;
    fv_dtype stored;
    bool overrules;
    fv_table layers;
    fv_dict *parameters;
} precision_change;

static fv_status plan_precision(fv_layer *layer, precision_change *change) {
    if (fv_table_find(&change->layers, &layer, sizeof(void *)) >= 0) return FV_OK;
    FV_TRY(fv_table_add(&change->layers, &layer, sizeof(void *), layer));
    for (int i = 0; i < layer->declared.count; i++) {
        char key[24];
        snprintf(key, sizeof key, "%lld", (long long)fv_dict_count(change->parameters));
        const fv_weight *weight = &layer->declared.weights[i];
        if (!weight->tied && !fv_holds_indices(weight->parameter))
            FV_TRY(fv_dict_put(change->parameters, key, weight->parameter));
    }
    for (int i = 0; layer->network && i < layer->network->entry_count; i++) {
        fv_layer *inner = layer->network->entries[i].layer;
        if (change->overrules || !inner->has_own_precision) FV_TRY(plan_precision(inner, change));
    }
    return FV_OK;
}

static fv_status make_converted(fv_parameter *parameter, const char *name, void *state,
                                fv_tensor **value) {
    (void)name;
    fv_dtype stored = ((const precision_change *)state)->stored;
    fv_tensor *old = fv_parameter_tensor(parameter);
    if (old && old->dtype != stored) FV_NEED(*value = fv_tensor_to(NULL, old, stored));
    return FV_OK;
}

fv_status fv_set_precision(fv_layer *layer, fv_precision precision, bool overrules) {
    FV_SCOPED fv_dict *parameters = fv_dict_new();
    FV_NEED(parameters);
    precision_change change = {precision, fv_dtype_widened(fv_precision_dtype(precision)),
                               overrules, .parameters = parameters};
    fv_status status = plan_precision(layer, &change);
    if (status == FV_OK) status = fv_replace_values(parameters, make_converted, &change);
    for (int64_t i = 0; status == FV_OK && i < fv_dict_count(parameters); i++)
        ((fv_parameter *)fv_dict_at(parameters, i))->dtype = change.stored;
    for (int64_t i = 0; status == FV_OK && i < change.layers.count; i++) {
        fv_layer *changed = change.layers.entries[i].value;
        changed->common.precision = (int)precision;
        changed->has_own_precision = true;
        changed->revision++;
    }
    fv_table_free(&change.layers);
    return status;
}
