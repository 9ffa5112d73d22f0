/* The inside of a step: step.c does its work, and capture.c records and replays that. */
#ifndef FV_TRAIN_STEP_H
#define FV_TRAIN_STEP_H

#include "train/batch.h"
#include "train/pending.h"

#include <fovea/train.h>

enum { FV_CAPTURE_LIMIT = 4 };

/* What a call queues. A batch alone adds to the pending gradient, and an update alone applies that;
 * the two together need none. */
typedef enum fv_work { FV_WORK_BATCH = 1, FV_WORK_UPDATE = 2, FV_WORK_BOTH = 3 } fv_work;

/* After the totals of the loss, a step counts its updates for as long as those are finite. */
enum { FV_SOUND_STEPS = FV_LOSS_TOTALS, FV_STEP_TOTALS };

typedef struct fv_capture fv_capture;
typedef struct fv_exchange fv_exchange;

struct fv_step {
    fv_object object;
    fv_context *ctx;
    fv_layer *network, *loss;
    fv_optimizer *optimizer;
    fv_deltas *deltas;      /* empty between steps */
    fv_tensor *loss_totals; /* on the device */
    int64_t faults;         /* that the context had reported when the totals began */
    fv_pending pending;
    fv_exchange *exchange; /* if ranks share it; `pending` then holds no tensors */
    uint64_t replacements; /* the network's count when the step was made */
    bool is_capturable;
    fv_capture *captures[FV_CAPTURE_LIMIT]; /* the last used first, then NULLs */
    fv_storage *arena;                      /* that their tapes share */
};

/* fv_step_new without its checks. With an optimizer that searches, it may only accumulate. */
fv_step *fv_step_make(fv_context *ctx, fv_layer *network, fv_layer *loss, fv_optimizer *optimizer);

/* If so, all batches of a kind give gradients to the same weights. */
static inline bool fv_step_replays(const fv_step *step) {
    return step->is_capturable && step->ctx->device->class->begin_recording &&
           !step->ctx->modes->find_nan;
}

/* Queues the work, one primitive after another. */
fv_status fv_step_run_eagerly(fv_step *step, fv_work work, fv_tensor *const *batch, int count);

/* The same work, fused; and from the second batch of a kind on, as one replay. */
fv_status fv_step_run_captured(fv_step *step, fv_work work, fv_tensor *const *batch, int count);

void fv_step_drop_captures(fv_step *step);

/* Changes whenever a batch is added to those that wait for an update. */
uint64_t fv_step_sums_version(const fv_step *step);

/* As fv_step_loss, but gives the FV_STEP_TOTALS numbers. */
fv_status fv_step_collect_loss(fv_step *step, double *totals);

#endif
