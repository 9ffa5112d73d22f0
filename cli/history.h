/* The scores of each epoch of a run, as CSV and as a chart. */
#ifndef CLI_HISTORY_H
#define CLI_HISTORY_H

#include "arguments.h"

enum { EPOCH, LOSS, VALIDATION_LOSS, VALIDATION_ACCURACY, RATE, SECONDS, FIELD_COUNT };

/* All zeros is an empty one. A value that is not known is NaN. */
typedef struct history {
    double (*rows)[FIELD_COUNT];
    size_t count, capacity;
} history;

/* Starts from the rows in --history, if the run is resumed and there is such a file. */
fv_status begin_history(const arguments *args, history *h);

/* Adds a finished epoch, in place of any that it repeats. */
fv_status add_to_history(history *h, const fv_fit_report *report);

/* Writes --history and --plot, if they are given. */
fv_status save_history(const arguments *args, const history *h);

/* Prints the losses as SVG. */
void print_loss_curve(FILE *file, const void *of_history);

#endif
