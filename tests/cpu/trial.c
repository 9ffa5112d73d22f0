#include "cpu/trial.h"

#include "core/shape.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const role_names[ROLE_COUNT] = {"x", "the second input", "weight", "bias", "y"};

/* How an input lies in memory: alone, or as a slice of a larger tensor that is NaN elsewhere. */
typedef enum slicing { WHOLE, FIRST_AXIS, LAST_AXIS } slicing;
static const struct arrangement {
    const char *name;
    bool channels_last;
    slicing slicing;
} arrangements[] = {{"row-major", false, WHOLE},
                    {"channels-last, misaligned", true, FIRST_AXIS},
                    {"row-major, with gaps", false, LAST_AXIS},
                    {"channels-last", true, WHOLE},
                    {"row-major, misaligned", false, FIRST_AXIS},
                    {"channels-last, with gaps", true, LAST_AXIS}};

typedef struct numbers {
    array value[ROLE_COUNT], gradient[ROLE_COUNT];
} numbers;

typedef struct run {
    const trial *trial;
    const numbers *wanted;
    const char *kernels;
    fv_dtype dtype;
    const struct arrangement *arrangement;
    int threads;
} run;

int64_t pick(uint64_t *state, int64_t low, int64_t high) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return low + (int64_t)((*state >> 33) % (uint64_t)(high - low + 1));
}

static array zeros(fv_shape shape) {
    array made = {shape, calloc((size_t)fv_shape_count(shape) + 1, sizeof(double))};
    if (!made.values) abort();
    return made;
}

/* The values are floats, so that one reference serves both precisions. */
static array noise(fv_shape shape, uint64_t *state) {
    array made = zeros(shape);
    for (int64_t i = 0, count = fv_shape_count(shape); i < count; i++)
        made.values[i] = (double)pick(state, -(1 << 23), 1 << 23) / (1 << 22);
    return made;
}

static array whole_numbers(fv_shape shape, int64_t limit, uint64_t *state) {
    array made = zeros(shape);
    for (int64_t i = 0, count = fv_shape_count(shape); i < count; i++)
        made.values[i] = (double)pick(state, 0, limit - 1);
    return made;
}

static void free_numbers(numbers *n) {
    for (int role = 0; role < ROLE_COUNT; role++) {
        free(n->value[role].values);
        free(n->gradient[role].values);
    }
}

static fv_parameter *parameter_of(fv_layer *layer, int role) {
    FV_SCOPED fv_dict *all = fv_layer_parameters(layer);
    return fv_dict_has(all, role_names[role]) ? fv_dict_parameter(all, role_names[role]) : NULL;
}

static numbers reference_numbers(const trial *t, fv_layer *layer, uint64_t state) {
    numbers n = {0};
    n.value[X] = t->has_ties ? whole_numbers(t->x, 4, &state) : noise(t->x, &state);
    if (t->second)
        n.value[SECOND] = t->has_labels
                              ? whole_numbers(*t->second, t->x.dims[t->x.rank - 1], &state)
                              : noise(*t->second, &state);
    for (int role = WEIGHT; role <= BIAS; role++) {
        const fv_parameter *parameter = parameter_of(layer, role);
        if (!parameter) continue;
        n.value[role] = noise(fv_tensor_shape(fv_parameter_tensor(parameter)), &state);
    }
    for (int role = 0; role < Y; role++)
        if (n.value[role].values && !(role == SECOND && t->has_labels))
            n.gradient[role] = zeros(n.value[role].shape);
    n.value[Y] = zeros(t->y);
    n.gradient[Y] = noise(t->y, &state);
    t->expected(t->settings, n.value, n.gradient);
    return n;
}

static int64_t set_strides(int64_t *strides, const fv_shape *shape, bool channels_last) {
    int inner = channels_last && shape->rank > 1 ? (shape->rank == 2 ? 0 : 1) : -1;
    int64_t count = inner < 0 ? 1 : shape->dims[inner];
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        strides[axis] = axis == inner ? 1 : count;
        if (axis != inner) count *= shape->dims[axis];
    }
    return count;
}

/* Returns a new tensor on the device. A matrix that is "channels-last" is transposed. */
static fv_tensor *arranged(fv_context *ctx, const array *a, fv_dtype dtype,
                           const struct arrangement *how) {
    int rank = a->shape.rank, sliced = how->slicing == LAST_AXIS ? rank - 1 : 0;
    bool slices = how->slicing != WHOLE && rank > 0;
    fv_shape outer = a->shape;
    if (slices) outer.dims[sliced] += 2;
    int64_t strides[FV_MAX_RANK] = {0}, size = set_strides(strides, &outer, how->channels_last);

    double *memory = zeros(outer).values;
    for (int64_t i = 0; i < size; i++) memory[i] = NAN;
    for (int64_t i = 0, count = fv_shape_count(a->shape); i < count; i++) {
        int64_t offset = slices ? strides[sliced] : 0, rest = i;
        for (int axis = rank - 1; axis >= 0; rest /= a->shape.dims[axis--])
            offset += rest % a->shape.dims[axis] * strides[axis];
        memory[offset] = a->values[i];
    }
    FV_SCOPED fv_tensor *wrapped = fv_tensor_wrap(FV_F64, outer, strides, memory, free, memory);
    FV_SCOPED fv_tensor *whole = fv_tensor_to(ctx, wrapped, dtype);
    return slices ? fv_tensor_narrow(whole, sliced, 1, a->shape.dims[sliced]) : fv_steal(&whole);
}

static bool read_array(array *to, const fv_tensor *tensor) {
    if (!tensor) return false;
    *to = zeros(fv_tensor_shape(tensor));
    return fv_tensor_read(tensor, FV_F64, to->values, fv_tensor_count(tensor)) == FV_OK;
}

