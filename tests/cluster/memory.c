/* Each allocation of one rank fails in turn. */
#include "cluster/ranks.h"
#include "train/fixtures.h"

#include <stdlib.h>

static int64_t until_failure = -1;

static void *allocate(size_t bytes, void *user) {
    (void)user;
    return until_failure-- == 0 ? NULL : malloc(bytes);
}

static void release(void *memory, void *user) {
    (void)user;
    free(memory);
}

static trainer small_trainer(const fv_cluster *cluster) {
    return trainer_of(rank_context(cluster, "threads=1"),
                      fv_dense(TRAIN_FEATURES, TRAIN_CLASSES, NULL), fv_cross_entropy(NULL));
}

/* Says whether the allocation came, and checks that both ranks have the same outcome. */
static bool has_failed(fv_cluster *cluster, fv_status status) {
    double sums[] = {until_failure < 0 && fv_cluster_rank(cluster) == 1, status};
    until_failure = -1;
    EXPECT_OK(fv_cluster_sum(cluster, sums, 2));
    EXPECT(sums[1] == 2 * status && (status == FV_OK || status == FV_ERROR_MEMORY));
    return sums[0] > 0;
}

static bool fit_fails(fv_cluster *cluster, fv_data *data, int64_t allocation) {
    SCOPED_TRAINER t = small_trainer(cluster);
    fv_fit_options options = trainer_options(&t, 1, 2);
    options.cluster = cluster;
    options.validation = data;
    options.patience = 1;
    if (fv_cluster_rank(cluster) == 1) until_failure = allocation;
    return has_failed(cluster, fv_fit(t.ctx, t.net, data, &options));
}

/* The next step is refused, or leaves the ranks with the same weights. */
static bool step_fails(fv_cluster *cluster, int64_t allocation, int *refusals) {
    SCOPED_TRAINER t = small_trainer(cluster);
    FV_SCOPED fv_tensor *inputs = train_inputs(2, 1), *labels = train_labels(inputs);
    EXPECT_OK(fv_step_share(t.step, cluster));
    if (fv_cluster_rank(cluster) == 1) until_failure = allocation;
    bool came = has_failed(cluster, fv_step_run(t.step, FV_TENSORS(inputs, labels)));
    fv_status status = fv_step_run(t.step, FV_TENSORS(inputs, labels));
    *refusals += status != FV_OK;
    double steps[2] = {0};
    steps[fv_cluster_rank(cluster)] = train_number(t.optimizer, "step");
    EXPECT_OK(fv_cluster_sum(cluster, steps, 2));
    EXPECT(status == (steps[0] == steps[1] ? FV_OK : FV_ERROR_STATE));
    return came;
}

TEST(a_rank_without_memory_fails_the_call_on_all) {
    IN_RANKS(2);
    REQUIRE_OK(fv_set_allocator(&(fv_allocator){sizeof(fv_allocator), allocate, release, NULL}));
    FV_SCOPED fv_cluster *cluster = fv_cluster_join(NULL);
    FV_SCOPED fv_data *data = train_data(3, 1);
    int64_t in_fit = 0, in_step = 0;
    int refusals = 0;
    while (fit_fails(cluster, data, in_fit)) in_fit++;
    while (step_fails(cluster, in_step, &refusals)) in_step++;
    EXPECT(in_fit > in_step && in_step > refusals && refusals > 0);
}
