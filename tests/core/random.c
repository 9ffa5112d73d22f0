#include "core/pass.h"

#include "core/random.h"

/* The known answers published with Random123, with its four words paired into two. */
TEST(philox_gives_the_published_answers) {
    fv_random_bits zeros = fv_philox(0, 0, 0), ones = fv_philox(UINT64_MAX, UINT64_MAX, UINT64_MAX);
    fv_random_bits pi = fv_philox(0x299f31d0a4093822, 0x0370734413198a2e, 0x85a308d3243f6a88);
    EXPECT(zeros.low == 0xe169c58d6627e8d5 && zeros.high == 0x9b00dbd8bc57ac4c);
    EXPECT(ones.low == 0x41c83b0e408f276d && ones.high == 0x6d5451fda20bc7c6);
    EXPECT(pi.low == 0x94fdccebd16cfe09 && pi.high == 0x24126ea15001e420);
}

DEVICE_TEST(the_first_uniform_numbers_are_philoxs_first_bits) {
    FV_SCOPED fv_context *ctx = test_context("seed=0");
    FV_SCOPED fv_tensor *first = fv_random_uniform(ctx, FV_F64, FV_SHAPE(2), 0, 1);
    EXPECT_VALUES(first, 0, ldexp(0xe169c58d6627e8d5 >> 11, -53),
                  ldexp(0x9b00dbd8bc57ac4c >> 11, -53));
}

enum { SAMPLES = 40001 };

typedef struct moments {
    double mean, variance, kurtosis, correlation, least, most; /* the correlation of neighbours */
} moments;

static moments moments_of(const fv_tensor *tensor) {
    static double x[SAMPLES];
    EXPECT_OK(fv_tensor_read(tensor, FV_F64, x, SAMPLES));
    moments m = {.least = INFINITY, .most = -INFINITY};
    for (int i = 0; i < SAMPLES; i++) m.mean += x[i] / SAMPLES;
    for (int i = 0; i < SAMPLES; i++) {
        m.variance += pow(x[i] - m.mean, 2) / SAMPLES;
        m.kurtosis += pow(x[i] - m.mean, 4) / SAMPLES;
        m.correlation += (x[i] - m.mean) * (x[(i + 1) % SAMPLES] - m.mean) / SAMPLES;
        m.least = fmin(m.least, x[i]);
        m.most = fmax(m.most, x[i]);
    }
    m.kurtosis /= m.variance * m.variance;
    m.correlation /= m.variance;
    return m;
}

/* Each tolerance is about four standard errors. */
DEVICE_TEST(random_numbers_have_the_moments_of_their_distributions) {
    FV_SCOPED fv_context *ctx = test_context("seed=5");
    FV_SCOPED fv_tensor *uniform = fv_random_uniform(ctx, FV_F32, FV_SHAPE(SAMPLES), -1, 5);
    moments m = moments_of(uniform);
    EXPECT(m.least >= -1 && m.least < -0.999 && m.most <= 5 && m.most > 4.999);
    EXPECT_NEAR(m.mean, 2, 0.02);
    EXPECT_NEAR(m.variance, 3, 0.02);
    EXPECT_NEAR(m.correlation, 0, 0.02);
    FV_SCOPED fv_tensor *normal = fv_random_normal(ctx, FV_F32, FV_SHAPE(SAMPLES), -2, 2);
    m = moments_of(normal);
    EXPECT_NEAR(m.mean, -2, 0.02);
    EXPECT_NEAR(m.variance, 4, 0.03);
    EXPECT_NEAR(m.kurtosis, 3, 0.035);
    EXPECT_NEAR(m.correlation, 0, 0.02);
}

static double draw(fv_context *ctx) {
    FV_SCOPED fv_tensor *tensor = fv_random_uniform(ctx, FV_F64, (fv_shape){0}, 0, 1);
    double value = NAN;
    EXPECT_OK(fv_tensor_read(tensor, FV_F64, &value, 1));
    return value;
}

DEVICE_TEST(setting_the_seed_and_nothing_else_restarts_the_numbers) {
    FV_SCOPED fv_context *ctx = test_context("seed=9007199254740993");
    double first = draw(ctx), second = draw(ctx);
    EXPECT(first != second);
    REQUIRE_OK(fv_context_set(ctx, "seed=9007199254740992"));
    EXPECT(draw(ctx) != first);
    REQUIRE_OK(fv_context_set(ctx, "seed=9007199254740993"));
    EXPECT(draw(ctx) == first);
    REQUIRE_OK(fv_context_set(ctx, "training=true"));
    EXPECT(draw(ctx) == second);
}

DEVICE_TEST(a_seed_gives_the_numbers_that_it_gives_on_one_cpu_thread) {
    FV_SCOPED fv_context *ctx = test_context("seed=-7, threads=3");
    FV_SCOPED fv_context *cpu = fv_context_new("device=cpu, seed=-7, threads=1");
    const double rounding[] = {1e-13, 1e-6, 0x1p-7, 0x1p-10};
    for (fv_dtype dtype = FV_F64; dtype <= FV_F16; dtype++) {
        FV_SCOPED fv_tensor *uniform = fv_random_uniform(ctx, dtype, FV_SHAPE(3, 1667), -0.3, 1.1);
        FV_SCOPED fv_tensor *same = fv_random_uniform(cpu, dtype, FV_SHAPE(3, 1667), -0.3, 1.1);
        EXPECT_CLOSE(uniform, same, 0);
        FV_SCOPED fv_tensor *normal = fv_random_normal(ctx, dtype, FV_SHAPE(5001), 1, 2);
        FV_SCOPED fv_tensor *close = fv_random_normal(cpu, dtype, FV_SHAPE(5001), 1, 2);
        EXPECT_CLOSE(normal, close, rounding[dtype]);
    }
}

TEST(random_numbers_need_floats_and_a_range) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    EXPECT_NULL(fv_random_uniform(ctx, FV_I32, FV_SHAPE(1), 0, 1), FV_ERROR_ARGUMENT, "floating");
    EXPECT_NULL(fv_random_uniform(ctx, FV_F32, FV_SHAPE(1), 1, 0), FV_ERROR_ARGUMENT, "range");
    EXPECT_NULL(fv_random_normal(ctx, FV_F32, FV_SHAPE(1), NAN, 1), FV_ERROR_ARGUMENT, "range");
    EXPECT_NULL(fv_random_normal(NULL, FV_F32, FV_SHAPE(1), 0, 1), FV_ERROR_ARGUMENT,
                "`ctx` is NULL");
}
