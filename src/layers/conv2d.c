/* Cross-correlation of [N, C, H, W] with [K, C / groups, R, S]; both are channels-last inside. */
#include "layers/built_in.h"

enum { PADDING_SAME = -1 };

typedef struct settings {
    int64_t in_channels, out_channels, groups;
    int64_t kernel_size[2], stride[2], padding[2], dilation[2];
    bool bias;
} settings;

static int64_t reach(const settings *s, int axis) {
    return s->dilation[axis] * (s->kernel_size[axis] - 1) + 1;
}

static fv_window window_of(const settings *s, bool tf32) {
    fv_window window = {.groups = s->groups, .tf32 = tf32};
    for (int i = 0; i < 2; i++) {
        bool same =
            s->padding[i] == PADDING_SAME; /* an odd total puts the extra one at the far end */
        window.size[i] = s->kernel_size[i];
        window.stride[i] = s->stride[i];
        window.dilation[i] = s->dilation[i];
        window.padding[i] = same ? (reach(s, i) - 1) / 2 : s->padding[i];
        window.far_padding[i] = same ? reach(s, i) / 2 : s->padding[i];
    }
    return window;
}

static fv_shape weight_shape(const settings *s) {
    return FV_SHAPE(s->out_channels, s->in_channels / s->groups, s->kernel_size[0],
                    s->kernel_size[1]);
}

static fv_status declare(const void *values, fv_declaration *declaration) {
    const settings *s = values;
    if (s->in_channels % s->groups != 0 || s->out_channels % s->groups != 0)
        return fv_fail(FV_ERROR_OPTION,
                       "groups %lld must divide in_channels %lld and out_channels %lld",
                       (long long)s->groups, (long long)s->in_channels, (long long)s->out_channels);
    if (s->padding[0] == PADDING_SAME && (s->stride[0] != 1 || s->stride[1] != 1))
        return fv_fail(FV_ERROR_OPTION, "padding \"same\" needs stride 1");
    return fv_declare_weight_and_bias(declaration, weight_shape(s), FV_WEIGHT_CHANNELS_LAST,
                                      s->bias);
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count;
    const settings *s = values;
    FV_TRY(fv_check_images(inputs));
    if (inputs->shape.dims[1] != s->in_channels)
        return fv_fail(FV_ERROR_SHAPE, "expected %lld input channels, got shape %s",
                       (long long)s->in_channels, FV_SHOW(inputs->shape));
    fv_window window = window_of(s, false);
    output->shape.dims[1] = s->out_channels;
    for (int i = 0; i < 2; i++) {
        int64_t room =
            inputs->shape.dims[2 + i] + window.padding[i] + window.far_padding[i] - reach(s, i);
        if (room < 0)
            return fv_fail(FV_ERROR_SHAPE,
                           "the kernel reaches over %lld x %lld pixels, more than shape %s has "
                           "with its padding",
                           (long long)reach(s, 0), (long long)reach(s, 1), FV_SHOW(inputs->shape));
        output->shape.dims[2 + i] = room / s->stride[i] + 1;
    }
    return FV_OK;
}

static double flops(const void *values, const fv_spec *inputs, const fv_spec *output) {
    (void)inputs;
    fv_shape weight = weight_shape(values);
    return 2.0 * (double)fv_shape_count(output->shape) * (double)fv_shape_product(&weight, 1, 4);
}

static fv_status convolve(fv_call *call, fv_op_kind kind, fv_tensor *out, fv_tensor *a,
                          fv_tensor *b, fv_tensor *bias) {
    FV_NEED(a && b);
    fv_window window = window_of(fv_call_settings(call), fv_call_tf32(call));
    return fv_run(call->ctx, kind, &window, FV_TENSORS(a, b, bias), &out, 1);
}

/* It is stored so already, unless it is tied to a weight of another kind of layer. */
static fv_tensor *channels_last_weight(fv_call *call) {
    return fv_arranged(call->ctx, fv_call_weight(call, FV_WEIGHT), call->dtype,
                       fv_channels_last(4));
}

