/* The way of several GPUs, with the CPU for a GPU and a second cluster for NCCL. */
#include "cluster/ranks.h"
#include "train/exchange.h"
#include "train/fixtures.h"

#include <stdlib.h>
#include <string.h>

static fv_cluster *wire;
static int opened, closed;
static bool is_broken;

static fv_status identify(fv_device *device, uint64_t *card) {
    (void)device;
    *card = (uint64_t)wire->rank;
    return FV_OK;
}

static fv_status invite(fv_invitation *invitation) {
    invitation->bytes[0] = 'x';
    return FV_OK;
}

static fv_status open_link(fv_device *device, const fv_invitation *invitation, int rank, int size,
                           void **link) {
    (void)device;
    EXPECT(invitation->bytes[0] == 'x' && rank == wire->rank && size == wire->size);
    opened++;
    *link = wire;
    return FV_OK;
}

/* As with NCCL, this waits for the other ranks. */
static void close_link(fv_device *device, void *link) {
    (void)device;
    closed += fv_cluster_agree(link, FV_OK) == FV_OK;
}

static fv_status sum(fv_queue *queue, void *link, const fv_tensor *values) {
    (void)queue;
    if (is_broken) return fv_fail(FV_ERROR_DEVICE, "the card is gone");
    return fv_cluster_sum(link, fv_address(values), (int)fv_count(values));
}

static fv_status mark(fv_queue *queue, void **made) {
    (void)queue, (void)made;
    return FV_OK;
}

static fv_status await(fv_queue *queue, void *made) {
    (void)queue, (void)made;
    return FV_OK;
}

static void give_the_cpu_a_link(void) {
    static const fv_link_class link = {identify, invite, open_link, close_link, sum};
    static fv_device_class class;
    class = *fv_host_device()->class;
    class.link = &link;
    class.mark = mark;
    class.await = await;
    fv_host_device()->class = &class;
    wire = fv_cluster_join(NULL);
}

static trainer wide_trainer(const fv_cluster *cluster) {
    return trainer_of(rank_context(cluster, ""),
                      fv_dense(TRAIN_FEATURES, TRAIN_CLASSES, "precision=f64"),
                      fv_cross_entropy("precision=f64"));
}

/* In the end rank 0 drops its step while the other waits to take one. */
static void fit_then_fail(fv_cluster *cluster) {
    SCOPED_TRAINER alone = wide_trainer(cluster);
    SCOPED_TRAINER joint = wide_trainer(cluster);
    FV_SCOPED fv_data *data = train_data(9, 1);
    fv_fit_options options = trainer_options(&alone, 2, 4);
    EXPECT_OK(fv_fit(alone.ctx, alone.net, data, &options));
    options = trainer_options(&joint, 2, 4);
    options.cluster = cluster;
    EXPECT_OK(fv_fit(joint.ctx, joint.net, data, &options));
    EXPECT(train_weight_distance(alone.net, joint.net) < 1e-12);

    REQUIRE_OK(fv_step_share(joint.step, cluster));
    EXPECT(strcmp(fv_courier_means(&joint.step->exchange->courier), "NCCL") == 0);
    fv_status status =
        cluster->rank ? train_run(joint.step, 4, 1) : fv_fail(FV_ERROR_IO, "the disk is full");
    fv_replace(&joint.step, NULL);
    EXPECT(fv_cluster_agree(cluster, status) == FV_ERROR_IO);
}

TEST(a_link_outlasts_steps_so_that_a_rank_may_drop_one_alone) {
    IN_RANKS(2);
    give_the_cpu_a_link();
    fv_cluster *cluster = fv_cluster_join(NULL);
    fit_then_fail(cluster);
    EXPECT(opened == 1 && closed == 0);
    fv_unref(cluster);
    EXPECT(closed == 1);
    fv_unref(wire);
}

static void lose_a_card(void) {
    give_the_cpu_a_link();
    FV_SCOPED fv_cluster *cluster = fv_cluster_join(NULL);
    SCOPED_TRAINER t = wide_trainer(cluster);
    REQUIRE_OK(fv_step_share(t.step, cluster));
    is_broken = cluster->rank == 1;
    fv_status status = fv_cluster_agree(cluster, train_run(t.step, 4, 1));
    fprintf(stderr, "%s\n", status == FV_ERROR_CLUSTER ? fv_error() : "another status");
}

TEST(a_rank_whose_link_fails_waits_for_nobody) {
    if (is_a_rank()) {
        lose_a_card();
        _Exit(7);
    }
    if (has_mpirun()) EXPECT_EXIT(run_test_in_ranks(2), 7, "rank 1: the card is gone");
}
