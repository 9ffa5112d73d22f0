#include "train/step.h"

#include "core/recording.h"
#include "core/result.h"
#include "layers/tree.h"

static void destroy(void *self) {
    fv_step *step = self;
    fv_step_drop_captures(step);
    fv_unref(step->loss_sum);
    fv_unref(step->deltas);
    fv_unref(step->optimizer);
    fv_unref(step->loss);
    fv_unref(step->network);
    fv_unref(step->ctx);
}

fv_step *fv_step_new(fv_context *ctx, fv_layer *network, fv_layer *loss, fv_optimizer *optimizer) {
    if (!FV_IS(ctx, CONTEXT) || !FV_IS(network, LAYER) || !FV_IS(loss, LAYER) ||
        !FV_IS(optimizer, OPTIMIZER))
        return NULL;
    FV_SCOPED fv_step *step = fv_object_new(FV_TYPE_STEP, sizeof *step, destroy);
    if (!step) return NULL;
    step->ctx = fv_ref(ctx);
    step->network = fv_ref(network);
    step->loss = fv_ref(loss);
    step->optimizer = fv_ref(optimizer);
    step->is_capturable = fv_is_capturable(network) && fv_is_capturable(loss);
    step->faults = fv_reported_faults(ctx);
    step->deltas = fv_deltas_new();
    step->loss_sum = fv_filled(ctx, FV_F64, (fv_shape){0}, 0);
    if (!step->deltas || !step->loss_sum || fv_to(network, ctx) != FV_OK ||
        fv_to(loss, ctx) != FV_OK)
        return NULL;
    return fv_steal(&step);
}

static fv_result *loss_of(const fv_step *step, fv_tensor *const *batch, int count) {
    fv_result *inputs[FV_MAX_DATA_TENSORS];
    for (int i = 0; i < count - 1; i++) inputs[i] = fv_constant(batch[i]);
    fv_result *output = fv_eval_take(step->ctx, step->network, inputs, count - 1);
    if (!output) return NULL;
    fv_result *loss =
        fv_eval_take(step->ctx, step->loss, FV_INPUTS(output, fv_constant(batch[count - 1])));
    if (!loss) fv_fail_within("the loss");
    return loss;
}

static fv_status check_loss(const fv_result *loss) {
    if (fv_count(loss->tensor) != 1)
        return fv_fail(FV_ERROR_SHAPE,
                       "the loss must be one number, got shape %s: use reduction=mean or sum",
                       FV_SHOW(loss->tensor->shape));
    if (!fv_result_alive(loss))
        return fv_fail(FV_ERROR_STATE,
                       "there is nothing to train: the network has no weights, or all are frozen");
    return FV_OK;
}

static bool sums_over_items(const fv_layer *loss) {
    const fv_option *reduction = fv_option_find(loss->class->options, "reduction");
    return reduction &&
           strcmp(fv_option_text(reduction, loss->settings->values, false).text, "sum") == 0;
}

static fv_status add_loss(fv_step *step, const fv_result *loss, int64_t items) {
    FV_SCOPED fv_tensor *scalar = fv_tensor_reshaped(loss->tensor, (fv_shape){0});
    FV_NEED(scalar);
    FV_TRY(FV_MAP(step->ctx, step->loss_sum, "sum + weight * loss",
                  {"sum", .tensor = step->loss_sum}, {"loss", .tensor = scalar},
                  {"weight", .number = sums_over_items(step->loss) ? 1 : (double)items}));
    if (!step->ctx->recording) step->items += items;
    return FV_OK;
}

static fv_status train_on(fv_step *step, fv_tensor *const *batch, int count) {
    FV_SCOPED fv_result *loss = loss_of(step, batch, count);
    FV_NEED(loss);
    FV_TRY(check_loss(loss));
    FV_TRY(fv_accumulate(loss, step->deltas, NULL));
    if (!fv_optimizer_has_work(step->optimizer, step->deltas))
        return fv_fail(FV_ERROR_STATE, "there is nothing to train: the optimizer holds none of "
                                       "this network's trainable weights");
    FV_TRY(add_loss(step, loss, fv_batch_items(batch, count)));
    return fv_optimizer_step(step->optimizer, step->deltas);
}

fv_status fv_step_run_eagerly(fv_step *step, fv_tensor *const *batch, int count) {
    fv_modes *modes = step->ctx->modes, callers_modes = *modes;
    modes->training = true;
    modes->gradients = FV_GRADIENTS_ON;
    fv_status status = train_on(step, batch, count);
    *modes = callers_modes;
    fv_deltas_clear(step->deltas);
    return status;
}

static fv_status restart_loss(fv_step *step) {
    FV_TRY(fv_fill(step->ctx, step->loss_sum, 0));
    step->items = 0;
    step->faults = fv_reported_faults(step->ctx);
    return FV_OK;
}

/* A bad label has spoilt the sum, whichever call reported it. Dropping that lets training go on. */
static fv_status drop_spoilt_loss(fv_step *step) {
    return step->faults == fv_reported_faults(step->ctx) ? FV_OK : restart_loss(step);
}

fv_status fv_step_run(fv_step *step, fv_tensor *const *batch, int count) {
    FV_NEED(FV_IS(step, STEP) && FV_GIVEN(batch));
    if (count < 2 || count > FV_MAX_DATA_TENSORS)
        return fv_fail(FV_ERROR_ARGUMENT,
                       "a batch has 2 to %d tensors, the inputs and then the target; got %d",
                       FV_MAX_DATA_TENSORS, count);
    for (int i = 0; i < count; i++) FV_NEED(FV_IS(batch[i], TENSOR));
    if (fv_count(batch[count - 1]) == 0)
        return fv_fail(FV_ERROR_SHAPE, "the batch is empty: its target has shape %s",
                       FV_SHOW(batch[count - 1]->shape));
    FV_TRY(drop_spoilt_loss(step));
    return step->is_capturable && fv_can_record(step->ctx)
               ? fv_step_run_captured(step, batch, count)
               : fv_step_run_eagerly(step, batch, count);
}

fv_status fv_step_collect_loss(fv_step *step, fv_loss_total *total) {
    FV_TRY(drop_spoilt_loss(step));
    fv_loss_total latest = {.items = step->items};
    FV_TRY(fv_read(step->ctx, step->loss_sum, FV_F64, &latest.sum));
    FV_TRY(restart_loss(step));
    *total = (fv_loss_total){total->sum + latest.sum, total->items + latest.items};
    return FV_OK;
}

fv_status fv_step_loss(fv_step *step, double *loss) {
    FV_NEED(FV_IS(step, STEP) && FV_GIVEN(loss));
    fv_loss_total total = {0};
    FV_TRY(fv_step_collect_loss(step, &total));
    *loss = fv_mean_loss(total);
    return FV_OK;
}
