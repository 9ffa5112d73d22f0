#include "divergence.h"

#include "data_sets.h"

/* A NaN in the data looks like divergence, but no lower rate would cure it. */
static fv_status explain(const fv_data *data, const char *advice) {
    SCOPED_MEMORY char *symptom = format_text("%s", fv_error());
    NEED(symptom);
    if (check_data_finite(data) != FV_ERROR_VALUE)
        return fv_fail(FV_ERROR_NOT_FINITE, "%s, so the model is not saved%s", symptom, advice);
    SCOPED_MEMORY char *place = format_text("%s, so the model is not saved; in the data", symptom);
    return fail_in(FV_ERROR_NOT_FINITE, place);
}

fv_status explain_divergence(const arguments *args, const fv_data *data) {
    return explain(data, args->find_nan ? "" : "; try a lower lr, or --find-nan to name the layer");
}

static fv_status check_not_diverged(fv_layer *model) {
    SCOPED fv_dict *parameters = fv_layer_parameters(model);
    NEED(parameters);
    for (int64_t i = 0; i < fv_dict_count(parameters); i++) {
        const char *name = fv_dict_name(parameters, i);
        const fv_parameter *parameter = fv_dict_parameter(parameters, name);
        if (fv_parameter_trainable(parameter) || fv_parameter_is_state(parameter))
            TRY(check_finite(fv_parameter_tensor(parameter), name));
    }
    return FV_OK;
}

fv_status check_outcome(fv_layer *model, const fv_optimizer *optimizer, const fv_data *data,
                        int64_t skipped_steps) {
    fv_status status = check_not_diverged(model);
    if (status == FV_ERROR_VALUE) return explain(data, "; try a lower lr");
    TRY(status);
    double steps;
    TRY(fv_optimizer_get_number(optimizer, "step", &steps));
    if (steps == 0 || (double)skipped_steps < steps) return FV_OK;
    fv_fail(FV_ERROR_NOT_FINITE, "the gradients overflowed in every step");
    return explain(data, "; give the optimizer a lower loss_scale, or use another precision");
}
