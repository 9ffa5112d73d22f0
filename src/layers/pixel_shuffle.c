/* Between an image and a smaller one that has each square of its pixels in its channels. */
#include "layers/spatial.h"

typedef struct settings {
    int64_t factor;
} settings;

static fv_status shuffle_shape(const void *values, const fv_spec *inputs, int count,
                               fv_spec *output) {
    (void)count;
    int64_t k = ((const settings *)values)->factor;
    const int64_t *in = inputs->shape.dims;
    FV_TRY(fv_check_images(inputs));
    if (in[1] == 0 || in[1] % (k * k) != 0)
        return fv_fail(FV_ERROR_SHAPE, "expected a multiple of %lld channels, got shape %s",
                       (long long)k * k, FV_SHOW(inputs->shape));
    output->shape = FV_SHAPE(in[0], in[1] / (k * k), in[2] * k, in[3] * k);
    return FV_OK;
}

static fv_status unshuffle_shape(const void *values, const fv_spec *inputs, int count,
                                 fv_spec *output) {
    (void)count;
    int64_t k = ((const settings *)values)->factor;
    const int64_t *in = inputs->shape.dims;
    FV_TRY(fv_check_images(inputs));
    if (in[2] % k != 0 || in[3] % k != 0)
        return fv_fail(FV_ERROR_SHAPE, "expected sides that are multiples of %lld, got shape %s",
                       (long long)k, FV_SHOW(inputs->shape));
    output->shape = FV_SHAPE(in[0], in[1] * k * k, in[2] / k, in[3] / k);
    return FV_OK;
}

static fv_status either_way(fv_call *call) {
    fv_tensor *from = call->backward ? fv_call_gradient(call) : fv_call_input(call, 0);
    fv_tensor *to = fv_call_destination(call, fv_channels_last(4));
    FV_NEED(from && to);
    bool grows = call->backward != (call->node->class == &fv_pixel_shuffle_class);
    fv_tensor *large = grows ? to : from, *small = grows ? from : to;
    int64_t k = ((const settings *)fv_call_settings(call))->factor;
    int64_t n = large->shape.dims[0], c = large->shape.dims[1], h = small->shape.dims[2],
            w = small->shape.dims[3];
    FV_SCOPED fv_tensor *split = fv_view_as(large, FV_SHAPE(n, c, h, k, w, k));
    FV_SCOPED fv_tensor *squares = fv_view_permuted(split, (fv_layout){{0, 1, 3, 5, 2, 4}});
    FV_SCOPED fv_tensor *channels = fv_view_as(small, FV_SHAPE(n, c, k, k, h, w));
    return fv_copy(call->ctx, grows ? squares : channels, grows ? channels : squares);
}

static const fv_option option_table[] = {
    FV_OPTION(settings, factor, INT, NULL, "[1, 32767]", "the side k of a square"), {0}};

#define SHUFFLE_CLASS(name)                                                                        \
    .size = sizeof(fv_layer_class), .type = (name), .options = option_table,                       \
    .settings_size = sizeof(settings), .flags = FV_OF_PRIMITIVES, .eval = either_way,              \
    .accumulate = either_way, .flops = fv_no_flops

const fv_layer_class fv_pixel_shuffle_class = {
    SHUFFLE_CLASS("pixel_shuffle"),
    .summary = "Spreads [N, C k k, H, W] to [N, C, H k, W k]: each run of k k channels fills a "
               "square, row by row.",
    .examples = FV_EXAMPLES({"factor=2", "2,8,2,3"}),
    .shape = shuffle_shape,
};

const fv_layer_class fv_pixel_unshuffle_class = {
    SHUFFLE_CLASS("pixel_unshuffle"),
    .summary = "The inverse of `pixel_shuffle`.",
    .examples = FV_EXAMPLES({"factor=3", "2,2,3,6"}),
    .shape = unshuffle_shape,
};

fv_layer *fv_pixel_shuffle(int64_t factor, const char *options) {
    return fv_layer_with_size(&fv_pixel_shuffle_class, options, "factor", factor);
}

fv_layer *fv_pixel_unshuffle(int64_t factor, const char *options) {
    return fv_layer_with_size(&fv_pixel_unshuffle_class, options, "factor", factor);
}
