/* The forward pass of one layer: from results, through its `eval`, to a result. */
#include "core/call.h"

#include "core/floats.h"
#include "core/nan_watch.h"
#include "core/profiler.h"
#include "core/recording.h"
#include "core/tape.h"

static fv_status take_inputs(fv_call *call, fv_result **inputs) {
    fv_node *node = call->node;
    bool records = fv_context_records_gradients(node->ctx);
    for (int i = 0; i < node->input_count; i++) {
        fv_edge *edge = &node->edges[i];
        fv_node *source = inputs[i]->node;
        edge->spec = fv_spec_of(inputs[i]->tensor);
        bool is_float = fv_dtype_is_float(edge->spec.dtype);
        edge->held.tensor =
            fv_call_present(call, inputs[i]->tensor, is_float ? call->dtype : edge->spec.dtype);
        FV_NEED(edge->held.tensor);
        if (records && source) {
            edge->target = fv_ref(source);
            node->depth = FV_MAX(node->depth, source->depth + 1);
            call->alive = true;
        }
        /* If this was the result's last reference, the layer now has the tensor to itself. */
        fv_replace(&inputs[i], NULL);
    }
    return FV_OK;
}

static fv_status take_weights(fv_call *call, const fv_declaration *declared) {
    fv_node *node = call->node;
    for (int i = 0; i < declared->count; i++) {
        fv_edge *edge = &node->edges[node->input_count + i];
        fv_parameter *parameter = declared->weights[i].parameter;
        bool is_wide =
            fv_parameter_is_state(parameter) || node->class->flags & FV_LAYER_WIDE_WEIGHTS;
        edge->spec = (fv_spec){parameter->dtype, parameter->shape};
        fv_dtype dtype = is_wide ? fv_dtype_widened(call->dtype) : call->dtype;
        edge->held.tensor = fv_call_present(call, fv_parameter_value(parameter, node->ctx),
                                            fv_holds_indices(parameter) ? FV_I32 : dtype);
        FV_NEED(edge->held.tensor);
        edge->held.kept = true;
        if (fv_context_records_gradients(node->ctx) && fv_parameter_trainable(parameter)) {
            edge->target = fv_ref(parameter);
            call->alive = true;
        }
    }
    return FV_OK;
}

/* A layer in training may have updated its state, perhaps in a converted copy. */
static fv_status store_state(fv_call *call, const fv_declaration *declared) {
    for (int i = 0; call->node->training && !call->node->frozen && i < declared->count; i++) {
        fv_parameter *parameter = declared->weights[i].parameter;
        if (!fv_parameter_is_state(parameter)) continue;
        fv_tensor *seen = call->node->edges[call->node->input_count + i].held.tensor;
        fv_tensor *value = fv_parameter_tensor(parameter);
        if (seen == value)
            fv_touch(call->ctx, value->storage, true);
        else
            FV_TRY(fv_copy(call->ctx, value, seen));
    }
    return FV_OK;
}

static void keep_or_drop(fv_held *held) {
    if (!held->kept) fv_replace(&held->tensor, NULL);
    if (held->tensor) held->version = atomic_load(&held->tensor->storage->version);
}

static fv_status find_output_spec(const fv_layer *layer, fv_result *const *inputs, int count,
                                  fv_spec *output) {
    FV_SCOPED_MEMORY fv_spec *specs = fv_alloc((size_t)count * sizeof *specs);
    FV_NEED(specs);
    for (int i = 0; i < count; i++) specs[i] = fv_spec_of(inputs[i]->tensor);
    return fv_layer_shape(layer, specs, count, output);
}

static fv_status run_eval(fv_call *call, const fv_layer *layer, fv_result **inputs) {
    fv_node *node = call->node;
    FV_TRY(fv_call_count_fallback(call));
    FV_TRY(find_output_spec(layer, inputs, node->input_count, &node->output_spec));
    FV_TRY(take_inputs(call, inputs));
    FV_TRY(take_weights(call, &layer->declared));
    FV_TRY(fv_watch_inputs(node, &layer->declared));
    FV_TRY(fv_call_outcome(call, FV_CALL_CLASS(node->class, eval(call))));
    if (!node->output.tensor)
        return fv_fail(FV_ERROR_STATE, "its `eval` never asked for the output");
    FV_TRY(fv_watch_output(node, node->output.tensor));
    return store_state(call, &layer->declared);
}

static fv_tensor *make_output(fv_call *call, const fv_layer *layer, fv_result **inputs) {
    fv_node *node = call->node;
    FV_SECTION(node->ctx, &node->site, FV_FORWARD);
    FV_CREDIT(node->ctx, &node->site, FV_FORWARD);
    if (run_eval(call, layer, inputs) != FV_OK) return NULL;
    fv_section_count_layer(section, node, false);
    return fv_converted(node->ctx, node->output.tensor, node->output_spec.dtype);
}

fv_result *fv_call_layer(fv_context *ctx, const fv_layer *layer, fv_buffer *path,
                         const fv_carry *carry, fv_result **inputs, int count) {
    FV_OWN_FLOATS();
    FV_SCOPED fv_node *node = fv_node_new(count + layer->declared.count);
    if (!node) return NULL;
    node->class = layer->class;
    node->settings = fv_ref(layer->settings);
    node->precision = layer->common.precision;
    node->frozen = layer->common.frozen;
    node->ctx = fv_ref(ctx);
    node->site = (fv_site){layer->class->type, fv_ref(path), layer};
    node->training = ctx->modes->training;
    node->input_count = count;

    fv_call call = fv_call_of(node, false);
    call.carry = carry;
    fv_tensor *output = make_output(&call, layer, inputs);
    if (!output) return NULL;
    for (int i = 0; i < node->edge_count; i++) keep_or_drop(&node->edges[i].held);
    for (int i = 0; i < FV_KEEP_SLOTS; i++) keep_or_drop(&node->extras[i]);
    keep_or_drop(&node->output);
    bool alive = call.alive && fv_dtype_is_float(node->output_spec.dtype);
    return fv_result_new(output, alive ? fv_steal(&node) : NULL);
}
