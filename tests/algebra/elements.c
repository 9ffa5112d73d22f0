#include "core/pass.h"

static fv_tensor *on_device(fv_context *ctx, fv_tensor *taken) {
    FV_SCOPED fv_tensor *host = taken;
    return fv_tensor_to(ctx, host, fv_tensor_dtype(host));
}

DEVICE_TEST(a_matrix_meets_a_row_or_a_column_in_a_new_tensor) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *m = FLOATS(FV_SHAPE(2, 3), 1, 2, 3, 4, 5, 6), *row = VECTOR(10, 20, 0);
    FV_SCOPED fv_tensor *pair = VECTOR(2, -4),
                        *column = fv_tensor_reshape(ctx, pair, FV_SHAPE(-1, 1));
    FV_SCOPED fv_tensor *sum = fv_tensor_add(ctx, m, row),
                        *difference = fv_tensor_subtract(ctx, column, m);
    FV_SCOPED fv_tensor *outer = fv_tensor_multiply(NULL, column, row),
                        *ratio = fv_tensor_divide(ctx, m, row);
    EXPECT_VALUES(sum, 0, 11, 22, 3, 14, 25, 6);
    EXPECT_VALUES(difference, 0, 1, 0, -1, -8, -9, -10);
    EXPECT_VALUES(outer, 0, 20, 40, 0, -40, -80, 0);
    EXPECT_VALUES(ratio, 1e-7, 0.1, 0.1, INFINITY, 0.4, 0.25, INFINITY);
    EXPECT_TEXT(fv_tensor_device(outer), fv_context_device(ctx));
    EXPECT_NULL(fv_tensor_add(ctx, m, pair), FV_ERROR_SHAPE, "[2, 3] and [2] do not broadcast");
}

DEVICE_TEST(a_given_tensor_may_be_an_operand_a_part_of_one_or_on_the_host) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *m = on_device(ctx, FLOATS(FV_SHAPE(3, 2), 1, 2, 3, 5, 7, 11));
    FV_SCOPED fv_tensor *first_row = fv_tensor_narrow(m, 0, 0, 1),
                        *last_column = fv_tensor_narrow(m, 1, 1, 1);
    EXPECT_OK(fv_tensor_subtract_into(ctx, m, m, first_row));
    EXPECT_VALUES(m, 0, 0, 0, 2, 3, 6, 9);
    EXPECT_OK(fv_tensor_multiply_into(ctx, last_column, last_column, last_column));
    EXPECT_VALUES(m, 0, 0, 0, 2, 9, 6, 81);
    FV_SCOPED fv_tensor *top = fv_tensor_narrow(m, 0, 0, 2), *bottom = fv_tensor_narrow(m, 0, 1, 2);
    EXPECT_OK(fv_tensor_add_into(ctx, bottom, bottom, top));
    EXPECT_VALUES(m, 0, 0, 0, 2, 9, 8, 90);
    FV_SCOPED fv_tensor *host = fv_tensor_new(FV_F64, FV_SHAPE(2, 2), NULL), *two = VECTOR(2);
    EXPECT_OK(fv_tensor_divide_into(ctx, host, bottom, two));
    EXPECT_VALUES(host, 0, 1, 4.5, 4, 45);
}

TEST(overlap_is_seen_through_wrapped_memory_and_across_runs) {
    enum { COUNT = 3000 };
    FV_SCOPED fv_tensor *x = ZEROS(COUNT + 1), *later = fv_tensor_narrow(x, 0, 1, COUNT);
    EXPECT_OK(fv_tensor_fill(NULL, x, 1));
    FV_SCOPED fv_tensor *earlier =
        fv_tensor_wrap(FV_F32, FV_SHAPE(COUNT), NULL, fv_tensor_data(x), NULL, NULL);
    EXPECT_OK(fv_tensor_add_into(NULL, later, later, earlier));
    FV_SCOPED fv_tensor *sum = fv_tensor_reduce(NULL, x, FV_SUM_OF, NULL);
    EXPECT_VALUES(sum, 0, 1 + 2 * COUNT);
    EXPECT_FAILS(fv_tensor_add_into(NULL, earlier, later, later), FV_ERROR_ARGUMENT, "read-only");
    EXPECT_FAILS(fv_tensor_fill(NULL, earlier, 0), FV_ERROR_ARGUMENT, "read-only");
}

