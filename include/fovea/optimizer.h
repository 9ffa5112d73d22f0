/* Optimizers, with PyTorch's arithmetic, option names and defaults. All take `clip_norm`, a limit
 * on the joint norm of the gradients. docs/training.md lists the options. */
#ifndef FOVEA_OPTIMIZER_H
#define FOVEA_OPTIMIZER_H

#include <fovea/layer.h>

FV_BEGIN_C

/* Return a new optimizer that holds the layer's parameters, and steps only those. They fail with
 * FV_ERROR_OPTION for an unknown type or option. */
FV_API fv_optimizer *fv_sgd(fv_layer *layer, const char *options);
FV_API fv_optimizer *fv_adam(fv_layer *layer, const char *options);
FV_API fv_optimizer *fv_adamw(fv_layer *layer, const char *options);
FV_API fv_optimizer *fv_optimizer_new(fv_layer *layer, const char *type, const char *options);

/* The same from JSON such as {"type": "adamw", "lr": 0.01}. */
FV_API fv_optimizer *fv_optimizer_from_json(fv_layer *layer, const char *json);

/* Changes options, such as "lr=0.0001", and keeps the state. On failure nothing changes. */
FV_API fv_status fv_optimizer_set(fv_optimizer *optimizer, const char *options);

/* Reads an option that is one number. Fails for any other. */
FV_API fv_status fv_optimizer_get_number(const fv_optimizer *optimizer, const char *option,
                                         double *value);

/* Updates each of its trainable parameters that has a gradient in `deltas`, and removes those
 * gradients. It runs on the context that made them. Fails with FV_ERROR_STATE for deltas that a
 * failed pass has marked, or that were made before a GPU reported a bad label. */
FV_API fv_status fv_optimizer_step(fv_optimizer *optimizer, fv_deltas *deltas);

FV_END_C

#endif
