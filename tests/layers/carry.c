/* State carried from call to call. */
#include "core/pass.h"

#include "core/transfer.h"

enum { ITEMS = 2, STEPS = 12, WIDTH = 4 };

static fv_layer *sequence_model(const char *options) {
    fv_layer *heads = FV_SEQUENTIAL(fv_reshape(FV_SHAPE(1, -1, WIDTH), NULL),
                                    fv_scaled_dot_product_attention("causal=true, from=[0, 0, 0]"),
                                    fv_reshape(FV_SHAPE(-1, WIDTH), NULL));
    return FV_NETWORK(options, fv_position_embedding(STEPS, WIDTH, "name=place"),
                      fv_attention(WIDTH, 2, "name=mix, causal=true"), fv_same_as("mix", NULL),
                      fv_lstm(WIDTH, WIDTH, "name=rnn, num_layers=2"), fv_gru(WIDTH, WIDTH, NULL),
                      heads);
}

static fv_result *steps_of(fv_tensor *sequences, int64_t first, int64_t count) {
    return fv_constant_take(fv_tensor_narrow(sequences, 1, first, count));
}

static void expect_piece(fv_context *ctx, fv_layer *net, fv_dict *state, fv_tensor *x,
                         fv_result *whole, int64_t first, int64_t count) {
    FV_SCOPED fv_result *piece = steps_of(x, first, count);
    FV_SCOPED fv_result *y = fv_eval_carrying(ctx, net, state, &piece, 1);
    FV_SCOPED fv_tensor *expected = fv_tensor_narrow(fv_result_tensor(whole), 1, first, count);
    EXPECT_CLOSE(fv_result_tensor(y), expected, fv_tensor_dtype(expected) == FV_F64 ? 1e-12 : 2e-3);
}

#define SEQUENCES(options)                                                                         \
    FV_SCOPED fv_context *ctx = test_context(NULL);                                                \
    FV_SCOPED fv_layer *net = sequence_model(options);                                             \
    FV_SCOPED fv_tensor *x = test_noise(FV_F64, FV_SHAPE(ITEMS, STEPS, WIDTH), 1);                 \
    FV_SCOPED fv_result *whole = fv_eval_take(ctx, net, FV_INPUTS(fv_constant(x)));                \
    FV_SCOPED fv_dict *state = fv_dict_new()

DEVICE_TEST(pieces_of_any_length_give_what_the_whole_sequence_does) {
    const int64_t lengths[] = {1, 3, 1, 1, 4, 2};
    for (int in_f16 = 0; in_f16 <= 1; in_f16++) {
        SEQUENCES(in_f16 ? "precision=f16" : "precision=f64");
        for (int64_t i = 0, first = 0; i < FV_LENGTH(lengths); first += lengths[i++])
            expect_piece(ctx, net, state, x, whole, first, lengths[i]);
        EXPECT_SHAPE(fv_dict_tensor(state, "mix.keys"), "[2, 2, 12, 2]");
        EXPECT_SHAPE(fv_dict_tensor(state, "rnn.c"), "[2, 2, 4]");
        EXPECT_VALUES(fv_dict_tensor(state, "place.position"), 0, STEPS);
    }
}

DEVICE_TEST(a_cache_grows_in_place_unless_a_copy_shares_it) {
    SEQUENCES("precision=f64");
    expect_piece(ctx, net, state, x, whole, 0, 4);
    void *memory = fv_tensor_data(fv_dict_tensor(state, "mix.keys"));
    expect_piece(ctx, net, state, x, whole, 4, 1);
    EXPECT(fv_tensor_data(fv_dict_tensor(state, "mix.keys")) == memory);

    FV_SCOPED fv_dict *fork = fv_dict_copy(state);
    expect_piece(ctx, net, state, x, whole, 5, 1);
    FV_SCOPED fv_result *other = steps_of(x, 0, 2);
    fv_replace(&other, fv_eval_carrying(ctx, net, fork, &other, 1));
    EXPECT(other);
    expect_piece(ctx, net, state, x, whole, 6, 3);
}

