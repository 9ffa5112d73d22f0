/* Images at another size: by averaging, by the nearest pixel, or bilinear. */
#include "layers/spatial.h"

#define MAX_SIDE ((int64_t)1 << 30) /* so that an input's position times an output's fits */

typedef struct adaptive_settings {
    int64_t output_size[2];
} adaptive_settings;

enum { NEAREST, BILINEAR };

typedef struct upsample_settings {
    fv_shape scale_factor, size;
    int mode;
    bool align_corners;
} upsample_settings;

static fv_status check_sides(const fv_shape *shape) {
    for (int axis = 2; axis < shape->rank; axis++)
        if (shape->dims[axis] < 1 || shape->dims[axis] > MAX_SIDE)
            return fv_fail(FV_ERROR_SHAPE, "each side of an image must be 1 to %lld, got shape %s",
                           (long long)MAX_SIDE, FV_SHOW(*shape));
    return FV_OK;
}

static fv_status adaptive_shape(const void *values, const fv_spec *inputs, int count,
                                fv_spec *output) {
    (void)count;
    const adaptive_settings *s = values;
    FV_TRY(fv_check_images(inputs));
    FV_TRY(check_sides(&inputs->shape));
    for (int i = 0; i < 2; i++) output->shape.dims[2 + i] = s->output_size[i];
    return check_sides(&output->shape);
}

static fv_status average_areas(fv_call *call) {
    return fv_call_resample(call, (fv_resample_args){FV_RESAMPLE_AREA, .axes = 2});
}

/* Pooling to one pixel is a sum, which unlike a resampling shares a long window among threads. */
static fv_status adaptive_eval(fv_call *call) {
    if (fv_shape_product(&call->node->output_spec.shape, 2, 4) > 1) return average_areas(call);
    fv_tensor *x = fv_call_input(call, 0);
    return fv_sum(call->ctx, fv_call_output_in(call, fv_channels_last(4)), x,
                  1 / (double)fv_shape_product(&x->shape, 2, 4));
}

const fv_layer_class fv_adaptive_avg_pool2d_class = {
    .size = sizeof(fv_layer_class),
    .type = "adaptive_avg_pool2d",
    .summary = "Brings [N, C, H, W] to a fixed size: each output is the average of the pixels that "
               "it overlaps.",
    .options = (const fv_option[]){FV_OPTION(adaptive_settings, output_size, INT_PAIR, NULL,
                                             FV_POSITIVE, "height and width"),
                                   {0}},
    .settings_size = sizeof(adaptive_settings),
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"output_size=1", "2,4,3,3"}, {"output_size=[3, 4]", "2,4,5,3"}),
    .shape = adaptive_shape,
    .eval = adaptive_eval,
    .accumulate = average_areas,
    .flops = fv_flop_for_each_input,
};

static fv_status upsample_declare(const void *values, fv_declaration *declaration) {
    (void)declaration;
    const upsample_settings *s = values;
    if ((s->scale_factor.rank > 0) == (s->size.rank > 0))
        return fv_fail(FV_ERROR_OPTION, "exactly one of scale_factor and size must be given");
    if (s->mode == NEAREST && s->align_corners)
        return fv_fail(FV_ERROR_OPTION, "align_corners needs mode \"bilinear\"");
    if (s->mode == NEAREST) return FV_OK;
    FV_TRY(fv_check_sizes("scale_factor", &s->scale_factor, 2));
    return fv_check_sizes("size", &s->size, 2);
}

static fv_status upsample_shape(const void *values, const fv_spec *inputs, int count,
                                fv_spec *output) {
    (void)count;
    const upsample_settings *s = values;
    bool scales = s->scale_factor.rank > 0;
    const fv_shape *given = scales ? &s->scale_factor : &s->size;
    int axes = inputs->shape.rank - 2;
    if (s->mode == BILINEAR) FV_TRY(fv_check_images(inputs));
    if (axes < 1 || axes > FV_MAX_AXES)
        return fv_fail(FV_ERROR_SHAPE, "expected [N, C] and 1 to 3 more axes, got shape %s",
                       FV_SHOW(inputs->shape));
    if (given->rank > 1 && given->rank != axes)
        return fv_fail(FV_ERROR_SHAPE, "%s %s needs [N, C] and %d more axes, got shape %s",
                       scales ? "scale_factor" : "size", FV_SHOW(*given), given->rank,
                       FV_SHOW(inputs->shape));
    FV_TRY(check_sides(&inputs->shape));
    for (int i = 0; i < axes; i++)
        output->shape.dims[2 + i] = fv_size_at(given, i) * (scales ? inputs->shape.dims[2 + i] : 1);
    return check_sides(&output->shape);
}

static fv_status upsample(fv_call *call) {
    const upsample_settings *s = fv_call_settings(call);
    fv_resample_method linear = s->align_corners ? FV_RESAMPLE_LINEAR_CORNERS : FV_RESAMPLE_LINEAR;
    return fv_call_resample(call,
                            (fv_resample_args){s->mode == NEAREST ? FV_RESAMPLE_NEAREST : linear,
                                               .axes = call->node->output_spec.shape.rank - 2});
}

/* A bilinear pixel is four multiply-adds. */
static double upsample_flops(const void *values, const fv_spec *inputs, const fv_spec *output) {
    (void)inputs;
    const upsample_settings *s = values;
    return s->mode == NEAREST ? 0 : 8 * (double)fv_shape_count(output->shape);
}

const fv_layer_class fv_upsample_class = {
    .size = sizeof(fv_layer_class),
    .type = "upsample",
    .summary = "Resizes [N, C, H, W], by `scale_factor` or to `size`, which may be smaller. "
               "`nearest` also takes [N, C, L] and [N, C, D, H, W].",
    .options =
        (const fv_option[]){
            FV_OPTION(upsample_settings, scale_factor, SIZES, "null", FV_POSITIVE,
                      "what each side is multiplied by"),
            FV_OPTION(upsample_settings, size, SIZES, "null", FV_POSITIVE, "the output's sides"),
            FV_OPTION(upsample_settings, mode, CHOICE, "nearest", "nearest|bilinear",
                      "how a pixel is made"),
            FV_OPTION(upsample_settings, align_corners, BOOL, "false", "null",
                      "for `bilinear`: aligns the centres of the corner pixels, not their edges"),
            {0}},
    .settings_size = sizeof(upsample_settings),
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"scale_factor=[2, 1, 3]", "2,2,2,2,2"},
                            {"mode=bilinear, size=[5, 3]", "2,8,3,2"}),
    .declare = upsample_declare,
    .shape = upsample_shape,
    .eval = upsample,
    .accumulate = upsample,
    .flops = upsample_flops,
};

fv_layer *fv_adaptive_avg_pool2d(int64_t output_size, const char *options) {
    return fv_layer_with_size(&fv_adaptive_avg_pool2d_class, options, "output_size", output_size);
}

fv_layer *fv_upsample(int64_t scale_factor, const char *options) {
    return fv_layer_with_size(&fv_upsample_class, options, "scale_factor", scale_factor);
}
