/* softmax(scale q k') v, for each item and head. */
#include "layers/attend.h"

typedef struct settings {
    bool causal;
    double scale; /* 0 for the default */
} settings;

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)values, (void)count;
    const fv_shape *q = &inputs[FV_QUERIES].shape, *k = &inputs[FV_KEYS].shape,
                   *v = &inputs[FV_VALUES].shape;
    bool fits = q->rank == 4 && k->rank == 4 && v->rank == 4 && q->dims[FV_FEATURES] > 0 &&
                q->dims[FV_FEATURES] == k->dims[FV_FEATURES] &&
                k->dims[FV_STEPS] == v->dims[FV_STEPS];
    for (int axis = 0; fits && axis <= FV_HEADS; axis++)
        fits = q->dims[axis] == k->dims[axis] && q->dims[axis] == v->dims[axis];
    if (!fits)
        return fv_fail(
            FV_ERROR_SHAPE,
            "expected q [N, heads, T, D], k [N, heads, S, D] and v [N, heads, S, E], got "
            "shapes %s, %s and %s",
            FV_SHOW(*q), FV_SHOW(*k), FV_SHOW(*v));
    output->shape.dims[FV_FEATURES] = v->dims[FV_FEATURES];
    return FV_OK;
}

static double flops(const void *values, const fv_spec *inputs, const fv_spec *output) {
    (void)values;
    return 2 * (double)(fv_shape_count(inputs->shape) + fv_shape_count(output->shape)) *
           (double)inputs[FV_KEYS].shape.dims[FV_STEPS];
}

static fv_attention_args arguments_of(const fv_call *call) {
    const settings *s = fv_call_settings(call);
    double usual = 1 / sqrt((double)fv_call_input_shape(call, FV_QUERIES).dims[FV_FEATURES]);
    return (fv_attention_args){
        .scale = s->scale != 0 ? s->scale : usual, .tf32 = fv_call_tf32(call), .causal = s->causal};
}

static fv_status eval(fv_call *call) {
    FV_SCOPED_ATTENDING fv_attending a = {.args = arguments_of(call)};
    for (int i = FV_QUERIES; i <= FV_VALUES; i++) a.at[i] = fv_ref(fv_call_input(call, i));
    a.at[FV_MIXED] = fv_ref(fv_call_output(call));
    return fv_attend(call, &a);
}

static fv_status accumulate(fv_call *call) {
    FV_SCOPED_ATTENDING fv_attending a = {.args = arguments_of(call),
                                          .at[FV_MIXED_GRADIENT] = fv_ref(fv_call_gradient(call))};
    fv_tensor *gradients[3];
    for (int i = FV_QUERIES; i <= FV_VALUES; i++)
        gradients[i] = fv_call_input_gradient_in(call, i, fv_row_major());
    return fv_attend_backward(call, &a, gradients);
}

const fv_layer_class fv_scaled_dot_product_attention_class = {
    .size = sizeof(fv_layer_class),
    .type = "scaled_dot_product_attention",
    .summary =
        "`softmax(scale q k') v` from q [N, heads, T, D], k [N, heads, S, D] and v [N, heads, "
        "S, E]. If causal, it carries `keys` and `values`.",
    .options =
        (const fv_option[]){
            FV_OPTION(settings, causal, BOOL, "false", NULL, "query i sees the keys up to i"),
            FV_OPTION(settings, scale, NUMBER, "null", "(0, 1e30]", "1 / sqrt(D) if not given"),
            {0}},
    .settings_size = sizeof(settings),
    .min_inputs = 3,
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"", "2,2,3,4 2,2,5,4 2,2,5,3"},
                            {"causal=true, scale=0.7", "2,1,5,3 2,1,4,3 2,1,4,3"}),
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
    .flops = flops,
};

fv_layer *fv_scaled_dot_product_attention(const char *options) {
    return fv_layer_new("scaled_dot_product_attention", options);
}
