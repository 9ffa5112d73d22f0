/* The sparse layer: its numbers, and all the ways that lead to its pattern. */
#include "io/files.h"
#include "layers/predicting.h"

/* [[0.5, 0, 0, -1.25], [0, 0, 0, 0], [0, 2, 0, 0]], with a bias of [0.25, -0.5, 1] */
static fv_layer *small_layer(void) {
    return fv_load(SERIALIZED "sparse_dense.json", NULL);
}

static void expect_small_pattern(fv_layer *layer) {
    EXPECT_VALUES(weight_named(layer, "row_offsets"), 0, 0, 2, 2, 3);
    EXPECT_VALUES(weight_named(layer, "column_indices"), 0, 0, 3, 1);
}

DEVICE_TEST(it_gives_known_values_and_gradients) {
    for (int mode = 0; mode < 2; mode++) {
        FV_SCOPED fv_context *ctx =
            test_context(mode ? "training=true, deterministic=true" : "training=true");
        FV_SCOPED fv_layer *layer = small_layer();
        FV_SCOPED fv_result *x =
            fv_watched_take(TENSOR(FV_F32, FV_SHAPE(2, 4), 1, 2, 3, 4, 0, 1, 0, -4));
        FV_SCOPED fv_result *y = fv_eval(ctx, layer, &x, 1);
        EXPECT_VALUES(fv_result_tensor(y), 0, -4.25, -0.5, 5, 5.25, -0.5, 3);
        FV_SCOPED fv_tensor *dy = TENSOR(FV_F32, FV_SHAPE(2, 3), 1, 2, 3, 4, 5, 6);
        FV_SCOPED fv_deltas *deltas = fv_deltas_new();
        REQUIRE_OK(fv_accumulate(y, deltas, dy));
        EXPECT_VALUES(fv_deltas_input(deltas, x), 0, 0.5, 6, 0, -1.25, 2, 12, 0, -5);
        EXPECT_VALUES(fv_deltas_parameter(deltas, fv_layer_parameter(layer, "weight")), 0, 1, -12,
                      12);
        EXPECT_VALUES(fv_deltas_parameter(deltas, fv_layer_parameter(layer, "bias")), 0, 5, 7, 9);
        EXPECT(!fv_parameter_trainable(fv_layer_parameter(layer, "row_offsets")));
    }
}

DEVICE_TEST(an_empty_batch_gives_zero_gradients) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_layer *layer = small_layer();
    FV_SCOPED fv_result *x = fv_watched_take(fv_tensor_new(FV_F32, FV_SHAPE(0, 4), NULL));
    FV_SCOPED fv_result *y = fv_eval(ctx, layer, &x, 1);
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    REQUIRE_OK(fv_accumulate(y, deltas, fv_result_tensor(y)));
    EXPECT_VALUES(fv_deltas_parameter(deltas, fv_layer_parameter(layer, "weight")), 0, 0, 0, 0);
}

static void expect_far_pattern(fv_layer *layer) {
    FV_SCOPED fv_sparse *a = fv_sparse_dense_matrix(layer);
    EXPECT_VALUES(fv_sparse_row_offsets(a), 0, 0, 0, 2);
    EXPECT_VALUES(fv_sparse_column_indices(a), 0, (1 << 24) + 1, INT32_MAX - 2);
    EXPECT_VALUES(fv_sparse_values(a), 0, 2, 1);
}

DEVICE_TEST(a_pattern_survives_files_clones_moves_and_precisions) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_sparse *a =
        fv_sparse_new(2, INT32_MAX, (int64_t[]){1, 1}, (int64_t[]){INT32_MAX - 2, (1 << 24) + 1},
                      FV_F32, (float[]){1, 2}, 2);
    FV_SCOPED fv_layer *layer = fv_sparse_dense_from(a, NULL);
    const char *changes[] = {"precision=bf16", "precision=f64", "precision=f32, frozen=true"};
    for (int i = 0; i < FV_LENGTH(changes); i++) {
        REQUIRE_OK(fv_to(layer, ctx));
        REQUIRE_OK(fv_layer_set(layer, changes[i]));
        FV_SCOPED fv_layer *clone = fv_layer_clone(layer);
        expect_far_pattern(clone);
        fv_replace(&layer, model_reloaded(clone, model_formats[i % 2]));
        expect_far_pattern(layer);
    }
    REQUIRE_OK(fv_initialize(layer, 5));
    EXPECT_VALUES(weight_named(layer, "column_indices"), 0, (1 << 24) + 1, INT32_MAX - 2);
}

