/* Showing how training goes: a bar on a terminal, and plain lines elsewhere. */
#ifndef FV_TRAIN_PROGRESS_H
#define FV_TRAIN_PROGRESS_H

#include <fovea/train.h>

typedef struct fv_progress {
    FILE *stream; /* NULL for silence */
    int64_t epochs;
    bool validates, is_terminal;
    bool line_is_open;
    double shown_at;       /* in a report's seconds */
    int64_t first_step;    /* in the epoch where this call took up the run */
    int64_t earlier_steps; /* of the epochs that it has finished */
} fv_progress;

fv_progress fv_progress_for(const fv_fit_options *options);

/* Whether it is time to show something. That is seldom, since the loss makes a GPU's host wait. */
bool fv_progress_is_due(const fv_progress *progress, double seconds);

void fv_progress_show(fv_progress *progress, const fv_fit_report *report);

/* Ends a bar's unfinished line. */
void fv_progress_finish(fv_progress *progress);

#endif
