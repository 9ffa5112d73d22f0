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
        fv_device *device = fv_device_of_values(parameters);
        FV_TRY(fv_check_room(parameters, device));
        FV_SCOPED fv_context *ctx = fv_context_on(device);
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
