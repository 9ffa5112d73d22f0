#include "core/pass.h"

#include "refcount/memory.h"

DEVICE_TEST(gemm_agrees_with_a_plain_loop_for_every_transpose_and_factor) {
    enum { M = 5, K = 7, N = 3 };
    static const double factors[][2] = {{1, 0}, {1, 1}, {-0.5, 0}, {2, -3}};
    FV_SCOPED fv_context *ctx = test_context(NULL);
    for (int i = 0; i < 4 * FV_LENGTH(factors); i++) {
        int turns_a = i & 1, turns_b = i >> 1 & 1;
        double alpha = factors[i / 4][0], beta = factors[i / 4][1], expected[M * N];
        FV_SCOPED fv_tensor *a = test_noise(FV_F64, turns_a ? FV_SHAPE(K, M) : FV_SHAPE(M, K), 1);
        FV_SCOPED fv_tensor *b = test_noise(FV_F64, turns_b ? FV_SHAPE(N, K) : FV_SHAPE(K, N), 2);
        FV_SCOPED fv_tensor *c = test_noise(FV_F64, FV_SHAPE(M, N), 3);
        const double *as = fv_tensor_data(a), *bs = fv_tensor_data(b), *cs = fv_tensor_data(c);
        for (int at = 0; at < M * N; at++) {
            int m = at / N, n = at % N;
            expected[at] = beta * cs[at];
            for (int k = 0; k < K; k++)
                expected[at] += alpha * as[turns_a ? k * M + m : m * K + k] *
                                bs[turns_b ? n * K + k : k * N + n];
        }
        fv_replace(&c, fv_tensor_to(ctx, c, FV_F64));
        if (beta == 0) EXPECT_OK(fv_tensor_fill(ctx, c, NAN));
        char options[64];
        snprintf(options, sizeof options, "transpose_a=%d, transpose_b=%d", turns_a, turns_b);
        EXPECT_OK(fv_tensor_gemm(ctx, c, alpha, a, b, beta, options));
        EXPECT_ARRAY(c, 1e-13, expected, M * N);
    }
}

DEVICE_TEST(c_may_be_an_operand_a_part_or_a_larger_stack) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *m = FLOATS(FV_SHAPE(2, 2), 1, 2, 3, 4), *wide = ZEROS(2, 3),
                        *stack = ZEROS(2, 2, 2);
    FV_SCOPED fv_tensor *part = fv_tensor_narrow(wide, 1, 1, 2),
                        *narrow = fv_tensor_to(ctx, m, FV_BF16);
    FV_SCOPED fv_tensor *square = fv_tensor_matmul(ctx, narrow, m, NULL);
    EXPECT_VALUES(square, 0, 7, 10, 15, 22);
    EXPECT_OK(fv_tensor_gemm(ctx, part, 1, narrow, narrow, 0, NULL));
    EXPECT_VALUES(wide, 0, 0, 7, 10, 0, 15, 22);
    EXPECT_OK(fv_tensor_gemm(ctx, stack, 1, m, m, 0, NULL));
    EXPECT_VALUES(stack, 0, 7, 10, 15, 22, 7, 10, 15, 22);
    EXPECT_OK(fv_tensor_gemm(ctx, square, 1, square, m, 1, NULL));
    EXPECT_VALUES(square, 0, 44, 64, 96, 140);

    FV_SCOPED fv_tensor *left = ZEROS(2, 0), *right = ZEROS(0, 2);
    EXPECT_OK(fv_tensor_gemm(ctx, m, 1, left, right, 2, NULL));
    EXPECT_VALUES(m, 0, 2, 4, 6, 8);
}

TEST(operands_that_do_not_fit_are_named) {
    FV_SCOPED fv_tensor *a = ZEROS(2, 3), *column = ZEROS(3, 1), *vector = ZEROS(3);
    FV_SCOPED fv_tensor *whole = fv_tensor_to(NULL, a, FV_I32);
    EXPECT_NULL(fv_tensor_matmul(NULL, a, a, NULL), FV_ERROR_SHAPE, "got [2, 3] and [2, 3]");
    EXPECT_NULL(fv_tensor_matmul(NULL, a, vector, NULL), FV_ERROR_SHAPE, "expected matrices");
    EXPECT_NULL(fv_tensor_matmul(NULL, whole, column, NULL), FV_ERROR_SHAPE, "expected floats");
    EXPECT_NULL(fv_tensor_matmul(NULL, a, a, "transpose=true"), FV_ERROR_OPTION, "transpose_a");
    EXPECT_FAILS(fv_tensor_gemm(NULL, a, 1, a, column, 0, NULL), FV_ERROR_SHAPE,
                 "[2, 1], but c has [2, 3]");
    EXPECT_NULL(fv_ridge_solve(NULL, a, vector, 1), FV_ERROR_SHAPE, "got [2, 3] and [3]");
    EXPECT_NULL(fv_ridge_solve(NULL, a, a, -1), FV_ERROR_ARGUMENT, "not negative");
}

