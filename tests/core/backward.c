/* The backward walk, and the deltas that it fills. */
#include "core/pass.h"

#include "core/deltas.h"

#include <pthread.h>

DEVICE_TEST(a_result_used_twice_gets_the_sum_of_its_gradients) {
    PASS(residual,
         FV_SEQUENTIAL(fv_activation(FV_IDENTITY, "alpha=2, name=h"), fv_activation(FV_RELU, NULL),
                       fv_add("from=[h, 1]")),
         NULL, VECTOR(1, -2));
    EXPECT_VALUES(residual.dx[0], 0, 4, 2);
    PASS(square,
         FV_SEQUENTIAL(fv_activation(FV_IDENTITY, "alpha=2, name=h"), fv_multiply("from=[h, h]")),
         NULL, VECTOR(1, -2));
    EXPECT_VALUES(square.dx[0], 0, 8, -16);
}

DEVICE_TEST(sixty_four_diamonds_in_a_row_take_one_visit_each) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_result *x = fv_watched_take(VECTOR(1));
    FV_SCOPED fv_result *h = fv_ref(x);
    for (int i = 0; i < 64; i++) { /* with one arm longer than the other */
        fv_result *arm = APPLY(ctx, fv_activation(FV_IDENTITY, NULL), fv_ref(h));
        h = APPLY(ctx, fv_add(NULL), h, arm);
    }
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    REQUIRE_OK(fv_accumulate(h, deltas, NULL));
    EXPECT_VALUES(fv_result_tensor(h), 0, 0x1p64);
    EXPECT_VALUES(fv_deltas_input(deltas, x), 0, 0x1p64);
}

/* Node i is the sum of two earlier ones, so the gradient is the number of paths to the input. */
TEST(gradients_count_the_paths_of_a_tangled_graph) {
    enum { COUNT = 200 };
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_layer *add = fv_add("precision=f64");
    fv_result *nodes[COUNT] = {fv_watched_take(TENSOR(FV_F64, FV_SHAPE(1), 1))};
    double paths[COUNT] = {1};
    for (int i = 1; i < COUNT; i++) {
        int near = i - 1 - i * 7 % FV_MIN(i, 5), far = i * i * 31 % 97 % i;
        nodes[i] = fv_eval(ctx, add, FV_INPUTS(nodes[near], nodes[far]));
        paths[i] = paths[near] + paths[far];
    }
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    EXPECT_OK(fv_accumulate(nodes[COUNT - 1], deltas, NULL));
    EXPECT_VALUES(fv_deltas_input(deltas, nodes[0]), 1e-14, paths[COUNT - 1]);
    fv_unref_all(nodes, COUNT);
}

DEVICE_TEST(a_kept_history_serves_several_passes_and_a_spent_one_none) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_result *x = fv_watched_take(VECTOR(3));
    FV_SCOPED fv_result *y = APPLY(ctx, fv_multiply(NULL), fv_ref(x), fv_ref(x));
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    REQUIRE_OK(fv_accumulate_keep(y, deltas, NULL));
    FV_SCOPED fv_tensor *held = fv_ref(fv_deltas_input(deltas, x));
    REQUIRE_OK(fv_accumulate(y, deltas, NULL));
    EXPECT_FAILS(fv_accumulate(y, deltas, NULL), FV_ERROR_STATE, "fv_accumulate_keep");
    EXPECT_VALUES(fv_deltas_input(deltas, x), 0, 12);
    EXPECT_VALUES(held, 0, 6);
    EXPECT(!deltas->incomplete);
    fv_deltas_clear(deltas);
    EXPECT(!fv_deltas_input(deltas, x));
}

DEVICE_TEST(the_caller_may_rewrite_its_gradient_between_passes) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_result *x = fv_watched_take(ZEROS(1, 2));
    FV_SCOPED fv_result *y = APPLY(ctx, fv_flatten(NULL), fv_ref(x));
    FV_SCOPED fv_tensor *dy = fv_random_normal(ctx, FV_F32, FV_SHAPE(1, 2), 1, 0);
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    REQUIRE_OK(fv_accumulate_keep(y, deltas, dy));
    REQUIRE_OK(fv_tensor_write(dy, FV_F32, (float[]){10, 20}, 2));
    REQUIRE_OK(fv_accumulate(y, deltas, dy));
    EXPECT_VALUES(fv_deltas_input(deltas, x), 0, 11, 21);
}

