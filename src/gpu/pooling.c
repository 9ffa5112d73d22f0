/* Pooling has a kernel of our own: cuDNN's has no ceil_mode, and its backward pass needs the
 * input. */
#include "gpu/kernels.h"

enum { WORTH_COMPILING = 1 << 18 /* elements, for which a kernel is made for the one window */ };

static int64_t channels_taken(const fv_context *ctx, const fv_op *op) {
    (void)ctx;
    bool pools = op->kind >= FV_OP_MAX_POOL && op->kind <= FV_OP_AVERAGE_POOL_BACKWARD;
    return pools ? op->outputs[0]->shape.dims[1] : 0;
}

static fv_status pool(fv_context *ctx, const fv_op *op, const fv_pass *ending) {
    const fv_window *w = op->args;
    const fv_tensor *from = op->inputs[0], *to = op->outputs[0];
    bool backward = op->kind == FV_OP_MAX_POOL_BACKWARD || op->kind == FV_OP_AVERAGE_POOL_BACKWARD;
    bool is_max = op->kind == FV_OP_MAX_POOL || op->kind == FV_OP_MAX_POOL_BACKWARD;
    const fv_tensor *winners = !is_max ? NULL : backward ? op->inputs[1] : op->outputs[1];

    fv_pool_plan plan = {.images = to->shape.dims[0],
                         .channels = to->shape.dims[1],
                         .counts_padding = w->counts_padding};
    for (int i = 0; i < 2; i++) {
        plan.inputs[i] = (backward ? to : from)->shape.dims[2 + i];
        plan.outputs[i] = (backward ? from : to)->shape.dims[2 + i];
        plan.size[i] = w->size[i];
        plan.stride[i] = w->stride[i];
        plan.padding[i] = w->padding[i];
    }
    int width = fv_width_for(from, fv_terms_width(op, ending, fv_full_width(from->dtype)));
    fv_program program;
    fv_program_for(&program, "kernels/pooling.cl", from, op);
    fv_program_print(&program, "#define IS_MAX %d\n#define BACKWARD %d\n#define PLACE %s\n", is_max,
                     backward, fv_dtype_name(winners ? winners->dtype : FV_U8));
    if (fv_count(backward ? to : from) >= WORTH_COMPILING && w->size[0] * w->size[1] <= 16)
        fv_program_print(&program, "#define WINDOW {{%d, %d, %d}, {%d, %d, %d}}\n", (int)w->size[0],
                         (int)w->stride[0], (int)w->padding[0], (int)w->size[1], (int)w->stride[1],
                         (int)w->padding[1]);
    fv_print_terms(&program, ending, width);
    return FV_LAUNCH_TERMS(ctx, op, ending, &program, backward ? "pool_backward" : "pool",
                           fv_groups_for(fv_count(to) / width), FV_ARGUMENT(plan), FV_POINTER(from),
                           FV_POINTER(winners));
}

const fv_lead fv_pooling = {channels_taken, pool};

fv_status fv_gpu_pool(fv_context *ctx, const fv_op *op) {
    return fv_run_lead(ctx, &fv_pooling, op);
}
