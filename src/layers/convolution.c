/* Cross-correlation of [N, C, ...] with [K, C / groups, ...]; both are channels-last inside. A
 * transposed one is the same window run backwards, with the input and the output swapped. */
#include "layers/spatial.h"

enum { PADDING_SAME = -1 }; /* and "valid" is -2 */

typedef struct settings {
    int64_t in_channels, out_channels, groups;
    fv_shape kernel_size, stride, padding, dilation;
    fv_shape output_padding; /* of rank 0 unless it is transposed */
    bool bias;
} settings;

static bool is_transposed(const settings *s) {
    return s->output_padding.rank > 0;
}

static int64_t reach(const fv_window *window, int i) {
    return window->dilation[i] * (window->size[i] - 1) + 1;
}

static fv_window window_of(const settings *s, int axes) {
    fv_window window = {.groups = s->groups};
    for (int i = 0; i < axes; i++) {
        int64_t padding = fv_size_at(&s->padding, i), stride = fv_size_at(&s->stride, i);
        window.size[i] = fv_size_at(&s->kernel_size, i);
        window.stride[i] = stride;
        window.dilation[i] = fv_size_at(&s->dilation, i);
        window.padding[i] = window.far_padding[i] = FV_MAX(padding, 0);
        if (padding == PADDING_SAME) { /* an odd total puts the extra one at the far end */
            window.padding[i] = (reach(&window, i) - 1) / 2;
            window.far_padding[i] = reach(&window, i) / 2;
        }
        /* Output padding must not make room for another step of the window. */
        window.far_padding[i] -= fv_size_at(&s->output_padding, i) / stride * stride;
    }
    return window;
}

static fv_shape weight_shape(const settings *s, int axes) {
    int64_t rows = is_transposed(s) ? s->in_channels : s->out_channels,
            columns = is_transposed(s) ? s->out_channels : s->in_channels;
    fv_shape shape = {2 + axes, {rows, columns / s->groups}};
    for (int i = 0; i < axes; i++) shape.dims[2 + i] = fv_size_at(&s->kernel_size, i);
    return shape;
}

static fv_status check_window(const settings *s, int axes) {
    FV_TRY(fv_check_sizes("kernel_size", &s->kernel_size, axes));
    FV_TRY(fv_check_sizes("stride", &s->stride, axes));
    FV_TRY(fv_check_sizes("padding", &s->padding, axes));
    FV_TRY(fv_check_sizes("dilation", &s->dilation, axes));
    FV_TRY(fv_check_sizes("output_padding", &s->output_padding, axes));
    for (int i = 0; i < axes; i++) {
        int64_t stride = fv_size_at(&s->stride, i), dilation = fv_size_at(&s->dilation, i),
                extra = fv_size_at(&s->output_padding, i);
        if (s->padding.dims[0] == PADDING_SAME && stride != 1)
            return fv_fail(FV_ERROR_OPTION, "padding \"same\" needs stride 1");
        if (extra >= FV_MAX(stride, dilation))
            return fv_fail(FV_ERROR_OPTION,
                           "output_padding %lld must be less than stride %lld or dilation %lld",
                           (long long)extra, (long long)stride, (long long)dilation);
    }
    return FV_OK;
}

static fv_status declare(const settings *s, int axes, fv_declaration *declaration) {
    if (s->in_channels % s->groups != 0 || s->out_channels % s->groups != 0)
        return fv_fail(FV_ERROR_OPTION,
                       "groups %lld must divide in_channels %lld and out_channels %lld",
                       (long long)s->groups, (long long)s->in_channels, (long long)s->out_channels);
    FV_TRY(check_window(s, axes));
    fv_shape weight = weight_shape(s, axes);
    FV_TRY(fv_declare_weight_and_bias(declaration, weight, FV_WEIGHT_CHANNELS_LAST, false));
    if (!s->bias) return FV_OK;
    /* As in PyTorch, this counts the weight's axis 1 even where that holds the outputs. */
    double fan_in = (double)fv_shape_product(&weight, 1, weight.rank);
    return fv_declare_weight(declaration, "bias", FV_SHAPE(s->out_channels), FV_INIT_UNIFORM,
                             1 / sqrt(fan_in), 0);
}

