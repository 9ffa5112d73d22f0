#include "io/sheet.h"

#include "core/text.h"
#include "io/csv_number.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define TOTALS                                                                                     \
    "total|total:|totals|grand total|subtotal|sum|summe|gesamt|gesamtergebnis|somme|total "        \
    "général|"                                                                                   \
    "total general|totale|totaal"

enum { MOST_ROWS_OF_TITLE = 64 };

void fv_sheet_free(fv_sheet *sheet) {
    fv_csv_free(&sheet->csv);
    fv_table_free(&sheet->names);
}

/* Of rows with as many different expected names, the fullest: a title may mention one too. */
static fv_status find_likeliest_header(const fv_csv *csv, const fv_table *expected, size_t *best) {
    FV_SCOPED_MEMORY bool *is_seen = fv_alloc((size_t)expected->count * sizeof *is_seen);
    FV_NEED(is_seen);
    size_t most_known = 0, most_filled = 0;
    *best = 0;
    for (size_t row = 0; row < csv->row_count && row <= MOST_ROWS_OF_TITLE; row++) {
        size_t known = 0, filled = 0;
        memset(is_seen, 0, (size_t)expected->count * sizeof *is_seen);
        for (size_t place = 0; place < csv->rows[row].count; place++) {
            const char *cell = fv_csv_cell(csv, row, place);
            int64_t name = fv_table_find_name(expected, cell);
            known += name >= 0 && !is_seen[name];
            if (name >= 0) is_seen[name] = true;
            filled += *cell && !fv_csv_looks_numeric(cell);
        }
        if (known < most_known || (known == most_known && filled <= most_filled)) continue;
        *best = row;
        most_known = known;
        most_filled = filled;
    }
    return FV_OK;
}

/* Gives a heading the spelling of an expected name that the header has only in another case. */
static void respell_heading(fv_sheet *sheet, const fv_table *expected, const char *name) {
    char *match = NULL;
    for (size_t place = 0; place < sheet->csv.rows[sheet->header].count; place++) {
        char *heading = (char *)fv_csv_cell(&sheet->csv, sheet->header, place);
        if (strcmp(heading, name) == 0) return;
        if (strlen(heading) != strlen(name) || fv_word_index(name, heading) != 0 ||
            fv_table_find_name(expected, heading) >= 0)
            continue;
        if (match) return;
        match = heading;
    }
    if (match) memcpy(match, name, strlen(name) + 1);
}

/* A first column with no name holds the rows' own names, as pandas and R write them. */
static fv_status check_row(const fv_sheet *sheet, size_t index, size_t width) {
    const fv_csv *csv = &sheet->csv;
    const fv_csv_row *row = &csv->rows[index];
    bool fits = row->count >= width;
    for (size_t place = width; place < row->count; place++)
        fits &= !*fv_csv_cell(csv, index, place);
    if (!fits)
        return fv_fail(FV_ERROR_FORMAT,
                       "line %lld has %zu cell%s, but the header in line %lld has %zu", row->line,
                       row->count, row->count == 1 ? "" : "s", csv->rows[sheet->header].line,
                       width);
    for (size_t place = 1; place < width; place++)
        if (!*fv_csv_cell(csv, sheet->header, place) && *fv_csv_cell(csv, index, place))
            return fv_fail(FV_ERROR_FORMAT,
                           "line %lld has a value in column %zu, which has no name", row->line,
                           place + 1);
    return FV_OK;
}

/* A spreadsheet's last row often sums the others, and would pass for an item. */
static fv_status check_no_totals(const fv_sheet *sheet) {
    int64_t last = sheet->item_count - 1;
    const char *label = fv_sheet_cell(sheet, last, 0);
    bool is_total = last > 0 && fv_word_index(TOTALS, label) >= 0;
    for (int64_t item = 0; is_total && item < last; item++)
        is_total = strcmp(fv_sheet_cell(sheet, item, 0), label) != 0;
    if (!is_total) return FV_OK;
    return fv_fail(FV_ERROR_FORMAT, "line %lld looks like a row of totals: delete it",
                   sheet->csv.rows[sheet->csv.row_count - 1].line);
}

