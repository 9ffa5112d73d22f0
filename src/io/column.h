/* How a table's column becomes numbers: learnt from its cells, or read from a meta. */
#ifndef FV_IO_COLUMN_H
#define FV_IO_COLUMN_H

#include "io/legend.h"
#include "io/scales.h"
#include "io/sheet.h"

/* It holds categories if it has any, and else numbers. */
typedef struct fv_column {
    const char *name; /* borrowed */
    size_t place;
    fv_table categories;
    fv_scale scale;
    double fill; /* stands in for a missing number */
    bool is_target;
    bool is_optional;    /* its cells may be missing */
    bool is_categorical; /* the user says so, whatever its cells look like */
} fv_column;

static inline int64_t fv_column_width(const fv_column *column) {
    return FV_MAX(column->categories.count, 1);
}

fv_status fv_column_learn_input(fv_column *column, const fv_sheet *sheet, bool normalizes);
fv_status fv_column_learn_target(fv_column *column, const fv_sheet *sheet, bool normalizes,
                                 fv_task_kind task);

/* From and to a meta's object. The column borrows its name from the first. */
fv_status fv_column_read(fv_column *column, const cJSON *object);
void fv_column_print(fv_buffer *out, const fv_column *column);

/* The number of an item's category; -1 for a missing one that may be. */
fv_status fv_column_category(const fv_column *column, const fv_sheet *sheet, int64_t item,
                             int64_t *category);

/* Writes an item's scaled number, or a 1 for its category among zeros that are there. */
fv_status fv_column_encode(const fv_column *column, const fv_sheet *sheet, int64_t item,
                           float *values);

#endif
