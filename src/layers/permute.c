/* The axes in another order: a view in both directions. */
#include "layers/spatial.h"

typedef struct settings {
    fv_shape dims;
} settings;

static int source_axis(const settings *s, int axis) {
    int dim = (int)s->dims.dims[axis];
    return dim < 0 ? dim + s->dims.rank : dim;
}

static fv_status declare(const void *values, fv_declaration *declaration) {
    (void)declaration;
    const settings *s = values;
    bool taken[FV_MAX_RANK] = {0};
    for (int i = 0; i < s->dims.rank; i++) {
        int axis = source_axis(s, i);
        if (axis < 0 || axis >= s->dims.rank || taken[axis])
            return fv_fail(FV_ERROR_OPTION, "dims must name each of %d axes once, got %s",
                           s->dims.rank, FV_SHOW(s->dims));
        taken[axis] = true;
    }
    return FV_OK;
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count;
    const settings *s = values;
    if (inputs->shape.rank != s->dims.rank)
        return fv_fail(FV_ERROR_SHAPE, "dims %s needs %d axes, got shape %s", FV_SHOW(s->dims),
                       s->dims.rank, FV_SHOW(inputs->shape));
    for (int i = 0; i < s->dims.rank; i++)
        output->shape.dims[i] = inputs->shape.dims[source_axis(s, i)];
    fv_keep_integers(inputs, output);
    return FV_OK;
}

static bool mixes_batch(const void *values, const fv_spec *inputs, int count) {
    (void)inputs, (void)count;
    return source_axis(values, 0) != 0;
}

static fv_status eval(fv_call *call) {
    const settings *s = fv_call_settings(call);
    fv_layout order = fv_row_major();
    for (int i = 0; i < s->dims.rank; i++) order.order[i] = source_axis(s, i);
    FV_NEED(fv_call_set_output(call, fv_view_permuted(fv_call_input(call, 0), order)));
    return FV_OK;
}

static fv_status accumulate(fv_call *call) {
    const settings *s = fv_call_settings(call);
    fv_layout back = fv_row_major();
    for (int i = 0; i < s->dims.rank; i++) back.order[source_axis(s, i)] = i;
    FV_NEED(fv_call_give_input_gradient(call, 0, fv_view_permuted(fv_call_gradient(call), back)));
    return FV_OK;
}

const fv_layer_class fv_permute_class = {
    .size = sizeof(fv_layer_class),
    .type = "permute",
    .summary = "Puts the axes in another order, without a copy.",
    .options =
        (const fv_option[]){
            FV_OPTION(settings, dims, INT_LIST, NULL, "[-8, 7]",
                      "the input's axis for each of the output's, the batch included"),
            {0}},
    .settings_size = sizeof(settings),
    .integer_inputs = 1,
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"dims=[0, 2, -1, 1]", "2,3,4,2"}, {"dims=[2, 0, 1]", "2,3,4"}),
    .declare = declare,
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
    .flops = fv_no_flops,
    .mixes_batch = mixes_batch,
};

fv_layer *fv_permute(fv_shape dims, const char *options) {
    return fv_layer_with_list(&fv_permute_class, options, "dims", dims);
}
