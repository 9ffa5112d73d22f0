/* An optimizer's step. All that can fail is done first; one primitive then changes every weight. */
#include "train/optimizer.h"

#include "core/deltas.h"
#include "core/floats.h"
#include "core/profiler.h"
#include "core/tape.h"

/* The arguments of FV_OP_UPDATE, as they are gathered. */
typedef struct update {
    fv_optimizer *optimizer;
    fv_context *ctx;     /* where the first weight is */
    bool is_scattered;   /* other weights are elsewhere */
    fv_tensor **inputs;  /* references */
    fv_tensor **outputs; /* borrowed */
    fv_update_args *args;
    int count;
} update;

/* The stages that use each slot of state. */
static const int slot_users[FV_STATE_SLOTS] = {FV_STAGE_MEAN | FV_STAGE_VELOCITY, FV_STAGE_SQUARE,
                                               FV_STAGE_LARGEST | FV_STAGE_CENTER};

bool fv_is_stepped(const fv_parameter *parameter) {
    return fv_parameter_trainable(parameter) && fv_shape_count(parameter->shape) > 0;
}

fv_tensor *fv_gradient_to_apply(const fv_deltas *deltas, const fv_parameter *parameter) {
    return fv_is_stepped(parameter) ? fv_deltas_parameter(deltas, parameter) : NULL;
}

bool fv_optimizer_has_work(const fv_optimizer *optimizer, const fv_deltas *deltas) {
    for (int i = 0; i < optimizer->count; i++)
        if (fv_gradient_to_apply(deltas, optimizer->trained[i].parameter)) return true;
    return false;
}

fv_status fv_keep_on(fv_context *ctx, fv_tensor **kept, fv_spec spec, fv_layout layout,
                     double initial, uint64_t *revision) {
    FV_OFF_TAPE(ctx);
    FV_SCOPED fv_tensor *tensor = *kept ? fv_arranged(ctx, *kept, spec.dtype, layout)
                                        : fv_tensor_empty_in(ctx, spec.dtype, spec.shape, layout);
    FV_NEED(tensor);
    if (tensor == *kept) return FV_OK;
    if (ctx->recording)
        return fv_fail(FV_ERROR_STATE, "an optimizer's state cannot be set up in a recording");
    if (!*kept) FV_TRY(fv_fill(ctx, tensor, initial));
    fv_replace(kept, fv_steal(&tensor));
    ++*revision;
    return FV_OK;
}

static fv_status keep_array(update *u, fv_tensor **kept, fv_dtype dtype, size_t count) {
    return fv_keep_on(u->ctx, kept, (fv_spec){dtype, {1, {(int64_t)count}}}, fv_row_major(), 0,
                      &u->optimizer->revision);
}

fv_status fv_optimizer_send(fv_optimizer *optimizer, fv_context *ctx) {
    if (optimizer->is_sent || !optimizer->sent_rules) return FV_OK;
    FV_OFF_TAPE(ctx);
    fv_policy policy = optimizer->settings.policy;
    FV_TRY(fv_optimizer_schedule(optimizer, &policy.schedule));
    FV_TRY(fv_write(ctx, optimizer->sent_policy, FV_U8, &policy));
    FV_TRY(fv_write(ctx, optimizer->sent_rules, FV_U8, optimizer->rules));
    optimizer->is_sent = true;
    return FV_OK;
}

static fv_status gather_options(update *u) {
    fv_optimizer *optimizer = u->optimizer;
    size_t count = (size_t)optimizer->count;
    FV_TRY(keep_array(u, &optimizer->tally, FV_F64, FV_TALLY_COUNT));
    FV_TRY(keep_array(u, &optimizer->steps, FV_F64, count));
    FV_TRY(keep_array(u, &optimizer->sent_policy, FV_U8, sizeof(fv_policy)));
    FV_TRY(keep_array(u, &optimizer->sent_rules, FV_U8, count * sizeof(fv_rule)));
    u->inputs[FV_UPDATE_POLICY] = fv_ref(optimizer->sent_policy);
    u->inputs[FV_UPDATE_RULES] = fv_ref(optimizer->sent_rules);
    u->outputs[FV_UPDATE_TALLY] = optimizer->tally;
    u->outputs[FV_UPDATE_STEPS] = optimizer->steps;
    return fv_optimizer_send(optimizer, u->ctx);
}

static fv_status restart_count(update *u, int index) {
    FV_OFF_TAPE(u->ctx);
    FV_SCOPED fv_tensor *count = fv_tensor_narrow(u->optimizer->steps, 0, index, 1);
    return fv_fill(u->ctx, count, 0);
}