static fv_status check_input(const settings *s, int axes, const fv_shape *shape) {
    static const char *const forms[] = {"sequences [N, C, L]", "images [N, C, H, W]",
                                        "volumes [N, C, D, H, W]"};
    if (shape->rank != 2 + axes || fv_shape_product(shape, 2, shape->rank) == 0)
        return fv_fail(FV_ERROR_SHAPE, "expected %s, got shape %s", forms[axes - 1],
                       FV_SHOW(*shape));
    if (shape->dims[1] == s->in_channels) return FV_OK;
    return fv_fail(FV_ERROR_SHAPE, "expected %lld input channels, got shape %s",
                   (long long)s->in_channels, FV_SHOW(*shape));
}

static fv_status shrink(const settings *s, const fv_shape *in, fv_shape *out) {
    int axes = in->rank - 2;
    fv_window window = window_of(s, axes);
    for (int i = 0; i < axes; i++) {
        int64_t padded = in->dims[2 + i] + window.padding[i] + window.far_padding[i];
        if (padded < reach(&window, i))
            return fv_fail(FV_ERROR_SHAPE,
                           "the kernel reaches over %lld pixels, more than axis %d of shape %s has "
                           "with its padding",
                           (long long)reach(&window, i), 2 + i, FV_SHOW(*in));
        out->dims[2 + i] = (padded - reach(&window, i)) / window.stride[i] + 1;
    }
    return FV_OK;
}

static fv_status grow(const settings *s, const fv_shape *in, fv_shape *out) {
    int axes = in->rank - 2;
    fv_window window = window_of(s, axes);
    for (int i = 0; i < axes; i++) {
        /* Capped where the output is far too large anyway. */
        int64_t steps = FV_MIN(in->dims[2 + i] - 1, INT64_MAX / 2 / window.stride[i]);
        out->dims[2 + i] = steps * window.stride[i] + reach(&window, i) - 2 * window.padding[i] +
                           fv_size_at(&s->output_padding, i);
        if (out->dims[2 + i] < 1)
            return fv_fail(FV_ERROR_SHAPE, "padding %lld leaves no output for axis %d of shape %s",
                           (long long)window.padding[i], 2 + i, FV_SHOW(*in));
    }
    return FV_OK;
}

static fv_status shape(const settings *s, int axes, const fv_shape *in, fv_shape *out) {
    FV_TRY(check_input(s, axes, in));
    out->dims[1] = s->out_channels;
    return is_transposed(s) ? grow(s, in, out) : shrink(s, in, out);
}

static double flops(const void *values, const fv_spec *inputs, const fv_spec *output) {
    fv_shape weight = weight_shape(values, output->shape.rank - 2);
    const fv_spec *windows = is_transposed(values) ? inputs : output;
    return 2.0 * (double)fv_shape_count(windows->shape) *
           (double)fv_shape_product(&weight, 1, weight.rank);
}

static fv_layout layout_of(const fv_call *call) {
    return fv_channels_last(call->node->output_spec.shape.rank);
}

static fv_status convolve(fv_call *call, fv_op_kind kind, fv_tensor *out, fv_tensor *a,
                          fv_tensor *b, fv_tensor *bias) {
    FV_NEED(a && b);
    fv_window window = window_of(fv_call_settings(call), a->shape.rank - 2);
    window.tf32 = fv_call_tf32(call);
    return fv_run(call->ctx, kind, &window, FV_TENSORS(a, b, bias), &out, 1);
}

/* Takes the input to the output, or in `accumulate` the gradient back. */
static fv_status apply_weight(fv_call *call, fv_tensor *to, fv_tensor *from, fv_tensor *bias) {
    bool backwards = call->backward != is_transposed(fv_call_settings(call));
    /* It is stored so already, unless it is tied to a weight of another kind of layer. */
    FV_SCOPED fv_tensor *weight =
        fv_arranged(call->ctx, fv_call_weight(call, FV_WEIGHT), call->dtype, layout_of(call));
    return convolve(call, backwards ? FV_OP_CONVOLUTION_BACKWARD_INPUT : FV_OP_CONVOLUTION, to,
                    from, weight, bias);
}

