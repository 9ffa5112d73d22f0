#include "commands.h"
#include "system.h"

#include <string.h>

static const flag flags[] = {
    MODEL_OPERAND,
    OPTIONAL_FLAG("--shape", "N,N,...", SHAPE, shapes,
                  "of an input, once for each (small shapes that fit)"),
    OPTIONAL_FLAG("--samples", "N", COUNT, samples,
                  "elements of each tensor that get a finite difference (48)"),
    OPTIONAL_FLAG("--report", "FILE.html", TEXT, report,
                  "also write a page with a diagram, Jacobians, timings and training"),
    OPTIONAL_FLAG("--time-on", "D,D,...", TEXT, time_on,
                  "the devices that the page times, or none (the CPU and the GPUs)"),
    {0}};

static fv_status check_report_flags(const arguments *args) {
    if (!args->report)
        return args->time_on ? fv_fail(FV_ERROR_ARGUMENT, "--time-on needs --report") : FV_OK;
    if (is_same_place(args->report, args->model) ||
        (args->weights && is_same_place(args->report, args->weights)))
        return fv_fail(FV_ERROR_ARGUMENT, "--report would overwrite %s, which is to be checked",
                       args->report);
    return check_destination(args->report);
}

/* Returns new memory. Option text has no way to hold a double quote. */
static char *quotable(const char *text) {
    char *copy = format_text("%s", text);
    for (char *quote; copy && (quote = strchr(copy, '"'));) *quote = '\'';
    return copy;
}

static char *options_for(const arguments *args) {
    char samples[32] = "";
    if (args->samples) snprintf(samples, sizeof samples, "samples=%lld", (long long)args->samples);
    if (!args->report) return format_text("%s", samples);
    const char *slash = strrchr(args->model, '/');
    SCOPED_MEMORY char *title = quotable(slash ? slash + 1 : args->model);
    SCOPED_MEMORY char *devices = quotable(args->time_on ? args->time_on : "auto");
    if (!title || !devices) return NULL;
    return format_text("title=\"%s\", devices=\"%s\"%s%s", title, devices, *samples ? ", " : "",
                       samples);
}

static fv_status run(const arguments *args) {
    TRY(check_report_flags(args));
    SCOPED fv_context *ctx = open_context(args, NULL);
    NEED(ctx);
    SCOPED fv_layer *model = load_model(args, ctx);
    NEED(model);
    SCOPED_MEMORY char *options = options_for(args);
    NEED(options);
    const char *shapes = *args->shapes ? args->shapes : NULL;
    fv_buffer *text = NULL;
    fv_status status = args->report
                           ? fv_check_and_report(ctx, model, shapes, options, args->report, &text)
                           : fv_check(ctx, model, shapes, options, &text);
    if (text) TRY(print_take(text));
    bool is_flags_fault = status == FV_ERROR_OPTION && (args->samples || args->time_on);
    return is_flags_fault ? fail_in(FV_ERROR_ARGUMENT, NULL) : status;
}

const command check_command = {
    "check", "Checks a model's gradients, precisions, devices, files and ownership.", flags, run};
