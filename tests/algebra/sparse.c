/* Sparse matrices and their products, against plain loops over the triplets. */
#include "io/files.h"

#include "core/ops.h"

#include <math.h>
#include <stdlib.h>

enum { MOST = 6000 };

typedef struct triplets {
    int64_t rows, columns, count, row[MOST], column[MOST];
    double value[MOST];
} triplets;

/* Row 0 is long, the odd rows are empty, and the values sum exactly. */
static const triplets *draw(int64_t rows, int64_t columns, int64_t count) {
    static triplets t;
    uint64_t state = 7;
    t.rows = rows, t.columns = columns, t.count = count;
    for (int64_t i = 0; i < count; i++) {
        t.row[i] = i % 4 ? (int64_t)(next_random_bits(&state) % (uint64_t)rows) / 2 * 2 : 0;
        t.column[i] =
            i % 7 == 6 ? t.column[i - 4] : (int64_t)(next_random_bits(&state) % (uint64_t)columns);
        t.value[i] = (double)(next_random_bits(&state) % 17) / 8 - 1;
    }
    return &t;
}

static fv_sparse *matrix_of(fv_context *ctx, const triplets *t, fv_dtype dtype) {
    FV_SCOPED fv_sparse *a =
        fv_sparse_new(t->rows, t->columns, t->row, t->column, FV_F64, t->value, t->count);
    return fv_sparse_to(ctx, a, dtype);
}

/* Returns start + A x, or start + A' x, in f64; `start` may be NULL. */
static fv_tensor *plain_product(const triplets *t, bool transposes, fv_tensor *x,
                                fv_tensor *start) {
    fv_shape shape = fv_tensor_shape(x);
    int64_t width = shape.rank == 2 ? shape.dims[1] : 1;
    shape.dims[0] = transposes ? t->columns : t->rows;
    FV_SCOPED fv_tensor *wide = fv_copied(NULL, x, FV_F64, fv_row_major());
    fv_tensor *y =
        start ? fv_copied(NULL, start, FV_F64, fv_row_major()) : fv_tensor_new(FV_F64, shape, NULL);
    const double *from = fv_tensor_data(wide);
    double *to = fv_tensor_data(y);
    const int64_t *written = transposes ? t->column : t->row,
                  *read = transposes ? t->row : t->column;
    for (int64_t i = 0; from && to && i < t->count; i++)
        for (int64_t j = 0; j < width; j++)
            to[written[i] * width + j] += t->value[i] * from[read[i] * width + j];
    return y;
}

/* [[0, 3, 0, -1], [0, 0, 0, 0], [5, 0, 0, 0], [0, 0, 0, 0]] */
static fv_sparse *small_matrix(void) {
    return fv_sparse_new(4, 4, (int64_t[]){2, 0, 0, 2, 0, 2}, (int64_t[]){2, 3, 1, 0, 1, 2}, FV_F32,
                         (float[]){4, -1, 1, 5, 2, -4}, 6);
}

TEST(triplets_are_sorted_and_summed) {
    FV_SCOPED fv_sparse *a = small_matrix();
    EXPECT(fv_sparse_nonzeros(a) == 4 && fv_sparse_shape(a).dims[1] == 4);
    EXPECT(fv_tensor_dtype(fv_sparse_column_indices(a)) == FV_I32);
    EXPECT_VALUES(fv_sparse_row_offsets(a), 0, 0, 2, 2, 4, 4);
    EXPECT_VALUES(fv_sparse_column_indices(a), 0, 1, 3, 0, 2);
    EXPECT_VALUES(fv_sparse_values(a), 0, 3, -1, 5, 0);
    EXPECT(fv_live_objects("sparse") == 1);
}

TEST(long_rows_are_sorted_whatever_the_size_of_their_columns) {
    const int64_t sizes[] = {1, 256, 257, 70000, INT32_MAX, (int64_t)1 << 40};
    for (int i = 0; i < FV_LENGTH(sizes); i++) {
        const triplets *t = draw(1, sizes[i], 500);
        FV_SCOPED fv_sparse *a = matrix_of(NULL, t, FV_F64);
        int64_t columns[500], count = fv_sparse_nonzeros(a), found = 0;
        REQUIRE_OK(fv_tensor_read(fv_sparse_column_indices(a), FV_I64, columns, 500));
        const double *values = fv_tensor_data(fv_sparse_values(a));
        bool is_right = true;
        for (int64_t k = 0; k < count; k++) {
            double sum = 0;
            for (int64_t j = 0; j < t->count; j++)
                if (t->column[j] == columns[k]) sum += t->value[j], found++;
            is_right &= sum == values[k] && (k == 0 || columns[k - 1] < columns[k]);
        }
        EXPECT_THAT(is_right && found == t->count, "%lld columns", (long long)sizes[i]);
    }
}

