#include "check/jitter.h"

#include "check/pass.h"
#include "core/call.h"
#include "layers/build.h"

void fv_shake(fv_jitter *j, fv_tensor *tensor) {
    if (tensor->dtype != FV_F64 || tensor->storage->lent) return;
    double *numbers = fv_numbers(tensor);
    for (int64_t i = 0, span = fv_count(tensor) ? fv_tensor_span(tensor) : 0; i < span; i++) {
        if (numbers[i] == 0) continue; /* no rounding moves it */
        double reach = j->size * fmax(fabs(numbers[i]), j->smallest);
        numbers[i] += reach * fv_trial_noise(j->trial, j->draw, i);
        j->largest = fmax(j->largest, fabs(numbers[i]));
    }
    j->draw++;
}

static fv_status hand_on(fv_call *call) {
    FV_NEED(fv_call_set_output(call, fv_ref(fv_call_input(call, 0))));
    return FV_OK;
}

static fv_status hand_back_shaken(fv_call *call) {
    fv_tensor *gradient = fv_snapshot(call->ctx, fv_call_gradient(call));
    FV_NEED(fv_call_give_input_gradient(call, 0, gradient));
    fv_shake(*(fv_jitter *const *)fv_call_settings(call), gradient);
    return FV_OK;
}

/* The identity, but it shakes its gradient. Terms that cancel, as those of a bias before a batch
 * norm do, would cancel under any jitter of the forward pass; once they are rounded they do not. */
static const fv_layer_class shaker_class = {.size = sizeof(fv_layer_class),
                                            .type = "shaker",
                                            .settings_size = sizeof(fv_jitter *),
                                            .min_inputs = 1,
                                            .max_inputs = 1,
                                            .flags = FV_LAYER_ON_DEVICE,
                                            .eval = hand_on,
                                            .accumulate = hand_back_shaken};

/* The output is shaken where it lies, so that a backward pass which kept it sees the shaken values,
 * as it would see rounded ones. */
static fv_result *eval_one(fv_jitter *j, fv_context *ctx, fv_layer *layer, fv_result *const *inputs,
                           int count) {
    FV_SCOPED fv_layer *shaker = fv_layer_with(&shaker_class, NULL, "precision=f64");
    FV_SCOPED_MEMORY fv_result **passed = fv_alloc((size_t)count * sizeof(fv_result *));
    if (!shaker || !passed) return NULL;
    memcpy(shaker->settings->values, &j, sizeof j);
    for (int i = 0; i < count; i++)
        passed[i] =
            fv_result_alive(inputs[i]) ? fv_eval(ctx, shaker, inputs + i, 1) : fv_ref(inputs[i]);
    fv_result *output = fv_eval_take(ctx, layer, passed, count);
    if (output) fv_shake(j, fv_result_tensor(output));
    return output;
}

static fv_result *eval_entry(void *user, fv_context *ctx, const fv_graph *network, int position,
                             fv_result *const *inputs) {
    const fv_entry *entry = &network->entries[position];
    return fv_eval_shaken(user, ctx, entry->layer, inputs, entry->source_count);
}

fv_result *fv_eval_shaken(void *user, fv_context *ctx, fv_layer *layer, fv_result *const *inputs,
                          int count) {
    if (!layer->network) return eval_one(user, ctx, layer, inputs, count);
    return fv_eval_entries(eval_entry, user, ctx, layer->network, inputs);
}
