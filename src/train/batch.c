#include "train/batch.h"

#include "core/floats.h"
#include "core/ops.h"
#include "layers/loss.h"
#include "layers/tree.h"

int64_t fv_batches_count(const fv_batches *batches) {
    int64_t items = fv_data_size(batches->data);
    if (items <= 0) return items;
    return batches->drops_last ? items / batches->size : (items - 1) / batches->size + 1;
}

static int count_present(fv_tensor *const *batch, int count) {
    int present = 0;
    for (int i = 0; i < count; i++) present += batch[i] != NULL;
    return present;
}

static fv_status ask_callback(const fv_batches *batches, int64_t index, fv_tensor **batch) {
    const fv_data *data = batches->data;
    fv_status status = FV_CALL_USER(data->next(data->user, batches->epoch, index, batch));
    if (status != FV_OK)
        return status == fv_error_code() ? fv_fail_within("the data's callback")
                                         : fv_fail(status, "the data's callback failed");
    int present = count_present(batch, data->count);
    if (present == 0 || present == data->count) return FV_OK;
    fv_fail_null("fv_batch_callback", "batch[i]");
    return fv_fail_within("the data's callback gave %d of %d tensors", present, data->count);
}

/* An error from before the call must not pass for the callback's. */
static fv_status ask_callback_afresh(const fv_batches *batches, int64_t index, fv_tensor **batch) {
    fv_saved_error earlier = fv_error_save();
    fv_error_clear();
    FV_TRY(ask_callback(batches, index, batch));
    fv_error_restore(&earlier);
    return FV_OK;
}

/* This rank's part of a batch; a callback makes that itself. */
static fv_share share_of_batch(const fv_batches *batches, int64_t index) {
    if (batches->data->next)
        return (fv_share){.first = batches->cluster ? batches->cluster->rank * batches->size : 0};
    if (index >= fv_batches_count(batches)) return (fv_share){0};
    int64_t left = fv_data_size(batches->data) - index * batches->size;
    return fv_share_of(batches->cluster, FV_MIN(batches->size, left));
}

static fv_share items_of_batch(const fv_batches *batches, int64_t index) {
    fv_share share = share_of_batch(batches, index);
    return share.count ? (fv_share){index * batches->size + share.first, share.count} : share;
}

/* Leaves the batch all NULL at the end of the epoch. */
static fv_status read_batch(const fv_batches *batches, int64_t index, fv_tensor **batch) {
    if (batches->data->next) return ask_callback_afresh(batches, index, batch);
    fv_share items = items_of_batch(batches, index);
    int64_t first = items.first, count = items.count;
    if (count == 0) return FV_OK;
    if (batches->ahead && batches->data->source)
        return fv_read_ahead_rows(batches->ahead, batches->ctx, batches->data, batches->order,
                                  items, items_of_batch(batches, index + 1), batch);
    if (batches->feeder)
        return fv_feeder_rows(batches->feeder, batches->ctx, batches->data, batches->order,
                              batches->epoch, first, count, batch);
    return fv_data_rows(batches->ctx, batches->data, batches->order, first, count, batch);
}

static fv_status augment(const fv_batches *batches, int64_t index, fv_tensor **images) {
    fv_tensor *changed = fv_augmented(batches->ctx, &batches->augmentation, *images, batches->epoch,
                                      index, share_of_batch(batches, index).first);
    FV_NEED(changed);
    fv_replace(images, changed);
    return FV_OK;
}

fv_status fv_batches_use(const fv_batches *batches, int64_t index, fv_batch_user use, void *state,
                         bool *has_ended) {
    fv_tensor *batch[FV_MAX_DATA_TENSORS] = {0};
    fv_status status = read_batch(batches, index, batch);
    bool goes_on = batches->data->next ? batch[0] != NULL : index < fv_batches_count(batches);
    if (batches->data->next)
        status = fv_cluster_meet(batches->cluster, status,
                                 (fv_agenda){.title = "asking a callback for data"}, &goes_on);
    if (status == FV_OK && batches->data->next && !goes_on && index == 0)
        status = fv_fail(FV_ERROR_ARGUMENT, "the data's callback ended the epoch before any batch");
    *has_ended = !goes_on;
    if (status == FV_OK && batch[0] && fv_augments(&batches->augmentation))
        status = augment(batches, index, batch);
    if (status == FV_OK && batch[0] && batches->feeder)
        status = fv_feeder_send(batches->feeder, batches->ctx, batch, batches->data->count);
    if (status == FV_OK && batch[0]) status = use(state, batch, batches->data->count);
    fv_unref_all(batch, batches->data->count);
    return status;
}

fv_status fv_batches_infer(const fv_batches *batches, fv_batch_user use, void *state) {
    FV_SCOPED_READ_AHEAD fv_read_ahead ahead = {0};
    fv_batches all = *batches;
    all.ahead = &ahead;
    fv_modes callers_modes = fv_context_enter_inference(all.ctx);
    fv_status status = FV_OK;
    bool has_ended = false;
    for (int64_t index = 0; status == FV_OK && !has_ended; index++)
        status = fv_batches_use(&all, index, use, state, &has_ended);
    all.ctx->modes->training = callers_modes.training;
    all.ctx->modes->gradients = callers_modes.gradients;
    return status;
}

