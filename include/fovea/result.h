/* A result is a tensor and, if it is alive, the way back to everything trainable or watched that
 * lies behind it. fv_accumulate follows that way and adds the gradients to a set of deltas. */
#ifndef FOVEA_RESULT_H
#define FOVEA_RESULT_H

#include <fovea/tensor.h>

FV_BEGIN_C

#define FV_INPUTS(...) FV_LIST(fv_result *, __VA_ARGS__)

/* Return a new result that wants no gradient. The second takes the tensor. */
FV_API fv_result *fv_constant(fv_tensor *tensor);
FV_API fv_result *fv_constant_take(fv_tensor *tensor);

/* Return a new, alive result whose gradient fv_deltas_input finds. They fail for integers. The
 * second takes the tensor. */
FV_API fv_result *fv_watched(fv_tensor *tensor);
FV_API fv_result *fv_watched_take(fv_tensor *tensor);

/* Returns a new result with the same tensor and no history. */
FV_API fv_result *fv_detach(fv_result *result);

/* Lends the result's tensor. */
FV_API fv_tensor *fv_result_tensor(const fv_result *result);

/* Whether a gradient sent into the result would reach anything. False for NULL. */
FV_API bool fv_result_alive(const fv_result *result);

/* Sends `gradient`, of the result's shape, back through the result on the context that made it,
 * and adds what arrives to `deltas`. NULL stands for 1, if the result has one element. This spends
 * the history: a second pass fails with FV_ERROR_STATE, as does a result that is not alive, or one
 * that needs a weight, input or output which has since been overwritten, and of which it holds no
 * copy. A pass that fails half-way marks the deltas, and optimizers refuse them until they are
 * cleared. */
FV_API fv_status fv_accumulate(fv_result *result, fv_deltas *deltas, fv_tensor *gradient);

/* The same, but keeps the history for further passes. */
FV_API fv_status fv_accumulate_keep(fv_result *result, fv_deltas *deltas, fv_tensor *gradient);

/* Returns a new, empty set of deltas. */
FV_API fv_deltas *fv_deltas_new(void);

/* Drops all gradients, and the mark of a failed pass. */
FV_API void fv_deltas_clear(fv_deltas *deltas);

/* Lend the gradient of a parameter or a watched result, until the deltas next change; NULL, with
 * no error, if none reached it. */
FV_API fv_tensor *fv_deltas_parameter(const fv_deltas *deltas, const fv_parameter *parameter);
FV_API fv_tensor *fv_deltas_input(const fv_deltas *deltas, const fv_result *watched);

FV_END_C

#endif
