/* Softmax and its logarithm along one axis, which is put innermost in memory. */
#include "layers/built_in.h"

typedef struct settings {
    int64_t dim;
} settings;

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count, (void)output;
    int axis;
    return fv_shape_axis(&inputs->shape, ((const settings *)values)->dim, "dim", &axis);
}

static int axis_of(const settings *s, const fv_shape *shape) {
    return (int)(s->dim < 0 ? s->dim + FV_MAX(shape->rank, 1) : s->dim);
}

static bool mixes_batch(const void *values, const fv_spec *inputs, int count) {
    (void)count;
    return axis_of(values, &inputs->shape) == 0;
}

static fv_softmax_args arguments_of(const fv_call *call, fv_layout *layout) {
    fv_shape shape = fv_call_input_shape(call, 0);
    int axis = axis_of(fv_call_settings(call), &shape);
    *layout = fv_axis_last(shape.rank, axis);
    return (fv_softmax_args){shape.rank ? shape.dims[axis] : 1,
                             call->node->class == &fv_log_softmax_class};
}

static fv_status eval(fv_call *call) {
    fv_layout layout;
    fv_softmax_args args = arguments_of(call, &layout);
    fv_tensor *x = fv_call_input_in(call, 0, layout);
    FV_NEED(x);
    fv_call_keep_output(call);
    return fv_run(call->ctx, FV_OP_SOFTMAX, &args, &x, 1, FV_TENSORS(fv_call_output_over(call, 0)));
}

static fv_status accumulate(fv_call *call) {
    fv_layout layout;
    fv_softmax_args args = arguments_of(call, &layout);
    fv_tensor *y = fv_call_output(call), *dy = fv_call_gradient_in(call, layout);
    FV_NEED(y && dy);
    return fv_run(call->ctx, FV_OP_SOFTMAX_BACKWARD, &args, FV_TENSORS(y, dy),
                  FV_TENSORS(fv_call_input_gradient_over(call, 0)));
}

static const fv_option option_table[] = {
    FV_OPTION(settings, dim, INT, "-1", "[-8, 7]", "the axis of the classes"), {0}};
static const fv_example examples[] = {{"", "3,7"}, {"dim=1", "2,5,3"}, {"dim=0", "300,2"}, {0}};

#define SOFTMAX_CLASS(name, sentence)                                                              \
    {                                                                                              \
        .size = sizeof(fv_layer_class), .type = (name), .summary = (sentence),                     \
        .options = option_table, .settings_size = sizeof(settings), .flags = FV_OF_PRIMITIVES,     \
        .examples = examples, .shape = shape, .eval = eval, .accumulate = accumulate,              \
        .mixes_batch = mixes_batch                                                                 \
    }

const fv_layer_class fv_softmax_class =
    SOFTMAX_CLASS("softmax", "`exp(x) / sum(exp(x))` along one axis.");
const fv_layer_class fv_log_softmax_class =
    SOFTMAX_CLASS("log_softmax", "`x - log(sum(exp(x)))` along one axis.");

fv_layer *fv_softmax(const char *options) {
    return fv_layer_new("softmax", options);
}

fv_layer *fv_log_softmax(const char *options) {
    return fv_layer_new("log_softmax", options);
}
