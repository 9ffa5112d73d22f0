/* y = x where that is positive, and weight * x elsewhere. */
#include "layers/norm.h"

typedef struct settings {
    int64_t num_parameters;
    double init;
} settings;

static fv_status declare(const void *values, fv_declaration *declaration) {
    const settings *s = values;
    return fv_declare_weight(declaration, "weight", FV_SHAPE(s->num_parameters), FV_INIT_CONSTANT,
                             s->init, 0);
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count, (void)output;
    int64_t channels = ((const settings *)values)->num_parameters;
    return channels == 1 ? FV_OK : fv_check_channel_count(inputs, channels);
}

/* Returns a view of the weight, or of its gradient, that broadcasts along axis 1 of the input. */
static fv_tensor *along_channels(const fv_call *call, const fv_tensor *weight) {
    if (!weight) return NULL;
    fv_shape shape = fv_call_input_shape(call, 0);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis == 1 ? fv_count(weight) : 1;
    return fv_tensor_reshaped(weight, shape);
}

/* out = in, times the weight where x is not positive. */
static fv_status bend(fv_call *call, fv_tensor *out, fv_tensor *in, fv_tensor *x) {
    FV_SCOPED fv_tensor *weight = along_channels(call, fv_call_weight(call, FV_WEIGHT));
    FV_NEED(x && weight);
    return FV_MAP(call->ctx, out, "where(x > 0, in, weight * in)", {"x", .tensor = x},
                  {"in", .tensor = in}, {"weight", .tensor = weight});
}

static fv_status eval(fv_call *call) {
    fv_call_keep_input(call, 0);
    fv_tensor *x = fv_call_input(call, 0);
    return bend(call, fv_call_output_over(call, 0), x, x);
}

static fv_status accumulate_weight(fv_call *call, fv_tensor *x, fv_tensor *dy) {
    FV_SCOPED fv_tensor *terms = fv_tensor_empty_like(call->ctx, fv_dtype_widened(call->dtype), x);
    FV_TRY(FV_MAP(call->ctx, terms, "where(x > 0, 0, x * dy)", {"x", .tensor = x},
                  {"dy", .tensor = dy}));
    FV_SCOPED fv_tensor *dweight =
        along_channels(call, fv_call_wide_weight_gradient(call, FV_WEIGHT));
    return fv_sum(call->ctx, dweight, terms, 1);
}

static fv_status accumulate(fv_call *call) {
    fv_tensor *x = fv_call_input(call, 0);
    fv_tensor *dy = x ? fv_call_gradient_in(call, fv_layout_of(x)) : NULL;
    FV_NEED(dy);
    if (fv_call_wants_weight(call, FV_WEIGHT)) FV_TRY(accumulate_weight(call, x, dy));
    if (!fv_call_wants_input(call, 0)) return FV_OK;
    return bend(call, fv_call_input_gradient_over(call, 0), dy, x);
}

const fv_layer_class fv_prelu_class = {
    .size = sizeof(fv_layer_class),
    .type = "prelu",
    .summary = "`x` where that is positive, and `weight * x` elsewhere.",
    .options =
        (const fv_option[]){
            FV_OPTION(settings, num_parameters, INT, "1", FV_POSITIVE, "1, or the size of axis 1"),
            FV_OPTION(settings, init, NUMBER, "0.25", NULL, "the weight's initial value"),
            {0}},
    .settings_size = sizeof(settings),
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"", "19"}, {"num_parameters=4", "2,4,3,2"}),
    .declare = declare,
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
};

fv_layer *fv_prelu(int64_t num_parameters, const char *options) {
    return fv_layer_with(&fv_prelu_class, options, "num_parameters=%lld",
                         (long long)num_parameters);
}
