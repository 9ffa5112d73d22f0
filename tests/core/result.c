/* Which results are alive, and what they keep. */
#include "core/pass.h"

DEVICE_TEST(a_result_is_alive_if_something_trainable_or_watched_is_behind_it) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    for (int i = 0; i < 4; i++) {
        bool watched = i % 2, frozen = i / 2;
        FV_SCOPED fv_result *y =
            APPLY(ctx, fv_dense(1, 1, frozen ? "frozen=true" : NULL),
                  watched ? fv_watched_take(VECTOR(1)) : fv_constant_take(VECTOR(1)));
        EXPECT(y && fv_result_alive(y) == (watched || !frozen));
    }
}

TEST(integers_cannot_be_watched) {
    EXPECT_NULL(fv_watched_take(TENSOR(FV_I32, FV_SHAPE(1), 1)), FV_ERROR_ARGUMENT,
                "i32 has no gradient");
}

DEVICE_TEST(a_frozen_layer_passes_the_gradient_on_and_gets_none) {
    PASS(p, FV_SEQUENTIAL(scaling_layer(2, NULL), scaling_layer(3, "frozen=true")), NULL,
         VECTOR(5));
    EXPECT_VALUES(p.dx[0], 0, 6);
    EXPECT_VALUES(pass_gradient(&p, "0.weight"), 0, 15);
    EXPECT(!pass_gradient(&p, "1.weight") && fv_error_code() == FV_OK);
}

DEVICE_TEST(detaching_shares_the_tensor_and_cuts_the_history) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_result *x = fv_watched_take(VECTOR(3));
    FV_SCOPED fv_result *cut = fv_detach(x);
    EXPECT(fv_result_tensor(cut) == fv_result_tensor(x) && !fv_result_alive(cut));
    FV_SCOPED fv_result *square = APPLY(ctx, fv_multiply(NULL), fv_ref(x), fv_ref(cut));
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    REQUIRE_OK(fv_accumulate(square, deltas, NULL));
    EXPECT_VALUES(fv_deltas_input(deltas, x), 0, 3);
    EXPECT(!fv_deltas_input(deltas, cut));
    EXPECT_FAILS(fv_accumulate(cut, deltas, NULL), FV_ERROR_STATE, "not alive");
}

/* Takes the layer. Counts the buffers that its result alone holds. */
static int64_t buffers_held(fv_layer *layer, const char *options, bool goes_back) {
    FV_SCOPED fv_context *ctx = test_context(options);
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    fv_result *y = APPLY(ctx, layer, fv_watched_take(ZEROS(1, 1, 1, 1)));
    if (goes_back) EXPECT_OK(fv_accumulate(y, deltas, NULL));
    int64_t with_it = fv_live_objects("storage");
    fv_unref(y);
    return with_it - fv_live_objects("storage");
}

static fv_layer *three_gelus(void) {
    return FV_SEQUENTIAL(fv_activation(FV_GELU, "name=gelu"), fv_same_as("gelu", NULL),
                         fv_same_as("gelu", NULL));
}

DEVICE_TEST(inference_keeps_nothing_but_the_output) {
    EXPECT(buffers_held(three_gelus(), NULL, false) == 1);
}

DEVICE_TEST(a_history_keeps_only_what_the_way_back_needs) {
    EXPECT(buffers_held(three_gelus(), "training=true", false) == 4);
    EXPECT(buffers_held(FV_SEQUENTIAL(fv_avg_pool2d(1, NULL), fv_avg_pool2d(1, NULL)),
                        "training=true", false) == 1);
}

DEVICE_TEST(a_backward_pass_frees_the_history_while_the_result_is_held) {
    EXPECT(buffers_held(three_gelus(), "training=true", true) == 1);
}
