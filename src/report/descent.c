#include "report/descent.h"

#include "core/text.h"
#include "refcount/object.h"

#include <fovea/minimize.h>

#include <math.h>

/* Of the first loss. */
static const double vanished = 1e-16;

typedef struct descent {
    fv_problem problem;
    fv_curve *curve;
    int64_t most_steps;
} descent;

static fv_result *loss_and_value(const fv_problem *problem, double *value) {
    FV_SCOPED fv_result *loss = problem->loss(problem->user);
    return loss && fv_tensor_read(fv_result_tensor(loss), FV_F64, value, 1) == FV_OK
               ? fv_steal(&loss)
               : NULL;
}

static fv_result *noted_loss(fv_context *ctx, fv_result *const *inputs, int count, void *user) {
    (void)ctx, (void)inputs, (void)count;
    descent *d = user;
    fv_curve *curve = d->curve;
    double value;
    fv_result *loss = loss_and_value(&d->problem, &value);
    if (!loss) return NULL;
    double lowest = fmin(value, curve->losses[curve->steps]);
    curve->steps = FV_MIN(curve->steps + 1, d->most_steps);
    curve->losses[curve->steps] = lowest;
    return loss;
}

fv_status fv_descend(fv_context *ctx, fv_problem problem, fv_effort effort, fv_curve *curve) {
    FV_NEED(curve->losses = fv_alloc((size_t)(effort.steps + 1) * sizeof(double)));
    FV_SCOPED fv_result *first = loss_and_value(&problem, curve->losses);
    FV_NEED(first);
    if (!isfinite(curve->losses[0]) || effort.steps == 0) return FV_OK;
    fv_replace(&first, NULL);
    char options[256];
    snprintf(options, sizeof options,
             "max_eval=%lld, max_seconds=%.32s, target=%.32s, tolerance_grad=0, tolerance_change=0",
             (long long)effort.steps, fv_number_text(fmax(effort.seconds, 1e-9)).text,
             fv_number_text(vanished * curve->losses[0]).text);
    FV_SCOPED fv_optimizer *lbfgs = fv_lbfgs(problem.unknowns, options);
    FV_NEED(lbfgs);
    fv_saved_error before = fv_error_save();
    fv_status status =
        fv_minimize(ctx, lbfgs, noted_loss, &(descent){problem, curve, effort.steps});
    curve->ran_out_of_time = fv_optimizer_stop_reason(lbfgs) == FV_STOP_TIME;
    if (status != FV_ERROR_VALUE) return status;
    fv_error_restore(&before); /* a gradient that is not finite is the checks' to report */
    return FV_OK;
}
