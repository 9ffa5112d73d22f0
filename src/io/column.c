#include "io/column.h"

#include "io/csv_number.h"

#include <math.h>
#include <string.h>

/* An input's categories each take a value in every item, so their number bounds the memory. */
enum { MOST_CATEGORIES = 256, FEW_CATEGORIES = 8 };

/* Most cells decide, so that a slip in a column of numbers is reported and not made a category. */
static bool is_numeric(const fv_column *column, const fv_sheet *sheet) {
    int64_t lead = 0;
    for (int64_t item = 0; item < sheet->item_count; item++) {
        const char *cell = fv_sheet_cell(sheet, item, column->place);
        if (!fv_csv_is_missing(cell)) lead += fv_csv_looks_numeric(cell) ? 1 : -1;
    }
    return lead >= 0;
}

static fv_status fail_missing(const fv_column *column, const fv_sheet *sheet, int64_t item) {
    fv_fail(FV_ERROR_FORMAT, "the value is missing%s",
            column->is_target ? "" : ": fill it in, or set `fill_missing`");
    return fv_sheet_fail_in_cell(sheet, item, column->place);
}

/* Gives NaN for a missing value that may be. */
static fv_status read_number(const fv_column *column, const fv_sheet *sheet, int64_t item,
                             double *value) {
    const char *cell = fv_sheet_cell(sheet, item, column->place);
    *value = NAN;
    if (fv_csv_is_missing(cell))
        return column->is_optional ? FV_OK : fail_missing(column, sheet, item);
    if (fv_sheet_number(sheet, cell, value) == FV_OK) return FV_OK;
    return fv_sheet_fail_in_cell(sheet, item, column->place);
}

static fv_status learn_scale(fv_column *column, const fv_sheet *sheet, bool normalizes) {
    fv_spread spread = {0};
    for (int64_t item = 0; item < sheet->item_count; item++) {
        double value;
        FV_TRY(read_number(column, sheet, item, &value));
        if (!isnan(value)) fv_spread_add(&spread, value);
    }
    column->scale = normalizes ? fv_spread_scale(spread) : (fv_scale){0, 1};
    column->fill = spread.mean;
    return FV_OK;
}

/* So that 1, 1.0 and 1,0 are one category. A code such as 007 or +1 keeps its spelling. */
static const char *category_name(const fv_sheet *sheet, const char *cell, fv_short_text *room) {
    double value;
    if (!strpbrk(cell, ".,") ||
        !fv_csv_number(cell, (char)(sheet->decimal ? sheet->decimal : '.'), &value))
        return cell;
    *room = fv_class_text(value);
    return room->text;
}

