/* A whole data set as the objective of a descent: every evaluation is the same batches. */
#ifndef FV_TRAIN_FULL_BATCH_H
#define FV_TRAIN_FULL_BATCH_H

#include "train/landscape.h"
#include "train/step.h"

typedef struct fv_full_batch {
    fv_step *step;
    const fv_batches *batches;
    int64_t *position; /* gets the index of the batch in hand, for a message about it */
} fv_full_batch;

fv_function fv_full_batch_function(fv_full_batch *full);

#endif
