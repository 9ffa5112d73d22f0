/* A table with named columns: where its header is, and how it writes numbers. */
#ifndef FV_IO_SHEET_H
#define FV_IO_SHEET_H

#include "core/table.h"
#include "io/csv.h"

/* All zeros is an empty one. Its items are the rows below the header. */
typedef struct fv_sheet {
    fv_csv csv;
    size_t header;
    fv_table names; /* of the columns, each with its place in a row */
    int64_t item_count;
    char decimal; /* 0 while no number has shown it */
} fv_sheet;

void fv_sheet_free(fv_sheet *sheet);

/* Takes the row with most of the `expected` names for the header, and checks the rows below it. */
fv_status fv_sheet_find_header(fv_sheet *sheet, const fv_table *expected);

/* The column's place in a row. Fails, suggesting the nearest name. */
fv_status fv_sheet_find_column(const fv_sheet *sheet, const char *name, size_t *place);

static inline const char *fv_sheet_cell(const fv_sheet *sheet, int64_t item, size_t place) {
    return fv_csv_cell(&sheet->csv, sheet->header + 1 + (size_t)item, place);
}

/* Above 0 if more of a column's numbers can only have a decimal point than only a comma. */
int64_t fv_sheet_lead_of_points(const fv_sheet *sheet, size_t place);

/* Fails for a cell that is no number, or that could be two. */
fv_status fv_sheet_number(const fv_sheet *sheet, const char *cell, double *value);

/* Puts the line and the column's name before the current error. */
fv_status fv_sheet_fail_in_cell(const fv_sheet *sheet, int64_t item, size_t place);

#endif
