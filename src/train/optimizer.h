/* The inside of an optimizer. All that changes from step to step lives on the device, so that a
 * recorded update stays right. */
#ifndef FV_TRAIN_OPTIMIZER_H
#define FV_TRAIN_OPTIMIZER_H

#include "core/ops.h"
#include "layers/weights.h"
#include "train/history.h"

#include <fovea/minimize.h>

#include <math.h>

#include "core/update_rule.h"

enum { FV_SCALING_OFF, FV_SCALING_ON, FV_SCALING_AUTO };

/* The methods that search along a path. No device's update knows them. */
enum { FV_METHOD_LBFGS = FV_METHOD_ADAGRAD + 1, FV_METHOD_QQN };

/* Marks a parameter that stands for a tensor given to fv_optimizer_over. */
enum { FV_WEIGHT_INPUT = 1 << 16 };

/* Options must be finite, so a bound or a target this far out stands for none. */
#define FV_NO_LIMIT 1e308

typedef struct fv_search_settings {
    int64_t history_size;
    int64_t max_iter, max_eval; /* 0 for none, like `max_seconds` */
    double max_seconds, target, tolerance_grad, tolerance_change, c1, c2;
} fv_search_settings;

typedef struct fv_search_outcome {
    int64_t evaluations;
    double loss;
    fv_stop stop;
} fv_search_outcome;

typedef struct fv_optimizer_settings {
    fv_rule rule; /* first, so that a group can read its options with the same table */
    fv_policy policy;
    int loss_scaling;
    double loss_scale; /* to start from */
    fv_search_settings search;
} fv_optimizer_settings;

enum { FV_STATE_SLOTS = FV_UPDATE_SLOTS - 1 };

/* A parameter and the running means kept for it, each NULL until it is first needed. */
typedef struct fv_trained {
    fv_parameter *parameter; /* borrowed from the optimizer's dictionary */
    bool is_norm_or_bias;
    fv_tensor *state[FV_STATE_SLOTS];
} fv_trained;

struct fv_optimizer {
    fv_object object;
    fv_layer *layer;       /* NULL if it was made over a dictionary */
    uint64_t replacements; /* the layer's count when the parameters were listed */
    fv_dict *parameters;
    int count;
    fv_trained *trained; /* numbered as the parameters are, like the rules and steps */

    fv_optimizer_settings settings;
    fv_buffer *groups; /* a JSON object with that one member */
    fv_rule *rules;
    int64_t planned_steps; /* fv_fit's total, for a schedule that names none */

    fv_tensor *tally, *steps;            /* on the host before the first step */
    fv_tensor *sent_policy, *sent_rules; /* NULL before the first step */
    bool is_sent;
    uint64_t revision; /* raised whenever an update recorded earlier would be wrong */

    fv_history history; /* these two are for the methods that search */
    fv_search_outcome outcome;
};

static inline bool fv_method_searches(int method) {
    return method >= FV_METHOD_LBFGS;
}

static inline bool fv_optimizer_searches(const fv_optimizer *optimizer) {
    return fv_method_searches(optimizer->settings.policy.method);
}

static inline fv_status fv_optimizer_check_current(const fv_optimizer *optimizer) {
    if (!optimizer->layer) return FV_OK;
    return fv_check_not_replaced(optimizer->layer, optimizer->replacements, "optimizer");
}

/* optimizer.c */

fv_short_text fv_optimizer_type(const fv_optimizer *optimizer);

/* Fails for one that searches, and so cannot step from a gradient alone. */
fv_status fv_optimizer_check_steps(const fv_optimizer *optimizer);

/* The table of an optimizer's options, all but `groups` and `schedule`. */
const fv_option *fv_method_options(int method);

/* Fails for options that do not go together. */
fv_status fv_rule_check(const fv_rule *rule);

/* The FV_STAGE_... of a parameter's update. */
int fv_rule_stages(int method, const fv_rule *rule);