DEVICE_TEST(triplets_may_be_tensors_of_any_kind) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *rows = TENSOR(FV_U8, FV_SHAPE(3), 1, 0, 1);
    FV_SCOPED fv_tensor *columns = TENSOR(FV_I32, FV_SHAPE(3), 2, 1, 2);
    FV_SCOPED fv_tensor *values = TENSOR(FV_F32, FV_SHAPE(3), 1, 2, 4);
    FV_SCOPED fv_tensor *narrow = fv_tensor_to(ctx, values, FV_BF16);
    FV_SCOPED fv_sparse *a = fv_sparse_from_tensors(2, 3, rows, columns, narrow);
    EXPECT(fv_tensor_dtype(fv_sparse_values(a)) == FV_BF16);
    EXPECT_VALUES(fv_sparse_values(a), 0, 2, 5);
    FV_SCOPED fv_tensor *y = fv_sparse_matmul(ctx, a, narrow);
    EXPECT(fv_tensor_dtype(y) == FV_BF16);
    EXPECT_VALUES(y, 0, 4, 20);
    EXPECT_NULL(fv_sparse_from_tensors(2, 3, rows, values, values), FV_ERROR_SHAPE, "integer");
    EXPECT_NULL(fv_sparse_from_tensors(2, 3, rows, columns, y), FV_ERROR_SHAPE, "one length");
}

TEST(bad_arguments_are_named) {
    const int64_t good[] = {0, 1}, low[] = {0, -1}, high[] = {0, (int64_t)1 << 32};
    const float v[] = {1, 2};
    EXPECT_NULL(fv_sparse_new(2, 3, low, good, FV_F32, v, 2), FV_ERROR_VALUE,
                "triplet 1, at row -1");
    EXPECT_NULL(fv_sparse_new(2, 3, good, high, FV_F32, v, 2), FV_ERROR_VALUE, "column 4294967296");
    EXPECT_NULL(fv_sparse_new(1, 3, good, good, FV_F32, v, 2), FV_ERROR_VALUE, "shape [1, 3]");
    EXPECT_NULL(fv_sparse_new(-2, 3, good, good, FV_F32, v, 2), FV_ERROR_SHAPE, "negative");
    EXPECT_NULL(fv_sparse_new(2, 3, NULL, good, FV_F32, v, 2), FV_ERROR_ARGUMENT,
                "triplets: the memory for shape [2] is NULL");
    FV_SCOPED fv_sparse *a = small_matrix();
    FV_SCOPED fv_tensor *x = fv_tensor_new(FV_F32, FV_SHAPE(4), NULL);
    FV_SCOPED fv_tensor *other = fv_tensor_new(FV_F32, FV_SHAPE(5), NULL);
    fv_tensor *offsets = fv_sparse_row_offsets(a);
    EXPECT_NULL(fv_sparse_matmul(NULL, a, other), FV_ERROR_SHAPE, "x must be [4] or [4, N]");
    EXPECT_NULL(fv_sparse_matmul(NULL, a, offsets), FV_ERROR_SHAPE, "expected floats");
    EXPECT_FAILS(fv_sparse_matmul_add(NULL, other, a, x), FV_ERROR_SHAPE, "y has [5]");
    EXPECT_FAILS(fv_sparse_matmul_add(NULL, NULL, a, x), FV_ERROR_ARGUMENT, "`y` is NULL");
    EXPECT_NULL(fv_sparse_matmul(NULL, a, NULL), FV_ERROR_ARGUMENT, "`x` is NULL");
    EXPECT_NULL(fv_sparse_to(NULL, a, FV_I32), FV_ERROR_ARGUMENT, "floating");
    EXPECT_FAILS(fv_tensor_fill(NULL, offsets, 9), FV_ERROR_ARGUMENT, "read-only");
    EXPECT(fv_sparse_nonzeros(NULL) == -1 && !fv_sparse_matmul(NULL, NULL, x));
}

