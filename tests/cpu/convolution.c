#include "cpu/trial.h"

enum { SAME = -1 };

typedef struct convolution {
    int64_t x[4], outputs, groups;
    int64_t kernel[2], stride[2], dilation[2], padding[2];
} convolution;

static int64_t reach(const convolution *c, int axis) {
    return (c->kernel[axis] - 1) * c->dilation[axis];
}

/* Where a tap of an output lies in the image, along one axis. */
static int64_t tap_place(const convolution *c, int axis, int64_t output, int64_t tap) {
    int64_t padding = c->padding[0] == SAME ? reach(c, axis) / 2 : c->padding[axis];
    return output * c->stride[axis] + tap * c->dilation[axis] - padding;
}

static int64_t output_size(const convolution *c, int axis) {
    if (c->padding[0] == SAME) return c->x[2 + axis];
    return (c->x[2 + axis] + 2 * c->padding[axis] - reach(c, axis) - 1) / c->stride[axis] + 1;
}

static void convolution_reference(const void *settings, const array *value, const array *gradient) {
    const convolution *c = settings;
    const int64_t *out = value[Y].shape.dims, height = c->x[2], width = c->x[3];
    int64_t inputs = c->x[1] / c->groups, taps = c->kernel[0] * c->kernel[1];
    for (int64_t at = 0, count = fv_shape_count(value[Y].shape); at < count; at++) {
        int64_t plane = at / (out[2] * out[3]), image = plane / c->outputs, k = plane % c->outputs;
        int64_t first_plane = image * c->x[1] + k / (c->outputs / c->groups) * inputs;
        double y = value[BIAS].values ? value[BIAS].values[k] : 0, dy = gradient[Y].values[at];
        if (value[BIAS].values) gradient[BIAS].values[k] += dy;
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t row = tap_place(c, 0, at / out[3] % out[2], tap / c->kernel[1]);
            int64_t column = tap_place(c, 1, at % out[3], tap % c->kernel[1]);
            if (row < 0 || row >= height || column < 0 || column >= width) continue;
            for (int64_t i = 0; i < inputs; i++) {
                int64_t x = ((first_plane + i) * height + row) * width + column;
                int64_t w = (k * inputs + i) * taps + tap;
                y += value[X].values[x] * value[WEIGHT].values[w];
                gradient[X].values[x] += dy * value[WEIGHT].values[w];
                gradient[WEIGHT].values[w] += dy * value[X].values[x];
            }
        }
        value[Y].values[at] = y;
    }
}

static trial convolution_trial(const convolution *c, bool bias) {
    trial t = {"conv2d", .expected = convolution_reference, .settings = c,
               .x = fv_shape_of(c->x, 4),
               .y = FV_SHAPE(c->x[0], c->outputs, output_size(c, 0), output_size(c, 1))};
    char padding[32] = "same";
    if (c->padding[0] != SAME) snprintf(padding, sizeof padding, PAIR, PAIR_OF(c->padding));
    snprintf(t.options, sizeof t.options,
             "in_channels=%d, out_channels=%d, groups=%d, kernel_size=" PAIR ", stride=" PAIR
             ", dilation=" PAIR ", padding=%s, bias=%s",
             (int)c->x[1], (int)c->outputs, (int)c->groups, PAIR_OF(c->kernel), PAIR_OF(c->stride),
             PAIR_OF(c->dilation), padding, bias ? "true" : "false");
    return t;
}

static void run_each(const convolution *cases, int count) {
    for (int i = 0; i < count; i++) {
        trial t = convolution_trial(&cases[i], i % 4 != 3);
        run_trial(&t, i);
    }
}

