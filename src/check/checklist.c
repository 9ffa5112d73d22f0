#include "check/checklist.h"

#include "check/pass.h"

/* The first pass of a mode. It is the reference for the other checks, which need finite numbers. */
static fv_status make_reference(fv_trial *trial) {
    fv_replace(&trial->reference, fv_run_pass(trial, (fv_pass){0}));
    FV_NEED(trial->reference);
    for (int64_t slot = fv_last_slot(trial->reference); slot >= 0; slot--) {
        const fv_tensor *tensor = fv_dict_at(trial->reference, slot);
        const double *numbers = fv_numbers(tensor);
        for (int64_t i = 0, count = fv_count(tensor); i < count; i++)
            if (!isfinite(numbers[i]))
                return fv_fail(FV_ERROR_CHECK, "%s, element %s: %g in f64, but should be finite",
                               fv_dict_name(trial->reference, slot),
                               fv_element_text(tensor, i).text, numbers[i]);
    }
    return FV_OK;
}

/* A logarithm or a root has no value on normal noise, so it gets a second chance in (0, 1).
 * The values that a network gave it get none. */
static fv_status check_finite(fv_trial *trial) {
    fv_status status = make_reference(trial);
    if (status != FV_ERROR_CHECK || !trial->reference) return status;
    trial->notes->is_inconclusive = true;
    if (trial->surroundings) return status;
    for (int slot = 0; slot < trial->signature.count; slot++) {
        if (!fv_trial_has_gradient(trial, slot)) continue;
        fv_tensor *input = fv_dict_at(trial->point, slot);
        double *numbers = fv_numbers(input);
        for (int64_t i = 0, count = fv_count(input), draw = trial->draws++; i < count; i++)
            numbers[i] = 0.5 + 0.4 * fv_trial_noise(trial, draw, i);
    }
    snprintf(trial->notes->remark, sizeof trial->notes->remark,
             "on inputs between 0.1 and 0.9 only");
    return make_reference(trial);
}

const fv_check_kind fv_checklist[FV_CHECK_COUNT] = {
    {"ownership", "What is not the layer's own is not written to.", .run = fv_check_ownership},
    {"finite", "The output and the gradients are finite.", .run = check_finite,
     .only_counts = true},
    {"leaks", "No object outlives a pass.", .run = fv_check_leaks, .only_counts = true},
    {"repeats", "A second run gives the same numbers.", .run = fv_check_repeats},
    {"device", "The device agrees with the CPU.", .run = fv_check_device},
    {"gradients", "Gradients agree with finite differences.", .run = fv_check_gradients},
    {"sums", "Gradients add up over passes and over inputs.", .run = fv_check_sums},
    {"frozen", "Leaving out some gradients changes no others.", .run = fv_check_frozen},
    {"in place", "Reusing buffers changes nothing.", .run = fv_check_in_place},
    {"batch", "A batch agrees with its items one by one.", .run = fv_check_batch},
    {"files", "A save and a load keep every bit.", .run = fv_check_files},
    {"f32", "It agrees with f64.", .precision = FV_PRECISION_F32},
    {"tf32", "It agrees with f64.", .precision = FV_PRECISION_TF32},
    {"bf16", "It agrees with f64.", .precision = FV_PRECISION_BF16},
    {"f16", "It agrees with f64.", .precision = FV_PRECISION_F16},
};

static fv_status run_checks(fv_trial *trial, fv_record *record) {
    fv_line *line = record->lines[record->mode_count++];
    for (const fv_check_kind *c = fv_checklist; c < fv_checklist + FV_CHECK_COUNT; c++, line++) {
        *trial->notes = (fv_notes){.wrong_slot = -1};
        fv_status status = c->run ? c->run(trial) : fv_check_precision(trial, c->precision);
        *line = (fv_line){trial->notes->skipped ? FV_SKIPPED : FV_PASSED, *trial->notes};
        if (c->only_counts || line->notes.skipped) line->notes.deviation.is_measured = false;
        if (status == FV_OK) continue;
        line->verdict = FV_FAILED;
        record->failed = c;
        record->cause = fv_error_save();
        return fv_fail(status, "check \"%s\"%s: %s", c->name,
                       trial->training ? "" : " in inference", fv_error());
    }
    return FV_OK;
}

/* Inference gets checks of its own only if the layer has state or behaves differently there. */
static fv_status run_both_modes(fv_trial *trial, fv_record *record) {
    trial->training = true;
    FV_TRY(run_checks(trial, record));
    FV_TRY(fv_trial_advance_state(trial, trial->point));
    trial->training = false;
    fv_status status =
        fv_expect_reference(trial, (fv_pass){0}, (fv_comparison){.actual = "", .expected = ""});
    if (status == FV_ERROR_MEMORY) return status;
    if (status != FV_OK || fv_trial_has_state(trial)) return run_checks(trial, record);
    return FV_OK;
}

fv_status fv_run_checklist(fv_trial *trial, fv_record *record) {
    *record = (fv_record){.signature = trial->signature};
    trial->notes = &record->latest;
    record->status = fv_trial_prepare(trial);
    if (record->status == FV_OK) record->status = run_both_modes(trial, record);
    if (record->status != FV_OK && !record->failed) record->cause = fv_error_save();
    return record->status;
}

bool fv_record_reached(const fv_record *record, fv_status (*check)(fv_trial *trial)) {
    if (!record->failed) return record->status == FV_OK;
    for (const fv_check_kind *c = fv_checklist; c <= record->failed; c++)
        if (c->run == check) return true;
    return false;
}
