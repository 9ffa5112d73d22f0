/* Other ways to the same numbers, which must all arrive at the reference. */
#include "check/pass.h"
#include "layers/weights.h"

fv_status fv_check_repeats(fv_trial *trial) {
    return fv_expect_reference(trial, (fv_pass){0},
                               (fv_comparison){.actual = "in a second run from the same seed",
                                               .expected = "in the first"});
}

fv_status fv_check_device(fv_trial *trial) {
    if (trial->ctx->host == trial->ctx) return fv_trial_skip(trial, "the device is the CPU");
    FV_SCOPED fv_dict *on_cpu = fv_run_pass(trial, (fv_pass){.ctx = trial->ctx->host});
    snprintf(trial->notes->remark, sizeof trial->notes->remark, "%s against the CPU",
             trial->ctx->device->name);
    return fv_compare(&trial->notes->deviation, trial->reference, on_cpu,
                      (fv_comparison){.actual = "on the device",
                                      .expected = "on the CPU",
                                      .relative = FV_SAME_IN_F64});
}

/* A forward pass elsewhere, to upset a layer that keeps things outside its call. */
static fv_status run_elsewhere(const fv_trial *trial) {
    FV_SCOPED fv_dict *point = fv_values_copy(trial->ctx, trial->point);
    FV_NEED(point);
    for (int i = 0; i < trial->signature.count; i++)
        if (fv_trial_has_gradient(trial, i)) fv_scale(fv_dict_at(point, i), 0.5);
    FV_SCOPED_STEPS fv_steps steps = {.pass = {.point = point}};
    FV_TRY(fv_steps_begin(trial, &steps));
    FV_SCOPED fv_result *output = fv_steps_forward(trial, &steps);
    FV_NEED(output);
    return FV_OK;
}

static fv_status check_three_passes(const fv_trial *trial) {
    FV_SCOPED_STEPS fv_steps steps = {0};
    FV_TRY(fv_steps_begin(trial, &steps));
    FV_SCOPED fv_result *first = fv_steps_forward(trial, &steps);
    FV_NEED(first);
    FV_TRY(run_elsewhere(trial));
    FV_TRY(fv_steps_backward(&steps, first, true));
    FV_SCOPED fv_result *second = fv_steps_forward(trial, &steps);
    FV_TRY(fv_steps_backward(&steps, second, false));
    FV_TRY(fv_steps_backward(&steps, first, false));

    FV_SCOPED fv_dict *actual = fv_steps_outcome(trial, &steps, second);
    FV_SCOPED fv_dict *expected = fv_values_copy(trial->ctx, trial->reference);
    for (int64_t slot = 0; slot < fv_dict_count(expected); slot++)
        if (fv_trial_has_gradient(trial, slot)) fv_scale(fv_dict_at(expected, slot), 3);
    return fv_compare(&trial->notes->deviation, actual, expected,
                      (fv_comparison){.actual = "after three backward passes",
                                      .expected = "as three times one pass",
                                      .relative = FV_SAME_IN_F64});
}

static fv_status check_shared_input(const fv_trial *trial, int a, int b) {
    FV_SCOPED fv_dict *point = fv_values_copy(trial->ctx, trial->point);
    FV_NEED(point);
    FV_TRY(fv_copy(trial->ctx, fv_dict_at(point, b), fv_dict_at(point, a)));
    FV_SCOPED fv_dict *apart = fv_run_pass(trial, (fv_pass){.point = point});
    FV_NEED(apart);
    double *first = fv_numbers(fv_dict_at(apart, a)), *second = fv_numbers(fv_dict_at(apart, b));
    int64_t count = fv_count(fv_dict_at(apart, a));
    for (int64_t i = 0; i < count; i++) first[i] = second[i] = first[i] + second[i];

    FV_SCOPED_STEPS fv_steps steps = {.pass = {.point = point}};
    FV_TRY(fv_steps_begin(trial, &steps));
    fv_replace(&steps.inputs[b], fv_ref(steps.inputs[a]));
    FV_SCOPED fv_result *output = fv_steps_forward(trial, &steps);
    FV_TRY(fv_steps_backward(&steps, output, false));
    FV_SCOPED fv_dict *shared = fv_steps_outcome(trial, &steps, output);
    /* The two gradients may cancel, as a difference's do, and leave only their rounding. */
    double parts = fv_root_mean_square(fv_dict_at(trial->reference, a));
    return fv_compare(&trial->notes->deviation, shared, apart,
                      (fv_comparison){.actual = "when one result feeds two inputs",
                                      .expected = "from two equal results",
                                      .relative = FV_SAME_IN_F64,
                                      .absolute = FV_SAME_IN_F64 * parts});
}

