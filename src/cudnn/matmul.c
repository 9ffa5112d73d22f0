/* Matrix products through cuBLASLt. It is column-major, so c = a b is asked for as c' = b' a'. */
#include "cudnn/cuda_gpu.h"
#include "gpu/kernels.h"

#include "core/table.h"
#include "gpu/cache.h"
#include "gpu/product_parts.h"

#define MAX_WORKSPACE ((size_t)32 << 20)
#define WORTH_TIMING 1e10 /* products */
#define CLEAR_WIN 0.97    /* of the time of cuBLASLt's first guess */
enum { FULL_ALIGNMENT = 256, MAX_BATCH = 65535, MAX_TIMED = 8 };

/* A key, so without padding. */
typedef struct problem {
    int64_t rows, columns, depth;
    int64_t line_strides[3], batch_strides[3]; /* lines are rows, or if transposed, columns */
    int32_t batch, input_dtype, output_dtype, alignment;
    int16_t is_transposed[2], has_bias;
    int8_t tf32, is_timed;
} problem;

typedef struct plan {
    bool exists;
    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t layouts[3];
    cublasLtMatmulHeuristicResult_t choice;
} plan;

typedef struct request {
    problem problem;
    fv_context *ctx;
    fv_cuda_gpu *gpu;
    void *addresses[3];
    const void *bias;
    bool adds;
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

static fv_status make_layout(plan *p, const problem *q, int matrix, int64_t rows, int64_t columns) {
    bool transposed = matrix != FV_C && q->is_transposed[matrix];
    FV_TRY(FV_CALL_CUBLAS(cublasLtMatrixLayoutCreate, &p->layouts[matrix],
                          cuda_type(matrix == FV_C ? q->output_dtype : q->input_dtype),
                          (uint64_t)(transposed ? rows : columns),
                          (uint64_t)(transposed ? columns : rows), q->line_strides[matrix]));
    if (q->batch == 1) return FV_OK;
    FV_TRY(SET(cublasLtMatrixLayoutSetAttribute, p->layouts[matrix],
               CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t, q->batch));
    return SET(cublasLtMatrixLayoutSetAttribute, p->layouts[matrix],
               CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t, q->batch_strides[matrix]);
}

static fv_status describe(plan *p, const problem *q, const void *bias) {
    bool is_double = q->input_dtype == FV_F64;
    cublasComputeType_t compute = is_double ? CUBLAS_COMPUTE_64F
                                  : q->tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                            : CUBLAS_COMPUTE_32F;
    FV_TRY(FV_CALL_CUBLAS(cublasLtMatmulDescCreate, &p->product, compute,
                          is_double ? CUDA_R_64F : CUDA_R_32F));
    FV_TRY(SET_PRODUCT(p, TRANSA, int32_t, q->is_transposed[FV_B] ? CUBLAS_OP_T : CUBLAS_OP_N));
    FV_TRY(SET_PRODUCT(p, TRANSB, int32_t, q->is_transposed[FV_A] ? CUBLAS_OP_T : CUBLAS_OP_N));
    if (q->has_bias) {
        FV_TRY(SET_PRODUCT(p, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_BIAS));
        FV_TRY(SET_PRODUCT(p, BIAS_POINTER, const void *, bias));
    }
    FV_TRY(make_layout(p, q, FV_A, q->rows, q->depth));
    FV_TRY(make_layout(p, q, FV_B, q->depth, q->columns));
    return make_layout(p, q, FV_C, q->rows, q->columns);
}

static fv_status run_plan(const request *r, const plan *p, void *workspace) {
    const void *one = r->problem.input_dtype == FV_F64 ? (void *)&(double){1} : &(float){1};
    const double zero = 0;
    void *const *at = r->addresses;
    return FV_CALL_CUBLAS(cublasLtMatmul, r->gpu->cublas, p->product, one, at[FV_B],
                          p->layouts[FV_B], at[FV_A], p->layouts[FV_A], r->adds ? one : &zero,
                          at[FV_C], p->layouts[FV_C], at[FV_C], p->layouts[FV_C], &p->choice.algo,
                          workspace, p->choice.workspaceSize, r->ctx->queue->stream);
}

typedef struct trial {
    const request *request;
    plan plan;
    void *workspace;
} trial;

static fv_status run_trial(const void *job) {
    const trial *t = job;
    return run_plan(t->request, &t->plan, t->workspace);
}

/* Gives -1 if the first cannot be timed. */
static int time_choices(const request *r, const plan *p,
                        const cublasLtMatmulHeuristicResult_t *choices, int count) {
    FV_SCOPED fv_storage *workspace = fv_storage_new(r->ctx, MAX_WORKSPACE);
    int best = -1;
    double least = 0, seconds;
    for (int i = 0; workspace && i < count && (i == 0 || best >= 0); i++) {
        trial t = {r, *p, workspace->handle};
        t.plan.choice = choices[i];
        if (fv_cuda_time(r->ctx, run_trial, &t, &seconds) != FV_OK || (i > 0 && seconds >= least))
            continue;
        best = i;
        least = i == 0 ? CLEAR_WIN * seconds : seconds;
    }
    return best;
}

static int fastest(const request *r, const plan *p, const cublasLtMatmulHeuristicResult_t *choices,
                   int count) {
    uint64_t digest = fv_choice_digest(r->ctx->device, fv_nvidia.cublasLtGetVersion(),
                                       fv_hash(FV_HASH_START, &r->problem, sizeof r->problem));
    int number = fv_recall_choice(digest);
    if (number >= 0 && number < count) return number;
    if (r->ctx->recording) return 0;
    fv_saved_error before = fv_error_save();
    number = time_choices(r, p, choices, count);
    fv_error_restore(&before);
    if (number >= 0) fv_keep_choice(digest, number);
    return FV_MAX(number, 0);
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
    cublasLtMatmulHeuristicResult_t choices[MAX_TIMED];
    cublasStatus_t result = fv_nvidia.cublasLtMatmulAlgoGetHeuristic(
        r->gpu->cublas, p->product, p->layouts[FV_B], p->layouts[FV_A], p->layouts[FV_C],
        p->layouts[FV_C], wishes, r->problem.is_timed ? MAX_TIMED : 1, choices, &found);
    p->exists = result == CUBLAS_STATUS_SUCCESS && found > 0;
    if (p->exists) p->choice = choices[found > 1 ? fastest(r, p, choices, found) : 0];
    return result == CUBLAS_STATUS_NOT_SUPPORTED
               ? FV_OK
               : fv_cublas_status(result, "cublasLtMatmulAlgoGetHeuristic");
}

/* Queued and recorded work needs none of it. */
void fv_cuda_forget_product(void *value, void *gpu) {
    (void)gpu;
    plan *p = value;
    if (p->product) fv_nvidia.cublasLtMatmulDescDestroy(p->product);
    for (int i = 0; i < FV_LENGTH(p->layouts); i++)
        if (p->layouts[i]) fv_nvidia.cublasLtMatrixLayoutDestroy(p->layouts[i]);
    *p = (plan){0};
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
    fv_cuda_forget_product(p, r->gpu);
    return status;
}

/* For `count` of a batch's matrices, which are evenly spaced. */
static problem problem_of(const request *r, const fv_op *op, const fv_matrices *m, int64_t count) {
    const fv_tensor *tensors[] = {op->inputs[0], op->inputs[1], op->outputs[0]};
    problem q = {m->rows,
                 m->columns,
                 m->depth,
                 .batch = (int32_t)count,
                 .input_dtype = tensors[FV_A]->dtype,
                 .output_dtype = tensors[FV_C]->dtype};
    uintptr_t bits = (uintptr_t)r->bias | FULL_ALIGNMENT;
    for (int t = FV_A; t <= FV_C; t++) {
        bool is_transposed;
        q.line_strides[t] = fv_line_stride(tensors[t], &is_transposed);
        if (t != FV_C) q.is_transposed[t] = is_transposed;
        if (count > 1) q.batch_strides[t] = m->batch.strides[t][m->batch.rank - 1];
        bits |= (uintptr_t)r->addresses[t] |
                (uintptr_t)q.batch_strides[t] * fv_dtype_size(tensors[t]->dtype);
    }
    q.alignment = (int32_t)(bits & -bits);
    q.has_bias = (int16_t)(r->bias != NULL);
    q.tf32 = (int8_t)(((const fv_matmul_args *)op->args)->tf32 && q.input_dtype == FV_F32);
    double products = (double)(count * m->rows) * (double)m->columns * (double)m->depth;
    /* A trial would spoil what is added to. */
    q.is_timed = (int8_t)(products >= WORTH_TIMING && !r->adds && !r->ctx->modes->deterministic);
    return q;
}

static fv_status multiply_run(const request *r) {
    const plan *p =
        fv_memo_get(&r->gpu->products, &r->problem, sizeof r->problem, sizeof *p, make_plan, r);
    FV_NEED(p);
    if (!p->exists) return FV_ERROR_UNSUPPORTED;
    if (r->bias) FV_TRY(SET_PRODUCT(p, BIAS_POINTER, const void *, r->bias));
    FV_SCOPED fv_storage *workspace = fv_storage_new(r->ctx, p->choice.workspaceSize);
    FV_NEED(workspace);
    r->ctx->counts[FV_COUNT_CUBLAS_CALLS]++;
    return run_plan(r, p, workspace->handle);
}

static fv_status multiply(fv_context *ctx, const fv_op *op, const fv_tensor *bias) {
    const fv_tensor *tensors[] = {op->inputs[0], op->inputs[1], op->outputs[0]};
    fv_matrices m = fv_matrices_of(op);
    request r = {.ctx = ctx,
                 .gpu = fv_cuda_of(ctx->queue),
                 .bias = fv_address(bias),
                 .adds = ((const fv_matmul_args *)op->args)->adds};
    int64_t evenly_spaced = m.batch.dims[m.batch.rank - 1];
    for (int64_t first = 0; first < m.batch.count; first += r.problem.batch) {
        for (int t = FV_A; t <= FV_C; t++)
            r.addresses[t] = fv_address_at(tensors[t], fv_loop_offset(&m.batch, t, first));
        r.problem =
            problem_of(&r, op, &m, FV_MIN(evenly_spaced - first % evenly_spaced, MAX_BATCH));
        FV_TRY(multiply_run(&r));
    }
    return FV_OK;
}

fv_status fv_cuda_matmul(fv_context *ctx, const fv_op *op) {
    if (fv_has_long_side(op, FV_CUBLAS_LONGEST_SIDE))
        return fv_multiply_in_parts(ctx, op, FV_CUBLAS_LONGEST_SIDE);
    fv_status status = fv_run_lead(ctx, &fv_small_product, op);
    if (status != FV_ERROR_UNSUPPORTED) return status;
    FV_SCOPED fv_tensor *a = fv_with_lines(ctx, op->inputs[0]);
    FV_SCOPED fv_tensor *b = fv_with_lines(ctx, op->inputs[1]);
    FV_NEED(a && b);
    fv_tensor *inputs[] = {a, b, op->inputs[2]};
    return fv_cuda_run_with_bias(ctx, &(fv_op){op->kind, op->args, inputs, op->outputs, 3, 1},
                                 &fv_cuda_of(ctx->queue)->products, multiply);
}
