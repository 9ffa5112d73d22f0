#include "train/full_batch.h"

static fv_status accumulate(void *step, fv_tensor *const *batch, int count) {
    return fv_step_accumulate(step, batch, count);
}

/* A summed loss stays a sum, as its gradient does. */
static fv_status take_loss(const fv_step *step, fv_tensor *loss) {
    FV_SCOPED fv_tensor *sum = fv_tensor_item(step->loss_totals, FV_LOSS_SUM);
    FV_SCOPED fv_tensor *weight = fv_tensor_item(step->loss_totals, FV_LOSS_WEIGHT);
    FV_NEED(sum && weight);
    FV_TRY(FV_MAP(step->ctx, loss, fv_loss_is_sum(step->loss) ? "sum" : "sum / weight",
                  {"sum", .tensor = sum}, {"weight", .tensor = weight}));
    return fv_fill(step->ctx, step->loss_totals, 0);
}

static fv_status evaluate(void *state, fv_tensor *loss, fv_tensor **gradients) {
    const fv_full_batch *full = state;
    fv_step *step = full->step;
    fv_pending_drop(&step->pending);
    *full->position = 0;
    for (bool has_ended = false; !has_ended; ++*full->position)
        FV_TRY(fv_batches_use(full->batches, *full->position, accumulate, step, &has_ended));
    *full->position = 0;
    for (int i = 0; i < step->pending.count; i++) gradients[i] = fv_ref(step->pending.gradients[i]);
    return take_loss(step, loss);
}

fv_function fv_full_batch_function(fv_full_batch *full) {
    return (fv_function){evaluate, full, full->step->network};
}
