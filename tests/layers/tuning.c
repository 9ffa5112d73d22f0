/* Freezing by name, clones, blends, new heads and cuts. */
#include "core/pass.h"
#include "io/files.h"
#include "layers/build.h"
#include "layers/tree.h"
#include "train/fixtures.h"

static fv_tensor *value_of(fv_layer *layer, const char *name) {
    return fv_parameter_tensor(fv_layer_parameter(layer, name));
}

static fv_layer *with_norm(void) {
    return FV_SEQUENTIAL(
        FV_NETWORK("name=body", fv_dense(4, 4, "name=fc"), fv_batch_norm(4, "name=bn")),
        fv_dense(4, 3, "name=head"));
}

/* A digit for each parameter, in order: whether it is trainable. */
static void expect_trainable(fv_layer *layer, const char *expected) {
    FV_SCOPED fv_dict *all = fv_layer_parameters(layer);
    char digits[32] = "";
    for (int64_t i = 0; i < fv_dict_count(all); i++)
        digits[i] =
            fv_parameter_trainable(fv_dict_parameter(all, fv_dict_name(all, i))) ? '1' : '0';
    EXPECT_TEXT(digits, expected);
}

static void expect_output(fv_layer *layer, double input, double expected) {
    FV_SCOPED fv_result *y = APPLY(NULL, fv_ref(layer), fv_constant_take(VECTOR(input)));
    EXPECT_VALUES(fv_result_tensor(y), 0, expected);
}

static fv_step *step_for(fv_context *ctx, fv_layer *network) {
    FV_SCOPED fv_layer *loss = fv_cross_entropy(NULL);
    FV_SCOPED fv_optimizer *adam = fv_adam(network, "lr=0.01");
    return fv_step_new(ctx, network, loss, adam);
}

/* Three, so that a GPU records and replays. */
static void train_a_little(fv_step *step) {
    for (int i = 0; i < 3; i++) EXPECT_OK(train_run(step, 8, i));
}

TEST(layers_and_single_parameters_are_frozen_by_pattern) {
    FV_SCOPED fv_layer *network = with_norm();
    EXPECT_OK(fv_freeze(network, "*.bias"));
    expect_trainable(network, "10100010");
    EXPECT_OPTION(fv_layer_find(network, "body.bn"), "frozen", "false");
    EXPECT_OK(fv_freeze(network, "body.bn.*|head"));
    expect_trainable(network, "10000000");
    EXPECT_OPTION(fv_layer_find(network, "body.bn"), "frozen", "true");
    EXPECT_OK(fv_thaw(network, "body"));
    expect_trainable(network, "11110000");
    EXPECT_OK(fv_freeze(network, "*"));
    EXPECT_OPTION(network, "frozen", "true");
}

TEST(a_pattern_that_matches_nothing_changes_nothing) {
    FV_SCOPED fv_layer *network = with_norm();
    EXPECT_FAILS(fv_freeze(network, "head|body.bm"), FV_ERROR_OPTION,
                 "fv_freeze: unknown layer or trained weight \"body.bm\"; did you mean");
    EXPECT_FAILS(fv_freeze(network, "*.running_mean"), FV_ERROR_OPTION, "\"*.running_mean\"");
    EXPECT_FAILS(fv_thaw(network, ""), FV_ERROR_OPTION, "fv_thaw: unknown");
    expect_trainable(network, "11110011");
}

DEVICE_TEST(a_frozen_norm_keeps_its_statistics_while_its_bias_trains) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *network = with_norm();
    FV_SCOPED fv_step *step = step_for(ctx, network);
    train_a_little(step);
    FV_SCOPED fv_layer *before = fv_layer_clone(network);
    REQUIRE_OK(fv_freeze(network, "*"));
    REQUIRE_OK(fv_thaw(network, "*.bias"));
    train_a_little(step);
    FV_SCOPED fv_dict *all = fv_layer_parameters(network);
    for (int64_t i = 0; i < fv_dict_count(all); i++) {
        const char *name = fv_dict_name(all, i);
        bool is_same = bits_equal(value_of(network, name), value_of(before, name));
        EXPECT_THAT(is_same != fv_ends_with(name, "bias"), "%s", name);
    }
}

