/* fv_minimize: a descent on the user's objective. */
#include "core/deltas.h"
#include "core/floats.h"
#include "train/batch.h"
#include "train/descent.h"

/* For a call with no limit of its own, since a loss may fall for ever. */
enum { MOST_EVALUATIONS = 15000 };

typedef struct problem {
    fv_context *ctx;
    const fv_optimizer *optimizer;
    fv_objective objective;
    void *user;
    fv_result **inputs; /* for the optimizer's tensors, in order */
    int input_count;
    bool has_had_gradient;
    int64_t evaluations;
} problem;

static fv_status watch_inputs(problem *p) {
    for (int i = 0; i < p->optimizer->count; i++) {
        const fv_parameter *parameter = p->optimizer->trained[i].parameter;
        if (parameter->flags & FV_WEIGHT_INPUT)
            FV_NEED(p->inputs[p->input_count++] = fv_watched(fv_parameter_tensor(parameter)));
    }
    return FV_OK;
}

/* An error from before the call must not pass for the objective's. */
static fv_result *call_objective(const problem *p) {
    fv_saved_error earlier = fv_error_save();
    fv_error_clear();
    int callers_mode = p->ctx->modes->gradients;
    p->ctx->modes->gradients = FV_GRADIENTS_ON;
    fv_result *loss = FV_CALL_USER(p->objective(p->ctx, p->inputs, p->input_count, p->user));
    p->ctx->modes->gradients = callers_mode;
    if (loss)
        fv_error_restore(&earlier);
    else if (fv_error_code() == FV_OK)
        fv_fail(FV_ERROR_ARGUMENT, "it gave NULL, and left no error");
    return loss;
}

/* Past the start an objective may give a constant, such as infinity outside its domain. */
static fv_status find_gradients(problem *p, fv_result *loss, fv_tensor **gradients) {
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_NEED(deltas);
    if (fv_result_alive(loss)) FV_TRY(fv_accumulate(loss, deltas, NULL));
    for (int i = 0, input = 0; i < p->optimizer->count; i++) {
        const fv_parameter *parameter = p->optimizer->trained[i].parameter;
        gradients[i] =
            fv_ref(parameter->flags & FV_WEIGHT_INPUT ? fv_deltas_input(deltas, p->inputs[input++])
                                                      : fv_gradient_to_apply(deltas, parameter));
        p->has_had_gradient |= gradients[i] != NULL;
    }
    if (p->has_had_gradient) return FV_OK;
    return fv_fail(FV_ERROR_STATE, "it sends no gradient to the optimizer's weights or inputs");
}

static fv_status evaluate_objective(problem *p, fv_tensor *loss, fv_tensor **gradients) {
    FV_TRY(watch_inputs(p));
    FV_SCOPED fv_result *value = call_objective(p);
    FV_NEED(value && FV_IS(value, RESULT));
    FV_TRY(fv_loss_check(value));
    FV_SCOPED fv_tensor *scalar = fv_tensor_reshaped(value->tensor, (fv_shape){0});
    FV_TRY(fv_copy(p->ctx, loss, scalar));
    return find_gradients(p, value, gradients);
}

static fv_status evaluate(void *state, fv_tensor *loss, fv_tensor **gradients) {
    problem *p = state;
    p->evaluations++;
    fv_status status = evaluate_objective(p, loss, gradients);
    fv_unref_all(p->inputs, p->input_count);
    p->input_count = 0;
    return status == FV_OK ? FV_OK : fv_fail_within("the objective");
}

static fv_status descend(problem *p, fv_optimizer *optimizer) {
    if (optimizer->layer) FV_TRY(fv_to(optimizer->layer, p->ctx));
    __attribute__((cleanup(fv_descent_free))) fv_descent descent = {0};
    FV_TRY(fv_descent_begin(&descent, p->ctx, optimizer, (fv_function){evaluate, p, NULL}));
    const fv_search_settings *limits = &optimizer->settings.search;
    bool is_unlimited = !limits->max_iter && !limits->max_eval && limits->max_seconds == 0;
    for (int64_t iteration = 1; !optimizer->outcome.stop; iteration++) {
        FV_TRY(fv_descent_iterate(&descent));
        if (optimizer->outcome.stop) break;
        if (iteration == limits->max_iter) optimizer->outcome.stop = FV_STOP_ITERATIONS;
        if (is_unlimited && p->evaluations >= MOST_EVALUATIONS)
            optimizer->outcome.stop = FV_STOP_EVALUATIONS;
    }
    return FV_OK;
}

fv_status fv_minimize(fv_context *ctx, fv_optimizer *optimizer, fv_objective objective,
                      void *user) {
    FV_OWN_FLOATS();
    FV_NEED((!ctx || FV_IS(ctx, CONTEXT)) && FV_IS(optimizer, OPTIMIZER) && FV_GIVEN(objective));
    if (!fv_optimizer_searches(optimizer))
        return fv_fail(FV_ERROR_OPTION, "fv_minimize needs an lbfgs or qqn optimizer, got %s",
                       fv_optimizer_type(optimizer).text);
    optimizer->outcome.stop = FV_STOP_NONE;
    FV_SCOPED fv_context *worker =
        ctx ? fv_ref(ctx) : fv_context_on(fv_device_of_values(optimizer->parameters));
    FV_SCOPED_MEMORY fv_result **inputs = fv_alloc_zeros((size_t)optimizer->count, sizeof *inputs);
    FV_NEED(worker && inputs);
    problem p = {worker, optimizer, objective, user, .inputs = inputs};
    return descend(&p, optimizer) == FV_OK ? FV_OK : fv_fail_within("fv_minimize");
}

fv_stop fv_optimizer_stop_reason(const fv_optimizer *optimizer) {
    return optimizer && FV_IS(optimizer, OPTIMIZER) ? optimizer->outcome.stop : FV_STOP_NONE;
}
