/* Each rank also trains alone, and so knows the right weights. */
#include "cluster/ranks.h"
#include "train/fixtures.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

typedef struct task {
    const char *optimizer, *optimizer_options, *loss;
    int64_t items, batch, accumulate;
} task;

/* It has a weight that is used twice, and one that is frozen. */
static fv_layer *network_in(const char *precision) {
    fv_layer *twice = fv_dense(6, 6, NULL);
    FV_SCOPED fv_layer *net =
        FV_SEQUENTIAL(fv_dense(TRAIN_FEATURES, 6, NULL), fv_activation(FV_TANH, NULL),
                      fv_ref(twice), fv_dense(6, 6, "frozen=true"), fv_activation(FV_TANH, NULL),
                      twice, fv_dense(6, TRAIN_CLASSES, NULL));
    return fv_layer_set(net, precision) == FV_OK ? fv_steal(&net) : NULL;
}

static trainer trainer_for(const fv_cluster *cluster, const task *task, int seed) {
    char options[32];
    snprintf(options, sizeof options, "seed=%d", seed);
    return trainer_with(rank_context(cluster, options), network_in("precision=f64"),
                        fv_cross_entropy(task->loss), task->optimizer, task->optimizer_options);
}

static fv_status fit(const trainer *t, const task *task, fv_cluster *cluster, journal *notes) {
    FV_SCOPED fv_data *data = train_data(task->items, 1), *validation = train_data(9, 2);
    fv_fit_options options = trainer_options(t, 3, task->batch);
    options.accumulate = task->accumulate;
    options.validation = validation;
    options.on_report = note_report;
    options.user = notes;
    if (cluster) options.cluster = cluster;
    return fv_fit(t->ctx, t->net, data, &options);
}

/* Only rank 0's seed counts. */
static void expect_same_as_alone(fv_cluster *cluster, const task *task) {
    SCOPED_TRAINER alone = trainer_for(cluster, task, 0);
    SCOPED_TRAINER joint = trainer_for(cluster, task, fv_cluster_rank(cluster));
    SCOPED_TRAINER untrained = trainer_for(cluster, task, 0);
    journal expected = {0}, actual = {0};
    REQUIRE_OK(fit(&alone, task, NULL, &expected));
    REQUIRE_OK(fit(&joint, task, cluster, &actual));
    EXPECT(train_weight_distance(alone.net, untrained.net) > 1e-3);
    double distance = train_weight_distance(alone.net, joint.net);
    EXPECT_THAT(distance < 1e-12, "%s on %d items: %g apart", task->loss, (int)task->items,
                distance);
    REQUIRE(actual.count == 3);
    EXPECT_NEAR(actual.reports[2].loss, expected.reports[2].loss, 1e-12);
    EXPECT_NEAR(actual.reports[2].validation_loss, expected.reports[2].validation_loss, 1e-12);
    EXPECT(actual.reports[2].validation_accuracy == expected.reports[2].validation_accuracy);
}

DEVICE_TEST(ranks_give_the_weights_of_one_process) {
    static const task tasks[] = {
        {"adamw", "lr=0.01", "precision=f64", 32, 8, 1},
        {"adamw", "lr=0.01, clip_norm=0.1", "precision=f64", 33, 8, 1}, /* a last batch of one */
        {"sgd", "lr=0.1, momentum=0.9", "precision=f64, ignore_index=1", 30, 7, 1},
        {"sgd", "lr=0.01", "precision=f64, reduction=sum", 30, 7, 1},
        {"adam", "lr=0.01, schedule=cosine", "precision=f64, label_smoothing=0.1", 37, 6, 3},
        {"sgd", "lr=0.1, loss_scaling=true", "precision=f64", 21, 5, 2},
        {"adamw", "lr=0.01", "precision=f64", 3, 1, 1}}; /* most ranks never have a batch */
    IN_RANKS(1, 2, 4);
    FV_SCOPED fv_cluster *cluster = fv_cluster_join("bucket_bytes=256");
    for (int i = 0; cluster && i < FV_LENGTH(tasks); i++) expect_same_as_alone(cluster, &tasks[i]);
}

typedef struct stream {
    int64_t first, stride, end; /* in a row of batches of 4 items */
} stream;

static fv_status next_batch(void *user, int64_t epoch, int64_t index, fv_tensor **batch) {
    const stream *s = user;
    int64_t number = s->first + index * s->stride;
    if (number >= s->end) return FV_OK;
    batch[0] = train_inputs(4, (int)(number + 100 * epoch));
    batch[1] = train_labels(batch[0]);
    return FV_OK;
}

