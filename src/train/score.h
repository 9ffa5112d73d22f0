/* Scoring a network on a data set. */
#ifndef FV_TRAIN_SCORE_H
#define FV_TRAIN_SCORE_H

#include "train/batch.h"

/* fv_score, without its checks. It is joint if the batches have a cluster. */
fv_status fv_score_batches(const fv_batches *batches, fv_layer *network, fv_layer *loss,
                           double *mean_loss, double *accuracy);

#endif