TEST(a_model_lists_the_weights_that_differ_from_their_layers) {
    FV_SCOPED fv_layer *network = FV_NETWORK("frozen=true, trainable={1.bias=true}",
                                             fv_dense(1, 1, NULL), fv_dense(1, 1, NULL));
    expect_trainable(network, "0001");
    EXPECT_NULL(fv_dense(1, 1, "trainable={bais=false}"), FV_ERROR_OPTION, "mean \"bias\"?");
    EXPECT_NULL(fv_dense(1, 1, "trainable={bias=2}"), FV_ERROR_OPTION, "must be true or false");
    EXPECT_NULL(fv_dense(1, 1, "trainable=bias"), FV_ERROR_OPTION, "expected an object");
    EXPECT_NULL(fv_batch_norm(1, "trainable={running_var=true}"), FV_ERROR_OPTION, "state");
}

TEST(single_frozen_or_thawed_parameters_survive_a_file) {
    FV_SCOPED fv_layer *network = with_norm();
    REQUIRE_OK(fv_freeze(network, "body|head.bias"));
    REQUIRE_OK(fv_thaw(network, "body.bn.weight"));
    for (int i = 0; i < FV_LENGTH(model_formats); i++) {
        FV_SCOPED fv_layer *reloaded = model_reloaded(network, model_formats[i]);
        expect_trainable(reloaded, "00100010");
        EXPECT_OPTION(fv_layer_find(reloaded, "body.bn"), "frozen", "true");
    }
}

DEVICE_TEST(a_parameter_is_set_by_name_in_place) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *network = FV_SEQUENTIAL(fv_conv2d(2, 1, 0, "kernel_size=[1, 2]"));
    FV_SCOPED fv_tensor *first = TENSOR(FV_I32, FV_SHAPE(1, 2, 1, 2), 1, 2, 3, 4);
    FV_SCOPED fv_tensor *second = TENSOR(FV_F64, FV_SHAPE(1, 2, 1, 2), 5, 6, 7, 8);
    REQUIRE_OK(fv_layer_set_parameter(network, "0.weight", first));
    EXPECT_VALUES(value_of(network, "0.weight"), 0, 1, 2, 3, 4);
    REQUIRE_OK(fv_to(network, ctx));
    uint64_t fingerprint = fv_fingerprint(network);
    REQUIRE_OK(fv_layer_set_parameter(network, "0.weight", second));
    REQUIRE_OK(fv_layer_set_parameter(network, "0.weight", value_of(network, "0.weight")));
    EXPECT_VALUES(value_of(network, "0.weight"), 0, 5, 6, 7, 8);
    EXPECT(fv_fingerprint(network) == fingerprint);
    EXPECT_FAILS(fv_layer_set_parameter(network, "0.bias", first), FV_ERROR_SHAPE,
                 "\"0.bias\" has shape [1], got [1, 2, 1, 2]");
    EXPECT_NULL(fv_layer_parameter(network, "0.wieght"), FV_ERROR_OPTION, "did you mean");
}

TEST(parameters_fetched_one_by_one_start_unlike) {
    FV_SCOPED fv_layer *network = FV_SEQUENTIAL(fv_dense(2, 2, NULL), fv_dense(2, 2, NULL));
    EXPECT(!bits_equal(value_of(network, "0.weight"), value_of(network, "1.weight")));
}

static fv_layer *with_everything(void) {
    static const char model[] =
        "{\"fovea\": 1, \"type\": \"network\", \"comment\": \"top\", \"meta\": {\"a\": 1.50},"
        "\"import\": {}, \"output\": \"c\", \"tie\": {\"a.weight\": \"b.0.weight\"}, \"layers\": ["
        "{\"name\": \"a\", \"type\": \"dense\", \"in_features\": 1, \"out_features\": 1},"
        "{\"name\": \"b\", \"type\": \"network\", \"precision\": \"f64\", \"frozen\": true,"
        " \"layers\": [{\"type\": \"dense\", \"in_features\": 1, \"out_features\": 1}]},"
        "{\"name\": \"c\", \"same_as\": \"a\", \"comment\": \"again\"},"
        "{\"type\": \"add\", \"from\": [\"a\", \"input\"]}]}";
    return model_from_text(model);
}

DEVICE_TEST(a_clone_saves_the_same_bytes_and_shares_nothing) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *original = with_everything();
    REQUIRE_OK(fv_to(original, ctx));
    FV_SCOPED fv_layer *clone = fv_layer_clone(original);
    FV_SCOPED fv_buffer *saved = fv_save_memory(original, "json");
    FV_SCOPED fv_buffer *saved_clone = fv_save_memory(clone, "json");
    EXPECT(buffers_equal(saved, saved_clone));
    EXPECT_TEXT(fv_tensor_device(value_of(clone, "a.bias")), fv_context_device(ctx));
    EXPECT(fv_layer_find(clone, "c") == fv_layer_find(clone, "a"));
    expect_trainable(clone, "100");

    WITH_WEIGHT(clone, "a.bias", 7);
    EXPECT_OK(fv_layer_set(clone, "frozen=false, precision=bf16"));
    FV_SCOPED fv_buffer *saved_again = fv_save_memory(original, "json");
    EXPECT(buffers_equal(saved, saved_again));
}

