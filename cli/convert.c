#include "commands.h"
#include "system.h"

#include <string.h>

static const flag flags[] = {
    MODEL_OPERAND,
    REQUIRED_FLAG("OUT", NULL, TEXT, out, "the new file; it ends in .json, .safetensors or .c"),
    OPTIONAL_FLAG("--format", "fovea|mindseye", CHOICE, format,
                  "whose file it is; MindsEye's ends in .json or .zip"),
    {0}};

static fv_status run(const arguments *args) {
    bool is_mindseyes = args->format && strcmp(args->format, "mindseye") == 0;
    const char *ending = strrchr(args->out, '.');
    bool is_source = ending && strcmp(ending, ".c") == 0;
    TRY(is_mindseyes || is_source ? check_destination(args->out)
                                  : check_model_destination(args->out));
    SCOPED fv_context *ctx = open_context(args, "cpu");
    NEED(ctx);
    SCOPED fv_layer *model = load_model(args, ctx);
    NEED(model);
    return (is_mindseyes ? fv_save_mindseye : fv_save)(model, args->out);
}

const command convert_command = {
    "convert", "Saves a model in another format or precision, or with other weights.", flags, run};
