/* Copies and element-wise expressions. Dense ones are passes; kernels/map.cl takes any strides. */
#include "gpu/kernels.h"

static bool is_broadcast(const fv_loop *loop, int tensor) {
    return loop->strides[tensor][loop->rank - 1] == 0;
}

static int width_for(const fv_loop *loop, int tensor, const fv_tensor *values, int most) {
    for (int axis = 0; axis < loop->rank - 1; axis++)
        most = fv_width_dividing(loop->strides[tensor][axis], most);
    return loop->strides[tensor][loop->rank - 1] == 1 ? fv_width_for(values, most) : 1;
}

static int width_of(const fv_op *op, const fv_loop *loop) {
    int width = fv_width_dividing(loop->dims[loop->rank - 1], fv_full_width(op->outputs[0]->dtype));
    for (int i = 0; i < op->output_count; i++) width = width_for(loop, 0, op->outputs[i], width);
    for (int i = 0; i < op->input_count; i++)
        if (!is_broadcast(loop, i + 1)) width = width_for(loop, i + 1, op->inputs[i], width);
    return width;
}

static bool moves_bits(const fv_op *op) {
    return op->kind == FV_OP_COPY && op->inputs[0]->dtype == op->outputs[0]->dtype;
}

static void describe(fv_pass *terms, const fv_op *op, const fv_loop *loop) {
    fv_pass_storing(terms, op->outputs[0], 0);
    if (op->kind == FV_OP_MAP) memcpy(&terms->expression, op->args, fv_expression_size(op->args));
    terms->real = moves_bits(op) ? op->outputs[0]->dtype : fv_map_dtype(op);
    for (int i = 0; i < op->input_count; i++)
        terms->loads[i] =
            (fv_access){i, op->inputs[i]->dtype,
                        .reach = is_broadcast(loop, i + 1) ? FV_PER_ROW : FV_PER_ELEMENT};
    for (int i = 0; i < op->output_count; i++)
        terms->results[i] = (fv_access){i, op->outputs[i]->dtype, .reach = FV_PER_ELEMENT};
}

fv_status fv_gpu_map(fv_context *ctx, const fv_op *op) {
    fv_pass terms;
    if (!moves_bits(op) && fv_pass_of(op, &terms)) return fv_gpu_pass(ctx, op, &terms);
    fv_loop loop = fv_loop_over(op->outputs[0], op->inputs, op->input_count);
    fv_axes axes = fv_axes_of(&loop);
    describe(&terms, op, &loop);
    int width = width_of(op, &loop);
    fv_program program;
    fv_program_start(&program, "kernels/map.cl", terms.real, op);
    fv_program_print(&program, "%s#define RANK %d\n#define AXES_TENSORS %d\n",
                     moves_bits(op) ? "#define MOVES_BITS\n" : "", loop.rank, 1 + op->input_count);
    fv_print_terms(&program, &terms, width);
    return FV_LAUNCH_TERMS(ctx, op, &terms, &program, "map", fv_groups_for(loop.count / width),
                           FV_AXES(axes, 1 + op->input_count));
}

bool fv_gpu_is_composite(const fv_op *op) {
    fv_pass pass;
    return op->kind == FV_OP_SUMMING_MAP && !fv_pass_of(op, &pass);
}

/* A shape with only the axis that is innermost in memory. */
static fv_shape columns_of(const fv_tensor *tensor) {
    fv_shape shape = tensor->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (tensor->strides[axis] != 1) shape.dims[axis] = 1;
    return shape;
}

/* A pass sums down columns only, so a sum of everything goes by way of theirs. */
static fv_status sum_by_columns(fv_context *ctx, const fv_op *op, fv_tensor **stages) {
    fv_shape columns = columns_of(op->inputs[op->input_count - 1]);
    for (int i = 0; i < op->output_count; i++) {
        fv_tensor *out = op->outputs[i];
        FV_NEED(stages[i] = fv_count(out) > 1
                                ? fv_ref(out)
                                : fv_tensor_empty(ctx, fv_dtype_widened(out->dtype), columns));
    }
    fv_op staged = *op;
    staged.outputs = stages;
    if (fv_gpu_is_composite(&staged)) return fv_map_then_sum(ctx, op);
    FV_TRY(fv_run_native(ctx, &staged));
    return fv_sum_each(ctx, op->outputs, stages, op->output_count);
}

fv_status fv_gpu_summing_map(fv_context *ctx, const fv_op *op) {
    fv_pass pass;
    if (fv_pass_of(op, &pass)) return fv_gpu_pass(ctx, op, &pass);
    fv_tensor *stages[FV_MAX_LOADS] = {0};
    fv_status status = sum_by_columns(ctx, op, stages);
    fv_unref_all(stages, FV_MAX_LOADS);
    return status;
}
