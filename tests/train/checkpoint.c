#include "train/fixtures.h"

#include <math.h>
#include <string.h>

enum { ITEMS = 14, BATCH = 3, EPOCHS = 4, STEPS_IN_EPOCH = 3 };

static const char *checkpoint_path(void) {
    return test_path("run.safetensors");
}

/* The loss is w * w / 2, from w = 1. */
static trainer bowl_trainer(const char *type, const char *options) {
    trainer t = trainer_with(test_context(NULL), fv_dense(1, 1, "bias=false"), fv_mse_loss(NULL),
                             type, options);
    EXPECT_OK(fv_tensor_write(train_weight(t.net, "weight"), FV_F64, (double[]){1}, 1));
    return t;
}

static fv_status roll(const trainer *t) {
    FV_SCOPED fv_tensor *x = TENSOR(FV_F32, FV_SHAPE(2, 1), 1, 0);
    FV_SCOPED fv_tensor *zeros = TENSOR(FV_F32, FV_SHAPE(2, 1), 0, 0);
    return fv_step_run(t->step, FV_TENSORS(x, zeros));
}

DEVICE_TEST(a_checkpoint_has_the_velocity_and_the_options) {
    SCOPED_TRAINER t = bowl_trainer("sgd", "lr=0.1, momentum=0.9");
    SCOPED_TRAINER fresh = bowl_trainer("sgd", NULL);
    REQUIRE(roll(&t) == FV_OK && roll(&t) == FV_OK);
    REQUIRE_OK(fv_checkpoint_save(NULL, t.net, t.optimizer, checkpoint_path()));
    REQUIRE_OK(fv_checkpoint_load(NULL, fresh.net, fresh.optimizer, checkpoint_path()));
    EXPECT_VALUES(train_weight(fresh.net, "weight"), 1e-6, 0.72);
    REQUIRE_OK(roll(&fresh));
    EXPECT_VALUES(train_weight(fresh.net, "weight"), 1e-6, 0.486);

    /* A step that has been recorded goes back too. */
    REQUIRE(roll(&t) == FV_OK && roll(&t) == FV_OK);
    REQUIRE_OK(fv_checkpoint_load(NULL, t.net, t.optimizer, checkpoint_path()));
    REQUIRE_OK(roll(&t));
    EXPECT_VALUES(train_weight(t.net, "weight"), 1e-6, 0.486);

    FV_SCOPED fv_layer *model = fv_load(checkpoint_path(), NULL);
    EXPECT_VALUES(train_weight(model, "weight"), 1e-6, 0.72);
    EXPECT_FAILS(fv_checkpoint_load(t.ctx, t.net, t.optimizer, checkpoint_path()), FV_ERROR_FORMAT,
                 "no tensor \"checkpoint/random\"");
}

/* One with every kind of state. */
static trainer busy_trainer(const char *precision, const char *context_options) {
    fv_layer *net =
        FV_NETWORK(precision, fv_dense(TRAIN_FEATURES, 4, "bias=false"), fv_batch_norm(4, NULL),
                   fv_dropout(0.25, NULL), fv_dense(4, TRAIN_CLASSES, "name=head"));
    return trainer_with(
        test_context(context_options), net, fv_cross_entropy(precision), "adamw",
        "lr=0.3, amsgrad=true, groups=[{match=head, lr=0.5}], loss_scale=262144, "
        "growth_interval=2, schedule={type=one_cycle, warmup_steps=2, div_factor=3}");
}

