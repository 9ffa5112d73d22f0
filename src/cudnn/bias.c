#include "cudnn/gpu.h"

static fv_status add_bias(fv_context *ctx, const fv_tensor *out, fv_tensor *bias) {
    FV_SCOPED fv_tensor *rows =
        fv_tensor_reshaped(out, FV_SHAPE(fv_count(out) / fv_count(bias), fv_count(bias)));
    FV_NEED(rows);
    return FV_MAP(ctx, rows, "y + bias", {"y", .tensor = rows}, {"bias", .tensor = bias});
}

fv_status fv_gpu_run_with_bias(fv_context *ctx, const fv_op *op, fv_memo *plans,
                               fv_gpu_product run) {
    fv_tensor *bias = op->input_count > 2 ? op->inputs[2] : NULL;
    pthread_mutex_lock(&plans->lock);
    fv_status status = run(ctx, op, bias);
    bool adds_afterwards = bias && status == FV_ERROR_UNSUPPORTED;
    if (adds_afterwards) status = run(ctx, op, NULL);
    pthread_mutex_unlock(&plans->lock);
    return status == FV_OK && adds_afterwards ? add_bias(ctx, op->outputs[0], bias) : status;
}