TEST(a_drawn_pattern_is_even_and_follows_the_seed) {
    FV_SCOPED fv_layer *full = fv_sparse_dense(3, 2, 6, NULL);
    EXPECT_VALUES(weight_named(full, "column_indices"), 0, 0, 1, 2, 0, 1, 2);
    FV_SCOPED fv_layer *a = fv_sparse_dense(1000, 3, 10, NULL);
    FV_SCOPED fv_layer *b = fv_sparse_dense(1000, 3, 10, NULL);
    REQUIRE(fv_initialize(a, 1) == FV_OK && fv_initialize(b, 2) == FV_OK);
    EXPECT_VALUES(weight_named(a, "row_offsets"), 0, 0, 3, 6, 10);
    EXPECT(!bits_equal(weight_named(a, "column_indices"), weight_named(b, "column_indices")));
    EXPECT_NULL(fv_sparse_dense(3, 2, 7, NULL), FV_ERROR_OPTION, "7 nonzeros do not fit");
    FV_SCOPED fv_layer *dense = fv_dense(2, 2, NULL);
    EXPECT_NULL(fv_sparse_dense_matrix(dense), FV_ERROR_ARGUMENT, "got dense");
}

static fv_layer *load_pattern(const char *offsets, const char *dtype, const char *columns) {
    char text[600];
    snprintf(text, sizeof text,
             "{\"fovea\": 1, \"type\": \"sparse_dense\", \"in_features\": 4, \"out_features\": 3, "
             "\"nonzeros\": 3, \"bias\": false, \"weights\": {"
             "\"weight\": {\"dtype\": \"F32\", \"shape\": [3], \"values\": [1, 2, 4]}, "
             "\"row_offsets\": {\"dtype\": \"I64\", \"shape\": [4], \"values\": [%s]}, "
             "\"column_indices\": {\"dtype\": \"%s\", \"shape\": [3], \"values\": [%s]}}}",
             offsets, dtype, columns);
    return model_from_text(text);
}

TEST(a_corrupt_pattern_does_not_load) {
    const char *cases[][4] = {{"1, 2, 2, 3", "I32", "0, 1, 2", "offset 1, at position 0"},
                              {"0, 2, 1, 3", "I32", "0, 1, 2", "offset 1, at position 2"},
                              {"0, 9, 9, 3", "I32", "0, 1, 2", "offset 9, at position 1"},
                              {"0, 1, 2, 2", "I32", "0, 1, 2", "offset 2, at position 3"},
                              {"0, 1, 2, 3", "I32", "0, 4, 2", "index 4, at position 1"},
                              {"0, 1, 2, 3", "I8", "0, 1, -1", "index -1, at position 2"},
                              {"0, 1, 2, 3", "I64", "4294967296, 1, 2", "index 4294967296"},
                              {"0, 1, 2, 3", "F32", "0, 1, 2", "integer indices"}};
    for (int i = 0; i < FV_LENGTH(cases); i++)
        EXPECT_NULL(load_pattern(cases[i][0], cases[i][1], cases[i][2]), FV_ERROR_VALUE,
                    cases[i][3]);
}

DEVICE_TEST(unsorted_and_repeated_columns_are_summed) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *layer = load_pattern("0, 0, 3, 3", "I64", "3, 0, 3");
    float y[3] = {0};
    REQUIRE_OK(fv_predict(ctx, layer, (float[]){1, 0, 0, 10}, FV_SHAPE(4), y, 3));
    EXPECT(y[0] == 0 && y[1] == 52 && y[2] == 0);
    EXPECT_OK(fv_check(ctx, layer, "5,4", NULL, NULL));
}

