/* Evaluating any layer. References move from the caller to each value's last consumer, which is
 * what lets that consumer find a buffer that nobody else holds. */
#include "core/call.h"
#include "layers/shapes.h"

/* These two take the inputs, and leave NULLs in their place. */
static fv_result *run(fv_context *ctx, const fv_layer *layer, const fv_path *path,
                      fv_result **inputs, int count);

static fv_result *run_entries(fv_context *ctx, const fv_graph *network, const fv_path *path,
                              fv_result **values) {
    fv_result **arguments = values + network->names.count;
    for (int i = 0; i < network->input_count; i++)
        if (!network->is_read[i]) fv_replace(&values[i], NULL);
    for (int i = 0; i < network->entry_count; i++) {
        const fv_entry *entry = &network->entries[i];
        for (int j = 0; j < entry->source_count; j++) {
            fv_result **source = &values[entry->sources[j].value];
            arguments[j] = entry->sources[j].is_last_use ? fv_steal(source) : fv_ref(*source);
        }
        int value = network->input_count + i;
        values[value] = run(ctx, entry->layer, &(fv_path){path, fv_entry_name(network, i)},
                            arguments, entry->source_count);
        if (!values[value]) return NULL;
        if (!network->is_read[value]) fv_replace(&values[value], NULL);
    }
    return fv_steal(&values[network->output]);
}

static fv_result *run(fv_context *ctx, const fv_layer *layer, const fv_path *path,
                      fv_result **inputs, int count) {
    const fv_graph *network = layer->network;
    if (!network) {
        fv_result *result = fv_call_layer(ctx, layer, inputs, count);
        if (!result) fv_fail_in_layer(path, layer->class->type);
        return result;
    }
    FV_SCOPED_MEMORY fv_result **values =
        fv_alloc_zeros((size_t)(network->names.count + network->most_sources), sizeof(fv_result *));
    for (int i = 0; i < count; i++) {
        if (values) values[i] = fv_steal(&inputs[i]);
        fv_replace(&inputs[i], NULL);
    }
    fv_result *result = values ? run_entries(ctx, network, path, values) : NULL;
    fv_unref_all(values, network->names.count);
    return result;
}

static fv_status check_call(fv_context *ctx, fv_layer *layer, fv_result *const *inputs, int count) {
    FV_NEED((!ctx || fv_object_is(ctx, FV_TYPE_CONTEXT, "fv_eval", "ctx")) &&
            fv_object_is(layer, FV_TYPE_LAYER, "fv_eval", "layer"));
    if (count < 1 || !inputs)
        return fv_fail(FV_ERROR_ARGUMENT, "fv_eval: a layer needs at least one input");
    for (int i = 0; i < count; i++)
        FV_NEED(fv_object_is(inputs[i], FV_TYPE_RESULT, "fv_eval", "inputs"));
    FV_SCOPED_MEMORY fv_spec *specs = fv_alloc((size_t)count * sizeof *specs);
    FV_NEED(specs);
    for (int i = 0; i < count; i++) specs[i] = fv_spec_of(inputs[i]->tensor);
    fv_spec output;
    return fv_infer(layer, specs, count, &output, NULL);
}

static fv_context *context_or_temporary(fv_context *ctx, const fv_layer *layer,
                                        const fv_tensor *input) {
    if (ctx) return fv_ref(ctx);
    fv_device *device = fv_weights_device(layer);
    return fv_context_on(device ? device : fv_device_of(input));
}

static fv_result *evaluate(fv_context *given, fv_layer *layer, fv_result *const *inputs, int count,
                           bool takes) {
    FV_SCOPED fv_context *ctx = NULL;
    FV_SCOPED_MEMORY fv_result **own = NULL;
    if (check_call(given, layer, inputs, count) == FV_OK &&
        (ctx = context_or_temporary(given, layer, inputs[0]->tensor)))
        own = fv_alloc((size_t)count * sizeof(fv_result *));
    for (int i = 0; own && i < count; i++) own[i] = fv_ref(inputs[i]);
    if (takes) fv_unref_all(inputs, count);
    FV_SCOPED fv_result *result = own ? run(ctx, layer, NULL, own, count) : NULL;
    /* A temporary context is gone before anyone could read what its device met. */
    if (result && !given && fv_synchronize(ctx) != FV_OK) return NULL;
    /* A network may hand on an input, whose history must end here like any other. */
    if (result && result->node && !fv_context_records_gradients(ctx)) return fv_detach(result);
    return fv_steal(&result);
}

fv_result *fv_eval(fv_context *ctx, fv_layer *layer, fv_result *const *inputs, int count) {
    return evaluate(ctx, layer, inputs, count, false);
}

fv_result *fv_eval_take(fv_context *ctx, fv_layer *layer, fv_result *const *inputs, int count) {
    return evaluate(ctx, layer, inputs, count, true);
}

fv_status fv_predict(fv_context *ctx, fv_layer *layer, const float *input, fv_shape shape,
                     float *output, int64_t capacity) {
    FV_NEED((!ctx || FV_IS(ctx, CONTEXT)) && FV_IS(layer, LAYER));
    FV_SCOPED fv_result *x =
        fv_constant_take(fv_tensor_wrap(FV_F32, shape, NULL, input, NULL, NULL));
    FV_NEED(x);
    FV_SCOPED fv_context *worker = context_or_temporary(ctx, layer, x->tensor);
    FV_NEED(worker);
    fv_modes modes = *worker->modes;
    worker->modes->training = false;
    worker->modes->gradients = FV_GRADIENTS_OFF;
    FV_SCOPED fv_result *y = fv_eval(worker, layer, &x, 1);
    *worker->modes = modes;
    FV_NEED(y);
    FV_TRY(fv_check_capacity(y->tensor, capacity));
    return fv_read(worker, y->tensor, FV_F32, output);
}
