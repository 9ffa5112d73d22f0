/* Matrix products through cuBLASLt. It is column-major, so c = a b is asked for as c' = b' a'. */
#include "cudnn/gpu.h"

#define MAX_WORKSPACE ((size_t)32 << 20)
enum { FULL_ALIGNMENT = 256 };

/* A key, so without padding. */
typedef struct problem {
    int64_t rows, columns, depth;
    int32_t input_dtype, output_dtype, alignment;
    bool a_is_transposed, b_is_transposed, has_bias, tf32;
} problem;

typedef struct plan {
    bool exists;
    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t layouts[3]; /* b', a', c' */
    cublasLtMatmulHeuristicResult_t choice;
} plan;

typedef struct request {
    problem problem;
    fv_gpu *gpu;
    const void *bias;
} request;

#define SET(function, object, attribute, type, value)                                              \
    FV_CALL_CUBLAS(function, object, attribute, &(type){value}, sizeof(type))
#define SET_PRODUCT(p, attribute, type, value)                                                     \
    SET(cublasLtMatmulDescSetAttribute, (p)->product, CUBLASLT_MATMUL_DESC_##attribute, type, value)

static cudaDataType_t cuda_type(int dtype) {
    static const cudaDataType_t types[] = {[FV_F64] = CUDA_R_64F,
                                           [FV_F32] = CUDA_R_32F,
                                           [FV_BF16] = CUDA_R_16BF,
                                           [FV_F16] = CUDA_R_16F};
    return types[dtype];
}

static fv_status make_layout(cublasLtMatrixLayout_t *layout, int dtype, int64_t rows,
                             int64_t columns, bool transposed) {
    int64_t inner = transposed ? rows : columns, outer = transposed ? columns : rows;
    return FV_CALL_CUBLAS(cublasLtMatrixLayoutCreate, layout, cuda_type(dtype), (uint64_t)inner,
                          (uint64_t)outer, inner);
}

static fv_status describe(plan *p, const problem *q, const void *bias) {
    bool is_double = q->input_dtype == FV_F64;
    cublasComputeType_t compute = is_double ? CUBLAS_COMPUTE_64F
                                  : q->tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                            : CUBLAS_COMPUTE_32F;
    FV_TRY(FV_CALL_CUBLAS(cublasLtMatmulDescCreate, &p->product, compute,
                          is_double ? CUDA_R_64F : CUDA_R_32F));
    FV_TRY(SET_PRODUCT(p, TRANSA, int32_t, q->b_is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N));
    FV_TRY(SET_PRODUCT(p, TRANSB, int32_t, q->a_is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N));
    if (q->has_bias) {
        FV_TRY(SET_PRODUCT(p, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_BIAS));
        FV_TRY(SET_PRODUCT(p, BIAS_POINTER, const void *, bias));
    }
    FV_TRY(make_layout(&p->layouts[0], q->input_dtype, q->depth, q->columns, q->b_is_transposed));
    FV_TRY(make_layout(&p->layouts[1], q->input_dtype, q->rows, q->depth, q->a_is_transposed));
    return make_layout(&p->layouts[2], q->output_dtype, q->rows, q->columns, false);
}

static fv_status choose(plan *p, const request *r, cublasLtMatmulPreference_t wishes) {
#define WISH(attribute, type, value)                                                               \
    SET(cublasLtMatmulPreferenceSetAttribute, wishes, attribute, type, value)
    FV_TRY(WISH(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t, MAX_WORKSPACE));
    /* Parts of a sum must not be rounded to a 16-bit output before they are added. */
    FV_TRY(WISH(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t,
                CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE));
    for (int matrix = 0; matrix < 4; matrix++)
        FV_TRY(WISH(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + matrix, uint32_t,
                    (uint32_t)r->problem.alignment));
#undef WISH
    int found = 0;
    cublasStatus_t result = fv_nvidia.cublasLtMatmulAlgoGetHeuristic(
        r->gpu->cublas, p->product, p->layouts[0], p->layouts[1], p->layouts[2], p->layouts[2],
        wishes, 1, &p->choice, &found);
    p->exists = result == CUBLAS_STATUS_SUCCESS && found > 0;
    return result == CUBLAS_STATUS_NOT_SUPPORTED
               ? FV_OK
               : fv_cublas_status(result, "cublasLtMatmulAlgoGetHeuristic");
}

static fv_status make_plan(void *value, const void *argument) {
    plan *p = value;
    const request *r = argument;
    cublasLtMatmulPreference_t wishes;
    if (!r->gpu->cublas) FV_TRY(FV_CALL_CUBLAS(cublasLtCreate, &r->gpu->cublas));
    FV_TRY(FV_CALL_CUBLAS(cublasLtMatmulPreferenceCreate, &wishes));
    fv_status status = describe(p, &r->problem, r->bias);
    if (status == FV_OK) status = choose(p, r, wishes);
    fv_nvidia.cublasLtMatmulPreferenceDestroy(wishes);
    if (p->exists) return FV_OK;
    if (p->product) fv_nvidia.cublasLtMatmulDescDestroy(p->product);
    for (int i = 0; i < FV_LENGTH(p->layouts); i++)
        if (p->layouts[i]) fv_nvidia.cublasLtMatrixLayoutDestroy(p->layouts[i]);
    return status;
}

static problem problem_of(const fv_op *op, const fv_tensor *bias) {
    const fv_tensor *a = op->inputs[0], *b = op->inputs[1], *c = op->outputs[0];
    uintptr_t bits = (uintptr_t)fv_address(a) | (uintptr_t)fv_address(b) |
                     (uintptr_t)fv_address(c) | (uintptr_t)fv_address(bias) | FULL_ALIGNMENT;
    return (problem){.rows = a->shape.dims[0],
                     .columns = b->shape.dims[1],
                     .depth = a->shape.dims[1],
                     .input_dtype = a->dtype,
                     .output_dtype = c->dtype,
                     .alignment = (int32_t)(bits & -bits),
                     .a_is_transposed = !fv_tensor_has_layout(a, fv_row_major()),
                     .b_is_transposed = !fv_tensor_has_layout(b, fv_row_major()),
                     .has_bias = bias,
                     .tf32 = *(const bool *)op->args && a->dtype == FV_F32};
}

static fv_status multiply(fv_context *ctx, const fv_op *op, const fv_tensor *bias) {
    fv_gpu *gpu = fv_gpu_of(ctx->queue);
    request r = {problem_of(op, bias), gpu, fv_address(bias)};
    const plan *p =
        fv_memo_get(&gpu->products, &r.problem, sizeof r.problem, sizeof *p, make_plan, &r);
    FV_NEED(p);
    if (!p->exists) return FV_ERROR_UNSUPPORTED;
    if (bias) FV_TRY(SET_PRODUCT(p, BIAS_POINTER, const void *, r.bias));
    FV_SCOPED fv_storage *workspace = fv_storage_new(ctx, p->choice.workspaceSize);
    FV_NEED(workspace);
    const double zero = 0, double_one = 1;
    const float single_one = 1;
    void *c = fv_address(op->outputs[0]);
    ctx->counts[FV_COUNT_CUBLAS_CALLS]++;
    return FV_CALL_CUBLAS(cublasLtMatmul, gpu->cublas, p->product,
                          r.problem.input_dtype == FV_F64 ? (const void *)&double_one : &single_one,
                          fv_address(op->inputs[1]), p->layouts[0], fv_address(op->inputs[0]),
                          p->layouts[1], &zero, c, p->layouts[2], c, p->layouts[2], &p->choice.algo,
                          workspace->handle, workspace->bytes, ctx->queue->stream);
}

fv_status fv_gpu_matmul(fv_context *ctx, const fv_op *op) {
    return fv_gpu_run_with_bias(ctx, op, &fv_gpu_of(ctx->queue)->products, multiply);
}
