/* y = x W' + b on the last axis; dx = dy W, dW = dy' x, db = the sum of dy's rows. */
#include "layers/linear.h"

typedef struct settings {
    int64_t in_features, out_features;
    bool bias;
} settings;

static fv_status declare(const void *values, fv_declaration *declaration) {
    const settings *s = values;
    return fv_declare_weight_and_bias(declaration, FV_SHAPE(s->out_features, s->in_features), 0,
                                      s->bias);
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count;
    const settings *s = values;
    return fv_last_axis_shape(inputs, s->in_features, s->out_features, output);
}

static fv_linear linear_of(const fv_call *call) {
    const settings *s = fv_call_settings(call);
    return (fv_linear){FV_WEIGHT, s->bias ? FV_BIAS : FV_NO_BIAS};
}

static fv_status eval(fv_call *call) {
    if (fv_call_wants_weight(call, FV_WEIGHT)) fv_call_keep_input(call, 0);
    FV_SCOPED fv_tensor *x = fv_as_rows(call->ctx, fv_call_input_in(call, 0, fv_row_major()));
    FV_SCOPED fv_tensor *y = fv_as_rows(call->ctx, fv_call_output(call));
    return fv_linear_eval(call, linear_of(call), y, x);
}

static fv_status accumulate(fv_call *call) {
    FV_SCOPED fv_tensor *dy = fv_as_rows(call->ctx, fv_call_gradient_in(call, fv_row_major()));
    if (fv_call_wants_input(call, 0)) {
        FV_SCOPED fv_tensor *dx =
            fv_as_rows(call->ctx, fv_call_input_gradient_in(call, 0, fv_row_major()));
        FV_TRY(fv_linear_input_gradient(call, linear_of(call), dx, dy, false));
    }
    FV_SCOPED fv_tensor *x = fv_call_wants_weight(call, FV_WEIGHT)
                                 ? fv_as_rows(call->ctx, fv_call_input(call, 0))
                                 : NULL;
    return fv_linear_weight_gradients(call, linear_of(call), dy, x);
}

const fv_layer_class fv_dense_class = {
    .size = sizeof(fv_layer_class),
    .type = "dense",
    .summary = "`x W' + b` on the last axis, with `weight` [out, in] and `bias` [out].",
    .options = (const fv_option[]){FV_OPTION(settings, in_features, INT, NULL, FV_POSITIVE,
                                             "size of the input's last axis"),
                                   FV_OPTION(settings, out_features, INT, NULL, FV_POSITIVE,
                                             "size of the output's last axis"),
                                   FV_OPTION(settings, bias, BOOL, "true", NULL,
                                             "whether there is a bias"),
                                   {0}},
    .settings_size = sizeof(settings),
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"in_features=5, out_features=19", "7,5"},
                            {"in_features=8, out_features=1", "8"},
                            {"in_features=1, out_features=3, bias=false", "2,3,1"}),
    .declare = declare,
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
    .mixes_batch = fv_last_axis_mixes_batch,
    .flops = fv_last_axis_flops,
};

fv_layer *fv_dense(int64_t in_features, int64_t out_features, const char *options) {
    return fv_layer_with(&fv_dense_class, options, "in_features=%lld, out_features=%lld",
                         (long long)in_features, (long long)out_features);
}
