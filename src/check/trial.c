#include "check/trial.h"

#include "core/random.h"
#include "io/model_json.h"
#include "layers/room.h"
#include "layers/weights.h"

#include <fovea/io.h>

static const int64_t first_draw = FV_FIRST_HOST_DRAW / 2;

double fv_trial_noise(const fv_trial *trial, int64_t draw, int64_t index) {
    return fv_random_pair_at((uint64_t)trial->seed, (uint64_t)(first_draw + draw), (uint64_t)index,
                             false, -1, 2)
        .first;
}

fv_layer *fv_trial_copy(const fv_trial *trial, const char *options) {
    return fv_load_memory(trial->model->data, trial->model->size, options);
}

fv_layer *fv_trial_copy_in(const fv_trial *trial, fv_precision precision) {
    char option[32];
    snprintf(option, sizeof option, "precision=%.8s",
             fv_word_at(FV_PRECISIONS, (int)precision).text);
    return fv_trial_copy(trial, option);
}

fv_parameter *fv_trial_parameter(const fv_trial *trial, int64_t slot) {
    int64_t index = slot - trial->signature.count;
    bool is_weight = index >= 0 && index < fv_dict_count(trial->weights);
    return is_weight ? fv_dict_at(trial->weights, index) : NULL;
}

bool fv_trial_has_gradient(const fv_trial *trial, int64_t slot) {
    if (slot < trial->signature.count)
        return fv_dtype_is_float(trial->signature.inputs[slot].dtype);
    const fv_parameter *parameter = fv_trial_parameter(trial, slot);
    return parameter && fv_parameter_trainable(parameter);
}

bool fv_trial_has_state(const fv_trial *trial) {
    for (int64_t i = 0; i < fv_dict_count(trial->weights); i++)
        if (fv_parameter_is_state(fv_dict_at(trial->weights, i))) return true;
    return false;
}

fv_status fv_trial_advance_state(const fv_trial *trial, fv_dict *point) {
    FV_NEED(point);
    for (int64_t slot = 0; slot < fv_last_slot(point); slot++) {
        const fv_parameter *parameter = fv_trial_parameter(trial, slot);
        if (parameter && fv_parameter_is_state(parameter))
            FV_TRY(
                fv_copy(trial->ctx, fv_dict_at(point, slot), fv_dict_at(trial->reference, slot)));
    }
    return FV_OK;
}

fv_status fv_trial_skip(fv_trial *trial, const char *reason) {
    trial->notes->skipped = true;
    snprintf(trial->notes->remark, sizeof trial->notes->remark, "%s", reason);
    return FV_OK;
}

/* A weight that is 1 everywhere hides a forgotten factor, and one that is 0 hides all behind it. */
static void roughen_if_constant(fv_trial *trial, fv_tensor *weight) {
    double *numbers = fv_numbers(weight), constant = numbers[0];
    int64_t count = fv_count(weight), draw = trial->draws++;
    for (int64_t i = 1; i < count; i++)
        if (numbers[i] != constant) return;
    for (int64_t i = 0; i < count; i++)
        numbers[i] += 0.25 * (constant != 0 ? constant : 1) * fv_trial_noise(trial, draw, i);
}

static fv_status add_weights(fv_trial *trial) {
    const fv_layer *source = trial->surroundings ? trial->surroundings->twin : trial->original;
    FV_SCOPED fv_dict *parameters = fv_named_parameters(source, NULL);
    FV_NEED(parameters);
    FV_TRY(fv_check_room(parameters, fv_host_device()));
    for (int64_t i = 0; i < fv_dict_count(trial->weights); i++) {
        const char *name = fv_dict_name(trial->weights, i);
        const fv_parameter *parameter = fv_dict_parameter(parameters, name);
        FV_NEED(parameter);
        FV_SCOPED fv_tensor *value = fv_ref(fv_parameter_tensor(parameter));
        if (!value) value = fv_parameter_initial(parameter, trial->ctx);
        fv_tensor *copy = fv_snapshot(trial->ctx, value);
        bool is_state = fv_parameter_is_state(parameter);
        if (copy && fv_can_train(parameter)) roughen_if_constant(trial, copy);
        FV_TRY(fv_values_add(trial->point, copy, "%s \"%s\"", is_state ? "state" : "weight", name));
    }
    return FV_OK;
}

static fv_status make_point(fv_trial *trial) {
    fv_context *ctx = trial->ctx;
    const fv_signature *signature = &trial->signature;
    /* A random layer starts from the trial's seed, and must not draw the noise that it is fed. */
    FV_TRY(fv_reseed(ctx, ~trial->seed));
    FV_NEED(trial->point = fv_dict_new());
    for (int i = 0; i < signature->count; i++) {
        FV_SCOPED fv_tensor *input = trial->surroundings
                                         ? fv_ref(fv_result_tensor(trial->surroundings->inputs[i]))
                                         : fv_random_input(ctx, signature, i, FV_F64);
        FV_TRY(fv_values_add(trial->point, fv_snapshot(ctx, input), "input %d", i));
    }
    FV_SCOPED fv_tensor *gradient = fv_random_normal(ctx, FV_F64, signature->output.shape, 0, 1);
    FV_NEED(gradient);
    FV_TRY(fv_reseed(ctx, trial->seed));
    FV_TRY(add_weights(trial));
    return fv_values_add(trial->point, fv_snapshot(ctx, gradient), "the output's gradient");
}

fv_status fv_trial_prepare(fv_trial *trial) {
    trial->holds_context = true;
    trial->callers_modes = *trial->ctx->modes;
    trial->callers_random_state = fv_steal(&trial->ctx->random_state);
    trial->callers_host_draws = trial->ctx->host_draws;

    FV_NEED(trial->model = fv_model_json(trial->original));
    FV_NEED(trial->layer = fv_trial_copy(trial, "precision=f64"));
    FV_NEED(trial->weights = fv_named_parameters(trial->layer, NULL));
    return make_point(trial);
}

void fv_trial_free(fv_trial *trial) {
    fv_unref(trial->model);
    fv_unref(trial->point);
    fv_unref(trial->layer);
    fv_unref(trial->weights);
    fv_unref(trial->reference);
    if (!trial->holds_context) return;
    *trial->ctx->modes = trial->callers_modes;
    fv_replace(&trial->ctx->random_state, trial->callers_random_state);
    trial->ctx->host_draws = trial->callers_host_draws;
}
