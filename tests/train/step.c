#include "train/fixtures.h"

#include <math.h>

static double loss_so_far(const trainer *t) {
    double loss = -1;
    EXPECT_OK(fv_step_loss(t->step, &loss));
    return loss;
}

/* Returns the loss. */
static double step_by_hand(const trainer *t, int64_t count, int seed) {
    fv_result *x = fv_constant_take(train_inputs(count, seed));
    fv_result *labels = fv_constant_take(train_labels(fv_result_tensor(x)));
    FV_SCOPED fv_result *loss =
        fv_eval_take(t->ctx, t->loss, FV_INPUTS(fv_eval_take(t->ctx, t->net, &x, 1), labels));
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    double value = NAN;
    EXPECT_OK(fv_accumulate(loss, deltas, NULL));
    EXPECT_OK(fv_optimizer_step(t->optimizer, deltas));
    EXPECT_OK(fv_tensor_read(fv_result_tensor(loss), FV_F64, &value, 1));
    return value;
}

DEVICE_TEST(a_step_is_eval_accumulate_and_update) {
    SCOPED_TRAINER t = classifier_trainer("gradients=false");
    SCOPED_TRAINER by_hand = classifier_trainer("training=true");
    EXPECT(isnan(loss_so_far(&t)));
    const int64_t counts[] = {8, 8, 8, 3};
    double sum = 0;
    for (int i = 0; i < FV_LENGTH(counts); i++) {
        REQUIRE_OK(train_run(t.step, counts[i], i));
        sum += (double)counts[i] * step_by_hand(&by_hand, counts[i], i);
    }
    EXPECT_NEAR(loss_so_far(&t), sum / 27, 1e-6);
    EXPECT(isnan(loss_so_far(&t)));
    EXPECT_NEAR(train_weight_distance(t.net, by_hand.net), 0, 1e-6);

    FV_SCOPED fv_result *y =
        fv_eval_take(t.ctx, t.net, FV_INPUTS(fv_constant_take(train_inputs(1, 0))));
    EXPECT(y && !fv_result_alive(y) && !fv_context_training(t.ctx));
}

DEVICE_TEST(a_summed_loss_is_reported_for_each_item_too) {
    SCOPED_TRAINER mean = classifier_trainer(NULL);
    SCOPED_TRAINER sum =
        trainer_of(test_context(NULL), train_classifier(), fv_cross_entropy("reduction=sum"));
    REQUIRE(train_run(mean.step, 5, 0) == FV_OK && train_run(sum.step, 5, 0) == FV_OK);
    EXPECT_NEAR(loss_so_far(&sum), loss_so_far(&mean), 1e-6);
}

/* Four steps, after some changes. On a GPU, `replays` of them are replayed. */
static const struct phase {
    const char *optimizer, *hidden, *network, *loss;
    int64_t items, replays;
} phases[] = {
    {.items = 8, .replays = 3},
    {.optimizer = "lr=0.01", .items = 8, .replays = 4},
    {.items = 3, .replays = 3},
    {.optimizer = "lr=0.03, betas=[0.5, 0.9]", .items = 8, .replays = 4},
    {.hidden = "frozen=true", .items = 8, .replays = 3},
    {.hidden = "frozen=false", .items = 8, .replays = 3},
    {.optimizer = "clip_norm=0.1", .items = 8, .replays = 3},
    {.optimizer = "clip_norm=0.2", .items = 8, .replays = 4},
    {.optimizer = "amsgrad=true", .items = 8, .replays = 3},
    {.optimizer = "schedule={type=cosine, total_steps=50}", .items = 8, .replays = 4},
    {.optimizer = "groups=[{match=head, lr=0.1}]", .items = 8, .replays = 4},
    {.optimizer = "loss_scaling=true, growth_interval=2", .items = 8, .replays = 3},
    {.loss = "label_smoothing=0.5", .items = 8, .replays = 3},
    {.network = "precision=f64", .items = 8, .replays = 3},
};

