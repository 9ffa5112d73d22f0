/* L-BFGS and QQN search along a path, and so evaluate the loss themselves: give one to fv_minimize
 * or fv_fit. docs/minimizing.md has the methods and all options. The main ones are:
 *
 *   lower, upper                              bounds on every value; `groups` sets them by name
 *   max_iter, max_eval, max_seconds, target   when to stop, short of converging */
#ifndef FOVEA_MINIMIZE_H
#define FOVEA_MINIMIZE_H

#include <fovea/optimizer.h>

FV_BEGIN_C

/* Return a new optimizer of the layer's parameters, as fv_optimizer_new does for "lbfgs" and "qqn".
 * For other sets of parameters, and for inputs, use fv_optimizer_over. */
FV_API fv_optimizer *fv_lbfgs(fv_layer *layer, const char *options);
FV_API fv_optimizer *fv_qqn(fv_layer *layer, const char *options);

/* Returns a new result of one element, or NULL after an error. It borrows `inputs`: a watched
 * result for each tensor that was given to fv_optimizer_over, in order. Their values last only for
 * the call. A result that is NaN or infinite makes the search step back. */
typedef fv_result *(*fv_objective)(fv_context *ctx, fv_result *const *inputs, int count,
                                   void *user);

/* Lowers the objective by changing the optimizer's trainable parameters and tensors in place. It
 * moves the optimizer's layer to the context's device and records gradients; `training` stays as
 * the context has it. Every evaluation draws the same random numbers. However it ends, also in
 * failure, the values are the best that were evaluated. Every fv_stop is a success, and
 * fv_optimizer_get_number then reads `loss`. Fails with FV_ERROR_NOT_FINITE if the loss or its
 * gradient is not finite at the start, and with FV_ERROR_OPTION for another type of optimizer. */
FV_API fv_status fv_minimize(fv_context *ctx, fv_optimizer *optimizer, fv_objective objective,
                             void *user);

typedef enum fv_stop {
    FV_STOP_NONE = 0,        /* it has not run, it failed, or fv_fit ended for its own reasons */
    FV_STOP_GRADIENT = 1,    /* converged, by `tolerance_grad` */
    FV_STOP_CHANGE = 2,      /* converged, by `tolerance_change` */
    FV_STOP_TARGET = 3,      /* the loss is at most `target` */
    FV_STOP_ITERATIONS = 4,  /* `max_iter` */
    FV_STOP_EVALUATIONS = 5, /* `max_eval` */
    FV_STOP_TIME = 6,        /* `max_seconds` */
    FV_STOP_STALLED = 7      /* no lower point was found, as when rounding hides all progress */
} fv_stop;

/* Why the optimizer's last fv_minimize or fv_fit ended; FV_STOP_NONE for NULL. */
FV_API fv_stop fv_optimizer_stop_reason(const fv_optimizer *optimizer);

FV_END_C

#endif
