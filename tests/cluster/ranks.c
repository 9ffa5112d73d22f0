#include "cluster/ranks.h"

#include <stdlib.h>
#include <string.h>

#define CHECKPOINT "FOVEA_TEST_CHECKPOINT"

bool has_mpirun(void) {
    const char *const asking[] = {"mpirun", "--version", NULL};
    outcome answer = run_command(NULL, asking, asking + 2);
    bool is_there = answer.status == 0 && strstr(answer.out, "Open MPI");
    if (!is_there) test_skip("no Open MPI");
    return is_there;
}

outcome run_in_ranks(int count, const char *const *words) {
    test_set_variable("OMPI_ALLOW_RUN_AS_ROOT", "1");
    test_set_variable("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
    test_set_variable("OMPI_MCA_pml", "ob1"); /* shared memory alone, as any container allows */
    test_set_variable("OMPI_MCA_btl", "self,vader");
    test_set_variable("OMPI_MCA_btl_vader_single_copy_mechanism", "none");
    test_set_variable("OMPI_MCA_mpi_yield_when_idle", "1");
    test_set_variable("OMPI_MCA_odls_base_sigkill_timeout", "0");
    test_set_variable("LSAN_OPTIONS", "detect_leaks=0"); /* MPI's; the census still counts ours */
    char size[16];
    snprintf(size, sizeof size, "%d", count);
    const char *const start[] = {
        "mpirun", "--oversubscribe", "--bind-to", "none", "--timeout", "120", "-n", size, NULL};
    return run_command(NULL, start, words);
}

bool is_a_rank(void) {
    return getenv("OMPI_COMM_WORLD_SIZE") != NULL;
}

const char *joint_checkpoint(void) {
    if (!getenv(CHECKPOINT)) test_set_variable(CHECKPOINT, test_path("run.safetensors"));
    return getenv(CHECKPOINT);
}

outcome run_test_in_ranks(int count) {
    joint_checkpoint();
    return run_in_ranks(
        count, (const char *[]){BUILD_FOLDER "/fovea_tests", "--opencl", test_name(), NULL});
}

void expect_ranks_pass(const int *counts, int job_count) {
    for (int i = 0; i < job_count && has_mpirun(); i++)
        EXPECT_EXIT(run_test_in_ranks(counts[i]), 0, "1 passed, 0 failed");
}

fv_context *rank_context(const fv_cluster *cluster, const char *options) {
    bool is_strict = !test_on_gpu() || (test_on_cuda() && fv_cluster_size(cluster) == 1);
    char text[256];
    snprintf(text, sizeof text, "device=%s, strict=%d, %s", test_device(), is_strict, options);
    return fv_cluster_context(cluster, text);
}
