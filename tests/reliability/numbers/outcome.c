#include "reliability/numbers/outcome.h"

#include "layers/predicting.h"

#include <float.h>

fv_tensor *gradient_for(const fv_tensor *output) {
    FV_SCOPED fv_tensor *noise = test_noise(FV_BF16, fv_tensor_shape(output), 99);
    return fv_tensor_to(NULL, noise, FV_F32);
}

static fv_tensor *snapshot_or_zeros(fv_context *ctx, const fv_tensor *tensor,
                                    const fv_tensor *like) {
    return tensor ? fv_snapshot(ctx, tensor) : fv_tensor_new(FV_F64, fv_tensor_shape(like), NULL);
}

fv_status add_weights(fv_dict *outcome, fv_context *ctx, fv_layer *layer, const fv_deltas *deltas) {
    FV_SCOPED fv_dict *weights = fv_layer_parameters(layer);
    FV_NEED(weights);
    for (int64_t i = 0; i < fv_dict_count(weights); i++) {
        const fv_parameter *weight = fv_dict_at(weights, i);
        const fv_tensor *own = fv_parameter_tensor(weight);
        const fv_tensor *found =
            fv_parameter_is_state(weight) ? own : fv_deltas_parameter(deltas, weight);
        FV_TRY(fv_values_add(outcome, snapshot_or_zeros(ctx, found, own), "%s",
                             fv_dict_name(weights, i)));
    }
    return FV_OK;
}

static fv_status fill_outcome(fv_dict *outcome, fv_context *ctx, fv_layer *layer,
                              fv_result *const *inputs, int count) {
    FV_SCOPED fv_result *y = fv_eval(ctx, layer, inputs, count);
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_NEED(outcome && y && deltas);
    FV_SCOPED fv_tensor *dy = gradient_for(fv_result_tensor(y));
    if (fv_result_alive(y)) FV_TRY(fv_accumulate(y, deltas, dy));
    for (int i = 0; i < count; i++) {
        if (!fv_result_alive(inputs[i])) continue;
        fv_tensor *dx = fv_deltas_input(deltas, inputs[i]);
        FV_TRY(fv_values_add(outcome, snapshot_or_zeros(ctx, dx, fv_result_tensor(inputs[i])),
                             "input %d", i));
    }
    FV_TRY(add_weights(outcome, ctx, layer, deltas));
    return fv_values_add(outcome, fv_snapshot(ctx, fv_result_tensor(y)), "output");
}

fv_dict *outcome_of(fv_context *ctx, fv_layer *layer, fv_tensor *const *inputs, int count) {
    fv_result *results[FV_MAX_CHECK_INPUTS];
    for (int i = 0; i < count; i++)
        results[i] =
            fv_dtype_is_float(inputs[i]->dtype) ? fv_watched(inputs[i]) : fv_constant(inputs[i]);
    FV_SCOPED fv_dict *outcome = fv_dict_new();
    bool works = fv_to(layer, ctx) == FV_OK && fv_context_set(ctx, "seed=0") == FV_OK &&
                 fill_outcome(outcome, ctx, layer, results, count) == FV_OK;
    fv_unref_all(results, count);
    return works ? fv_steal(&outcome) : NULL;
}

fv_dict *exact_outcome_of(fv_layer *layer, bool training, fv_tensor *const *inputs, int count) {
    FV_SCOPED fv_context *cpu =
        fv_context_new("device=cpu, threads=1, gradients=true, fuse=false, in_place=false");
    FV_SCOPED fv_layer *copy = fv_layer_clone(layer);
    if (fv_context_set(cpu, training ? "training=true" : "training=false") != FV_OK ||
        fv_layer_set(copy, "precision=f64") != FV_OK)
        return NULL;
    return outcome_of(cpu, copy, inputs, count);
}

fv_status compare_allowing(const fv_dict *actual, const fv_dict *expected, double tolerance,
                           double absolute) {
    FV_NEED(actual && expected);
    if (fv_dict_count(actual) != fv_dict_count(expected))
        return fv_fail(FV_ERROR_CHECK, "the outcomes have different tensors");
    for (int64_t i = 0; i < fv_dict_count(actual); i++)
        if (!fv_has_spec(fv_dict_at(actual, i), fv_spec_of(fv_dict_at(expected, i))))
            return fv_fail(FV_ERROR_CHECK, "%s has another shape", fv_dict_name(actual, i));
    fv_comparison how = {"here", "expected", .relative = fmax(tolerance, DBL_MIN),
                         .absolute = absolute};
    return fv_compare(&(fv_deviation){0}, actual, expected, how);
}

fv_status compare_outcomes(const fv_dict *actual, const fv_dict *expected, double tolerance) {
    return compare_allowing(actual, expected, tolerance, 0);
}

fv_dict *prediction_of(fv_context *ctx, fv_layer *layer, fv_tensor *const *inputs, int count) {
    FV_SCOPED fv_predictor *predictor = predictor_for(ctx, layer, inputs, count, NULL);
    FV_SCOPED fv_dict *outcome = fv_dict_new();
    if (!predictor || fv_predictor_run(predictor, inputs, count) != FV_OK) return NULL;
    fv_tensor *output = fv_snapshot(ctx, fv_predictor_output(predictor));
    return fv_values_add(outcome, output, "output") == FV_OK ? fv_steal(&outcome) : NULL;
}

fv_status compare_prediction(fv_context *ctx, fv_layer *layer, fv_tensor *const *inputs, int count,
                             const fv_dict *expected, double tolerance) {
    FV_SCOPED fv_dict *predicted = prediction_of(ctx, layer, inputs, count);
    FV_SCOPED fv_dict *output = fv_dict_new();
    FV_TRY(fv_dict_put(output, "the prediction", fv_dict_tensor(expected, "output")));
    return compare_outcomes(predicted, output, tolerance);
}
