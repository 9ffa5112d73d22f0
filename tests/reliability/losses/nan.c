#include "core/pass.h"
#include "train/fixtures.h"

enum { ITEMS = 48, BAD_ITEM = 4 * 6 + 1 }; /* in the seventh batch */

static fv_data *data_with_a_nan(void) {
    FV_SCOPED fv_tensor *inputs = train_inputs(ITEMS, 1), *labels = train_labels(inputs);
    FV_SCOPED fv_tensor *item = fv_tensor_narrow(inputs, 0, BAD_ITEM, 1);
    EXPECT_OK(fv_tensor_write(item, FV_F64, (double[]){0, NAN, 0, 0}, TRAIN_FEATURES));
    return fv_data_new(FV_TENSORS(inputs, labels));
}

DEVICE_TEST(a_nan_loss_names_its_step_and_leaves_the_checkpoint_before_it) {
    static const struct {
        int64_t accumulate, checkpoint_every, steps_kept;
        const char *optimizer, *message;
    } cases[] = {{1, 0, 0, NULL, "epoch 1, step 7: the loss is not finite"},
                 {1, 1, 6, NULL, "step 7: the loss"},
                 {1, 4, 4, "loss_scaling=true", "step 7: the loss"},
                 {2, 2, 2, NULL, "step 4: the loss"}};
    FV_SCOPED fv_data *data = data_with_a_nan();
    for (int i = 0; i < FV_LENGTH(cases); i++) {
        SCOPED_TRAINER t = trainer_with(test_context(NULL), train_classifier(),
                                        fv_cross_entropy(NULL), "adamw", cases[i].optimizer);
        fv_fit_options options = trainer_options(&t, 2, 4);
        options.shuffle = false;
        options.accumulate = cases[i].accumulate;
        options.checkpoint = test_path("run.safetensors");
        options.checkpoint_every = cases[i].checkpoint_every;
        REQUIRE_OK(fv_checkpoint_save(t.ctx, t.net, t.optimizer, options.checkpoint));
        EXPECT_FAILS(fv_fit(t.ctx, t.net, data, &options), FV_ERROR_NOT_FINITE, cases[i].message);
        EXPECT_OK(fv_checkpoint_load(t.ctx, t.net, t.optimizer, options.checkpoint));
        EXPECT(train_number(t.optimizer, "step") == (double)cases[i].steps_kept);
        EXPECT_OK(fv_checkpoint_save(t.ctx, t.net, t.optimizer, options.checkpoint)); /* finite */
    }
}

DEVICE_TEST(find_nan_stops_before_the_update) {
    FV_SCOPED fv_data *data = data_with_a_nan();
    SCOPED_TRAINER t = classifier_trainer("find_nan=true");
    fv_fit_options options = trainer_options(&t, 1, 4);
    options.shuffle = false;
    EXPECT_FAILS(fv_fit(t.ctx, t.net, data, &options), FV_ERROR_NOT_FINITE,
                 "step 7: layer \"hidden\" (dense): its input 0 has a NaN");
    EXPECT(train_number(t.optimizer, "step") == 6);
    EXPECT_OK(train_run(t.step, 4, 1));
}

/* Takes the layer, which gets [0, 100]. */
static fv_status watched_pass(fv_layer *middle) {
    FV_SCOPED fv_context *ctx = test_context("training=true, find_nan=true");
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_SCOPED fv_tensor *ones = FLOATS(FV_SHAPE(2, 1), 1, 1);
    fv_layer *net = FV_SEQUENTIAL(scaling_layer(1, NULL), fv_network("name=block", &middle, 1),
                                  fv_activation(FV_SIGMOID, NULL));
    FV_SCOPED fv_result *y = APPLY(ctx, net, fv_constant_take(FLOATS(FV_SHAPE(2, 1), 0, 100)));
    return fv_accumulate(y, deltas, ones);
}

DEVICE_TEST(find_nan_names_the_first_layer_at_fault_in_either_direction) {
    EXPECT_FAILS(watched_pass(fv_formula("sqrt(x - 1)", "name=f")), FV_ERROR_NOT_FINITE,
                 "layer \"block.f\" (formula): it made a NaN");
    EXPECT_FAILS(watched_pass(fv_formula("exp(x)", "name=f")), FV_ERROR_NOT_FINITE,
                 "layer \"block.f\" (formula): it made an infinity");
    EXPECT_FAILS(watched_pass(fv_formula("sqrt(x)", "name=f")), FV_ERROR_NOT_FINITE,
                 "layer \"block.f\": it made an infinity in the gradient of an input");
    EXPECT_FAILS(watched_pass(scaling_layer(NAN, "name=f")), FV_ERROR_NOT_FINITE,
                 "layer \"block.f\" (dense): its \"weight\" has a NaN");
    EXPECT_OK(watched_pass(fv_formula("x - exp(1000)", NULL))); /* as a mask does */
}

static bool after_three_steps(void *asked) {
    return ++*(int *)asked == 3;
}

DEVICE_TEST(an_interrupted_fit_goes_on_from_its_checkpoint) {
    static const char *const optimizers[] = {"adamw", "lbfgs"};
    FV_SCOPED fv_data *data = train_data(20, 1);
    for (int i = 0; i < FV_LENGTH(optimizers); i++) {
        SCOPED_TRAINER whole = trainer_with(test_context("deterministic=true"), train_classifier(),
                                            fv_cross_entropy(NULL), optimizers[i], NULL);
        SCOPED_TRAINER broken = trainer_with(test_context("deterministic=true"), train_classifier(),
                                             fv_cross_entropy(NULL), optimizers[i], NULL);
        fv_fit_options plain = trainer_options(&whole, 1, 4),
                       options = trainer_options(&broken, 1, 4);
        int asked = 0;
        options.is_interrupted = after_three_steps;
        options.user = &asked;
        options.interrupt_checkpoint = test_path("run.safetensors");
        EXPECT_FAILS(fv_fit(broken.ctx, broken.net, data, &options), FV_ERROR_INTERRUPTED,
                     "before epoch 1, step 4");
        options.resume = options.interrupt_checkpoint;
        EXPECT_OK(fv_fit(broken.ctx, broken.net, data, &options));
        EXPECT_OK(fv_fit(whole.ctx, whole.net, data, &plain));
        EXPECT(train_weight_distance(whole.net, broken.net) == 0);
    }
}
