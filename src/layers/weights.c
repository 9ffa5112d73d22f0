#include "layers/weights.h"

#include "core/transfer.h"
#include "layers/room.h"

typedef struct naming {
    fv_dict *parameters, *aliases;
    fv_table seen; /* numbered as `parameters` is */
    fv_buffer *name;
    bool tied; /* which weights this pass is for */
} naming;

static fv_status name_weight(naming *n, const fv_weight *weight) {
    FV_TRY(fv_buffer_status(n->name));
    int64_t index = fv_table_find(&n->seen, &weight->parameter, sizeof(void *));
    if (index < 0) {
        FV_TRY(fv_table_add(&n->seen, &weight->parameter, sizeof(void *), NULL));
        return fv_dict_put(n->parameters, n->name->data, weight->parameter);
    }
    if (!n->aliases) return FV_OK;
    FV_SCOPED fv_buffer *original = fv_buffer_new();
    FV_NEED(original);
    fv_buffer_print(original, "%s", fv_dict_name(n->parameters, index));
    FV_TRY(fv_buffer_status(original));
    return fv_dict_put(n->aliases, n->name->data, original);
}

static fv_status name_weights(fv_layer *layer, const fv_path *path, void *state) {
    naming *n = state;
    for (int i = 0; i < layer->declared.count; i++) {
        const fv_weight *weight = &layer->declared.weights[i];
        if (weight->tied != n->tied) continue;
        fv_buffer_truncate(n->name, 0);
        fv_path_print(n->name, &(fv_path){path, weight->name});
        FV_TRY(name_weight(n, weight));
    }
    return FV_OK;
}

fv_dict *fv_named_parameters(const fv_layer *layer, fv_dict *aliases) {
    FV_SCOPED fv_dict *parameters = fv_dict_new();
    FV_SCOPED fv_buffer *name = fv_buffer_new();
    if (!parameters || !name) return NULL;
    naming n = {.parameters = parameters, .aliases = aliases, .name = name};
    fv_status status = fv_walk(layer, name_weights, &n);
    n.tied = true; /* second, so that a weight goes by the name it was tied to */
    if (status == FV_OK) status = fv_walk(layer, name_weights, &n);
    fv_table_free(&n.seen);
    return status == FV_OK ? fv_steal(&parameters) : NULL;
}

fv_status fv_replace_values(const fv_dict *parameters, fv_value_maker make, void *state) {
    int64_t count = fv_dict_count(parameters);
    FV_SCOPED_MEMORY fv_tensor **values = fv_alloc_zeros((size_t)count, sizeof(fv_tensor *));
    FV_NEED(parameters && values);
    fv_status status = FV_OK;
    for (int64_t i = 0; status == FV_OK && i < count; i++)
        status = make(fv_dict_at(parameters, i), fv_dict_name(parameters, i), state, &values[i]);
    for (int64_t i = 0; status == FV_OK && i < count; i++)
        if (values[i]) fv_parameter_replace(fv_dict_at(parameters, i), fv_steal(&values[i]));
    fv_unref_all(values, count);
    return status;
}

fv_device *fv_device_of_values(const fv_dict *parameters) {
    for (int64_t i = 0; i < fv_dict_count(parameters); i++) {
        const fv_tensor *value = fv_parameter_tensor(fv_dict_at(parameters, i));
        if (value) return fv_device_of(value);
    }
    return fv_host_device();
}

/* To all that lack one or to none, so that a second try draws the same. They are only offered,
 * since another thread may have made its own meanwhile, and be using those. */
static fv_status give_first_values(const fv_dict *parameters, fv_context *ctx) {
    int64_t count = fv_dict_count(parameters), draws = ctx->host_draws;
    FV_SCOPED_MEMORY fv_tensor **values = fv_alloc_zeros((size_t)count, sizeof(fv_tensor *));
    FV_NEED(values);
    for (int64_t i = 0; i < count; i++) {
        const fv_parameter *parameter = fv_dict_at(parameters, i);
        if (fv_parameter_tensor(parameter)) continue;
        if ((values[i] = fv_parameter_first_value(parameter, ctx))) continue;
        fv_unref_all(values, count);
        ctx->host_draws = draws;
        return fv_failure();
    }
    for (int64_t i = 0; i < count; i++)
        if (values[i]) fv_parameter_offer(fv_dict_at(parameters, i), values[i]);
    return FV_OK;
}

