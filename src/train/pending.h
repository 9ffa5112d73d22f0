/* The gradient of the batches since the last update. It is a running mean whose weights are on the
 * device, so one recording serves the first batch and all later ones. */
#ifndef FV_TRAIN_PENDING_H
#define FV_TRAIN_PENDING_H

#include "train/optimizer.h"

/* All zeros is an empty one. */
typedef struct fv_pending {
    int64_t batches;
    int count;
    fv_tensor **gradients; /* for each of the optimizer's parameters; NULL until it has one */
    fv_tensor *weight;     /* of the batches so far: an f64 scalar */
    uint64_t revision;     /* raised whenever a tensor is replaced */
    bool is_torn;          /* a batch was added to only some gradients */
} fv_pending;

/* Call it before each first batch, outside any recording. */
fv_status fv_pending_start(fv_pending *pending, fv_context *ctx, const fv_optimizer *optimizer);

/* Adds one batch's gradients with this weight, an f64 scalar, or for NULL to a plain sum. */
fv_status fv_pending_add(fv_pending *pending, fv_context *ctx, const fv_optimizer *optimizer,
                         const fv_deltas *deltas, fv_tensor *weight);

/* old = keep * old + take * gradient, with scalars on the device. `gradient` is NULL for a
 * parameter that has none from this batch. */
fv_status fv_blend(fv_context *ctx, fv_tensor *old, fv_tensor *gradient, fv_tensor *keep,
                   fv_tensor *take);

/* Changes whenever a gradient is written. */
uint64_t fv_pending_version(const fv_pending *pending);

/* Forgets the batches, and keeps the memory. */
static inline void fv_pending_drop(fv_pending *pending) {
    pending->batches = 0;
    pending->is_torn = false;
}

void fv_pending_free(fv_pending *pending);

#endif
