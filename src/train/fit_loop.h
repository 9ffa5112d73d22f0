/* The state of fv_fit's loop. */
#ifndef FV_TRAIN_FIT_LOOP_H
#define FV_TRAIN_FIT_LOOP_H

#include "train/descent.h"
#include "train/fit.h"
#include "train/full_batch.h"
#include "train/progress.h"

typedef struct fv_fit_loop {
    const fv_fit_options *options;
    fv_step *step;
    fv_batches batches;
    int64_t *order;     /* of this epoch's items; NULL if they are not shuffled */
    int64_t step_count; /* in an epoch; -1 for a callback's data */
    fv_run_state run;
    fv_progress progress;
    int64_t checked_steps; /* those of this epoch that the device is known to have done well */
    double started;
    bool stopped;                /* by on_report, or by an optimizer that searches */
    bool ends_step, has_stepped; /* the batch in hand is to, and one has */
    bool searches;
    fv_full_batch full_batch; /* these two are for such an optimizer */
    fv_descent descent;
} fv_fit_loop;

/* Waits for the steps so far, and fails for one that went wrong. */
fv_status fv_fit_catch_up(fv_fit_loop *l);

/* Places the current error, which the next step has met. */
fv_status fv_fit_fail_next_step(fv_fit_loop *l);

/* After a step: shows progress, validates and reports, as each is due. If one rank is told to stop,
 * all do. */
fv_status fv_fit_tell(fv_fit_loop *l, bool finished);

#endif
