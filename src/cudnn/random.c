#include "cudnn/launch.h"

fv_status fv_gpu_random(fv_context *ctx, const fv_op *op) {
    const fv_random_args *args = op->args;
    const fv_tensor *out = op->outputs[0];
    int64_t count = fv_count(out);
    fv_program program;
    fv_program_for(&program, "kernels/random.cl", out, op);
    return FV_LAUNCH(ctx, &program, "draw", fv_groups_for(fv_divide_up(count, 2)), &count,
                     &(int){args->normal}, &args->shift, &args->scale, FV_POINTER(out),
                     FV_POINTER(op->inputs[0]));
}
