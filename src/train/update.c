/* An optimizer's step. All that can fail is done first; one primitive then changes every weight. */
#include "train/optimizer.h"

#include "core/deltas.h"

/* The arguments of FV_OP_UPDATE, as they are gathered. */
typedef struct update {
    fv_optimizer *optimizer;
    fv_context *ctx;     /* where the first weight is */
    bool is_scattered;   /* other weights are elsewhere */
    fv_tensor **inputs;  /* references */
    fv_tensor **outputs; /* borrowed */
    fv_parameter **parameters;
    int *indices;
    int count;
} update;

/* Lends the gradient of a parameter that is to be stepped; NULL for any other. */
static fv_tensor *gradient_to_apply(const fv_deltas *deltas, const fv_parameter *parameter) {
    bool is_stepped = fv_parameter_trainable(parameter) && fv_shape_count(parameter->shape) > 0;
    return is_stepped ? fv_deltas_parameter(deltas, parameter) : NULL;
}

static const fv_tensor *first_stepped(const fv_optimizer *optimizer, const fv_deltas *deltas) {
    for (int i = 0; i < optimizer->count; i++) {
        const fv_parameter *parameter = optimizer->trained[i].parameter;
        if (gradient_to_apply(deltas, parameter)) return fv_parameter_tensor(parameter);
    }
    return NULL;
}

bool fv_optimizer_has_work(const fv_optimizer *optimizer, const fv_deltas *deltas) {
    return first_stepped(optimizer, deltas) != NULL;
}

/* Puts a tensor that the optimizer keeps on the update's device, in this type and layout. It starts
 * as zeros. */
static fv_status conform(update *u, fv_tensor **kept, fv_spec spec, fv_layout layout) {
    FV_SCOPED fv_tensor *tensor = *kept
                                      ? fv_arranged(u->ctx, *kept, spec.dtype, layout)
                                      : fv_tensor_empty_in(u->ctx, spec.dtype, spec.shape, layout);
    FV_NEED(tensor);
    if (tensor == *kept) return FV_OK;
    if (u->ctx->recording)
        return fv_fail(FV_ERROR_STATE, "an optimizer's state cannot be set up in a recording");
    if (!*kept) FV_TRY(fv_fill(u->ctx, tensor, 0));
    fv_replace(kept, fv_steal(&tensor));
    u->optimizer->revision++;
    return FV_OK;
}

static fv_status gather_rule(update *u) {
    fv_optimizer *optimizer = u->optimizer;
    FV_TRY(conform(u, &optimizer->rule, (fv_spec){FV_F64, {1, {FV_RULE_COUNT}}}, fv_row_major()));
    FV_TRY(
        conform(u, &optimizer->steps, (fv_spec){FV_F64, {1, {optimizer->count}}}, fv_row_major()));
    u->inputs[FV_UPDATE_RULE] = fv_ref(optimizer->rule);
    u->outputs[0] = optimizer->steps;
    return fv_optimizer_send_rule(optimizer, u->ctx);
}

static fv_status restart_count(update *u, int index) {
    FV_SCOPED fv_tensor *count = fv_tensor_slice(u->optimizer->steps, 0, index, 1);
    return fv_fill(u->ctx, count, 0);
}

static fv_status gather_parameter(update *u, int index, fv_tensor *gradient) {
    fv_trained *trained = &u->optimizer->trained[index];
    fv_tensor *weight = fv_parameter_tensor(trained->parameter);
    fv_tensor **slots = &u->outputs[1 + u->count * FV_UPDATE_SLOTS];
    fv_layout layout = fv_layout_of(weight);
    int slot_count = fv_optimizer_slot_count(u->optimizer);
    /* Momentum that is switched on late starts as it would on a first step. */
    if (slot_count == 1 && !trained->state[0]) FV_TRY(restart_count(u, index));
    slots[0] = weight;
    for (int i = 0; i < slot_count; i++) {
        FV_TRY(conform(u, &trained->state[i], fv_spec_of(weight), layout));
        slots[1 + i] = trained->state[i];
    }
    FV_NEED(u->inputs[FV_UPDATE_GRADIENTS + u->count] =
                fv_arranged(u->ctx, gradient, weight->dtype, layout));
    u->is_scattered |= fv_device_of(weight) != u->ctx->device;
    u->parameters[u->count] = trained->parameter;
    u->indices[u->count++] = index;
    return FV_OK;
}