/* In lower case and without a full stop; empty for text that is not compared. */
static fv_short_text folded(const char *text) {
    fv_short_text plain = {""};
    size_t length = strlen(text);
    if (length < 2 || length >= sizeof plain.text) return plain; /* "a" and "A" may be letters */
    length -= text[length - 1] == '.';
    for (size_t i = 0; i < length; i++)
        plain.text[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
    return plain;
}

/* "Red" among many a "red" is likelier a slip than a category of its own. */
static fv_status check_spelling(const fv_column *column, const fv_sheet *sheet) {
    FV_SCOPED_TABLE fv_table spellings = {0};
    for (int64_t item = 0; item < sheet->item_count; item++) {
        const char *cell = fv_sheet_cell(sheet, item, column->place);
        fv_short_text plain = folded(cell);
        if (!*plain.text) continue;
        size_t length = strlen(plain.text);
        const char *first = fv_table_get(&spellings, plain.text, length);
        if (!first) FV_TRY(fv_table_add(&spellings, plain.text, length, (void *)cell));
        if (!first || strcmp(first, cell) == 0) continue;
        fv_fail(FV_ERROR_FORMAT,
                "\"%s\" is almost \"%s\": spell them alike, or name the column in `categories`",
                cell, first);
        return fv_sheet_fail_in_cell(sheet, item, column->place);
    }
    return FV_OK;
}

static fv_status learn_categories(fv_column *column, const fv_sheet *sheet) {
    if (!column->is_categorical) FV_TRY(check_spelling(column, sheet));
    for (int64_t item = 0; item < sheet->item_count; item++) {
        const char *cell = fv_sheet_cell(sheet, item, column->place);
        fv_short_text room;
        if (*cell) FV_TRY(fv_names_include(&column->categories, category_name(sheet, cell, &room)));
    }
    if (column->categories.count) return fv_names_sort(&column->categories);
    fv_fail(FV_ERROR_FORMAT, "the column is empty");
    return fv_sheet_fail_in_cell(sheet, 0, column->place);
}

fv_status fv_column_learn_input(fv_column *column, const fv_sheet *sheet, bool normalizes) {
    if (column->is_categorical) return learn_categories(column, sheet);
    if (is_numeric(column, sheet)) return learn_scale(column, sheet, normalizes);
    FV_TRY(learn_categories(column, sheet));
    int64_t count = column->categories.count;
    if (count <= MOST_CATEGORIES && (count <= FEW_CATEGORIES || count <= sheet->item_count / 2))
        return FV_OK;
    fv_fail(FV_ERROR_FORMAT,
            "\"%.80s\" is no number, and %lld different texts in %lld rows are too many for "
            "categories: name the column in `ignore` or in `categories`",
            fv_sheet_cell(sheet, 0, column->place), (long long)count, (long long)sheet->item_count);
    return fv_sheet_fail_in_cell(sheet, 0, column->place);
}

static fv_status find_task(const fv_column *column, const fv_sheet *sheet, fv_task_kind *task) {
    *task = FV_TASK_CLASSIFICATION;
    if (column->is_categorical || !is_numeric(column, sheet)) return FV_OK;
    FV_SCOPED_TABLE fv_table seen = {0};
    int64_t most = fv_most_classes_among(sheet->item_count);
    for (int64_t item = 0; *task == FV_TASK_CLASSIFICATION && item < sheet->item_count; item++) {
        double value;
        FV_TRY(read_number(column, sheet, item, &value));
        FV_TRY(fv_values_include(&seen, value));
        if (value != floor(value) || seen.count > most) *task = FV_TASK_REGRESSION;
    }
    return FV_OK;
}

fv_status fv_column_learn_target(fv_column *column, const fv_sheet *sheet, bool normalizes,
                                 fv_task_kind task) {
    if (task == FV_TASK_AUTO) FV_TRY(find_task(column, sheet, &task));
    return task == FV_TASK_REGRESSION ? learn_scale(column, sheet, normalizes)
                                      : learn_categories(column, sheet);
}

fv_status fv_column_read(fv_column *column, const cJSON *object) {
    column->name = cJSON_IsObject(object) ? fv_json_word(fv_json_get(object, "name")) : NULL;
    if (!column->name)
        return fv_fail(FV_ERROR_FORMAT, "in the meta, a column must be an object with a name");
    FV_TRY(fv_names_read(&column->categories, fv_json_get(object, "categories")));
    FV_TRY(fv_scale_read(&column->scale, object));
    column->is_optional |= !column->is_target && cJSON_IsTrue(fv_json_get(object, "optional"));
    const cJSON *fill = fv_json_get(object, "fill");
    column->fill = column->scale.mean;
    if (!fill || (fv_json_number(fill, &column->fill) && isfinite(column->fill))) return FV_OK;
    return fv_fail(FV_ERROR_FORMAT, "in the meta, a column's fill must be a number");
}

void fv_column_print(fv_buffer *out, const fv_column *column) {
    fv_buffer_print(out, "{\"name\": ");
    fv_json_print_string(out, column->name);
    if (column->categories.count) {
        fv_buffer_print(out, ", \"categories\": ");
        fv_names_print(out, &column->categories);
    } else if (column->scale.std > 0) {
        fv_buffer_print(out, ", ");
        fv_scale_print(out, column->scale);
        if (!column->is_target && column->fill != column->scale.mean)
            fv_buffer_print(out, ", \"fill\": %s", fv_number_text(column->fill).text);
    }
    if (column->is_optional) fv_buffer_print(out, ", \"optional\": true");
    fv_buffer_print(out, "}");
}

fv_status fv_column_category(const fv_column *column, const fv_sheet *sheet, int64_t item,
                             int64_t *category) {
    const char *cell = fv_sheet_cell(sheet, item, column->place);
    fv_short_text room;
    *category = fv_table_find_name(&column->categories, category_name(sheet, cell, &room));
    if (*category >= 0 || (column->is_optional && !*cell)) return FV_OK;
    if (!*cell) return fail_missing(column, sheet, item);
    fv_fail_unknown_key(FV_ERROR_FORMAT, "category", cell, &column->categories);
    return fv_sheet_fail_in_cell(sheet, item, column->place);
}

fv_status fv_column_encode(const fv_column *column, const fv_sheet *sheet, int64_t item,
                           float *values) {
    if (column->categories.count) {
        int64_t category;
        FV_TRY(fv_column_category(column, sheet, item, &category));
        if (category >= 0) values[category] = 1;
        return FV_OK;
    }
    double value;
    FV_TRY(read_number(column, sheet, item, &value));
    if (isnan(value)) value = column->fill;
    *values = (float)((value - column->scale.mean) / column->scale.std);
    return FV_OK;
}
