/* Inference prepared for one shape of input: the fastest way to run a network again and again. */
#ifndef FOVEA_PREDICTOR_H
#define FOVEA_PREDICTOR_H

#include <fovea/layer.h>

FV_BEGIN_C

/* Returns a new predictor for inputs of these types and shapes. It moves the network to the
 * context's device, and runs in inference whatever the context's modes. It follows later changes
 * to the weights; after any other change to the network, its next run prepares it again. `ctx` must
 * not be NULL.
 *
 *   carry  LSTMs and GRUs go on from run to run (false)
 *
 * With `carry`, a state that grows or counts, such as attention's, is FV_ERROR_UNSUPPORTED. */
FV_API fv_predictor *fv_predictor_new(fv_context *ctx, fv_layer *network, const fv_spec *inputs,
                                      int count, const char *options);

/* Queues one run. The inputs may have any type and strides; their shapes must be those prepared. */
FV_API fv_status fv_predictor_run(fv_predictor *predictor, fv_tensor *const *inputs, int count);

/* Lends the last run's output, row-major and on the device, until it runs or is prepared again.
 * Fails with FV_ERROR_STATE if there has been no run since it was prepared. */
FV_API fv_tensor *fv_predictor_output(const fv_predictor *predictor);

/* Runs a network of one input on a row-major array, and writes the row-major output. Fails, before
 * running, if that has more than `capacity` values. */
FV_API fv_status fv_predictor_predict(fv_predictor *predictor, const float *input, float *output,
                                      int64_t capacity);

/* Puts what is carried back to the start of a sequence. */
FV_API fv_status fv_predictor_reset(fv_predictor *predictor);

/* Catches up now with changes to the network or the context, which the next run would otherwise do.
 * Fails with FV_ERROR_STATE if the network has been moved to another device. */
FV_API fv_status fv_predictor_prepare(fv_predictor *predictor);

/* Whether the next run will allocate nothing and take no lock: true on the CPU, for a network of
 * built-in layers, unless it must be prepared again or is being profiled. False for NULL. */
FV_API bool fv_predictor_is_real_time(const fv_predictor *predictor);

FV_END_C

#endif
