/* A step of a tape that stands for a MATMUL or a CONVOLUTION whose weight the setup has packed. */
#ifndef FV_CPU_PACKED_PRODUCT_H
#define FV_CPU_PACKED_PRODUCT_H

#include "core/tape.h"
#include "cpu/method.h"

/* Its tensors. The packed weight keeps the shape and strides of the plain one. */
enum { X, WEIGHT, BIAS, MEAN, SCALE, SHIFT, RESIDUAL, OUTPUT };

typedef struct packed_args {
    union { /* first, so that a method finds its own */
        fv_window window;
        fv_matmul_args matmul;
    };
    const fv_method *method;
    bool has_epilogue;
    double low, high;
} packed_args;

static inline bool is_constant(const fv_tape *tape, const fv_tape_step *step, int slot) {
    return !step->tensors[slot] || !tape->buffers[step->buffers[slot]].varies;
}

/* Gives a step a tensor like `model` at the start of a buffer that was added for it. */
static inline fv_status set_at_start(fv_tape_step *step, int slot, const fv_tensor *model,
                                     int buffer) {
    FV_TRY(fv_tape_step_set(step, slot, model, buffer));
    step->tensors[slot]->offset = 0;
    return FV_OK;
}

/* A join renames a buffer for the rest of the tape. That is done at once only in a window of steps,
 * and for the others as they enter it, or else a long tape would take quadratic time. */
typedef struct fv_lookahead {
    int end;
    int *names; /* for each traced buffer: a later name, or its own */
} fv_lookahead;

/* Moves the window on, for work on the step at `position`. */
void fv_look_ahead(fv_tape *tape, fv_lookahead *window, int position);

/* Has it take over whichever of these follow it, in this order: a norm with fixed statistics, a sum
 * with another tensor, and a ReLU. */
fv_status fv_join_followers(fv_tape *tape, fv_lookahead *window, int position);

#endif