DEVICE_TEST(integers_divide_rounding_down) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    const double large = 0x1p53 - 1;
    FV_SCOPED fv_tensor *a = TENSOR(FV_I64, FV_SHAPE(7), 7, -7, 7, -7, 0, large, -large);
    FV_SCOPED fv_tensor *b = TENSOR(FV_I32, FV_SHAPE(7), 2, 2, -2, -2, -5, 2, INT32_MAX);
    FV_SCOPED fv_tensor *quotient = fv_tensor_divide(ctx, a, b);
    EXPECT_VALUES(quotient, 0, 3, -4, -4, 3, 0, 0x1p52 - 1, -4194305);
    EXPECT(fv_tensor_dtype(quotient) == FV_I64);
    FV_SCOPED fv_tensor *floats = ZEROS(2), *sevens = fv_tensor_narrow(a, 0, 0, 2),
                        *twos = fv_tensor_narrow(b, 0, 0, 2);
    EXPECT_OK(fv_tensor_divide_into(ctx, floats, sevens, twos));
    EXPECT_VALUES(floats, 0, 3.5, -3.5);
}

DEVICE_TEST(integers_are_exact_or_leave_their_target_alone) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *bytes = on_device(ctx, TENSOR(FV_U8, FV_SHAPE(2), 200, 0));
    FV_SCOPED fv_tensor *one = TENSOR(FV_U8, FV_SHAPE(1), 1),
                        *wide = TENSOR(FV_I32, FV_SHAPE(2), 0, 0);
    EXPECT_FAILS(fv_tensor_divide_into(ctx, bytes, one, bytes), FV_ERROR_VALUE, "divided by zero");
    EXPECT_FAILS(fv_tensor_add_into(ctx, bytes, bytes, bytes), FV_ERROR_VALUE, "does not fit u8");
    EXPECT_NULL(fv_tensor_subtract(ctx, bytes, one), FV_ERROR_VALUE, "does not fit u8");
    EXPECT_VALUES(bytes, 0, 200, 0);
    EXPECT_OK(fv_tensor_multiply_into(ctx, wide, bytes, bytes));
    EXPECT_VALUES(wide, 0, 40000, 0);
    EXPECT_OK(fv_tensor_multiply_into(ctx, wide, wide, wide));
    EXPECT_NULL(fv_tensor_add(ctx, wide, wide), FV_ERROR_VALUE, "does not fit i32");
    FV_SCOPED fv_tensor *huge = fv_tensor_new(FV_I64, FV_SHAPE(1), (int64_t[]){(1LL << 53) + 1});
    EXPECT_NULL(fv_tensor_subtract(ctx, huge, huge), FV_ERROR_VALUE, "2^53");
    FV_SCOPED fv_tensor *half = VECTOR(0.5);
    EXPECT_FAILS(fv_tensor_add_into(ctx, wide, wide, half), FV_ERROR_SHAPE,
                 "floats do not go into i32");
}

TEST(the_result_has_the_wider_type) {
    static const fv_dtype cases[][3] = {{FV_F32, FV_F64, FV_F64}, {FV_BF16, FV_F16, FV_F32},
                                        {FV_F16, FV_F16, FV_F16}, {FV_I64, FV_BF16, FV_BF16},
                                        {FV_F32, FV_I32, FV_F32}, {FV_U8, FV_I32, FV_I32}};
    for (int i = 0; i < FV_LENGTH(cases); i++) {
        FV_SCOPED fv_tensor *a = TENSOR(cases[i][0], FV_SHAPE(1), 3),
                            *b = TENSOR(cases[i][1], FV_SHAPE(1), 2);
        FV_SCOPED fv_tensor *y = fv_tensor_divide(NULL, a, b);
        EXPECT(fv_tensor_dtype(y) == cases[i][2]);
        EXPECT_VALUES(y, 0, fv_dtype_is_float(cases[i][2]) ? 1.5 : 1);
    }
}

