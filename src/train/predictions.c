/* A model's answers for a data set, as CSV in the terms of its meta. */
#include "core/floats.h"
#include "core/options.h"
#include "core/transfer.h"
#include "image/image.h"
#include "io/csv.h"
#include "io/scales.h"
#include "layers/tree.h"
#include "train/batch.h"

#include <fovea/train.h>

#include <stdlib.h>

typedef struct settings {
    int64_t batch;
    bool probabilities;
    int delimiter, decimal;
} settings;

static const fv_option option_table[] = {
    FV_OPTION(settings, batch, INT, "64", FV_POSITIVE, NULL),
    FV_OPTION(settings, probabilities, BOOL, "false", NULL, NULL),
    FV_OPTION(settings, delimiter, CHOICE, "comma", "tab|semicolon|comma|bar", NULL),
    FV_OPTION(settings, decimal, CHOICE, "point", "point|comma", NULL),
    {0}};

typedef struct writer {
    settings settings;
    fv_context *ctx;
    fv_layer *model;
    const fv_data *data;
    fv_buffer *out;
    cJSON *meta;
    const char **classes; /* lent by the meta */
    int64_t class_count, item;
    fv_scales scales;    /* of a target that is numbers */
    const char *caption; /* the next one */
} writer;

static void free_writer(writer *w) {
    fv_free(w->classes);
    fv_scales_free(&w->scales);
    cJSON_Delete(w->meta);
    fv_unref(w->out);
    fv_unref(w->ctx);
}

static fv_status read_meta(writer *w) {
    FV_NEED(w->meta = fv_meta_parse(w->model->meta));
    const cJSON *names = fv_class_names_in(w->meta), *name;
    w->class_count = cJSON_GetArraySize(names);
    FV_NEED(w->classes = fv_alloc_zeros((size_t)w->class_count, sizeof *w->classes));
    int64_t position = 0;
    cJSON_ArrayForEach (name, names) {
        int64_t label = name->string ? strtoll(name->string, NULL, 10) : position++;
        if (label < 0 || label >= w->class_count || w->classes[label] || !fv_json_word(name))
            return fv_fail(FV_ERROR_FORMAT, "the meta's %s must name each class once",
                           names->string);
        w->classes[label] = fv_json_word(name);
    }
    return fv_scales_read(&w->scales, fv_json_get(w->meta, "target"));
}

/* Every cell is followed by a delimiter, of which a row's last becomes its end. */
static void end_cell(const writer *w) {
    fv_buffer_append(w->out, &FV_DELIMITERS[1 + w->settings.delimiter], 1);
}

static void end_row(const writer *w) {
    if (!w->out->failed) w->out->data[w->out->size - 1] = '\n';
}

static void print_text(const writer *w, const char *text) {
    fv_csv_print_text(w->out, text);
    end_cell(w);
}

static void print_number(const writer *w, double value, bool is_wide) {
    fv_short_text number = is_wide ? fv_number_text(value) : fv_float_text((float)value);
    char *point = strchr(number.text, '.');
    if (point && w->settings.decimal) *point = ',';
    print_text(w, number.text);
}

static void print_captions(writer *w, const char *otherwise) {
    if (w->data->caption_count == 0) print_text(w, otherwise);
    for (int64_t i = 0; i < w->data->caption_count; i++, w->caption += strlen(w->caption) + 1)
        print_text(w, w->caption);
}

static fv_status print_header(writer *w, int64_t width) {
    print_captions(w, "row");
    if (w->class_count || width == 1) print_text(w, "prediction");
    if (w->class_count) print_text(w, "probability");
    FV_SCOPED fv_buffer *name = fv_buffer_new();
    FV_NEED(name);
    bool lists_all = w->class_count ? w->settings.probabilities : width > 1;
    for (int64_t i = 0; lists_all && i < width; i++) {
        fv_buffer_truncate(name, 0);
        if (w->class_count)
            fv_buffer_print(name, "probability_%s", w->classes[i]);
        else
            fv_buffer_print(name, "output_%lld", (long long)i);
        FV_TRY(fv_buffer_status(name));
        print_text(w, name->data);
    }
    end_row(w);
    return FV_OK;
}

static bool ends_in_softmax(const fv_layer *layer) {
    while (layer->network && layer->network->output >= layer->network->input_count)
        layer = layer->network->entries[layer->network->output - layer->network->input_count].layer;
    return strcmp(layer->class->type, "softmax") == 0;
}

