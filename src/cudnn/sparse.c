/* Sparse products through cuSPARSE, which is opened when the first one runs. Its descriptors are
 * cheap and live on the host, so each call makes its own. */
#include "cudnn/cuda_gpu.h"

#include "core/recording.h"

#ifdef FV_HAS_CUSPARSE

/* Its kernels load 16 bytes at a time, and some overflow their grid on a million columns. */
enum { ALIGNMENT = 16, MOST_COLUMNS = 1 << 18 };

#define AS_IS CUSPARSE_OPERATION_NON_TRANSPOSE

/* What one primitive holds until it is queued. */
typedef struct work {
    fv_context *ctx;
    cusparseHandle_t handle;
    cudaDataType type;
    int64_t rows, columns, nonzeros;
    fv_csr a;
    fv_tensor *row_indices; /* if there are any, A is described by these and not by its offsets */
    fv_tensor *x, *y;
    bool transposes;
    const void *alpha, *beta;
    cusparseSpMatDescr_t matrix;
} work;

#define SCOPED_WORK __attribute__((cleanup(release_work)))
static void release_work(work *w) {
    if (w->matrix) fv_nvidia.cusparseDestroySpMat(w->matrix);
    fv_csr_release(&w->a);
    fv_unref_all((void *[]){w->row_indices, w->x, w->y}, 3);
}

#define SCOPED_VECTOR __attribute__((cleanup(destroy_vector)))
static void destroy_vector(cusparseDnVecDescr_t *vector) {
    if (*vector) fv_nvidia.cusparseDestroyDnVec(*vector);
}

#define SCOPED_MATRIX __attribute__((cleanup(destroy_matrix)))
static void destroy_matrix(cusparseDnMatDescr_t *matrix) {
    if (*matrix) fv_nvidia.cusparseDestroyDnMat(*matrix);
}

static const void *scalar(fv_dtype dtype, bool is_one) {
    static const double doubles[] = {0, 1};
    static const float floats[] = {0, 1};
    return dtype == FV_F64 ? (const void *)&doubles[is_one] : &floats[is_one];
}

static fv_tensor *aligned(fv_context *ctx, fv_tensor *tensor) {
    if ((uintptr_t)fv_address(tensor) % ALIGNMENT == 0) return fv_ref(tensor);
    return fv_copied(ctx, tensor, tensor->dtype, fv_row_major());
}

/* Never of no bytes, since some routines refuse a NULL buffer. */
static fv_storage *workspace(const work *w, size_t bytes) {
    return fv_storage_new(w->ctx, FV_MAX(bytes, ALIGNMENT));
}

static fv_status start(work *w, const fv_op *op, fv_tensor *values, fv_tensor *y) {
    FV_TRY(fv_load_library(FV_CUSPARSE));
    fv_cuda_queue *queue = fv_cuda_queue_of(w->ctx);
    if (!queue->cusparse) {
        cusparseHandle_t made;
        FV_TRY(FV_CALL_CUSPARSE(cusparseCreate, &made));
        queue->cusparse = made;
    }
    w->handle = queue->cusparse;
    FV_TRY(FV_CALL_CUSPARSE(cusparseSetStream, w->handle, w->ctx->queue->stream));
    FV_NEED(w->a.offsets = aligned(w->ctx, op->inputs[FV_SPARSE_OFFSETS]));
    FV_NEED(w->a.columns = aligned(w->ctx, op->inputs[FV_SPARSE_COLUMNS]));
    FV_NEED(w->a.values = aligned(w->ctx, values));
    FV_NEED(w->x = aligned(w->ctx, op->inputs[FV_SPARSE_X]));
    FV_NEED(w->y = aligned(w->ctx, y));
    w->type = values->dtype == FV_F64 ? CUDA_R_64F : CUDA_R_32F;
    w->rows = fv_count(w->a.offsets) - 1;
    w->columns = (w->transposes ? w->y : w->x)->shape.dims[0];
    w->nonzeros = fv_count(values);
    w->alpha = scalar(values->dtype, true);
    return FV_OK;
}

static fv_status describe_sparse(work *w) {
    cusparseIndexType_t index =
        w->a.columns->dtype == FV_I64 ? CUSPARSE_INDEX_64I : CUSPARSE_INDEX_32I;
    void *columns = fv_address(w->a.columns), *values = fv_address(w->a.values);
    if (w->row_indices)
        return FV_CALL_CUSPARSE(cusparseCreateCoo, &w->matrix, w->rows, w->columns, w->nonzeros,
                                fv_address(w->row_indices), columns, values, index,
                                CUSPARSE_INDEX_BASE_ZERO, w->type);
    return FV_CALL_CUSPARSE(cusparseCreateCsr, &w->matrix, w->rows, w->columns, w->nonzeros,
                            fv_address(w->a.offsets), columns, values, index, index,
                            CUSPARSE_INDEX_BASE_ZERO, w->type);
}

