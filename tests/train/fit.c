#include "train/fixtures.h"

#include "core/tensor.h"

#include <math.h>
#include <string.h>

static fv_fit_options options_of(int64_t epochs, int64_t batch, bool shuffle, journal *j) {
    fv_fit_options options;
    fv_fit_defaults(&options, sizeof options);
    options.epochs = epochs;
    options.batch = batch;
    options.shuffle = shuffle;
    options.on_report = j ? note_report : NULL;
    options.user = j;
    return options;
}

/* Returns a new classifier, trained on a new context. */
static fv_layer *fitted(fv_data *data, const fv_fit_options *options) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    fv_layer *net = train_classifier();
    EXPECT_OK(fv_fit(ctx, net, data, options));
    return net;
}

static bool is_report(const fv_fit_report *r, int64_t epoch, int64_t step, bool finished) {
    return r->size == sizeof *r && r->epoch == epoch && r->step == step &&
           r->epoch_finished == finished;
}

DEVICE_TEST(fit_learns) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *net = train_classifier();
    FV_SCOPED fv_data *data = train_data(200, 1);
    FV_SCOPED fv_optimizer *adam = fv_adam(net, "lr=0.05");
    journal j = {0};
    fv_fit_options options = options_of(10, 32, true, &j);
    options.optimizer = adam;
    REQUIRE(fv_fit(ctx, net, data, &options) == FV_OK && j.count == 10);
    EXPECT(j.reports[0].loss > 0.5 && j.reports[9].loss < 0.15);
    EXPECT(j.reports[9].seconds > j.reports[0].seconds);
    EXPECT(fv_context_count(ctx, FV_COUNT_GRAPH_REPLAYS) == (test_on_cuda() ? 70 - 2 : 0));
}

static fv_status run_slice(fv_step *step, fv_data *data, int64_t first, int64_t count) {
    FV_SCOPED fv_tensor *inputs = fv_tensor_narrow(fv_data_tensor(data, 0), 0, first, count);
    FV_SCOPED fv_tensor *labels = fv_tensor_narrow(fv_data_tensor(data, 1), 0, first, count);
    return fv_step_run(step, FV_TENSORS(inputs, labels));
}

DEVICE_TEST(unshuffled_fit_is_steps_in_order_with_a_short_last_batch) {
    FV_SCOPED fv_data *data = train_data(10, 1);
    journal j = {0};
    fv_fit_options options = options_of(2, 4, false, &j);
    options.report_every = 2;
    FV_SCOPED fv_layer *net = fitted(data, &options);
    REQUIRE(j.count == 4 && j.reports[0].step_count == 3);
    EXPECT(is_report(&j.reports[0], 0, 2, false) && is_report(&j.reports[1], 0, 3, true));
    EXPECT(is_report(&j.reports[2], 1, 2, false) && is_report(&j.reports[3], 1, 3, true));

    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *twin = train_classifier();
    FV_SCOPED fv_layer *loss = fv_cross_entropy(NULL);
    FV_SCOPED fv_optimizer *adamw = fv_adamw(twin, NULL);
    FV_SCOPED fv_step *step = fv_step_new(ctx, twin, loss, adamw);
    for (int epoch = 0; epoch < 2; epoch++) {
        double mean;
        for (int first = 0; first < 10; first += 4)
            REQUIRE_OK(run_slice(step, data, first, FV_MIN(4, 10 - first)));
        REQUIRE_OK(fv_step_loss(step, &mean));
        EXPECT_NEAR(j.reports[2 * epoch + 1].loss, mean, 1e-6);
    }
    EXPECT_NEAR(train_weight_distance(net, twin), 0, 1e-6);
}

enum { ITEMS = 12 };

/* With a weight of 0 that stays so, a step's loss is its target squared, which names the item. */
static void find_order(fv_context *ctx, int order[2][ITEMS]) {
    FV_SCOPED fv_tensor *x = fv_tensor_new(FV_F32, FV_SHAPE(ITEMS, 1), NULL);
    FV_SCOPED fv_tensor *y =
        TENSOR(FV_F32, FV_SHAPE(ITEMS, 1), 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11);
    FV_SCOPED fv_data *data = fv_data_new(FV_TENSORS(x, y));
    FV_SCOPED fv_layer *net = fv_dense(1, 1, "bias=false");
    FV_SCOPED fv_layer *loss = fv_mse_loss(NULL);
    journal j = {0};
    fv_fit_options options = options_of(2, 1, true, &j);
    options.loss = loss;
    options.report_every = 1;
    REQUIRE(fv_fit(ctx, net, data, &options) == FV_OK && j.count == 2 * ITEMS);
    for (int i = 0; i < j.count; i++) {
        int step = i % ITEMS;
        double before = step ? j.reports[i - 1].loss * step : 0;
        order[i / ITEMS][step] = (int)sqrt(j.reports[i].loss * (step + 1) - before + 0.5);
    }
}

