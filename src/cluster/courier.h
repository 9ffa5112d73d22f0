/* Summing buckets over the ranks while later ones are still being filled. A bucket is a dense
 * vector of f32 or f64 on the context's device.
 *
 * On the CPU, MPI works on them between the layers. A GPU's work is all queued first, and a second
 * queue takes each bucket up when its mark is passed: by the device's own link, or through the
 * host. No link is ever part of a recording, so the ranks need not record at the same steps. */
#ifndef FV_CLUSTER_COURIER_H
#define FV_CLUSTER_COURIER_H

#include "cluster/cluster.h"

typedef struct fv_parcel {
    fv_tensor *bucket;
    fv_tensor *staged; /* on the host, if it must pass through there */
    void *filled;      /* a mark */
} fv_parcel;

/* All zeros is a closed one. An open one must stay where it is. */
typedef struct fv_courier {
    fv_cluster *cluster; /* borrowed, like `ctx` */
    fv_context *ctx;
    fv_context *side; /* has the second queue */
    void *link;       /* the cluster's, or NULL */
    void *summed;     /* a mark on that queue */
    fv_parcel *parcels;
    void **requests; /* MPI's, for each parcel */
    int count, sent;
    bool is_sending;
} fv_courier;

/* Joint. A GPU without a link is a fallback. */
fv_status fv_courier_open(fv_courier *courier, fv_cluster *cluster, fv_context *ctx);
void fv_courier_close(fv_courier *courier);

/* What it sends by. */
const char *fv_courier_means(const fv_courier *courier);

/* Replaces the buckets, which are sent in this order. */
fv_status fv_courier_load(fv_courier *courier, fv_tensor *const *buckets, int count);

/* Starts a round, right after a meeting. Every rank must then finish it, whatever fails. */
void fv_courier_start(fv_courier *courier);

/* Says that the work so far fills this bucket, and all before it. It can be noted on a tape. */
fv_status fv_courier_hand_over(fv_courier *courier, int bucket);

/* Lets MPI get on. */
void fv_courier_nudge(fv_courier *courier);

/* Sends the rest. The context's next work finds the sums. */
fv_status fv_courier_finish(fv_courier *courier);

#endif
