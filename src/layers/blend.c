/* Writing weights in place: one by its name, or all from another network's. */
#include "core/floats.h"
#include "core/ops.h"
#include "layers/weights.h"

#include <fovea/weights.h>

fv_parameter *fv_layer_parameter(fv_layer *layer, const char *name) {
    const fv_weight *weight =
        FV_IS(layer, LAYER) && FV_GIVEN(name) ? fv_find_weight(layer, name) : NULL;
    if (!weight) return NULL;
    if (fv_parameter_tensor(weight->parameter)) return weight->parameter;
    /* All get their values together, or each would get the seed's first ones. */
    FV_SCOPED fv_dict *all = fv_layer_parameters(layer);
    return all ? weight->parameter : NULL;
}

fv_status fv_layer_set_parameter(fv_layer *layer, const char *name, fv_tensor *values) {
    FV_NEED(FV_IS(layer, LAYER) && FV_GIVEN(name) && FV_IS(values, TENSOR));
    const fv_weight *weight = fv_find_weight(layer, name);
    FV_NEED(weight);
    fv_parameter *parameter = weight->parameter;
    if (!fv_shape_equal(&parameter->shape, &values->shape))
        return fv_fail(FV_ERROR_SHAPE, "\"%s\" has shape %s, got %s", name,
                       FV_SHOW(parameter->shape), FV_SHOW(values->shape));
    if (fv_check_indices(&parameter->indices, values) != FV_OK)
        return fv_fail_within("\"%s\"", name);
    fv_tensor *present = fv_parameter_tensor(parameter);
    if (present && present->storage != values->storage) return fv_copy(NULL, present, values);

    /* It has no value yet, or the new one is a view of the old. */
    fv_device *device = present ? fv_device_of(present) : fv_weights_device(layer);
    FV_SCOPED fv_context *ctx = fv_context_for_copy(device ? device : fv_host_device());
    FV_NEED(ctx);
    FV_SCOPED fv_tensor *copy =
        fv_copied(ctx, values, parameter->dtype, fv_parameter_layout(parameter));
    FV_NEED(copy);
    if (present) return fv_copy(ctx, present, copy);
    fv_parameter_replace(parameter, fv_steal(&copy));
    return FV_OK;
}

static fv_status check_names(const fv_dict *these, const fv_dict *those, const char *lacking) {
    for (int64_t i = 0; i < fv_dict_count(these); i++)
        if (!fv_dict_find(those, fv_dict_name(these, i)))
            return fv_fail(FV_ERROR_SHAPE, "the networks differ: `%s` has no weight \"%s\"",
                           lacking, fv_dict_name(these, i));
    return FV_OK;
}

static fv_status check_alike(const fv_dict *to, const fv_dict *from) {
    FV_TRY(check_names(to, from, "from"));
    FV_TRY(check_names(from, to, "to"));
    for (int64_t i = 0; i < fv_dict_count(to); i++) {
        const char *name = fv_dict_name(to, i);
        const fv_parameter *a = fv_dict_at(to, i), *b = fv_dict_find(from, name);
        if (!fv_shape_equal(&a->shape, &b->shape))
            return fv_fail(FV_ERROR_SHAPE,
                           "the networks differ: \"%s\" has shape %s in `to` and %s in `from`",
                           name, FV_SHOW(a->shape), FV_SHOW(b->shape));
        if (!fv_index_rules_equal(&a->indices, &b->indices))
            return fv_fail(FV_ERROR_SHAPE,
                           "the networks differ: \"%s\" describes matrices of different shapes",
                           name);
    }
    return FV_OK;
}

