/* A batch against its items one by one. Inputs whose first axis is as long as the output's are
 * split along it; the others, like the weights, go to every item, and their gradients add up. */
#include "check/pass.h"

static bool is_split(const fv_trial *trial, int64_t slot) {
    const fv_signature *signature = &trial->signature;
    if (slot >= signature->count) return slot == fv_last_slot(trial->point);
    const fv_shape *shape = &signature->inputs[slot].shape;
    return shape->rank > 0 && shape->dims[0] == signature->output.shape.dims[0];
}

/* Sets whether the layer takes one item, and gives one. */
static fv_status takes_items(const fv_trial *trial, bool *takes) {
    fv_signature item = trial->signature;
    for (int i = 0; i < item.count; i++)
        if (is_split(trial, i)) item.inputs[i].shape.dims[0] = 1;
    item.output.shape.dims[0] = 1;
    fv_spec output;
    fv_status status = fv_infer(trial->layer, item.inputs, item.count, &output, NULL);
    *takes = status == FV_OK && fv_shape_equal(&output.shape, &item.output.shape);
    return status == FV_ERROR_MEMORY ? status : FV_OK;
}

static fv_status add_item(const fv_trial *trial, int64_t item, fv_dict *totals) {
    FV_SCOPED fv_dict *point = fv_dict_new();
    FV_NEED(point);
    for (int64_t slot = 0; slot < fv_dict_count(totals); slot++) {
        fv_tensor *whole = fv_dict_at(trial->point, slot);
        fv_tensor *part =
            is_split(trial, slot) ? fv_tensor_narrow(whole, 0, item, 1) : fv_ref(whole);
        FV_TRY(fv_values_add(point, part, "%s", fv_dict_name(trial->point, slot)));
    }
    FV_SCOPED fv_dict *outcome = fv_run_pass(trial, (fv_pass){.point = point});
    FV_NEED(outcome);
    for (int64_t slot = 0; slot < fv_dict_count(totals); slot++) {
        bool adds = !is_split(trial, slot);
        if (adds && !fv_trial_has_gradient(trial, slot)) continue;
        const double *part = fv_numbers(fv_dict_at(outcome, slot));
        int64_t count = fv_count(fv_dict_at(outcome, slot));
        double *total = fv_numbers(fv_dict_at(totals, slot)) + (adds ? 0 : item * count);
        for (int64_t i = 0; i < count; i++) total[i] = part[i] + (adds && item ? total[i] : 0);
    }
    return FV_OK;
}

fv_status fv_check_batch(fv_trial *trial) {
    const fv_signature *signature = &trial->signature;
    const fv_shape *output = &signature->output.shape;
    if (signature->mixes_batch) return fv_trial_skip(trial, "the layer mixes the batch");
    if (signature->is_random) return fv_trial_skip(trial, "the layer is random");
    bool takes = false;
    if (output->rank > 0) FV_TRY(takes_items(trial, &takes));
    if (!takes) return fv_trial_skip(trial, "the output has no batch axis");
    if (output->dims[0] == 1) return fv_trial_skip(trial, "the batch has one item");

    FV_SCOPED fv_dict *totals = fv_values_copy(trial->ctx, trial->reference);
    FV_NEED(totals);
    for (int64_t item = 0; item < output->dims[0]; item++) FV_TRY(add_item(trial, item, totals));
    fv_comparison how = {
        .actual = "in the batch", .expected = "item by item", .relative = FV_SAME_IN_F64};
    if (fv_compare(&trial->notes->deviation, trial->reference, totals, how) == FV_OK) return FV_OK;
    return fv_fail(FV_ERROR_CHECK,
                   "%s; if that is meant, its class needs `mixes_batch` or FV_LAYER_RANDOM",
                   fv_error());
}
