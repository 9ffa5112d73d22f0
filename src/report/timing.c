#include "report/timing.h"

#include "check/pass.h"
#include "core/os.h"
#include "opencl/opencl_device.h"

#include <stdlib.h>

enum { FEW_RUNS = 3, MOST_RUNS = 15 };

/* A NULL device is noted with the last error. */
static fv_status add_device(fv_timed_devices *devices, const char *name, fv_device *device) {
    for (int i = 0; device && i < devices->count; i++)
        if (devices->at[i].device == device) return FV_OK;
    if (devices->count == FV_MOST_TIMED_DEVICES)
        return fv_fail(FV_ERROR_OPTION, "at most %d can be timed", FV_MOST_TIMED_DEVICES);
    fv_timed_device *added = &devices->at[devices->count++];
    added->device = device;
    snprintf(added->name, sizeof added->name, "%.31s", device ? device->name : name);
    snprintf(added->reason, sizeof added->reason, "%.399s", device ? "" : fv_error());
    return FV_OK;
}

/* One of each kind. An OpenCL driver for the CPU would spend minutes on compiling. */
static fv_status add_usual_devices(fv_timed_devices *devices, fv_device *own) {
    FV_TRY(add_device(devices, "cpu", fv_host_device()));
    FV_TRY(add_device(devices, "cuda",
                      fv_starts_with(own->name, "cuda") ? own : fv_open_device("cuda")));
    fv_device *opencl = fv_starts_with(own->name, "opencl") ? own : fv_opencl_gpu();
    if (!opencl)
        fv_fail(FV_ERROR_DEVICE, "no GPU is usable through OpenCL; its other devices are timed "
                                 "only if named, as by --time-on opencl");
    return add_device(devices, "opencl", opencl);
}

fv_status fv_choose_timed_devices(const char *names, fv_device *own, fv_timed_devices *devices) {
    devices->count = 0;
    if (strcmp(names, "none") == 0) return FV_OK;
    if (strcmp(names, "auto") == 0) return add_usual_devices(devices, own);
    for (size_t length;; names += length + 1) {
        length = strcspn(names, "|,");
        FV_SCOPED_MEMORY char *name = fv_copy_span(names, length);
        FV_NEED(name);
        fv_device *device = fv_open_device(name);
        if (!device && fv_error_code() == FV_ERROR_OPTION) return FV_ERROR_OPTION;
        FV_TRY(add_device(devices, name, device));
        if (!names[length]) return FV_OK;
    }
}

static int by_value(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

static double median(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, by_value);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static fv_status time_once(const fv_steps *steps, int count, double *forward, double *backward) {
    fv_context *ctx = steps->pass.ctx;
    fv_deltas_clear(steps->deltas);
    FV_TRY(fv_synchronize(ctx));
    double start = fv_os_seconds();
    FV_SCOPED fv_result *output = fv_eval(ctx, steps->pass.layer, steps->inputs, count);
    FV_NEED(output);
    FV_TRY(fv_synchronize(ctx));
    double middle = fv_os_seconds();
    *forward = middle - start;
    *backward = NAN;
    if (!fv_result_alive(output)) return FV_OK;
    FV_TRY(fv_accumulate(output, steps->deltas, steps->gradient));
    FV_TRY(fv_synchronize(ctx));
    *backward = fv_os_seconds() - middle;
    return FV_OK;
}

static bool wants_another(int runs, double seconds) {
    return runs < MOST_RUNS && seconds < (runs < FEW_RUNS ? 1.5 : 0.25);
}

/* It also gives the layer its weights, and the steps the output's gradient. */
static fv_status warm_up(const fv_trial *trial, fv_steps *steps) {
    FV_TRY(fv_steps_begin(trial, steps));
    FV_SCOPED fv_result *output = fv_steps_forward(trial, steps);
    FV_TRY(fv_steps_backward(steps, output, false));
    trial->ctx->modes->in_place = true;
    return FV_OK;
}

fv_status fv_time_passes(const fv_trial *trial, fv_context *ctx, fv_precision precision,
                         fv_timing *timing) {
    fv_trial there = *trial;
    there.training = true;
    if (ctx != trial->ctx->host) there.ctx = ctx;
    FV_SCOPED fv_layer *layer = fv_trial_copy_in(trial, precision);
    FV_NEED(layer);
    FV_SCOPED_STEPS fv_steps steps = {.pass = {.ctx = ctx, .layer = layer}};
    FV_TRY(warm_up(&there, &steps));

    double forward[MOST_RUNS], backward[MOST_RUNS], start = fv_os_seconds();
    int64_t fallbacks = ctx->counts[FV_COUNT_FALLBACKS];
    int runs = 0;
    do {
        FV_TRY(time_once(&steps, trial->signature.count, &forward[runs], &backward[runs]));
    } while (wants_another(++runs, fv_os_seconds() - start));
    *timing = (fv_timing){median(forward, runs), median(backward, runs), runs,
                          ctx->counts[FV_COUNT_FALLBACKS] > fallbacks};
    return FV_OK;
}
