/* Moré and Thuente's search for a step that meets the strong Wolfe conditions. It only proposes
 * steps: the caller evaluates them, and decides when to give up. */
#ifndef FV_TRAIN_LINE_SEARCH_H
#define FV_TRAIN_LINE_SEARCH_H

#include <stdbool.h>

/* The loss and its slope at the step t along a path. The loss is NaN where either is not finite. */
typedef struct fv_probe {
    double t, loss, slope;
} fv_probe;

typedef struct fv_line_search {
    fv_probe start; /* whose slope is negative */
    double bending; /* how fast the start's gradient would change that slope with t; 0 on a line */
    double c1, c2;
    fv_probe low, far; /* the ends of the interval; the path falls from `low` towards `far` */
    bool is_bracketed; /* the interval is known to hold a good step */
    bool has_turned;   /* some probe fell far enough, and was rising again */
    double widths[2];  /* of the last two brackets */
} fv_line_search;

fv_line_search fv_line_search_from(fv_probe start, double bending, double c1, double c2);

/* Whether the probe meets both conditions. */
bool fv_line_search_accepts(const fv_line_search *search, fv_probe probe);

/* Takes note of a probe that did not, and returns the step to try next. */
double fv_line_search_next(fv_line_search *search, fv_probe probe);

/* Whether the bracket is too narrow to go on with: as a share of the step, or because the loss
 * changes by less than `rounding` across it. */
bool fv_line_search_is_spent(const fv_line_search *search, double rounding);

#endif
