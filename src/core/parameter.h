/* A parameter: one weight, shared by the layers that are tied to it. */
#ifndef FV_CORE_PARAMETER_H
#define FV_CORE_PARAMETER_H

#include "core/index_rule.h"

#include <fovea/layer_class.h>

struct fv_parameter {
    fv_object object;
    fv_shape shape;
    fv_dtype dtype; /* the one it is stored in */
    unsigned flags; /* FV_WEIGHT_... */
    fv_init init;
    double scale;
    int64_t zero_row;      /* a position on axis 0 that starts as zeros whatever `init` is, or -1 */
    fv_index_rule indices; /* zeros for a weight of floats */
    bool is_sparse_matrix; /* it has one axis, but holds the values of a matrix */
    bool frozen;
    _Atomic(fv_tensor *) value; /* NULL until first needed, so that loading initialises nothing */
};

fv_parameter *fv_parameter_new(fv_shape shape, fv_init init, double scale, unsigned flags);

/* Indices are saved and moved like weights, but stay i32 at every precision and never train. */
static inline bool fv_holds_indices(const fv_parameter *parameter) {
    return parameter->indices.role != FV_NO_INDICES;
}

/* Whether it trains when it is not frozen. */
static inline bool fv_can_train(const fv_parameter *parameter) {
    return !(parameter->flags & FV_WEIGHT_STATE) && !fv_holds_indices(parameter);
}

fv_layout fv_parameter_layout(const fv_parameter *parameter);

/* Returns an initial value, made on the host from the context's next draw. */
fv_tensor *fv_parameter_initial(const fv_parameter *parameter, fv_context *ctx);

/* The same on the context's device. */
fv_tensor *fv_parameter_first_value(const fv_parameter *parameter, fv_context *ctx);

/* Takes a first value, unless another thread has been faster, and lends the one that stays. */
fv_tensor *fv_parameter_offer(fv_parameter *parameter, fv_tensor *value);

/* Lends the value, first making one on the context's device if there is none. Threads may race. */
fv_tensor *fv_parameter_value(fv_parameter *parameter, fv_context *ctx);

/* Takes a new value, whose type becomes the parameter's. Indices must keep their rule. */
void fv_parameter_replace(fv_parameter *parameter, fv_tensor *value);

#endif
