/* Broadcast maps, and the sums that their gradients need. */
#include "cpu/trial.h"

/* The element of an operand that is broadcast to element `at` of the result. */
static int64_t source_of(const fv_shape *operand, const fv_shape *result, int64_t at) {
    int64_t index = 0, stride = 1;
    for (int i = operand->rank - 1, j = result->rank - 1; i >= 0; i--, j--) {
        if (operand->dims[i] > 1) index += at % result->dims[j] * stride;
        at /= result->dims[j];
        stride *= operand->dims[i];
    }
    return index;
}

static void arithmetic_reference(const void *settings, const array *value, const array *gradient) {
    bool multiplies = *(const bool *)settings;
    for (int64_t at = 0, count = fv_shape_count(value[Y].shape); at < count; at++) {
        int64_t i = source_of(&value[X].shape, &value[Y].shape, at);
        int64_t j = source_of(&value[SECOND].shape, &value[Y].shape, at);
        double a = value[X].values[i], b = value[SECOND].values[j], dy = gradient[Y].values[at];
        value[Y].values[at] = multiplies ? a * b : a + b;
        gradient[X].values[i] += multiplies ? dy * b : dy;
        gradient[SECOND].values[j] += multiplies ? dy * a : dy;
    }
}

static void run_arithmetic(bool multiplies, fv_shape a, fv_shape b, fv_shape y, int seed,
                           bool every_arrangement) {
    trial t = {multiplies ? "multiply" : "add",
               .expected = arithmetic_reference,
               .settings = &multiplies,
               .x = a,
               .second = &b,
               .y = y,
               .every_arrangement = every_arrangement};
    run_trial(&t, seed);
}

/* The shape with 1 on each axis whose bit is set. */
static fv_shape collapsed(fv_shape shape, int64_t axes) {
    for (int axis = 0; axis < shape.rank; axis++)
        if (axes >> axis & 1) shape.dims[axis] = 1;
    return shape;
}

DEVICE_TEST(broadcasts_match_plain_loops_on_random_shapes) {
    uint64_t state = 4;
    for (int seed = 0; seed < (test_on_gpu() ? 24 : 96); seed++) {
        fv_shape y = {.rank = seed / 2 % (FV_MAX_RANK + 1)};
        for (int axis = 0; axis < y.rank; axis++)
            y.dims[axis] = pick(&state, 1, y.rank > 4 ? 3 : 7);
        int64_t of_a = pick(&state, 0, 255), of_b = pick(&state, 0, 255) & ~of_a;
        fv_shape b = collapsed(y, of_b);
        while (b.rank > 0 && b.dims[0] == 1) b = fv_shape_of(b.dims + 1, b.rank - 1);
        run_arithmetic(seed % 2, collapsed(y, of_a), b, y, seed, false);
    }
}

/* One input's gradient is summed along one axis, and the other's along the rest. */
DEVICE_TEST(long_and_short_sums_match_plain_loops_on_every_axis) {
    fv_shape shapes[] = {FV_SHAPE(11003, 2, 3), FV_SHAPE(2, 33001, 1), FV_SHAPE(1, 2, 66001),
                         FV_SHAPE(5, 27, 515), FV_SHAPE(259, 263, 1)};
    for (int i = 0; i < FV_LENGTH(shapes); i++)
        for (int axis = 0; axis < 3; axis++)
            if (shapes[i].dims[axis] > 1)
                run_arithmetic((i + axis) % 2, collapsed(shapes[i], 1 << axis),
                               collapsed(shapes[i], ~(1 << axis)), shapes[i], 3 * i + axis, false);
    run_arithmetic(true, shapes[0], (fv_shape){0}, shapes[0], 0, false);
}

DEVICE_TEST(broadcasts_match_plain_loops_on_any_arrangement) {
    fv_shape y = FV_SHAPE(3, 5, 3, 7), row = FV_SHAPE(1027);
    for (int multiplies = 0; multiplies < 2; multiplies++) {
        run_arithmetic(multiplies, y, y, y, 0, true);
        run_arithmetic(multiplies, y, FV_SHAPE(5, 1, 1), y, 1, true);
        run_arithmetic(multiplies, row, row, row, 2, true);
    }
}
