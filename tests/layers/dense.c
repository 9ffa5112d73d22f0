#include "support/test.h"

DEVICE_TEST(dense_gives_known_values_and_gradients) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_layer *layer = fv_dense(2, 2, NULL);
    REQUIRE_OK(fv_to(layer, ctx));
    FV_SCOPED fv_dict *parameters = fv_layer_parameters(layer);
    fv_parameter *weight = fv_dict_parameter(parameters, "weight");
    fv_parameter *bias = fv_dict_parameter(parameters, "bias");
    REQUIRE_OK(fv_tensor_write(fv_parameter_tensor(weight), FV_F64, (double[]){1, 2, 3, 4}, 4));
    REQUIRE_OK(fv_tensor_write(fv_parameter_tensor(bias), FV_F64, (double[]){10, 20}, 2));

    FV_SCOPED fv_result *x = fv_watched_take(TENSOR(FV_F32, FV_SHAPE(1, 2), 5, 6));
    FV_SCOPED fv_result *y = fv_eval(ctx, layer, &x, 1);
    EXPECT_VALUES(fv_result_tensor(y), 0, 27, 59);

    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_SCOPED fv_tensor *dy = TENSOR(FV_F32, FV_SHAPE(1, 2), 1, -1);
    REQUIRE_OK(fv_accumulate(y, deltas, dy));
    EXPECT_VALUES(fv_deltas_input(deltas, x), 0, -2, -2);
    EXPECT_VALUES(fv_deltas_parameter(deltas, weight), 0, 5, 6, -5, -6);
    EXPECT_VALUES(fv_deltas_parameter(deltas, bias), 0, 1, -1);
}
