/* The memory of L-BFGS: its last steps s, and the changes y in the gradient that came with them.
 * The vectors stay on the device. The host sees only their dot products, and runs the two-loop
 * recursion on the coefficients of the direction. */
#ifndef FV_TRAIN_HISTORY_H
#define FV_TRAIN_HISTORY_H

#include "core/tensor.h"

/* All zeros is an empty one. */
typedef struct fv_history {
    fv_tensor *rows;   /* the gradient, a ring of y, and a ring of s */
    int64_t size;      /* of each ring, once it is prepared */
    int64_t pairs;     /* added since it was empty */
    int64_t variables; /* a hash of what the vectors stand for */
    double scale;      /* of the inverse Hessian in the last direction; 0 if there was none */
    double *products;  /* of the gradient and each y with every row; after them, the coefficients */
    int64_t measured;  /* the pairs, from the first, whose products those are */
} fv_history;

/* Makes it one of `size` pairs like `vector`, on the context's device. It keeps those that it has,
 * if they fit. */
fv_status fv_history_prepare(fv_history *history, fv_context *ctx, int64_t size,
                             const fv_tensor *vector, int64_t variables);

fv_status fv_history_clear(fv_history *history, fv_context *ctx);
void fv_history_free(fv_history *history);

/* Adds the pair s = x[1] - x[0] and y = gradients[1] - gradients[0]. */
fv_status fv_history_add(fv_history *history, fv_context *ctx, fv_tensor *const *x,
                         fv_tensor *const *gradients);

/* Sets `direction` to minus the inverse Hessian times the gradient, with one read from the device.
 * If `is_free` is given, the elements where it is 0 have no say, and their direction means nothing.
 * Pairs without positive curvature are left out; if that is all, only `scale` is set, to 0. */
fv_status fv_history_direct(fv_history *history, fv_context *ctx, fv_tensor *gradient,
                            fv_tensor *is_free, fv_tensor *direction);

#endif
