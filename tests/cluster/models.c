/* Layers and losses whose gradients are out of the ordinary. */
#include "cluster/ranks.h"
#include "core/tensor.h"
#include "train/fixtures.h"

#define WIDE "precision=f64"

static fv_status declare_shift(const void *settings, fv_declaration *declaration) {
    (void)settings;
    return fv_declare_weight(declaration, "shift", FV_SHAPE(1), FV_INIT_CONSTANT, 1, 0);
}

/* Adds its weight to the values above 1.5, so most batches give that no gradient at all. */
static fv_status shift_large(fv_call *call) {
    const double *x = fv_address(fv_call_input(call, 0));
    const double *shift = fv_address(fv_call_weight(call, 0));
    double *y = fv_address(fv_call_output(call));
    fv_call_keep(call, 0, fv_call_input(call, 0));
    for (int64_t i = 0; i < fv_count(fv_call_output(call)); i++)
        y[i] = x[i] + (x[i] > 1.5 ? *shift : 0);
    return FV_OK;
}

static fv_status accumulate_shift(fv_call *call) {
    const double *x = fv_address(fv_call_kept(call, 0)), *dy = fv_address(fv_call_gradient(call));
    for (int64_t i = 0; i < fv_count(fv_call_gradient(call)); i++)
        if (x[i] > 1.5) *(double *)fv_address(fv_call_weight_gradient(call, 0)) += dy[i];
    return FV_OK;
}

static fv_layer *seldom_used(void) {
    static const fv_layer_class class = {.size = sizeof class,
                                         .type = "seldom_used",
                                         .declare = declare_shift,
                                         .eval = shift_large,
                                         .accumulate = accumulate_shift};
    if (fv_register_layer(&class) != FV_OK) return NULL;
    return FV_SEQUENTIAL(fv_layer_new(class.type, WIDE),
                         fv_dense(TRAIN_FEATURES, TRAIN_CLASSES, WIDE));
}

static fv_layer *sparse(void) {
    return FV_SEQUENTIAL(fv_sparse_dense(TRAIN_FEATURES, 6, 12, WIDE), fv_layer_norm(6, WIDE),
                         fv_dense(6, TRAIN_CLASSES, WIDE));
}

static fv_layer *of_tokens(void) {
    return FV_SEQUENTIAL(fv_embedding(TRAIN_CLASSES, 4, WIDE), fv_lstm(4, 4, WIDE),
                         fv_gru(4, 4, WIDE), fv_attention(4, 2, WIDE ", bias=false"),
                         fv_dense(4, TRAIN_CLASSES, WIDE));
}

static trainer fitted(fv_layer *(*make)(void), fv_data *data, int64_t batch, int64_t accumulate,
                      fv_cluster *cluster) {
    static const double class_weights[TRAIN_CLASSES] = {0.2, 1, 5};
    trainer t = trainer_of(test_context(NULL), make(),
                           fv_weighted_cross_entropy(class_weights, TRAIN_CLASSES, WIDE));
    fv_fit_options options = trainer_options(&t, 3, batch);
    options.accumulate = accumulate;
    if (cluster) options.cluster = cluster;
    EXPECT_OK(fv_fit(t.ctx, t.net, data, &options));
    return t;
}

static void expect_same_every_way(fv_layer *(*make)(void), fv_data *data, fv_cluster *cluster) {
    SCOPED_TRAINER alone = fitted(make, data, 4, 1, NULL);
    SCOPED_TRAINER in_parts = fitted(make, data, 2, 2, NULL);
    SCOPED_TRAINER joint = fitted(make, data, 4, 1, cluster);
    SCOPED_TRAINER joint_in_parts = fitted(make, data, 2, 2, cluster);
    EXPECT_NEAR(train_weight_distance(alone.net, in_parts.net), 0, 1e-12);
    EXPECT_NEAR(train_weight_distance(alone.net, joint.net), 0, 1e-12);
    EXPECT_NEAR(train_weight_distance(alone.net, joint_in_parts.net), 0, 1e-12);
}

/* The step is skipped on all ranks. */
static void expect_overflow_of_one_rank(fv_cluster *cluster) {
    SCOPED_TRAINER t =
        trainer_with(test_context(NULL), fv_dense(TRAIN_FEATURES, TRAIN_CLASSES, "precision=f16"),
                     fv_cross_entropy(NULL), "sgd", "lr=0.1, loss_scale=4");
    REQUIRE_OK(fv_step_share(t.step, cluster));
    FV_SCOPED fv_layer *before = fv_layer_clone(t.net);
    double first = fv_cluster_rank(cluster) == 1 ? 1e6 : 1;
    FV_SCOPED fv_tensor *inputs = TENSOR(FV_F32, FV_SHAPE(1, 4), first, 2, 3, 4);
    FV_SCOPED fv_tensor *labels = TENSOR(FV_I64, FV_SHAPE(1), 0);
    EXPECT_OK(fv_step_run(t.step, FV_TENSORS(inputs, labels)));
    EXPECT(train_weight_distance(before, t.net) == 0);
    EXPECT_OK(train_run(t.step, 4, 1));
    EXPECT(train_weight_distance(before, t.net) > 0);
}

TEST(unusual_gradients_are_those_of_one_process) {
    IN_RANKS(3);
    FV_SCOPED fv_cluster *cluster = fv_cluster_join("bucket_bytes=64");
    FV_SCOPED fv_data *rows = train_data(21, 1);
    expect_same_every_way(seldom_used, rows, cluster);
    expect_same_every_way(sparse, rows, cluster);

    FV_SCOPED fv_tensor *noise = train_inputs(30, 1), *labels = train_labels(noise);
    FV_SCOPED fv_tensor *tokens = fv_tensor_reshaped(labels, FV_SHAPE(10, 3));
    FV_SCOPED fv_data *text = fv_data_new(FV_TENSORS(tokens, tokens));
    expect_same_every_way(of_tokens, text, cluster);
    expect_overflow_of_one_rank(cluster);
}
