/* Layer norm and RMS norm: each row of the last axes is normalised by its own statistics. */
#include "layers/norm.h"

typedef struct settings {
    fv_shape normalized_shape;
    double eps;
    bool elementwise_affine, bias;
} settings;

static fv_status declare(const void *values, fv_declaration *declaration) {
    const settings *s = values;
    if (!s->elementwise_affine) return FV_OK;
    return fv_declare_affine(declaration, s->normalized_shape, s->bias);
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count, (void)output;
    const fv_shape *wanted = &((const settings *)values)->normalized_shape;
    int first = inputs->shape.rank - wanted->rank;
    if (first >= 0) {
        fv_shape last = fv_shape_of(inputs->shape.dims + first, wanted->rank);
        if (fv_shape_equal(&last, wanted)) return FV_OK;
    }
    return fv_fail(FV_ERROR_SHAPE, "expected a shape that ends in %s, got %s", FV_SHOW(*wanted),
                   FV_SHOW(inputs->shape));
}

static bool mixes_batch(const void *values, const fv_spec *inputs, int count) {
    (void)count;
    return inputs->shape.rank == ((const settings *)values)->normalized_shape.rank;
}

static fv_norm norm_of(fv_call *call) {
    const settings *s = fv_call_settings(call);
    fv_shape shape = fv_call_input_shape(call, 0);
    int first = shape.rank - s->normalized_shape.rank;
    return (fv_norm){.call = call,
                     .args = {.images = 1,
                              .rows = fv_shape_product(&shape, 0, first),
                              .channels = fv_shape_product(&shape, first, shape.rank),
                              .uncentred = call->node->class == &fv_rms_norm_class,
                              .eps = s->eps},
                     .layout = fv_row_major(),
                     .has_weight = s->elementwise_affine,
                     .has_bias = s->elementwise_affine && s->bias};
}

static fv_status eval(fv_call *call) {
    fv_norm norm = norm_of(call);
    FV_TRY(fv_norm_begin_eval(&norm));
    FV_SCOPED fv_tensor *mean = fv_norm_wide(&norm, FV_SHAPE(norm.args.rows));
    FV_SCOPED fv_tensor *variance = fv_norm_wide(&norm, FV_SHAPE(norm.args.rows));
    fv_call_keep_input(call, 0);
    FV_TRY(fv_norm_run(&norm, FV_OP_ROW_NORM,
                       FV_TENSORS(fv_call_output_over(call, 0), mean, variance)));
    norm.in[FV_NORM_MEAN] = mean;
    norm.in[FV_NORM_VARIANCE] = variance;
    fv_norm_keep_statistics(&norm);
    return FV_OK;
}

static fv_status accumulate(fv_call *call) {
    fv_norm norm = norm_of(call);
    if (fv_norm_is_empty(&norm)) return fv_norm_give_zeros(&norm);
    FV_TRY(fv_norm_begin_accumulate(&norm, true));
    FV_SCOPED_SUMS fv_norm_sums sums = {0};
    if (fv_norm_wants_weights(&norm)) FV_TRY(fv_norm_accumulate_weights(&norm, &sums));
    if (!fv_call_wants_input(call, 0)) return FV_OK;
    return fv_norm_run(&norm, FV_OP_ROW_NORM_BACKWARD,
                       FV_TENSORS(fv_call_input_gradient_over(call, 0)));
}

#define COMMON_OPTIONS                                                                             \
    FV_OPTION(settings, normalized_shape, SIZES, NULL, FV_POSITIVE, "sizes of the last axes"),     \
        FV_EPS_OPTION(settings),                                                                   \
        FV_OPTION(settings, elementwise_affine, BOOL, "true", NULL, "whether there are weights")

const fv_layer_class fv_layer_norm_class = {
    .size = sizeof(fv_layer_class),
    .type = "layer_norm",
    .summary = "`(x - mean) / sqrt(variance + eps) * weight + bias` over the last axes.",
    .options = (const fv_option[]){COMMON_OPTIONS,
                                   FV_OPTION(settings, bias, BOOL, "true", NULL,
                                             "whether the weights include a bias"),
                                   {0}},
    .settings_size = sizeof(settings),
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"normalized_shape=19", "3,19"},
                            {"normalized_shape=[2, 4], bias=false", "2,3,2,4"},
                            {"normalized_shape=5, elementwise_affine=false", "5"}),
    .declare = declare,
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
    .mixes_batch = mixes_batch,
};

const fv_layer_class fv_rms_norm_class = {
    .size = sizeof(fv_layer_class),
    .type = "rms_norm",
    .summary = "`x / sqrt(mean(x * x) + eps) * weight` over the last axes.",
    .options = (const fv_option[]){COMMON_OPTIONS, {0}},
    .settings_size = sizeof(settings),
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"normalized_shape=8", "2,3,8"},
                            {"normalized_shape=[3, 2], elementwise_affine=false", "4,3,2"}),
    .declare = declare,
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
    .mixes_batch = mixes_batch,
};

fv_layer *fv_layer_norm(int64_t normalized_shape, const char *options) {
    return fv_layer_with_size(&fv_layer_norm_class, options, "normalized_shape", normalized_shape);
}

fv_layer *fv_rms_norm(int64_t normalized_shape, const char *options) {
    return fv_layer_with_size(&fv_rms_norm_class, options, "normalized_shape", normalized_shape);
}
