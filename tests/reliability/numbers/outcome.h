/* All that one pass through a layer gives, to be held against another. */
#ifndef TESTS_RELIABILITY_NUMBERS_OUTCOME_H
#define TESTS_RELIABILITY_NUMBERS_OUTCOME_H

#include "check/values.h"
#include "support/test.h"

/* Returns a new dictionary of f64 host tensors: the gradients of the floating inputs, those of the
 * weights, the state, and last the output. A gradient that nothing reached is zeros. The output's
 * gradient is seeded noise that 16 bits hold exactly. */
fv_dict *outcome_of(fv_context *ctx, fv_layer *layer, fv_tensor *const *inputs, int count);

/* The same from a new copy of the layer, in f64 on the CPU with nothing fused or overwritten. */
fv_dict *exact_outcome_of(fv_layer *layer, bool training, fv_tensor *const *inputs, int count);

/* The output alone, from a predictor. */
fv_dict *prediction_of(fv_context *ctx, fv_layer *layer, fv_tensor *const *inputs, int count);

/* Returns that gradient of an output. */
fv_tensor *gradient_for(const fv_tensor *output);

/* Adds each weight's gradient, and the state. */
fv_status add_weights(fv_dict *outcome, fv_context *ctx, fv_layer *layer, const fv_deltas *deltas);

/* Fails unless each value is within `tolerance` of its own size plus a typical one of its tensor;
 * for 0, unless it is equal. NaN matches NaN. */
fv_status compare_outcomes(const fv_dict *actual, const fv_dict *expected, double tolerance);

/* The same, with so much more for every value. */
fv_status compare_allowing(const fv_dict *actual, const fv_dict *expected, double tolerance,
                           double absolute);

/* As compare_outcomes, for a predictor's output alone. */
fv_status compare_prediction(fv_context *ctx, fv_layer *layer, fv_tensor *const *inputs, int count,
                             const fv_dict *expected, double tolerance);

#endif