DEVICE_TEST(a_state_survives_a_file) {
    SEQUENCES("precision=f64");
    expect_piece(ctx, net, state, x, whole, 0, 5);
    REQUIRE_OK(fv_tensors_save(state, test_path("state.safetensors")));
    FV_SCOPED fv_dict *loaded = fv_tensors_load(test_path("state.safetensors"));
    expect_piece(ctx, net, loaded, x, whole, 5, 7);
}

DEVICE_TEST(a_failed_call_leaves_the_state_as_it_was) {
    SEQUENCES("precision=f64");
    expect_piece(ctx, net, state, x, whole, 0, 8);
    FV_SCOPED fv_result *too_long = steps_of(x, 0, 5), *next = steps_of(x, 0, 1);
    EXPECT_NULL(fv_eval_carrying(ctx, net, state, &too_long, 1), FV_ERROR_SHAPE,
                "5 more steps from the state's position, 8, would leave the max_length of 12");

    FV_SCOPED fv_tensor *good = fv_ref(fv_dict_tensor(state, "rnn.h")), *bad = ZEROS(2, 3, 4);
    EXPECT_OK(fv_dict_put(state, "rnn.h", bad));
    EXPECT_NULL(fv_eval_carrying(ctx, net, state, &next, 1), FV_ERROR_SHAPE,
                "the state's \"rnn.h\" has shape [2, 3, 4], but these inputs need [2, 2, 4]");
    EXPECT_OK(fv_dict_put(state, "rnn.h", good));

    FV_SCOPED fv_result *one_item = fv_constant_take(ZEROS(1, 1, WIDTH));
    EXPECT_NULL(fv_eval_carrying(ctx, net, state, &one_item, 1), FV_ERROR_SHAPE,
                "has shape [2, 2, 8, 2], but these inputs need [1, 2, any, 2]");
    expect_piece(ctx, net, state, x, whole, 8, 4);
}

DEVICE_TEST(a_mask_is_remembered_with_the_cache) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *layer = fv_attention(WIDTH, 2, "causal=true, precision=f64");
    FV_SCOPED fv_tensor *x = test_noise(FV_F64, FV_SHAPE(ITEMS, 5, WIDTH), 1);
    FV_SCOPED fv_tensor *keep = TENSOR(FV_I32, FV_SHAPE(ITEMS, 5), 1, 0, 1, 1, 1, 1, 1, 0, 1, 1);
    FV_SCOPED fv_result *whole =
        fv_eval_take(ctx, layer, FV_INPUTS(fv_constant(x), fv_constant(keep)));
    FV_SCOPED fv_dict *state = fv_dict_new();
    expect_piece(ctx, layer, state, x, whole, 0, 1);
    FV_SCOPED fv_result *middle = steps_of(x, 1, 2), *mask = steps_of(keep, 1, 2);
    FV_SCOPED fv_result *y = fv_eval_carrying(ctx, layer, state, FV_INPUTS(middle, mask));
    FV_SCOPED fv_tensor *expected = fv_tensor_narrow(fv_result_tensor(whole), 1, 1, 2);
    EXPECT_CLOSE(fv_result_tensor(y), expected, 1e-12);
    expect_piece(ctx, layer, state, x, whole, 3, 2);
}

static fv_tensor *input_gradient(fv_context *ctx, fv_layer *net, fv_dict *state, fv_tensor *x,
                                 fv_tensor *dy) {
    FV_SCOPED fv_result *watched = fv_watched(x);
    FV_SCOPED fv_result *y = fv_eval_carrying(ctx, net, state, &watched, 1);
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    EXPECT_OK(fv_accumulate(y, deltas, dy));
    return fv_ref(fv_deltas_input(deltas, watched));
}

/* No earlier output depends on a later input, so the last steps' gradients lose nothing. */
DEVICE_TEST(gradients_reach_the_steps_of_their_own_call) {
    SEQUENCES("precision=f64");
    REQUIRE_OK(fv_context_set(ctx, "training=true"));
    FV_SCOPED fv_dict *unused = fv_dict_new();
    FV_SCOPED fv_tensor *all = input_gradient(ctx, net, unused, x, x);
    expect_piece(ctx, net, state, x, whole, 0, 7);
    FV_SCOPED fv_tensor *end = fv_tensor_narrow(x, 1, 7, 5),
                        *expected = fv_tensor_narrow(all, 1, 7, 5);
    FV_SCOPED fv_tensor *actual = input_gradient(ctx, net, state, end, end);
    EXPECT_CLOSE(actual, expected, 1e-12);
}