static fv_status describe_columns(const work *w, cusparseDnMatDescr_t *matrix,
                                  const fv_tensor *dense, int64_t first, int64_t count) {
    return FV_CALL_CUSPARSE(cusparseCreateDnMat, matrix, dense->shape.dims[0], count,
                            dense->shape.dims[1], fv_address_at(dense, first), w->type,
                            CUSPARSE_ORDER_ROW);
}

/* A product with A' adds atomically, so for a fixed order A' is written out. */
static fv_status transpose(work *w) {
    FV_SCOPED_CSR fv_csr to = {fv_tensor_empty(w->ctx, FV_I32, FV_SHAPE(w->columns + 1)),
                               fv_tensor_empty_like(w->ctx, FV_I32, w->a.columns),
                               fv_tensor_empty_like(w->ctx, w->y->dtype, w->a.values)};
    FV_NEED(to.offsets && to.columns && to.values);
    int rows = (int)w->rows, columns = (int)w->columns;
    size_t bytes = 0;
#define ARGUMENTS                                                                                  \
    w->handle, rows, columns, (int)w->nonzeros, fv_address(w->a.values), fv_address(w->a.offsets), \
        fv_address(w->a.columns), fv_address(to.values), fv_address(to.offsets),                   \
        fv_address(to.columns), w->type, CUSPARSE_ACTION_NUMERIC, CUSPARSE_INDEX_BASE_ZERO,        \
        CUSPARSE_CSR2CSC_ALG1
    FV_TRY(FV_CALL_CUSPARSE(cusparseCsr2cscEx2_bufferSize, ARGUMENTS, &bytes));
    FV_SCOPED fv_storage *space = workspace(w, bytes);
    FV_NEED(space);
    FV_TRY(FV_CALL_CUSPARSE(cusparseCsr2cscEx2, ARGUMENTS, space->handle));
#undef ARGUMENTS
    fv_csr_release(&w->a);
    w->a = to;
    to = (fv_csr){0};
    w->rows = columns;
    w->columns = rows;
    w->transposes = false;
    return FV_OK;
}

/* CSR_ALG3, the one for compressed rows that promises a fixed order, has none before cuSPARSE 12.7.
 * COO_ALG2 has, and wants each value's row. */
static fv_status expand_rows(work *w) {
    FV_NEED(w->row_indices = fv_tensor_empty_like(w->ctx, FV_I32, w->a.columns));
    return FV_CALL_CUSPARSE(cusparseXcsr2coo, w->handle, fv_address(w->a.offsets), (int)w->nonzeros,
                            (int)w->rows, fv_address(w->row_indices), CUSPARSE_INDEX_BASE_ZERO);
}

static cusparseOperation_t operation_of(const work *w) {
    return w->transposes ? CUSPARSE_OPERATION_TRANSPOSE : AS_IS;
}

static fv_status multiply_vector(const work *w) {
    SCOPED_VECTOR cusparseDnVecDescr_t x = NULL;
    SCOPED_VECTOR cusparseDnVecDescr_t y = NULL;
    FV_TRY(FV_CALL_CUSPARSE(cusparseCreateDnVec, &x, fv_count(w->x), fv_address(w->x), w->type));
    FV_TRY(FV_CALL_CUSPARSE(cusparseCreateDnVec, &y, fv_count(w->y), fv_address(w->y), w->type));
    cusparseSpMVAlg_t algorithm =
        w->ctx->modes->deterministic ? CUSPARSE_SPMV_CSR_ALG2 : CUSPARSE_SPMV_ALG_DEFAULT;
    size_t bytes = 0;
    FV_TRY(FV_CALL_CUSPARSE(cusparseSpMV_bufferSize, w->handle, operation_of(w), w->alpha,
                            w->matrix, x, w->beta, y, w->type, algorithm, &bytes));
    FV_SCOPED fv_storage *space = workspace(w, bytes);
    FV_NEED(space);
    return FV_CALL_CUSPARSE(cusparseSpMV, w->handle, operation_of(w), w->alpha, w->matrix, x,
                            w->beta, y, w->type, algorithm, space->handle);
}