DEVICE_TEST(each_epoch_is_a_new_permutation_that_depends_on_the_seed_alone) {
    FV_SCOPED fv_context *ctx = test_context("seed=3");
    FV_SCOPED fv_context *cpu = fv_context_new("device=cpu, seed=3");
    FV_SCOPED fv_context *other = test_context("seed=4");
    int order[2][ITEMS] = {0}, on_cpu[2][ITEMS] = {0}, of_other_seed[2][ITEMS] = {0};
    find_order(ctx, order);
    find_order(cpu, on_cpu);
    find_order(other, of_other_seed);
    for (int epoch = 0; epoch < 2; epoch++) {
        unsigned seen = 0;
        for (int i = 0; i < ITEMS; i++) seen |= 1U << (order[epoch][i] & 31);
        EXPECT(seen == (1U << ITEMS) - 1);
    }
    EXPECT(memcmp(order[0], order[1], sizeof order[0]) != 0);
    EXPECT(memcmp(order, on_cpu, sizeof order) == 0);
    EXPECT(memcmp(order, of_other_seed, sizeof order) != 0);
}

DEVICE_TEST(on_report_can_stop_in_mid_epoch) {
    FV_SCOPED fv_data *data = train_data(20, 1);
    FV_SCOPED fv_data *first_eight = train_data(8, 1);
    journal j = {.stop_at = 2};
    fv_fit_options options = options_of(5, 4, false, &j), once = options_of(1, 4, false, NULL);
    options.report_every = 1;
    FV_SCOPED fv_layer *stopped = fitted(data, &options);
    FV_SCOPED fv_layer *twin = fitted(first_eight, &once);
    EXPECT(j.count == 2);
    EXPECT_NEAR(train_weight_distance(stopped, twin), 0, 1e-6);
}

typedef struct feed {
    fv_data *data; /* which it hands out in fours */
    int64_t fails_at, halves_at;
} feed;

static fv_status next_four(void *user, int64_t epoch, int64_t step, fv_tensor **batch) {
    (void)epoch;
    const feed *f = user;
    if (4 * step >= fv_data_size(f->data)) return FV_OK;
    for (int i = 0; i < (step == f->halves_at ? 1 : 2); i++)
        FV_NEED(batch[i] = fv_tensor_narrow(fv_data_tensor(f->data, i), 0, 4 * step, 4));
    return step == f->fails_at ? fv_fail(FV_ERROR_IO, "the sensor is unplugged") : FV_OK;
}

DEVICE_TEST(a_callback_trains_as_the_same_batches_in_memory_do) {
    FV_SCOPED fv_data *in_memory = train_data(12, 1);
    FV_SCOPED fv_data *data = fv_data_from_callback(2, next_four, &(feed){in_memory, -1, -1});
    journal j = {0};
    fv_fit_options options = options_of(2, 32, true, &j), plain = options_of(2, 4, false, NULL);
    FV_SCOPED fv_layer *net = fitted(data, &options);
    FV_SCOPED fv_layer *twin = fitted(in_memory, &plain);
    EXPECT(j.count == 2 && is_report(&j.reports[1], 1, 3, true) && j.reports[1].step_count == -1);
    EXPECT_NEAR(train_weight_distance(net, twin), 0, 1e-6);
}

DEVICE_TEST(a_callbacks_faults_are_placed) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *net = train_classifier();
    FV_SCOPED fv_data *in_memory = train_data(12, 1);
    FV_SCOPED fv_data *nothing = train_data(0, 1);
    feed f = {in_memory, 2, -1};
    FV_SCOPED fv_data *data = fv_data_from_callback(2, next_four, &f);
    EXPECT_FAILS(fv_fit(ctx, net, data, NULL), FV_ERROR_IO,
                 "epoch 1, step 3: the data's callback: the sensor is unplugged");
    f.halves_at = 1;
    EXPECT_FAILS(fv_fit(ctx, net, data, NULL), FV_ERROR_ARGUMENT, "gave 1 of 2 tensors");
    f.data = nothing;
    EXPECT_FAILS(fv_fit(ctx, net, data, NULL), FV_ERROR_ARGUMENT, "before any batch");
}