DEVICE_TEST(a_loop_of_ones_own_goes_on_with_the_same_random_numbers) {
    SCOPED_TRAINER t = busy_trainer("precision=f32", "seed=5");
    SCOPED_TRAINER resumed = busy_trainer("precision=f32", "seed=6");
    REQUIRE_OK(fv_optimizer_set(t.optimizer, "schedule={type=cosine, total_steps=6}"));
    for (int i = 0; i < 3; i++) REQUIRE_OK(train_run(t.step, 4, i));
    REQUIRE_OK(fv_checkpoint_save(t.ctx, t.net, t.optimizer, checkpoint_path()));
    for (int round = 0; round < 2; round++) {
        REQUIRE_OK(
            fv_checkpoint_load(resumed.ctx, resumed.net, resumed.optimizer, checkpoint_path()));
        for (int i = (int)train_number(resumed.optimizer, "step"); i < 6; i++) {
            REQUIRE_OK(train_run(resumed.step, 4, i));
            if (round == 0) REQUIRE_OK(train_run(t.step, 4, i));
        }
        EXPECT(train_weight_distance(t.net, resumed.net) == 0);
    }
}

typedef struct stint {
    fv_optimizer *optimizer;
    int64_t steps_left; /* until it is interrupted; negative for never */
    fv_fit_report last;
} stint;

static bool watch(const fv_fit_report *report, void *user) {
    stint *s = user;
    s->last = *report;
    if (report->epoch == 0 && report->step == 2)
        EXPECT_OK(fv_optimizer_set(s->optimizer, "weight_decay=0.2"));
    return --s->steps_left != 0;
}

static fv_fit_options busy_options(const trainer *t, stint *s) {
    fv_fit_options options = trainer_options(t, EPOCHS, BATCH);
    options.accumulate = 2;
    options.report_every = 1;
    options.on_report = watch;
    options.user = s;
    s->optimizer = t->optimizer;
    return options;
}

/* The validation labels belong to other inputs, so that the last epoch is not the best. */
static fv_status fit_busily(const trainer *t, fv_fit_options options) {
    FV_SCOPED fv_data *data = train_data(ITEMS, 1), *other = train_data(ITEMS, 2);
    FV_SCOPED fv_data *validation =
        fv_data_new(FV_TENSORS(fv_data_tensor(data, 0), fv_data_tensor(other, 1)));
    options.validation = validation;
    options.patience = 2;
    return fv_fit(t->ctx, t->net, data, &options);
}

static void expect_resumes_from_every_step(const char *precision) {
    SCOPED_TRAINER whole = busy_trainer(precision, "seed=3");
    stint all = {.steps_left = -1};
    REQUIRE_OK(fit_busily(&whole, busy_options(&whole, &all)));
    int64_t steps = (int64_t)train_number(whole.optimizer, "step");
    EXPECT(steps >= 3 * STEPS_IN_EPOCH && all.last.best_epoch < all.last.epoch);
    EXPECT((all.last.skipped_steps > 0) == (strstr(precision, "f16") != NULL));

    stint one = {0};
    for (int64_t step = 0; step < steps; step++) {
        SCOPED_TRAINER t = busy_trainer(precision, step ? "seed=99" : "seed=3");
        fv_fit_options options = busy_options(&t, &one);
        one.steps_left = 1;
        options.checkpoint = checkpoint_path();
        options.resume = step ? options.checkpoint : NULL;
        REQUIRE_OK(fit_busily(&t, options));
        if (step < steps - 1) continue;
        EXPECT(train_weight_distance(t.net, whole.net) == 0);
        EXPECT(train_number(t.optimizer, "loss_scale") ==
               train_number(whole.optimizer, "loss_scale"));
    }
    EXPECT(one.last.epoch == all.last.epoch && one.last.best_epoch == all.last.best_epoch);
    EXPECT(one.last.loss == all.last.loss && one.last.validation_loss == all.last.validation_loss);
}

DEVICE_TEST(a_run_that_is_resumed_after_every_step_has_the_same_bits) {
    expect_resumes_from_every_step("precision=f32");
    expect_resumes_from_every_step("precision=f16");
}

static fv_status feed_until(void *user, int64_t epoch, int64_t step, fv_tensor **batch) {
    if (epoch * 5 + step == *(int64_t *)user) return fv_fail(FV_ERROR_IO, "the power failed");
    if (step == 5) return FV_OK;
    batch[0] = train_inputs(2, (int)(epoch * 5 + step));
    batch[1] = train_labels(batch[0]);
    return FV_OK;
}