static fv_status declare_gain(const void *settings, fv_declaration *declaration) {
    (void)settings;
    return fv_declare_weight(declaration, "gain", FV_SHAPE(1), FV_INIT_NORMAL, 1, 0);
}

TEST(a_clone_keeps_a_users_class_and_a_layer_that_two_networks_share) {
    static const fv_layer_class own = {sizeof own, "own", .declare = declare_gain};
    FV_SCOPED fv_layer *shared = fv_layer_with(&own, NULL, "name=own");
    FV_SCOPED fv_layer *original = FV_SEQUENTIAL(FV_SEQUENTIAL(fv_ref(shared)), fv_ref(shared));
    FV_SCOPED fv_layer *clone = fv_layer_clone(original);
    EXPECT(fv_layer_find(clone, "own") != shared && weights_equal(clone, original));
    EXPECT(fv_layer_find(clone, "own") == fv_layer_find(clone, "0.own"));
    EXPECT_TEXT(fv_layer_type(fv_layer_find(clone, "own")), "own");
}

TEST(the_clone_of_a_part_owns_what_was_tied_outside_it) {
    FV_SCOPED fv_layer *whole = with_everything();
    FV_SCOPED fv_layer *part = fv_layer_clone(fv_layer_find(whole, "a"));
    REQUIRE_OK(fv_layer_set(part, "frozen=false"));
    expect_trainable(part, "11");
}

DEVICE_TEST(weights_and_statistics_are_blended_in_place) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *to = WITH_WEIGHT(fv_batch_norm(2, "frozen=true"), "weight", 1, INFINITY);
    FV_SCOPED fv_layer *from = WITH_WEIGHT(fv_batch_norm(2, "precision=f64"), "running_var", 5, 9);
    REQUIRE_OK(fv_to(to, ctx));
    uint64_t fingerprint = fv_fingerprint(to);
    REQUIRE_OK(fv_blend_weights(ctx, to, from, 0));
    EXPECT_VALUES(value_of(to, "weight"), 0, 1, INFINITY);
    REQUIRE_OK(fv_blend_weights(ctx, to, from, 0.25));
    EXPECT_VALUES(value_of(to, "running_var"), 0, 2, 3);
    REQUIRE_OK(fv_to(from, ctx));
    REQUIRE_OK(fv_blend_weights(NULL, to, from, 0.5));
    EXPECT_VALUES(value_of(to, "running_var"), 0, 3.5, 6);
    REQUIRE_OK(fv_copy_weights(ctx, to, from));
    EXPECT_VALUES(value_of(to, "running_var"), 0, 5, 9);
    EXPECT_VALUES(value_of(to, "weight"), 0, 1, 1);
    EXPECT(fv_fingerprint(to) == fingerprint);
}

TEST(networks_that_differ_are_not_blended) {
    FV_SCOPED fv_layer *to = with_norm();
    FV_SCOPED fv_layer *before = fv_layer_clone(to);
    FV_SCOPED fv_layer *other = with_norm();
    REQUIRE_OK(fv_initialize(other, 5));
    EXPECT_FAILS(fv_blend_weights(NULL, to, other, NAN), FV_ERROR_ARGUMENT, "in [0, 1]");
    REQUIRE_OK(fv_layer_replace_take(other, "head", fv_dense(4, 5, NULL)));
    EXPECT_FAILS(fv_copy_weights(NULL, to, other), FV_ERROR_SHAPE,
                 "\"head.weight\" has shape [3, 4] in `to` and [5, 4] in `from`");
    REQUIRE_OK(fv_layer_replace_take(other, "head", fv_dense(4, 3, "bias=false")));
    EXPECT_FAILS(fv_copy_weights(NULL, to, other), FV_ERROR_SHAPE, "`from` has no weight");
    EXPECT_FAILS(fv_copy_weights(NULL, other, to), FV_ERROR_SHAPE, "`to` has no weight");
    EXPECT(weights_equal(to, before));
}

static fv_layer *repeating(void) {
    return FV_SEQUENTIAL(FV_NETWORK("name=a", scaling_layer(2, NULL), scaling_layer(3, NULL)),
                         fv_same_as("a", "name=b"), fv_same_as("b", "name=c"),
                         fv_add("name=sum, from=[c, input]"));
}

