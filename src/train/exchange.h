/* What a step does in place of keeping a pending gradient, when ranks share it. Each adds its
 * batches' gradients to buckets, times the batches' weights. The sum over the ranks is divided by
 * the sum of the weights, so uneven shares, ignored labels and class weights all come out right. */
#ifndef FV_TRAIN_EXCHANGE_H
#define FV_TRAIN_EXCHANGE_H

#include "cluster/courier.h"
#include "train/buckets.h"
#include "train/step.h"

struct fv_exchange {
    fv_cluster *cluster;
    fv_courier courier;
    fv_buckets buckets;
    int64_t *is_reached; /* whether each parameter has a gradient, on any rank */
    bool has_news;       /* of that, for the others */
    bool is_split;       /* some ranks took an update, and some did not */
};

void fv_exchange_free(fv_exchange *exchange);

/* Call it before each first batch, outside any recording. */
fv_status fv_exchange_start(fv_step *step);

/* Runs the backward pass into the buckets, and hands each over as soon as it is full. `weight` is
 * as for fv_pending_add. */
fv_status fv_exchange_add(fv_step *step, fv_result *loss, fv_targets targets, fv_tensor *weight,
                          bool is_scaled);

/* Joint, with `status` for what came before. Unless no rank has a batch, which it then says, it
 * starts a round. fv_exchange_finish must follow, with the outcome of the last batch. */
fv_status fv_exchange_begin(fv_step *step, fv_status status, bool *has_batch);
fv_status fv_exchange_finish(fv_step *step, fv_status status);

/* From the sums: adds the loss of all ranks to the step's totals, and updates the weights. */
fv_status fv_exchange_add_loss(const fv_step *step);
fv_status fv_exchange_apply(fv_step *step, bool is_scaled);

/* Joint, with the outcome of that. */
fv_status fv_exchange_confirm(fv_exchange *exchange, fv_status status);

/* Says what a step sends. */
void fv_exchange_describe(const fv_exchange *exchange, FILE *stream);

#endif