TEST(a_gradient_must_fit_and_one_that_does_not_spends_nothing) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_result *y = APPLY(ctx, fv_dense(1, 2, NULL), fv_constant_take(VECTOR(1)));
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_SCOPED fv_tensor *wrong = ZEROS(1, 2);
    FV_SCOPED fv_tensor *right = TENSOR(FV_F64, FV_SHAPE(2), 1, 2);
    EXPECT_FAILS(fv_accumulate(y, deltas, NULL), FV_ERROR_SHAPE, "shape [2] needs a gradient");
    EXPECT_FAILS(fv_accumulate(y, deltas, wrong), FV_ERROR_SHAPE, "shape [2], got [1, 2]");
    EXPECT(!deltas->incomplete);
    EXPECT_OK(fv_accumulate(y, deltas, right));
}

DEVICE_TEST(an_overwritten_weight_fails_the_pass_and_marks_the_deltas) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_layer *network = FV_SEQUENTIAL(fv_dense(1, 1, NULL), fv_dense(1, 1, NULL));
    FV_SCOPED fv_result *y = APPLY(ctx, fv_ref(network), fv_watched_take(VECTOR(1)));
    WITH_WEIGHT(network, "0.weight", 5);
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    EXPECT_FAILS(fv_accumulate(y, deltas, NULL), FV_ERROR_STATE,
                 "the backward pass of dense: a weight was overwritten");
    EXPECT(deltas->incomplete && fv_deltas_parameter(deltas, weight_of(network, "1.weight")));
    fv_deltas_clear(deltas);
    EXPECT(!deltas->incomplete);
}

DEVICE_TEST(an_overwritten_input_or_output_fails_the_pass) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_result *x = fv_watched_take(fv_random_normal(ctx, FV_F32, FV_SHAPE(1), 0, 1));
    FV_SCOPED fv_result *gelu = APPLY(ctx, fv_activation(FV_GELU, NULL), fv_ref(x));
    FV_SCOPED fv_result *relu = APPLY(ctx, fv_activation(FV_RELU, NULL), fv_ref(x));
    REQUIRE_OK(fv_tensor_write(fv_result_tensor(x), FV_F32, &(float){1}, 1));
    REQUIRE_OK(fv_tensor_write(fv_result_tensor(relu), FV_F32, &(float){1}, 1));
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    EXPECT_FAILS(fv_accumulate(gelu, deltas, NULL), FV_ERROR_STATE, "an input was overwritten");
    EXPECT_FAILS(fv_accumulate(relu, deltas, NULL), FV_ERROR_STATE, "an output was overwritten");
}

TEST(a_history_that_another_result_has_spent_fails_the_pass) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_result *trunk = APPLY(ctx, fv_dense(1, 1, NULL), fv_constant_take(VECTOR(1)));
    FV_SCOPED fv_result *left = APPLY(ctx, fv_dense(1, 1, NULL), fv_ref(trunk));
    FV_SCOPED fv_result *right = APPLY(ctx, fv_dense(1, 1, NULL), fv_ref(trunk));
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    EXPECT_OK(fv_accumulate(left, deltas, NULL));
    EXPECT_FAILS(fv_accumulate(right, deltas, NULL), FV_ERROR_STATE, "spent");
    EXPECT(deltas->incomplete);
}

enum { CHAIN_LENGTH = 100000 };

/* One network of that many layers, each adding 1. The history is kept, for the release to undo. */
static void *run_long_chain(void *unused) {
    static fv_layer *layers[CHAIN_LENGTH];
    fv_layer *step = WITH_WEIGHT(WITH_WEIGHT(fv_dense(1, 1, NULL), "weight", 1), "bias", 1);
    for (int i = 0; i < CHAIN_LENGTH; i++) layers[i] = i ? fv_ref(step) : step;
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_result *x = fv_watched_take(VECTOR(0));
    FV_SCOPED fv_layer *chain = fv_network(NULL, layers, CHAIN_LENGTH);
    for (int spends = 0; spends < 2; spends++) { /* or releases the whole history at once */
        FV_SCOPED fv_result *y = fv_eval(ctx, chain, FV_INPUTS(x));
        FV_SCOPED fv_deltas *deltas = fv_deltas_new();
        EXPECT_OK((spends ? fv_accumulate : fv_accumulate_keep)(y, deltas, NULL));
        EXPECT_VALUES(fv_result_tensor(y), 0, CHAIN_LENGTH);
        EXPECT_VALUES(fv_deltas_input(deltas, x), 0, 1);
    }
    return unused;
}

TEST(a_long_chain_is_walked_and_released_on_a_small_stack) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)256 << 10);
    if (EXPECT(pthread_create(&thread, &attributes, run_long_chain, NULL) == 0))
        pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}
