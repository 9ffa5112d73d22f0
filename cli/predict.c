#include "commands.h"
#include "data_flags.h"
#include "system.h"

static const flag flags[] = {
    MODEL_OPERAND,
    REQUIRED_FLAG("--data", "DATA", TEXT, data,
                  "a .csv, .tsv, .npy or .npz file, an image, or a folder of images"),
    OPTIONAL_FLAG("--out", "FILE", TEXT, out, "the predictions, as CSV (standard output)"),
    OPTIONAL_FLAG("--keep", "COLUMNS", TEXT, keep, "a table's columns to copy, as in id,name"),
    OPTIONAL_FLAG("--probabilities", NULL, SWITCH, probabilities, "adds a column for each class"),
    OPTIONAL_FLAG("--batch", "N", COUNT, batch, "items at a time (64)"),
    IMAGES_FLAG,
    READING_FLAGS,
    {0}};

/* Without a byte order mark, Excel misreads all that is not ASCII. */
static void print_for_spreadsheet(FILE *file, const void *subject) {
    const char *text = subject, *at = text;
    while (*at && (unsigned char)*at < 0x80) at++;
    fprintf(file, "%s%s", *at ? "\xef\xbb\xbf" : "", text);
}

static fv_status check_out(const arguments *args) {
    TRY(check_apart("--out", args->out, "data", args->data));
    TRY(check_apart("--out", args->out, "model", args->model));
    TRY(check_apart("--out", args->out, "weights", args->weights));
    return check_destination(args->out);
}

static fv_status run(const arguments *args) {
    SCOPED_MEMORY char *reading = reading_options(args, fv_data_kind_of(args->data));
    NEED(reading);
    if (args->out) TRY(check_out(args));
    SCOPED fv_context *ctx = open_context(args, NULL);
    SCOPED fv_layer *model = ctx ? load_model(args, ctx) : NULL;
    NEED(model);
    SCOPED fv_data *data = fv_data_from_inputs(args->data, fv_layer_meta(model),
                                               args->images ? args->images : reading);
    if (!data) name_flags_in_error(false);
    NEED(data);
    SCOPED_MEMORY char *options = format_text(
        "batch=%lld, probabilities=%d, delimiter=%s, decimal=%s",
        args->batch ? (long long)args->batch : 64, args->probabilities,
        args->delimiter ? args->delimiter : "comma", args->decimal ? args->decimal : "point");
    SCOPED fv_buffer *csv = options ? fv_predict_csv(ctx, model, data, options) : NULL;
    NEED(csv);
    if (!args->out) return print_take(fv_ref(csv));
    return save_printed(args->out, print_for_spreadsheet, fv_buffer_data(csv));
}

const command predict_command = {"predict", "Applies a trained model to new data, and writes CSV.",
                                 flags, run};
