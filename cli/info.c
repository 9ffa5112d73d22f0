#include "commands.h"
#include "system.h"

#include <stdlib.h>

static const flag flags[] = {
    OPTIONAL_FLAG("MODEL", NULL, TEXT, model, "a model to describe, in place of the devices"),
    OPTIONAL_FLAG("--layers", NULL, SWITCH, layers, "prints the reference of all layer types"),
    {0}};

static fv_status run(const arguments *args) {
    if (args->layers && args->model)
        return fv_fail(FV_ERROR_ARGUMENT, "give either MODEL or --layers");
    const char *named = args->device ? args->device : getenv("FOVEA_DEVICE");
    if (named && *named) {
        SCOPED fv_context *ctx = open_context(args, NULL);
        NEED(ctx);
    }
    if (args->layers) return print_take(fv_layer_reference());
    if (args->model) {
        SCOPED fv_layer *model = load_model(args, NULL);
        NEED(model);
        return print_take(fv_layer_describe(model));
    }
    printf("fovea %s\n", fv_version());
    return print_take(fv_describe_devices());
}

const command info_command = {"info", "Describes the devices, a model, or the layer types.", flags,
                              run};