fv_status fv_check_sums(fv_trial *trial) {
    FV_TRY(check_three_passes(trial));
    const fv_spec *inputs = trial->signature.inputs;
    for (int b = 1; b < trial->signature.count; b++)
        for (int a = 0; a < b; a++)
            if (fv_trial_has_gradient(trial, a) && fv_trial_has_gradient(trial, b) &&
                fv_shape_equal(&inputs[a].shape, &inputs[b].shape))
                FV_TRY(check_shared_input(trial, a, b));
    return FV_OK;
}

/* Whatever gradients are not wanted are absent, and the others stay as they were. */
static fv_status check_unwanted(const fv_trial *trial, fv_layer *frozen, unsigned unwatched) {
    FV_SCOPED fv_dict *expected = fv_values_copy(trial->ctx, trial->reference);
    FV_NEED(expected);
    for (int64_t slot = 0; slot < fv_last_slot(expected); slot++) {
        bool is_unwanted = slot < trial->signature.count ? unwatched >> slot & 1 : frozen != NULL;
        if (is_unwanted && fv_trial_has_gradient(trial, slot)) fv_clear(fv_dict_at(expected, slot));
    }
    FV_SCOPED fv_dict *actual =
        fv_run_pass(trial, (fv_pass){.layer = frozen, .unwatched = unwatched});
    return fv_compare(&trial->notes->deviation, actual, expected,
                      (fv_comparison){.actual = frozen ? "with the layer frozen"
                                                       : "when an input wants no gradient",
                                      .expected = "expected",
                                      .relative = FV_SAME_IN_F64});
}

/* Frozen, a layer with running statistics may rightly use those in training too. It is then another
 * function, whose gradients need their own differences. */
static fv_status check_frozen_state(const fv_trial *trial, fv_layer *frozen) {
    FV_SCOPED fv_dict *weights = fv_named_parameters(frozen, NULL);
    FV_SCOPED fv_dict *point = weights ? fv_values_copy(trial->ctx, trial->point) : NULL;
    FV_TRY(fv_trial_advance_state(trial, point));
    fv_notes notes = *trial->notes;
    fv_trial other = *trial;
    other.notes = &notes;
    other.layer = frozen;
    other.weights = weights;
    other.point = point;
    FV_SCOPED fv_dict *reference = other.reference = fv_run_pass(&other, (fv_pass){0});
    bool holds = reference && fv_check_gradients(&other) == FV_OK;
    trial->notes->deviation = notes.deviation;
    return holds ? FV_OK : fv_fail_within("with the layer frozen");
}

fv_status fv_check_frozen(fv_trial *trial) {
    int count = trial->signature.count;
    FV_TRY(check_unwanted(trial, NULL, ~0U));
    for (int i = 0; count > 1 && i < count; i++) FV_TRY(check_unwanted(trial, NULL, ~(1U << i)));
    FV_SCOPED fv_layer *frozen = fv_trial_copy(trial, "precision=f64");
    FV_NEED(frozen);
    fv_set_frozen(frozen, true);
    if (trial->training && fv_trial_has_state(trial)) return check_frozen_state(trial, frozen);
    return check_unwanted(trial, frozen, 0);
}
