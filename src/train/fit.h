/* The inside of fv_fit: fit.c has the loop, fit_report.c its reports, fit_options.c its options,
 * and run.c keeps a run in a checkpoint. */
#ifndef FV_TRAIN_FIT_H
#define FV_TRAIN_FIT_H

#include "train/checkpoint.h"
#include "train/step.h"
#include "train/stopping.h"

/* All that a run needs to go on, besides its network, optimizer and context. */
typedef struct fv_run_state {
    int64_t epoch;
    int64_t step, batch;         /* finished in this epoch */
    int64_t steps_in_all;        /* finished in every epoch */
    int64_t shuffle_draw;        /* of this epoch, once it has begun */
    int64_t first_options;       /* a hash of the optimizer's JSON when the run began */
    double loss[FV_LOSS_TOTALS]; /* of this epoch */
    fv_stopping stopping;
} fv_run_state;

/* Leaves the cluster NULL for a process that works alone. */
fv_status fv_fit_read_options(const fv_fit_options *given, fv_fit_options *options);
fv_status fv_fit_check_options(const fv_fit_options *options);

/* Returns a new step with the options' loss and optimizer. `given` may be NULL. */
fv_step *fv_fit_make_step(fv_context *given, fv_layer *network, const fv_fit_options *options);

/* Fills in a new run, or the one that the options resume. `items` is the data set's size. */
fv_status fv_run_begin(fv_run_state *run, fv_step *step, const fv_fit_options *options,
                       int64_t items);

/* Joint: checks that all ranks are at the same point of the same run, and shares the step. */
fv_status fv_run_share(const fv_run_state *run, fv_step *step, const fv_fit_options *options,
                       int64_t items);

/* On rank 0 alone. */
fv_status fv_run_save(const fv_run_state *run, fv_step *step, const fv_fit_options *options,
                      int64_t items, const char *path);

#endif
