/* The primitives' own allocations: scratch space, padded images, and the parts of long sums. */
#include "support/test.h"

static fv_status convolve_both_ways(void) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, training=true, threads=2");
    FV_NEED(ctx);
    FV_SCOPED fv_layer *layer = fv_conv2d(1, 2, 2, "padding=[1, 0]");
    FV_SCOPED fv_result *x = fv_watched_take(fv_tensor_new(FV_F32, FV_SHAPE(1, 1, 182, 182), NULL));
    FV_SCOPED fv_result *y = fv_eval(ctx, layer, &x, 1);
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_NEED(y && deltas);
    return fv_accumulate(y, deltas, fv_result_tensor(y));
}

TEST(a_convolution_survives_each_failed_allocation) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(convolve_both_ways);
}