DEVICE_TEST(a_pattern_cannot_be_spoilt_later) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *loaded = small_layer();
    FV_SCOPED fv_layer *clone = fv_layer_clone(loaded);
    FV_SCOPED fv_layer *drawn = fv_sparse_dense(4, 3, 3, NULL);
    FV_SCOPED fv_layer *wider = fv_sparse_dense(400, 3, 3, NULL);
    FV_SCOPED fv_tensor *bad = TENSOR(FV_I32, FV_SHAPE(3), 0, 1, 4);
    REQUIRE_OK(fv_to(loaded, ctx));
    fv_layer *layers[] = {loaded, clone, drawn};
    for (int i = 0; i < FV_LENGTH(layers); i++) {
        fv_tensor *columns = weight_named(layers[i], "column_indices");
        FV_SCOPED fv_tensor *view = fv_tensor_narrow(columns, 0, 1, 1);
        EXPECT_FAILS(fv_tensor_write(view, FV_I32, &(int32_t){9}, 1), FV_ERROR_ARGUMENT,
                     "read-only");
        EXPECT_FAILS(fv_tensor_add_into(ctx, columns, bad, bad), FV_ERROR_ARGUMENT, "read-only");
        EXPECT_FAILS(fv_layer_set_parameter(layers[i], "column_indices", bad), FV_ERROR_VALUE,
                     "\"column_indices\": index 4");
        EXPECT_FAILS(fv_layer_set(layers[i], "in_features=2"), FV_ERROR_OPTION, "make a new layer");
        EXPECT_FAILS(fv_copy_weights(ctx, layers[i], wider), FV_ERROR_SHAPE, "different shapes");
    }
    REQUIRE_OK(fv_save(wider, test_path("wider.safetensors")));
    EXPECT_FAILS(fv_load_weights(loaded, test_path("wider.safetensors")), FV_ERROR_VALUE,
                 "column_indices");
    expect_small_pattern(loaded);
    EXPECT_NULL(FV_NETWORK("tie={1.column_indices=0.column_indices}",
                           fv_sparse_dense(400, 3, 3, NULL), fv_sparse_dense(3, 3, 3, NULL)),
                FV_ERROR_OPTION, "indices can be tied only");
    EXPECT_NULL(FV_NETWORK("tie={0.column_indices=0.weight}", fv_sparse_dense(4, 3, 3, NULL)),
                FV_ERROR_OPTION, "indices can be tied only");
}

DEVICE_TEST(a_pattern_is_copied_but_not_blended) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *from = small_layer();
    FV_SCOPED fv_layer *to = fv_sparse_dense(4, 3, 3, NULL);
    REQUIRE_OK(fv_to(to, ctx));
    EXPECT_FAILS(fv_blend_weights(ctx, to, from, 0.5), FV_ERROR_VALUE, "cannot be blended");
    EXPECT_OK(fv_copy_weights(ctx, to, from));
    EXPECT_OK(fv_tensor_fill(ctx, weight_named(to, "weight"), 0));
    EXPECT_OK(fv_blend_weights(ctx, to, from, 0.5));
    EXPECT_VALUES(weight_named(to, "weight"), 0, 0.25, -0.625, 1);
    expect_small_pattern(to);
}

static fv_layer *two_layers(void) {
    return FV_SEQUENTIAL(fv_sparse_dense(40, 30, 200, NULL), fv_activation(FV_TANH, NULL),
                         fv_sparse_dense(30, 5, 70, "bias=false"));
}

DEVICE_TEST(a_predictor_follows_a_new_pattern) {
    for (int64_t items = 1; items < 10; items += 8) {
        FV_SCOPED fv_context *ctx = test_context(NULL);
        FV_SCOPED fv_layer *net = two_layers();
        FV_SCOPED fv_layer *other = two_layers();
        FV_SCOPED fv_tensor *x = test_noise(FV_F32, FV_SHAPE(items, 40), 1);
        FV_SCOPED fv_predictor *predictor = predictor_for(ctx, net, &x, 1, NULL);
        EXPECT(expect_prediction(ctx, net, predictor, &x, 1, true, 1e-5));
        REQUIRE_OK(fv_initialize(other, 9));
        REQUIRE_OK(fv_layer_set_parameter(net, "0.column_indices",
                                          weight_named(other, "0.column_indices")));
        EXPECT(expect_prediction(ctx, net, predictor, &x, 1, true, 1e-5));
    }
}

/* Enough steps for one to be traced, recorded and replayed. */
static fv_status train(fv_context *ctx, fv_layer *net, int64_t items) {
    const char *checkpoint = test_path("run.safetensors");
    FV_NEED(ctx);
    FV_TRY(fv_to(net, ctx));
    FV_SCOPED fv_tensor *x = test_noise(FV_F32, FV_SHAPE(items, 40), 1);
    FV_SCOPED fv_tensor *target = test_noise(FV_F32, FV_SHAPE(items, 5), 2);
    FV_SCOPED fv_layer *loss = fv_mse_loss(NULL);
    FV_SCOPED fv_optimizer *sgd = fv_optimizer_new(net, "sgd", "lr=0.1, weight_decay=0.1");
    FV_SCOPED fv_step *step = fv_step_new(ctx, net, loss, sgd);
    for (int i = 0; i < 4; i++) FV_TRY(fv_step_run(step, FV_TENSORS(x, target)));
    FV_TRY(fv_checkpoint_save(ctx, net, sgd, checkpoint));
    return fv_checkpoint_load(ctx, net, sgd, checkpoint);
}