static void expect_products(fv_context *ctx, const triplets *t, fv_dtype dtype, fv_shape shape) {
    double tolerance = dtype == FV_F64 ? 1e-11 : 2e-4;
    FV_SCOPED fv_sparse *a = matrix_of(ctx, t, dtype);
    FV_SCOPED fv_tensor *x = test_noise(dtype, shape, 1);
    FV_SCOPED fv_tensor *once = plain_product(t, false, x, NULL);
    FV_SCOPED fv_tensor *twice = plain_product(t, false, x, once);
    FV_SCOPED fv_tensor *y = fv_sparse_matmul(ctx, a, x);
    EXPECT_CLOSE(y, once, tolerance);
    EXPECT_OK(fv_sparse_matmul_add(ctx, y, a, x));
    EXPECT_CLOSE(y, twice, tolerance);
    EXPECT_OK(fv_tensor_fill(ctx, y, NAN));
    EXPECT_OK(fv_sparse_matmul_into(ctx, y, a, x));
    EXPECT_CLOSE(y, once, tolerance);
}

DEVICE_TEST(products_match_plain_loops) {
    const int64_t sizes[][3] = {{37, 300, 900}, {1, 9, 20}, {9, 1, 20}, {5, 4, 0}, {3, 0, 0}};
    const int64_t widths[] = {0, 1, 3, 64, 83};
    for (int mode = 0; mode < 4; mode++) {
        for (int set = 0; test_use_kernels(set); set++) {
            FV_SCOPED fv_context *ctx = test_context(mode / 2 ? "deterministic=true" : NULL);
            fv_dtype dtype = mode % 2 ? FV_F64 : FV_F32;
            for (int i = 0; i < FV_LENGTH(sizes); i++) {
                const triplets *t = draw(sizes[i][0], sizes[i][1], sizes[i][2]);
                expect_products(ctx, t, dtype, FV_SHAPE(t->columns));
                for (int j = 0; j < FV_LENGTH(widths); j++)
                    expect_products(ctx, t, dtype, FV_SHAPE(t->columns, widths[j]));
            }
        }
    }
}

DEVICE_TEST(a_very_wide_product_is_whole) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    expect_products(ctx, draw(3, 2, 6), FV_F32, FV_SHAPE(2, (1 << 18) + 5));
}

DEVICE_TEST(operands_may_be_views_overlap_or_lie_elsewhere) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_sparse *a = small_matrix();
    FV_SCOPED fv_tensor *host = TENSOR(FV_F32, FV_SHAPE(9), 9, 1, 2, 3, 4, 1, 1, 1, 1);
    FV_SCOPED fv_tensor *all = fv_tensor_to(ctx, host, FV_F32);
    FV_SCOPED fv_tensor *x = fv_tensor_narrow(all, 0, 1, 4);
    FV_SCOPED fv_tensor *y = fv_tensor_narrow(all, 0, 5, 4);
    EXPECT_OK(fv_sparse_matmul_add(ctx, y, a, x));
    EXPECT_OK(fv_sparse_matmul_into(ctx, x, a, x));
    EXPECT_VALUES(all, 0, 9, 2, 0, 5, 0, 3, 1, 6, 1);

    FV_SCOPED fv_tensor *pairs = TENSOR(FV_F64, FV_SHAPE(4, 2), 1, 1, 2, 1, 3, 1, 4, 1);
    FV_SCOPED fv_tensor *left = fv_tensor_narrow(pairs, 1, 0, 1);
    FV_SCOPED fv_tensor *right = fv_tensor_narrow(pairs, 1, 1, 1);
    EXPECT_OK(fv_sparse_matmul_add(ctx, right, a, left));
    EXPECT_VALUES(pairs, 0, 1, 3, 2, 1, 3, 6, 4, 1);
}

OPENCL_TEST(opencl_leaves_products_to_the_cpu) {
    FV_SCOPED fv_context *ctx = test_context("strict=false");
    FV_SCOPED fv_sparse *a = small_matrix();
    FV_SCOPED fv_tensor *x = TENSOR(FV_F32, FV_SHAPE(4), 1, 2, 3, 4);
    FV_SCOPED fv_tensor *y = fv_sparse_matmul(ctx, a, x);
    EXPECT_OK(fv_sparse_matmul_add(ctx, y, a, x));
    EXPECT_VALUES(y, 0, 4, 0, 10, 0);
    EXPECT(fv_context_count(ctx, FV_COUNT_FALLBACKS) == 2);
    REQUIRE_OK(fv_context_set(ctx, "strict=true"));
    EXPECT_NULL(fv_sparse_matmul(ctx, a, x), FV_ERROR_UNSUPPORTED, "a sparse product");
}

