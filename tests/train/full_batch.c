/* L-BFGS and QQN in fv_fit. SciPy's figures are taken as in minimize.c. */
#include "train/fixtures.h"

#include <math.h>

static trainer searcher_with(fv_layer *net, fv_layer *loss, const char *type, const char *options) {
    trainer t = {test_context(NULL), net, loss, .optimizer = fv_optimizer_new(net, type, options)};
    if (t.ctx) fv_to(net, t.ctx);
    return t;
}

static fv_status fit(const trainer *t, fv_data *data, int64_t epochs, int64_t batch) {
    fv_fit_options options = trainer_options(t, epochs, batch);
    return fv_fit(t->ctx, t->net, data, &options);
}

static fv_data *logistic_data(void) {
    enum { ITEMS = 200, FEATURES = 8 };
    double x[ITEMS][FEATURES], y[ITEMS];
    for (int i = 0; i < ITEMS; i++) {
        double score = sin(3 * i);
        for (int j = 0; j < FEATURES; j++) {
            x[i][j] = sin(0.7 * i * (j + 1) + j) * (1 + j);
            score += x[i][j] * (j % 2 ? -1 : 1) / (1 + j);
        }
        y[i] = score > 0;
    }
    FV_SCOPED fv_tensor *inputs = fv_tensor_new(FV_F64, FV_SHAPE(ITEMS, FEATURES), x);
    FV_SCOPED fv_tensor *targets = fv_tensor_new(FV_F64, FV_SHAPE(ITEMS, 1), y);
    return fv_data_new(FV_TENSORS(inputs, targets));
}

/* From zeros, with a penalty of 0.005 |w|^2 and the last batch short. */
static trainer logistic_regression(const char *type, const char *more_options) {
    trainer t =
        searcher_with(fv_dense(8, 1, "precision=f64"), fv_bce_with_logits("precision=f64"), type,
                      "weight_decay=0.01, decay_norms_and_biases=false, tolerance_change=0");
    FV_SCOPED fv_data *data = logistic_data();
    EXPECT_OK(fv_optimizer_set(t.optimizer, more_options));
    EXPECT_OK(fv_tensor_write(train_weight(t.net, "weight"), FV_F64, (double[8]){0}, 8));
    EXPECT_OK(fv_tensor_write(train_weight(t.net, "bias"), FV_F64, (double[1]){0}, 1));
    EXPECT_OK(fit(&t, data, 10, 64));
    return t;
}

/* SciPy's optimum is 0.5439412608777249, and it is within 1e-10 of that after 37 evaluations. */
DEVICE_TEST(logistic_regression_takes_about_as_many_evaluations_as_scipy) {
    SCOPED_TRAINER t = logistic_regression("lbfgs", "target=0.5439412609777249");
    EXPECT(fv_optimizer_stop_reason(t.optimizer) == FV_STOP_TARGET);
    EXPECT(train_number(t.optimizer, "evaluations") <= 1.2 * 37);
    EXPECT_VALUES(train_weight(t.net, "weight"), 1e-4, 1.25790525, -0.68530435, 0.5537203,
                  -0.39296959, 0.29619284, -0.26744994, 0.21865565, -0.17777702);
}

DEVICE_TEST(bounded_weights_reach_scipys_optimum) {
    for (int i = 0; i < 2; i++) {
        SCOPED_TRAINER t =
            logistic_regression(i ? "qqn" : "lbfgs", "groups=[{match=weight, lower=0, upper=0.5}]");
        EXPECT_NEAR(train_number(t.optimizer, "loss"), 0.6504256236904261, 1e-12);
        EXPECT_VALUES(train_weight(t.net, "weight"), 1e-5, 0.26122984, 0, 0.14450172, 0, 0.05577183,
                      0, 0.06331922, 0);
        EXPECT_VALUES(train_weight(t.net, "bias"), 1e-5, -0.36987593);
    }
}

static trainer classifier_searcher(const char *loss_options, const char *options) {
    return searcher_with(train_classifier(), fv_cross_entropy(loss_options), "lbfgs", options);
}

