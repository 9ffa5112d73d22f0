/* Training one model in several processes, the ranks, which Open MPI's `mpirun` starts.
 * docs/cluster.md has more.
 *
 * A call that is "joint" must be made by every rank, in the same order, and waits for the others.
 * If it fails on one rank it fails on all, with that rank's code and message. But a rank on which
 * MPI fails, or a GPU that NCCL links, fails alone with FV_ERROR_CLUSTER, and its exit ends the
 * job. One thread at a time may use a process's clusters. */
#ifndef FOVEA_CLUSTER_H
#define FOVEA_CLUSTER_H

#include <fovea/context.h>

FV_BEGIN_C

/* Returns a new cluster of the job's ranks; joint, and so is its last release. Outside mpirun it
 * has one rank, costs nothing and needs no MPI.
 *
 * It starts MPI unless the program has. MPI then ends with the last cluster, and cannot start
 * again. Fails with FV_ERROR_CLUSTER if Open MPI does not load or has ended.
 *
 *   bucket_bytes  gradients sent at once (0: an eighth of all, from 256 KiB to 25 MiB) */
FV_API fv_cluster *fv_cluster_join(const char *options);

/* This process's number, from 0, and how many there are; -1 for NULL. */
FV_API int fv_cluster_rank(const fv_cluster *cluster);
FV_API int fv_cluster_size(const fv_cluster *cluster);

/* As fv_context_new, but the ranks on one machine take its NVIDIA GPUs in turn and share its cores,
 * unless the options or the environment name a GPU's number or the threads. */
FV_API fv_context *fv_cluster_context(const fv_cluster *cluster, const char *options);

/* Joint: is given the outcome of work that each rank did alone, and returns the first rank's
 * failure, or FV_OK if there is none. It also ends any other joint call that the other ranks are
 * in, so a program may return from anywhere on a failure, and have every rank call this once at the
 * end. */
FV_API fv_status fv_cluster_agree(fv_cluster *cluster, fv_status status);

/* Joint: replaces each of `count` numbers with its sum over the ranks. */
FV_API fv_status fv_cluster_sum(fv_cluster *cluster, double *values, int count);

/* Joint: makes a step data-parallel, and gives every rank rank 0's weights. Each rank then passes
 * its own batches. fv_step_run and fv_step_update become joint, and apply the gradient that all the
 * ranks' batches would have as one; a rank with no batch calls the second where the others call the
 * first. fv_step_loss gives the loss of all. fv_fit does this with its option `cluster`. */
FV_API fv_status fv_step_share(fv_step *step, fv_cluster *cluster);

FV_END_C

#endif
