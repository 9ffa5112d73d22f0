/* The maximum or the average of each window of [N, C, H, W]. */
#include "layers/spatial.h"

typedef struct settings {
    int64_t kernel_size[2], stride[2], padding[2];
    bool ceil_mode, count_include_pad;
} settings;

static fv_window window_of(const settings *s) {
    fv_window window = {.counts_padding = s->count_include_pad};
    for (int i = 0; i < 2; i++) {
        window.size[i] = s->kernel_size[i];
        window.stride[i] = s->stride[i] ? s->stride[i] : s->kernel_size[i];
        window.padding[i] = s->padding[i];
    }
    return window;
}

static fv_status declare(const void *values, fv_declaration *declaration) {
    (void)declaration;
    const settings *s = values;
    for (int i = 0; i < 2; i++)
        if (s->padding[i] > s->kernel_size[i] / 2)
            return fv_fail(FV_ERROR_OPTION, "padding %lld is more than half of kernel_size %lld",
                           (long long)s->padding[i], (long long)s->kernel_size[i]);
    return FV_OK;
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count;
    const settings *s = values;
    fv_window window = window_of(s);
    FV_TRY(fv_check_images(inputs));
    for (int i = 0; i < 2; i++) {
        int64_t size = inputs->shape.dims[2 + i], stride = window.stride[i];
        int64_t room =
            size + 2 * s->padding[i] - s->kernel_size[i] + (s->ceil_mode ? stride - 1 : 0);
        if (room < 0)
            return fv_fail(
                FV_ERROR_SHAPE, "the %lld x %lld window is larger than shape %s with its padding",
                (long long)s->kernel_size[0], (long long)s->kernel_size[1], FV_SHOW(inputs->shape));
        bool last_starts_outside = room / stride * stride >= size + s->padding[i];
        output->shape.dims[2 + i] = room / stride + !last_starts_outside;
    }
    return FV_OK;
}

static fv_status pool(fv_call *call, fv_op_kind kind, fv_tensor *winners) {
    fv_window window = window_of(fv_call_settings(call));
    fv_tensor *x = fv_call_input_in(call, 0, fv_channels_last(4));
    FV_NEED(x);
    return fv_run(call->ctx, kind, &window, &x, 1,
                  FV_TENSORS(fv_call_output_in(call, fv_channels_last(4)), winners));
}

static fv_status pool_backward(fv_call *call, fv_op_kind kind, fv_tensor *winners) {
    fv_window window = window_of(fv_call_settings(call));
    fv_tensor *dy = fv_call_gradient_in(call, fv_channels_last(4));
    FV_NEED(dy);
    return fv_run(call->ctx, kind, &window, FV_TENSORS(dy, winners),
                  FV_TENSORS(fv_call_input_gradient_in(call, 0, fv_channels_last(4))));
}

/* With the winners kept, backward needs neither the input nor the output. */
static fv_status max_eval(fv_call *call) {
    fv_window window = window_of(fv_call_settings(call));
    fv_dtype place = window.size[0] * window.size[1] <= UINT8_MAX ? FV_U8 : FV_I32;
    FV_SCOPED fv_tensor *winners =
        fv_tensor_empty_in(call->ctx, place, call->node->output_spec.shape, fv_channels_last(4));
    FV_NEED(winners);
    fv_call_keep(call, 0, winners);
    return pool(call, FV_OP_MAX_POOL, winners);
}

static fv_status max_accumulate(fv_call *call) {
    fv_tensor *winners = fv_call_kept(call, 0);
    FV_NEED(winners);
    return pool_backward(call, FV_OP_MAX_POOL_BACKWARD, winners);
}

static fv_status average_eval(fv_call *call) {
    return pool(call, FV_OP_AVERAGE_POOL, NULL);
}

static fv_status average_accumulate(fv_call *call) {
    return pool_backward(call, FV_OP_AVERAGE_POOL_BACKWARD, NULL);
}

static double flops(const void *values, const fv_spec *inputs, const fv_spec *output) {
    (void)inputs;
    const int64_t *size = ((const settings *)values)->kernel_size;
    return (double)fv_shape_count(output->shape) * (double)size[0] * (double)size[1];
}

#define WINDOW_OPTIONS                                                                             \
    FV_OPTION(settings, kernel_size, INT_PAIR, NULL, "[1, 32767]",                                 \
              "height and width of a window"),                                                     \
        FV_OPTION(settings, stride, INT_PAIR, "null", "[1, 65535]",                                \
                  "step between windows; null is their size"),                                     \
        FV_OPTION(settings, padding, INT_PAIR, "0", "[0, 16383]",                                  \
                  "on each side, up to half a window"),                                            \
        FV_OPTION(settings, ceil_mode, BOOL, "false", NULL,                                        \
                  "keeps a last window that hangs over the edge")

const fv_layer_class fv_max_pool2d_class = {
    .size = sizeof(fv_layer_class),
    .type = "max_pool2d",
    .summary = "The maximum of each window of [N, C, H, W]. A NaN wins, and the first of equal "
               "maxima gets the gradient.",
    .options = (const fv_option[]){WINDOW_OPTIONS, {0}},
    .settings_size = sizeof(settings),
    .flags = FV_OF_PRIMITIVES,
    .examples =
        FV_EXAMPLES({"kernel_size=2", "2,4,5,6"},
                    {"kernel_size=[3, 2], stride=[2, 1], padding=1, ceil_mode=true", "2,3,6,4"}),
    .declare = declare,
    .shape = shape,
    .eval = max_eval,
    .accumulate = max_accumulate,
    .flops = flops,
};

const fv_layer_class fv_avg_pool2d_class = {
    .size = sizeof(fv_layer_class),
    .type = "avg_pool2d",
    .summary = "The average of each window of [N, C, H, W].",
    .options = (const fv_option[]){WINDOW_OPTIONS,
                                   FV_OPTION(settings, count_include_pad, BOOL, "true", NULL,
                                             "whether padding counts in the divisor"),
                                   {0}},
    .settings_size = sizeof(settings),
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES(
        {"kernel_size=3, stride=2, padding=1, ceil_mode=true", "2,4,6,5"},
        {"kernel_size=[3, 2], stride=1, padding=1, count_include_pad=false", "2,3,4,4"}),
    .declare = declare,
    .shape = shape,
    .eval = average_eval,
    .accumulate = average_accumulate,
    .flops = flops,
};

fv_layer *fv_max_pool2d(int64_t kernel_size, const char *options) {
    return fv_layer_with_size(&fv_max_pool2d_class, options, "kernel_size", kernel_size);
}

fv_layer *fv_avg_pool2d(int64_t kernel_size, const char *options) {
    return fv_layer_with_size(&fv_avg_pool2d_class, options, "kernel_size", kernel_size);
}