/* Values at different places have no point between them. */
static fv_status check_same_patterns(const fv_dict *to, const fv_dict *from) {
    for (int64_t i = 0; i < fv_dict_count(to); i++) {
        if (!fv_holds_indices(fv_dict_at(to, i))) continue;
        const char *name = fv_dict_name(to, i);
        FV_SCOPED fv_tensor *a = fv_contiguous(NULL, fv_parameter_tensor(fv_dict_at(to, i)));
        FV_SCOPED fv_tensor *b = fv_contiguous(NULL, fv_parameter_tensor(fv_dict_find(from, name)));
        FV_NEED(a && b);
        if (memcmp(fv_address(a), fv_address(b), fv_byte_count(a)) != 0)
            return fv_fail(FV_ERROR_VALUE,
                           "the networks differ in the pattern \"%s\", which cannot be blended",
                           name);
    }
    return FV_OK;
}

/* One weight's share of the work. `from` is on the device of `to`, and so is the context. */
typedef struct pair {
    fv_context *ctx;
    fv_tensor *to, *from;
} pair;

static fv_status prepare(fv_context *ctx, const fv_dict *to, const fv_dict *from, pair *pairs) {
    for (int64_t i = 0; i < fv_dict_count(to); i++) {
        pair *p = &pairs[i];
        p->to = fv_parameter_tensor(fv_dict_at(to, i));
        FV_NEED(p->ctx = fv_context_for(ctx, fv_device_of(p->to)));
        if (!ctx) ctx = p->ctx;
        fv_tensor *source = fv_parameter_tensor(fv_dict_find(from, fv_dict_name(to, i)));
        FV_NEED(p->from = fv_converted(p->ctx, source, p->to->dtype));
    }
    return FV_OK;
}

static fv_status blend_one(const pair *p, double amount) {
    if (p->to == p->from || amount == 0) return FV_OK;
    if (amount == 1) return fv_copy(p->ctx, p->to, p->from);
    if (!fv_dtype_is_float(p->to->dtype)) return FV_OK;
    return FV_MAP(p->ctx, p->to, "a + amount * (b - a)", {"a", .tensor = p->to},
                  {"b", .tensor = p->from}, {"amount", .number = amount});
}

static fv_status blend(fv_context *ctx, fv_layer *to_layer, fv_layer *from_layer, double amount) {
    FV_SCOPED fv_dict *to = fv_named_parameters(to_layer, NULL);
    FV_SCOPED fv_dict *from = fv_named_parameters(from_layer, NULL);
    FV_NEED(to && from);
    FV_TRY(check_alike(to, from));
    FV_TRY(fv_ensure_values(from));
    FV_TRY(fv_ensure_values(to));
    if (amount > 0 && amount < 1) FV_TRY(check_same_patterns(to, from));
    int64_t count = fv_dict_count(to);
    FV_SCOPED_MEMORY pair *pairs = fv_alloc_zeros((size_t)count, sizeof *pairs);
    FV_NEED(pairs);
    fv_status status = prepare(ctx, to, from, pairs);
    for (int64_t i = 0; status == FV_OK && i < count; i++) status = blend_one(&pairs[i], amount);
    for (int64_t i = 0; i < count; i++) {
        fv_unref(pairs[i].from);
        fv_unref(pairs[i].ctx);
    }
    return status;
}

fv_status fv_copy_weights(fv_context *ctx, fv_layer *to, fv_layer *from) {
    FV_OWN_FLOATS();
    FV_NEED((!ctx || FV_IS(ctx, CONTEXT)) && FV_IS(to, LAYER) && FV_IS(from, LAYER));
    return blend(ctx, to, from, 1);
}

fv_status fv_blend_weights(fv_context *ctx, fv_layer *to, fv_layer *from, double amount) {
    FV_OWN_FLOATS();
    FV_NEED((!ctx || FV_IS(ctx, CONTEXT)) && FV_IS(to, LAYER) && FV_IS(from, LAYER));
    if (!(amount >= 0 && amount <= 1))
        return fv_fail(FV_ERROR_ARGUMENT, "fv_blend_weights: amount must be in [0, 1], got %s",
                       fv_number_text(amount).text);
    return blend(ctx, to, from, amount);
}
