#include "io/column.h"

#include "io/csv_number.h"

#include <math.h>
#include <string.h>

/* An input's categories each take a value in every item, so their number bounds the memory. */
enum { MOST_CATEGORIES = 256, MOST_CLASSES_UNASKED = 20 };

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
    fv_fail(FV_ERROR_FORMAT, "the value is missing");
    return fv_sheet_fail_in_cell(sheet, item, column->place);
}

/* Gives NaN for a missing value that may be. */
static fv_status read_number(const fv_column *column, const fv_sheet *sheet, int64_t item,
                             double *value) {
    const char *cell = fv_sheet_cell(sheet, item, column->place);
    *value = NAN;
    if (fv_csv_is_missing(cell))
        return column->fills_missing ? FV_OK : fail_missing(column, sheet, item);
    if (fv_sheet_number(sheet, cell, value) == FV_OK) return FV_OK;
    return fv_sheet_fail_in_cell(sheet, item, column->place);
}

static fv_status learn_scale(fv_column *column, const fv_sheet *sheet, bool normalizes) {
    fv_spread spread = {0};
    for (int64_t item = 0; normalizes && item < sheet->item_count; item++) {
        double value;
        FV_TRY(read_number(column, sheet, item, &value));
        if (!isnan(value)) fv_spread_add(&spread, value);
    }
    column->scale = fv_spread_scale(spread);
    return FV_OK;
}

/* So that 1, 1.0 and 1,0 are one category. A code such as 007 or +1 keeps its spelling. */
static const char *category_name(const fv_sheet *sheet, const char *cell, fv_short_text *room) {
    double value;
    if (!strpbrk(cell, ".,") ||
        !fv_csv_number(cell, (char)(sheet->decimal ? sheet->decimal : '.'), &value))
        return cell;
    *room = fv_number_text(value);
    return room->text;
}

/* "Red" among many a "red" is likelier a slip than a category of its own. */
static fv_status check_spelling(const fv_column *column, const fv_sheet *sheet) {
    FV_SCOPED_TABLE fv_table spellings = {0};
    for (int64_t item = 0; item < sheet->item_count; item++) {
        const char *cell = fv_sheet_cell(sheet, item, column->place);
        fv_short_text lower;
        size_t length = strlen(cell);
        if (length < 2 || length > sizeof lower.text) continue; /* "a" and "A" may be letters */
        for (size_t i = 0; i < length; i++)
            lower.text[i] =
                (char)(cell[i] >= 'A' && cell[i] <= 'Z' ? cell[i] - 'A' + 'a' : cell[i]);
        const char *first = fv_table_get(&spellings, lower.text, length);
        if (!first) FV_TRY(fv_table_add(&spellings, lower.text, length, (void *)cell));
        if (!first || strcmp(first, cell) == 0) continue;
        fv_fail(FV_ERROR_FORMAT, "\"%s\" differs from \"%s\" only in case", cell, first);
        return fv_sheet_fail_in_cell(sheet, item, column->place);
    }
    return FV_OK;
}

static fv_status learn_categories(fv_column *column, const fv_sheet *sheet) {
    FV_TRY(check_spelling(column, sheet));
    for (int64_t item = 0; item < sheet->item_count; item++) {
        const char *cell = fv_sheet_cell(sheet, item, column->place);
        fv_short_text room;
        if (*cell) FV_TRY(fv_names_include(&column->categories, category_name(sheet, cell, &room)));
    }
    return column->categories.count ? fv_names_sort(&column->categories)
                                    : fail_missing(column, sheet, 0);
}

fv_status fv_column_learn_input(fv_column *column, const fv_sheet *sheet, bool normalizes) {
    if (is_numeric(column, sheet)) return learn_scale(column, sheet, normalizes);
    FV_TRY(learn_categories(column, sheet));
    int64_t count = column->categories.count;
    if (count <= MOST_CATEGORIES && (count <= 8 || count <= sheet->item_count / 2)) return FV_OK;
    fv_fail(FV_ERROR_FORMAT,
            "\"%.80s\" is no number, and %lld different texts in %lld rows are too many for "
            "categories: name the column in `ignore`",
            fv_sheet_cell(sheet, 0, column->place), (long long)count, (long long)sheet->item_count);
    return fv_sheet_fail_in_cell(sheet, 0, column->place);
}

/* Numbers are classes if they are whole, few, and mostly repeated. */
static fv_status find_task(const fv_column *column, const fv_sheet *sheet, fv_task_kind *task) {
    *task = FV_TASK_CLASSIFICATION;
    if (!is_numeric(column, sheet)) return FV_OK;
    FV_SCOPED_TABLE fv_table seen = {0};
    int64_t most = FV_MIN(MOST_CLASSES_UNASKED, FV_MAX(sheet->item_count / 2, 2));
    for (int64_t item = 0; *task == FV_TASK_CLASSIFICATION && item < sheet->item_count; item++) {
        double value;
        FV_TRY(read_number(column, sheet, item, &value));
        if (fv_table_find(&seen, &value, sizeof value) < 0)
            FV_TRY(fv_table_add(&seen, &value, sizeof value, NULL));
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
    return fv_scale_read(&column->scale, object);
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
    }
    fv_buffer_print(out, "}");
}

fv_status fv_column_category(const fv_column *column, const fv_sheet *sheet, int64_t item,
                             int64_t *category) {
    const char *cell = fv_sheet_cell(sheet, item, column->place);
    fv_short_text room;
    *category = fv_table_find_name(&column->categories, category_name(sheet, cell, &room));
    if (*category >= 0 || (column->fills_missing && !*cell)) return FV_OK;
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
    *values = isnan(value) ? 0 : (float)((value - column->scale.mean) / column->scale.std);
    return FV_OK;
}
