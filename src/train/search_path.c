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

static fv_status sum_at_start(const fv_search_path *path, fv_tensor *sum, const char *text) {
    return fv_landscape_sum(path->land, sum, text, OPERANDS(path, path->start->gradient, 0));
}

/* `rate` is that of the gradient step. */
static fv_status find_free(const fv_search_path *path, double rate) {
    if (!path->is_free) return FV_OK;
    return map_at(path, rate, path->is_free,
                  "where(g > 0, x - t * g > lower, where(g < 0, x - t * g < upper, 1))");
}

/* With nothing known of the curvature, the step has length 1. */
static fv_status choose_steepest(const fv_search_path *path) {
    FV_TRY(find_free(path, 0));
    FV_SCOPED fv_tensor *square = fv_tensor_empty(path->land->ctx, FV_F64, (fv_shape){0});
    FV_TRY(sum_at_start(path, square, "is_free * g * g"));
    FV_TRY(FV_MAP(path->land->ctx, path->direction, "-g / sqrt(square)",
                  {"g", .tensor = path->start->gradient}, {"square", .tensor = square}));
    if (path->bend) FV_TRY(fv_fill(path->land->ctx, path->bend, 0));
    if (!path->is_free) return FV_OK;
    return map_at(path, 0, path->direction, "min(max(direction, lower - x), upper - x)");
}

/* QQN's tangent is the gradient step at L-BFGS's own `scale`. One as long as the whole direction
 * would climb the wall of a narrow valley, and leave only tiny steps. */
static fv_status complete_quasi_newton(const fv_search_path *path, double scale) {
    if (path->is_free)
        FV_TRY(map_at(path, 0, path->direction,
                      "where(is_free, direction, where(g > 0, lower, upper) - x)"));
    if (!path->bend) return FV_OK;
    return map_at(path, scale, path->bend, "where(is_free, -t * g - direction, 0)");
}

/* An element that a bound holds does not move, and adds nothing. */
static const char *slope_terms(const fv_search_path *path) {
    return path->is_free ? "g * pace * where(pace < 0, (place > lower) * (place <= upper), "
                           "(place < upper) * (place >= lower))"
                         : "g * pace";
}

static fv_status start_search(const fv_search_path *path, fv_line_search *search) {
    fv_context *ctx = path->land->ctx;
    const char *terms[] = {slope_terms(path), "-2 * g * bend"};
    double read[] = {0, 0};
    FV_SCOPED fv_tensor *sums = fv_tensor_empty(ctx, FV_F64, FV_SHAPE(path->bend ? 2 : 1));
    FV_NEED(sums);
    for (int i = 0; i < (path->bend ? 2 : 1); i++) {
        FV_SCOPED fv_tensor *sum = fv_tensor_item(sums, i);
        FV_TRY(sum_at_start(path, sum, terms[i]));
    }
    FV_TRY(fv_read(ctx, sums, FV_F64, read));
    const fv_search_settings *settings = &path->land->optimizer->settings.search;
    *search = fv_line_search_from((fv_probe){0, path->start->loss, read[0]}, read[1], settings->c1,
                                  settings->c2);
    return FV_OK;
}

fv_status fv_search_path_choose(fv_search_path *path, fv_line_search *search) {
    fv_context *ctx = path->land->ctx;
    fv_history *history = &path->land->optimizer->history;
    FV_TRY(find_free(path, history->scale));
    FV_TRY(fv_history_direct(history, ctx, path->start->gradient, path->is_free, path->direction));
    path->is_steepest = history->scale == 0;
    FV_TRY(path->is_steepest ? choose_steepest(path) : complete_quasi_newton(path, history->scale));
    return start_search(path, search);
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
