/* Primitives that treat each element alike. */
#ifndef FV_CORE_OPS_ELEMENT_H
#define FV_CORE_OPS_ELEMENT_H

#include "core/expression.h"

#include <fovea/layers.h>

/* COPY                 from -> to; any types and strides
 * MAP                  fv_expression: its tensors -> its results; any types and strides, broadcast,
 *                      but the results share their strides. A result may be written over an
 *                      input, unless that input is itself another result.
 * SUMMING_MAP          the same over the shape of its last input, but the results are floats of any
 *                      strides, and each is summed over the axes along which it broadcasts
 * RANDOM               fv_random_args: i64 {seed, draw} -> row-major out
 * ACTIVATION           fv_activation_args: x -> alpha f(x)
 * ACTIVATION_BACKWARD  fv_activation_args: x?, f(x)?, dy -> alpha f'(x) dy
 *
 * A device has the last two only where it has something faster than a map. */
// clang-format off
#define FV_ELEMENT_OPS(X)                                                                          \
    X(COPY, copy, "a copy")                                                                        \
    X(MAP, map, "an element-wise function")                                                        \
    X(SUMMING_MAP, summing_map, "an element-wise function's gradients")                            \
    X(RANDOM, random, "drawing random numbers")                                                    \
    X(ACTIVATION, activation, "an activation")                                                     \
    X(ACTIVATION_BACKWARD, activation, "an activation's gradient")
// clang-format on

typedef struct fv_random_args {
    bool normal;
    double shift, scale; /* of a standard normal, or of a uniform number in [0, 1) */
} fv_random_args;

typedef struct fv_activation_args {
    fv_activation_mode mode;
    double alpha;
} fv_activation_args;

#endif
