/* A data set from a CSV or TSV file. */
#include "core/floats.h"
#include "core/options.h"
#include "io/column.h"
#include "io/csv_number.h"
#include "io/data.h"
#include "io/stream.h"

typedef struct settings {
    int delimiter, decimal, task;
    bool normalize, fill_missing;
} settings;

static const fv_option option_table[] = {
    FV_OPTION(settings, delimiter, CHOICE, "auto", FV_DELIMITER_NAMES, NULL),
    FV_OPTION(settings, decimal, CHOICE, "auto", FV_DECIMAL_NAMES, NULL),
    FV_OPTION(settings, task, CHOICE, "auto", FV_TASK_NAMES, NULL),
    FV_OPTION(settings, normalize, BOOL, "true", NULL, NULL),
    FV_OPTION(settings, fill_missing, BOOL, "false", NULL, NULL),
    {0}};

typedef struct job {
    bool has_target;
    settings settings;
    cJSON *options, *meta;
    fv_table listed; /* the columns in `ignore`, or without a target in `keep` */
    fv_table categorical;
    fv_sheet sheet;
    fv_column *inputs, target;
    size_t input_count, input_capacity;
} job;

static void free_job(job *j) {
    for (size_t i = 0; i < j->input_count; i++) fv_table_free(&j->inputs[i].categories);
    fv_free(j->inputs);
    fv_table_free(&j->target.categories);
    fv_table_free(&j->listed);
    fv_table_free(&j->categorical);
    fv_sheet_free(&j->sheet);
    cJSON_Delete(j->options);
    cJSON_Delete(j->meta);
}

static fv_status read_list(const job *j, const char *option, fv_table *columns) {
    const cJSON *list = fv_json_get(j->options, option);
    if (!list) return FV_OK;
    FV_SCOPED fv_buffer *names = fv_json_names(list);
    FV_NEED(names);
    for (size_t at = 0; at < names->size; at += strlen(names->data + at) + 1)
        FV_TRY(fv_names_include(columns, names->data + at));
    return FV_OK;
}

static fv_status read_options(job *j, const char *options) {
    FV_NEED(j->options = fv_json_from_options(options));
    FV_TRY(fv_options_read(option_table, j->options,
                           j->has_target ? "target|ignore|categories" : "keep", &j->settings));
    FV_TRY(read_list(j, "categories", &j->categorical));
    return read_list(j, j->has_target ? "ignore" : "keep", &j->listed);
}

static fv_column *add_input(job *j) {
    fv_column *inputs = fv_grow(j->inputs, &j->input_capacity, j->input_count + 1, sizeof *inputs);
    if (!inputs) return NULL;
    j->inputs = inputs;
    inputs[j->input_count] = (fv_column){.is_optional = j->settings.fill_missing};
    return &inputs[j->input_count++];
}

static fv_status read_meta(job *j, const char *meta) {
    FV_NEED(j->meta = fv_meta_parse(meta));
    const cJSON *columns = fv_json_get(j->meta, "columns"), *entry;
    if (!cJSON_IsArray(columns) || !columns->child)
        return fv_fail(FV_ERROR_FORMAT,
                       "the model was not trained on a table: its meta lists no `columns`");
    cJSON_ArrayForEach (entry, columns) {
        fv_column *input = add_input(j);
        FV_NEED(input);
        FV_TRY(fv_column_read(input, entry));
    }
    if (!j->has_target) return FV_OK;
    FV_TRY(fv_column_read(&j->target, fv_json_get(j->meta, "target")));
    return fv_names_read(&j->target.categories, fv_json_get(j->meta, "classes"));
}

/* Data that follows a meta may lack the columns that it would ignore. */
static fv_status find_header(job *j, bool learns) {
    FV_SCOPED_TABLE fv_table expected = {0};
    if (j->target.name) FV_TRY(fv_names_include(&expected, j->target.name));
    for (size_t i = 0; i < j->input_count; i++)
        FV_TRY(fv_names_include(&expected, j->inputs[i].name));
    for (int64_t i = 0; (learns || !j->has_target) && i < j->listed.count; i++)
        FV_TRY(fv_names_include(&expected, fv_table_key(&j->listed, i)));
    for (int64_t i = 0; i < j->categorical.count; i++)
        FV_TRY(fv_names_include(&expected, fv_table_key(&j->categorical, i)));
    return fv_sheet_find_header(&j->sheet, &expected);
}

static fv_status choose_inputs(job *j) {
    fv_guess all = {.given = ""};
    for (int64_t i = 0; i < j->sheet.names.count; i++) {
        const char *name = fv_table_key(&j->sheet.names, i);
        fv_guess_consider(&all, name, strlen(name));
        bool is_target = j->target.name && strcmp(name, j->target.name) == 0;
        if (is_target || fv_table_find_name(&j->listed, name) >= 0) continue;
        fv_column *input = add_input(j);
        FV_NEED(input);
        input->name = name;
    }
    if (!j->target.name)
        return fv_fail(FV_ERROR_OPTION, "name the column to predict in `target`: %s", all.known);
    return j->input_count ? FV_OK : fv_fail(FV_ERROR_FORMAT, "no column is left for the inputs");
}

