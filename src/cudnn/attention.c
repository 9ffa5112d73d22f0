/* Attention: cuDNN's fused kernels where they apply, and blocks of queries elsewhere. */
#include "cudnn/attention_graph.h"

enum {
    SCORES_AT_A_TIME = 1 << 25,
    MAX_HEAD_SIZE = 256,
    MOST_ITEMS = 65535, /* or heads, which lie along the short axes of a grid */
    FEWEST_STEPS = 16,
    /* cuDNN plans, and may compile, for each shape. Training and predictors repeat their shapes,
     * but other inference meets a new length with every text. */
    FEWEST_SCORES_IN_INFERENCE = 1 << 22
};

static bool is_aligned(const fv_tensor *tensor) {
    int64_t unit = FV_PLAN_ALIGNMENT / (int64_t)fv_dtype_size(tensor->dtype);
    for (int axis = 0; axis < FV_FEATURES; axis++)
        if (tensor->strides[axis] % unit != 0 || tensor->strides[axis] == 0) return false;
    return tensor->strides[FV_FEATURES] == 1 && tensor->shape.dims[FV_FEATURES] % unit == 0 &&
           tensor->shape.dims[FV_FEATURES] <= MAX_HEAD_SIZE &&
           fv_tensor_span(tensor) <= INT32_MAX &&
           (uintptr_t)fv_address(tensor) % FV_PLAN_ALIGNMENT == 0;
}

/* The tensors by their ids in the graph; NULL for those that this direction lacks. */
typedef struct request {
    fv_attention_problem problem;
    fv_context *ctx;
    fv_tensor *tensors[FV_ATTENTION_STRIDED];
    fv_tensor *notes;
} request;

static bool may_fuse(const request *r, const fv_op *op) {
    const int64_t *dims = r->tensors[FV_ID_Q]->shape.dims;
    int64_t keys = r->tensors[FV_ID_K]->shape.dims[FV_STEPS];
    for (int id = 0; id < FV_ATTENTION_STRIDED; id++)
        if (r->tensors[id] && !is_aligned(r->tensors[id])) return false;
    return fv_dtype_size(r->tensors[FV_ID_Q]->dtype) == 2 && !op->inputs[FV_KEEP] &&
           ((const fv_attention_args *)op->args)->past == 0 &&
           FV_MIN(dims[FV_STEPS], keys) >= FEWEST_STEPS &&
           FV_MAX(dims[FV_ITEMS], dims[FV_HEADS]) <= MOST_ITEMS;
}

static request request_of(fv_context *ctx, const fv_op *op, bool backward) {
    fv_tensor *const *in = op->inputs, *const *out = op->outputs;
    bool has_run = op->kind == FV_OP_ATTENTION_BACKWARD;
    request r = {
        .ctx = ctx,
        .tensors = {in[FV_QUERIES], in[FV_KEYS], in[FV_VALUES], has_run ? in[FV_MIXED] : out[0]},
        .notes = has_run ? in[FV_NOTES] : out[1]};
    r.problem.dtype = (int16_t)in[FV_QUERIES]->dtype;
    if (backward) r.tensors[FV_ID_DY] = in[FV_MIXED_GRADIENT];
    for (int i = 0; backward && i < 3; i++) r.tensors[FV_ID_DQ + i] = out[i];
    for (int id = 0; id < FV_ATTENTION_STRIDED && r.tensors[id]; id++) {
        memcpy(r.problem.dims[id], r.tensors[id]->shape.dims, sizeof r.problem.dims[id]);
        memcpy(r.problem.strides[id], r.tensors[id]->strides, sizeof r.problem.strides[id]);
    }
    r.problem.backward = backward;
    r.problem.causal = ((const fv_attention_args *)op->args)->causal;
    r.problem.has_notes = (int8_t)(r.notes != NULL);
    r.problem.repeats = (int8_t)(backward && ctx->modes->deterministic);
    return r;
}

static fv_status make_plan(void *plan, const void *argument) {
    const request *r = argument;
    cudnnHandle_t cudnn = fv_cuda_cudnn(r->ctx);
    FV_NEED(cudnn);
    FV_SCOPED_BACKEND fv_backend backend = {0};
    fv_descriptor graph = fv_attention_graph(&backend, &r->problem, cudnn);
    if (!graph) return FV_OK; /* this cuDNN does not know the pattern */
    return fv_plan_choose(r->ctx, graph,
                          (fv_plan_wishes){.dtype = r->problem.dtype,
                                           .leniency = r->problem.repeats
                                                           ? FV_FORGIVE_COST
                                                           : FV_FORGIVE_VARYING_SUMS},
                          NULL, plan);
}

