#include "cpu/cpu.h"

enum { ELEMENT_COST = 2 };

typedef struct update_job {
    const fv_kernels *kernels;
    const void *gradient;
    void *slots[FV_UPDATE_SLOTS];
    double factors[FV_FACTOR_COUNT];
} update_job;

static void update_range(const void *argument, int64_t first, int64_t end, int thread) {
    (void)thread;
    const update_job *job = argument;
    job->kernels->update(job->factors, job->gradient, job->slots, first, end);
}

fv_status fv_cpu_update(fv_context *ctx, const fv_op *op) {
    const fv_update_args *args = op->args;
    const double *rule = fv_address(op->inputs[FV_UPDATE_RULE]);
    const double *squared_norm = fv_address(op->inputs[FV_UPDATE_SQUARED_NORM]);
    double *steps = fv_address(op->outputs[0]);
    for (int i = 0; i < op->input_count - FV_UPDATE_GRADIENTS; i++) {
        const fv_tensor *gradient = op->inputs[FV_UPDATE_GRADIENTS + i];
        update_job job = {fv_cpu_kernels(ctx, gradient->dtype), .gradient = fv_address(gradient)};
        for (int slot = 0; slot < FV_UPDATE_SLOTS; slot++)
            job.slots[slot] = fv_address(op->outputs[1 + i * FV_UPDATE_SLOTS + slot]);
        fv_update_factors(job.factors, args->method, rule, ++steps[args->indices[i]],
                          squared_norm ? *squared_norm : 0);
        fv_cpu_run_ranges(ctx, update_range, &job, fv_count(gradient), ELEMENT_COST);
    }
    return FV_OK;
}