TEST(a_new_entry_is_repeated_where_the_old_one_was) {
    FV_SCOPED fv_layer *network = repeating();
    expect_output(network, 1, 6 * 6 * 6 + 1);
    REQUIRE_OK(fv_layer_replace_take(network, "a.1", scaling_layer(5, NULL)));
    expect_output(network, 1, 10 * 10 * 10 + 1);
    REQUIRE_OK(fv_layer_replace_take(network, "a", scaling_layer(2, "name=other")));
    expect_output(network, 1, 2 * 2 * 2 + 1);
    REQUIRE_OK(fv_layer_replace_take(network, "b", scaling_layer(3, NULL)));
    REQUIRE_OK(fv_layer_replace_take(network, "sum", fv_multiply(NULL)));
    FV_SCOPED fv_layer *reloaded = model_reloaded(network, "json");
    expect_output(reloaded, 2, 2 * 2 * 3 * 3 * 2);
}

DEVICE_TEST(a_new_head_follows_the_precision_and_device_but_is_not_frozen) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *network = with_norm();
    REQUIRE_OK(fv_layer_set(network, "precision=f64, frozen=true"));
    REQUIRE_OK(fv_to(network, ctx));
    REQUIRE_OK(fv_layer_replace_take(network, "body.bn", scaling_layer(2, "precision=bf16")));
    REQUIRE_OK(fv_layer_replace_take(network, "head", fv_dense(4, 7, NULL)));
    EXPECT_OPTION(fv_layer_find(network, "body.bn"), "precision", "bf16");
    EXPECT(fv_tensor_dtype(value_of(network, "head.weight")) == FV_F64);
    EXPECT_TEXT(fv_tensor_device(value_of(network, "body.bn.weight")), fv_context_device(ctx));
    EXPECT_TEXT(fv_tensor_device(value_of(network, "head.weight")), fv_context_device(ctx));
    expect_trainable(network, "00111");
}

TEST(a_tie_outlives_the_layer_that_it_pointed_to) {
    FV_SCOPED fv_layer *network =
        FV_NETWORK("tie={1.weight=0.weight, 2.weight=0.weight}", scaling_layer(2, NULL),
                   scaling_layer(0, NULL), scaling_layer(0, NULL));
    REQUIRE_OK(fv_layer_replace_take(network, "0", scaling_layer(5, NULL)));
    expect_output(network, 1, 5 * 2 * 2);
    REQUIRE_OK(fv_layer_set(network, "frozen=true"));
    expect_trainable(network, "00");
    REQUIRE_OK(fv_thaw(network, "2"));
    expect_trainable(network, "01");
}

TEST(a_bad_replacement_is_refused) {
    FV_SCOPED fv_layer *network = repeating();
    EXPECT_FAILS(fv_layer_replace_take(network, "sun", fv_add(NULL)), FV_ERROR_OPTION,
                 "replacing \"sun\": unknown entry \"sun\"; did you mean \"sum\"?");
    EXPECT_FAILS(fv_layer_replace_take(network, "", fv_add(NULL)), FV_ERROR_OPTION, "unknown");
    EXPECT_FAILS(fv_layer_replace_take(network, "sum.x", fv_add(NULL)), FV_ERROR_OPTION,
                 "it is not a network");
    EXPECT_FAILS(fv_layer_replace_take(network, "c", fv_same_as("a", NULL)), FV_ERROR_ARGUMENT,
                 "got a same_as");
    EXPECT_FAILS(fv_layer_replace(network, "a.0", network), FV_ERROR_ARGUMENT, "contain itself");
    fv_layer *deep = fv_flatten(NULL);
    for (int i = 0; i < FV_MAX_NESTING - 1; i++) deep = FV_SEQUENTIAL(deep);
    EXPECT_FAILS(fv_layer_replace_take(network, "a.0", deep), FV_ERROR_OPTION, "nested more than");
    char long_name[2060];
    snprintf(long_name, sizeof long_name, "name=n%02046d", 0);
    EXPECT_FAILS(fv_layer_replace_take(network, "a.0", FV_SEQUENTIAL(fv_flatten(long_name))),
                 FV_ERROR_OPTION, "over the limit of 2048");
    EXPECT(fv_replacement_count(network) == 0);
    expect_output(network, 1, 6 * 6 * 6 + 1);
}

TEST(each_replacement_is_noticed_from_above) {
    FV_SCOPED fv_layer *network = repeating();
    for (int i = 0; i < 2; i++) {
        uint64_t count = fv_replacement_count(network), fingerprint = fv_fingerprint(network);
        fv_layer *parent = i ? network : fv_layer_find(network, "a");
        REQUIRE_OK(fv_layer_replace_take(parent, i ? "a" : "0", fv_softmax(NULL)));
        EXPECT(fv_replacement_count(network) > count && fv_fingerprint(network) != fingerprint);
    }
}

