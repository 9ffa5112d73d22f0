/* A backward pass that says when each parameter's gradient is whole. */
#ifndef FV_CORE_BACKWARD_H
#define FV_CORE_BACKWARD_H

#include "core/result.h"

typedef struct fv_listener {
    fv_status (*hear)(void *state, const fv_parameter *parameter);
    void *state;
} fv_listener;

/* As fv_accumulate. The listener hears of a parameter once the last layer that uses it is done,
 * whether or not it has a gradient then; not if the pass never comes to that layer. */
fv_status fv_accumulate_telling(fv_result *result, fv_deltas *deltas, fv_tensor *gradient,
                                fv_listener listener);

#endif
