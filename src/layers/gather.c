/* y[i][j] = x[i][index[i][j]] for dim 1, and likewise on any axis, as in torch.gather. */
#include "layers/built_in.h"

typedef struct settings {
    int64_t dim;
} settings;

enum { VALUES, INDICES };

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count;
    const fv_shape *x = &inputs[VALUES].shape, *indices = &inputs[INDICES].shape;
    int axis;
    FV_TRY(fv_shape_axis(x, ((const settings *)values)->dim, "dim", &axis));
    if (fv_dtype_is_float(inputs[INDICES].dtype))
        return fv_fail(FV_ERROR_SHAPE, "expected integer indices for input 1, got %s of shape %s",
                       fv_dtype_name(inputs[INDICES].dtype), FV_SHOW(*indices));
    bool fits = indices->rank == x->rank;
    for (int i = 0; fits && i < x->rank; i++) fits = i == axis || indices->dims[i] <= x->dims[i];
    if (!fits)
        return fv_fail(FV_ERROR_SHAPE,
                       "expected indices with the rank of %s, and no longer on any axis but %d; "
                       "got shape %s",
                       FV_SHOW(*x), axis, FV_SHOW(*indices));
    output->shape = *indices;
    return FV_OK;
}

static fv_locate_args arguments_of(const settings *s, fv_shape source) {
    if (source.rank == 0) source = FV_SHAPE(1);
    return (fv_locate_args){source, (int)(s->dim < 0 ? s->dim + source.rank : s->dim), -1};
}

static bool mixes_batch(const void *values, const fv_spec *inputs, int count) {
    (void)count;
    return arguments_of(values, inputs[VALUES].shape).axis == 0 ||
           inputs[VALUES].shape.dims[0] != inputs[INDICES].shape.dims[0];
}

static int64_t index_limit(const void *values, const fv_spec *inputs, int input) {
    (void)input;
    fv_locate_args args = arguments_of(values, inputs[VALUES].shape);
    return args.source.dims[args.axis];
}

static fv_status eval(fv_call *call) {
    fv_locate_args args = arguments_of(fv_call_settings(call), fv_call_input_shape(call, VALUES));
    fv_call_keep_input(call, INDICES);
    return fv_gather_rows(call->ctx, fv_call_output(call),
                          fv_call_input_in(call, VALUES, fv_row_major()),
                          fv_call_input(call, INDICES), &args);
}

static fv_status accumulate(fv_call *call) {
    fv_shape source = fv_call_input_shape(call, VALUES);
    fv_locate_args args = arguments_of(fv_call_settings(call), source);
    fv_tensor *dx = fv_tensor_empty(call->ctx, fv_dtype_widened(call->dtype), source);
    return fv_scatter_rows(call->ctx, fv_call_give_input_gradient(call, VALUES, dx),
                           fv_call_gradient_in(call, fv_row_major()), fv_call_input(call, INDICES),
                           &args);
}

const fv_layer_class fv_gather_class = {
    .size = sizeof(fv_layer_class),
    .type = "gather",
    .summary = "From values and integer indices of one rank, `y[i][j] = x[i][index[i][j]]` for "
               "`dim` 1, and likewise on any axis.",
    .options = (const fv_option[]){FV_OPTION(settings, dim, INT, NULL, "[-8, 7]",
                                             "the axis along which the indices count"),
                                   {0}},
    .settings_size = sizeof(settings),
    .min_inputs = 2,
    .integer_inputs = 1 << INDICES,
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"dim=-1", "4,3 4,1"}, {"dim=1", "2,3,4 2,9,3"}, {"dim=0", "5,2 3,2"}),
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
    .flops = fv_no_flops,
    .mixes_batch = mixes_batch,
    .index_limit = index_limit,
};

fv_layer *fv_gather(int64_t dim, const char *options) {
    return fv_layer_with(&fv_gather_class, options, "dim=%lld", (long long)dim);
}