static fv_status load(fv_layer *layer, fv_context *ctx, const run *r) {
    FV_TRY(fv_layer_set(layer, r->dtype == FV_F64 ? "precision=f64" : "precision=f32"));
    FV_TRY(fv_to(layer, ctx));
    for (int role = WEIGHT; role <= BIAS; role++) {
        const array *a = &r->wanted->value[role];
        if (a->values)
            FV_TRY(fv_tensor_write(fv_parameter_tensor(parameter_of(layer, role)), FV_F64,
                                   a->values, fv_shape_count(a->shape)));
    }
    return FV_OK;
}

static fv_result *input_of(fv_context *ctx, const run *r, int role) {
    const array *a = &r->wanted->value[role];
    if (!a->values) return NULL;
    return r->wanted->gradient[role].values
               ? fv_watched_take(arranged(ctx, a, r->dtype, r->arrangement))
               : fv_constant_take(arranged(ctx, a, FV_I64, r->arrangement));
}

/* Fills in Y and the gradients of the rest. */
static bool compute(const run *r, numbers *got) {
    char options[48];
    snprintf(options, sizeof options, "training=true, threads=%d", r->threads);
    FV_SCOPED fv_context *ctx = test_context(options);
    FV_SCOPED fv_layer *layer = fv_layer_new(r->trial->type, r->trial->options);
    if (!ctx || load(layer, ctx, r) != FV_OK) return false;
    FV_SCOPED fv_result *x = input_of(ctx, r, X), *second = input_of(ctx, r, SECOND);
    FV_SCOPED fv_result *y = fv_eval(ctx, layer, (fv_result *[]){x, second}, second ? 2 : 1);
    FV_SCOPED fv_tensor *dy = arranged(ctx, &r->wanted->gradient[Y], r->dtype, r->arrangement);
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    if (!dy || !read_array(&got->value[Y], fv_result_tensor(y)) ||
        fv_accumulate(y, deltas, dy) != FV_OK)
        return false;
    for (int role = 0; role < Y; role++) {
        if (!r->wanted->gradient[role].values) continue;
        const fv_tensor *gradient = role < WEIGHT
                                        ? fv_deltas_input(deltas, role == X ? x : second)
                                        : fv_deltas_parameter(deltas, parameter_of(layer, role));
        if (!read_array(&got->gradient[role], gradient)) return false;
    }
    return true;
}

static void print_run(const run *r) {
    printf("    in %s(%s) on %s, %s, %s, kernels %s, threads %d\n", r->trial->type,
           r->trial->options, FV_SHOW(r->trial->x), fv_dtype_name(r->dtype), r->arrangement->name,
           r->kernels, r->threads);
}

/* A sum's rounding error follows the size of its terms, so the largest value sets the scale. */
static bool expect_array(const array *got, const array *wanted, double tolerance, int role) {
    const char *of = role == Y ? "" : "the gradient of ";
    if (!fv_shape_equal(&got->shape, &wanted->shape))
        return EXPECT_THAT(false, "%s%s has shape %s, expected %s", of, role_names[role],
                           FV_SHOW(got->shape), FV_SHOW(wanted->shape));
    int64_t count = fv_shape_count(wanted->shape), i = 0;
    double scale = 0.1;
    for (int64_t j = 0; j < count; j++) scale = fmax(scale, fabs(wanted->values[j]));
    while (i < count && (fabs(got->values[i] - wanted->values[i]) <= tolerance * scale ||
                         (isnan(got->values[i]) && isnan(wanted->values[i]))))
        i++;
    return EXPECT_THAT(i == count, "element %lld of %s%s is %.17g, expected %.17g", (long long)i,
                       of, role_names[role], got->values[i], wanted->values[i]);
}

static bool expect_run(const run *r, numbers *got, const numbers *wanted, double tolerance) {
    bool holds = EXPECT(compute(r, got));
    for (int role = Y; holds && role >= 0; role--) {
        const array *actual = role == Y ? &got->value[Y] : &got->gradient[role];
        const array *expected = role == Y ? &wanted->value[Y] : &wanted->gradient[role];
        if (actual->values) holds = expect_array(actual, expected, tolerance, role);
    }
    if (!holds) print_run(r);
    return holds;
}

static void run_on_each_thread_count(run r) {
    static const int more_threads[] = {2, 3, 7};
    numbers first = {0};
    r.threads = 1;
    bool holds = expect_run(&r, &first, r.wanted, r.dtype == FV_F64 ? 1e-12 : 2e-5);
    for (int i = 0; holds && !test_on_gpu() && i < FV_LENGTH(more_threads); i++) {
        numbers again = {0};
        r.threads = more_threads[i];
        holds = expect_run(&r, &again, &first, 0);
        free_numbers(&again);
    }
    free_numbers(&first);
}

void run_trial(const trial *t, int seed) {
    FV_SCOPED fv_layer *layer = fv_layer_new(t->type, t->options);
    REQUIRE(layer);
    numbers wanted = reference_numbers(t, layer, (uint64_t)seed);
    const char *kernels;
    for (int set = 0; (kernels = test_use_kernels(set)); set++) {
        for (int i = 0; i < 2 * (t->every_arrangement ? FV_LENGTH(arrangements) : 1); i++) {
            const struct arrangement *how =
                &arrangements[(seed + set + i / 2) % FV_LENGTH(arrangements)];
            run_on_each_thread_count((run){t, &wanted, kernels, i % 2 ? FV_F32 : FV_F64, how, 1});
        }
    }
    free_numbers(&wanted);
}
