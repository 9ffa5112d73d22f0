/* A convolution that knows how many filters it has, and learns from each input how they divide into
 * input and output channels. */
#include "layers/spatial.h"

enum { BY_OUTPUT, BY_INPUT };

typedef struct settings {
    int64_t filters, kernel_size[2], stride[2], padding[2];
    int order;
} settings;

static fv_shape weight_shape(const settings *s) {
    return FV_SHAPE(s->filters, s->kernel_size[0], s->kernel_size[1]);
}

static fv_status declare(const void *values, fv_declaration *declaration) {
    const settings *s = values;
    double usual_fan_in =
        sqrt((double)s->filters) * (double)(s->kernel_size[0] * s->kernel_size[1]);
    return fv_declare_weight(declaration, "weight", weight_shape(s), FV_INIT_UNIFORM,
                             1 / sqrt(usual_fan_in), 0);
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count;
    const settings *s = values;
    FV_TRY(fv_check_images(inputs));
    const int64_t *in = inputs->shape.dims;
    if (in[1] == 0 || s->filters % in[1] != 0)
        return fv_fail(FV_ERROR_SHAPE,
                       "expected channels that divide its %lld filters, got shape %s",
                       (long long)s->filters, FV_SHOW(inputs->shape));
    output->shape.dims[1] = s->filters / in[1];
    for (int i = 0; i < 2; i++) {
        int64_t room = in[2 + i] + 2 * s->padding[i] - s->kernel_size[i];
        if (room < 0)
            return fv_fail(FV_ERROR_SHAPE, "the kernel %s is larger than shape %s with its padding",
                           fv_list_text(s->kernel_size, 2).text, FV_SHOW(inputs->shape));
        output->shape.dims[2 + i] = room / s->stride[i] + 1;
    }
    return FV_OK;
}

static double flops(const void *values, const fv_spec *inputs, const fv_spec *output) {
    const int64_t *kernel = ((const settings *)values)->kernel_size;
    return 2 * (double)fv_shape_count(output->shape) *
           (double)(inputs->shape.dims[1] * kernel[0] * kernel[1]);
}

static fv_status convolve(fv_call *call, fv_op_kind kind, fv_tensor *out, fv_tensor *a,
                          fv_tensor *b) {
    const settings *s = fv_call_settings(call);
    fv_window window = {.groups = 1, .dilation = {1, 1}, .tf32 = fv_call_tf32(call)};
    for (int i = 0; i < 2; i++) {
        window.size[i] = s->kernel_size[i];
        window.stride[i] = s->stride[i];
        window.padding[i] = window.far_padding[i] = s->padding[i];
    }
    FV_NEED(a && b);
    return fv_run(call->ctx, kind, &window, FV_TENSORS(a, b, NULL), &out, 1);
}

/* A view of a tensor like the weight, as [out, in, height, width]. */
static fv_tensor *as_filters(const fv_call *call, fv_tensor *bank) {
    const settings *s = fv_call_settings(call);
    int64_t in = fv_call_input_shape(call, 0).dims[1],
            first = s->order == BY_INPUT ? in : s->filters / in;
    FV_SCOPED fv_tensor *split =
        fv_view_as(bank, FV_SHAPE(first, s->filters / first, s->kernel_size[0], s->kernel_size[1]));
    return split ? fv_tensor_swapped(split, 0, s->order == BY_INPUT) : NULL;
}

static fv_status apply_weight(fv_call *call, fv_op_kind kind, fv_tensor *from) {
    FV_SCOPED fv_tensor *filters = as_filters(call, fv_call_weight(call, FV_WEIGHT));
    FV_SCOPED fv_tensor *weight = fv_arranged(call->ctx, filters, call->dtype, fv_channels_last(4));
    return convolve(call, kind, fv_call_destination(call, fv_channels_last(4)), from, weight);
}

static fv_status eval(fv_call *call) {
    if (fv_call_wants_weight(call, FV_WEIGHT)) fv_call_keep_input(call, 0);
    return apply_weight(call, FV_OP_CONVOLUTION, fv_call_input_in(call, 0, fv_channels_last(4)));
}

static fv_status accumulate(fv_call *call) {
    fv_tensor *dy = fv_call_gradient_in(call, fv_channels_last(4));
    if (fv_call_wants_input(call, 0))
        FV_TRY(apply_weight(call, FV_OP_CONVOLUTION_BACKWARD_INPUT, dy));
    if (!fv_call_wants_weight(call, FV_WEIGHT)) return FV_OK;
    FV_SCOPED fv_tensor *filters = as_filters(call, fv_call_wide_weight_gradient(call, FV_WEIGHT));
    FV_NEED(filters);
    FV_SCOPED fv_tensor *dweight =
        fv_tensor_empty_in(call->ctx, call->dtype, filters->shape, fv_channels_last(4));
    FV_TRY(convolve(call, FV_OP_CONVOLUTION_BACKWARD_WEIGHT, dweight, fv_call_input(call, 0), dy));
    return fv_copy(call->ctx, filters, dweight);
}

const fv_layer_class fv_filter_bank_class = {
    .size = sizeof(fv_layer_class),
    .type = "filter_bank",
    .summary =
        "A `conv2d` with no bias, for [files](mindseye.md) that do not say how many channels it "
        "takes: C channels give `filters` / C. Its `weight` is [filters, height, width].",
    .options =
        (const fv_option[]){
            FV_OPTION(settings, filters, INT, NULL, FV_POSITIVE,
                      "input channels times output channels"),
            FV_OPTION(settings, kernel_size, INT_PAIR, NULL, "[1, 32767]",
                      "height and width of a filter"),
            FV_OPTION(settings, stride, INT_PAIR, "1", "[1, 65535]", "step between windows"),
            FV_OPTION(settings, padding, INT_PAIR, "0", "[0, 65535]", "zeros on each side"),
            FV_OPTION(settings, order, CHOICE, "by_output", "by_output|by_input",
                      "the channel whose filters are adjacent"),
            {0}},
    .settings_size = sizeof(settings),
    .flags = FV_OF_PRIMITIVES,
    .examples =
        FV_EXAMPLES({"filters=6, kernel_size=3, padding=1", "2,2,4,5"},
                    {"filters=6, kernel_size=[2, 3], stride=[2, 1], order=by_input", "2,3,5,4"}),
    .declare = declare,
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
    .flops = flops,
};

fv_layer *fv_filter_bank(int64_t filters, int64_t kernel_size, const char *options) {
    return kernel_size
               ? fv_layer_with(&fv_filter_bank_class, options, "filters=%lld, kernel_size=%lld",
                               (long long)filters, (long long)kernel_size)
               : fv_layer_with_size(&fv_filter_bank_class, options, "filters", filters);
}