/* One decimal mark holds for the whole file. */
static fv_status place_columns(job *j) {
    int64_t lead = 0;
    for (size_t i = 0; i < j->input_count + j->has_target; i++) {
        fv_column *column = i < j->input_count ? &j->inputs[i] : &j->target;
        FV_TRY(fv_sheet_find_column(&j->sheet, column->name, &column->place));
        column->is_categorical = fv_table_find_name(&j->categorical, column->name) >= 0;
        lead += fv_sheet_lead_of_points(&j->sheet, column->place);
    }
    j->sheet.decimal = FV_DECIMALS[j->settings.decimal];
    if (!j->sheet.decimal && lead != 0) j->sheet.decimal = lead > 0 ? '.' : ',';
    return FV_OK;
}

static fv_status learn_columns(job *j) {
    for (size_t i = 0; i < j->input_count; i++)
        FV_TRY(fv_column_learn_input(&j->inputs[i], &j->sheet, j->settings.normalize));
    return fv_column_learn_target(&j->target, &j->sheet, j->settings.normalize, j->settings.task);
}

static fv_status encode_inputs(const job *j, fv_tensor **tensor) {
    int64_t width = 0;
    for (size_t i = 0; i < j->input_count; i++) width += fv_column_width(&j->inputs[i]);
    FV_NEED(*tensor = fv_tensor_new(FV_F32, FV_SHAPE(j->sheet.item_count, width), NULL));
    float *values = fv_address(*tensor);
    for (int64_t item = 0; item < j->sheet.item_count; item++) {
        for (size_t i = 0; i < j->input_count; i++) {
            FV_TRY(fv_column_encode(&j->inputs[i], &j->sheet, item, values));
            values += fv_column_width(&j->inputs[i]);
        }
    }
    return FV_OK;
}

static fv_status encode_target(const job *j, fv_tensor **tensor) {
    int64_t count = j->sheet.item_count;
    bool has_classes = j->target.categories.count > 0;
    FV_NEED(*tensor = has_classes ? fv_tensor_new(FV_I64, FV_SHAPE(count), NULL)
                                  : fv_tensor_new(FV_F32, FV_SHAPE(count, 1), NULL));
    for (int64_t item = 0; item < count; item++) {
        void *value = fv_address_at(*tensor, item);
        FV_TRY(has_classes ? fv_column_category(&j->target, &j->sheet, item, value)
                           : fv_column_encode(&j->target, &j->sheet, item, value));
    }
    return FV_OK;
}

/* The target's categories move to the legend, as its classes. */
static fv_status write_legend(job *j, fv_data *data) {
    fv_legend *legend = data->legend = fv_legend_new();
    FV_NEED(legend);
    for (size_t i = 0; i < j->input_count; i++) {
        fv_buffer_print(legend->meta, "%s", i ? ", " : "\"columns\": [");
        fv_column_print(legend->meta, &j->inputs[i]);
    }
    legend->classes = j->target.categories;
    j->target.categories = (fv_table){0};
    if (legend->classes.count) j->target.scale = (fv_scale){0};
    fv_buffer_print(legend->meta, "], \"target\": ");
    fv_column_print(legend->meta, &j->target);
    return fv_legend_finish(legend);
}

static fv_status keep_cells(const job *j, fv_data *data) {
    FV_NEED(data->captions = fv_buffer_new());
    data->caption_count = j->listed.count;
    for (int64_t item = -1; item < j->sheet.item_count; item++) { /* from the header */
        for (int64_t i = 0; i < j->listed.count; i++) {
            size_t place;
            FV_TRY(fv_sheet_find_column(&j->sheet, fv_table_key(&j->listed, i), &place));
            const char *cell = fv_sheet_cell(&j->sheet, item, place);
            fv_buffer_append(data->captions, cell, strlen(cell) + 1);
        }
    }
    return fv_buffer_status(data->captions);
}

static fv_status fill(job *j, const char *path, const char *meta, fv_data *data) {
    bool learns = j->has_target && !meta;
    if (!learns) FV_TRY(read_meta(j, meta));
    const char *target = fv_json_word(fv_json_get(j->options, "target"));
    if (target) j->target.name = target;
    FV_TRY(fv_csv_read(&j->sheet.csv, path, FV_DELIMITERS[j->settings.delimiter]));
    FV_TRY(find_header(j, learns));
    if (learns) FV_TRY(choose_inputs(j));
    FV_TRY(place_columns(j));
    if (learns) FV_TRY(learn_columns(j));
    data->size = j->sheet.item_count;
    FV_TRY(encode_inputs(j, &data->tensors[0]));
    if (!j->has_target) return keep_cells(j, data);
    FV_TRY(encode_target(j, &data->tensors[1]));
    return write_legend(j, data);
}

fv_data *fv_table_data(const char *path, const char *meta, const char *options, bool has_target) {
    __attribute__((cleanup(free_job))) job j = {.has_target = has_target, .target.is_target = true};
    FV_SCOPED fv_data *data = fv_data_empty(1 + has_target);
    if (!data || read_options(&j, options) != FV_OK) return NULL;
    if (fill(&j, path, meta, data) == FV_OK) return fv_steal(&data);
    fv_fail_in_file(path);
    return NULL;
}

fv_data *fv_data_from_table(const char *path, const char *meta, const char *options) {
    FV_OWN_FLOATS();
    return FV_GIVEN(path) ? fv_table_data(path, meta, options, true) : NULL;
}