static void print_class(const writer *w, double *scores, bool is_wide) {
    int64_t best = 0;
    for (int64_t i = 1; i < w->class_count; i++)
        if (scores[i] > scores[best]) best = i;
    double largest = scores[best], total = 0;
    bool are_logits = !ends_in_softmax(w->model);
    for (int64_t i = 0; i < w->class_count; i++)
        total += scores[i] = are_logits ? exp(scores[i] - largest) : scores[i];
    print_text(w, w->classes[best]);
    print_number(w, scores[best] / total, is_wide);
    for (int64_t i = 0; w->settings.probabilities && i < w->class_count; i++)
        print_number(w, scores[i] / total, is_wide);
}

static fv_status print_row(writer *w, double *values, int64_t width, bool is_wide) {
    char number[24];
    snprintf(number, sizeof number, "%lld", (long long)++w->item);
    for (int64_t i = 0; i < width; i++)
        if (isnan(values[i]) || values[i] == INFINITY)
            return fv_fail(FV_ERROR_NOT_FINITE, "row %s: the model's output is not finite", number);
    print_captions(w, number);
    if (w->class_count) print_class(w, values, is_wide);
    for (int64_t i = 0; !w->class_count && i < width; i++) {
        fv_scale scale = w->scales.count ? w->scales.each[i] : (fv_scale){0, 1};
        print_number(w, values[i] * scale.std + scale.mean, is_wide);
    }
    end_row(w);
    return fv_buffer_status(w->out);
}

static fv_status check_output(const writer *w, const fv_shape *shape, int64_t items) {
    if (shape->rank == 0 || shape->dims[0] != items || fv_shape_count(*shape) == 0)
        return fv_fail(FV_ERROR_SHAPE, "expected an output for each of %lld items, got shape %s",
                       (long long)items, FV_SHOW(*shape));
    int64_t named = w->class_count ? w->class_count : w->scales.count;
    if (!named || fv_shape_count(*shape) == items * named) return FV_OK;
    return fv_fail(FV_ERROR_SHAPE, "the meta describes %lld %s, but the output has shape %s",
                   (long long)named, w->class_count ? "classes" : "targets", FV_SHOW(*shape));
}

static fv_status predict_batch(void *state, fv_tensor *const *batch, int count) {
    writer *w = state;
    /* The last tensor is passed over as the target, so inputs alone count as one more. */
    FV_SCOPED fv_result *output = fv_batch_output(w->ctx, w->model, batch, FV_MAX(count, 2));
    FV_NEED(output);
    int64_t items = batch[0]->shape.dims[0], width = fv_count(output->tensor) / items;
    FV_TRY(check_output(w, &output->tensor->shape, items));
    FV_SCOPED_MEMORY double *values = fv_alloc_zeros((size_t)(items * width), sizeof *values);
    FV_NEED(values);
    FV_TRY(fv_read(w->ctx, output->tensor, FV_F64, values));
    if (w->item == 0) FV_TRY(print_header(w, width));
    for (int64_t i = 0; i < items; i++)
        FV_TRY(print_row(w, values + i * width, width, output->tensor->dtype == FV_F64));
    return FV_OK;
}

static fv_status write_all(writer *w, const char *options) {
    FV_TRY(fv_options_parse(option_table, options, &w->settings));
    if (w->data->size <= 0) return fv_fail(FV_ERROR_SHAPE, "the data set has no numbered items");
    FV_TRY(read_meta(w));
    if (w->settings.probabilities && !w->class_count)
        return fv_fail(FV_ERROR_OPTION, "there are no probabilities: the meta names no classes");
    FV_NEED(w->out = fv_buffer_new());
    w->caption = w->data->caption_count ? w->data->captions->data : NULL;
    return fv_batches_infer(&(fv_batches){w->ctx, w->data, .size = w->settings.batch},
                            predict_batch, w);
}

fv_buffer *fv_predict_csv(fv_context *ctx, fv_layer *model, fv_data *data, const char *options) {
    FV_OWN_FLOATS();
    if ((ctx && !FV_IS(ctx, CONTEXT)) || !FV_IS(model, LAYER) || !FV_IS(data, DATA)) return NULL;
    __attribute__((cleanup(free_writer))) writer w = {
        .ctx = fv_context_or_weights(ctx, model, fv_host_device()), .model = model, .data = data};
    return w.ctx && write_all(&w, options) == FV_OK ? fv_steal(&w.out) : NULL;
}