static fv_status measure_norm(update *u) {
    FV_NEED(u->inputs[FV_UPDATE_SQUARED_NORM] = fv_tensor_empty(u->ctx, FV_F64, (fv_shape){0}));
    for (int i = 0; i < u->count; i++) {
        fv_sum_args args = {.scale = 1, .squares = true, .adds = i > 0};
        FV_TRY(fv_run(u->ctx, FV_OP_SUM, &args, &u->inputs[FV_UPDATE_GRADIENTS + i], 1,
                      &u->inputs[FV_UPDATE_SQUARED_NORM], 1));
    }
    return FV_OK;
}

static fv_status apply(update *u, const fv_deltas *deltas) {
    const fv_optimizer *optimizer = u->optimizer;
    FV_TRY(gather_rule(u));
    for (int i = 0; i < optimizer->count; i++) {
        fv_tensor *gradient = gradient_to_apply(deltas, optimizer->trained[i].parameter);
        if (gradient) FV_TRY(gather_parameter(u, i, gradient));
    }
    if (optimizer->settings.clip_norm > 0) FV_TRY(measure_norm(u));

    fv_update_args args = {optimizer->method, u->indices};
    int input_count = FV_UPDATE_GRADIENTS + u->count, output_count = 1 + u->count * FV_UPDATE_SLOTS;
    if (!u->is_scattered)
        return fv_run(u->ctx, FV_OP_UPDATE, &args, u->inputs, input_count, u->outputs,
                      output_count);
    fv_op op = {FV_OP_UPDATE, &args, u->inputs, u->outputs, input_count, output_count};
    return fv_run_on_copies(u->ctx, &op, false);
}

fv_status fv_optimizer_step(fv_optimizer *optimizer, fv_deltas *deltas) {
    FV_NEED(FV_IS(optimizer, OPTIMIZER) && FV_IS(deltas, DELTAS));
    if (fv_deltas_are_spoilt(deltas))
        return fv_fail(FV_ERROR_STATE,
                       "the deltas are incomplete, since a backward pass failed "
                       "half-way or met a bad label: call fv_deltas_clear and accumulate again");
    const fv_tensor *first = first_stepped(optimizer, deltas);
    if (!first) return FV_OK;

    size_t most = (size_t)optimizer->count;
    FV_SCOPED fv_context *ctx = fv_context_for(deltas->ctx, fv_device_of(first));
    FV_SCOPED_MEMORY fv_tensor **inputs =
        fv_alloc_zeros(FV_UPDATE_GRADIENTS + most, sizeof *inputs);
    FV_SCOPED_MEMORY fv_tensor **outputs =
        fv_alloc_zeros(1 + most * FV_UPDATE_SLOTS, sizeof *outputs);
    FV_SCOPED_MEMORY fv_parameter **parameters = fv_alloc_zeros(most, sizeof *parameters);
    FV_SCOPED_MEMORY int *indices = fv_alloc_zeros(most, sizeof *indices);
    FV_NEED(ctx && inputs && outputs && parameters && indices);

    update u = {optimizer, ctx, false, inputs, outputs, parameters, indices, 0};
    fv_status status = apply(&u, deltas);
    fv_unref_all(inputs, FV_UPDATE_GRADIENTS + u.count);
    if (status == FV_OK) fv_deltas_remove(deltas, parameters, u.count);
    return status;
}
