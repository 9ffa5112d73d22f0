/* The same values, in row-major order, under another shape: a view where the strides allow. */
#include "layers/spatial.h"

typedef struct flatten_settings {
    int64_t start_dim, end_dim;
} flatten_settings;

typedef struct reshape_settings {
    fv_shape shape;
} reshape_settings;

static fv_status flattened_axes(const flatten_settings *s, const fv_shape *shape, int *first,
                                int *last) {
    FV_TRY(fv_shape_axis(shape, s->start_dim, "start_dim", first));
    FV_TRY(fv_shape_axis(shape, s->end_dim, "end_dim", last));
    if (*first <= *last) return FV_OK;
    return fv_fail(FV_ERROR_SHAPE, "start_dim %lld comes after end_dim %lld in shape %s",
                   (long long)s->start_dim, (long long)s->end_dim, FV_SHOW(*shape));
}

static fv_status flatten_shape(const void *values, const fv_spec *inputs, int count,
                               fv_spec *output) {
    (void)count;
    const fv_shape *in = &inputs->shape;
    int first, last;
    FV_TRY(flattened_axes(values, in, &first, &last));
    fv_shape *out = &output->shape;
    out->dims[first] = fv_shape_product(in, first, FV_MIN(last + 1, in->rank));
    out->rank = first + 1;
    for (int axis = last + 1; axis < in->rank; axis++) out->dims[out->rank++] = in->dims[axis];
    fv_keep_integers(inputs, output);
    return FV_OK;
}

static bool flatten_mixes_batch(const void *values, const fv_spec *inputs, int count) {
    (void)count;
    int first, last;
    return flattened_axes(values, &inputs->shape, &first, &last) == FV_OK && first == 0 && last > 0;
}

static fv_status reshape_declare(const void *values, fv_declaration *declaration) {
    (void)declaration;
    fv_shape shape = ((const reshape_settings *)values)->shape, known = shape;
    int unknown = 0;
    for (int i = 0; i < shape.rank; i++) {
        unknown += shape.dims[i] == -1;
        known.dims[i] = shape.dims[i] == -1 ? 1 : shape.dims[i];
    }
    if (unknown <= 1 && shape.rank < FV_MAX_RANK && fv_shape_count(known) > 0) return FV_OK;
    return fv_fail(FV_ERROR_OPTION,
                   "shape must be up to %d sizes above 0, one of which may be -1, got %s",
                   FV_MAX_RANK - 1, FV_SHOW(shape));
}

static fv_status reshape_shape(const void *values, const fv_spec *inputs, int count,
                               fv_spec *output) {
    (void)count;
    const fv_shape *wanted = &((const reshape_settings *)values)->shape;
    int64_t item = fv_shape_product(&inputs->shape, 1, inputs->shape.rank);
    int64_t product = fv_shape_product(wanted, 0, wanted->rank); /* negative if one size is open */
    if (inputs->shape.rank == 0 || (product > 0 ? item != product : item % product != 0))
        return fv_fail(FV_ERROR_SHAPE, "the items of shape %s do not fit %s",
                       FV_SHOW(inputs->shape), FV_SHOW(*wanted));
    output->shape.rank = wanted->rank + 1;
    for (int i = 0; i < wanted->rank; i++)
        output->shape.dims[i + 1] = wanted->dims[i] < 0 ? item / -product : wanted->dims[i];
    fv_keep_integers(inputs, output);
    return FV_OK;
}

static fv_status reshape_as_shape(const void *values, const fv_spec *inputs, int count,
                                  fv_spec *output) {
    (void)values;
    int64_t item = fv_shape_product(&inputs->shape, 1, inputs->shape.rank);
    for (int i = 1; inputs->shape.rank > 0 && i < count; i++) {
        const fv_shape *model = &inputs[i].shape;
        if (model->rank == 0 || fv_shape_product(model, 1, model->rank) != item) continue;
        output->shape = *model;
        output->shape.dims[0] = inputs->shape.dims[0];
        fv_keep_integers(inputs, output);
        return FV_OK;
    }
    return fv_fail(FV_ERROR_SHAPE, "the items of shape %s do not fit those of %s",
                   FV_SHOW(inputs->shape), FV_SHOW(inputs[1].shape));
}

static fv_tensor *reshaped(fv_context *ctx, fv_tensor *tensor, fv_shape shape) {
    if (tensor && fv_can_view_as(tensor, shape)) return fv_view_as(tensor, shape);
    return fv_reshaped(ctx, tensor, shape);
}

static fv_status eval(fv_call *call) {
    FV_NEED(fv_call_set_output(
        call, reshaped(call->ctx, fv_call_input(call, 0), call->node->output_spec.shape)));
    return FV_OK;
}

static fv_status accumulate(fv_call *call) {
    if (!fv_call_wants_input(call, 0)) return FV_OK;
    FV_NEED(fv_call_give_input_gradient(
        call, 0, reshaped(call->ctx, fv_call_gradient(call), fv_call_input_shape(call, 0))));
    return FV_OK;
}

const fv_layer_class fv_flatten_class = {
    .size = sizeof(fv_layer_class),
    .type = "flatten",
    .summary = "Merges a run of axes into one.",
    .options =
        (const fv_option[]){
            FV_OPTION(flatten_settings, start_dim, INT, "1", "[-8, 7]", "the first of them"),
            FV_OPTION(flatten_settings, end_dim, INT, "-1", "[-8, 7]", "the last of them"),
            {0}},
    .settings_size = sizeof(flatten_settings),
    .integer_inputs = 1,
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"", "2,3,4,2"}, {"start_dim=0, end_dim=-2", "2,3,4"}),
    .shape = flatten_shape,
    .eval = eval,
    .accumulate = accumulate,
    .flops = fv_no_flops,
    .mixes_batch = flatten_mixes_batch,
};

const fv_layer_class fv_reshape_class = {
    .size = sizeof(fv_layer_class),
    .type = "reshape",
    .summary = "Gives each item of the batch another shape.",
    .options = (const fv_option[]){FV_OPTION(reshape_settings, shape, INT_LIST, NULL, "[-1, 9e15]",
                                             "without the batch axis; one size may be -1"),
                                   {0}},
    .settings_size = sizeof(reshape_settings),
    .integer_inputs = 1,
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"shape=[2, -1, 3]", "3,4,6"}),
    .declare = reshape_declare,
    .shape = reshape_shape,
    .eval = eval,
    .accumulate = accumulate,
    .flops = fv_no_flops,
};

const fv_layer_class fv_reshape_as_class = {
    .size = sizeof(fv_layer_class),
    .type = "reshape_as",
    .summary = "Gives the first input's items the shape of the second's, or of the first later "
               "input whose items have as many values.",
    .min_inputs = 2,
    .max_inputs = -1,
    .integer_inputs = ~0U,
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"", "3,6 3,2,3"}, {"", "3,2,2 3,1 3,4"}),
    .shape = reshape_as_shape,
    .eval = eval,
    .accumulate = accumulate,
    .flops = fv_no_flops,
};

fv_layer *fv_reshape_as(const char *options) {
    return fv_layer_new("reshape_as", options);
}

fv_layer *fv_flatten(const char *options) {
    return fv_layer_new("flatten", options);
}

fv_layer *fv_reshape(fv_shape shape, const char *options) {
    return fv_layer_with_list(&fv_reshape_class, options, "shape", shape);
}
