#include "commands.h"
#include "system.h"

#include <stdlib.h>

static const flag flags[] = {
    OPTIONAL_FLAG("MODEL", NULL, TEXT, model, "a model to describe, in place of the devices"),
    OPTIONAL_FLAG("--layers", NULL, SWITCH, layers, "prints the reference of all layer types"),
    OPTIONAL_FLAG("--shape", "SIZES", SHAPE, shapes,
                  "of each input: lists the model's shapes, parameters, FLOPs and memory"),
    OPTIONAL_FLAG("--dot", NULL, SWITCH, dot, "prints the model's graph, for Graphviz"),
    {0}};

static fv_status run(const arguments *args) {
    if (args->layers && args->model)
        return fv_fail(FV_ERROR_ARGUMENT, "give either MODEL or --layers");
    const char *shapes = args->shapes[0] ? args->shapes : NULL;
    if (!args->model && (shapes || args->dot))
        return fv_fail(FV_ERROR_ARGUMENT, "%s needs MODEL", shapes ? "--shape" : "--dot");
    const char *named = args->device ? args->device : getenv("FOVEA_DEVICE");
    if (named && *named) {
        SCOPED fv_context *ctx = open_context(args, NULL);
        NEED(ctx);
    }
    if (args->layers) return print_take(fv_layer_reference());
    if (args->model) {
        SCOPED fv_layer *model = load_model(args, NULL);
        NEED(model);
        if (args->dot) return print_take(fv_layer_dot(model, shapes));
        return print_take(shapes ? fv_layer_summary(model, shapes) : fv_layer_describe(model));
    }
    printf("fovea %s\n", fv_version());
    return print_take(fv_describe_devices());
}

const command info_command = {"info", "Describes the devices, a model, or the layer types.", flags,
                              run};