static fv_status eval(fv_call *call) {
    if (fv_call_wants_weight(call, FV_WEIGHT)) fv_call_keep_input(call, 0);
    fv_tensor *x = fv_call_input_in(call, 0, fv_channels_last(4)), *bias;
    FV_SCOPED fv_tensor *weight = channels_last_weight(call);
    FV_TRY(fv_call_bias(call, &bias));
    return convolve(call, FV_OP_CONVOLUTION, fv_call_output_in(call, fv_channels_last(4)), x,
                    weight, bias);
}

static fv_status accumulate(fv_call *call) {
    fv_layout layout = fv_channels_last(4);
    fv_tensor *dy = fv_call_gradient_in(call, layout);
    FV_NEED(dy);
    if (fv_call_wants_input(call, 0)) {
        FV_SCOPED fv_tensor *weight = channels_last_weight(call);
        FV_TRY(convolve(call, FV_OP_CONVOLUTION_BACKWARD_INPUT,
                        fv_call_input_gradient_in(call, 0, layout), dy, weight, NULL));
    }
    if (fv_call_wants_weight(call, FV_WEIGHT)) {
        fv_tensor *dweight = fv_call_give_weight_gradient(
            call, FV_WEIGHT,
            fv_tensor_empty_in(call->ctx, call->dtype, weight_shape(fv_call_settings(call)),
                               layout));
        FV_TRY(convolve(call, FV_OP_CONVOLUTION_BACKWARD_WEIGHT, dweight, fv_call_input(call, 0),
                        dy, NULL));
    }
    return fv_accumulate_bias(call, dy);
}

const fv_layer_class fv_conv2d_class = {
    .size = sizeof(fv_layer_class),
    .type = "conv2d",
    .summary = "Cross-correlation of [N, C, H, W], with `weight` [out, in / groups, height, width] "
               "and `bias` [out].",
    .options =
        (const fv_option[]){
            FV_OPTION(settings, in_channels, INT, NULL, FV_POSITIVE, "channels of the input"),
            FV_OPTION(settings, out_channels, INT, NULL, FV_POSITIVE, "channels of the output"),
            FV_OPTION(settings, kernel_size, INT_PAIR, NULL, FV_POSITIVE, "height and width"),
            FV_OPTION(settings, stride, INT_PAIR, "1", "[1, 65535]", "step between outputs"),
            FV_OPTION(settings, padding, INT_PAIR, "0", "[0, 65535]|same", "zeros on each side"),
            FV_OPTION(settings, dilation, INT_PAIR, "1", "[1, 65535]", "step between taps"),
            FV_OPTION(settings, groups, INT, "1", FV_POSITIVE, "independent sets of channels"),
            FV_OPTION(settings, bias, BOOL, "true", NULL, "whether there is a bias"),
            {0}},
    .settings_size = sizeof(settings),
    .flags = FV_BUILT_IN,
    .examples = FV_EXAMPLES(
        {"in_channels=1, out_channels=8, kernel_size=3, padding=1", "2,1,6,5"},
        {"in_channels=8, out_channels=8, kernel_size=[2, 3], padding=same, bias=false", "2,8,4,5"},
        {"in_channels=4, out_channels=6, kernel_size=3, stride=[2, 3], dilation=[2, 1], "
         "padding=[0, 2], groups=2",
         "3,4,8,7"}),
    .declare = declare,
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
    .flops = flops,
};

fv_layer *fv_conv2d(int64_t in_channels, int64_t out_channels, int64_t kernel_size,
                    const char *options) {
    char kernel[48] = "";
    if (kernel_size != 0)
        snprintf(kernel, sizeof kernel, ", kernel_size=%lld", (long long)kernel_size);
    return fv_layer_with(&fv_conv2d_class, options, "in_channels=%lld, out_channels=%lld%s",
                         (long long)in_channels, (long long)out_channels, kernel);
}