/* Takes the layer. */
static void expect_the_cpus_training(fv_layer *layer, const char *options, int64_t items,
                                     bool is_replayed) {
    FV_SCOPED fv_layer *start = layer;
    FV_SCOPED fv_context *cpu = fv_context_new("device=cpu");
    FV_SCOPED fv_context *ctx = test_context(options);
    FV_SCOPED fv_layer *expected = fv_layer_clone(start);
    FV_SCOPED fv_layer *net = fv_layer_clone(start);
    REQUIRE_OK(train(cpu, expected, items));
    REQUIRE_OK(train(ctx, net, items));
    EXPECT((fv_context_count(ctx, FV_COUNT_GRAPH_REPLAYS) > 0) == (is_replayed && test_on_cuda()));
    EXPECT_CLOSE(weight_named(net, "0.weight"), weight_named(expected, "0.weight"), 1e-5);
    EXPECT(!bits_equal(weight_named(net, "0.weight"), weight_named(start, "0.weight")));
    EXPECT(
        bits_equal(weight_named(net, "0.column_indices"), weight_named(start, "0.column_indices")));
}

DEVICE_TEST(training_changes_the_values_alone) {
    for (int64_t items = 1; items < 10; items += 5) {
        expect_the_cpus_training(two_layers(), NULL, items, true);
        expect_the_cpus_training(two_layers(), "deterministic=true", items, false);
        expect_the_cpus_training(two_layers(), "deterministic=true, fuse=false", items, false);
        expect_the_cpus_training(FV_SEQUENTIAL(fv_sparse_dense(40, 5, 70, NULL)),
                                 "deterministic=true", items, true);
    }
}

/* The input is zeros, so only the decay moves the weight; the target leaves the bias no
 * gradient. */
DEVICE_TEST(its_values_decay_when_biases_do_not) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *loaded = small_layer();
    FV_SCOPED fv_layer *clone = fv_layer_clone(loaded);
    FV_SCOPED fv_layer *loss = fv_mse_loss(NULL);
    FV_SCOPED fv_tensor *x = fv_tensor_new(FV_F32, FV_SHAPE(1, 4), NULL);
    FV_SCOPED fv_tensor *target = TENSOR(FV_F32, FV_SHAPE(1, 3), 0.25, -0.5, 1);
    fv_layer *layers[] = {loaded, clone};
    for (int i = 0; i < FV_LENGTH(layers); i++) {
        FV_SCOPED fv_optimizer *sgd =
            fv_sgd(layers[i], "lr=0.5, weight_decay=1, decay_norms_and_biases=false");
        FV_SCOPED fv_step *step = fv_step_new(ctx, layers[i], loss, sgd);
        REQUIRE_OK(fv_step_run(step, FV_TENSORS(x, target)));
        EXPECT_VALUES(weight_named(layers[i], "weight"), 0, 0.25, -0.625, 1);
        EXPECT_VALUES(weight_named(layers[i], "bias"), 0, 0.25, -0.5, 1);
    }
}

static fv_status use_a_layer(void) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, threads=1, training=true");
    FV_NEED(ctx);
    FV_SCOPED fv_layer *drawn = fv_sparse_dense(4, 3, 5, NULL);
    FV_SCOPED fv_sparse *a = fv_sparse_dense_matrix(drawn);
    FV_SCOPED fv_layer *layer = fv_sparse_dense_from(a, "precision=bf16");
    FV_TRY(fv_blend_weights(ctx, layer, drawn, 0.5));
    FV_SCOPED fv_result *x = fv_watched_take(fv_tensor_new(FV_F32, FV_SHAPE(2, 4), NULL));
    FV_SCOPED fv_result *y = fv_eval(ctx, layer, &x, 1);
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_NEED(y && deltas);
    return fv_accumulate(y, deltas, fv_result_tensor(y));
}

TEST(the_sparse_layer_survives_allocation_failures) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(use_a_layer);
}
