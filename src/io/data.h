/* The inside of a data set. */
#ifndef FV_IO_DATA_H
#define FV_IO_DATA_H

#include "core/tensor.h"

#include <fovea/data.h>

struct fv_data {
    fv_object object;
    int count;                               /* of tensors in a batch: the inputs and the target */
    fv_tensor *tensors[FV_MAX_DATA_TENSORS]; /* row-major, on the host; NULL with a callback */
    fv_batch_callback next;
    void *user;
};

/* Fills `batch` with new tensors that hold `count` items of a data set in memory: those numbered
 * order[first] onwards, or for a NULL order, views of those from `first`. After a failure the
 * caller still releases the batch. */
fv_status fv_data_rows(fv_context *ctx, const fv_data *data, const int64_t *order, int64_t first,
                       int64_t count, fv_tensor **batch);

#endif