static void expect_sampled(const fv_sparse *a, fv_tensor *actual, fv_tensor *y, fv_tensor *x) {
    static int64_t offsets[MOST], columns[MOST];
    static double expected[MOST];
    REQUIRE_OK(fv_tensor_read(a->csr.offsets, FV_I64, offsets, MOST));
    REQUIRE_OK(fv_tensor_read(a->csr.columns, FV_I64, columns, MOST));
    FV_SCOPED fv_tensor *left = fv_converted(NULL, y, FV_F64);
    FV_SCOPED fv_tensor *right = fv_converted(NULL, x, FV_F64);
    REQUIRE(left && right);
    const double *l = fv_address(left), *r = fv_address(right);
    int64_t width = x->shape.dims[1];
    for (int64_t row = 0; row < a->rows; row++)
        for (int64_t k = offsets[row]; k < offsets[row + 1]; k++) {
            expected[k] = 0;
            for (int64_t j = 0; j < width; j++)
                expected[k] += l[row * width + j] * r[columns[k] * width + j];
        }
    EXPECT_ARRAY(actual, 2e-4, expected, fv_sparse_nonzeros(a));
}

/* Leaves A x, A' y and the sampled y x' in `made`. */
static void run_primitives(const char *options, fv_dtype index, int64_t width, fv_tensor **made) {
    FV_SCOPED fv_context *ctx = test_context(options);
    const triplets *t = draw(301, 203, MOST);
    FV_SCOPED fv_sparse *a = matrix_of(ctx, t, FV_F32);
    REQUIRE(a);
    FV_SCOPED_CSR fv_csr csr = {fv_converted(ctx, a->csr.offsets, index),
                                fv_converted(ctx, a->csr.columns, index), fv_ref(a->csr.values)};
    FV_SCOPED fv_tensor *x = fv_random_normal(ctx, FV_F32, FV_SHAPE(t->columns, width), 0, 1);
    FV_SCOPED fv_tensor *y = fv_random_normal(ctx, FV_F32, FV_SHAPE(t->rows, width), 0, 1);
    REQUIRE(x && y);
    for (int transposes = 0; transposes < 2; transposes++) {
        fv_tensor *from = transposes ? y : x;
        FV_SCOPED fv_tensor *expected = plain_product(t, transposes, from, NULL);
        made[transposes] = fv_filled(ctx, FV_F32, (transposes ? x : y)->shape, NAN);
        EXPECT_OK(fv_multiply_sparse(ctx, (fv_sparse_args){.transposes = transposes},
                                     made[transposes], &csr, from));
        EXPECT_CLOSE(made[transposes], expected, 2e-4);
    }
    made[2] = fv_filled(ctx, FV_F32, csr.values->shape, NAN);
    EXPECT_OK(fv_sample_product(ctx, &(fv_csr){csr.offsets, csr.columns, made[2]}, y, x));
    expect_sampled(a, made[2], y, x);
}

DEVICE_TEST(the_primitives_take_indices_of_both_sizes) {
    for (int i = 0; i < 4; i++) {
        fv_tensor *made[3] = {0};
        run_primitives(NULL, i % 2 ? FV_I64 : FV_I32, i / 2 ? 21 : 1, made);
        fv_unref_all(made, 3);
    }
}

DEVICE_TEST(results_repeat_bit_for_bit_on_any_number_of_threads) {
    for (int64_t width = 1; width < 200; width += 198) {
        fv_tensor *first[3] = {0}, *second[3] = {0};
        run_primitives("deterministic=true, threads=1", FV_I32, width, first);
        run_primitives("deterministic=true, threads=3", FV_I32, width, second);
        for (int i = 0; i < 3; i++) EXPECT(bits_equal(first[i], second[i]));
        fv_unref_all(first, 3);
        fv_unref_all(second, 3);
    }
}

static fv_status build_and_multiply(void) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, threads=1");
    FV_NEED(ctx);
    FV_SCOPED fv_sparse *a = matrix_of(ctx, draw(4, 4, 300), FV_F16);
    FV_NEED(a);
    FV_SCOPED fv_tensor *x = fv_tensor_new(FV_F16, FV_SHAPE(4, 2), NULL);
    FV_SCOPED fv_tensor *y = fv_sparse_matmul(ctx, a, x);
    return fv_sparse_matmul_add(ctx, y, a, y);
}

TEST(sparse_matrices_survive_allocation_failures) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(build_and_multiply);
}
