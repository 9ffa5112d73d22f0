/* Copies and element-wise expressions, a cache-sized run of the innermost axis at a time. */
#include "cpu/cpu.h"

#include "core/loop.h"

enum { RUN_LENGTH = 512, RUN_BYTES = RUN_LENGTH * sizeof(double) };

typedef struct map_job {
    const fv_op *op;
    fv_loop loop; /* tensor 0 is the output */
    int64_t row_length, runs_per_row;
    fv_dtype dtype;
    const fv_kernels *kernels;
    const uint16_t *slots; /* for each term, its run in a thread's scratch */
    size_t scratch_bytes;
    char *scratch;
} map_job;

typedef struct run {
    int64_t index, length;
} run;

static run run_at(const map_job *job, int64_t number) {
    int64_t start = number % job->runs_per_row * RUN_LENGTH;
    return (run){number / job->runs_per_row * job->row_length + start,
                 FV_MIN(RUN_LENGTH, job->row_length - start)};
}

/* One tensor's part of a run. */
typedef struct strided {
    void *first;
    fv_dtype dtype;
    int64_t stride;
} strided;

static strided part_of(const map_job *job, const fv_tensor *whole, int place, run r) {
    return (strided){fv_address_at(whole, fv_loop_offset(&job->loop, place, r.index)), whole->dtype,
                     job->loop.strides[place][job->loop.rank - 1]};
}

static strided output_part(const map_job *job, int output, run r) {
    return part_of(job, job->op->outputs[output], 0, r);
}

static strided input_part(const map_job *job, int input, run r) {
    return part_of(job, job->op->inputs[input], input + 1, r);
}

static void convert(strided to, strided from, int64_t length) {
    fv_cpu_convert(to.first, to.dtype, to.stride, from.first, from.dtype, from.stride, length);
}

static map_job job_of(const fv_op *op) {
    return (map_job){.op = op, .loop = fv_loop_over(op->outputs[0], op->inputs, op->input_count)};
}

static void run_all(fv_context *ctx, fv_range_task task, map_job *job) {
    job->row_length = job->loop.dims[job->loop.rank - 1];
    job->runs_per_row = fv_divide_up(job->row_length, RUN_LENGTH);
    fv_cpu_run_ranges(ctx, task, job, job->loop.count / job->row_length * job->runs_per_row,
                      FV_MIN(job->row_length, RUN_LENGTH));
}

static void copy_runs(const void *argument, int64_t first, int64_t end, int thread) {
    (void)thread;
    for (int64_t number = first; number < end; number++) {
        run r = run_at(argument, number);
        convert(output_part(argument, 0, r), input_part(argument, 0, r), r.length);
    }
}

fv_status fv_cpu_copy(fv_context *ctx, const fv_op *op) {
    map_job job = job_of(op);
    if (!fv_cpu_try_transpose(ctx, op, &job.loop)) run_all(ctx, copy_runs, &job);
    return FV_OK;
}

static bool is_plain(const map_job *job, strided part) {
    return part.dtype == job->dtype && part.stride == 1;
}

/* The results are written last, since one may lie over an input. A lone one is made in its
 * place. */
static void map_run(const map_job *job, run r, char *scratch) {
    const fv_expression *expression = job->op->args;
    const strided out = output_part(job, 0, r);
    bool is_lone = expression->result_count == 1;
    void *values[FV_MAX_TERMS];
    for (int i = 0; i < expression->term_count; i++) {
        const fv_term *term = &expression->terms[i];
        const uint16_t *from = term->arguments;
        values[i] = scratch + (size_t)job->slots[i] * RUN_BYTES;
        if (term->kind == FV_DO_LOAD) {
            strided in = input_part(job, from[0], r);
            if (is_plain(job, in))
                values[i] = in.first;
            else
                convert((strided){values[i], job->dtype, 1}, in, r.length);
        } else if (term->kind != FV_DO_NUMBER) {
            if (is_lone && i == expression->results[0] && is_plain(job, out)) values[i] = out.first;
            job->kernels->apply(term->kind, values[i], values[from[0]], values[from[1]],
                                values[from[2]], r.length);
        }
    }
    for (int i = 0; i < expression->result_count; i++) {
        strided result = {values[expression->results[i]], job->dtype, 1};
        if (i > 0 || result.first != out.first)
            convert(i ? output_part(job, i, r) : out, result, r.length);
    }
}

static void map_runs(const void *argument, int64_t first, int64_t end, int thread) {
    const map_job *job = argument;
    const fv_expression *expression = job->op->args;
    char *scratch = job->scratch + (size_t)thread * job->scratch_bytes;
    for (int i = 0; i < expression->term_count; i++)
        if (expression->terms[i].kind == FV_DO_NUMBER)
            fv_cpu_convert(scratch + (size_t)job->slots[i] * RUN_BYTES, job->dtype, 1,
                           &expression->numbers[expression->terms[i].arguments[0]], FV_F64, 0,
                           FV_MIN(job->row_length, RUN_LENGTH));
    for (int64_t number = first; number < end; number++) map_run(job, run_at(job, number), scratch);
}

/* Terms share runs by lifetime, which keeps a long expression in the cache. Going backwards, a term
 * gets its run at its last use. Numbers are set once, and so keep theirs. Returns how many. */
static int assign_slots(const fv_expression *expression, uint16_t *slots) {
    enum { UNASSIGNED = UINT16_MAX };
    uint16_t vacant[FV_MAX_TERMS], count = 0;
    int vacant_count = 0;
    for (int i = 0; i < expression->term_count; i++)
        slots[i] = expression->terms[i].kind == FV_DO_NUMBER ? count++ : UNASSIGNED;
    for (int i = 0; i < expression->result_count; i++) slots[expression->results[i]] = count++;
    for (int left = expression->term_count; left > 0; left--) {
        int i = left - 1;
        const fv_term *term = &expression->terms[i];
        if (slots[i] == UNASSIGNED) slots[i] = count++; /* nothing uses it */
        if (term->kind != FV_DO_NUMBER) vacant[vacant_count++] = slots[i];
        for (int j = 0; term->kind < FV_DO_LOAD && j < 3; j++)
            if (slots[term->arguments[j]] == UNASSIGNED)
                slots[term->arguments[j]] = vacant_count ? vacant[--vacant_count] : count++;
    }
    return count;
}

fv_status fv_cpu_map(fv_context *ctx, const fv_op *op) {
    uint16_t slots[FV_MAX_TERMS];
    map_job job = job_of(op);
    job.dtype = fv_map_dtype(op);
    job.kernels = fv_cpu_kernels(ctx, job.dtype);
    job.slots = slots;
    job.scratch_bytes = (size_t)assign_slots(op->args, slots) * RUN_BYTES;
    job.scratch = fv_cpu_scratch(ctx, job.scratch_bytes);
    FV_NEED(job.scratch);
    run_all(ctx, map_runs, &job);
    return FV_OK;
}

fv_status fv_cpu_summing_map(fv_context *ctx, const fv_op *op) {
    return fv_map_then_sum(ctx, op);
}