fv_status fv_sheet_find_header(fv_sheet *sheet, const fv_table *expected) {
    const fv_csv *csv = &sheet->csv;
    FV_TRY(find_likeliest_header(csv, expected, &sheet->header));
    const fv_csv_row *header = &csv->rows[sheet->header];
    for (int64_t i = 0; i < expected->count; i++)
        respell_heading(sheet, expected, fv_table_key(expected, i));
    size_t width = 0;
    for (size_t place = 0; place < header->count; place++) {
        const char *name = fv_csv_cell(csv, sheet->header, place);
        if (!*name) continue;
        if (fv_table_find_name(&sheet->names, name) >= 0)
            return fv_fail(FV_ERROR_FORMAT, "line %lld: two columns are named \"%.80s\"",
                           header->line, name);
        FV_TRY(fv_table_add_name(&sheet->names, name, (void *)place));
        width = place + 1;
    }
    for (int64_t i = 0; i < expected->count; i++)
        FV_TRY(fv_sheet_find_column(sheet, fv_table_key(expected, i), &(size_t){0}));
    for (size_t row = sheet->header + 1; row < csv->row_count; row++)
        FV_TRY(check_row(sheet, row, width));
    sheet->item_count = (int64_t)(csv->row_count - sheet->header - 1);
    if (sheet->item_count > 0) return check_no_totals(sheet);
    return fv_fail(FV_ERROR_FORMAT, "there is no row below the header in line %lld", header->line);
}

fv_status fv_sheet_find_column(const fv_sheet *sheet, const char *name, size_t *place) {
    int64_t index = fv_table_find_name(&sheet->names, name);
    if (index < 0) {
        fv_fail_unknown_key(FV_ERROR_FORMAT, "column", name, &sheet->names);
        return fv_fail_within("the header in line %lld", sheet->csv.rows[sheet->header].line);
    }
    *place = (size_t)sheet->names.entries[index].value;
    return FV_OK;
}

int64_t fv_sheet_lead_of_points(const fv_sheet *sheet, size_t place) {
    int64_t lead = 0;
    for (int64_t item = 0; item < sheet->item_count; item++) {
        const char *cell = fv_sheet_cell(sheet, item, place);
        lead += fv_csv_number(cell, '.', NULL) - fv_csv_number(cell, ',', NULL);
    }
    return lead;
}

/* With no other sign, 1.234 has a decimal point, unless semicolons suggest a decimal comma. So may
 * UTF-16, which a spreadsheet saves with tabs in any locale. */
static bool is_ambiguous(const fv_sheet *sheet, const char *cell) {
    bool may_group_by_points = sheet->csv.delimiter == ';' || sheet->csv.was_utf16;
    return !sheet->decimal && strpbrk(cell, may_group_by_points ? ".," : ",");
}

fv_status fv_sheet_number(const fv_sheet *sheet, const char *cell, double *value) {
    if (!fv_csv_number(cell, (char)(sheet->decimal ? sheet->decimal : '.'), value))
        return fv_fail(FV_ERROR_FORMAT, "expected a number%s, got \"%.80s\"",
                       !strpbrk(cell, ".,")    ? ""
                       : sheet->decimal == ',' ? " with a decimal comma"
                                               : " with a decimal point",
                       cell);
    if (is_ambiguous(sheet, cell))
        return fv_fail(FV_ERROR_FORMAT,
                       "the mark in \"%s\" may set off decimals or thousands: set `decimal` to "
                       "point or comma",
                       cell);
    return fabs(*value) <= FLT_MAX ? FV_OK : fv_fail(FV_ERROR_FORMAT, "%s is too large", cell);
}

fv_status fv_sheet_fail_in_cell(const fv_sheet *sheet, int64_t item, size_t place) {
    return fv_fail_within("line %lld, column \"%.80s\"",
                          sheet->csv.rows[sheet->header + 1 + (size_t)item].line,
                          fv_csv_cell(&sheet->csv, sheet->header, place));
}
