/* Running programs, and tests, under mpirun. Without that they are skipped. */
#ifndef TESTS_CLUSTER_RANKS_H
#define TESTS_CLUSTER_RANKS_H

#include "cli/program.h"

/* If not, the test is skipped. */
bool has_mpirun(void);

outcome run_in_ranks(int count, const char *const *words);
#define FOVEA_IN_RANKS(count, ...)                                                                 \
    run_in_ranks(count, (const char *[]){(BUILD_FOLDER "/fovea"), __VA_ARGS__, NULL})

/* Whether this process is a rank, in which the test runs again. */
bool is_a_rank(void);
outcome run_test_in_ranks(int count);

/* Has the rest of the test run in jobs of these sizes, and not here. */
#define IN_RANKS(...)                                                                              \
    do {                                                                                           \
        if (!is_a_rank()) {                                                                        \
            expect_ranks_pass(FV_LIST(int, __VA_ARGS__));                                          \
            return;                                                                                \
        }                                                                                          \
    } while (0)
void expect_ranks_pass(const int *counts, int job_count);

/* Lends the path of a checkpoint that all ranks, and the test that started them, can see. */
const char *joint_checkpoint(void);

/* Returns a new context on the test's device. It is strict unless ranks share a GPU. */
fv_context *rank_context(const fv_cluster *cluster, const char *options);

#endif
