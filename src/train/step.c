#include "train/step.h"

#include "core/deltas.h"
#include "core/floats.h"
#include "core/recording.h"
#include "layers/tree.h"
#include "train/exchange.h"

static void destroy(void *self) {
    fv_step *step = self;
    fv_step_drop_captures(step);
    fv_exchange_free(step->exchange);
    fv_pending_free(&step->pending);
    fv_unref(step->loss_totals);
    fv_unref(step->deltas);
    fv_unref(step->optimizer);
    fv_unref(step->loss);
    fv_unref(step->network);
    fv_unref(step->ctx);
}

fv_step *fv_step_make(fv_context *ctx, fv_layer *network, fv_layer *loss, fv_optimizer *optimizer) {
    FV_SCOPED fv_step *step = fv_object_new(FV_TYPE_STEP, sizeof *step, destroy);
    if (!step) return NULL;
    step->ctx = fv_ref(ctx);
    step->network = fv_ref(network);
    step->loss = fv_ref(loss);
    step->optimizer = fv_ref(optimizer);
    step->replacements = fv_replacement_count(network);
    step->is_capturable = fv_is_capturable(network) && fv_is_capturable(loss);
    step->faults = fv_reported_faults(ctx);
    step->deltas = fv_deltas_new();
    step->loss_totals = fv_filled(ctx, FV_F64, FV_SHAPE(FV_STEP_TOTALS), 0);
    if (!step->deltas || !step->loss_totals || fv_to(network, ctx) != FV_OK ||
        fv_to(loss, ctx) != FV_OK)
        return NULL;
    return fv_steal(&step);
}

fv_step *fv_step_new(fv_context *ctx, fv_layer *network, fv_layer *loss, fv_optimizer *optimizer) {
    if (!FV_IS(ctx, CONTEXT) || !FV_IS(network, LAYER) || !FV_IS(loss, LAYER) ||
        !FV_IS(optimizer, OPTIMIZER) || fv_optimizer_check_steps(optimizer) != FV_OK)
        return NULL;
    return fv_step_make(ctx, network, loss, optimizer);
}

static fv_status check_loss(const fv_result *loss) {
    FV_TRY(fv_loss_check(loss));
    if (!fv_result_alive(loss))
        return fv_fail(FV_ERROR_STATE,
                       "there is nothing to train: the network has no weights, or all are frozen");
    return FV_OK;
}

static fv_status check_gradients(const fv_step *step) {
    if (fv_optimizer_has_work(step->optimizer, step->deltas)) return FV_OK;
    return fv_fail(FV_ERROR_STATE, "there is nothing to train: %s",
                   step->deltas->gradients.count == 0
                       ? "the loss sends no gradient to the network's output"
                       : "the optimizer holds none of this network's trainable weights");
}

static bool is_scaled(const fv_step *step) {
    return fv_optimizer_scales(step->optimizer, step->network) ||
           fv_optimizer_scales(step->optimizer, step->loss);
}

/* `weight`, unless it is NULL, gets the batch's weight among others; none for a sum. */
static fv_status find_gradients(fv_step *step, fv_tensor *const *batch, int count,
                                fv_tensor **weight) {
    fv_targets targets = fv_targets_of(step->network, batch, count);
    fv_result *output = fv_batch_output(step->ctx, step->network, batch, count);
    FV_SCOPED fv_result *loss = fv_batch_loss(step->ctx, step->loss, output, targets);
    FV_NEED(loss);
    FV_TRY(check_loss(loss));
    if (weight && !fv_loss_is_sum(step->loss))
        FV_NEED(*weight = fv_loss_divisor(step->ctx, step->loss, loss, targets));
    if (step->exchange) {
        FV_TRY(fv_exchange_add(step, loss, targets, weight ? *weight : NULL, is_scaled(step)));
        return check_gradients(step);
    }
    FV_TRY(is_scaled(step) ? fv_accumulate_scaled(step->optimizer, loss, step->deltas)
                           : fv_accumulate(loss, step->deltas, NULL));
    FV_TRY(check_gradients(step));
    return fv_loss_add(step->ctx, step->loss_totals, step->loss, loss, targets);
}

/* The host then learns from one late read which step went wrong. */
static fv_status count_if_sound(const fv_step *step) {
    FV_SCOPED fv_tensor *sum = fv_tensor_item(step->loss_totals, FV_LOSS_SUM);
    FV_SCOPED fv_tensor *count = sum ? fv_tensor_item(step->loss_totals, FV_SOUND_STEPS) : NULL;
    return FV_MAP(step->ctx, count, "count + (0 * sum == 0)", {"count", .tensor = count},
                  {"sum", .tensor = sum});
}

static fv_status update_from_sums(fv_step *step) {
    if (step->exchange) FV_TRY(fv_exchange_add_loss(step));
    FV_TRY(count_if_sound(step));
    if (step->exchange) return fv_exchange_apply(step, is_scaled(step));
    return fv_optimizer_apply(step->optimizer, step->ctx, step->pending.gradients, is_scaled(step));
}

static fv_status do_work(fv_step *step, fv_work work, fv_tensor *const *batch, int count) {
    if (work == FV_WORK_UPDATE) return update_from_sums(step);
    FV_SCOPED fv_tensor *weight = NULL;
    FV_TRY(find_gradients(step, batch, count, work == FV_WORK_BATCH ? &weight : NULL));
    if (work == FV_WORK_BOTH) {
        FV_TRY(count_if_sound(step));
        return fv_optimizer_step(step->optimizer, step->deltas);
    }
    if (step->exchange) return FV_OK;
    return fv_pending_add(&step->pending, step->ctx, step->optimizer, step->deltas, weight);
}

