/* Getting batches to a device with memory of its own, so that it need not wait for them. A small
 * data set stays there, and is shuffled there. Other large batches are sent on a second queue,
 * while the step before them runs. */
#ifndef FV_TRAIN_FEEDER_H
#define FV_TRAIN_FEEDER_H

#include "io/data.h"

/* All zeros is a new one, which keeps no data. */
typedef struct fv_feeder {
    bool may_keep;
    fv_tensor *kept[FV_MAX_DATA_TENSORS];
    uint64_t versions; /* the sum of the host's tensors', when they were copied */
    fv_tensor *stretch[FV_MAX_DATA_TENSORS]; /* of an epoch, in its order */
    int64_t stretch_first, stretch_count, stretch_epoch;
    fv_context *sender;
    fv_tensor *sent[FV_MAX_DATA_TENSORS]; /* the last batch */
} fv_feeder;

/* `may_be_edited` says that the caller's code runs meanwhile: its own memory could change
 * unseen. */
fv_feeder fv_feeder_for(const fv_context *ctx, const fv_data *data, bool may_be_edited);
void fv_feeder_free(fv_feeder *feeder);

/* As fv_data_rows, where `order` stays the same throughout an epoch. */
fv_status fv_feeder_rows(fv_feeder *feeder, fv_context *ctx, const fv_data *data,
                         const int64_t *order, int64_t epoch, int64_t first, int64_t count,
                         fv_tensor **batch);

/* Puts copies on the device in the place of a batch's large host tensors. */
fv_status fv_feeder_send(fv_feeder *feeder, fv_context *ctx, fv_tensor **batch, int count);

#endif
