/* Delimited text as spreadsheets save it: splitting it into cells, and writing cells. */
#ifndef FV_IO_CSV_H
#define FV_IO_CSV_H

#include "refcount/buffer.h"

/* As options name them, after "auto". */
#define FV_DELIMITER_NAMES "auto|tab|semicolon|comma|bar"
#define FV_DELIMITERS "\0\t;,|"

typedef struct fv_csv_row {
    size_t first, count; /* of its cells */
    long long line;      /* where it starts, from 1 */
} fv_csv_row;

/* All zeros is an empty one. Cells are unquoted and trimmed, and blank rows are left out. */
typedef struct fv_csv {
    char *text; /* which the cells point into */
    const char **cells;
    fv_csv_row *rows;
    size_t cell_count, cell_capacity, row_count, row_capacity;
    char delimiter;
    bool was_utf16;
} fv_csv;

/* A delimiter of 0 is found from the text. The caller frees it, after a failure too, and adds the
 * path to errors. */
fv_status fv_csv_read(fv_csv *csv, const char *path, char delimiter);
void fv_csv_free(fv_csv *csv);

static inline const char *fv_csv_cell(const fv_csv *csv, size_t row, size_t place) {
    return csv->cells[csv->rows[row].first + place];
}

/* Appends one cell, quoted if need be, that no spreadsheet takes for a formula. */
void fv_csv_print_text(fv_buffer *out, const char *text);

#endif
