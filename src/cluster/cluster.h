/* The inside of a cluster. All joint work starts with a meeting, which is always the same call to
 * MPI. A rank that has failed alone can therefore tell the others wherever they are, and none waits
 * for ever. */
#ifndef FV_CLUSTER_CLUSTER_H
#define FV_CLUSTER_CLUSTER_H

#include "core/tensor.h"

#include <fovea/cluster.h>

struct fv_cluster {
    fv_object object;
    int64_t bucket_bytes;
    int rank, size;
    fv_seat seat;
    bool is_in_job; /* else nothing is ever sent */
    void *everyone; /* MPI's communicators */
    void *machine;
    fv_device *linked;  /* the GPU that `link` starts from */
    void *link;         /* not a step's, since closing it waits for the other ranks */
    bool knows_failure; /* the last meeting brought one, so it need not be told again */
    bool has_agreed;    /* it came from another rank's fv_cluster_agree, which this one's matches */
    bool is_closed;     /* a rank has left */
    bool has_failed;    /* a call to MPI has, or this rank has given up */
};

/* These three take NULL for a process that works alone. */
static inline bool fv_works_jointly(const fv_cluster *cluster) {
    return cluster && cluster->is_in_job;
}

static inline bool fv_is_first_rank(const fv_cluster *cluster) {
    return !cluster || cluster->rank == 0;
}

/* This rank's part of `count` items in a row. The first ranks get one more. */
typedef struct fv_share {
    int64_t first, count;
} fv_share;

fv_share fv_share_of(const fv_cluster *cluster, int64_t count);

/* What the ranks must agree on at a meeting. */
typedef struct fv_agenda {
    const char *title;
    uint64_t terms;       /* a hash of whatever else must be the same */
    const char *mismatch; /* the message if it is not; may be NULL */
} fv_agenda;

/* fv_cluster_agree for one purpose. Sets `*flag`, if given, where any rank has it set. */
fv_status fv_cluster_meet(fv_cluster *cluster, fv_status status, fv_agenda agenda, bool *flag);

/* A meeting with nothing to compare, which is left out for a failure that all know of. */
fv_status fv_cluster_settle(fv_cluster *cluster, fv_status status, const char *title);

/* For a failure of a linked GPU. The other ranks may be waiting for that GPU, where no meeting
 * reaches them, so this one waits for them no more, and its exit ends the job. */
fv_status fv_cluster_give_up(fv_cluster *cluster);

/* The last meeting, at which a rank says that it leaves. */
void fv_cluster_part(fv_cluster *cluster);

/* The rest may only follow a meeting that went well, with nothing between that can fail. */

/* Passes on the status of a call to MPI, after whose failure nothing more is sent. */
fv_status fv_cluster_note(fv_cluster *cluster, fv_status status);

fv_status fv_cluster_broadcast(fv_cluster *cluster, int from, void *bytes, size_t size);
fv_status fv_cluster_largest(fv_cluster *cluster, int64_t *values, int count);

/* Counts the ranks on this machine that give the same key, this one among them. */
fv_status fv_cluster_count_alike(fv_cluster *cluster, uint64_t key, int *count);

#endif