static void run_phase(const trainer *t, const struct phase *phase, int first_seed) {
    if (phase->optimizer) EXPECT_OK(fv_optimizer_set(t->optimizer, phase->optimizer));
    if (phase->hidden) EXPECT_OK(fv_layer_set(fv_layer_find(t->net, "hidden"), phase->hidden));
    if (phase->network) EXPECT_OK(fv_layer_set(t->net, phase->network));
    if (phase->loss) EXPECT_OK(fv_layer_set(t->loss, phase->loss));
    for (int i = 0; i < 4; i++) EXPECT_OK(train_run(t->step, phase->items, first_seed + i));
}

DEVICE_TEST(captured_steps_follow_every_change) {
    SCOPED_TRAINER captured = classifier_trainer(NULL);
    SCOPED_TRAINER eager = classifier_trainer("capture=false");
    int64_t replays = 0;
    for (int i = 0; i < FV_LENGTH(phases); i++) {
        run_phase(&captured, &phases[i], 4 * i);
        run_phase(&eager, &phases[i], 4 * i);
        replays += test_on_cuda() ? phases[i].replays : 0;
        EXPECT_THAT(fv_context_count(captured.ctx, FV_COUNT_GRAPH_REPLAYS) == replays, "phase %d",
                    i);
        EXPECT_NEAR(loss_so_far(&captured), loss_so_far(&eager), 1e-6);
        EXPECT_NEAR(train_weight_distance(captured.net, eager.net), 0, 1e-6);
    }
    EXPECT(fv_context_count(eager.ctx, FV_COUNT_GRAPH_REPLAYS) == 0);
}

DEVICE_TEST(many_shapes_and_replaced_weights_give_the_same_steps) {
    SCOPED_TRAINER captured = classifier_trainer(NULL);
    SCOPED_TRAINER eager = classifier_trainer("capture=false");
    for (int i = 0; i < 36; i++) {
        if (i == 32)
            REQUIRE(fv_initialize(captured.net, 1) == FV_OK &&
                    fv_initialize(eager.net, 1) == FV_OK);
        int64_t items = i % 3 == 0 ? 9 : 1 + i / 3 % 6;
        REQUIRE(train_run(captured.step, items, i) == FV_OK &&
                train_run(eager.step, items, i) == FV_OK);
    }
    EXPECT_NEAR(loss_so_far(&captured), loss_so_far(&eager), 1e-6);
    EXPECT_NEAR(train_weight_distance(captured.net, eager.net), 0, 1e-6);
}

DEVICE_TEST(a_step_that_cannot_be_recorded_runs_all_the_same) {
    SCOPED_TRAINER t = classifier_trainer(NULL);
    SCOPED_TRAINER eager = classifier_trainer("capture=false");
    FV_SCOPED fv_context *cpu = fv_context_new("device=cpu");
    REQUIRE_OK(fv_to(t.net, cpu)); /* so that every step copies between devices */
    fv_fail(FV_ERROR_IO, "the caller's own");
    for (int i = 0; i < 4; i++)
        REQUIRE(train_run(t.step, 8, i) == FV_OK && train_run(eager.step, 8, i) == FV_OK);
    EXPECT(fv_error_code() == FV_ERROR_IO);
    EXPECT(fv_context_count(t.ctx, FV_COUNT_GRAPH_REPLAYS) == 0);
    EXPECT_NEAR(loss_so_far(&t), loss_so_far(&eager), 1e-5);
    EXPECT_NEAR(train_weight_distance(t.net, eager.net), 0, 1e-5);
}

DEVICE_TEST(several_inputs_come_from_the_host_or_the_device_and_stay_unchanged) {
    SCOPED_TRAINER t =
        trainer_of(test_context(NULL),
                   FV_NETWORK("inputs=[a, b]", fv_activation(FV_RELU, "name=positive, from=a"),
                              fv_add("from=[positive, b]"), fv_dense(1, 1, "bias=false")),
                   fv_mse_loss(NULL));
    FV_SCOPED fv_tensor *on_host = TENSOR(FV_F32, FV_SHAPE(2, 1), -1, 2);
    FV_SCOPED fv_tensor *a = fv_tensor_to(t.ctx, on_host, FV_F32);
    FV_SCOPED fv_tensor *b = TENSOR(FV_F64, FV_SHAPE(2, 1), 1, -3);
    FV_SCOPED fv_tensor *target = TENSOR(FV_F32, FV_SHAPE(2, 1), 1.5, -1.5);
    REQUIRE_OK(fv_optimizer_set(t.optimizer, "lr=0.1, betas=[0.5, 0.999], weight_decay=0"));
    for (int i = 0; i < 150; i++) REQUIRE_OK(fv_step_run(t.step, FV_TENSORS(a, b, target)));
    EXPECT_VALUES(train_weight(t.net, "2.weight"), 1e-3, 1.5);
    EXPECT_VALUES(a, 0, -1, 2);
}