static fv_status fit_stream(const trainer *t, stream s, int64_t accumulate, fv_cluster *cluster) {
    FV_SCOPED fv_data *data = fv_data_from_callback(2, next_batch, &s);
    fv_fit_options options = trainer_options(t, 2, 4);
    options.accumulate = accumulate;
    if (cluster) options.cluster = cluster;
    return fv_fit(t->ctx, t->net, data, &options);
}

static const task usual = {"adamw", "lr=0.01", "precision=f64", 30, 8, 1};

TEST(callbacks_may_end_at_different_batches) {
    IN_RANKS(3);
    FV_SCOPED fv_cluster *cluster = fv_cluster_join(NULL);
    SCOPED_TRAINER alone = trainer_for(cluster, &usual, 0);
    SCOPED_TRAINER joint = trainer_for(cluster, &usual, 0);
    EXPECT_OK(fit_stream(&alone, (stream){0, 1, 7}, 3, NULL));
    EXPECT_OK(fit_stream(&joint, (stream){fv_cluster_rank(cluster), 3, 7}, 1, cluster));
    EXPECT(train_weight_distance(alone.net, joint.net) < 1e-12);

    EXPECT_OK(fit_stream(&alone, (stream){0, 1, 2}, 3, NULL));
    EXPECT_OK(fit_stream(&joint, (stream){fv_cluster_rank(cluster), 3, 2}, 1, cluster));
    EXPECT(train_weight_distance(alone.net, joint.net) < 1e-12);
    EXPECT_FAILS(fit_stream(&joint, (stream){0}, 1, cluster), FV_ERROR_ARGUMENT,
                 "before any batch");
}

static fv_status fit_images(const trainer *t, fv_cluster *cluster) {
    FV_SCOPED fv_tensor *images = test_noise(FV_F64, FV_SHAPE(11, 2, 5, 5), 1);
    FV_SCOPED fv_tensor *inputs = train_inputs(11, 1), *labels = train_labels(inputs);
    FV_SCOPED fv_data *data = fv_data_new(FV_TENSORS(images, labels));
    fv_fit_options options = trainer_options(t, 2, 6);
    options.augment = "flip=both, crop_padding=1";
    if (cluster) options.cluster = cluster;
    return fv_fit(t->ctx, t->net, data, &options);
}

static trainer image_trainer(const fv_cluster *cluster) {
    fv_layer *net = FV_SEQUENTIAL(fv_conv2d(2, 3, 3, "precision=f64"), fv_flatten("precision=f64"),
                                  fv_dense(27, TRAIN_CLASSES, "precision=f64"));
    return trainer_of(rank_context(cluster, ""), net, fv_cross_entropy("precision=f64"));
}

DEVICE_TEST(images_are_flipped_and_cropped_as_in_one_process) {
    IN_RANKS(2);
    FV_SCOPED fv_cluster *cluster = fv_cluster_join(NULL);
    SCOPED_TRAINER alone = image_trainer(cluster);
    SCOPED_TRAINER joint = image_trainer(cluster);
    EXPECT_OK(fit_images(&alone, NULL));
    EXPECT_OK(fit_images(&joint, cluster));
    EXPECT(train_weight_distance(alone.net, joint.net) < 1e-12);
}

static bool stop_at_once(const fv_fit_report *report, void *user) {
    (void)report, (void)user;
    return false;
}

static bool slow_down(const fv_fit_report *report, void *optimizer) {
    (void)report;
    return fv_optimizer_set(optimizer, "lr=0.001") == FV_OK;
}

static void expect_failures_of_one_rank(fv_cluster *cluster, const trainer *t, bool is_odd) {
    FV_SCOPED fv_data *data = train_data(16, 1), *other = train_data(16 + is_odd, 1);
    fv_fit_options options = trainer_options(t, 2, 8);
    options.cluster = cluster;
    EXPECT_FAILS(fv_fit(t->ctx, t->net, other, &options), FV_ERROR_CLUSTER, "size of their data");
    EXPECT_FAILS(fv_fit(t->ctx, t->net, is_odd ? NULL : data, &options), FV_ERROR_ARGUMENT,
                 "rank 1");
    options.checkpoint = "/no/such/folder/run.safetensors";
    EXPECT_FAILS(fv_fit(t->ctx, t->net, data, &options), FV_ERROR_IO, "rank 0: \"/no/such");
    options.checkpoint = NULL;
    EXPECT_OK(fv_optimizer_set(t->optimizer, is_odd ? "lr=0.5" : "lr=0.01"));
    EXPECT_FAILS(fv_fit(t->ctx, t->net, data, &options), FV_ERROR_CLUSTER, "optimizers differ");
    EXPECT_OK(fv_optimizer_set(t->optimizer, "lr=0.01"));
    FV_SCOPED fv_optimizer *search = fv_optimizer_new(t->net, "lbfgs", NULL);
    options.optimizer = search;
    EXPECT_FAILS(fv_fit(t->ctx, t->net, data, &options), FV_ERROR_OPTION, "lbfgs cannot");
}

