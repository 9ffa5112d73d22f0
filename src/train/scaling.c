/* Loss scaling. The backward pass starts from a large number in place of 1, so that small gradients
 * survive f16 on the way, and what reaches the f32 weights is divided by it again. The update finds
 * an overflow and adapts the scale. */
#include "train/optimizer.h"

#include "core/deltas.h"
#include "train/batch.h"

static fv_status note_f16(fv_layer *layer, const fv_path *path, void *found) {
    (void)path;
    *(bool *)found |= !layer->network && layer->common.precision == FV_PRECISION_F16;
    return FV_OK;
}

bool fv_optimizer_scales(const fv_optimizer *optimizer, const fv_layer *layer) {
    if (optimizer->settings.loss_scaling != FV_SCALING_AUTO)
        return optimizer->settings.loss_scaling == FV_SCALING_ON;
    bool has_f16 = false;
    if (layer) fv_walk(layer, note_f16, &has_f16);
    return has_f16;
}

fv_tensor *fv_loss_scale(fv_optimizer *optimizer, fv_context *ctx, fv_dtype dtype) {
    /* The update would move it too, but passes may be recorded before that. */
    if (fv_device_of_values(optimizer->parameters) == ctx->device &&
        fv_keep_on(ctx, &optimizer->tally, fv_spec_of(optimizer->tally), fv_row_major(), 0,
                   &optimizer->revision) != FV_OK)
        return NULL;
    FV_SCOPED fv_tensor *element = fv_tensor_item(optimizer->tally, FV_TALLY_LOSS_SCALE);
    return fv_converted(ctx, element, dtype);
}

fv_status fv_accumulate_scaled(fv_optimizer *optimizer, fv_result *loss, fv_deltas *deltas) {
    if (!loss->node || loss->node->spent)
        return fv_accumulate(loss, deltas, NULL); /* it explains */
    FV_SCOPED fv_context *ctx = fv_context_for(loss->node->ctx, fv_device_of(loss->tensor));
    FV_SCOPED fv_deltas *scaled = fv_deltas_new();
    FV_NEED(ctx && scaled);
    FV_SCOPED fv_tensor *divisor = fv_loss_scale(optimizer, ctx, loss->tensor->dtype);
    FV_SCOPED fv_tensor *factor = fv_tensor_reshaped(divisor, loss->tensor->shape);
    FV_NEED(factor);
    scaled->is_scaled = true;
    FV_TRY(fv_accumulate(loss, scaled, factor));
    fv_status status = fv_deltas_add_divided(deltas, ctx, scaled, divisor);
    deltas->is_scaled = true;
    deltas->incomplete |= status != FV_OK;
    return status;
}

fv_status fv_optimizer_accumulate(fv_optimizer *optimizer, fv_result *loss, fv_deltas *deltas) {
    FV_NEED(FV_IS(optimizer, OPTIMIZER) && FV_IS(loss, RESULT) && FV_IS(deltas, DELTAS));
    FV_TRY(fv_loss_check(loss));
    return fv_optimizer_scales(optimizer, optimizer->layer)
               ? fv_accumulate_scaled(optimizer, loss, deltas)
               : fv_accumulate(loss, deltas, NULL);
}
