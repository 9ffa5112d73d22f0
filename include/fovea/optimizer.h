/* Optimizers, with PyTorch's arithmetic, option names and defaults. Further options give them
 * clipping, groups of parameters, a schedule and loss scaling; docs/optimizers.md lists all:
 *
 *     fv_adamw(net, "lr=0.001, clip_norm=1, decay_norms_and_biases=false, "
 *                   "groups=[{match=head, lr=0.01}], schedule={type=cosine, warmup_steps=100}") */
#ifndef FOVEA_OPTIMIZER_H
#define FOVEA_OPTIMIZER_H

#include <fovea/layer.h>

FV_BEGIN_C

/* Return a new optimizer that holds the layer's parameters, and steps only those. They fail with
 * FV_ERROR_OPTION for an unknown type or option, or a group that gets no parameter. */
FV_API fv_optimizer *fv_sgd(fv_layer *layer, const char *options);
FV_API fv_optimizer *fv_adam(fv_layer *layer, const char *options);
FV_API fv_optimizer *fv_adamw(fv_layer *layer, const char *options);
FV_API fv_optimizer *fv_rmsprop(fv_layer *layer, const char *options);
FV_API fv_optimizer *fv_adagrad(fv_layer *layer, const char *options);
FV_API fv_optimizer *fv_optimizer_new(fv_layer *layer, const char *type, const char *options);

/* The same from JSON such as {"type": "adamw", "lr": 0.01}. */
FV_API fv_optimizer *fv_optimizer_from_json(fv_layer *layer, const char *json);

/* The same as fv_optimizer_new for any parameters, whose names in the dictionary are those that
 * `groups` matches. For lbfgs and qqn it may also hold f32 or f64 tensors, which fv_minimize
 * changes in place; they must not overlap. Fails with FV_ERROR_ARGUMENT for any other entry, one
 * that is there twice, or a tensor over the caller's memory. */
FV_API fv_optimizer *fv_optimizer_over(const fv_dict *variables, const char *type,
                                       const char *options);

/* Changes options, such as "lr=0.0001", and keeps the state. `groups` and `schedule` are each
 * replaced whole. On failure nothing changes. */
FV_API fv_status fv_optimizer_set(fv_optimizer *optimizer, const char *options);

/* Reads an option that is one number; fails for any other. It also reads, after waiting for the
 * device, `step` (how many there have been), `skipped_steps`, `current_lr` (`lr` as the schedule
 * makes it for the next step) and the present `loss_scale`. For lbfgs and qqn it reads `step`,
 * `evaluations` (of the loss, in all calls) and `loss` (where the last call stands) instead. */
FV_API fv_status fv_optimizer_get_number(const fv_optimizer *optimizer, const char *option,
                                         double *value);

/* fv_accumulate for a loss that is one number, with loss scaling if the optimizer's layer has an
 * f16 layer in it or `loss_scaling` is true. The deltas get the true gradients. If one of those
 * has overflowed, fv_optimizer_step changes no weight and lowers the scale. */
FV_API fv_status fv_optimizer_accumulate(fv_optimizer *optimizer, fv_result *loss,
                                         fv_deltas *deltas);

/* Updates each of its trainable parameters that has a gradient in `deltas`, and removes those
 * gradients. It runs on the context that made them. Fails with FV_ERROR_STATE for deltas that a
 * failed pass has marked, or that were made before a GPU reported a bad label; and with
 * FV_ERROR_OPTION for lbfgs and qqn, which fovea/minimize.h has. */
FV_API fv_status fv_optimizer_step(fv_optimizer *optimizer, fv_deltas *deltas);

FV_END_C

#endif
