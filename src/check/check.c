/* The harness's entry: runs the checks, looks for the layer at fault, and writes the text. */
#include "check/check.h"

#include "core/floats.h"

enum { LONGEST_PATH = 200, LONGEST_CAUSE = 700 }; /* so that both fit in one message */

static const fv_spec *spec_at(const fv_signature *signature, int index) {
    return index < signature->count ? &signature->inputs[index] : &signature->output;
}

static fv_status expect_elements(const fv_signature *signature) {
    for (int i = 0; i <= signature->count; i++)
        if (fv_shape_count(spec_at(signature, i)->shape) == 0)
            return fv_fail(FV_ERROR_SHAPE, "there is nothing to check in an %s of shape %s",
                           i == signature->count ? "output" : "input",
                           FV_SHOW(spec_at(signature, i)->shape));
    return FV_OK;
}

void fv_signature_print(fv_buffer *out, const fv_signature *signature) {
    for (int i = 0; i <= signature->count; i++) {
        const fv_spec *spec = spec_at(signature, i);
        if (i > 0) fv_buffer_print(out, i == signature->count ? " -> " : " ");
        fv_buffer_print(out, "%s%s", fv_dtype_is_float(spec->dtype) ? "" : "integers ",
                        FV_SHOW(spec->shape));
    }
}

static void print_record(fv_buffer *text, const fv_record *record) {
    for (int mode = 0; mode < record->mode_count; mode++) {
        fv_buffer_print(text, "%s\n", mode == 0 ? "In training" : "In inference");
        for (int i = 0; i < FV_CHECK_COUNT; i++) {
            const fv_line *line = &record->lines[mode][i];
            const char *remark = fv_line_text(record, line);
            fv_buffer_print(text, "  %-10s %s%s%s\n", fv_checklist[i].name,
                            fv_word_at("not run|passed|skipped|FAILED", (int)line->verdict).text,
                            *remark ? ": " : "", remark);
        }
    }
    if (record->status == FV_OK && record->mode_count == 1)
        fv_buffer_print(text, "In inference it gives the same numbers\n");
}

static void print_culprit(fv_buffer *text, const fv_culprit *culprit) {
    if (!culprit->layer) {
        if (culprit->was_sought) fv_buffer_print(text, "No layer fails on its own\n");
        return;
    }
    const fv_record *record = &culprit->record;
    fv_buffer_print(text, "The first layer at fault is \"%s\" (%s): ", culprit->path->data,
                    culprit->layer->class->type);
    fv_signature_print(text, &record->signature);
    fv_buffer_print(text, "\n  %-10s FAILED%s: %s\n", record->failed->name,
                    record->mode_count > 1 ? " in inference" : "", record->cause.message);
}

static fv_status print_text(fv_inquiry *inquiry) {
    const fv_trial *trial = &inquiry->trial;
    fv_buffer *text = inquiry->text = fv_buffer_new();
    FV_NEED(text);
    fv_buffer_print(text, "%s on %s, seed %lld: ", trial->original->class->type,
                    trial->ctx->device->name, (long long)trial->seed);
    fv_signature_print(text, &trial->signature);
    fv_buffer_print(text, "\n");
    print_record(text, &inquiry->record);
    print_culprit(text, &inquiry->culprit);
    return fv_buffer_status(text);
}

/* Adds the layer at fault to the outcome. A device's failure or refusal is no layer's fault. */
static fv_status name_culprit(fv_inquiry *inquiry) {
    fv_status status = inquiry->record.status;
    if (!inquiry->trial.original->network || !inquiry->record.failed || status == FV_ERROR_DEVICE ||
        status == FV_ERROR_UNSUPPORTED)
        return FV_OK;
    const fv_culprit *culprit = &inquiry->culprit;
    FV_TRY(fv_find_culprit(&inquiry->trial, &inquiry->record, &inquiry->culprit));
    if (!culprit->layer) return FV_OK;
    const char *cause = inquiry->outcome.message, *path = culprit->path->data;
    fv_fail(status, "%.*s%s; the first layer at fault is \"%.*s%s\" (%s)", LONGEST_CAUSE, cause,
            strlen(cause) > LONGEST_CAUSE ? "..." : "", LONGEST_PATH, path,
            strlen(path) > LONGEST_PATH ? "..." : "", culprit->layer->class->type);
    inquiry->outcome = fv_error_save();
    return FV_OK;
}

fv_status fv_inquire(fv_inquiry *inquiry, fv_context *ctx, const fv_layer *layer,
                     const char *shapes, int64_t samples) {
    inquiry->outcome = fv_error_save();
    FV_NEED(inquiry->ctx = ctx = ctx ? fv_ref(ctx) : fv_context_on(fv_host_device()));
    fv_trial *trial = &inquiry->trial;
    *trial =
        (fv_trial){.ctx = ctx, .original = layer, .seed = ctx->modes->seed, .samples = samples};
    FV_TRY(fv_signature_find(layer, shapes, &trial->signature));
    FV_TRY(expect_elements(&trial->signature));

    fv_status status = fv_run_checklist(trial, &inquiry->record);
    if (status == FV_ERROR_MEMORY) return status;
    if (status != FV_OK) inquiry->outcome = fv_error_save();
    FV_TRY(name_culprit(inquiry));
    return print_text(inquiry);
}

fv_status fv_inquiry_conclude(fv_inquiry *inquiry, fv_buffer **text) {
    fv_status status = inquiry->record.status;
    if (text && (status == FV_OK || status == FV_ERROR_CHECK)) *text = fv_steal(&inquiry->text);
    fv_error_restore(&inquiry->outcome);
    return status;
}

void fv_inquiry_free(fv_inquiry *inquiry) {
    fv_culprit_free(&inquiry->culprit);
    fv_trial_free(&inquiry->trial);
    fv_unref(inquiry->text);
    fv_unref(inquiry->ctx);
}

typedef struct settings {
    int64_t samples;
} settings;

static const fv_option option_table[] = {FV_SAMPLES_OPTION(settings), {0}};

fv_status fv_check(fv_context *ctx, fv_layer *layer, const char *shapes, const char *options,
                   fv_buffer **text) {
    FV_OWN_FLOATS();
    if (text) *text = NULL;
    FV_NEED((!ctx || FV_IS(ctx, CONTEXT)) && FV_IS(layer, LAYER));
    settings chosen;
    if (fv_options_parse(option_table, options, &chosen) != FV_OK)
        return fv_fail_within("fv_check");
    FV_SCOPED_INQUIRY fv_inquiry inquiry = {0};
    FV_TRY(fv_inquire(&inquiry, ctx, layer, shapes, chosen.samples));
    return fv_inquiry_conclude(&inquiry, text);
}