static fv_status fail_without_a_message(void *user, int64_t epoch, int64_t step,
                                        fv_tensor **batch) {
    (void)user, (void)epoch, (void)step, (void)batch;
    return FV_ERROR_IO;
}

TEST(an_earlier_error_is_not_blamed_on_the_callback) {
    FV_SCOPED fv_layer *net = train_classifier();
    FV_SCOPED fv_data *in_memory = train_data(12, 1);
    FV_SCOPED fv_data *silent = fv_data_from_callback(2, fail_without_a_message, NULL);
    FV_SCOPED fv_data *halved = fv_data_from_callback(2, next_four, &(feed){in_memory, -1, 1});
    fv_fail(FV_ERROR_IO, "long ago");
    EXPECT(fv_fit(NULL, net, silent, NULL) == FV_ERROR_IO);
    EXPECT(strcmp(fv_error(), "epoch 1, step 1: the data's callback failed") == 0);
    fv_fail(FV_ERROR_IO, "long ago");
    EXPECT(fv_fit(NULL, net, halved, NULL) == FV_ERROR_ARGUMENT && !strstr(fv_error(), "long ago"));
}

/* The logits are 0 and 0.1, so the loss of label 0 is log(1 + exp(0.1)). */
DEVICE_TEST(the_default_loss_keeps_the_digits_of_an_f64_network) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *net = FV_NETWORK("precision=f64", fv_dense(1, 2, "bias=false"));
    REQUIRE_OK(fv_tensor_write(train_weight(net, "0.weight"), FV_F64, (double[]){0, 0.1}, 2));
    FV_SCOPED fv_tensor *input = TENSOR(FV_F64, FV_SHAPE(1, 1), 1);
    FV_SCOPED fv_tensor *label = TENSOR(FV_I64, FV_SHAPE(1), 0);
    FV_SCOPED fv_data *data = fv_data_new(FV_TENSORS(input, label));
    journal j = {0};
    fv_fit_options options = options_of(1, 1, false, &j);
    REQUIRE_OK(fv_fit(ctx, net, data, &options));
    EXPECT_NEAR(j.reports[0].loss, log(1 + exp(0.1)), 1e-14);
}

DEVICE_TEST(a_bad_label_is_placed_and_leaves_the_last_good_weights) {
    FV_SCOPED fv_data *data = train_data(20, 1);
    FV_SCOPED fv_data *good = train_data(12, 1);
    FV_SCOPED fv_tensor *label = fv_tensor_narrow(fv_data_tensor(data, 1), 0, 13, 1);
    REQUIRE_OK(fv_tensor_write(label, FV_I64, (int64_t[]){7}, 1));
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *net = train_classifier();
    fv_fit_options options = options_of(2, 4, false, NULL), once = options_of(1, 4, false, NULL);
    EXPECT_FAILS(fv_fit(ctx, net, data, &options), FV_ERROR_VALUE,
                 test_on_gpu() ? "epoch 1, one of steps 1 to 5: " : "epoch 1, step 4: ");
    EXPECT(strstr(fv_error(), "label 7"));
    FV_SCOPED fv_layer *twin = fitted(good, &once);
    EXPECT_NEAR(train_weight_distance(net, twin), 0, 1e-6);

    /* It comes before a later failure, and is not left behind on the device. */
    FV_SCOPED fv_data *fed = fv_data_from_callback(2, next_four, &(feed){data, 4, -1});
    EXPECT_FAILS(fv_fit(ctx, net, fed, NULL), FV_ERROR_VALUE, "label 7");
    EXPECT_OK(fv_synchronize(ctx));
}

DEVICE_TEST(without_a_context_it_trains_where_the_weights_are) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_data *data = train_data(20, 1);
    FV_SCOPED fv_layer *net = train_classifier();
    FV_SCOPED fv_layer *untrained = train_classifier();
    REQUIRE(fv_to(net, ctx) == FV_OK && fv_fit(NULL, net, data, NULL) == FV_OK);
    EXPECT(strcmp(fv_tensor_device(train_weight(net, "head.bias")), fv_context_device(ctx)) == 0);
    EXPECT_NEAR(train_weight_distance(net, untrained), 0.001, 1e-4); /* one step of AdamW */
}

