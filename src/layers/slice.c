/* Evenly spaced positions along one axis, as a view. */
#include "layers/spatial.h"

typedef struct settings {
    int64_t dim, start, step;
    fv_optional_int stop;
} settings;

/* As in Python, a bound may count from the end, and may lie outside. */
static int64_t bound_within(int64_t bound, int64_t size) {
    return bound < 0 ? FV_MAX(bound + size, 0) : FV_MIN(bound, size);
}

static fv_status find_range(const settings *s, fv_shape shape, fv_range *range) {
    if (shape.rank == 0) return fv_fail(FV_ERROR_SHAPE, "a scalar has no axis to slice");
    FV_TRY(fv_shape_axis(&shape, s->dim, "dim", &range->axis));
    int64_t size = shape.dims[range->axis];
    int64_t stop = s->stop.is_set ? bound_within(s->stop.value, size) : size;
    range->start = bound_within(s->start, size);
    range->count = stop > range->start ? (stop - range->start - 1) / s->step + 1 : 0;
    range->step = s->step;
    return FV_OK;
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count;
    fv_range range = {0};
    FV_TRY(find_range(values, inputs->shape, &range));
    output->shape.dims[range.axis] = range.count;
    fv_keep_integers(inputs, output);
    return FV_OK;
}

static bool mixes_batch(const void *values, const fv_spec *inputs, int count) {
    (void)count;
    fv_range range = {0};
    return find_range(values, inputs->shape, &range) == FV_OK && range.axis == 0;
}

static fv_status eval(fv_call *call) {
    fv_range range = {0};
    FV_TRY(find_range(fv_call_settings(call), fv_call_input_shape(call, 0), &range));
    FV_NEED(fv_call_set_output(call, fv_view_of_range(fv_call_input(call, 0), range)));
    return FV_OK;
}

static fv_status accumulate(fv_call *call) {
    fv_shape shape = fv_call_input_shape(call, 0);
    fv_range range = {0};
    FV_TRY(find_range(fv_call_settings(call), shape, &range));
    fv_tensor *dy = fv_call_gradient(call);
    if (range.count == shape.dims[range.axis]) {
        fv_call_give_input_gradient(call, 0, fv_ref(dy));
        return FV_OK;
    }
    fv_tensor *dx =
        fv_call_input_gradient_in(call, 0, fv_voted_layout(shape.rank, fv_channels_last_vote(dy)));
    FV_TRY(fv_fill(call->ctx, dx, 0));
    FV_SCOPED fv_tensor *taken = fv_view_of_range(dx, range);
    return fv_copy(call->ctx, taken, dy);
}

const fv_layer_class fv_slice_class = {
    .size = sizeof(fv_layer_class),
    .type = "slice",
    .summary = "Takes `start:stop:step` along one axis, as in Python and without a copy. Negative "
               "bounds count from the end.",
    .options =
        (const fv_option[]){
            FV_OPTION(settings, dim, INT, NULL, "[-8, 7]", "the axis"),
            FV_OPTION(settings, start, INT, "0", "null", "the first position"),
            FV_OPTION(settings, stop, OPTIONAL_INT, "null", NULL,
                      "the position to stop before; null is the end"),
            FV_OPTION(settings, step, INT, "1", "[1, inf)|null", "from one position to the next"),
            {0}},
    .settings_size = sizeof(settings),
    .integer_inputs = 1,
    .flags = FV_OF_PRIMITIVES,
    .examples =
        FV_EXAMPLES({"dim=-1, start=1, stop=-1, step=2", "2,3,7"}, {"dim=0, start=-2", "3,4"}),
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
    .flops = fv_no_flops,
    .mixes_batch = mixes_batch,
};

fv_layer *fv_slice(int64_t dim, const char *options) {
    return fv_layer_with(&fv_slice_class, options, "dim=%lld", (long long)dim);
}
