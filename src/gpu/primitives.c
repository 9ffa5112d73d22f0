#include "gpu/gpu.h"

fv_status fv_gpu_run(fv_context *ctx, const fv_op *op) {
    switch (op->kind) {
    case FV_OP_COPY:
    case FV_OP_MAP: return fv_gpu_map(ctx, op);
    case FV_OP_SUMMING_MAP: return fv_gpu_summing_map(ctx, op);
    case FV_OP_RANDOM: return fv_gpu_random(ctx, op);
    case FV_OP_LOCATE: return fv_gpu_locate(ctx, op);
    case FV_OP_GATHER: return fv_gpu_gather(ctx, op);
    case FV_OP_SCATTER: return fv_gpu_scatter(ctx, op);
    case FV_OP_MOMENTS: return fv_gpu_moments(ctx, op);
    case FV_OP_NORMALIZE ... FV_OP_NORMALIZE_BACKWARD: return fv_gpu_normalize(ctx, op);
    case FV_OP_NORM_SUMS: return fv_gpu_norm_sums(ctx, op);
    case FV_OP_ROW_NORM ... FV_OP_ROW_NORM_BACKWARD: return fv_gpu_row_norm(ctx, op);
    case FV_OP_DROPOUT: return fv_gpu_dropout(ctx, op);
    case FV_OP_SUM ... FV_OP_MAX: return fv_gpu_sum(ctx, op);
    case FV_OP_POSITIONS: return fv_gpu_positions(ctx, op);
    case FV_OP_CELL ... FV_OP_CELL_BACKWARD: return fv_gpu_cell(ctx, op);
    case FV_OP_SOFTMAX ... FV_OP_SOFTMAX_BACKWARD: return fv_gpu_softmax(ctx, op);
    case FV_OP_CROSS_ENTROPY: return fv_gpu_cross_entropy(ctx, op);
    case FV_OP_CROSS_ENTROPY_BACKWARD: return fv_gpu_cross_entropy_backward(ctx, op);
    case FV_OP_MAX_POOL ... FV_OP_AVERAGE_POOL_BACKWARD: return fv_gpu_pool(ctx, op);
    case FV_OP_RESAMPLE ... FV_OP_RESAMPLE_BACKWARD: return fv_gpu_resample(ctx, op);
    default: return FV_ERROR_UNSUPPORTED;
    }
}

fv_status fv_add_bias(fv_context *ctx, const fv_tensor *out, fv_tensor *bias) {
    fv_shape matrix = FV_SHAPE(fv_count(out) / fv_count(bias), fv_count(bias));
    /* What has gaps is some of a product's columns. */
    FV_SCOPED fv_tensor *rows =
        fv_tensor_is_dense(out) ? fv_tensor_reshaped(out, matrix) : fv_tensor_view(out);
    FV_NEED(rows);
    return FV_MAP(ctx, rows, "y + bias", {"y", .tensor = rows}, {"bias", .tensor = bias});
}
