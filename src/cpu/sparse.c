/* Sparse products. Each element of the output is summed by one task, in the order of the matrix's
 * values, so it does not matter how the work is shared out. */
#include "cpu/cpu.h"

enum { COLUMNS_PER_COST = 8, SMALLEST_SHARE = 1 << 18 };

typedef struct sparse_job {
    fv_sparse_operands operands;
    fv_sparse_kernel kernel;
    int64_t outputs_per_task;
} sparse_job;

static fv_sparse_operands operands_of(const fv_op *op) {
    const fv_tensor *offsets = op->inputs[FV_SPARSE_OFFSETS], *x = op->inputs[FV_SPARSE_X];
    return (fv_sparse_operands){.offsets = fv_address(offsets),
                                .columns = fv_address(op->inputs[FV_SPARSE_COLUMNS]),
                                .is_long = offsets->dtype == FV_I64,
                                .rows = fv_count(offsets) - 1,
                                .nonzeros = fv_count(op->inputs[FV_SPARSE_COLUMNS]),
                                .width = x->shape.dims[1],
                                .x = fv_address(x)};
}

/* The first row that has at least this much work before it. A row counts one, as does a value. */
static int64_t row_after(const fv_sparse_operands *s, int64_t work) {
    int64_t first = 0, end = s->rows;
    while (first < end) {
        int64_t middle = first + (end - first) / 2;
        if (fv_index_at(s->offsets, s->is_long, middle) + middle < work)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

static void run_rows(const void *argument, int64_t first, int64_t end, int thread) {
    (void)thread;
    const sparse_job *job = argument;
    job->kernel(&job->operands, row_after(&job->operands, first), row_after(&job->operands, end));
}

static fv_status share_out_rows(fv_context *ctx, const sparse_job *job) {
    const fv_sparse_operands *s = &job->operands;
    fv_cpu_run_ranges(ctx, run_rows, job, s->nonzeros + s->rows,
                      fv_divide_up(s->width, COLUMNS_PER_COST));
    return FV_OK;
}

static void run_columns(const void *argument, int64_t task, int thread) {
    (void)thread;
    const sparse_job *job = argument;
    job->kernel(&job->operands, task * job->outputs_per_task, (task + 1) * job->outputs_per_task);
}

/* Every task reads all the indices to find its own columns, so there is one for a thread at
 * most. */
static fv_status share_out_columns(fv_context *ctx, sparse_job *job, int64_t columns) {
    double worthwhile =
        (double)job->operands.nonzeros * (double)job->operands.width / SMALLEST_SHARE;
    int64_t tasks = (int64_t)fmin(ceil(worthwhile), fv_cpu_thread_count(ctx));
    job->outputs_per_task = fv_divide_up(columns, tasks);
    fv_cpu_run_tasks(ctx, run_columns, job, fv_divide_up(columns, job->outputs_per_task));
    return FV_OK;
}

fv_status fv_cpu_sparse_product(fv_context *ctx, const fv_op *op) {
    const fv_sparse_args *args = op->args;
    fv_tensor *y = op->outputs[0];
    const fv_kernels *kernels = fv_cpu_kernels(ctx, y->dtype);
    sparse_job job = {operands_of(op),
                      .kernel = args->transposes ? kernels->sparse_columns : kernels->sparse_rows};
    job.operands.values = fv_address(op->inputs[FV_SPARSE_VALUES]);
    job.operands.y = fv_address(y);
    job.operands.adds = args->adds;
    if (!args->transposes) return share_out_rows(ctx, &job);
    if (!args->adds) FV_TRY(fv_fill(ctx, y, 0));
    return share_out_columns(ctx, &job, y->shape.dims[0]);
}

fv_status fv_cpu_sampled_product(fv_context *ctx, const fv_op *op) {
    sparse_job job = {operands_of(op),
                      .kernel = fv_cpu_kernels(ctx, op->outputs[0]->dtype)->sampled_rows};
    job.operands.values = fv_address(op->outputs[0]);
    job.operands.y = fv_address(op->inputs[FV_SPARSE_Y]);
    return share_out_rows(ctx, &job);
}