DEVICE_TEST(a_bad_label_leaves_the_last_good_weights) {
    SCOPED_TRAINER t = classifier_trainer(NULL);
    SCOPED_TRAINER good = classifier_trainer(NULL);
    for (int i = 0; i < 3; i++)
        REQUIRE(train_run(t.step, 2, i) == FV_OK && train_run(good.step, 2, i) == FV_OK);
    FV_SCOPED fv_tensor *x = train_inputs(2, 9);
    FV_SCOPED fv_tensor *labels = TENSOR(FV_I64, FV_SHAPE(2), 0, 3);
    double loss;
    if (test_on_gpu()) {
        EXPECT_OK(fv_step_run(t.step, FV_TENSORS(x, labels)));
        EXPECT_OK(train_run(t.step, 2, 10));
        EXPECT_FAILS(fv_step_loss(t.step, &loss), FV_ERROR_VALUE, "label 3");
    } else {
        EXPECT_FAILS(fv_step_run(t.step, FV_TENSORS(x, labels)), FV_ERROR_VALUE, "label 3");
        EXPECT_OK(fv_step_loss(t.step, &loss));
    }
    EXPECT_NEAR(train_weight_distance(t.net, good.net), 0, 1e-6);

    EXPECT_OK(fv_step_loss(good.step, &loss));
    REQUIRE(train_run(t.step, 2, 3) == FV_OK && train_run(good.step, 2, 3) == FV_OK);
    EXPECT_NEAR(loss_so_far(&t), loss_so_far(&good), 1e-6);
    EXPECT_NEAR(train_weight_distance(t.net, good.net), 0, 1e-6);
}

GPU_TEST(a_bad_label_that_another_call_reported_leaves_the_loss_clean) {
    SCOPED_TRAINER t = classifier_trainer(NULL);
    SCOPED_TRAINER good = classifier_trainer(NULL);
    FV_SCOPED fv_tensor *x = train_inputs(2, 9);
    FV_SCOPED fv_tensor *labels = TENSOR(FV_I64, FV_SHAPE(2), 0, 3);
    REQUIRE_OK(fv_step_run(t.step, FV_TENSORS(x, labels)));
    EXPECT_FAILS(fv_synchronize(t.ctx), FV_ERROR_VALUE, "label 3");
    REQUIRE(train_run(t.step, 2, 3) == FV_OK && train_run(good.step, 2, 3) == FV_OK);
    EXPECT_NEAR(loss_so_far(&t), loss_so_far(&good), 1e-6);
}

GPU_TEST(the_gradient_of_a_reported_label_reaches_no_weight) {
    SCOPED_TRAINER t = classifier_trainer("training=true");
    SCOPED_TRAINER untouched = classifier_trainer(NULL);
    FV_SCOPED fv_result *x = fv_constant_take(train_inputs(2, 9));
    FV_SCOPED fv_result *labels = fv_constant_take(TENSOR(FV_I64, FV_SHAPE(2), 0, 3));
    for (int reads_first = 0; reads_first < 2; reads_first++) {
        FV_SCOPED fv_deltas *deltas = fv_deltas_new();
        FV_SCOPED fv_result *loss =
            fv_eval_take(t.ctx, t.loss, FV_INPUTS(fv_eval(t.ctx, t.net, &x, 1), fv_ref(labels)));
        if (reads_first) EXPECT_FAILS(fv_synchronize(t.ctx), FV_ERROR_VALUE, "label 3");
        REQUIRE_OK(fv_accumulate(loss, deltas, NULL));
        if (reads_first) EXPECT_OK(fv_optimizer_step(t.optimizer, deltas));
        EXPECT_FAILS(fv_synchronize(t.ctx), FV_ERROR_VALUE, "label 3");
        if (!reads_first)
            EXPECT_FAILS(fv_optimizer_step(t.optimizer, deltas), FV_ERROR_STATE, "bad label");
        EXPECT(train_weight_distance(t.net, untouched.net) == 0);
    }
}

