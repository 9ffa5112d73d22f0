/* Making tensors for tests, and assertions about values and errors. */
#include "support/test.h"

#include "core/shape.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

fv_tensor *test_tensor(fv_dtype dtype, fv_shape shape, const double *values, int64_t count) {
    FV_SCOPED fv_tensor *tensor = fv_tensor_new(dtype, shape, NULL);
    return fv_tensor_write(tensor, FV_F64, values, count) == FV_OK ? fv_steal(&tensor) : NULL;
}

fv_tensor *test_noise(fv_dtype dtype, fv_shape shape, int seed) {
    char options[48];
    snprintf(options, sizeof options, "device=cpu, seed=%d", seed);
    FV_SCOPED fv_context *ctx = fv_context_new(options);
    return fv_random_normal(ctx, dtype, shape, 0, 1);
}

bool test_assert_error(bool failed, fv_status code, const char *words, const char *file, int line) {
    return test_assert(failed && fv_error_code() == code && strstr(fv_error(), words), file, line,
                       "expected error %d with `%s`, got %d", (int)code, words,
                       (int)fv_error_code());
}

static bool is_near(double actual, double expected, double tolerance) {
    if (isnan(expected)) return isnan(actual);
    if (isinf(expected)) return actual == expected;
    return fabs(actual - expected) <= tolerance * fmax(1, fabs(expected));
}

bool test_assert_near(double actual, double expected, double tolerance, const char *what,
                      const char *file, int line) {
    return test_assert(is_near(actual, expected, tolerance), file, line,
                       "%s is %.17g, expected %.17g", what, actual, expected);
}

/* Returns memory to free, or NULL. */
static double *values_of(const fv_tensor *tensor) {
    int64_t count = fv_tensor_count(tensor);
    double *values = count < 0 ? NULL : calloc((size_t)count + 1, sizeof *values);
    if (values && fv_tensor_read(tensor, FV_F64, values, count) == FV_OK) return values;
    free(values);
    return NULL;
}

bool test_assert_values(const fv_tensor *tensor, double tolerance, const double *expected,
                        int64_t count, const char *file, int line) {
    double *actual = fv_tensor_count(tensor) == count ? values_of(tensor) : NULL;
    if (!actual)
        return test_assert(false, file, line, "expected %lld readable values, got %lld",
                           (long long)count, (long long)fv_tensor_count(tensor));
    int64_t i = 0;
    while (i < count && is_near(actual[i], expected[i], tolerance)) i++;
    bool holds = test_assert(i == count, file, line, "element %lld is %.17g, expected %.17g",
                             (long long)i, actual[i], i < count ? expected[i] : 0);
    free(actual);
    return holds;
}

bool test_assert_close(const fv_tensor *actual, const fv_tensor *expected, double tolerance,
                       const char *file, int line) {
    if (!actual || !expected) return test_assert(false, file, line, "a tensor is NULL");
    fv_shape shape = fv_tensor_shape(actual), wanted = fv_tensor_shape(expected);
    if (!fv_shape_equal(&shape, &wanted))
        return test_assert(false, file, line, "the shape is %s, expected %s", FV_SHOW(shape),
                           FV_SHOW(wanted));
    double *values = values_of(expected);
    if (!values) return test_assert(false, file, line, "the expected values cannot be read");
    bool holds = test_assert_values(actual, tolerance, values, fv_shape_count(shape), file, line);
    free(values);
    return holds;
}