static fv_status find_plan(const request *r, const fv_op *op, fv_plan **plan) {
    if (!may_fuse(r, op)) return FV_ERROR_UNSUPPORTED;
    *plan = fv_memo_get(&fv_cuda_of(r->ctx->queue)->attentions, &r->problem, sizeof r->problem,
                        sizeof **plan, make_plan, r);
    FV_NEED(*plan);
    return (*plan)->execution ? FV_OK : FV_ERROR_UNSUPPORTED;
}

static fv_status run_plan(const request *r, const fv_plan *plan, float scale) {
    float hidden = -INFINITY, one = 1;
    fv_plan_operands operands = {.count = FV_ATTENTION_IDS};
    void **addresses = operands.addresses;
    for (int id = 0; id < FV_ATTENTION_STRIDED; id++) addresses[id] = fv_address(r->tensors[id]);
    addresses[FV_ID_LOG_SUMS] = fv_address(r->notes);
    addresses[FV_ID_SCALE] = &scale;
    if (r->problem.causal) addresses[FV_ID_HIDDEN] = &hidden;
    FV_SCOPED fv_tensor *row_sums = NULL, *dq_sums = NULL;
    if (r->problem.backward) {
        FV_NEED(row_sums = fv_tensor_empty(r->ctx, FV_F32, r->notes->shape));
        if (!r->problem.repeats)
            FV_NEED(dq_sums = fv_tensor_empty(r->ctx, FV_F32, r->tensors[FV_ID_Q]->shape));
        addresses[FV_ID_ONE] = &one;
        addresses[FV_ID_ROW_SUMS] = fv_address(row_sums);
        addresses[FV_ID_DQ_SUMS] = fv_address(dq_sums);
    }
    FV_SCOPED fv_storage *workspace = fv_storage_new(r->ctx, (size_t)plan->workspace_bytes);
    FV_NEED(workspace);
    r->ctx->counts[FV_COUNT_CUDNN_CALLS]++;
    return fv_plan_run(r->ctx, plan, &operands, workspace->handle);
}

/* The way back needs the notes, which only a fused forward pass has written. */
static fv_status plan_fusion(fv_context *ctx, const fv_op *op, request *r, fv_plan **plan) {
    *r = request_of(ctx, op, false);
    fv_status status = find_plan(r, op, plan);
    if (status == FV_OK && op->kind == FV_OP_ATTENTION_BACKWARD) {
        *r = request_of(ctx, op, true);
        status = find_plan(r, op, plan);
    }
    return status;
}

static fv_status try_planning(fv_context *ctx, const fv_op *op) {
    request r;
    fv_plan *plan;
    pthread_mutex_t *lock = &fv_cuda_of(ctx->queue)->attentions.lock;
    pthread_mutex_lock(lock);
    fv_status status = plan_fusion(ctx, op, &r, &plan);
    pthread_mutex_unlock(lock);
    return status;
}

static fv_status run_fused(fv_context *ctx, const fv_op *op) {
    FV_ON_GPU(ctx->device);
    request r;
    fv_plan *plan;
    pthread_mutex_t *lock = &fv_cuda_of(ctx->queue)->attentions.lock;
    pthread_mutex_lock(lock);
    fv_status status = plan_fusion(ctx, op, &r, &plan);
    if (status == FV_OK) status = fv_memo_keep_for_replays(ctx, plan);
    if (status == FV_OK)
        status = run_plan(&r, plan, (float)((const fv_attention_args *)op->args)->scale);
    pthread_mutex_unlock(lock);
    return status;
}

static bool is_worth_planning(const fv_context *ctx, const fv_op *op) {
    const int64_t *dims = op->inputs[FV_QUERIES]->shape.dims;
    int64_t keys = op->inputs[FV_KEYS]->shape.dims[FV_STEPS];
    return ctx->tape || op->kind == FV_OP_ATTENTION_BACKWARD || op->outputs[1] ||
           dims[FV_ITEMS] * dims[FV_HEADS] * dims[FV_STEPS] >= FEWEST_SCORES_IN_INFERENCE / keys;
}

fv_status fv_cuda_attention(fv_context *ctx, const fv_op *op) {
    fv_status status = is_worth_planning(ctx, op) ? try_planning(ctx, op) : FV_ERROR_UNSUPPORTED;
    if (status == FV_ERROR_UNSUPPORTED) return fv_attend_in_blocks(ctx, op, SCORES_AT_A_TIME);
    return status == FV_OK ? fv_run_own(ctx, run_fused, op, sizeof(fv_attention_args)) : status;
}