DEVICE_TEST(a_failed_run_goes_on_from_its_last_checkpoint) {
    SCOPED_TRAINER whole = classifier_trainer(NULL);
    SCOPED_TRAINER t = classifier_trainer(NULL);
    int64_t fails_at = 9;
    FV_SCOPED fv_data *data = fv_data_from_callback(2, feed_until, &fails_at);
    fv_fit_options options = trainer_options(&t, 3, 2);
    options.accumulate = 2;
    options.checkpoint = checkpoint_path();
    options.checkpoint_every = 4;
    EXPECT_FAILS(fv_fit(t.ctx, t.net, data, &options), FV_ERROR_IO, "epoch 2, step 3: ");
    REQUIRE_OK(fv_checkpoint_load(t.ctx, t.net, t.optimizer, options.checkpoint));
    EXPECT(train_number(t.optimizer, "step") == 4);

    fails_at = -1;
    options.resume = options.checkpoint;
    REQUIRE_OK(fv_fit(t.ctx, t.net, data, &options));
    options = trainer_options(&whole, 3, 2);
    options.accumulate = 2;
    REQUIRE_OK(fv_fit(whole.ctx, whole.net, data, &options));
    EXPECT(train_weight_distance(t.net, whole.net) == 0);
}

TEST(patience_that_is_new_to_a_resumed_run_counts_from_there) {
    SCOPED_TRAINER t = classifier_trainer(NULL);
    FV_SCOPED fv_data *data = train_data(4, 0);
    fv_fit_options options = trainer_options(&t, 3, 4);
    options.checkpoint = checkpoint_path();
    REQUIRE_OK(fv_fit(t.ctx, t.net, data, &options));
    options.resume = options.checkpoint;
    options.epochs = 9;
    options.validation = data;
    options.patience = 2;
    options.min_delta = 100;
    REQUIRE_OK(fv_fit(t.ctx, t.net, data, &options));
    EXPECT(train_number(t.optimizer, "step") == 6);
}

TEST(another_networks_optimizer_is_refused) {
    FV_SCOPED fv_layer *network = fv_dense(2, 2, NULL), *other = fv_dense(2, 2, NULL);
    FV_SCOPED fv_optimizer *own = fv_sgd(network, NULL), *foreign = fv_sgd(other, NULL);
    const char *path = checkpoint_path(), *words = "\"weight\" is not a weight of this network";
    EXPECT_FAILS(fv_checkpoint_save(NULL, network, foreign, path), FV_ERROR_ARGUMENT, words);
    REQUIRE_OK(fv_checkpoint_save(NULL, network, own, path));
    EXPECT_FAILS(fv_checkpoint_load(NULL, network, foreign, path), FV_ERROR_ARGUMENT, words);
}