DEVICE_TEST(unusable_batches_are_explained) {
    SCOPED_TRAINER t = classifier_trainer(NULL);
    FV_SCOPED fv_tensor *x = train_inputs(2, 0);
    FV_SCOPED fv_tensor *labels = train_labels(x);
    FV_SCOPED fv_tensor *one_label = fv_tensor_narrow(labels, 0, 0, 1);
    EXPECT_FAILS(fv_step_run(t.step, &x, 1), FV_ERROR_ARGUMENT, "and then the target");
    EXPECT_FAILS(fv_step_run(t.step, FV_TENSORS(x, NULL)), FV_ERROR_ARGUMENT, "NULL");
    EXPECT_FAILS(fv_step_run(t.step, FV_TENSORS(x, x, labels)), FV_ERROR_SHAPE, "the loss: ");
    EXPECT_FAILS(fv_step_run(t.step, FV_TENSORS(labels, x)), FV_ERROR_SHAPE, "\"hidden\"");
    EXPECT_FAILS(fv_step_run(t.step, FV_TENSORS(x, one_label)), FV_ERROR_SHAPE, "the loss: ");
    EXPECT_FAILS(train_run(t.step, 0, 0), FV_ERROR_SHAPE, "the batch is empty");
    EXPECT(isnan(loss_so_far(&t)) && !fv_context_training(t.ctx));
    EXPECT_OK(fv_step_run(t.step, FV_TENSORS(x, labels)));
}

DEVICE_TEST(a_step_that_could_train_nothing_is_an_error) {
    SCOPED_TRAINER t = classifier_trainer(NULL);
    FV_SCOPED fv_layer *other = train_classifier();
    FV_SCOPED fv_step *mismatched = fv_step_new(t.ctx, other, t.loss, t.optimizer);
    EXPECT_FAILS(train_run(mismatched, 2, 0), FV_ERROR_STATE, "the optimizer holds none");
    for (int i = 0; i < 3; i++) REQUIRE_OK(train_run(t.step, 2, i));
    REQUIRE_OK(fv_layer_set(t.net, "frozen=true"));
    EXPECT_FAILS(train_run(t.step, 2, 0), FV_ERROR_STATE, "all are frozen");
    REQUIRE_OK(fv_layer_set(t.loss, "reduction=none"));
    EXPECT_FAILS(train_run(t.step, 2, 0), FV_ERROR_SHAPE, "one number, got shape [2]");
    EXPECT_NULL(fv_step_new(NULL, t.net, t.loss, t.optimizer), FV_ERROR_ARGUMENT, "ctx");
}

/* Whichever allocation fails, a step that failed has changed no weight. */
static fv_status step_once(void) {
    SCOPED_TRAINER t =
        trainer_of(fv_context_new("device=cpu"),
                   FV_SEQUENTIAL(fv_dense(1, 1, NULL), fv_dense(1, 1, NULL)), fv_mse_loss(NULL));
    FV_SCOPED fv_tensor *x = fv_tensor_new(FV_F32, FV_SHAPE(1, 1), (float[]){2});
    FV_NEED(t.step && x);
    FV_TRY(fv_optimizer_set(t.optimizer, "amsgrad=true, clip_norm=1"));
    const float *first = fv_tensor_data(train_weight(t.net, "0.weight"));
    FV_NEED(first);
    float before = *first;
    fv_status status = fv_step_run(t.step, FV_TENSORS(x, x));
    return (*first != before) == (status == FV_OK) ? status : FV_ERROR_CHECK;
}

TEST(a_step_survives_each_failed_allocation) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(step_once);
}
