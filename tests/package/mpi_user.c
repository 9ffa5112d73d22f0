/* A program that is linked to MPI, and starts and ends it itself. Fovea must leave it working. */
#include <fovea/fovea.h>

#include <mpi.h>

static bool sums_with_fovea(void) {
    fv_cluster *cluster = fv_cluster_join(NULL);
    double ranks = 1;
    fv_status status = fv_cluster_sum(cluster, &ranks, 1);
    if (status != FV_OK) fprintf(stderr, "%s\n", fv_error());
    fv_unref(cluster);
    return status == FV_OK && ranks == 2;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    double ranks = 1;
    bool works = sums_with_fovea();
    MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    works &= sums_with_fovea();
    fv_cluster *late = fv_cluster_join(NULL);
    MPI_Finalize();
    works &= fv_cluster_agree(late, FV_OK) == FV_ERROR_CLUSTER;
    fv_unref(late);
    return works && ranks == 2 ? 0 : 1;
}
