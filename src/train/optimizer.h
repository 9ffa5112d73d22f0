/* The inside of an optimizer. All that changes from step to step lives on the device, so that a
 * recorded update stays right. */
#ifndef FV_TRAIN_OPTIMIZER_H
#define FV_TRAIN_OPTIMIZER_H

#include "core/ops.h"
#include "core/parameter.h"

#include <fovea/optimizer.h>

#include <math.h>

#define SHARED_FUNCTION static inline
#include "core/update_rule.h"

/* The options of all methods; those that a method lacks stay zero. */
typedef struct fv_optimizer_settings {
    double lr, weight_decay, clip_norm, momentum, dampening, betas[2], eps;
    bool maximize, nesterov, amsgrad;
} fv_optimizer_settings;

enum { FV_STATE_SLOTS = FV_UPDATE_SLOTS - 1 };

/* A parameter and the running means kept for it, each NULL until it is first needed. */
typedef struct fv_trained {
    fv_parameter *parameter;
    fv_tensor *state[FV_STATE_SLOTS];
} fv_trained;

struct fv_optimizer {
    fv_object object;
    int method; /* FV_METHOD_... */
    fv_optimizer_settings settings;
    fv_tensor *rule, *steps; /* as FV_OP_UPDATE reads them; NULL before the first step */
    bool rule_is_current;
    uint64_t revision; /* raised whenever an update recorded earlier would be wrong */
    int count;
    fv_trained trained[];
};

/* How many tensors of state a parameter needs under the present options. */
int fv_optimizer_slot_count(const fv_optimizer *optimizer);

/* Brings changed options to the device, in place. Call it before recording or replaying a step. */
fv_status fv_optimizer_send_rule(fv_optimizer *optimizer, fv_context *ctx);

/* Whether a step with these deltas would change any weight. */
bool fv_optimizer_has_work(const fv_optimizer *optimizer, const fv_deltas *deltas);

#endif
