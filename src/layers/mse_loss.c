/* (prediction - target)^2; its gradient is 2 (prediction - target). */
#include "layers/built_in.h"

typedef struct settings {
    int reduction;
} settings;

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count;
    if (!fv_shape_equal(&inputs[0].shape, &inputs[1].shape))
        return fv_fail(FV_ERROR_SHAPE, "expected a target of the prediction's shape %s, got %s",
                       FV_SHOW(inputs[0].shape), FV_SHOW(inputs[1].shape));
    if (((const settings *)values)->reduction != FV_REDUCE_NONE) output->shape.rank = 0;
    return FV_OK;
}

static double scale_of(const fv_call *call, const fv_tensor *difference) {
    const settings *s = fv_call_settings(call);
    return s->reduction == FV_REDUCE_MEAN ? 1 / (double)fv_count(difference) : 1;
}

static fv_status eval(fv_call *call) {
    const settings *s = fv_call_settings(call);
    fv_tensor *prediction = fv_call_input(call, 0), *loss = fv_call_output(call);
    FV_SCOPED fv_tensor *difference =
        fv_tensor_empty_like(call->ctx, fv_dtype_widened(call->dtype), prediction);
    FV_TRY(FV_MAP(call->ctx, difference, "p - t", {"p", .tensor = prediction},
                  {"t", .tensor = fv_call_input(call, 1)}));
    fv_call_keep(call, 0, difference);
    if (s->reduction == FV_REDUCE_NONE)
        return FV_MAP(call->ctx, loss, "d * d", {"d", .tensor = difference});
    if (fv_count(difference) == 0)
        return fv_sum(call->ctx, loss, difference, scale_of(call, difference));
    return fv_run(call->ctx, FV_OP_SUM, &(fv_sum_args){scale_of(call, difference), .squares = true},
                  &difference, 1, &loss, 1);
}

static fv_status accumulate(fv_call *call) {
    fv_tensor *difference = fv_call_kept(call, 0);
    FV_NEED(difference);
    for (int i = 0; i < 2; i++) {
        if (!fv_call_wants_input(call, i)) continue;
        FV_TRY(FV_MAP(call->ctx, fv_call_input_gradient_in(call, i, fv_layout_of(difference)),
                      "factor * dy * d",
                      {"factor", .number = (i == 0 ? 2 : -2) * scale_of(call, difference)},
                      {"dy", .tensor = fv_call_gradient(call)}, {"d", .tensor = difference}));
    }
    return FV_OK;
}

const fv_layer_class fv_mse_loss_class = {
    .size = sizeof(fv_layer_class),
    .type = "mse_loss",
    .summary = "The squared difference of a prediction and a target of one shape.",
    .options = (const fv_option[]){FV_REDUCTION_OPTION(settings), {0}},
    .settings_size = sizeof(settings),
    .min_inputs = 2,
    .flags = FV_BUILT_IN | FV_LAYER_LOSS,
    .examples =
        FV_EXAMPLES({"", "4,3 4,3"}, {"reduction=sum", "5 5"}, {"reduction=none", "2,3,2 2,3,2"}),
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
};

fv_layer *fv_mse_loss(const char *options) {
    return fv_layer_new("mse_loss", options);
}
