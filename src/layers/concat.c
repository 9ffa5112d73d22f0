/* The inputs end to end along one axis. Their gradients are views of the output's. */
#include "layers/spatial.h"

typedef struct settings {
    int64_t dim;
} settings;

static fv_status find_axis(const settings *s, const fv_shape *shape, int *axis) {
    if (shape->rank == 0) return fv_fail(FV_ERROR_SHAPE, "a scalar has no axis to join along");
    return fv_shape_axis(shape, s->dim, "dim", axis);
}

/* Integers stay integers unless a float joins them. */
static fv_dtype joint_dtype(const fv_spec *inputs, int count, fv_dtype floating) {
    fv_dtype dtype = inputs->dtype;
    for (int i = 0; i < count; i++) {
        if (fv_dtype_is_float(inputs[i].dtype)) return floating;
        if (fv_dtype_size(inputs[i].dtype) > fv_dtype_size(dtype)) dtype = inputs[i].dtype;
    }
    return dtype;
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    int axis = 0;
    FV_TRY(find_axis(values, &inputs->shape, &axis));
    for (int i = 1; i < count; i++) {
        fv_shape others = inputs[i].shape;
        others.dims[axis] = inputs->shape.dims[axis];
        if (!fv_shape_equal(&others, &inputs->shape))
            return fv_fail(FV_ERROR_SHAPE,
                           "input %d has shape %s, which differs from %s in more than axis %d", i,
                           FV_SHOW(inputs[i].shape), FV_SHOW(inputs->shape), axis);
        output->shape.dims[axis] += inputs[i].shape.dims[axis];
        FV_TRY(fv_spec_check(output->dtype, &output->shape)); /* before the sum can overflow */
    }
    output->dtype = joint_dtype(inputs, count, output->dtype);
    return FV_OK;
}

static bool mixes_batch(const void *values, const fv_spec *inputs, int count) {
    (void)count;
    int axis = 0;
    return find_axis(values, &inputs->shape, &axis) == FV_OK && axis == 0;
}

/* Moves the range on to an input's part of the output. */
static void advance(fv_range *range, const fv_call *call, int input) {
    range->start += range->count;
    range->count = fv_call_input_shape(call, input).dims[range->axis];
}

static fv_status eval(fv_call *call) {
    const fv_shape *shape = &call->node->output_spec.shape;
    fv_range range = {.step = 1};
    FV_TRY(find_axis(fv_call_settings(call), shape, &range.axis));
    int64_t votes = 0;
    for (int i = 0; i < fv_call_input_count(call); i++)
        votes += fv_channels_last_vote(fv_call_input(call, i));
    fv_tensor *y = fv_call_output_in(call, fv_voted_layout(shape->rank, votes));
    for (int i = 0; i < fv_call_input_count(call); i++) {
        advance(&range, call, i);
        FV_SCOPED fv_tensor *part = fv_view_of_range(y, range);
        FV_TRY(fv_copy(call->ctx, part, fv_call_input(call, i)));
    }
    return FV_OK;
}

static fv_status accumulate(fv_call *call) {
    fv_tensor *dy = fv_call_gradient(call);
    fv_range range = {.step = 1};
    FV_TRY(find_axis(fv_call_settings(call), &dy->shape, &range.axis));
    for (int i = 0; i < fv_call_input_count(call); i++) {
        advance(&range, call, i);
        if (fv_call_wants_input(call, i))
            FV_NEED(fv_call_give_input_gradient(call, i, fv_view_of_range(dy, range)));
    }
    return FV_OK;
}

const fv_layer_class fv_concat_class = {
    .size = sizeof(fv_layer_class),
    .type = "concat",
    .summary = "Joins its inputs along one axis. All their other axes must agree.",
    .options = (const fv_option[]){FV_OPTION(settings, dim, INT, "1", "[-8, 7]", "the axis"), {0}},
    .settings_size = sizeof(settings),
    .max_inputs = -1,
    .integer_inputs = ~0U,
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"", "2,3,2,2 2,1,2,2 2,4,2,2"}, {"dim=-2", "2,3 1,3"}),
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
    .flops = fv_no_flops,
    .mixes_batch = mixes_batch,
};

fv_layer *fv_concat(const char *options) {
    return fv_layer_new("concat", options);
}
