/* Keeping the ranks' copies of a model alike. These are joint, but the caller must still tell the
 * other ranks of a failure. */
#ifndef FV_TRAIN_REPLICAS_H
#define FV_TRAIN_REPLICAS_H

#include "cluster/cluster.h"
#include "train/step.h"

/* Checks that the optimizers are alike. Gives each rank the first one's weights and its seed for
 * shuffling, and random numbers of its own for layers such as dropout. */
fv_status fv_replicas_match(fv_cluster *cluster, const fv_step *step);

/* The same for what drifts in training: running statistics, and the count of random draws. */
fv_status fv_replicas_rematch(fv_cluster *cluster, const fv_step *step);

#endif
