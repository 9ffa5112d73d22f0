/* Batches: reading them from a data set, and taking one through a network and a loss. A batch is
 * the network's inputs, then the target and whatever else the loss takes. */
#ifndef FV_TRAIN_BATCH_H
#define FV_TRAIN_BATCH_H

#include "cluster/cluster.h"
#include "core/result.h"
#include "train/augment.h"
#include "train/feeder.h"
#include "train/read_ahead.h"

#include <math.h>

/* One epoch of a data set. */
typedef struct fv_batches {
    fv_context *ctx;
    const fv_data *data;
    int64_t size;         /* of a full batch */
    const int64_t *order; /* of the items; NULL for their own */
    int64_t epoch;
    bool drops_last;      /* if it is short */
    fv_feeder *feeder;    /* NULL leaves them on the host */
    fv_read_ahead *ahead; /* NULL decodes each when it is needed */
    fv_augmentation augmentation;
    fv_cluster *cluster; /* NULL, or the ranks among which each batch is divided */
} fv_batches;

/* How many there are; -1 for a callback's data. */
int64_t fv_batches_count(const fv_batches *batches);

/* Reads batch `index` and hands it to `use`. Past the epoch's end it only sets `*has_ended`. A rank
 * whose share is empty gets no call. */
typedef fv_status (*fv_batch_user)(void *state, fv_tensor *const *batch, int count);
fv_status fv_batches_use(const fv_batches *batches, int64_t index, fv_batch_user use, void *state,
                         bool *has_ended);

/* Hands each batch to `use`, with the context set for inference. */
fv_status fv_batches_infer(const fv_batches *batches, fv_batch_user use, void *state);

/* The part of a batch that is for the loss: the target comes first. */
typedef struct fv_targets {
    fv_tensor *const *tensors;
    int count;
} fv_targets;

fv_targets fv_targets_of(const fv_layer *network, fv_tensor *const *batch, int count);

/* Fails unless it is enough tensors, and its target is not empty. */
fv_status fv_batch_check(const fv_layer *network, fv_tensor *const *batch, int count);

fv_result *fv_batch_output(fv_context *ctx, fv_layer *network, fv_tensor *const *batch, int count);

/* Takes the output; a NULL one passes its error on. */
fv_result *fv_batch_loss(fv_context *ctx, fv_layer *loss, fv_result *output, fv_targets targets);

/* Fails unless it is one number. */
fv_status fv_loss_check(const fv_result *loss);

bool fv_loss_is_sum(const fv_layer *loss);

/* Returns a new f64 scalar on the device: how much `mean`, which the loss gave for these targets,
 * weighs when it is joined with those of other batches. */
fv_tensor *fv_loss_divisor(fv_context *ctx, const fv_layer *loss, const fv_result *mean,
                           fv_targets targets);

/* The losses of several batches, joined: an array of doubles, in a tensor or on the host. */
enum { FV_LOSS_SUM, FV_LOSS_WEIGHT, FV_LOSS_TOTALS };

/* Adds the `value` that the loss gave for these targets to totals on the device. A mean weighs as
 * its divisor, and a sum as the batch's items. */
fv_status fv_loss_add(fv_context *ctx, fv_tensor *totals, const fv_layer *loss,
                      const fv_result *value, fv_targets targets);

static inline double fv_mean_loss(const double *totals) {
    return totals[FV_LOSS_WEIGHT] != 0 ? totals[FV_LOSS_SUM] / totals[FV_LOSS_WEIGHT] : NAN;
}

#endif
