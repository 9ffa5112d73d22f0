#include "report/recovery.h"

#include "check/pass.h"
#include "layers/weights.h"

#include <fovea/layers.h>

/* L-BFGS keeps some thirty doubles for each. */
enum { MOST_UNKNOWNS = 1 << 24 };

typedef struct attempt {
    fv_trial *trial;
    fv_sought sought;
    fv_steps steps;
    fv_layer *holders[FV_MAX_CHECK_INPUTS]; /* of sought inputs, as weights that can be trained */
    fv_layer *mse;
    fv_result *target;
} attempt;

static void free_attempt(attempt *a) {
    fv_steps_free(&a->steps);
    fv_unref_all(a->holders, FV_MAX_CHECK_INPUTS);
    fv_unref(a->mse);
    fv_unref(a->target);
}

static bool is_sought(const attempt *a, int64_t slot) {
    bool is_input = slot < a->trial->signature.count;
    return is_input == (a->sought == FV_SEEK_INPUTS) && fv_trial_has_gradient(a->trial, slot);
}

static fv_parameter *unknown_in(const attempt *a, int64_t slot) {
    if (a->sought == FV_SEEK_WEIGHTS) return fv_trial_parameter(a->trial, slot);
    return a->holders[slot]->declared.weights[0].parameter;
}

/* Returns a new network that has the holders' weights; it is never run. */
static fv_layer *hold_inputs(attempt *a) {
    fv_layer *entries[FV_MAX_CHECK_INPUTS];
    int count = 0;
    for (int i = 0; i < a->trial->signature.count; i++) {
        if (!is_sought(a, i)) continue;
        a->holders[i] = fv_parameter_layer(a->trial->signature.inputs[i].shape, "precision=f64");
        entries[count++] = fv_ref(a->holders[i]);
    }
    return fv_network(NULL, entries, count);
}

/* Shuffling keeps the values' sign and scale, and the noise moves a tensor of one element too. A
 * padding row gets no gradient, so it stays. */
static fv_status start_elsewhere(const attempt *a, int64_t slot) {
    fv_trial *trial = a->trial;
    fv_parameter *unknown = unknown_in(a, slot);
    const fv_tensor *known = fv_dict_at(trial->point, slot);
    FV_SCOPED fv_tensor *start = fv_snapshot(trial->ctx, known);
    FV_NEED(start);
    double *numbers = fv_numbers(start);
    int64_t draw = trial->draws++;
    for (int64_t i = 0, count = fv_count(start); i < count; i++) {
        double noise = fv_trial_noise(trial, draw, 2 * i);
        int64_t other =
            (int64_t)((fv_trial_noise(trial, draw, 2 * i + 1) + 1) / 2 * (double)(i + 1));
        double moved = numbers[i] * (1 + copysign(0.1, noise) + 0.15 * noise);
        numbers[i] = numbers[FV_MIN(other, i)];
        numbers[FV_MIN(other, i)] = moved;
    }
    if (unknown->zero_row >= 0) {
        int64_t width = fv_count(known) / known->shape.dims[0], first = unknown->zero_row * width;
        memcpy(numbers + first, fv_numbers(known) + first, (size_t)width * sizeof *numbers);
    }
    return fv_assign(trial->ctx, unknown, start);
}

static fv_result *loss_now(void *user) {
    attempt *a = user;
    fv_context *ctx = a->trial->ctx;
    for (int i = 0; i < a->trial->signature.count; i++) {
        if (!a->holders[i]) continue;
        fv_replace(&a->steps.inputs[i], fv_eval(ctx, a->holders[i], &a->target, 1));
        if (!a->steps.inputs[i]) return NULL;
    }
    FV_SCOPED fv_result *output = fv_steps_forward(a->trial, &a->steps);
    return output ? fv_eval(ctx, a->mse, FV_INPUTS(output, a->target)) : NULL;
}

