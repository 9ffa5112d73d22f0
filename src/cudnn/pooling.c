/* Pooling has a kernel of our own: cuDNN's has no ceil_mode, and its backward pass needs the input.
 */
#include "cudnn/launch.h"

enum { VECTOR_WIDTH = 4 };

fv_status fv_gpu_pool(fv_context *ctx, const fv_op *op) {
    const fv_window *window = op->args;
    const fv_tensor *from = op->inputs[0], *to = op->outputs[0];
    bool backward = op->kind == FV_OP_MAX_POOL_BACKWARD || op->kind == FV_OP_AVERAGE_POOL_BACKWARD;
    bool is_max = op->kind == FV_OP_MAX_POOL || op->kind == FV_OP_MAX_POOL_BACKWARD;
    const fv_tensor *winners = !is_max ? NULL : backward ? op->inputs[1] : op->outputs[1];

    fv_pool_plan plan = {.images = to->shape.dims[0],
                         .channels = to->shape.dims[1],
                         .counts_padding = window->counts_padding};
    for (int i = 0; i < 2; i++) {
        plan.inputs[i] = (backward ? to : from)->shape.dims[2 + i];
        plan.outputs[i] = (backward ? from : to)->shape.dims[2 + i];
        plan.size[i] = window->size[i];
        plan.stride[i] = window->stride[i];
        plan.padding[i] = window->padding[i];
    }
    int width =
        plan.channels % VECTOR_WIDTH == 0 && fv_is_aligned(from, VECTOR_WIDTH) ? VECTOR_WIDTH : 1;
    fv_program program;
    fv_program_for(&program, "kernels/pooling.cl", from, op);
    fv_program_print(&program, "#define IS_MAX %d\n#define WIDTH %d\n", is_max, width);
    return FV_LAUNCH(ctx, &program, backward ? "pool_backward" : "pool",
                     fv_groups_for(fv_count(to) / width), &plan, FV_POINTER(to), FV_POINTER(from),
                     FV_POINTER(winners));
}
