#include "commands.h"
#include "system.h"

static const flag flags[] = {
    MODEL_OPERAND,
    OPTIONAL_FLAG("--shape", "N,N,...", SHAPE, shapes,
                  "of an input, once for each (small shapes that fit)"),
    OPTIONAL_FLAG("--samples", "N", COUNT, samples,
                  "elements of each tensor that get a finite difference (48)"),
    {0}};

static fv_status run(const arguments *args) {
    SCOPED fv_context *ctx = open_context(args, NULL);
    NEED(ctx);
    SCOPED fv_layer *model = load_model(args, ctx);
    NEED(model);
    char options[32] = "";
    if (args->samples) snprintf(options, sizeof options, "samples=%lld", (long long)args->samples);
    fv_buffer *report = NULL;
    fv_status status = fv_check(ctx, model, *args->shapes ? args->shapes : NULL, options, &report);
    if (report) TRY(print_take(report));
    return status == FV_ERROR_OPTION && args->samples ? fail_in(FV_ERROR_ARGUMENT, NULL) : status;
}

const command check_command = {
    "check", "Checks a model's gradients, precisions, devices, files and ownership.", flags, run};
