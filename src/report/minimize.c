#include "report/minimize.h"

#include "core/os.h"
#include "core/text.h"
#include "refcount/object.h"

#include <fovea/optimizer.h>

#include <math.h>

/* Of a typical unknown, in one step. */
static const double largest_move = 0.1;

/* Of the first loss. */
static const double vanished = 1e-16;

enum { MOST_WARM_UP_STEPS = 10 }; /* few, since a large model has time for few steps */

static fv_optimizer *new_optimizer(fv_objective objective, int64_t steps) {
    char options[256];
    snprintf(options, sizeof options,
             "lr=%.32s, betas=[0.9, 0.99], eps=1e-30, "
             "schedule={type=cosine, warmup_steps=%lld, total_steps=%lld}",
             fv_number_text(largest_move * objective.size).text,
             (long long)FV_MIN(steps / 20, MOST_WARM_UP_STEPS), (long long)steps);
    return fv_adam(objective.unknowns, options);
}

fv_status fv_minimize(fv_objective objective, fv_effort effort, fv_curve *curve) {
    FV_NEED(curve->losses = fv_alloc((size_t)(effort.steps + 1) * sizeof(double)));
    FV_SCOPED fv_optimizer *optimizer = new_optimizer(objective, effort.steps);
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_NEED(optimizer && deltas);
    double start = fv_os_seconds();
    for (curve->steps = 0;; curve->steps++) {
        FV_SCOPED fv_result *loss = objective.loss(objective.user);
        FV_NEED(loss);
        double *value = &curve->losses[curve->steps];
        FV_TRY(fv_tensor_read(fv_result_tensor(loss), FV_F64, value, 1));
        if (curve->steps == effort.steps || !isfinite(*value) ||
            *value <= vanished * curve->losses[0])
            return FV_OK;
        curve->ran_out_of_time = curve->steps > 0 && fv_os_seconds() - start >= effort.seconds;
        if (curve->ran_out_of_time) return FV_OK;
        FV_TRY(fv_accumulate(loss, deltas, NULL));
        FV_TRY(fv_optimizer_step(optimizer, deltas));
        fv_deltas_clear(deltas);
    }
}
