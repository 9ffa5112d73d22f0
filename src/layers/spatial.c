#include "layers/spatial.h"

int64_t fv_channels_last_vote(const fv_tensor *tensor) {
    int last = tensor->shape.rank - 1;
    if (last < 2) return 0;
    if (tensor->shape.dims[last] > 1 && tensor->strides[last] == 1) return -fv_count(tensor);
    return tensor->shape.dims[1] > 1 && tensor->strides[1] == 1 ? fv_count(tensor) : 0;
}

fv_layout fv_voted_layout(int rank, int64_t votes) {
    return votes > 0 ? fv_channels_last(rank) : fv_row_major();
}

fv_status fv_check_sizes(const char *name, const fv_shape *sizes, int axes) {
    if (sizes->rank <= 1 || sizes->rank == axes) return FV_OK;
    return fv_fail(FV_ERROR_OPTION, "%s must be one number or a list of %d, got %s", name, axes,
                   FV_SHOW(*sizes));
}

fv_tensor *fv_call_destination(fv_call *call, fv_layout layout) {
    return call->backward ? fv_call_input_gradient_in(call, 0, layout)
                          : fv_call_output_in(call, layout);
}

fv_status fv_call_resample(fv_call *call, fv_resample_args args) {
    int rank = call->node->output_spec.shape.rank;
    fv_layout layout = fv_axis_last(rank, rank - args.axes - 1);
    fv_tensor *from =
        call->backward ? fv_call_gradient_in(call, layout) : fv_call_input_in(call, 0, layout);
    FV_NEED(from);
    fv_tensor *to = fv_call_destination(call, layout);
    return fv_run(call->ctx, call->backward ? FV_OP_RESAMPLE_BACKWARD : FV_OP_RESAMPLE, &args,
                  &from, 1, &to, 1);
}

/* A view without those margins that are positive once multiplied by `sign`. */
static fv_tensor *cropped(fv_tensor *tensor, const fv_margins *margins, int sign) {
    fv_tensor *view = fv_ref(tensor);
    for (int i = 0; view && i < margins->count; i++) {
        int axis = view->shape.rank - 1 - i;
        int64_t before = FV_MAX(sign * margins->pairs[i][0], 0),
                after = FV_MAX(sign * margins->pairs[i][1], 0);
        fv_range rest = {axis, before, view->shape.dims[axis] - before - after, 1};
        fv_replace(&view, fv_view_of_range(view, rest));
    }
    return view;
}

/* The gradient of padding is padding by the opposite amounts, with zeros. */
static fv_tensor *with_border(fv_call *call, fv_tensor *from, fv_shape shape,
                              const fv_margins *margins, double value) {
    int sign = call->backward ? -1 : 1;
    FV_SCOPED fv_tensor *kept = cropped(from, margins, -sign);
    if (!kept || fv_shape_equal(&kept->shape, &shape)) return fv_steal(&kept);
    FV_SCOPED fv_tensor *to = fv_tensor_empty_in(
        call->ctx, from->dtype, shape, fv_voted_layout(shape.rank, fv_channels_last_vote(from)));
    FV_SCOPED fv_tensor *middle = cropped(to, margins, sign);
    if (fv_fill(call->ctx, to, value) != FV_OK || fv_copy(call->ctx, middle, kept) != FV_OK)
        return NULL;
    return fv_steal(&to);
}

fv_status fv_call_add_border(fv_call *call, const fv_margins *margins, double value) {
    if (call->backward)
        FV_NEED(fv_call_give_input_gradient(
            call, 0,
            with_border(call, fv_call_gradient(call), fv_call_input_shape(call, 0), margins, 0)));
    else
        FV_NEED(
            fv_call_set_output(call, with_border(call, fv_call_input(call, 0),
                                                 call->node->output_spec.shape, margins, value)));
    return FV_OK;
}