/* CSR_ALG2 is the one made for row-major operands. */
static fv_status multiply_columns(const work *w, int64_t first, int64_t count) {
    SCOPED_MATRIX cusparseDnMatDescr_t x = NULL;
    SCOPED_MATRIX cusparseDnMatDescr_t y = NULL;
    FV_TRY(describe_columns(w, &x, w->x, first, count));
    FV_TRY(describe_columns(w, &y, w->y, first, count));
    cusparseSpMMAlg_t algorithm = w->row_indices ? CUSPARSE_SPMM_COO_ALG2 : CUSPARSE_SPMM_CSR_ALG2;
    size_t bytes = 0;
    FV_TRY(FV_CALL_CUSPARSE(cusparseSpMM_bufferSize, w->handle, operation_of(w), AS_IS, w->alpha,
                            w->matrix, x, w->beta, y, w->type, algorithm, &bytes));
    FV_SCOPED fv_storage *space = workspace(w, bytes);
    FV_NEED(space);
    return FV_CALL_CUSPARSE(cusparseSpMM, w->handle, operation_of(w), AS_IS, w->alpha, w->matrix, x,
                            w->beta, y, w->type, algorithm, space->handle);
}

static fv_status multiply(work *w) {
    bool repeats = w->ctx->modes->deterministic;
    int64_t width = w->x->shape.dims[1];
    /* The SpMV with a fixed order is known to fail on a matrix of one row or column. */
    bool is_vector = width == 1 && !(repeats && (w->rows == 1 || w->columns == 1));
    if (repeats && w->transposes) FV_TRY(transpose(w));
    if (repeats && !is_vector) FV_TRY(expand_rows(w));
    FV_TRY(describe_sparse(w));
    if (is_vector) return multiply_vector(w);
    for (int64_t first = 0; first < width; first += MOST_COLUMNS)
        FV_TRY(multiply_columns(w, first, FV_MIN(width - first, MOST_COLUMNS)));
    return FV_OK;
}

fv_status fv_cuda_sparse_product(fv_context *ctx, const fv_op *op) {
    const fv_sparse_args *args = op->args;
    fv_tensor *y = op->outputs[0];
    /* The conversions that a fixed order needs take only 32-bit indices. */
    if (ctx->modes->deterministic && op->inputs[FV_SPARSE_OFFSETS]->dtype == FV_I64)
        return FV_ERROR_UNSUPPORTED;
    /* Csr2cscEx2 lets itself be captured, but the graph then reads outside its buffers. */
    if (ctx->modes->deterministic && args->transposes && fv_refuse_recording(ctx)) return FV_OK;
    SCOPED_WORK work w = {ctx, .transposes = args->transposes,
                          .beta = scalar(y->dtype, args->adds)};
    FV_TRY(start(&w, op, op->inputs[FV_SPARSE_VALUES], y));
    FV_TRY(multiply(&w));
    return w.y == y ? FV_OK : fv_copy(ctx, y, w.y);
}

/* x' is x read by columns, which beside a row-major y is SDDMM's fastest pair of layouts. */
static fv_status sample(const work *w) {
    SCOPED_MATRIX cusparseDnMatDescr_t y = NULL;
    SCOPED_MATRIX cusparseDnMatDescr_t x = NULL;
    int64_t width = w->x->shape.dims[1];
    FV_TRY(describe_columns(w, &y, w->y, 0, width));
    FV_TRY(FV_CALL_CUSPARSE(cusparseCreateDnMat, &x, width, w->columns, width, fv_address(w->x),
                            w->type, CUSPARSE_ORDER_COL));
    size_t bytes = 0;
    FV_TRY(FV_CALL_CUSPARSE(cusparseSDDMM_bufferSize, w->handle, AS_IS, AS_IS, w->alpha, y, x,
                            w->beta, w->matrix, w->type, CUSPARSE_SDDMM_ALG_DEFAULT, &bytes));
    FV_SCOPED fv_storage *space = workspace(w, bytes);
    FV_NEED(space);
    return FV_CALL_CUSPARSE(cusparseSDDMM, w->handle, AS_IS, AS_IS, w->alpha, y, x, w->beta,
                            w->matrix, w->type, CUSPARSE_SDDMM_ALG_DEFAULT, space->handle);
}

fv_status fv_cuda_sampled_product(fv_context *ctx, const fv_op *op) {
    fv_tensor *values = op->outputs[0];
    SCOPED_WORK work w = {ctx, .beta = scalar(values->dtype, false)};
    FV_TRY(start(&w, op, values, op->inputs[FV_SPARSE_Y]));
    FV_TRY(fv_fill(ctx, w.a.values, 0)); /* it is not promised that beta 0 hides a stale NaN */
    FV_TRY(describe_sparse(&w));
    FV_TRY(sample(&w));
    return w.a.values == values ? FV_OK : fv_copy(ctx, values, w.a.values);
}

#else

fv_status fv_cuda_sparse_product(fv_context *ctx, const fv_op *op) {
    (void)ctx, (void)op;
    return fv_fail(FV_ERROR_DEVICE, "a sparse product needs cuSPARSE, and this build was made "
                                    "without its header, cusparse.h");
}

fv_status fv_cuda_sampled_product(fv_context *ctx, const fv_op *op) {
    return fv_cuda_sparse_product(ctx, op);
}

#endif