TEST(bad_options_and_empty_data_are_explained) {
    FV_SCOPED fv_layer *net = train_classifier();
    FV_SCOPED fv_data *data = train_data(4, 1);
    FV_SCOPED fv_data *nothing = train_data(0, 1);
    EXPECT_FAILS(fv_fit(NULL, net, nothing, NULL), FV_ERROR_SHAPE, "no items");
    EXPECT_FAILS(fv_fit(NULL, net, NULL, NULL), FV_ERROR_ARGUMENT, "data");
    fv_fit_options options = {.epochs = 1, .batch = 1};
    EXPECT_FAILS(fv_fit(NULL, net, data, &options), FV_ERROR_ARGUMENT, "fv_fit_defaults");
    options = options_of(-1, 1, true, NULL);
    EXPECT_FAILS(fv_fit(NULL, net, data, &options), FV_ERROR_OPTION, "epochs must be");
    options = options_of(1, 0, true, NULL);
    EXPECT_FAILS(fv_fit(NULL, net, data, &options), FV_ERROR_OPTION, "batch must be at least 1");
    options.batch = INT64_MAX;
    EXPECT_OK(fv_fit(NULL, net, data, &options));
    options.report_every = -1;
    EXPECT_FAILS(fv_fit(NULL, net, data, &options), FV_ERROR_OPTION, "report_every must be");
}

TEST(options_of_earlier_and_later_versions_work) {
    FV_SCOPED fv_layer *net = train_classifier();
    FV_SCOPED fv_data *data = train_data(4, 1);
    journal j = {0};
    fv_fit_options earlier = options_of(1, 1, true, &j);
    fv_fit_defaults(&earlier, offsetof(fv_fit_options, on_report));
    EXPECT(earlier.on_report == note_report && earlier.batch == 32);
    EXPECT(fv_fit(NULL, net, data, &earlier) == FV_OK && j.count == 0);

    struct {
        fv_fit_options known;
        int64_t added;
    } later = {.added = 1};
    fv_fit_defaults((fv_fit_options *)&later, sizeof later);
    EXPECT_OK(fv_fit(NULL, net, data, &later.known));
    later.added = 1;
    EXPECT_FAILS(fv_fit(NULL, net, data, &later.known), FV_ERROR_OPTION, "does not know");
}

static fv_status fit_twice_over(void) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu");
    FV_SCOPED fv_layer *net = fv_dense(1, 2, NULL);
    FV_SCOPED fv_tensor *x = fv_tensor_new(FV_F32, FV_SHAPE(3, 1), NULL);
    FV_SCOPED fv_tensor *labels = fv_tensor_new(FV_U8, FV_SHAPE(3), NULL);
    FV_SCOPED fv_data *data = fv_data_new(FV_TENSORS(x, labels));
    FV_NEED(ctx);
    fv_fit_options options = options_of(2, 2, true, NULL);
    return fv_fit(ctx, net, data, &options);
}

TEST(fit_survives_each_failed_allocation) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(fit_twice_over);
}

TEST(a_loss_or_optimizer_that_could_not_be_made_is_not_replaced_by_the_default) {
    FV_SCOPED fv_layer *net = train_classifier();
    FV_SCOPED fv_data *data = train_data(4, 0);
    fv_fit_options options;
    fv_fit_defaults(&options, sizeof options);
    fv_unref(options.optimizer); /* a caller may release whatever is there */
    options.optimizer = fv_sgd(net, "lr=typo");
    EXPECT(fv_fit(NULL, net, data, &options) == FV_ERROR_OPTION && strstr(fv_error(), "typo"));
    fv_fit_defaults(&options, sizeof options);
    options.loss = fv_mse_loss("reduction=men");
    EXPECT(fv_fit(NULL, net, data, &options) == FV_ERROR_OPTION && strstr(fv_error(), "men"));
    fv_fit_defaults(&options, sizeof options);
    EXPECT_OK(fv_fit(NULL, net, data, &options));
}