static fv_status gather_parameter(update *u, int index, fv_tensor *gradient) {
    fv_optimizer *optimizer = u->optimizer;
    fv_trained *trained = &optimizer->trained[index];
    const fv_rule *rule = &optimizer->rules[index];
    fv_tensor *weight = fv_parameter_tensor(trained->parameter);
    fv_tensor **slots = &u->outputs[FV_UPDATE_WEIGHTS + u->count * FV_UPDATE_SLOTS];
    fv_layout layout = fv_layout_of(weight);
    int stages = fv_rule_stages(optimizer->settings.policy.method, rule);
    /* SGD's momentum, if it is switched on late, starts as it would on a first step. */
    if (stages == FV_STAGE_MEAN && !trained->state[0]) FV_TRY(restart_count(u, index));
    slots[0] = weight;
    for (int i = 0; i < FV_STATE_SLOTS; i++) {
        if (!(stages & slot_users[i])) continue;
        FV_TRY(fv_keep_on(u->ctx, &trained->state[i], fv_spec_of(weight), layout,
                          rule->initial_accumulator_value, &optimizer->revision));
        slots[1 + i] = trained->state[i];
    }
    FV_NEED(u->inputs[FV_UPDATE_GRADIENTS + u->count] =
                fv_arranged(u->ctx, gradient, weight->dtype, layout));
    u->is_scattered |= fv_device_of(weight) != u->ctx->device;
    u->args->items[u->count++] = (fv_update_item){index, stages};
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

static fv_status apply(update *u, fv_tensor *const *gradients, bool is_scaled) {
    const fv_optimizer *optimizer = u->optimizer;
    static const fv_site site = {.type = "optimizer"};
    FV_SECTION(u->ctx, &site, FV_BETWEEN_LAYERS);
    FV_CREDIT(u->ctx, &site, FV_BETWEEN_LAYERS);
    FV_TRY(gather_options(u));
    for (int i = 0; i < optimizer->count; i++)
        if (gradients[i] && fv_is_stepped(optimizer->trained[i].parameter))
            FV_TRY(gather_parameter(u, i, gradients[i]));
    if (is_scaled || optimizer->settings.policy.clip_norm > 0) FV_TRY(measure_norm(u));

    u->args->is_scaled = is_scaled;
    int input_count = FV_UPDATE_GRADIENTS + u->count;
    int output_count = FV_UPDATE_WEIGHTS + u->count * FV_UPDATE_SLOTS;
    if (!u->is_scattered)
        return fv_run(u->ctx, FV_OP_UPDATE, u->args, u->inputs, input_count, u->outputs,
                      output_count);
    fv_op op = {FV_OP_UPDATE, u->args, u->inputs, u->outputs, input_count, output_count};
    return fv_run_on_copies(u->ctx, &op, false);
}

fv_status fv_optimizer_apply(fv_optimizer *optimizer, fv_context *ctx, fv_tensor *const *gradients,
                             bool is_scaled) {
    const fv_tensor *first = NULL;
    for (int i = 0; !first && i < optimizer->count; i++)
        if (gradients[i] && fv_is_stepped(optimizer->trained[i].parameter))
            first = fv_parameter_tensor(optimizer->trained[i].parameter);
    if (!first) return FV_OK;

    if (ctx && ctx->tape && fv_device_of(first) != ctx->device)
        return fv_fail(FV_ERROR_STATE, "an update on another device cannot be traced");
    size_t most = (size_t)optimizer->count;
    FV_SCOPED fv_context *worker = fv_context_for(ctx, fv_device_of(first));
    FV_SCOPED_MEMORY fv_tensor **inputs =
        fv_alloc_zeros(FV_UPDATE_GRADIENTS + most, sizeof *inputs);
    FV_SCOPED_MEMORY fv_tensor **outputs =
        fv_alloc_zeros(FV_UPDATE_WEIGHTS + most * FV_UPDATE_SLOTS, sizeof *outputs);
    FV_SCOPED_MEMORY fv_update_args *args = fv_alloc(fv_update_args_size(optimizer->count));
    FV_NEED(worker && inputs && outputs && args);

    update u = {optimizer, worker, false, inputs, outputs, args, 0};
    fv_status status = apply(&u, gradients, is_scaled);
    fv_unref_all(inputs, FV_UPDATE_GRADIENTS + u.count);
    return status;
}

fv_status fv_optimizer_step(fv_optimizer *optimizer, fv_deltas *deltas) {
    FV_OWN_FLOATS();
    FV_NEED(FV_IS(optimizer, OPTIMIZER) && FV_IS(deltas, DELTAS));
    FV_TRY(fv_optimizer_check_steps(optimizer));
    FV_TRY(fv_optimizer_check_current(optimizer));
    if (fv_deltas_are_spoilt(deltas))
        return fv_fail(FV_ERROR_STATE,
                       "the deltas are incomplete, since a backward pass failed "
                       "half-way or met a bad label: call fv_deltas_clear and accumulate again");
    FV_SCOPED_MEMORY fv_tensor **gradients =
        fv_alloc_zeros((size_t)optimizer->count, sizeof *gradients);
    FV_NEED(gradients);
    for (int i = 0; i < optimizer->count; i++)
        gradients[i] = fv_gradient_to_apply(deltas, optimizer->trained[i].parameter);
    FV_TRY(fv_optimizer_apply(optimizer, deltas->ctx, gradients, deltas->is_scaled));
    for (int i = 0; i < optimizer->count; i++)
        if (gradients[i]) fv_deltas_remove(deltas, optimizer->trained[i].parameter);
    fv_deltas_tidy(deltas);
    return FV_OK;
}