DEVICE_TEST(what_ends_one_rank_ends_all_and_they_can_go_on) {
    IN_RANKS(2);
    FV_SCOPED fv_cluster *cluster = fv_cluster_join("bucket_bytes=256");
    SCOPED_TRAINER t = trainer_for(cluster, &usual, 0);
    bool is_odd = fv_cluster_rank(cluster) == 1;
    expect_failures_of_one_rank(cluster, &t, is_odd);

    FV_SCOPED fv_data *data = train_data(16, 1);
    fv_fit_options options = trainer_options(&t, 2, 8);
    options.cluster = cluster;
    options.report_every = 1;
    options.on_report = is_odd ? stop_at_once : NULL;
    EXPECT_OK(fv_fit(t.ctx, t.net, data, &options));
    EXPECT(train_number(t.optimizer, "step") == 1);

    FV_SCOPED fv_tensor *inputs = train_inputs(4, 1);
    FV_SCOPED fv_tensor *labels = TENSOR(FV_I64, FV_SHAPE(4), 0, 1, 2, 7);
    FV_SCOPED fv_data *bad = fv_data_new(FV_TENSORS(inputs, labels));
    options.shuffle = false;
    EXPECT_FAILS(fv_fit(t.ctx, t.net, bad, &options), FV_ERROR_VALUE, "rank 1: ");
    EXPECT_THAT(strstr(fv_error(), "label 7"), "%s", fv_error());
    if (!test_on_cuda()) EXPECT(train_number(t.optimizer, "step") == 1);

    SCOPED_TRAINER other = trainer_for(cluster, &usual, 0);
    options = trainer_options(&other, 2, 8);
    options.cluster = cluster;
    options.on_report = is_odd ? slow_down : NULL;
    options.user = other.optimizer;
    EXPECT_FAILS(fv_fit(other.ctx, other.net, data, &options), FV_ERROR_CLUSTER, "some ranks only");
}

static trainer noisy_trainer(const fv_cluster *cluster) {
    fv_layer *net = FV_SEQUENTIAL(fv_dense(TRAIN_FEATURES, 8, NULL), fv_batch_norm(8, NULL),
                                  fv_dropout(0.5, NULL), fv_dense(8, TRAIN_CLASSES, NULL));
    return trainer_of(rank_context(cluster, "deterministic=true"), net, fv_cross_entropy(NULL));
}

static bool die_in_time(const fv_fit_report *report, void *user) {
    const char *fatal = getenv("FATAL_STEP");
    int64_t step = report->epoch * report->step_count + report->step;
    if (fatal && fv_cluster_rank(user) == 2 && step == strtol(fatal, NULL, 10)) raise(SIGKILL);
    return true;
}

static void die_or_resume(void) {
    FV_SCOPED fv_cluster *cluster = fv_cluster_join(NULL);
    FV_SCOPED fv_data *data = train_data(60, 1);
    SCOPED_TRAINER broken = noisy_trainer(cluster);
    SCOPED_TRAINER whole = noisy_trainer(cluster);
    fv_fit_options options = trainer_options(&broken, 3, 16);
    options.cluster = options.user = cluster;
    options.on_report = die_in_time;
    options.report_every = 1;
    options.checkpoint = joint_checkpoint();
    options.checkpoint_every = 3;
    options.resume = getenv("FATAL_STEP") ? NULL : options.checkpoint;
    REQUIRE_OK(fv_fit(broken.ctx, broken.net, data, &options));
    options = trainer_options(&whole, 3, 16);
    options.cluster = cluster;
    REQUIRE_OK(fv_fit(whole.ctx, whole.net, data, &options));
    FV_SCOPED fv_layer *saved = fv_load(joint_checkpoint(), NULL);
    EXPECT(train_weight_distance(whole.net, broken.net) == 0);
    EXPECT(train_weight_distance(whole.net, saved) == 0); /* running statistics too */
}

/* Before the first checkpoint is due, and in the middle of an epoch. */
TEST(a_rank_that_dies_ends_the_job_and_leaves_a_checkpoint) {
    static const char *const fatal_steps[] = {"2", "7"};
    if (is_a_rank()) die_or_resume();
    for (int i = 0; !is_a_rank() && i < FV_LENGTH(fatal_steps) && has_mpirun(); i++) {
        remove(joint_checkpoint());
        test_set_variable("FATAL_STEP", fatal_steps[i]);
        EXPECT_EXIT(run_test_in_ranks(3), 128 + SIGKILL, "rank 2");
        test_set_variable("FATAL_STEP", NULL);
        EXPECT_EXIT(run_test_in_ranks(3), 0, "1 passed, 0 failed");
    }
}