/* A GPU plans each shape anew, so it gets these chosen ones and no random ones. */
DEVICE_TEST(convolution_matches_plain_loops_on_each_kind_of_window) {
    static const convolution cases[] = {
        /* x, outputs, groups, kernel, stride, dilation, padding */
        {{2, 1, 9, 8}, 5, 1, {3, 3}, {1, 1}, {1, 1}, {1, 1}},   /* one channel in */
        {{2, 7, 5, 5}, 1, 1, {3, 2}, {1, 1}, {1, 1}, {0, 0}},   /* one channel out */
        {{3, 8, 4, 5}, 16, 1, {1, 1}, {1, 1}, {1, 1}, {0, 0}},  /* pointwise */
        {{2, 6, 7, 6}, 9, 3, {3, 3}, {1, 1}, {1, 1}, {1, 0}},   /* groups */
        {{2, 5, 7, 7}, 5, 5, {3, 3}, {2, 2}, {1, 1}, {1, 1}},   /* depthwise */
        {{1, 4, 6, 6}, 8, 4, {5, 5}, {1, 1}, {1, 1}, {2, 2}},   /* depthwise, two each */
        {{2, 3, 12, 11}, 4, 1, {3, 4}, {2, 3}, {1, 1}, {1, 0}}, /* last pixels unused */
        {{2, 4, 9, 10}, 3, 1, {1, 2}, {3, 4}, {1, 1}, {0, 0}},  /* stride beyond the kernel */
        {{1, 3, 13, 12}, 4, 1, {3, 3}, {2, 3}, {2, 2}, {2, 1}}, /* stride and dilation */
        {{2, 3, 6, 7}, 4, 1, {2, 4}, {1, 1}, {1, 1}, {SAME}},   /* more padding after */
        {{1, 4, 5, 5}, 6, 2, {4, 2}, {1, 1}, {3, 1}, {SAME}},   /* wider than the image */
        {{2, 2, 3, 4}, 3, 1, {2, 3}, {1, 2}, {1, 1}, {3, 5}},   /* padding beyond the kernel */
        {{3, 5, 4, 3}, 7, 1, {4, 3}, {5, 5}, {1, 1}, {0, 0}},   /* one output pixel */
        {{0, 2, 4, 4}, 3, 1, {3, 3}, {1, 1}, {1, 1}, {1, 1}}};  /* no images */
    run_each(cases, FV_LENGTH(cases));
}

DEVICE_TEST(convolution_matches_plain_loops_across_block_edges) {
    static const convolution cases[] = {
        {{3, 2, 33, 32}, 17, 1, {3, 3}, {1, 1}, {1, 1}, {1, 1}},  /* many rows; dweight in parts */
        {{2, 37, 4, 4}, 38, 1, {3, 3}, {1, 1}, {1, 1}, {1, 1}},   /* deep in both directions */
        {{1, 131, 5, 5}, 133, 1, {2, 1}, {2, 1}, {1, 1}, {0, 0}}, /* many columns */
        {{2, 259, 4, 4}, 7, 1, {2, 2}, {1, 1}, {1, 1}, {0, 0}},   /* so wide that x is packed */
        {{2, 6, 47, 47}, 4, 2, {2, 2}, {1, 1}, {1, 1}, {0, 0}}};  /* groups, in parts */
    run_each(cases, FV_LENGTH(cases));
}

DEVICE_TEST(convolution_matches_plain_loops_on_any_arrangement) {
    static const convolution c = {{2, 3, 5, 5}, 5, 1, {3, 3}, {1, 1}, {1, 1}, {0, 0}};
    trial t = convolution_trial(&c, true);
    t.every_arrangement = true;
    run_trial(&t, 0);
}

static convolution random_convolution(uint64_t *state) {
    convolution c = {.groups = pick(state, 1, 3)};
    bool same = pick(state, 0, 4) == 0;
    c.x[0] = pick(state, 1, 2);
    c.x[1] = c.groups * pick(state, 1, 4);
    c.outputs = c.groups * pick(state, 1, 4);
    for (int i = 0; i < 2; i++) {
        c.kernel[i] = pick(state, 1, 4);
        c.stride[i] = same ? 1 : pick(state, 1, 4);
        c.dilation[i] = pick(state, 1, 3);
        c.padding[i] = same ? SAME : pick(state, 0, 4);
        int64_t least = same ? 1 : FV_MAX(1, reach(&c, i) + 1 - 2 * c.padding[i]);
        c.x[2 + i] = least + pick(state, 0, 6);
    }
    return c;
}

TEST(convolution_matches_plain_loops_on_random_windows) {
    uint64_t state = 2;
    for (int seed = 0; seed < 150; seed++) {
        convolution c = random_convolution(&state);
        trial t = convolution_trial(&c, seed % 2);
        run_trial(&t, seed);
    }
}

TEST(convolution_matches_plain_loops_at_each_width_of_a_group) {
    for (int width = 1; width <= 33; width++) {
        convolution c = {{1, 2 * width, 3, 4}, 2 * (34 - width), 2, {2, 2}, {1, 1}, {1, 1}, {0, 1}};
        trial t = convolution_trial(&c, true);
        run_trial(&t, width);
    }
}
