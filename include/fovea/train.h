/* Training: one compiled step for a loop of your own, or the whole loop. */
#ifndef FOVEA_TRAIN_H
#define FOVEA_TRAIN_H

#include <fovea/data.h>
#include <fovea/optimizer.h>

#include <stdio.h>

FV_BEGIN_C

/* Returns a new step: forward, loss, backward and update, in training mode. It moves the network
 * to the context's device. On a GPU, shapes that repeat are recorded and replayed as one graph.
 * No argument may be NULL. */
FV_API fv_step *fv_step_new(fv_context *ctx, fv_layer *network, fv_layer *loss,
                            fv_optimizer *optimizer);

/* Queues one step on the network's inputs followed by the target. The loss must be one number. */
FV_API fv_status fv_step_run(fv_step *step, fv_tensor *const *batch, int count);

/* Waits, and gives the mean loss for each item over the steps since the last call; NaN if there
 * were none. On a GPU this is where a bad label is reported: no step from that one on has changed
 * the weights. */
FV_API fv_status fv_step_loss(fv_step *step, double *loss);

typedef struct fv_fit_report {
    size_t size;        /* of this struct, as the library knows it */
    int64_t epoch;      /* from 0 */
    int64_t step;       /* steps finished in this epoch */
    int64_t step_count; /* steps in an epoch; -1 for a callback's data */
    bool epoch_finished;
    double loss;    /* the mean over this epoch so far */
    double seconds; /* since fv_fit began */
} fv_fit_report;

typedef struct fv_fit_options {
    size_t size;             /* set by fv_fit_defaults, like the defaults in brackets */
    int64_t epochs;          /* (1) */
    int64_t batch;           /* (32) the last batch may be short */
    bool shuffle;            /* (true) anew each epoch, from the context's seed */
    fv_layer *loss;          /* (cross-entropy; in f64 for an f64 network) */
    fv_optimizer *optimizer; /* (AdamW) for both, NULL passes the last error on */
    FILE *progress;          /* (NULL: silence) gets a bar if it is a terminal, else lines */
    int64_t report_every;    /* (0: only at each epoch's end) steps between calls of on_report */
    bool (*on_report)(const fv_fit_report *report, void *user); /* (NULL) false stops training */
    void *user;
} fv_fit_options;

/* Sets the defaults: `fv_fit_defaults(&options, sizeof options)`. */
FV_API void fv_fit_defaults(fv_fit_options *options, size_t size);

/* Trains the network. `options` may be NULL; a NULL context trains where the weights are. Being
 * stopped by on_report is a success. After a failure the weights are those of the last good step.
 */
FV_API fv_status fv_fit(fv_context *ctx, fv_layer *network, fv_data *data,
                        const fv_fit_options *options);

FV_END_C

#endif
