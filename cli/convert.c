#include "commands.h"

static const flag flags[] = {
    MODEL_OPERAND,
    REQUIRED_FLAG("OUT", NULL, TEXT, out, "the new file; it ends in .json or .safetensors"),
    {0}};

static fv_status run(const arguments *args) {
    TRY(check_model_destination(args->out));
    SCOPED fv_context *ctx = open_context(args, "cpu");
    NEED(ctx);
    SCOPED fv_layer *model = load_model(args, ctx);
    NEED(model);
    return fv_save(model, args->out);
}

const command convert_command = {
    "convert", "Saves a model in another format or precision, or with other weights.", flags, run};
