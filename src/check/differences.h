/* Central differences in f64: moving an input or a weight, and judging the slope that is found. */
#ifndef FV_CHECK_DIFFERENCES_H
#define FV_CHECK_DIFFERENCES_H

#include "check/pass.h"

#include <float.h>

/* Of an output, after a long chain of sums. */
#define FV_OUTPUT_ROUNDING (64 * DBL_EPSILON)

/* One input or weight under examination. */
typedef struct fv_subject {
    const fv_trial *trial;
    int64_t slot, count;
    fv_dict *point;                   /* the trial's, with this tensor nudged */
    const double *values, *gradient;  /* as they are at the trial's point */
    int64_t direction;                /* a draw */
    double size, gradient_size, step; /* of the values, of their gradients, and the first to try */
} fv_subject;

/* `point` is borrowed, and has a copy of its own in this slot. */
fv_subject fv_subject_in(fv_trial *trial, fv_dict *point, int64_t slot);

/* An embedding withholds its padding row's gradient on purpose. */
bool fv_is_padding(const fv_subject *s, int64_t index);

/* The step for an attempt, counted from 0; zero once steps would be too small. */
double fv_step_for(const fv_subject *s, int attempt);

typedef enum fv_probe_verdict { FV_AT_KINK, FV_AGREES, FV_DISAGREES } fv_probe_verdict;

/* The derivative along the subject's direction, within elements `first` up to `end`. */
typedef struct fv_probe {
    int64_t first, end;
    double claimed, measured;
    double typical;        /* the size of such a slope in its tensor */
    double error, allowed; /* at the last step that was compared */
    int attempts;
    bool is_settled;
    fv_probe_verdict verdict;
} fv_probe;

double fv_direction_at(const fv_subject *s, const fv_probe *p, int64_t index);

/* Returns a new snapshot of the output after a step along the direction. The layer must have the
 * point's weights, and is left with this one nudged. */
fv_tensor *fv_nudged_output(const fv_subject *s, const fv_probe *p, double step);

typedef struct fv_difference {
    double slope;
    double bend;  /* between the slopes on the two sides */
    double noise; /* that rounding may have added to the slope */
} fv_difference;

/* Takes the difference of the probe's next attempt, which may settle it. */
void fv_judge(fv_probe *p, fv_difference d);

#endif