fv_status fv_ensure_values(const fv_dict *parameters) {
    FV_NEED(parameters);
    for (int64_t i = 0; i < fv_dict_count(parameters); i++) {
        if (fv_parameter_tensor(fv_dict_at(parameters, i))) continue;
        FV_TRY(fv_check_room(parameters, fv_device_of_values(parameters)));
        FV_SCOPED fv_context *ctx = fv_context_on(fv_device_of_values(parameters));
        FV_NEED(ctx);
        return give_first_values(parameters, ctx);
    }
    return FV_OK;
}

fv_dict *fv_layer_parameters(fv_layer *layer) {
    FV_SCOPED fv_dict *parameters = FV_IS(layer, LAYER) ? fv_named_parameters(layer, NULL) : NULL;
    return fv_ensure_values(parameters) == FV_OK ? fv_steal(&parameters) : NULL;
}

static fv_status make_initial(fv_parameter *parameter, const char *name, void *state,
                              fv_tensor **value) {
    (void)name;
    const fv_tensor *old = fv_parameter_tensor(parameter);
    if (old && fv_holds_indices(parameter)) return FV_OK;
    FV_SCOPED fv_tensor *initial = fv_parameter_initial(parameter, state);
    FV_SCOPED fv_context *ctx = fv_context_for(state, old ? fv_device_of(old) : fv_host_device());
    FV_NEED(ctx && (*value = fv_converted(ctx, initial, parameter->dtype)));
    return FV_OK;
}

fv_status fv_initialize(fv_layer *layer, int64_t seed) {
    FV_NEED(FV_IS(layer, LAYER));
    FV_SCOPED fv_dict *parameters = fv_named_parameters(layer, NULL);
    FV_SCOPED fv_context *ctx = fv_context_on(fv_host_device());
    FV_NEED(parameters && ctx);
    FV_TRY(fv_check_room(parameters, ctx->device));
    ctx->modes->seed = seed;
    return fv_replace_values(parameters, make_initial, ctx);
}

static fv_status make_moved(fv_parameter *parameter, const char *name, void *ctx,
                            fv_tensor **value) {
    (void)name;
    fv_tensor *old = fv_parameter_tensor(parameter);
    if (!old || fv_device_of(old) == ((fv_context *)ctx)->device) return FV_OK;
    FV_NEED(*value = fv_converted(ctx, old, parameter->dtype));
    return FV_OK;
}

fv_status fv_to(fv_layer *layer, fv_context *ctx) {
    FV_NEED(FV_IS(layer, LAYER) && FV_IS(ctx, CONTEXT));
    FV_SCOPED fv_dict *parameters = fv_named_parameters(layer, NULL);
    FV_NEED(parameters);
    FV_TRY(fv_check_room(parameters, ctx->device));
    FV_TRY(give_first_values(parameters, ctx));
    return fv_replace_values(parameters, make_moved, ctx);
}

fv_status fv_move_values(fv_layer *layer, fv_device *device) {
    FV_SCOPED fv_dict *parameters = fv_named_parameters(layer, NULL);
    FV_SCOPED fv_context *ctx = fv_context_for_copy(device);
    FV_NEED(parameters && ctx);
    return fv_replace_values(parameters, make_moved, ctx);
}

/* `replacements` maps a parameter to the one it is tied to, which may be tied in turn. Such a chain
 * is cut short, so that it is walked only once. */
static fv_parameter *replacement(fv_table *replacements, fv_parameter *parameter) {
    void *last = parameter;
    for (void *next; (next = fv_table_get(replacements, &last, sizeof last));) last = next;
    for (void *link = parameter; link != last;) {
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
