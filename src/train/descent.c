#include "train/descent.h"

#include "core/os.h"
#include "core/random.h"

#include <float.h>

enum { MOST_PROBES = 20 }; /* in one search */

fv_status fv_descent_begin(fv_descent *descent, fv_context *ctx, fv_optimizer *optimizer,
                           fv_function function) {
    *descent = (fv_descent){ctx, optimizer, function, .started = fv_os_seconds()};
    optimizer->outcome.stop = FV_STOP_NONE;
    FV_TRY(fv_ensure_random_state(ctx));
    FV_NEED(descent->random_state = fv_copied(ctx, ctx->random_state, FV_I64, fv_row_major()));
    return FV_OK;
}

static void drop_vectors(fv_descent *descent) {
    fv_search_path_free(&descent->path);
    fv_point_free(&descent->here);
    fv_point_free(&descent->best);
    fv_landscape_free(&descent->land);
}

void fv_descent_free(fv_descent *descent) {
    drop_vectors(descent);
    fv_unref(descent->random_state);
}

/* The context's own tensor is overwritten, since recorded steps read it. */
fv_status fv_descent_rewound(const fv_descent *descent, fv_status (*work)(void *state),
                             void *state) {
    fv_context *ctx = descent->ctx;
    FV_SCOPED fv_tensor *present = fv_copied(ctx, ctx->random_state, FV_I64, fv_row_major());
    FV_NEED(present);
    FV_TRY(fv_copy(ctx, ctx->random_state, descent->random_state));
    fv_status status = work(state), restored = fv_copy(ctx, ctx->random_state, present);
    return status != FV_OK ? status : restored;
}

static fv_status evaluate_trial(void *land) {
    return fv_landscape_evaluate(land);
}

/* The first moves the context's random state on, so that its owner never gets those draws again. */
static fv_status evaluate(fv_descent *descent) {
    descent->optimizer->outcome.evaluations++;
    return descent->evaluations++ == 0
               ? fv_landscape_evaluate(&descent->land)
               : fv_descent_rewound(descent, evaluate_trial, &descent->land);
}

/* Changes with the options, the network, and every write to a parameter. */
static uint64_t stamp_of(const fv_descent *descent) {
    const fv_optimizer *optimizer = descent->optimizer;
    const fv_layer *network = descent->function.network;
    uint64_t stamp = optimizer->revision + (network ? fv_fingerprint(network) : 0);
    for (int i = 0; i < optimizer->count; i++) {
        const fv_parameter *parameter = optimizer->trained[i].parameter;
        const fv_tensor *value = fv_parameter_tensor(parameter);
        uint64_t facts[] = {(uintptr_t)value, value ? atomic_load(&value->storage->version) : 0,
                            parameter->frozen};
        stamp = fv_hash(stamp, facts, sizeof facts);
    }
    return stamp;
}

/* A hash of which parameters are in the vectors. */
static int64_t variables_of(const fv_landscape *land) {
    uint64_t hash = FV_HASH_START;
    for (int i = 0; i < land->optimizer->count; i++)
        if (land->values.parts[i]) hash = fv_hash(hash, &i, sizeof i);
    return (int64_t)(hash >> 1);
}

static fv_status make_vectors(fv_descent *descent) {
    fv_optimizer *optimizer = descent->optimizer;
    fv_landscape *land = &descent->land;
    drop_vectors(descent);
    optimizer->revision++; /* which tells any other descent that its history is taken */
    FV_TRY(fv_landscape_make(land, descent->ctx, optimizer, descent->function));
    FV_TRY(fv_point_make(&descent->here, land));
    FV_TRY(fv_point_make(&descent->best, land));
    FV_TRY(fv_search_path_make(&descent->path, land, &descent->here));
    FV_TRY(fv_history_prepare(&optimizer->history, descent->ctx,
                              optimizer->settings.search.history_size, land->trial.x,
                              variables_of(land)));
    return fv_point_copy(descent->ctx, &descent->here, &land->trial);
}

/* This is no step, so the running statistics stay as they were. */
static fv_status measure_start(fv_descent *descent) {
    fv_probe probe;
    FV_TRY(evaluate(descent));
    FV_TRY(fv_search_path_read(&descent->path, 0, &probe));
    fv_point start = descent->land.trial;
    start.statistics = NULL;
    FV_TRY(fv_point_copy(descent->ctx, &descent->here, &start));
    if (!isnan(start.loss)) return FV_OK;
    return fv_fail(FV_ERROR_NOT_FINITE, "the %s not finite at the start",
                   isfinite(start.steepness) ? "loss is" : "weights or their gradient are");
}

