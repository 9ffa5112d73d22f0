#include "gpu/convolution_parts.h"

enum { ALIGNING_ITEMS = 8, ALIGNMENT = 16 }; /* so many items of any size fill whole vectors */

static bool sums_items(const fv_op *op) {
    return op->kind == FV_OP_CONVOLUTION_BACKWARD_WEIGHT;
}

static int64_t values_in_larger(const fv_op *op) {
    const fv_tensor *other = sums_items(op) ? op->inputs[1] : op->outputs[0];
    return FV_MAX(fv_count(op->inputs[0]), fv_count(other));
}

bool fv_needs_parts(const fv_op *op, int64_t most) {
    return fv_op_convolves(op) && op->inputs[0]->shape.dims[0] > 1 && values_in_larger(op) > most;
}

static fv_status convolve_part(fv_context *ctx, const fv_op *op, int64_t first, int64_t count) {
    FV_SCOPED fv_tensor *in = fv_tensor_part(op->inputs[0], 0, first, count);
    FV_SCOPED fv_tensor *place = fv_tensor_part(op->outputs[0], 0, first, count);
    FV_NEED(in && place);
    bool is_aligned = place->offset * (int64_t)fv_dtype_size(place->dtype) % ALIGNMENT == 0;
    FV_SCOPED fv_tensor *out =
        is_aligned ? fv_ref(place) : fv_tensor_empty_like(ctx, place->dtype, place);
    FV_TRY(fv_run(ctx, op->kind, op->args, FV_TENSORS(in, op->inputs[1], op->inputs[2]), &out, 1));
    return is_aligned ? FV_OK : fv_copy(ctx, place, out);
}

static fv_status add_part(fv_context *ctx, const fv_op *op, int64_t first, int64_t count) {
    fv_tensor *total = op->outputs[0];
    FV_SCOPED fv_tensor *x = fv_tensor_part(op->inputs[0], 0, first, count);
    FV_SCOPED fv_tensor *dy = fv_tensor_part(op->inputs[1], 0, first, count);
    FV_NEED(x && dy);
    FV_SCOPED fv_tensor *part =
        first == 0 ? fv_ref(total) : fv_tensor_empty_like(ctx, total->dtype, total);
    FV_TRY(fv_run(ctx, op->kind, op->args, FV_TENSORS(x, dy, NULL), &part, 1));
    if (first == 0) return FV_OK;
    return FV_MAP(ctx, total, "total + part", {"total", .tensor = total}, {"part", .tensor = part});
}

fv_status fv_convolve_in_parts(fv_context *ctx, const fv_op *op, int64_t most) {
    int64_t items = op->inputs[0]->shape.dims[0];
    int64_t at_once = FV_MAX(most / (values_in_larger(op) / items), 1);
    if (at_once > ALIGNING_ITEMS) at_once -= at_once % ALIGNING_ITEMS;
    for (int64_t first = 0; first < items; first += at_once)
        FV_TRY((sums_items(op) ? add_part : convolve_part)(ctx, op, first,
                                                           FV_MIN(at_once, items - first)));
    return FV_OK;
}
