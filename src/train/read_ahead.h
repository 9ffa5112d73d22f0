/* Decoding a data set's next batch on other threads, while the caller uses this one. */
#ifndef FV_TRAIN_READ_AHEAD_H
#define FV_TRAIN_READ_AHEAD_H

#include "cluster/cluster.h"
#include "io/data.h"

#include <pthread.h>

/* All zeros is an idle one. A busy one must stay where it is. */
typedef struct fv_read_ahead {
    fv_context *ctx; /* its own, since a context serves one thread at a time */
    pthread_t thread;
    int64_t process; /* that started the thread; 0 while there is none */
    const fv_data *data;
    int64_t *items, count;
    fv_tensor *batch[FV_MAX_DATA_TENSORS];
    bool is_ready;
} fv_read_ahead;

void fv_read_ahead_free(fv_read_ahead *ahead);
#define FV_SCOPED_READ_AHEAD __attribute__((cleanup(fv_read_ahead_free)))

/* As fv_data_rows, and then starts on the `next` items. */
fv_status fv_read_ahead_rows(fv_read_ahead *ahead, fv_context *ctx, const fv_data *data,
                             const int64_t *order, fv_share items, fv_share next,
                             fv_tensor **batch);

#endif
