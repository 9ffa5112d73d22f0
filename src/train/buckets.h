/* The gradients that ranks sum, laid out in a few vectors. They run from the last parameter to the
 * first, which is about the order in which a backward pass makes them. */
#ifndef FV_TRAIN_BUCKETS_H
#define FV_TRAIN_BUCKETS_H

#include "train/batch.h"
#include "train/optimizer.h"

/* The first bucket is f64: the totals of the loss, and the weight of the batches in the others. */
enum { FV_GRADIENT_WEIGHT = FV_LOSS_TOTALS, FV_BATCH_TOTALS };

typedef struct fv_bucket_part {
    fv_tensor *gradient; /* a view; NULL for a parameter that is not stepped */
    int bucket;
} fv_bucket_part;

/* All zeros is an empty one. */
typedef struct fv_buckets {
    uint64_t plan;
    fv_tensor **vectors;
    int count;
    fv_bucket_part *parts; /* for each of the optimizer's parameters */
    int part_count;
    fv_table numbers; /* of the parts, by their parameter's address */
} fv_buckets;

/* A hash of all that decides the layout. */
uint64_t fv_buckets_plan(const fv_optimizer *optimizer);

/* They start as zeros. `bytes` is what a bucket should hold, or 0 to choose. */
fv_status fv_buckets_make(fv_buckets *buckets, fv_context *ctx, const fv_optimizer *optimizer,
                          int64_t bytes);
void fv_buckets_free(fv_buckets *buckets);

/* Of the gradients. */
int64_t fv_buckets_bytes(const fv_buckets *buckets);

#endif