static fv_status eval(fv_call *call) {
    if (fv_call_wants_weight(call, FV_WEIGHT)) fv_call_keep_input(call, 0);
    fv_tensor *x = fv_call_input_in(call, 0, layout_of(call)), *bias = NULL;
    if (((const settings *)fv_call_settings(call))->bias)
        FV_NEED(bias = fv_call_weight(call, FV_BIAS));
    return apply_weight(call, fv_call_output_in(call, layout_of(call)), x, bias);
}

static fv_status accumulate_weight(fv_call *call, fv_tensor *dy) {
    const settings *s = fv_call_settings(call);
    fv_tensor *x = fv_call_input(call, 0);
    fv_tensor *dweight = fv_call_give_weight_gradient(
        call, FV_WEIGHT,
        fv_tensor_empty_in(call->ctx, call->dtype, weight_shape(s, dy->shape.rank - 2),
                           layout_of(call)));
    return convolve(call, FV_OP_CONVOLUTION_BACKWARD_WEIGHT, dweight, is_transposed(s) ? dy : x,
                    is_transposed(s) ? x : dy, NULL);
}

static fv_status accumulate_bias(fv_call *call, const fv_tensor *dy) {
    int64_t channels = dy->shape.dims[1];
    FV_SCOPED fv_tensor *pixels =
        fv_tensor_reshaped(dy, FV_SHAPE(fv_count(dy) / channels, channels));
    return fv_sum(call->ctx, fv_call_wide_weight_gradient(call, FV_BIAS), pixels, 1);
}

static fv_status accumulate(fv_call *call) {
    fv_tensor *dy = fv_call_gradient_in(call, layout_of(call));
    FV_NEED(dy);
    if (fv_call_wants_input(call, 0))
        FV_TRY(apply_weight(call, fv_call_input_gradient_in(call, 0, layout_of(call)), dy, NULL));
    if (fv_call_wants_weight(call, FV_WEIGHT)) FV_TRY(accumulate_weight(call, dy));
    return fv_call_wants_weight(call, FV_BIAS) ? accumulate_bias(call, dy) : FV_OK;
}

/* The settings do not say how many axes a class has. */
#define RULES_FOR(axes)                                                                            \
    static fv_status declare_##axes(const void *values, fv_declaration *declaration) {             \
        return declare(values, axes, declaration);                                                 \
    }                                                                                              \
    static fv_status shape_##axes(const void *values, const fv_spec *inputs, int count,            \
                                  fv_spec *output) {                                               \
        (void)count;                                                                               \
        return shape(values, axes, &inputs->shape, &output->shape);                                \
    }
RULES_FOR(1)
RULES_FOR(2)
RULES_FOR(3)

#define CONVOLUTION_CLASS(name, axes)                                                              \
    .size = sizeof(fv_layer_class), .type = (name), .settings_size = sizeof(settings),             \
    .flags = FV_OF_PRIMITIVES, .declare = declare_##axes, .shape = shape_##axes, .eval = eval,     \
    .accumulate = accumulate, .flops = flops

// clang-format off
#define OPTIONS_WITH(...)                                                                          \
    {FV_OPTION(settings, in_channels, INT, NULL, FV_POSITIVE, "channels of the input"),            \
     FV_OPTION(settings, out_channels, INT, NULL, FV_POSITIVE, "channels of the output"),          \
     FV_OPTION(settings, kernel_size, SIZES, NULL, FV_POSITIVE, "taps along each axis"),           \
     FV_OPTION(settings, stride, SIZES, "1", "[1, 65535]", "step between windows"),                \
     __VA_ARGS__,                                                                                  \
     FV_OPTION(settings, dilation, SIZES, "1", "[1, 65535]", "step between taps"),                 \
     FV_OPTION(settings, groups, INT, "1", FV_POSITIVE, "independent sets of channels"),           \
     FV_OPTION(settings, bias, BOOL, "true", NULL, "whether there is a bias"),                     \
     {0}}
// clang-format on

static const fv_option plain_options[] = OPTIONS_WITH(
    FV_OPTION(settings, padding, SIZES, "0", "[0, 65535]|same|valid", "zeros on each side"));