DEVICE_TEST(fills_and_reductions) {
    FV_SCOPED fv_context *ctx = test_context("seed=5"), *twin = test_context("seed=5");
    FV_SCOPED fv_tensor *m = on_device(ctx, ZEROS(2, 3)), *middle = fv_tensor_narrow(m, 1, 1, 1);
    EXPECT_OK(fv_tensor_fill(ctx, middle, 4));
    FV_SCOPED fv_tensor *sums = fv_tensor_reduce(ctx, m, FV_SUM_OF, "dims=0");
    FV_SCOPED fv_tensor *places = fv_tensor_reduce(ctx, m, FV_ARGMAX_OF, "dims=1");
    EXPECT_VALUES(sums, 0, 0, 8, 0);
    EXPECT_VALUES(places, 0, 1, 1);
    EXPECT_FAILS(fv_tensor_fill(ctx, places, 0.5), FV_ERROR_VALUE, "i64 does not hold 0.5");
    EXPECT_FAILS(fv_tensor_fill(ctx, places, NAN), FV_ERROR_VALUE, "does not hold");
    EXPECT_FAILS(fv_tensor_fill(ctx, places, 0x1p63), FV_ERROR_VALUE, "does not hold");
    EXPECT_OK(fv_tensor_fill(ctx, places, -0x1p60));
    EXPECT_VALUES(places, 0, -0x1p60, -0x1p60);

    FV_SCOPED fv_tensor *uniform = fv_random_uniform(twin, FV_F32, FV_SHAPE(2, 3), -1, 3);
    FV_SCOPED fv_tensor *normal = fv_random_normal(twin, FV_F32, FV_SHAPE(2, 1), 5, 2);
    EXPECT_OK(fv_tensor_fill_uniform(ctx, m, -1, 3));
    EXPECT_CLOSE(m, uniform, 0);
    EXPECT_OK(fv_tensor_fill_normal(ctx, middle, 5, 2));
    EXPECT_CLOSE(middle, normal, 0);
}

TEST(misuse_is_an_error_and_nothing_is_fine) {
    FV_SCOPED fv_tensor *x = ZEROS(2, 3), *row = ZEROS(3),
                        *none = fv_tensor_new(FV_I32, FV_SHAPE(0, 3), NULL);
    FV_SCOPED fv_tensor *empty = fv_tensor_divide(NULL, none, none);
    EXPECT_SHAPE(empty, "[0, 3]");
    EXPECT_NULL(fv_tensor_add(NULL, x, NULL), FV_ERROR_ARGUMENT, "fv_tensor_add");
    EXPECT_FAILS(fv_tensor_add_into(NULL, NULL, x, x), FV_ERROR_ARGUMENT, "out");
    EXPECT_FAILS(fv_tensor_add_into(NULL, row, x, x), FV_ERROR_SHAPE, "broadcast to [3]");
    EXPECT_FAILS(fv_tensor_fill_normal(NULL, x, 0, 1), FV_ERROR_ARGUMENT,
                 "fv_tensor_fill_normal: `ctx`");
    EXPECT_NULL(fv_tensor_reduce(NULL, x, (fv_reduce_mode)9, NULL), FV_ERROR_ARGUMENT, "no mode 9");
    EXPECT_NULL(fv_tensor_reshape(NULL, x, FV_SHAPE(4)), FV_ERROR_SHAPE, "do not fit");
}

TEST(writing_a_tensor_that_a_backward_pass_needs_is_noticed) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_tensor *x = VECTOR(3);
    FV_SCOPED fv_result *y = APPLY(ctx, fv_formula("x * x", NULL), fv_watched(x));
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    EXPECT_OK(fv_tensor_add_into(ctx, x, x, x));
    EXPECT_FAILS(fv_accumulate(y, deltas, NULL), FV_ERROR_STATE, "");
}
