#include "gpu/product_parts.h"

enum { DOWN = -2, ACROSS = -1 }; /* a matrix's axes, counted from the end */

static int64_t side(const fv_tensor *matrices, int axis) {
    return matrices->shape.dims[matrices->shape.rank + axis];
}

static int64_t longest_side(const fv_op *op) {
    return FV_MAX(side(op->inputs[0], ACROSS),
                  FV_MAX(side(op->outputs[0], DOWN), side(op->outputs[0], ACROSS)));
}

bool fv_has_long_side(const fv_op *op, int64_t most) {
    return op->kind == FV_OP_MATMUL && longest_side(op) > most;
}

static fv_tensor *part_of(const fv_tensor *tensor, int axis, int64_t first, int64_t most) {
    return fv_tensor_part(tensor, tensor->shape.rank + axis, first,
                          FV_MIN(most, side(tensor, axis) - first));
}

static fv_status make_part(fv_context *ctx, const fv_op *op, int axis, int64_t first,
                           int64_t most) {
    fv_tensor *const *in = op->inputs;
    FV_SCOPED fv_tensor *a = axis == DOWN ? part_of(in[0], DOWN, first, most) : fv_ref(in[0]);
    FV_SCOPED fv_tensor *b = axis == DOWN ? fv_ref(in[1]) : part_of(in[1], ACROSS, first, most);
    FV_SCOPED fv_tensor *c = part_of(op->outputs[0], axis, first, most);
    FV_SCOPED fv_tensor *bias =
        axis == DOWN || !in[2] ? fv_ref(in[2]) : part_of(in[2], ACROSS, first, most);
    FV_NEED(bias || !in[2]);
    return fv_multiply_matrices(ctx, *(const fv_matmul_args *)op->args, c, a, b, bias);
}

static fv_status add_parts(fv_context *ctx, const fv_op *op, fv_tensor *total, bool adds,
                           int64_t most) {
    fv_matmul_args args = {((const fv_matmul_args *)op->args)->tf32, adds};
    for (int64_t first = 0; first < side(op->inputs[0], ACROSS); first += most) {
        FV_SCOPED fv_tensor *a = part_of(op->inputs[0], ACROSS, first, most);
        FV_SCOPED fv_tensor *b = part_of(op->inputs[1], DOWN, first, most);
        FV_TRY(fv_multiply_matrices(ctx, args, total, a, b, NULL));
        args.adds = true;
    }
    return FV_OK;
}

/* The running total is wide, and rounded once. */
static fv_status sum_in_parts(fv_context *ctx, const fv_op *op, int64_t most) {
    fv_tensor *c = op->outputs[0], *bias = op->inputs[2];
    fv_dtype wide = fv_dtype_widened(c->dtype);
    bool adds = ((const fv_matmul_args *)op->args)->adds;
    if (c->dtype == wide && !bias) return add_parts(ctx, op, c, adds, most);
    FV_SCOPED fv_tensor *total = fv_tensor_empty(ctx, wide, c->shape);
    FV_TRY(add_parts(ctx, op, total, false, most));
    return FV_MAP(ctx, c, "total + bias + old", {"total", .tensor = total},
                  {"bias", .tensor = bias}, {"old", .tensor = adds ? c : NULL});
}

fv_status fv_multiply_in_parts(fv_context *ctx, const fv_op *op, int64_t most) {
    int64_t longest = longest_side(op);
    if (longest == side(op->inputs[0], ACROSS)) return sum_in_parts(ctx, op, most);
    int axis = longest == side(op->outputs[0], DOWN) ? DOWN : ACROSS;
    for (int64_t first = 0; first < longest; first += most)
        FV_TRY(make_part(ctx, op, axis, first, most));
    return FV_OK;
}