/* At the least, the slope x' (x w - y) + penalty w is zero. */
static void expect_least(fv_context *ctx, int64_t rows, int64_t features, int64_t targets,
                         double penalty) {
    FV_SCOPED fv_tensor *x = test_noise(FV_F64, FV_SHAPE(rows, features), 1);
    FV_SCOPED fv_tensor *y = test_noise(FV_F64, FV_SHAPE(rows, targets), 2);
    FV_SCOPED fv_tensor *w = fv_ridge_solve(ctx, x, y, penalty), *zeros = ZEROS(features, targets);
    EXPECT_OK(fv_tensor_gemm(ctx, y, 1, x, w, -1, NULL));
    EXPECT_OK(fv_tensor_gemm(ctx, w, 1, x, y, penalty, "transpose_a=true"));
    EXPECT_THAT(EXPECT_CLOSE(w, zeros, 1e-10), "for %lld x %lld", (long long)rows,
                (long long)features);
}

DEVICE_TEST(a_ridge_solution_has_no_slope) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    expect_least(ctx, 1, 1, 1, 0.5);
    expect_least(ctx, 4200, 49, 3, 0);
    expect_least(ctx, 200, 144, 17, 0.01);
    expect_least(ctx, 101, 2100, 2, 3);
    expect_least(ctx, 0, 4, 2, 1);
}

DEVICE_TEST(ridge_fits_a_line_and_refuses_what_it_cannot_decide) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *x = FLOATS(FV_SHAPE(3, 2), 1, 1000, 1, 1001, 1, 1002),
                        *y = VECTOR(2003, 2005, 2007);
    FV_SCOPED fv_tensor *w = fv_ridge_solve(ctx, x, y, 0);
    EXPECT_SHAPE(w, "[2]");
    EXPECT_VALUES(w, 1e-5, 3, 2);
    EXPECT(fv_tensor_dtype(w) == FV_F32);
    FV_SCOPED fv_tensor *twice = FLOATS(FV_SHAPE(3, 2), 0.1, 0.2, 0.3, 0.6, 0.7, 1.4),
                        *bad = VECTOR(1, NAN, 1);
    EXPECT_NULL(fv_ridge_solve(ctx, twice, y, 0), FV_ERROR_VALUE, "too small");
    EXPECT_NULL(fv_ridge_solve(ctx, x, bad, 1), FV_ERROR_VALUE, "y has a value that is not finite");
    EXPECT_OK(fv_tensor_fill(ctx, x, INFINITY));
    EXPECT_NULL(fv_ridge_solve(ctx, x, y, 1), FV_ERROR_VALUE, "x has a value that is not finite");
}

/* As with the years of birth and death beside the age. */
DEVICE_TEST(ridge_refuses_a_small_column_that_is_the_difference_of_two_large_ones) {
    enum { ROWS = 1000 };
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *y = test_noise(FV_F64, FV_SHAPE(ROWS), 1);
    for (int seed = 0; seed < 20; seed++) {
        FV_SCOPED fv_tensor *x = test_noise(FV_F64, FV_SHAPE(ROWS, 3), seed);
        double(*row)[3] = fv_tensor_data(x);
        for (int i = 0; i < ROWS; i++) {
            row[i][0] = 1950 + 20 * row[i][0];
            row[i][2] = 40 + 10 * row[i][2];
            row[i][1] = row[i][0] + row[i][2];
        }
        EXPECT_NULL(fv_ridge_solve(ctx, x, y, seed % 2 * 1e-12), FV_ERROR_VALUE, "too small");
        FV_SCOPED fv_tensor *w = fv_ridge_solve(ctx, x, y, 1);
        EXPECT(w);
    }
}

DEVICE_TEST(ridge_does_not_mind_columns_of_very_different_sizes) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *x = TENSOR(FV_F64, FV_SHAPE(3, 2), 1e-12, 1e12, 2e-12, 0, 0, 3e12);
    FV_SCOPED fv_tensor *y = VECTOR(2, 2, 3), *w = fv_ridge_solve(ctx, x, y, 0);
    FV_SCOPED fv_tensor *sizes = TENSOR(FV_F64, FV_SHAPE(2), 1e-12, 1e12);
    EXPECT_OK(fv_tensor_multiply_into(ctx, w, w, sizes));
    EXPECT_VALUES(w, 1e-12, 1, 1);
}

static fv_status use_everything(void) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, threads=1");
    FV_SCOPED fv_tensor *x = TENSOR(FV_F32, FV_SHAPE(2, 3), 1, 0, 2, 0, 1, 1), *y = VECTOR(1, 2);
    FV_SCOPED fv_tensor *counts = TENSOR(FV_I32, FV_SHAPE(2), 4, 2);
    FV_NEED(ctx && x && y && counts);
    FV_TRY(fv_tensor_divide_into(ctx, counts, counts, counts));
    FV_SCOPED fv_tensor *gram = fv_tensor_matmul(ctx, x, x, "transpose_b=true");
    FV_TRY(fv_tensor_gemm(ctx, x, 2, gram, x, 1, NULL));
    FV_SCOPED fv_tensor *w = fv_ridge_solve(ctx, x, y, 1),
                        *largest = fv_tensor_reduce(ctx, w, FV_MAX_OF, NULL);
    FV_NEED(largest);
    return FV_OK;
}

TEST(survives_running_out_of_memory) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(use_everything);
}
