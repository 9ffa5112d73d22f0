#include "cluster/ranks.h"
#include "train/exchange.h"
#include "train/fixtures.h"

#include <string.h>

static fv_layer *deep_network(fv_layer *first, int64_t width, const char *precision) {
    FV_SCOPED fv_layer *net = FV_SEQUENTIAL(
        fv_dense(TRAIN_FEATURES, width, "name=first"), first, fv_dense(width, width, NULL),
        fv_activation(FV_TANH, NULL), fv_dense(width, width, NULL), fv_activation(FV_TANH, NULL),
        fv_dense(width, TRAIN_CLASSES, "name=head"));
    return fv_layer_set(net, precision) == FV_OK ? fv_steal(&net) : NULL;
}

static trainer deep_trainer(const fv_cluster *cluster, fv_layer *first, int64_t width,
                            const char *precision) {
    return trainer_with(rank_context(cluster, ""), deep_network(first, width, precision),
                        fv_cross_entropy(precision), "sgd", "lr=0.05, weight_decay=0.1");
}

static const fv_courier *watched;
static int sent_before_the_end;
static bool must_fail;

static fv_status pass_forward(fv_call *call) {
    fv_tensor *output = fv_call_output(call);
    return fv_copy(NULL, output, fv_call_input(call, 0));
}

static fv_status look_and_pass_back(fv_call *call) {
    if (must_fail) return fv_fail(FV_ERROR_MEMORY, "no room");
    sent_before_the_end = watched->sent;
    return fv_copy(NULL, fv_call_input_gradient(call, 0), fv_call_gradient(call));
}

static fv_layer *spy(void) {
    static const fv_layer_class class = {.size = sizeof class,
                                         .type = "cluster_spy",
                                         .min_inputs = 1,
                                         .max_inputs = 1,
                                         .eval = pass_forward,
                                         .accumulate = look_and_pass_back};
    return fv_register_layer(&class) == FV_OK ? fv_layer_new(class.type, NULL) : NULL;
}

TEST(buckets_leave_during_the_backward_pass_which_may_still_fail) {
    IN_RANKS(2);
    FV_SCOPED fv_cluster *cluster = fv_cluster_join("bucket_bytes=1024");
    SCOPED_TRAINER t = deep_trainer(cluster, spy(), 32, "precision=f32");
    REQUIRE_OK(fv_step_share(t.step, cluster));
    EXPECT_FAILS(fv_step_share(t.step, cluster), FV_ERROR_STATE, "shared already");
    watched = &t.step->exchange->courier;
    EXPECT_OK(train_run(t.step, 8, fv_cluster_rank(cluster)));
    EXPECT(watched->count == 4 && sent_before_the_end == 3);

    FV_SCOPED fv_layer *before = fv_layer_clone(t.net);
    must_fail = fv_cluster_rank(cluster) == 1;
    EXPECT_FAILS(train_run(t.step, 8, 2), FV_ERROR_MEMORY, "rank 1: ");
    EXPECT(train_weight_distance(before, t.net) == 0);
    must_fail = false;
    EXPECT_OK(train_run(t.step, 8, 2));
    EXPECT(train_weight_distance(before, t.net) > 0);
}

static fv_status run_share(fv_step *step, fv_cluster *cluster, int64_t items, int seed) {
    fv_share share = fv_share_of(cluster, items);
    FV_SCOPED fv_tensor *all = train_inputs(items, seed);
    FV_SCOPED fv_tensor *inputs = fv_tensor_narrow(all, 0, share.first, share.count);
    FV_SCOPED fv_tensor *labels = train_labels(inputs);
    return share.count ? fv_step_run(step, FV_TENSORS(inputs, labels)) : fv_step_update(step);
}

/* On a GPU the layers are wide enough that a bucket sent too soon would be seen. */
DEVICE_TEST(a_loop_of_ones_own_follows_one_process_through_freezing) {
    IN_RANKS(1, 2);
    FV_SCOPED fv_cluster *cluster = fv_cluster_join("bucket_bytes=1024");
    int64_t width = test_on_cuda() ? 2048 : 32, items = test_on_cuda() ? 4097 : 9;
    SCOPED_TRAINER alone =
        deep_trainer(cluster, fv_activation(FV_TANH, NULL), width, "precision=f64");
    SCOPED_TRAINER joint =
        deep_trainer(cluster, fv_activation(FV_TANH, NULL), width, "precision=f64");
    REQUIRE_OK(fv_step_share(joint.step, cluster));
    for (int i = 0; i < 12; i++) {
        const char *frozen = i < 4 || i >= 8 ? "frozen=false" : "frozen=true";
        for (const trainer *t = &alone; t && i % 4 == 0; t = t == &alone ? &joint : NULL)
            EXPECT_OK(fv_layer_set(fv_layer_find(t->net, "first"), frozen));
        EXPECT_OK(train_run(alone.step, i == 6 ? 1 : items, i));
        EXPECT_OK(run_share(joint.step, cluster, i == 6 ? 1 : items, i));
    }
    EXPECT_OK(fv_step_update(joint.step)); /* no rank has a batch */
    double expected = 0, actual = 1;
    EXPECT(fv_step_loss(alone.step, &expected) == FV_OK &&
           fv_step_loss(joint.step, &actual) == FV_OK);
    EXPECT_NEAR(actual, expected, 1e-12);
    EXPECT(train_weight_distance(alone.net, joint.net) < 1e-12);
    if (test_on_cuda()) EXPECT(fv_context_count(joint.ctx, FV_COUNT_GRAPH_REPLAYS) > 10);
    if (test_on_cuda() && fv_cluster_size(cluster) == 1)
        EXPECT(strcmp(fv_courier_means(&joint.step->exchange->courier), "NCCL") == 0);

    if (fv_cluster_size(cluster) == 1) return;
    if (fv_cluster_rank(cluster) == 1)
        EXPECT_OK(fv_layer_set(fv_layer_find(joint.net, "head"), "frozen=true"));
    EXPECT_FAILS(run_share(joint.step, cluster, items, 0), FV_ERROR_CLUSTER, "different weights");
}

DEVICE_TEST(ranks_have_random_numbers_of_their_own) {
    IN_RANKS(2);
    FV_SCOPED fv_cluster *cluster = fv_cluster_join(NULL);
    SCOPED_TRAINER t = deep_trainer(cluster, fv_dropout(0.5, NULL), 8, "precision=f32");
    REQUIRE_OK(fv_step_share(t.step, cluster));
    FV_SCOPED fv_tensor *drawn = fv_random_uniform(t.ctx, FV_F32, FV_SHAPE(1), 0, 1);
    double numbers[2] = {0};
    EXPECT_OK(fv_read(t.ctx, drawn, FV_F64, &numbers[fv_cluster_rank(cluster)]));
    EXPECT(fv_cluster_sum(cluster, numbers, 2) == FV_OK && numbers[0] != numbers[1]);
}