/* A lone layer with optional inputs gets all that it can take. */
static int input_count(const fv_layer *network, int count) {
    const fv_layer_class *class = network->class;
    int most = network->network        ? network->network->input_count
               : class->max_inputs < 0 ? count
                                       : FV_MAX(FV_MAX(class->max_inputs, class->min_inputs), 1);
    return FV_MIN(most, count - 1);
}

fv_targets fv_targets_of(const fv_layer *network, fv_tensor *const *batch, int count) {
    int inputs = input_count(network, count);
    return (fv_targets){batch + inputs, count - inputs};
}

fv_status fv_batch_check(const fv_layer *network, fv_tensor *const *batch, int count) {
    if (count < 2 || count > FV_MAX_DATA_TENSORS)
        return fv_fail(FV_ERROR_ARGUMENT,
                       "a batch has 2 to %d tensors, the inputs and then the target; got %d",
                       FV_MAX_DATA_TENSORS, count);
    for (int i = 0; i < count; i++) FV_NEED(FV_IS(batch[i], TENSOR));
    const fv_tensor *target = batch[input_count(network, count)];
    if (fv_count(target) > 0) return FV_OK;
    return fv_fail(FV_ERROR_SHAPE, "the batch is empty: its target has shape %s",
                   FV_SHOW(target->shape));
}

fv_result *fv_batch_output(fv_context *ctx, fv_layer *network, fv_tensor *const *batch, int count) {
    fv_result *inputs[FV_MAX_DATA_TENSORS];
    int taken = input_count(network, count);
    for (int i = 0; i < taken; i++) inputs[i] = fv_constant(batch[i]);
    return fv_eval_take(ctx, network, inputs, taken);
}

fv_result *fv_batch_loss(fv_context *ctx, fv_layer *loss, fv_result *output, fv_targets targets) {
    if (!output) return NULL;
    fv_result *inputs[FV_MAX_DATA_TENSORS] = {output};
    for (int i = 0; i < targets.count; i++) inputs[1 + i] = fv_constant(targets.tensors[i]);
    fv_result *value = fv_eval_take(ctx, loss, inputs, 1 + targets.count);
    if (!value) fv_fail_within("the loss");
    return value;
}

fv_status fv_loss_check(const fv_result *loss) {
    if (fv_count(loss->tensor) == 1) return FV_OK;
    return fv_fail(FV_ERROR_SHAPE,
                   "the loss must be one number, got shape %s: use reduction=mean or sum",
                   FV_SHOW(loss->tensor->shape));
}

bool fv_loss_is_sum(const fv_layer *loss) {
    const fv_option *reduction = fv_option_find(loss->class->options, "reduction");
    return reduction &&
           strcmp(fv_option_text(reduction, loss->settings->values, false).text, "sum") == 0;
}

/* What a batch's loss weighs: a new tensor if the device has worked that out, and else a number. */
static fv_status find_weight(const fv_layer *loss, const fv_result *value, const fv_tensor *target,
                             fv_tensor **tensor, double *number) {
    bool is_by_items = fv_loss_is_sum(loss) && target->shape.rank > 0;
    *number = (double)(is_by_items ? target->shape.dims[0] : fv_count(target));
    if (fv_is_mean_over_labels(loss, target)) FV_NEED(*tensor = fv_divisor_of_mean(value->tensor));
    return FV_OK;
}

fv_tensor *fv_loss_divisor(fv_context *ctx, const fv_layer *loss, const fv_result *mean,
                           fv_targets targets) {
    FV_SCOPED fv_tensor *divisor = NULL;
    double number;
    if (find_weight(loss, mean, targets.tensors[0], &divisor, &number) != FV_OK) return NULL;
    return divisor ? fv_converted(ctx, divisor, FV_F64)
                   : fv_filled(ctx, FV_F64, (fv_shape){0}, number);
}

/* A mean over no labels is NaN, which must not spread. */
fv_status fv_loss_add(fv_context *ctx, fv_tensor *totals, const fv_layer *loss,
                      const fv_result *value, fv_targets targets) {
    FV_SCOPED fv_tensor *sum = fv_tensor_narrow(totals, 0, FV_LOSS_SUM, 1);
    FV_SCOPED fv_tensor *weights = fv_tensor_narrow(totals, 0, FV_LOSS_WEIGHT, 1);
    FV_SCOPED fv_tensor *scalar = fv_tensor_reshaped(value->tensor, (fv_shape){0}), *weight = NULL;
    FV_NEED(sum && weights && scalar);
    double number;
    FV_TRY(find_weight(loss, value, targets.tensors[0], &weight, &number));
    FV_TRY(FV_MAP(ctx, sum,
                  fv_loss_is_sum(loss) ? "sum + loss" : "sum + where(w == 0, 0, w * loss)",
                  {"sum", .tensor = sum}, {"loss", .tensor = scalar},
                  {"w", .tensor = weight, .number = number}));
    return FV_MAP(ctx, weights, "sum + w", {"sum", .tensor = weights},
                  {"w", .tensor = weight, .number = number});
}