TEST(a_checkpoint_of_another_run_is_refused) {
    SCOPED_TRAINER t = classifier_trainer(NULL);
    FV_SCOPED fv_data *data = train_data(4, 0), *more = train_data(5, 0);
    fv_fit_options options = trainer_options(&t, 1, 2);
    options.checkpoint_every = 1;
    EXPECT_FAILS(fv_fit(t.ctx, t.net, data, &options), FV_ERROR_OPTION, "needs checkpoint");
    options.checkpoint = test_path("absent/run.safetensors");
    EXPECT_FAILS(fv_fit(t.ctx, t.net, data, &options), FV_ERROR_IO, "absent/run.safetensors");
    EXPECT(train_number(t.optimizer, "step") == 0);
    options.checkpoint = checkpoint_path();
    REQUIRE_OK(fv_fit(t.ctx, t.net, data, &options));

    options.resume = options.checkpoint;
    EXPECT_FAILS(fv_fit(t.ctx, t.net, more, &options), FV_ERROR_OPTION,
                 "run.safetensors\": it does not fit this run: it has items 4, not 5");
    options.batch = 3;
    EXPECT_FAILS(fv_fit(t.ctx, t.net, data, &options), FV_ERROR_OPTION, "batch 2, not 3");
    options.batch = 2;
    options.drop_last = true;
    EXPECT_FAILS(fv_fit(t.ctx, t.net, data, &options), FV_ERROR_OPTION, "drop_last 0, not 1");
    options.drop_last = false;
    REQUIRE_OK(fv_optimizer_set(t.optimizer, "lr=1"));
    EXPECT_FAILS(fv_fit(t.ctx, t.net, data, &options), FV_ERROR_OPTION, "\"lr\": 0.05");

    FV_SCOPED fv_optimizer *sgd = fv_sgd(t.net, NULL),
                           *part = fv_adamw(fv_layer_find(t.net, "head"), NULL);
    EXPECT_FAILS(fv_checkpoint_load(NULL, t.net, sgd, options.resume), FV_ERROR_OPTION,
                 "its optimizer is adamw, not sgd");
    EXPECT_FAILS(fv_checkpoint_load(NULL, t.net, part, options.resume), FV_ERROR_SHAPE,
                 "4 parameters, not 2");
    FV_SCOPED fv_layer *other = FV_SEQUENTIAL(fv_ref(t.net), fv_dense(1, 1, NULL));
    EXPECT_FAILS(fv_checkpoint_load(t.ctx, other, t.optimizer, options.resume), FV_ERROR_SHAPE,
                 "missing");
    EXPECT(train_number(t.optimizer, "lr") == 1);

    REQUIRE_OK(fv_checkpoint_save(t.ctx, t.net, t.optimizer, options.resume));
    EXPECT_FAILS(fv_fit(t.ctx, t.net, data, &options), FV_ERROR_FORMAT, "no position in the data");
    REQUIRE_OK(fv_save(t.net, options.resume));
    EXPECT_FAILS(fv_fit(t.ctx, t.net, data, &options), FV_ERROR_FORMAT, "it is not a checkpoint");
    EXPECT_FAILS(fv_checkpoint_save(NULL, t.net, sgd, test_path("run.json")), FV_ERROR_ARGUMENT,
                 "must end in .safetensors");
    REQUIRE_OK(fv_layer_replace_take(t.net, "head", fv_dense(1, 1, NULL)));
    EXPECT_FAILS(fv_checkpoint_save(NULL, t.net, sgd, options.resume), FV_ERROR_STATE, "replaced");
}

static void flip_bit(const char *path, long offset) {
    FILE *file = fopen(path, "r+b");
    REQUIRE(file);
    int byte = fseek(file, offset, offset < 0 ? SEEK_END : SEEK_SET) == 0 ? fgetc(file) : EOF;
    EXPECT(byte != EOF && fseek(file, -1, SEEK_CUR) == 0 && fputc(byte ^ 1, file) != EOF);
    fclose(file);
}

TEST(damage_anywhere_is_found_and_changes_nothing) {
    SCOPED_TRAINER t = bowl_trainer("adam", NULL);
    SCOPED_TRAINER fresh = bowl_trainer("adam", NULL);
    const char *path = checkpoint_path();
    REQUIRE(roll(&t) == FV_OK && fv_checkpoint_save(t.ctx, t.net, t.optimizer, path) == FV_OK);
    for (long offset = -401; offset < 900; offset += 3) {
        flip_bit(path, offset);
        EXPECT_FAILS(fv_checkpoint_load(fresh.ctx, fresh.net, fresh.optimizer, path),
                     FV_ERROR_FORMAT,
                     offset < 0 ? "it is damaged: its checksum is" : "run.safetensors");
        if (offset == -2) EXPECT_NULL(fv_load(path, NULL), FV_ERROR_FORMAT, "it is damaged");
        flip_bit(path, offset);
    }
    EXPECT_VALUES(train_weight(fresh.net, "weight"), 0, 1);
    EXPECT(train_number(fresh.optimizer, "step") == 0);
    EXPECT_OK(fv_checkpoint_load(fresh.ctx, fresh.net, fresh.optimizer, path));
}