/* The distance of the unknowns from the known values, as a share of those values' size. */
static fv_status measure(const attempt *a, int64_t count, double *distance) {
    double squares = 0, misses = 0;
    for (int64_t slot = 0; slot < fv_last_slot(a->trial->point); slot++) {
        if (!is_sought(a, slot)) continue;
        FV_SCOPED fv_tensor *found =
            fv_snapshot(a->trial->ctx, fv_parameter_tensor(unknown_in(a, slot)));
        FV_NEED(found);
        const double *known = fv_numbers(fv_dict_at(a->trial->point, slot));
        const double *values = fv_numbers(found);
        for (int64_t i = 0, end = fv_count(found); i < end; i++) {
            squares += known[i] * known[i];
            misses += (values[i] - known[i]) * (values[i] - known[i]);
        }
    }
    *distance = sqrt(misses / (squares > 0 ? squares : (double)count));
    return FV_OK;
}

/* Runs the layer at the point, with gradients wanted only for inputs that are sought. */
static fv_status make_target(attempt *a, fv_recovery *recovery) {
    a->steps.pass.unwatched = a->sought == FV_SEEK_WEIGHTS ? ~0U : 0;
    FV_TRY(fv_steps_begin(a->trial, &a->steps));
    FV_SCOPED fv_result *output = fv_steps_forward(a->trial, &a->steps);
    FV_NEED(output);
    if (!fv_result_alive(output)) recovery->obstacle = "no gradient leads back from the output";
    FV_SCOPED fv_tensor *known = fv_snapshot(a->trial->ctx, fv_result_tensor(output));
    FV_NEED(known);
    recovery->output_size = fv_root_mean_square(known);
    FV_NEED(a->target = fv_constant_take(fv_copied(a->trial->ctx, known, FV_F64, fv_row_major())));
    a->steps.pass.keeps_weights = true;
    return FV_OK;
}

static fv_status train(attempt *a, fv_effort effort, fv_recovery *recovery) {
    FV_SCOPED fv_layer *unknowns =
        a->sought == FV_SEEK_INPUTS ? hold_inputs(a) : fv_ref(a->trial->layer);
    FV_NEED(unknowns);
    FV_NEED(a->mse = fv_mse_loss("precision=f64"));
    for (int64_t slot = 0; slot < fv_last_slot(a->trial->point); slot++)
        if (is_sought(a, slot)) FV_TRY(start_elsewhere(a, slot));
    FV_TRY(measure(a, recovery->unknowns, &recovery->first_distance));
    FV_TRY(
        fv_descend(a->trial->ctx, (fv_problem){unknowns, loss_now, a}, effort, &recovery->curve));
    return measure(a, recovery->unknowns, &recovery->last_distance);
}

fv_status fv_recover(fv_trial *trial, fv_sought sought, fv_effort effort, fv_recovery *recovery) {
    fv_trial in_training = *trial;
    in_training.training = true;
    __attribute__((cleanup(free_attempt))) attempt a = {.trial = &in_training, .sought = sought};
    for (int64_t slot = 0; slot < fv_last_slot(trial->point); slot++)
        if (is_sought(&a, slot))
            recovery->unknowns += fv_count((const fv_tensor *)fv_dict_at(trial->point, slot));
    if (!fv_dtype_is_float(trial->signature.output.dtype))
        recovery->obstacle = "the output is integers";
    else if (recovery->unknowns > MOST_UNKNOWNS)
        recovery->obstacle = "there are more than 2^24 unknowns";
    else if (recovery->unknowns == 0)
        recovery->obstacle =
            sought == FV_SEEK_INPUTS ? "the inputs are integers" : "there are no trainable weights";
    if (!recovery->obstacle) FV_TRY(make_target(&a, recovery));
    return recovery->obstacle ? FV_OK : train(&a, effort, recovery);
}

void fv_recovery_free(fv_recovery *recovery) {
    fv_free(recovery->curve.losses);
}