/* Returns a new text, with every option, from which fv_optimizer_from_json makes its like. */
fv_buffer *fv_optimizer_json(const fv_optimizer *optimizer);

/* Appends `, "name": value`. */
void fv_print_option(fv_buffer *out, const fv_option *option, const void *settings);

/* fv_optimizer_from_json, for the parameters of another. */
fv_optimizer *fv_optimizer_like(const fv_optimizer *other, const char *json);

/* Exchanges the options and state of two optimizers of the same parameters. */
void fv_optimizer_swap(fv_optimizer *a, fv_optimizer *b);

/* variables.c */

/* Returns a new dictionary in which parameters stand for the tensors. */
fv_dict *fv_variables_as_parameters(const fv_dict *variables, int method);

/* groups.c */

/* Fills in each parameter's rule under these settings and this list of groups, which may be NULL.
 * Returns the new text for the optimizer's `groups`. */
fv_buffer *fv_groups_apply(const fv_optimizer *optimizer, const fv_optimizer_settings *settings,
                           const cJSON *groups, fv_rule *rules);

/* Sets `is_norm_or_bias` for each parameter. */
fv_status fv_find_norms_and_biases(fv_optimizer *optimizer);

/* schedule.c */

/* From a type's name, an object, or null for none. */
fv_status fv_schedule_read(const cJSON *given, fv_schedule *schedule);

void fv_schedule_print(fv_buffer *out, const fv_schedule *schedule);

/* Gives the schedule with its `total_steps`, and fails if it needs one that nobody has named. */
fv_status fv_optimizer_schedule(const fv_optimizer *optimizer, fv_schedule *schedule);

/* Says that `steps` more will come, or if that is negative, that nobody knows. Fails as above. */
fv_status fv_optimizer_plan(fv_optimizer *optimizer, fv_context *ctx, double steps);

typedef struct fv_readings {
    double tally[FV_TALLY_COUNT];
    double rate; /* of the next step */
} fv_readings;

/* Waits for the device. `ctx` may be NULL. */
fv_status fv_optimizer_read(const fv_optimizer *optimizer, fv_context *ctx, bool with_rate,
                            fv_readings *readings);

/* scaling.c */

/* Whether the loss is scaled in a pass through this layer. */
bool fv_optimizer_scales(const fv_optimizer *optimizer, const fv_layer *layer);

/* Returns the scale as a new scalar. In the loss's own type, the divisor is rounded just as the
 * factor is. */
fv_tensor *fv_loss_scale(fv_optimizer *optimizer, fv_context *ctx, fv_dtype dtype);

/* fv_optimizer_accumulate, with that decided. */
fv_status fv_accumulate_scaled(fv_optimizer *optimizer, fv_result *loss, fv_deltas *deltas);

/* update.c */

/* Puts a tensor that lasts from step to step on the context's device, in this type and layout, and
 * raises `*revision` if that replaces it. A new one is filled with `initial`. */
fv_status fv_keep_on(fv_context *ctx, fv_tensor **kept, fv_spec spec, fv_layout layout,
                     double initial, uint64_t *revision);

/* Brings changed options to the device, in place. Call it before recording or replaying a step. */
fv_status fv_optimizer_send(fv_optimizer *optimizer, fv_context *ctx);

bool fv_is_stepped(const fv_parameter *parameter);

/* Lends the gradient of a parameter that is to be stepped; NULL for any other. */
fv_tensor *fv_gradient_to_apply(const fv_deltas *deltas, const fv_parameter *parameter);

/* Whether a step with these deltas would change any weight. */
bool fv_optimizer_has_work(const fv_optimizer *optimizer, const fv_deltas *deltas);

/* A step from one gradient, or NULL, for each parameter. */
fv_status fv_optimizer_apply(fv_optimizer *optimizer, fv_context *ctx, fv_tensor *const *gradients,
                             bool is_scaled);

#endif