DEVICE_TEST(drop_last_spares_batch_norm_a_batch_of_one) {
    SCOPED_TRAINER t =
        trainer_of(test_context(NULL), fv_batch_norm(TRAIN_FEATURES, NULL), fv_cross_entropy(NULL));
    FV_SCOPED fv_data *data = train_data(5, 0);
    fv_fit_options options = trainer_options(&t, 3, 2);
    EXPECT_FAILS(fv_fit(t.ctx, t.net, data, &options), FV_ERROR_SHAPE,
                 "step 3: the last batch has only 1 of 2 items (drop_last leaves it out)");
    options.drop_last = true;
    REQUIRE_OK(fv_fit(t.ctx, t.net, data, &options));
    EXPECT(train_number(t.optimizer, "step") == 2 + 3 * 2);
    options.batch = 6;
    EXPECT_FAILS(fv_fit(t.ctx, t.net, data, &options), FV_ERROR_OPTION, "leaves no batch of 6");
}

static fv_result *constant_loss(fv_context *ctx, fv_result *const *inputs, int count, void *user) {
    (void)count, (void)user;
    return fv_maths_mean(ctx, fv_detach(inputs[0]), NULL);
}

TEST(a_run_that_could_learn_nothing_is_refused) {
    SCOPED_TRAINER t = trainer_of(test_context(NULL), train_classifier(),
                                  fv_custom_loss(constant_loss, NULL, NULL));
    FV_SCOPED fv_data *data = train_data(4, 0);
    fv_fit_options options = trainer_options(&t, 1, 2);
    EXPECT_FAILS(fv_fit(t.ctx, t.net, data, &options), FV_ERROR_STATE,
                 "the loss sends no gradient");
    REQUIRE_OK(fv_optimizer_set(t.optimizer, "schedule={type=one_cycle, warmup_steps=2}"));
    EXPECT_FAILS(fv_fit(t.ctx, t.net, data, &options), FV_ERROR_OPTION,
                 "2 warm-up steps, but the run ends after 2");
}

typedef struct editor {
    fv_tensor *inputs;
    float *lent;
} editor;

static bool flip_first_input(const fv_fit_report *report, void *user) {
    const editor *e = user;
    float value = (float)report->step - 3;
    FV_SCOPED fv_tensor *row = fv_tensor_narrow(e->inputs, 0, 0, 1),
                        *first = fv_tensor_narrow(row, 1, 0, 1);
    if (e->lent)
        e->lent[0] = value;
    else
        EXPECT_OK(fv_tensor_write(first, FV_F32, &value, 1));
    return true;
}

/* Returns the network, trained on data that on_report keeps changing. */
static fv_layer *fit_on_edited_data(const char *device, int64_t features, bool is_lent) {
    enum { ITEMS = 10 };
    fv_shape shape = FV_SHAPE(ITEMS, features);
    FV_SCOPED fv_tensor *noise = test_noise(FV_F32, shape, 1);
    FV_SCOPED fv_tensor *inputs =
        is_lent ? fv_tensor_wrap(FV_F32, shape, NULL, fv_address(noise), NULL, NULL)
                : fv_ref(noise);
    FV_SCOPED fv_tensor *labels = TENSOR(FV_U8, FV_SHAPE(ITEMS), 0, 1, 2, 0, 1, 2, 2, 1, 0, 1);
    FV_SCOPED fv_data *data = fv_data_new(FV_TENSORS(inputs, labels));
    fv_layer *net = FV_SEQUENTIAL(fv_layer_new("slice", "dim=1, stop=4"), fv_dense(4, 3, NULL));
    SCOPED_TRAINER t = trainer_of(fv_context_new(device), fv_ref(net), fv_cross_entropy(NULL));
    fv_fit_options options = trainer_options(&t, 3, 4);
    options.report_every = 1;
    options.on_report = flip_first_input;
    options.user = &(editor){inputs, is_lent ? fv_address(noise) : NULL};
    EXPECT_OK(fv_fit(t.ctx, net, data, &options));
    return net;
}

/* Small data stays on the GPU unless it is lent, and large batches go by a second queue. */
GPU_TEST(a_gpu_gets_the_batches_that_the_cpu_does_however_they_travel) {
    for (int way = 0; way < 4; way++) {
        int64_t features = way < 2 ? 4 : 1 << 17;
        FV_SCOPED fv_layer *on_cpu = fit_on_edited_data("device=cpu", features, way % 2);
        FV_SCOPED fv_layer *on_gpu = fit_on_edited_data("device=cuda", features, way % 2);
        EXPECT_NEAR(train_weight_distance(on_cpu, on_gpu), 0, 1e-5);
    }
}