DEVICE_TEST(the_size_of_the_batches_changes_only_the_rounding) {
    FV_SCOPED fv_data *data = train_data(50, 1);
    for (int sums = 0; sums < 2; sums++) {
        const char *loss = sums ? "reduction=sum" : NULL;
        SCOPED_TRAINER whole = classifier_searcher(loss, "max_iter=4"),
                       parts = classifier_searcher(loss, "max_iter=4");
        REQUIRE(fit(&whole, data, 1, 50) == FV_OK && fit(&parts, data, 1, 16) == FV_OK);
        EXPECT(train_weight_distance(whole.net, parts.net) < 1e-4);
        double score;
        REQUIRE_OK(fv_score(parts.ctx, parts.net, parts.loss, data, 50, &score, NULL));
        EXPECT_NEAR(train_number(parts.optimizer, "loss"), sums ? 50 * score : score, 1e-5);
        EXPECT(score < 0.5);
    }
}

static trainer noisy_searcher(const char *options) {
    return searcher_with(FV_SEQUENTIAL(fv_batch_norm(TRAIN_FEATURES, "name=norm"),
                                       fv_dropout(0.2, NULL),
                                       fv_dense(TRAIN_FEATURES, TRAIN_CLASSES, NULL)),
                         fv_cross_entropy(NULL), "lbfgs", options);
}

/* With new masks or new batches at each evaluation, no gradient would ever be this small. */
DEVICE_TEST(dropout_and_shuffled_batch_norm_still_make_one_function) {
    FV_SCOPED fv_data *data = train_data(48, 1);
    SCOPED_TRAINER t = noisy_searcher("weight_decay=0.05, tolerance_grad=1e-3");
    REQUIRE_OK(fit(&t, data, 5, 16));
    EXPECT(fv_optimizer_stop_reason(t.optimizer) == FV_STOP_GRADIENT);
}

DEVICE_TEST(running_statistics_move_once_an_iteration_however_many_probes_it_takes) {
    FV_SCOPED fv_tensor *inputs =
        TENSOR(FV_F32, FV_SHAPE(3, 4), 0, 1, 2, 3, 3, 0, 1, 1, 0, 5, 6, 8);
    FV_SCOPED fv_tensor *labels = TENSOR(FV_I64, FV_SHAPE(3), 0, 1, 2);
    FV_SCOPED fv_data *data = fv_data_new(FV_TENSORS(inputs, labels));
    SCOPED_TRAINER t = noisy_searcher("max_iter=3, c2=0.01, weight_decay=0.1");
    REQUIRE_OK(fit(&t, data, 1, 3));
    EXPECT(train_number(t.optimizer, "evaluations") > 6);
    double share = 1 - pow(0.9, 3);
    EXPECT_VALUES(train_weight(t.net, "norm.running_mean"), 1e-6, share, 2 * share, 3 * share,
                  4 * share);
}

DEVICE_TEST(reports_count_iterations_and_early_stopping_keeps_the_best_epoch) {
    FV_SCOPED fv_data *data = train_data(12, 1), *validation = train_data(60, 2);
    SCOPED_TRAINER t = classifier_searcher(NULL, "max_iter=2");
    journal j = {0};
    fv_fit_options options = trainer_options(&t, 15, 64);
    options.on_report = note_report;
    options.user = &j;
    options.report_every = 1;
    options.validation = validation;
    options.patience = 2;
    REQUIRE_OK(fv_fit(t.ctx, t.net, data, &options));
    for (int i = 0; i < j.count; i++) {
        const fv_fit_report *r = &j.reports[i];
        EXPECT(r->epoch == i / 2 && r->step == i % 2 + 1 && r->step_count == 2 && isnan(r->lr));
        EXPECT(r->epoch_finished == i % 2 && (i == 0 || r->loss < r[-1].loss));
    }
    int64_t best = j.reports[j.count - 1].best_epoch;
    REQUIRE(j.count == 2 * (best + 3));
    double score;
    REQUIRE_OK(fv_score(t.ctx, t.net, t.loss, validation, 64, &score, NULL));
    EXPECT_NEAR(score, j.reports[2 * best + 1].validation_loss, 1e-6);
}

static bool freeze_and_bound(const fv_fit_report *report, void *user) {
    const trainer *t = user;
    if (report->epoch == 0) return fv_freeze(t->net, "hidden") == FV_OK;
    if (report->epoch == 1)
        return fv_tensor_write(train_weight(t->net, "hidden.bias"), FV_F64, (double[8]){0}, 8) ==
               FV_OK;
    return report->epoch > 2 || fv_optimizer_set(t->optimizer, "lower=0.25, upper=0.25") == FV_OK;
}