DEVICE_TEST(optimizers_and_steps_refuse_a_network_with_a_new_head) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *network = with_norm();
    FV_SCOPED fv_layer *loss = fv_cross_entropy(NULL);
    FV_SCOPED fv_optimizer *old = fv_sgd(network, NULL);
    FV_SCOPED fv_step *step = step_for(ctx, network);
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    train_a_little(step);
    REQUIRE_OK(fv_layer_replace_take(network, "head", fv_dense(4, 5, NULL)));
    EXPECT_FAILS(train_run(step, 8, 0), FV_ERROR_STATE, "replaced after this step was made");
    EXPECT_FAILS(fv_optimizer_step(old, deltas), FV_ERROR_STATE, "after this optimizer was made");
    FV_SCOPED fv_step *with_old = fv_step_new(ctx, network, loss, old);
    EXPECT_FAILS(train_run(with_old, 8, 0), FV_ERROR_STATE, "after this optimizer was made");
    FV_SCOPED fv_step *fresh = step_for(ctx, network);
    train_a_little(fresh);
}

TEST(a_cut_network_shares_its_weights) {
    FV_SCOPED fv_layer *network = repeating();
    FV_SCOPED fv_layer *outer = fv_layer_cut(network, "b");
    FV_SCOPED fv_layer *inner = fv_layer_cut(network, "b.0");
    expect_output(outer, 1, 6 * 6);
    expect_output(inner, 1, 6 * 2);
    WITH_WEIGHT(network, "a.0.weight", 1);
    expect_output(network, 1, 3 * 3 * 3 + 1);
    FV_SCOPED fv_layer *reloaded = model_reloaded(inner, "json");
    expect_output(reloaded, 1, 3);
    EXPECT_NULL(fv_layer_cut(network, "a.2"), FV_ERROR_OPTION, "unknown entry \"2\"");
}

DEVICE_TEST(precision_changes_between_steps_and_the_master_weights_stay_wide) {
    static const char *const changes[] = {"precision=bf16", "precision=f32",  "precision=f64",
                                          "precision=f16",  "precision=tf32", "precision=f32"};
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *changing = train_classifier();
    FV_SCOPED fv_layer *steady = fv_layer_clone(changing);
    FV_SCOPED fv_layer *start = fv_layer_clone(changing);
    FV_SCOPED fv_step *changing_step = step_for(ctx, changing);
    FV_SCOPED fv_step *steady_step = step_for(ctx, steady);
    for (int i = 0; i < FV_LENGTH(changes); i++) {
        FV_SCOPED fv_layer *before = fv_layer_clone(changing);
        REQUIRE_OK(fv_layer_set(i == 0 ? fv_layer_find(changing, "head") : changing, changes[i]));
        EXPECT(train_weight_distance(changing, before) <= (i == 3 ? 1e-7 : 0));
        train_a_little(changing_step);
        train_a_little(steady_step);
        EXPECT(fv_tensor_dtype(value_of(changing, "head.weight")) == (i == 2 ? FV_F64 : FV_F32));
    }
    double apart = train_weight_distance(changing, steady);
    EXPECT(apart > 0 && apart < 0.05 * train_weight_distance(steady, start));
}

static fv_status tune(void) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, threads=1");
    FV_SCOPED fv_layer *network =
        ctx ? FV_NETWORK("precision=f64", FV_SEQUENTIAL(fv_dense(1, 1, NULL))) : NULL;
    FV_SCOPED fv_layer *clone = fv_layer_clone(network);
    FV_TRY(fv_blend_weights(ctx, clone, network, 0.5));
    FV_TRY(fv_freeze(clone, "*.bias|0.0.weight"));
    fv_layer *old = clone->network->entries[0].layer->network->entries[0].layer;
    fv_status status = fv_layer_replace_take(clone, "0.0", fv_dense(1, 1, NULL));
    if (status != FV_OK && clone->network->entries[0].layer->network->entries[0].layer != old)
        return fv_fail(FV_ERROR_CHECK, "a failed replacement changed the network");
    FV_TRY(status);
    FV_TRY(fv_layer_set_parameter(clone, "0.0.bias", value_of(network, "0.0.bias")));
    FV_SCOPED fv_layer *cut = fv_layer_cut(clone, "0.0");
    return cut ? FV_OK : fv_failure();
}

TEST(tuning_survives_each_failed_allocation) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(tune);
}