TEST(layers_that_look_ahead_refuse_a_state) {
    FV_SCOPED fv_result *x = fv_constant_take(ZEROS(1, 2, 2));
    FV_SCOPED fv_dict *state = fv_dict_new();
    FV_SCOPED fv_layer *both_ways = fv_gru(2, 2, "bidirectional=true");
    FV_SCOPED fv_layer *all_to_all = fv_attention(2, 1, NULL);
    EXPECT_NULL(fv_eval_carrying(NULL, both_ways, state, &x, 1), FV_ERROR_STATE, "bidirectional");
    EXPECT_NULL(fv_eval_carrying(NULL, all_to_all, state, &x, 1), FV_ERROR_STATE, "not causal");
    EXPECT_NULL(fv_eval_carrying(NULL, all_to_all, NULL, &x, 1), FV_ERROR_ARGUMENT, "state");
}

static fv_status delay_eval(fv_call *call) {
    FV_SCOPED fv_tensor *last = fv_call_carried(call, "last", fv_call_input_shape(call, 0));
    if (last) FV_TRY(fv_copy(NULL, fv_call_output(call), last));
    return fv_call_carry(call, "last", fv_call_input(call, 0));
}

static fv_status delay_accumulate(fv_call *call) {
    fv_unref(fv_call_carried(call, "last", fv_call_input_shape(call, 0)));
    return FV_OK;
}

DEVICE_TEST(a_users_layer_can_carry_state) {
    REQUIRE_OK(fv_register_layer(&(fv_layer_class){.size = sizeof(fv_layer_class),
                                                   .type = "test_delay",
                                                   .eval = delay_eval,
                                                   .accumulate = delay_accumulate}));
    FV_SCOPED fv_context *ctx = test_context("strict=false, training=true");
    FV_SCOPED fv_layer *layer = fv_layer_new("test_delay", NULL);
    FV_SCOPED fv_dict *state = fv_dict_new();
    FV_SCOPED fv_result *x = fv_watched_take(ZEROS(1)), *y = NULL;
    for (int32_t i = 1; i <= 3; i++) { /* as a stream would, with one tensor for all its pieces */
        EXPECT_OK(fv_tensor_write(fv_result_tensor(x), FV_I32, &i, 1));
        fv_replace(&y, fv_eval_carrying(ctx, layer, state, &x, 1));
        EXPECT_VALUES(fv_result_tensor(y), 0, i - 1);
    }

    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    EXPECT_FAILS(fv_accumulate(y, deltas, NULL), FV_ERROR_STATE,
                 "fv_call_carried belongs in `eval`");
    FV_SCOPED fv_result *wider = fv_constant_take(ZEROS(2));
    EXPECT_NULL(fv_eval_carrying(ctx, layer, state, &wider, 1), FV_ERROR_SHAPE,
                "the state's \"last\" has shape [1], but these inputs need [2]");
}

static fv_status carry_and_differentiate(void) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, threads=1, training=true");
    FV_SCOPED fv_layer *net =
        FV_NETWORK("inputs=[x, keep]", fv_position_embedding(4, 2, NULL),
                   fv_attention(2, 1, "causal=true, from=[0, keep]"), fv_gru(2, 1, "name=out"));
    FV_SCOPED fv_dict *state = fv_dict_new();
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_SCOPED fv_result *x = fv_watched_take(ZEROS(1, 2, 2));
    FV_SCOPED fv_result *keep = fv_constant_take(ZEROS(1, 2));
    FV_SCOPED fv_tensor *dy = ZEROS(1, 2, 1);
    FV_NEED(ctx && state && dy);
    FV_SCOPED fv_result *first = fv_eval_carrying(ctx, net, state, FV_INPUTS(x, keep));
    FV_NEED(first);
    FV_SCOPED fv_dict *second = fv_eval_named(ctx, net, "out", state, FV_INPUTS(x, keep));
    return fv_accumulate(fv_dict_result(second, "out"), deltas, dy);
}

TEST(carrying_survives_allocation_failures) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(carry_and_differentiate);
}
