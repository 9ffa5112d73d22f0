/* A save and a load, in each format and at the layer's own precisions, keep every bit. */
#include "check/pass.h"
#include "layers/weights.h"

#include <fovea/io.h>

static fv_status expect_same_options(const fv_layer *loaded, const fv_layer *original) {
    FV_SCOPED fv_buffer *actual = fv_layer_describe(loaded);
    FV_SCOPED fv_buffer *expected = fv_layer_describe(original);
    FV_NEED(actual && expected);
    const char *a = actual->data, *b = expected->data;
    size_t line = 0;
    for (size_t i = 0; a[i] && a[i] == b[i]; i++)
        if (a[i] == '\n') line = i + 1;
    /* The last line has the totals, which differ if a layer elsewhere froze a weight tied here. */
    if (line + strcspn(b + line, "\n") + 1 >= expected->size) return FV_OK;
    return fv_fail(FV_ERROR_CHECK, "a layer is \"%.*s\" after loading, but \"%.*s\" before",
                   (int)strcspn(a + line, "\n"), a + line, (int)strcspn(b + line, "\n"), b + line);
}

/* Returns a new dictionary: the layer's output in inference, after the weights that it has. All
 * runs are on the CPU, where equal work gives equal bits. */
static fv_dict *output_and_weights(const fv_trial *trial, fv_layer *layer) {
    fv_trial inference = *trial;
    inference.training = false;
    FV_SCOPED fv_dict *parameters = fv_layer_parameters(layer);
    FV_SCOPED fv_dict *values = parameters ? fv_values_copy(trial->ctx, trial->point) : NULL;
    if (!values) return NULL;
    for (int64_t i = 0; i < fv_dict_count(parameters); i++)
        if (fv_copy(trial->ctx, fv_dict_at(values, trial->signature.count + i),
                    fv_parameter_tensor(fv_dict_at(parameters, i))) != FV_OK)
            return NULL;
    fv_pass pass = {.ctx = trial->ctx->host,
                    .layer = layer,
                    .point = values,
                    .forward_only = true,
                    .keeps_weights = true};
    FV_SCOPED fv_dict *outcome = fv_run_pass(&inference, pass);
    if (!outcome ||
        fv_dict_put(values, "the output", fv_dict_at(outcome, fv_last_slot(outcome))) != FV_OK)
        return NULL;
    return fv_steal(&values);
}

static fv_status check_format(const fv_trial *trial, fv_layer *layer, const char *format) {
    FV_SCOPED fv_buffer *file = fv_save_memory(layer, format);
    FV_SCOPED fv_layer *loaded = file ? fv_load_memory(file->data, file->size, NULL) : NULL;
    FV_NEED(loaded);
    FV_TRY(expect_same_options(loaded, trial->original));
    FV_SCOPED fv_dict *before = output_and_weights(trial, layer);
    FV_SCOPED fv_dict *after = before ? output_and_weights(trial, loaded) : NULL;
    return fv_compare(&trial->notes->deviation, after, before,
                      (fv_comparison){.actual = "after loading", .expected = "before saving"});
}

fv_status fv_check_files(fv_trial *trial) {
    FV_SCOPED fv_layer *layer = fv_trial_copy(trial, NULL);
    FV_NEED(layer);
    /* This gives the copy its weights, and in training moves its state off the initial values. */
    FV_SCOPED fv_dict *outcome = fv_run_pass(trial, (fv_pass){.layer = layer});
    FV_NEED(outcome);
    static const char *const formats[] = {"json", "safetensors"};
    for (int i = 0; i < FV_LENGTH(formats); i++)
        if (check_format(trial, layer, formats[i]) != FV_OK)
            return fv_fail_within("%s", formats[i]);
    return FV_OK;
}