DEVICE_TEST(a_run_that_diverged_keeps_its_last_checkpoint) {
    SCOPED_TRAINER t = bowl_trainer("sgd", NULL);
    REQUIRE_OK(fv_checkpoint_save(t.ctx, t.net, t.optimizer, checkpoint_path()));
    REQUIRE_OK(fv_tensor_write(train_weight(t.net, "weight"), FV_F64, (double[]){INFINITY}, 1));
    EXPECT_FAILS(fv_checkpoint_save(t.ctx, t.net, t.optimizer, checkpoint_path()),
                 FV_ERROR_NOT_FINITE, "\"weight\" is not finite");
    REQUIRE_OK(fv_load_weights(t.net, checkpoint_path()));
    EXPECT_VALUES(train_weight(t.net, "weight"), 0, 1);
}

#define FROZEN SOURCE_FOLDER "/tests/frozen/checkpoint_v1.safetensors"

/* The file is from step 1 of the second epoch. The values are those of the run that wrote it. */
DEVICE_TEST(a_checkpoint_of_version_1_resumes) {
    SCOPED_TRAINER t = busy_trainer("precision=f64", NULL);
    stint rest = {.steps_left = -1};
    fv_fit_options options = busy_options(&t, &rest);
    options.resume = FROZEN;
    REQUIRE_OK(fit_busily(&t, options));
    EXPECT_NEAR(rest.last.validation_loss, 1.66665381651, 1e-9);
    EXPECT_VALUES(train_weight(t.net, "head.bias"), 1e-9, -0.0253097476359, -0.429805836257,
                  -0.400629740042);
}

TEST(a_checkpoint_of_a_later_version_is_named) {
    SCOPED_TRAINER t = busy_trainer("precision=f64", NULL);
    FV_SCOPED fv_dict *tensors = fv_tensors_load(FROZEN);
    REQUIRE_OK(
        fv_tensor_write(fv_dict_tensor(tensors, "checkpoint/version"), FV_I64, (int64_t[]){2}, 1));
    REQUIRE_OK(fv_tensors_save(tensors, checkpoint_path()));
    EXPECT_FAILS(fv_checkpoint_load(NULL, t.net, t.optimizer, checkpoint_path()), FV_ERROR_FORMAT,
                 "a checkpoint of version 2");
    REQUIRE_OK(fv_dict_put(tensors, "later", fv_dict_tensor(tensors, "head.bias")));
    EXPECT_FAILS(fv_tensors_save(tensors, checkpoint_path()), FV_ERROR_ARGUMENT,
                 "must be the last");
}

static const char *small_path;

static fv_status fit_small(const char *checkpoint, const char *resume) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, threads=1");
    FV_SCOPED fv_layer *net = fv_dense(1, 2, "bias=false, precision=f16");
    FV_SCOPED fv_tensor *x = fv_tensor_new(FV_F32, FV_SHAPE(1, 1), NULL);
    FV_SCOPED fv_tensor *labels = fv_tensor_new(FV_U8, FV_SHAPE(1), NULL);
    FV_SCOPED fv_data *data = fv_data_new(FV_TENSORS(x, labels));
    FV_NEED(ctx && data);
    fv_fit_options options;
    fv_fit_defaults(&options, sizeof options);
    FV_SCOPED fv_optimizer *optimizer =
        fv_adagrad(net, "groups=[{match=weight, lr=1}], schedule=cosine");
    options.optimizer = optimizer;
    options.accumulate = 2;
    options.validation = data;
    options.patience = 5;
    options.checkpoint = checkpoint;
    options.resume = resume;
    return fv_fit(ctx, net, data, &options);
}

static fv_status save_small(void) {
    return fit_small(small_path, NULL);
}

static fv_status resume_small(void) {
    return fit_small(NULL, small_path);
}

TEST(saving_and_resuming_survive_each_failed_allocation) {
    small_path = checkpoint_path();
    EXPECT_SURVIVES_ALLOCATION_FAILURES(save_small);
    EXPECT_SURVIVES_ALLOCATION_FAILURES(resume_small);
}
