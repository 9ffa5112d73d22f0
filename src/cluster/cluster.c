/* Joining and leaving, and each rank's place. */
#include "cluster/cluster.h"

#include "cluster/mpi.h"
#include "core/cgroup.h"
#include "core/floats.h"
#include "core/options.h"
#include "core/os.h"

#include <limits.h>

static const fv_option option_table[] = {
    FV_OPTION(fv_cluster, bucket_bytes, INT, "0", FV_NOT_NEGATIVE, NULL), {0}};

static void destroy(void *self) {
    fv_cluster *cluster = self;
    if (!cluster->is_in_job) return;
    fv_cluster_part(cluster);
    bool is_sound = !fv_mpi_has_ended() && !cluster->has_failed;
    if (cluster->link && !cluster->has_failed)
        cluster->linked->class->link->close(cluster->linked, cluster->link);
    if (is_sound) fv_mpi.Comm_free(&cluster->machine);
    if (is_sound) fv_mpi.Comm_free(&cluster->everyone);
    fv_mpi_leave(is_sound);
}

fv_status fv_cluster_count_alike(fv_cluster *cluster, uint64_t key, int *count) {
    void *alike;
    FV_TRY(fv_cluster_note(
        cluster, FV_CALL_MPI(Comm_split, cluster->machine, (int)(key % INT_MAX), 0, &alike)));
    fv_mpi.Comm_size(alike, count);
    fv_mpi.Comm_free(&alike);
    return FV_OK;
}

/* mpirun may have bound each rank to a core or a socket, or to nothing. */
static fv_status find_seat(fv_cluster *cluster) {
    int neighbours, on_same_cores;
    FV_TRY(FV_CALL_MPI(Comm_split_type, cluster->everyone, FV_MPI_SAME_MACHINE, 0,
                       fv_mpi.mpi_info_null, &cluster->machine));
    FV_TRY(FV_CALL_MPI(Comm_rank, cluster->machine, &cluster->seat.number));
    FV_TRY(FV_CALL_MPI(Comm_size, cluster->machine, &neighbours));
    FV_TRY(fv_cluster_count_alike(cluster, (uint64_t)fv_os_first_core(), &on_same_cores));
    int cores = fv_os_core_count() / on_same_cores, quota = fv_cgroup_core_limit("") / neighbours;
    cluster->seat.threads = FV_MAX(FV_MIN(cores, quota), 1);
    return FV_OK;
}

/* A communicator of its own keeps Fovea's messages and error handling apart from its host's. */
static fv_status connect_ranks(fv_cluster *cluster) {
    FV_TRY(FV_CALL_MPI(Comm_dup, fv_mpi.mpi_comm_world, &cluster->everyone));
    FV_TRY(FV_CALL_MPI(Comm_set_errhandler, cluster->everyone, fv_mpi.mpi_errors_return));
    FV_TRY(FV_CALL_MPI(Comm_rank, cluster->everyone, &cluster->rank));
    FV_TRY(FV_CALL_MPI(Comm_size, cluster->everyone, &cluster->size));
    return find_seat(cluster);
}

fv_cluster *fv_cluster_join(const char *options) {
    FV_OWN_FLOATS();
    FV_SCOPED fv_cluster *cluster = fv_object_new(FV_TYPE_CLUSTER, sizeof *cluster, destroy);
    if (!cluster || fv_mpi_enter(&cluster->is_in_job) != FV_OK) return NULL;
    cluster->size = 1;
    if (cluster->is_in_job && fv_cluster_note(cluster, connect_ranks(cluster)) != FV_OK)
        return NULL;
    fv_status status = fv_options_parse(option_table, options, cluster);
    if (status != FV_OK) fv_fail_within("cluster");
    fv_agenda agenda = {"joining", (uint64_t)cluster->bucket_bytes,
                        "the ranks have different bucket_bytes"};
    return fv_cluster_meet(cluster, status, agenda, NULL) == FV_OK ? fv_steal(&cluster) : NULL;
}

int fv_cluster_rank(const fv_cluster *cluster) {
    return FV_IS(cluster, CLUSTER) ? cluster->rank : -1;
}

int fv_cluster_size(const fv_cluster *cluster) {
    return FV_IS(cluster, CLUSTER) ? cluster->size : -1;
}

fv_context *fv_cluster_context(const fv_cluster *cluster, const char *options) {
    return FV_IS(cluster, CLUSTER) ? fv_context_in_seat(cluster->seat, options) : NULL;
}

fv_share fv_share_of(const fv_cluster *cluster, int64_t count) {
    if (!cluster) return (fv_share){0, count};
    int64_t each = count / cluster->size, spare = count % cluster->size, rank = cluster->rank;
    return (fv_share){rank * each + FV_MIN(rank, spare), each + (rank < spare)};
}
