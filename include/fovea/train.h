/* Training: one compiled step for a loop of your own, or the whole loop; scores; checkpoints. */
#ifndef FOVEA_TRAIN_H
#define FOVEA_TRAIN_H

#include <fovea/data.h>
#include <fovea/optimizer.h>

#include <stdio.h>

FV_BEGIN_C

/* Returns a new step: forward, loss, backward and update, in training mode. It moves the network
 * to the context's device. On a GPU, shapes that repeat are recorded and replayed as one graph.
 * No argument may be NULL. Fails with FV_ERROR_OPTION for lbfgs and qqn. */
FV_API fv_step *fv_step_new(fv_context *ctx, fv_layer *network, fv_layer *loss,
                            fv_optimizer *optimizer);

/* Queues one step. The batch is the network's inputs, then the target and any further inputs of
 * the loss, which must be one number. */
FV_API fv_status fv_step_run(fv_step *step, fv_tensor *const *batch, int count);

/* The same without the update. The next fv_step_update or fv_step_run applies the gradient that all
 * these batches would have as one. */
FV_API fv_status fv_step_accumulate(fv_step *step, fv_tensor *const *batch, int count);

/* Queues the update for the accumulated batches, if there are any. */
FV_API fv_status fv_step_update(fv_step *step);

/* Waits, and gives the mean loss that the batches since the last call would have as one; NaN if
 * there were none. On a GPU this is where a bad label is reported: no step from that one on has
 * changed the weights. */
FV_API fv_status fv_step_loss(fv_step *step, double *loss);

/* Runs inference over a data set, `batch` items at a time and whatever the context's modes. Gives
 * the mean loss, and the share of integer labels whose logit is the largest; with bce_with_logits,
 * of targets on the logit's side; else NaN. Either may be NULL, and without `mean_loss` so may
 * `loss`. A NULL context scores where the weights are. */
FV_API fv_status fv_score(fv_context *ctx, fv_layer *network, fv_layer *loss, fv_data *data,
                          int64_t batch, double *mean_loss, double *accuracy);

/* Runs inference likewise, and returns a new text of CSV with a row for each item. As the model's
 * meta says, that has the likeliest class and its probability, or a number in the target's own
 * units, or else the outputs. Text that a spreadsheet would run as a formula gets an apostrophe.
 *
 *   batch          items at a time (64)
 *   probabilities  adds a column for each class (false)
 *   delimiter      comma, semicolon, tab or bar (comma)
 *   decimal        point or comma (point) */
FV_API fv_buffer *fv_predict_csv(fv_context *ctx, fv_layer *model, fv_data *data,
                                 const char *options);

/* Saves the network as a .safetensors model that also holds the optimizer's options and state and,
 * unless `ctx` is NULL, its random state. Fails with FV_ERROR_NOT_FINITE if a trainable weight or a
 * running statistic is not finite; a failed save leaves the old file. */
FV_API fv_status fv_checkpoint_save(fv_context *ctx, fv_layer *network, fv_optimizer *optimizer,
                                    const char *path);

/* Restores all that, from such a file or one of fv_fit's. Fails with FV_ERROR_FORMAT if it is
 * damaged, FV_ERROR_SHAPE for other weights, and FV_ERROR_OPTION for another type of optimizer; on
 * failure nothing changes. */
FV_API fv_status fv_checkpoint_load(fv_context *ctx, fv_layer *network, fv_optimizer *optimizer,
                                    const char *path);

typedef struct fv_fit_report {
    size_t size;        /* of this struct, as the library knows it */
    int64_t epoch;      /* from 0 */
    int64_t step;       /* steps finished in this epoch */
    int64_t step_count; /* steps in an epoch; -1 for a callback's data */
    bool epoch_finished;
    double loss;           /* the mean over this epoch so far */
    double seconds;        /* since fv_fit began */
    double lr;             /* of the next step, as the schedule makes it; NaN in a search */
    int64_t skipped_steps; /* of all the optimizer's, for an overflow under loss scaling */
    double validation_loss, validation_accuracy; /* at an epoch's end, as from fv_score; else NaN */
    int64_t best_epoch;                          /* by validation so far; -1 if there is none */
} fv_fit_report;

/* The defaults of `loss`, `optimizer` and `cluster` are placeholders and not NULL. Only fv_fit and
 * fv_unref accept them. */
typedef struct fv_fit_options {
    size_t size;             /* set by fv_fit_defaults, like the defaults in brackets */
    int64_t epochs;          /* (1) */
    int64_t batch;           /* (32) the last batch may be short */
    bool shuffle;            /* (true) anew each epoch, from the context's seed */
    bool drop_last;          /* (false) leaves out a last batch that is short */
    fv_layer *loss;          /* (cross-entropy; in f64 for an f64 network) */
    fv_optimizer *optimizer; /* (AdamW) for both, NULL passes the last error on */
    FILE *progress;          /* (NULL: silence) gets a bar if it is a terminal, else lines */
    int64_t report_every;    /* (0: only at each epoch's end) steps between calls of on_report */
    bool (*on_report)(const fv_fit_report *report, void *user); /* (NULL) false stops training */
    void *user;
    int64_t accumulate; /* (1) batches in a step; an epoch's last step may have fewer */

    fv_data *validation; /* (NULL) scored at the end of each epoch */
    /* (0: off) stops after so many epochs without a better validation score, and leaves the network
     * with the weights of the best */
    int64_t patience;
    double min_delta;      /* (0) a better score is so by more than this */
    bool best_by_accuracy; /* (false: by the loss) */

    const char *checkpoint;   /* (NULL) a .safetensors file to keep the run in; also at its end */
    int64_t checkpoint_every; /* (0: at each epoch's end) steps between checkpoints */
    const char *resume;       /* (NULL) a checkpoint of the same run, to go on from */

    /* (NULL) random changes to the first input, [N, C, H, W], of each training batch, as in
     * "flip=horizontal, crop_padding=4" */
    const char *augment;

    /* (none) the ranks that all make this call, with the same data and options. Each trains on its
     * share of every batch, and rank 0 alone shows progress and writes checkpoints. A callback
     * gives its own rank's share. As for `loss`, NULL passes the last error on */
    fv_cluster *cluster;

    /* (NULL) asked after each step, with `user`, and without a wait for the device. On true, fv_fit
     * writes a checkpoint and fails with FV_ERROR_INTERRUPTED */
    bool (*is_interrupted)(void *user);
    const char *interrupt_checkpoint; /* (NULL: `checkpoint`, if there is one) the file for that */
} fv_fit_options;

/* Sets the defaults: `fv_fit_defaults(&options, sizeof options)`. */
FV_API void fv_fit_defaults(fv_fit_options *options, size_t size);

/* Trains the network. `options` may be NULL; a NULL context trains where the weights are. Being
 * stopped early is a success. A loss that is not finite ends it with FV_ERROR_NOT_FINITE, and has
 * spoilt the weights; after any other failure they are those of the last good step. With lbfgs or
 * qqn a step is an iteration on all the data, and an epoch is `max_iter` steps, or 20. */
FV_API fv_status fv_fit(fv_context *ctx, fv_layer *network, fv_data *data,
                        const fv_fit_options *options);

FV_END_C

#endif
