#include "check/values.h"

#include <stdarg.h>

/* A tensor this far below its neighbours is a sum that cancels to zero, and holds only rounding. */
static const double cancelled = 1e-13;

fv_tensor *fv_snapshot(fv_context *ctx, const fv_tensor *tensor) {
    return fv_copied(ctx->host, tensor, FV_F64, fv_row_major());
}

fv_status fv_values_add(fv_dict *values, fv_tensor *tensor, const char *format, ...) {
    FV_SCOPED fv_tensor *held = tensor;
    FV_NEED(held);
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    FV_SCOPED_MEMORY char *name = fv_alloc((size_t)length + 1);
    FV_NEED(name);
    va_start(arguments, format);
    vsnprintf(name, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return fv_dict_put(values, name, held);
}

fv_dict *fv_values_copy(fv_context *ctx, const fv_dict *values) {
    FV_SCOPED fv_dict *copy = values ? fv_dict_new() : NULL;
    for (int64_t slot = 0; copy && slot < fv_dict_count(values); slot++) {
        FV_SCOPED fv_tensor *tensor = fv_snapshot(ctx, fv_dict_at(values, slot));
        if (!tensor || fv_dict_put(copy, fv_dict_name(values, slot), tensor) != FV_OK) return NULL;
    }
    return fv_steal(&copy);
}

void fv_scale(fv_tensor *tensor, double factor) {
    double *numbers = fv_numbers(tensor);
    for (int64_t i = 0, count = fv_count(tensor); i < count; i++) numbers[i] *= factor;
}

void fv_clear(fv_tensor *tensor) {
    memset(fv_numbers(tensor), 0, fv_byte_count(tensor));
}

double fv_root_mean_square(const fv_tensor *tensor) {
    const double *numbers = fv_numbers(tensor);
    int64_t count = fv_count(tensor);
    double squares = 0;
    for (int64_t i = 0; i < count; i++)
        if (isfinite(numbers[i])) squares += numbers[i] * numbers[i];
    return sqrt(squares / (double)FV_MAX(count, 1));
}

fv_short_text fv_element_text(const fv_tensor *tensor, int64_t index) {
    fv_shape position = tensor->shape;
    for (int axis = position.rank - 1; axis >= 0; axis--) {
        position.dims[axis] = index % tensor->shape.dims[axis];
        index /= tensor->shape.dims[axis];
    }
    return fv_shape_text(&position);
}

static double typical_size(const fv_dict *values, int64_t slot, double largest) {
    double size = fv_root_mean_square(fv_dict_at(values, slot));
    return size < cancelled * largest ? largest : size;
}

/* How many times its allowance an element is off. */
static double excess(double actual, double expected, double allowed, bool is_exact) {
    if (isnan(actual) && isnan(expected)) return 0;
    if (actual == expected) return is_exact && !signbit(actual) != !signbit(expected) ? 2 : 0;
    if (!isfinite(actual) || !isfinite(expected)) return INFINITY;
    return allowed > 0 ? fabs(actual - expected) / allowed : 2 + fabs(actual - expected);
}

void fv_note_deviation(fv_deviation *worst, double excess, double error, double allowed,
                       double size) {
    if (!(size > 0) || isinf(size)) size = 1;
    fv_deviation next = {true, excess, excess > 0 ? error / size : 0, allowed / size};
    bool is_worse =
        excess == worst->excess ? next.allowed > worst->allowed : excess > worst->excess;
    if (is_worse || !worst->is_measured) *worst = next;
}

static double allowance(const fv_comparison *how, const double *expected, const double *slack,
                        int64_t index, double size) {
    return how->relative * (fabs(expected[index]) + size) + how->absolute +
           (slack ? slack[index] : 0);
}

static fv_status compare_slot(fv_deviation *deviation, const fv_dict *actuals,
                              const fv_dict *expecteds, int64_t slot, const fv_comparison *how,
                              double size) {
    const fv_tensor *tensor = fv_dict_at(expecteds, slot);
    const double *actual = fv_numbers(fv_dict_at(actuals, slot)), *expected = fv_numbers(tensor);
    const double *slack = how->slack ? fv_numbers(fv_dict_at(how->slack, slot)) : NULL;
    int64_t count = fv_count(tensor), worst = 0, wrong = 0;
    double most = 0;
    for (int64_t i = 0; i < count; i++) {
        double allowed = allowance(how, expected, slack, i, size);
        double times = excess(actual[i], expected[i], allowed, how->relative == 0);
        wrong += times > 1;
        if (times > most) most = times, worst = i;
    }
    if (count > 0)
        fv_note_deviation(deviation, most, fabs(actual[worst] - expected[worst]),
                          allowance(how, expected, slack, worst, size),
                          fabs(expected[worst]) + size);
    if (wrong == 0) return FV_OK;
    return fv_fail(FV_ERROR_CHECK, "%s, element %s: %s %s, but %s %s (%lld of %lld differ)",
                   fv_dict_name(expecteds, slot), fv_element_text(tensor, worst).text,
                   fv_number_text(actual[worst]).text, how->actual,
                   fv_number_text(expected[worst]).text, how->expected, (long long)wrong,
                   (long long)count);
}

fv_status fv_compare(fv_deviation *worst, const fv_dict *actual, const fv_dict *expected,
                     fv_comparison how) {
    FV_NEED(actual && expected);
    int64_t last = fv_last_slot(expected);
    double largest = 0;
    for (int64_t slot = 0; how.relative > 0 && slot < last; slot++)
        largest = fmax(largest, fv_root_mean_square(fv_dict_at(expected, slot)));
    for (int64_t slot = last; slot >= (how.output_only ? last : 0); slot--) {
        double size = how.relative > 0 ? typical_size(expected, slot, largest) : 0;
        FV_TRY(compare_slot(worst, actual, expected, slot, &how, size));
    }
    return FV_OK;
}
