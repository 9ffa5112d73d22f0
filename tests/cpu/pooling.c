#include "cpu/trial.h"

typedef struct pooling {
    int64_t x[4], kernel[2], stride[2], padding[2];
    bool ceil_mode, counts_padding;
} pooling;

/* Counts windows one by one, to stand apart from the library's formula. */
static int64_t output_size(const pooling *p, int axis) {
    int64_t size = p->x[2 + axis], end = size + p->padding[axis], count = 0;
    for (int64_t start = -p->padding[axis]; start < size; start += p->stride[axis], count++) {
        int64_t overhang = start + p->kernel[axis] - end;
        if (overhang >= (p->ceil_mode ? p->stride[axis] : 1)) break;
    }
    return count;
}

enum { PADDING = -1, OVERHANG = -2 };

/* The element of x under one cell of output `at`'s window. */
static int64_t element_under(const pooling *p, const int64_t *out, int64_t at, int64_t cell) {
    int64_t height = p->x[2], width = p->x[3];
    int64_t row = at / out[3] % out[2] * p->stride[0] - p->padding[0] + cell / p->kernel[1];
    int64_t column = at % out[3] * p->stride[1] - p->padding[1] + cell % p->kernel[1];
    if (row >= height + p->padding[0] || column >= width + p->padding[1]) return OVERHANG;
    if (row < 0 || row >= height || column < 0 || column >= width) return PADDING;
    return (at / (out[2] * out[3]) * height + row) * width + column;
}

static void max_reference(const void *settings, const array *value, const array *gradient) {
    const pooling *p = settings;
    const double *x = value[X].values;
    for (int64_t at = 0, count = fv_shape_count(value[Y].shape); at < count; at++) {
        int64_t best = -1;
        for (int64_t cell = 0; cell < p->kernel[0] * p->kernel[1]; cell++) {
            int64_t i = element_under(p, value[Y].shape.dims, at, cell);
            if (i >= 0 && (best < 0 || x[i] > x[best])) best = i;
        }
        value[Y].values[at] = x[best];
        gradient[X].values[best] += gradient[Y].values[at];
    }
}

static void average_reference(const void *settings, const array *value, const array *gradient) {
    const pooling *p = settings;
    const int64_t *out = value[Y].shape.dims, cells = p->kernel[0] * p->kernel[1];
    for (int64_t at = 0, count = fv_shape_count(value[Y].shape); at < count; at++) {
        double divisor = 0;
        for (int64_t cell = 0; cell < cells; cell++)
            divisor += element_under(p, out, at, cell) >= (p->counts_padding ? PADDING : 0);
        for (int64_t cell = 0; cell < cells; cell++) {
            int64_t i = element_under(p, out, at, cell);
            if (i < 0) continue;
            value[Y].values[at] += value[X].values[i] / divisor;
            gradient[X].values[i] += gradient[Y].values[at] / divisor;
        }
    }
}

static void run_both_poolings(const pooling *p, int seed, bool every_arrangement) {
    trial t = {"max_pool2d",
               .expected = max_reference,
               .settings = p,
               .x = fv_shape_of(p->x, 4),
               .y = FV_SHAPE(p->x[0], p->x[1], output_size(p, 0), output_size(p, 1)),
               .has_ties = seed % 2,
               .every_arrangement = every_arrangement};
    int length = snprintf(t.options, sizeof t.options,
                          "kernel_size=" PAIR ", stride=" PAIR ", padding=" PAIR ", ceil_mode=%s",
                          PAIR_OF(p->kernel), PAIR_OF(p->stride), PAIR_OF(p->padding),
                          p->ceil_mode ? "true" : "false");
    run_trial(&t, seed);

    t.type = "avg_pool2d";
    t.expected = average_reference;
    snprintf(t.options + length, sizeof t.options - (size_t)length, ", count_include_pad=%s",
             p->counts_padding ? "true" : "false");
    run_trial(&t, seed);
}

DEVICE_TEST(pooling_matches_plain_loops_on_random_windows) {
    uint64_t state = 3;
    for (int seed = 0; seed < 60; seed++) {
        pooling p = {.ceil_mode = seed / 2 % 2, .counts_padding = seed / 4 % 2};
        p.x[0] = pick(&state, 1, 2);
        p.x[1] = pick(&state, 1, 19);
        for (int i = 0; i < 2; i++) {
            p.kernel[i] = pick(&state, 1, 5);
            p.stride[i] = pick(&state, 1, 4);
            p.padding[i] = pick(&state, 0, p.kernel[i] / 2);
            p.x[2 + i] = FV_MAX(1, p.kernel[i] - 2 * p.padding[i]) + pick(&state, 0, 6);
        }
        run_both_poolings(&p, seed, false);
    }
}

DEVICE_TEST(pooling_matches_plain_loops_on_large_images_and_windows) {
    static const pooling cases[] = {{{3, 32, 21, 20}, {2, 2}, {2, 2}, {0, 0}, false, true},
                                    {{2, 17, 33, 31}, {3, 3}, {2, 2}, {1, 1}, true, false},
                                    {{2, 3, 19, 17}, {19, 17}, {1, 1}, {0, 0}, false, true},
                                    {{1, 4, 2, 2}, {3, 3}, {2, 2}, {0, 0}, true, true}};
    for (int i = 0; i < FV_LENGTH(cases); i++) run_both_poolings(&cases[i], i, false);
}

DEVICE_TEST(pooling_matches_plain_loops_on_any_arrangement) {
    run_both_poolings(&(pooling){{2, 3, 5, 7}, {3, 2}, {2, 2}, {1, 0}, false, true}, 0, true);
    run_both_poolings(&(pooling){{2, 8, 4, 6}, {2, 2}, {2, 2}, {0, 0}, false, true}, 1, true);
}