DEVICE_TEST(what_a_report_changes_is_taken_up) {
    FV_SCOPED fv_data *data = train_data(20, 1);
    SCOPED_TRAINER t = classifier_searcher(NULL, "max_iter=2");
    fv_fit_options options = trainer_options(&t, 9, 20);
    options.on_report = freeze_and_bound;
    options.user = &t;
    REQUIRE_OK(fv_fit(t.ctx, t.net, data, &options));
    EXPECT_VALUES(train_weight(t.net, "hidden.bias"), 0, 0, 0, 0, 0, 0, 0, 0, 0);
    EXPECT_VALUES(train_weight(t.net, "head.bias"), 0, 0.25, 0.25, 0.25);
    EXPECT_NEAR(train_number(t.optimizer, "loss"), log(3), 1e-6);
}

DEVICE_TEST(a_resumed_search_goes_on_as_if_it_had_never_stopped) {
    FV_SCOPED fv_data *data = train_data(40, 1);
    static const char *const settings[] = {"max_iter=4, history_size=3",
                                           "max_iter=4, lower=-0.5, upper=0.9"};
    for (int i = 0; i < 2; i++) {
        SCOPED_TRAINER whole = noisy_searcher(settings[i]), first = noisy_searcher(settings[i]),
                       second = noisy_searcher(settings[i]);
        REQUIRE_OK(fit(&whole, data, 3, 16));
        fv_fit_options options = trainer_options(&first, 3, 16);
        options.checkpoint = test_path("run.safetensors");
        options.on_report = note_report;
        options.user = &(journal){.stop_at = 6};
        options.report_every = 1;
        REQUIRE_OK(fv_fit(first.ctx, first.net, data, &options));
        EXPECT(train_weight_distance(whole.net, first.net) > 0.01);
        options = trainer_options(&second, 3, 16);
        options.resume = test_path("run.safetensors");
        REQUIRE_OK(fv_fit(second.ctx, second.net, data, &options));
        EXPECT(train_weight_distance(whole.net, second.net) <= (test_on_gpu() ? 1e-3 : 0));
        EXPECT(train_number(second.optimizer, "step") == 12);
    }
}

/* Fails unless it is asked for the first epoch, and gives a bad label from the `*good`th pass
 * on. */
static fv_status next_batch(void *good, int64_t epoch, int64_t step, fv_tensor **batch) {
    if (epoch != 0) return fv_fail(FV_ERROR_STATE, "asked for another epoch");
    *(int *)good -= step == 1;
    if (step == 1) return FV_OK;
    batch[0] = train_inputs(2, 1);
    batch[1] = TENSOR(FV_I64, FV_SHAPE(2), 0, *(int *)good > 0 ? 1 : 7);
    return FV_OK;
}

DEVICE_TEST(a_bad_label_in_a_callbacks_data_leaves_the_weights_of_the_best_evaluation) {
    int good = 4;
    FV_SCOPED fv_data *data = fv_data_from_callback(2, next_batch, &good);
    SCOPED_TRAINER failed = classifier_searcher(NULL, "max_iter=1"),
                   cut = classifier_searcher(NULL, "max_eval=4");
    EXPECT_FAILS(fit(&failed, data, 9, 2), FV_ERROR_VALUE, "label");
    good = 4;
    REQUIRE_OK(fit(&cut, data, 1, 2));
    EXPECT(train_weight_distance(failed.net, cut.net) < 1e-6);
}

TEST(accumulating_is_refused_before_training) {
    FV_SCOPED fv_data *data = train_data(8, 1);
    SCOPED_TRAINER t = classifier_searcher(NULL, NULL);
    fv_fit_options options = trainer_options(&t, 1, 4);
    options.accumulate = 2;
    EXPECT_FAILS(fv_fit(t.ctx, t.net, data, &options), FV_ERROR_OPTION,
                 "accumulate does not apply to lbfgs");
}

static fv_status fit_a_little(void) {
    SCOPED_TRAINER t =
        searcher_with(fv_batch_norm(1, NULL), fv_mse_loss(NULL), "lbfgs", "max_eval=2");
    FV_SCOPED fv_tensor *x = fv_tensor_new(FV_F32, FV_SHAPE(2, 1), (float[]){1, 4});
    FV_SCOPED fv_data *data = x ? fv_data_new(FV_TENSORS(x, x)) : NULL;
    FV_NEED(t.ctx && t.loss && t.optimizer && data);
    return fit(&t, data, 1, 2);
}

TEST(fitting_survives_allocation_failures) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(fit_a_little);
}