fv_status fv_step_run_eagerly(fv_step *step, fv_work work, fv_tensor *const *batch, int count) {
    fv_modes *modes = step->ctx->modes, callers_modes = *modes;
    modes->training = true;
    modes->gradients = FV_GRADIENTS_ON;
    fv_status status = do_work(step, work, batch, count);
    *modes = callers_modes;
    fv_deltas_clear(step->deltas);
    return status;
}

uint64_t fv_step_sums_version(const fv_step *step) {
    if (!step->exchange) return fv_pending_version(&step->pending);
    return atomic_load(&step->exchange->buckets.vectors[0]->storage->version);
}

static fv_status restart_loss(fv_step *step) {
    FV_TRY(fv_fill(step->ctx, step->loss_totals, 0));
    step->faults = fv_reported_faults(step->ctx);
    return FV_OK;
}

/* A bad label has spoilt the sum and any pending gradient, whichever call reported it. Dropping
 * those lets training go on. */
static fv_status drop_spoilt(fv_step *step) {
    bool has_faulted = step->faults != fv_reported_faults(step->ctx);
    if (has_faulted || step->pending.is_torn) fv_pending_drop(&step->pending);
    return has_faulted ? restart_loss(step) : FV_OK;
}

static fv_status queue(fv_step *step, fv_work work, fv_tensor *const *batch, int count) {
    FV_TRY(fv_check_not_replaced(step->network, step->replacements, "step"));
    FV_TRY(fv_optimizer_check_current(step->optimizer));
    return fv_step_replays(step) ? fv_step_run_captured(step, work, batch, count)
                                 : fv_step_run_eagerly(step, work, batch, count);
}

static fv_status start_sums(fv_step *step) {
    if (step->exchange) return fv_exchange_start(step);
    /* The data may decide which weights are used, and the others must not be stepped. */
    for (int i = 0; !fv_step_replays(step) && i < step->pending.count; i++)
        fv_replace(&step->pending.gradients[i], NULL);
    return fv_pending_start(&step->pending, step->ctx, step->optimizer);
}

static fv_status accumulate(fv_step *step, fv_tensor *const *batch, int count) {
    if (step->pending.batches == 0) FV_TRY(start_sums(step));
    FV_TRY(queue(step, FV_WORK_BATCH, batch, count));
    step->pending.batches++;
    return FV_OK;
}

static fv_status update(fv_step *step) {
    if (step->pending.batches > 0) FV_TRY(queue(step, FV_WORK_UPDATE, NULL, 0));
    fv_pending_drop(&step->pending);
    return FV_OK;
}

/* `status` is of the checks so far, and `batch` may be NULL. A failure drops every rank's
 * batches. */
static fv_status run_jointly(fv_step *step, fv_status status, fv_tensor *const *batch, int count) {
    bool has_batch = batch || step->pending.batches > 0;
    status = fv_exchange_begin(step, status, &has_batch);
    if (status == FV_OK && has_batch) {
        status = fv_exchange_finish(step, batch ? queue(step, FV_WORK_BATCH, batch, count) : FV_OK);
        if (status == FV_OK)
            status = fv_exchange_confirm(step->exchange, queue(step, FV_WORK_UPDATE, NULL, 0));
    }
    fv_pending_drop(&step->pending);
    return status;
}

static fv_status admit(fv_step *step, fv_tensor *const *batch, int count, const char *function) {
    if (!batch) return fv_fail_null(function, "batch");
    FV_TRY(fv_batch_check(step->network, batch, count));
    return drop_spoilt(step);
}

fv_status fv_step_run(fv_step *step, fv_tensor *const *batch, int count) {
    FV_OWN_FLOATS();
    FV_NEED(FV_IS(step, STEP));
    fv_status status = admit(step, batch, count, __func__);
    if (step->exchange) return run_jointly(step, status, batch, count);
    FV_TRY(status);
    if (step->pending.batches == 0) return queue(step, FV_WORK_BOTH, batch, count);
    FV_TRY(accumulate(step, batch, count));
    return update(step);
}

fv_status fv_step_accumulate(fv_step *step, fv_tensor *const *batch, int count) {
    FV_OWN_FLOATS();
    FV_NEED(FV_IS(step, STEP));
    FV_TRY(admit(step, batch, count, __func__));
    return accumulate(step, batch, count);
}

fv_status fv_step_update(fv_step *step) {
    FV_OWN_FLOATS();
    FV_NEED(FV_IS(step, STEP));
    if (step->exchange) return run_jointly(step, drop_spoilt(step), NULL, 0);
    FV_TRY(drop_spoilt(step));
    return update(step);
}

fv_status fv_step_collect_loss(fv_step *step, double *totals) {
    FV_TRY(drop_spoilt(step));
    FV_TRY(fv_read(step->ctx, step->loss_totals, FV_F64, totals));
    return restart_loss(step);
}

fv_status fv_step_loss(fv_step *step, double *loss) {
    FV_OWN_FLOATS();
    FV_NEED(FV_IS(step, STEP) && FV_GIVEN(loss));
    double totals[FV_STEP_TOTALS] = {0};
    FV_TRY(fv_step_collect_loss(step, totals));
    *loss = fv_mean_loss(totals);
    return FV_OK;
}
