#include "check/pass.h"

#include "core/random.h"
#include "layers/weights.h"

void fv_steps_free(fv_steps *steps) {
    fv_unref(steps->weights);
    fv_unref_all(steps->inputs, FV_MAX_CHECK_INPUTS);
    fv_unref(steps->gradient);
    fv_unref(steps->deltas);
}

fv_status fv_assign(fv_context *ctx, fv_parameter *parameter, const fv_tensor *values) {
    fv_tensor *value = fv_copied(ctx, values, parameter->dtype, fv_parameter_layout(parameter));
    FV_NEED(value);
    fv_parameter_replace(parameter, value);
    return FV_OK;
}

fv_status fv_reset_weights(const fv_trial *trial) {
    for (int64_t i = 0; i < fv_dict_count(trial->weights); i++)
        FV_TRY(fv_assign(trial->ctx, fv_dict_at(trial->weights, i),
                         fv_dict_at(trial->point, trial->signature.count + i)));
    return FV_OK;
}

/* Tensors arrive in the layer's own types, so that it works on them and not on conversions. */
fv_status fv_steps_begin(const fv_trial *trial, fv_steps *steps) {
    fv_pass *pass = &steps->pass;
    if (!pass->ctx) pass->ctx = trial->ctx;
    if (!pass->layer) pass->layer = trial->layer;
    if (!pass->point) pass->point = trial->point;
    FV_NEED(steps->weights = fv_named_parameters(pass->layer, NULL));
    fv_dtype floats = fv_precision_dtype(pass->layer->common.precision);
    for (int i = 0; i < trial->signature.count; i++) {
        bool is_float = fv_trial_has_gradient(trial, i);
        fv_tensor *input = fv_copied(pass->ctx, fv_dict_at(pass->point, i),
                                     is_float ? floats : FV_I64, fv_row_major());
        bool is_watched = is_float && !(pass->unwatched >> i & 1);
        FV_NEED(steps->inputs[i] = is_watched ? fv_watched_take(input) : fv_constant_take(input));
    }
    if (pass->forward_only) return FV_OK;
    FV_NEED(steps->deltas = fv_deltas_new());
    return FV_OK;
}

static fv_status reset(const fv_trial *trial, const fv_steps *steps) {
    const fv_pass *pass = &steps->pass;
    for (int64_t i = 0; i < fv_dict_count(steps->weights); i++) {
        fv_parameter *parameter = fv_dict_at(steps->weights, i);
        if (pass->keeps_weights && !fv_parameter_is_state(parameter)) continue;
        FV_TRY(
            fv_assign(pass->ctx, parameter, fv_dict_at(pass->point, trial->signature.count + i)));
    }
    fv_modes *modes = trial->ctx->modes;
    modes->training = trial->training;
    modes->gradients = pass->forward_only ? FV_GRADIENTS_OFF : FV_GRADIENTS_ON;
    modes->in_place = pass->in_place;
    return fv_reseed(trial->ctx, trial->seed);
}

/* Returns a new result with a buffer of its own, through which gradients pass by being copied. */
static fv_result *separated(fv_context *ctx, fv_layer *identity, fv_result *held) {
    if (fv_dtype_is_float(fv_tensor_dtype(fv_result_tensor(held))))
        return fv_eval(ctx, identity, &held, 1);
    return fv_constant_take(fv_copied(ctx, fv_result_tensor(held),
                                      fv_tensor_dtype(fv_result_tensor(held)), fv_row_major()));
}

static fv_result *eval_in_place(const fv_steps *steps, int count) {
    fv_context *ctx = steps->pass.ctx;
    FV_SCOPED fv_layer *identity = fv_activation(FV_IDENTITY, "precision=f64");
    if (!identity) return NULL;
    fv_result *inputs[FV_MAX_CHECK_INPUTS];
    for (int i = 0; i < count; i++) inputs[i] = separated(ctx, identity, steps->inputs[i]);
    FV_SCOPED fv_result *output = fv_eval_take(ctx, steps->pass.layer, inputs, count);
    return output ? separated(ctx, identity, output) : NULL;
}

fv_result *fv_eval_entries(fv_entry_eval eval_entry, void *user, fv_context *ctx,
                           const fv_graph *network, fv_result *const *inputs) {
    int count = network->input_count;
    int64_t value_count = network->names.count;
    FV_SCOPED_MEMORY fv_result **values =
        fv_alloc_zeros((size_t)(value_count + network->most_sources), sizeof(fv_result *));
    if (!values) return NULL;
    fv_result **arguments = values + value_count;
    for (int i = 0; i < count; i++) values[i] = fv_ref(inputs[i]);
    bool ok = true;
    for (int i = 0; ok && i < network->entry_count; i++) {
        const fv_entry *entry = &network->entries[i];
        for (int k = 0; k < entry->source_count; k++)
            arguments[k] = values[entry->sources[k].value];
        values[count + i] = eval_entry(user, ctx, network, i, arguments);
        ok = values[count + i] != NULL;
    }
    fv_result *output = ok ? fv_ref(values[network->output]) : NULL;
    fv_unref_all(values, value_count);
    return output;
}

fv_result *fv_steps_forward(const fv_trial *trial, fv_steps *steps) {
    const fv_pass *pass = &steps->pass;
    int count = trial->signature.count;
    if (reset(trial, steps) != FV_OK) return NULL;
    if (pass->eval) return pass->eval(pass->user, pass->ctx, pass->layer, steps->inputs, count);
    if (pass->in_place) return eval_in_place(steps, count);
    return fv_eval(pass->ctx, pass->layer, steps->inputs, count);
}

