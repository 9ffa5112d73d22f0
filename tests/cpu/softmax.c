/* Softmax, its logarithm, and cross-entropy. The logits are small, so the plain formulas do. */
#include "cpu/trial.h"

#include <math.h>

typedef struct softmax {
    int axis;
    bool logarithm;
} softmax;

static double sum_of_exponentials(const double *x, int64_t length, int64_t stride) {
    double total = 0;
    for (int64_t j = 0; j < length; j++) total += exp(x[j * stride]);
    return total;
}

static void softmax_reference(const void *settings, const array *value, const array *gradient) {
    const softmax *s = settings;
    const fv_shape *shape = &value[X].shape;
    int64_t length = shape->dims[s->axis], stride = 1;
    for (int axis = s->axis + 1; axis < shape->rank; axis++) stride *= shape->dims[axis];
    for (int64_t row = 0, rows = fv_shape_count(*shape) / length; row < rows; row++) {
        int64_t first = row / stride * stride * length + row % stride;
        const double *x = value[X].values + first, *dy = gradient[Y].values + first;
        double total = sum_of_exponentials(x, length, stride), dlog_total = 0;
        for (int64_t at = 0; at < length * stride; at += stride) {
            double p = exp(x[at]) / total, dlog_p = s->logarithm ? dy[at] : dy[at] * p;
            value[Y].values[first + at] = s->logarithm ? log(p) : p;
            gradient[X].values[first + at] = dlog_p;
            dlog_total -= dlog_p;
        }
        for (int64_t at = 0; at < length * stride; at += stride)
            gradient[X].values[first + at] += dlog_total * exp(x[at]) / total;
    }
}

static void run_both_softmaxes(fv_shape shape, int axis, int seed, bool every_arrangement) {
    for (int logarithm = 0; logarithm < 2; logarithm++) {
        trial t = {logarithm ? "log_softmax" : "softmax",
                   .expected = softmax_reference,
                   .settings = &(softmax){axis, logarithm},
                   .x = shape,
                   .y = shape,
                   .every_arrangement = every_arrangement};
        snprintf(t.options, sizeof t.options, "dim=%d", axis);
        run_trial(&t, seed);
    }
}

static const int64_t rows_and_lengths[][2] = {{3, 1},  {5, 2},    {1, 10},   {1500, 3}, {9, 31},
                                              {9, 32}, {130, 33}, {19, 257}, {5, 1025}, {2, 9001}};

DEVICE_TEST(softmax_matches_plain_loops_on_short_and_long_rows) {
    for (int i = 0; i < FV_LENGTH(rows_and_lengths); i++)
        run_both_softmaxes(fv_shape_of(rows_and_lengths[i], 2), 1, i, false);
}

DEVICE_TEST(softmax_matches_plain_loops_on_any_axis_and_arrangement) {
    for (int axis = 0; axis < 4; axis++) run_both_softmaxes(FV_SHAPE(3, 5, 1, 7), axis, axis, true);
}

typedef enum reduction { MEAN, SUM, NONE } reduction;

typedef struct cross_entropy {
    reduction reduction;
    double smoothing;
    int ignored;
    bool has_labels;
} cross_entropy;

static void cross_entropy_reference(const void *settings, const array *value,
                                    const array *gradient) {
    const cross_entropy *c = settings;
    const double *x = value[X].values, *target = value[SECOND].values;
    int64_t classes = value[X].shape.dims[value[X].shape.rank - 1];
    int64_t rows = fv_shape_count(value[X].shape) / classes, counted = 0;
    for (int64_t row = 0; row < rows; row++) counted += !c->has_labels || target[row] != c->ignored;
    double weight = c->reduction == MEAN ? 1 / (double)counted : 1;

    for (int64_t row = 0; row < rows; row++) {
        if (c->has_labels && target[row] == c->ignored) continue;
        int64_t first = row * classes, out = c->reduction == NONE ? row : 0;
        double total = sum_of_exponentials(x + first, classes, 1), mass = 0;
        double dy = weight * gradient[Y].values[out];
        for (int64_t at = first; at < first + classes; at++) {
            double given = c->has_labels ? target[row] == (double)(at - first) : target[at];
            double share = (1 - c->smoothing) * given + c->smoothing / (double)classes;
            double log_p = x[at] - log(total);
            value[Y].values[out] -= weight * share * log_p;
            gradient[X].values[at] = -dy * share;
            if (!c->has_labels) gradient[SECOND].values[at] = -dy * (1 - c->smoothing) * log_p;
            mass += share;
        }
        for (int64_t at = first; at < first + classes; at++)
            gradient[X].values[at] += dy * mass * exp(x[at]) / total;
    }
}

static void run_cross_entropy(fv_shape logits, cross_entropy c, int seed, bool every_arrangement) {
    static const char *const reductions[] = {"mean", "sum", "none"};
    fv_shape rows = fv_shape_of(logits.dims, logits.rank - 1);
    trial t = {"cross_entropy",
               .expected = cross_entropy_reference,
               .settings = &c,
               .x = logits,
               .y = c.reduction == NONE ? rows : (fv_shape){0},
               .second = c.has_labels ? &rows : &logits,
               .has_labels = c.has_labels,
               .every_arrangement = every_arrangement};
    snprintf(t.options, sizeof t.options, "reduction=%s, label_smoothing=%g, ignore_index=%d",
             reductions[c.reduction], c.smoothing, c.ignored);
    run_trial(&t, seed);
}

DEVICE_TEST(cross_entropy_matches_plain_loops_on_short_and_long_rows) {
    for (int i = 0; i < FV_LENGTH(rows_and_lengths); i++) {
        fv_shape logits = fv_shape_of(rows_and_lengths[i], 2);
        run_cross_entropy(logits, (cross_entropy){MEAN, 0, -100, true}, i, false);
        run_cross_entropy(logits, (cross_entropy){(reduction)(i % 3), 0.25, 2, true}, i, false);
        run_cross_entropy(logits, (cross_entropy){NONE, i % 2 * 0.25, -100, false}, i, false);
    }
}

DEVICE_TEST(cross_entropy_matches_plain_loops_on_any_reduction_and_arrangement) {
    for (int i = 0; i < 6; i++)
        run_cross_entropy(FV_SHAPE(3, 5, 3), (cross_entropy){(reduction)(i % 3), 0.125, 1, i < 3},
                          i, true);
}