/* What ends the descent at a point with this loss, even within a search. */
static fv_stop limit_met(const fv_descent *descent, double loss) {
    const fv_search_settings *settings = &descent->optimizer->settings.search;
    if (settings->target > -FV_NO_LIMIT && loss <= settings->target) return FV_STOP_TARGET;
    if (settings->max_eval && descent->evaluations >= settings->max_eval)
        return FV_STOP_EVALUATIONS;
    bool is_late =
        settings->max_seconds > 0 && fv_os_seconds() - descent->started >= settings->max_seconds;
    return is_late ? FV_STOP_TIME : FV_STOP_NONE;
}

static fv_stop reason_to_stop(const fv_descent *descent) {
    fv_stop limit = limit_met(descent, descent->here.loss);
    bool is_flat = descent->here.steepness <= descent->optimizer->settings.search.tolerance_grad;
    return is_flat && limit != FV_STOP_TARGET ? FV_STOP_GRADIENT : limit;
}

/* Keeps the lowest probe in `best`. `*is_met` says whether one met the Wolfe conditions. */
static fv_status search_line(fv_descent *descent, bool *is_met) {
    const fv_point *here = &descent->here;
    fv_line_search search;
    FV_TRY(fv_search_path_choose(&descent->path, &search));
    if (!(search.start.slope < 0) || isinf(search.start.slope)) return FV_OK;
    double rounding = fabs(here->loss) * (here->x->dtype == FV_F64 ? DBL_EPSILON : FLT_EPSILON);
    double t = 1;
    for (int i = 0; i < MOST_PROBES && !fv_line_search_is_spent(&search, rounding); i++) {
        fv_probe probe;
        FV_TRY(fv_search_path_go(&descent->path, t));
        FV_TRY(evaluate(descent));
        FV_TRY(fv_search_path_read(&descent->path, t, &probe));
        if (probe.loss < fmin(here->loss, descent->best.loss))
            FV_TRY(fv_point_copy(descent->ctx, &descent->best, &descent->land.trial));
        *is_met = fv_line_search_accepts(&search, probe);
        if (*is_met || limit_met(descent, probe.loss)) break;
        t = fv_line_search_next(&search, probe);
    }
    return FV_OK;
}

/* Moves to the search's lowest probe, if it found any, whatever else has failed. */
static fv_status search_and_move(fv_descent *descent, bool *is_met) {
    fv_point from = descent->here;
    descent->best.loss = NAN;
    fv_status status = search_line(descent, is_met);
    if (isnan(descent->best.loss)) return status;
    descent->here = descent->best;
    descent->best = from;
    FV_TRY(status);
    return fv_history_add(&descent->optimizer->history, descent->ctx,
                          (fv_tensor *[]){from.x, descent->here.x},
                          (fv_tensor *[]){from.gradient, descent->here.gradient});
}

/* A search that fails may have been misled by the history, and is tried again without it. */
static fv_status improve(fv_descent *descent, fv_stop *stop) {
    fv_optimizer *optimizer = descent->optimizer;
    while (!*stop) {
        double before = descent->here.loss;
        bool is_met = false;
        FV_TRY(search_and_move(descent, &is_met));
        *stop = reason_to_stop(descent);
        double gain = before - descent->here.loss;
        if (*stop || gain > optimizer->settings.search.tolerance_change * fabs(before)) break;
        if (is_met || descent->path.is_steepest)
            *stop = is_met ? FV_STOP_CHANGE : FV_STOP_STALLED;
        else
            FV_TRY(fv_history_clear(&optimizer->history, descent->ctx));
    }
    ((double *)fv_address(optimizer->tally))[FV_TALLY_STEPS]++;
    return FV_OK;
}

static fv_status advance(fv_descent *descent, fv_stop *stop) {
    if (isnan(descent->here.loss)) FV_TRY(measure_start(descent));
    *stop = reason_to_stop(descent);
    return *stop ? FV_OK : improve(descent, stop);
}

fv_status fv_descent_iterate(fv_descent *descent) {
    fv_search_outcome *outcome = &descent->optimizer->outcome;
    FV_TRY(fv_optimizer_check_current(descent->optimizer));
    if (descent->evaluations == 0 || descent->stamp != stamp_of(descent))
        FV_TRY(make_vectors(descent));
    fv_stop stop = FV_STOP_NONE;
    fv_status status = advance(descent, &stop);
    fv_status settled = fv_landscape_settle(&descent->land, &descent->here);
    descent->stamp = stamp_of(descent);
    outcome->loss = descent->here.loss;
    outcome->stop = status == FV_OK ? stop : FV_STOP_NONE;
    return settled != FV_OK ? settled : status;
}