static const fv_option transposed_options[] = OPTIONS_WITH(
    FV_OPTION(settings, padding, SIZES, "0", "[0, 65535]", "cut from each side of the output"),
    FV_OPTION(settings, output_padding, SIZES, "0", "[0, 65535]",
              "added to the output's far side; less than `stride` or `dilation`"));

const fv_layer_class fv_conv1d_class = {
    CONVOLUTION_CLASS("conv1d", 1),
    .summary = "Cross-correlation of [N, C, L], with `weight` [out, in / groups, length] and "
               "`bias` [out].",
    .options = plain_options,
    .examples = FV_EXAMPLES(
        {"in_channels=4, out_channels=6, kernel_size=3, stride=2, padding=1, groups=2", "2,4,7"}),
};

const fv_layer_class fv_conv2d_class = {
    CONVOLUTION_CLASS("conv2d", 2),
    .summary = "Cross-correlation of [N, C, H, W], with `weight` [out, in / groups, height, width] "
               "and `bias` [out].",
    .options = plain_options,
    .examples = FV_EXAMPLES(
        {"in_channels=1, out_channels=8, kernel_size=3, padding=1", "2,1,6,5"},
        {"in_channels=8, out_channels=8, kernel_size=[2, 3], padding=same, bias=false", "2,8,4,5"},
        {"in_channels=4, out_channels=6, kernel_size=3, stride=[2, 3], dilation=[2, 1], "
         "padding=[0, 2], groups=2",
         "3,4,8,7"}),
};

const fv_layer_class fv_conv3d_class = {
    CONVOLUTION_CLASS("conv3d", 3),
    .summary = "Cross-correlation of [N, C, D, H, W], with `weight` [out, in / groups, depth, "
               "height, width] and `bias` [out].",
    .options = plain_options,
    .examples = FV_EXAMPLES(
        {"in_channels=2, out_channels=3, kernel_size=[2, 1, 3], padding=same", "2,2,3,2,3"}),
};

const fv_layer_class fv_conv_transpose2d_class = {
    CONVOLUTION_CLASS("conv_transpose2d", 2),
    .summary = "The transpose of `conv2d`, which spreads each pixel of [N, C, H, W] over a window, "
               "with `weight` [in, out / groups, height, width] and `bias` [out].",
    .options = transposed_options,
    .examples = FV_EXAMPLES(
        {"in_channels=4, out_channels=2, kernel_size=3, stride=2, padding=1, output_padding=[1, 0]",
         "2,4,3,2"},
        {"in_channels=2, out_channels=4, kernel_size=2, dilation=2, output_padding=1, groups=2",
         "2,2,2,3"}),
};

static fv_layer *convolution_layer(const fv_layer_class *class, int64_t in_channels,
                                   int64_t out_channels, int64_t kernel_size, const char *options) {
    char kernel[48] = "";
    if (kernel_size != 0)
        snprintf(kernel, sizeof kernel, ", kernel_size=%lld", (long long)kernel_size);
    return fv_layer_with(class, options, "in_channels=%lld, out_channels=%lld%s",
                         (long long)in_channels, (long long)out_channels, kernel);
}

fv_layer *fv_conv1d(int64_t in_channels, int64_t out_channels, int64_t kernel_size,
                    const char *options) {
    return convolution_layer(&fv_conv1d_class, in_channels, out_channels, kernel_size, options);
}

fv_layer *fv_conv2d(int64_t in_channels, int64_t out_channels, int64_t kernel_size,
                    const char *options) {
    return convolution_layer(&fv_conv2d_class, in_channels, out_channels, kernel_size, options);
}

fv_layer *fv_conv3d(int64_t in_channels, int64_t out_channels, int64_t kernel_size,
                    const char *options) {
    return convolution_layer(&fv_conv3d_class, in_channels, out_channels, kernel_size, options);
}

fv_layer *fv_conv_transpose2d(int64_t in_channels, int64_t out_channels, int64_t kernel_size,
                              const char *options) {
    return convolution_layer(&fv_conv_transpose2d_class, in_channels, out_channels, kernel_size,
                             options);
}
