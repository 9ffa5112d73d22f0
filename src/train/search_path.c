/* Bounds follow Bertsekas's projected Newton method. An element that a gradient step would take to
 * a bound goes straight there, and L-BFGS steers the others as if it were absent. */
#include "train/search_path.h"

/* The names that expressions here may use, for a path, a gradient and a step. */
#define OPERANDS(path, gradient_, t_)                                                              \
    FV_LIST(fv_operand, {"x", .tensor = (path)->start->x}, {"g", .tensor = (gradient_)},           \
            {"t", .number = (t_)}, {"direction", .tensor = (path)->direction},                     \
            {"bend", .tensor = (path)->bend}, {"is_free", .tensor = (path)->is_free, .number = 1}, \
            {"lower", .tensor = (path)->land->lower, .number = -INFINITY},                         \
            {"upper", .tensor = (path)->land->upper, .number = INFINITY},                          \
            {"place",                                                                              \
             .text = (path)->bend ? "x + t * (direction + (1 - t) * bend)" : "x + t * direction"}, \
            {"pace", .text = (path)->bend ? "direction + (1 - 2 * t) * bend" : "direction"})

fv_status fv_search_path_make(fv_search_path *path, fv_landscape *land, const fv_point *start) {
    *path = (fv_search_path){.land = land, .start = start};
    const fv_tensor *x = land->trial.x;
    FV_NEED(path->direction = fv_filled(land->ctx, x->dtype, x->shape, 0));
    if (land->optimizer->settings.policy.method == FV_METHOD_QQN)
        FV_NEED(path->bend = fv_filled(land->ctx, x->dtype, x->shape, 0));
    if (land->lower) FV_NEED(path->is_free = fv_tensor_empty_like(land->ctx, x->dtype, x));
    return FV_OK;
}

void fv_search_path_free(fv_search_path *path) {
    fv_unref_all(FV_TENSORS(path->direction, path->bend, path->is_free));
    *path = (fv_search_path){0};
}

static fv_status map_at(const fv_search_path *path, double t, fv_tensor *out, const char *text) {
    return fv_map(path->land->ctx, out, text, OPERANDS(path, path->start->gradient, t));
}

/* Returns a new f64 scalar on the device. */
static fv_tensor *sum_at_start(const fv_search_path *path, const char *text) {
    FV_SCOPED fv_tensor *sum = fv_tensor_empty(path->land->ctx, FV_F64, (fv_shape){0});
    fv_status status =
        fv_landscape_sum(path->land, sum, text, OPERANDS(path, path->start->gradient, 0));
    return status == FV_OK ? fv_steal(&sum) : NULL;
}

/* `rate` is that of the gradient step. */
static fv_status find_free(const fv_search_path *path, double rate) {
    if (!path->is_free) return FV_OK;
    return map_at(path, rate, path->is_free,
                  "where(g > 0, x - t * g > lower, where(g < 0, x - t * g < upper, 1))");
}

/* Sets `out` to the steepest descent of the free elements, with the squared length that a scalar
 * gives, or else 1. */
static fv_status descend(const fv_search_path *path, fv_tensor *out, fv_tensor *wanted) {
    FV_SCOPED fv_tensor *square = sum_at_start(path, "is_free * g * g");
    FV_NEED(square);
    return FV_MAP(path->land->ctx, out, "where(square > 0, -g * sqrt(wanted) / sqrt(square), 0)",
                  {"g", .tensor = path->start->gradient}, {"square", .tensor = square},
                  {"wanted", .tensor = wanted, .number = 1});
}

static fv_status choose_steepest(const fv_search_path *path) {
    FV_TRY(find_free(path, 0));
    FV_TRY(descend(path, path->direction, NULL));
    if (path->bend) FV_TRY(fv_fill(path->land->ctx, path->bend, 0));
    if (!path->is_free) return FV_OK;
    return map_at(path, 0, path->direction, "min(max(direction, lower - x), upper - x)");
}

static fv_status complete_quasi_newton(const fv_search_path *path) {
    if (path->is_free)
        FV_TRY(map_at(path, 0, path->direction,
                      "where(is_free, direction, where(g > 0, lower, upper) - x)"));
    if (!path->bend) return FV_OK;
    FV_SCOPED fv_tensor *square = sum_at_start(path, "is_free * direction * direction");
    FV_NEED(square);
    FV_TRY(descend(path, path->bend, square));
    return map_at(path, 0, path->bend, "where(is_free, bend - direction, 0)");
}

/* An element that a bound holds does not move, and adds nothing. */
static const char *slope_terms(const fv_search_path *path) {
    return path->is_free ? "g * pace * where(pace < 0, (place > lower) * (place <= upper), "
                           "(place < upper) * (place >= lower))"
                         : "g * pace";
}

fv_status fv_search_path_choose(fv_search_path *path, double *slope) {
    fv_context *ctx = path->land->ctx;
    fv_history *history = &path->land->optimizer->history;
    FV_TRY(find_free(path, history->scale));
    FV_TRY(fv_history_direct(history, ctx, path->start->gradient, path->is_free, path->direction));
    path->is_steepest = history->scale == 0;
    FV_TRY(path->is_steepest ? choose_steepest(path) : complete_quasi_newton(path));
    FV_SCOPED fv_tensor *sum = sum_at_start(path, slope_terms(path));
    return fv_read(ctx, sum, FV_F64, slope);
}

fv_status fv_search_path_go(const fv_search_path *path, double t) {
    const fv_point *trial = &path->land->trial;
    if (trial->statistics)
        FV_TRY(fv_copy(path->land->ctx, trial->statistics, path->start->statistics));
    return map_at(path, t, trial->x, path->is_free ? FV_BOUNDED("place") : "place");
}

fv_status fv_search_path_read(const fv_search_path *path, double t, fv_probe *probe) {
    fv_landscape *land = path->land;
    FV_TRY(fv_landscape_read(land, slope_terms(path), OPERANDS(path, land->trial.gradient, t),
                             &probe->slope));
    probe->t = t;
    probe->loss = land->trial.loss;
    return FV_OK;
}
