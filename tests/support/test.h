/* Declaring tests and asserting in them. A file is a CUnit suite, named by its path. After every
 * test the runner asserts that no object is left alive. */
#ifndef TESTS_SUPPORT_TEST_H
#define TESTS_SUPPORT_TEST_H

#include "refcount/object.h" /* for FV_SCOPED */

#include <fovea/fovea.h>

typedef enum test_kind {
    ONCE,
    ON_EACH_DEVICE,
    ON_GPU,
    ON_ALL,
    ON_CUDA_AND_OPENCL,
    ON_OPENCL
} test_kind;

void test_register(const char *file, const char *name, void (*run)(void), test_kind kind);

#define TEST_OF_KIND(name, kind)                                                                   \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void) {                               \
        test_register(__FILE__, #name, name, kind);                                                \
    }                                                                                              \
    static void name(void)

/* Without a GPU, the runs that need one are reported as skipped. */
#define TEST(name) TEST_OF_KIND(name, ONCE)
#define DEVICE_TEST(name) TEST_OF_KIND(name, ON_EACH_DEVICE)
#define GPU_TEST(name) TEST_OF_KIND(name, ON_GPU)

/* These always run on OpenCL too, where any device will do. A DEVICE_TEST does only if the runner
 * is given --opencl, since compiling its kernels there is slow. */
#define ALL_DEVICES_TEST(name) TEST_OF_KIND(name, ON_ALL)
#define KERNEL_TEST(name) TEST_OF_KIND(name, ON_CUDA_AND_OPENCL)
#define OPENCL_TEST(name) TEST_OF_KIND(name, ON_OPENCL)

/* The words that choose this run, as "suite/name@device". */
const char *test_name(void);

/* The device of this run: "cpu", "cuda" or "opencl". All but the CPU count as a GPU. */
const char *test_device(void);
bool test_on_gpu(void);
bool test_on_cuda(void);

/* Whether this machine has an NVIDIA GPU that the library can use. */
bool test_has_gpu(void);

/* Returns a new strict context on that device; `options` may be NULL, and may set `strict`.
 * On OpenCL it is not strict for a test with "sparse" in its name or its file's. */
fv_context *test_context(const char *options);

/* Whether FOVEA_TEST_THOROUGH=1 asks for the long form of the tests that have one. */
bool test_is_thorough(void);

/* Reports the test as skipped; the test then returns. */
void test_skip(const char *reason);

/* Lends the path of a file in a folder that is emptied after the test, until the test ends. */
const char *test_path(const char *name);

/* Sets an environment variable, or unsets it for NULL, until the test ends. */
void test_set_variable(const char *name, const char *value);
void test_restore_variables(void);

/* Makes new contexts use the processor's `index`th set of CPU kernels, and lends its name; NULL
 * past the last. A GPU has one set. */
const char *test_use_kernels(int index);

/* Records an assertion, and returns `holds`. */
bool test_assert(bool holds, const char *file, int line, const char *format, ...) FV_PRINTF(4, 5);
bool test_assert_error(bool failed, fv_status code, const char *words, const char *file, int line);
bool test_assert_near(double actual, double expected, double tolerance, const char *what,
                      const char *file, int line);
bool test_assert_values(const fv_tensor *tensor, double tolerance, const double *expected,
                        int64_t count, const char *file, int line);
bool test_assert_close(const fv_tensor *actual, const fv_tensor *expected, double tolerance,
                       const char *file, int line);

/* A failed EXPECT goes on; a failed REQUIRE returns. Both show the library's last error. */
#define EXPECT(condition) test_assert(!!(condition), __FILE__, __LINE__, "%s", #condition)
#define EXPECT_THAT(condition, ...) test_assert(!!(condition), __FILE__, __LINE__, __VA_ARGS__)
#define EXPECT_OK(call) test_assert((call) == FV_OK, __FILE__, __LINE__, "%s", #call)
#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        bool holds_ = !!(condition);                                                               \
        test_assert(holds_, __FILE__, __LINE__, "%s", #condition);                                 \
        if (!holds_) return;                                                                       \
    } while (0)
#define REQUIRE_OK(call) REQUIRE((call) == FV_OK)

/* The call, which gives a status or a pointer, fails with this code and these words. */
#define EXPECT_FAILS(call, code, words)                                                            \
    (fv_error_clear(), test_assert_error((call) == (code), code, words, __FILE__, __LINE__))
#define EXPECT_NULL(call, code, words)                                                             \
    (fv_error_clear(), test_assert_error((call) == NULL, code, words, __FILE__, __LINE__))

/* Within tolerance * max(1, |expected|); a NaN or an infinity matches only its like. */
#define EXPECT_NEAR(actual, expected, tolerance)                                                   \
    test_assert_near(actual, expected, tolerance, #actual, __FILE__, __LINE__)
#define EXPECT_VALUES(tensor, tolerance, ...)                                                      \
    test_assert_values(tensor, tolerance, FV_LIST(double, __VA_ARGS__), __FILE__, __LINE__)
#define EXPECT_ARRAY(tensor, tolerance, expected, count)                                           \
    test_assert_values(tensor, tolerance, expected, count, __FILE__, __LINE__)
#define EXPECT_CLOSE(actual, expected, tolerance)                                                  \
    test_assert_close(actual, expected, tolerance, __FILE__, __LINE__)

/* Return new host tensors: from the values given, or of normal noise. */
#define TENSOR(dtype, shape, ...) test_tensor(dtype, shape, FV_LIST(double, __VA_ARGS__))
fv_tensor *test_tensor(fv_dtype dtype, fv_shape shape, const double *values, int64_t count);
fv_tensor *test_noise(fv_dtype dtype, fv_shape shape, int seed);

/* What all threads have done since the last call. */
typedef struct test_costs {
    long long allocations, locks;
} test_costs;
test_costs test_take_costs(void);

/* Runs `job` with its first allocation failing, then its second, until a run meets no failure:
 * once with single failures and once with lasting ones. Each run must give FV_OK or
 * FV_ERROR_MEMORY and leave no memory behind. The library must hold none when this is called. */
#define EXPECT_SURVIVES_ALLOCATION_FAILURES(job) test_fail_each_allocation(job, __FILE__, __LINE__)
void test_fail_each_allocation(fv_status (*job)(void), const char *file, int line);

#endif