fv_status fv_steps_backward(fv_steps *steps, fv_result *output, bool keeps_history) {
    FV_NEED(output);
    if (!fv_result_alive(output)) return FV_OK;
    fv_dtype dtype = fv_tensor_dtype(fv_result_tensor(output));
    const fv_dict *point = steps->pass.point;
    fv_tensor *gradient =
        fv_copied(steps->pass.ctx, fv_dict_at(point, fv_last_slot(point)), dtype, fv_row_major());
    FV_NEED(gradient);
    fv_replace(&steps->gradient, gradient);
    return (keeps_history ? fv_accumulate_keep : fv_accumulate)(output, steps->deltas, gradient);
}

fv_tensor *fv_steps_gradient(const fv_trial *trial, const fv_steps *steps, int64_t slot) {
    int64_t count = trial->signature.count;
    const fv_tensor *gradient = NULL;
    if (steps->deltas && slot >= count)
        gradient = fv_deltas_parameter(steps->deltas, fv_dict_at(steps->weights, slot - count));
    else if (steps->deltas && fv_result_alive(steps->inputs[slot]))
        gradient = fv_deltas_input(steps->deltas, steps->inputs[slot]);
    if (gradient) return fv_snapshot(trial->ctx, gradient);
    return fv_tensor_new(FV_F64, fv_tensor_shape(fv_dict_at(steps->pass.point, slot)), NULL);
}

static fv_status add_slot(const fv_trial *trial, const fv_steps *steps, int64_t slot,
                          fv_dict *outcome) {
    int64_t count = trial->signature.count;
    const char *name = fv_dict_name(trial->point, slot);
    const fv_parameter *parameter = slot < count ? NULL : fv_dict_at(steps->weights, slot - count);
    if (parameter && fv_parameter_is_state(parameter))
        return fv_values_add(outcome, fv_snapshot(trial->ctx, fv_parameter_tensor(parameter)), "%s",
                             name);
    return fv_values_add(outcome, fv_steps_gradient(trial, steps, slot), "the gradient of %s",
                         name);
}

fv_dict *fv_steps_outcome(const fv_trial *trial, const fv_steps *steps, const fv_result *output) {
    FV_SCOPED fv_dict *outcome = fv_dict_new();
    if (!outcome) return NULL;
    for (int64_t slot = 0; slot < fv_last_slot(trial->point); slot++)
        if (add_slot(trial, steps, slot, outcome) != FV_OK) return NULL;
    fv_tensor *values = fv_snapshot(trial->ctx, fv_result_tensor(output));
    return fv_values_add(outcome, values, "the output") == FV_OK ? fv_steal(&outcome) : NULL;
}

/* Lends the tensor that the pass made from a slot of the point; NULL if the layer may change it. */
static const fv_tensor *read_only_tensor(const fv_trial *trial, const fv_steps *steps,
                                         int64_t slot) {
    if (slot < trial->signature.count) return fv_result_tensor(steps->inputs[slot]);
    if (slot == fv_last_slot(trial->point)) return steps->gradient;
    const fv_parameter *parameter = fv_dict_at(steps->weights, slot - trial->signature.count);
    bool moves = trial->training && fv_parameter_is_state(parameter) && !parameter->frozen;
    return moves ? NULL : fv_parameter_tensor(parameter);
}

static fv_status expect_untouched(const fv_trial *trial, const fv_steps *steps) {
    const fv_dict *point = steps->pass.point;
    fv_context *host = trial->ctx->host;
    FV_SCOPED fv_dict *before = fv_dict_new();
    FV_SCOPED fv_dict *after = fv_dict_new();
    FV_NEED(before && after);
    for (int64_t slot = 0; slot < fv_dict_count(point); slot++) {
        const fv_tensor *held = read_only_tensor(trial, steps, slot);
        if (!held) continue;
        const char *name = fv_dict_name(point, slot);
        FV_SCOPED fv_tensor *given = fv_converted(host, fv_dict_at(point, slot), held->dtype);
        FV_TRY(fv_values_add(before, fv_converted(host, given, FV_F64), "%s", name));
        FV_TRY(fv_values_add(after, fv_snapshot(trial->ctx, held), "%s", name));
    }
    return fv_compare(
        &trial->notes->deviation, after, before,
        (fv_comparison){.actual = "after the layer wrote to it", .expected = "before"});
}

fv_dict *fv_run_pass(const fv_trial *trial, fv_pass pass) {
    FV_SCOPED_STEPS fv_steps steps = {.pass = pass};
    if (fv_steps_begin(trial, &steps) != FV_OK) return NULL;
    FV_SCOPED fv_result *output = fv_steps_forward(trial, &steps);
    if (fv_steps_backward(&steps, output, false) != FV_OK) return NULL;
    /* A stand-in for fv_eval may disturb the tensors on purpose. */
    if (!pass.eval && expect_untouched(trial, &steps) != FV_OK) return NULL;
    return fv_steps_outcome(trial, &steps, output);
}

fv_status fv_expect_reference(const fv_trial *trial, fv_pass pass, fv_comparison how) {
    FV_SCOPED fv_dict *outcome = fv_run_pass(trial, pass);
    how.relative = FV_SAME_IN_F64;
    return fv_compare(&trial->notes->deviation, outcome, trial->reference, how);
}
