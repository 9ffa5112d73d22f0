#include "train/history.h"

#include "core/ops.h"
#include "core/views.h"
#include "train/packing.h"

#include <math.h>

enum { GRADIENT_ROW };

static int64_t row_count(const fv_history *history) {
    return 1 + 2 * history->size;
}

/* The newest pair has age 0, and the next to come -1. */
static int64_t y_row(const fv_history *history, int64_t age) {
    return 1 + (history->pairs - 1 - age) % FV_MAX(history->size, 1);
}

static int64_t s_row(const fv_history *history, int64_t age) {
    return y_row(history, age) + history->size;
}

static double *products_of(const fv_history *history, int64_t row) {
    return history->products + row * row_count(history);
}

static double *coefficients_of(const fv_history *history) {
    return products_of(history, history->size + 1);
}

fv_status fv_history_clear(fv_history *history, fv_context *ctx) {
    history->pairs = history->measured = 0;
    history->scale = 0;
    return fv_fill(ctx, history->rows, 0);
}

fv_status fv_history_prepare(fv_history *history, fv_context *ctx, int64_t size,
                             const fv_tensor *vector, int64_t variables) {
    fv_shape shape = FV_SHAPE(2 * size + 1, fv_count(vector));
    bool fits = history->rows && fv_shape_equal(&history->rows->shape, &shape) &&
                history->variables == variables;
    if (!fits) fv_history_free(history);
    FV_SCOPED fv_tensor *rows = fits ? fv_converted(ctx, history->rows, vector->dtype)
                                     : fv_filled(ctx, vector->dtype, shape, 0);
    FV_NEED(rows);
    if (!history->products)
        FV_NEED(history->products =
                    fv_alloc_zeros((size_t)((size + 2) * shape.dims[0]), sizeof(double)));
    fv_replace(&history->rows, fv_steal(&rows));
    history->size = size;
    history->variables = variables;
    return FV_OK;
}

void fv_history_free(fv_history *history) {
    fv_unref(history->rows);
    fv_free(history->products);
    *history = (fv_history){0};
}

static fv_status subtract(fv_context *ctx, fv_tensor *out, fv_tensor *const *both) {
    return FV_MAP(ctx, out, "new - old", {"old", .tensor = both[0]}, {"new", .tensor = both[1]});
}

fv_status fv_history_add(fv_history *history, fv_context *ctx, fv_tensor *const *x,
                         fv_tensor *const *gradients) {
    FV_SCOPED fv_tensor *s = fv_tensor_item(history->rows, s_row(history, -1));
    FV_SCOPED fv_tensor *y = fv_tensor_item(history->rows, y_row(history, -1));
    FV_NEED(s && y);
    FV_TRY(subtract(ctx, s, x));
    FV_TRY(subtract(ctx, y, gradients));
    history->pairs++;
    return FV_OK;
}

/* Returns a view of [rows, length] as [blocks, rows, the length of a block]. */
static fv_tensor *in_blocks(const fv_tensor *rows) {
    int64_t length = rows->shape.dims[1], blocks = fv_block_count(length);
    fv_tensor *view = fv_tensor_view(rows);
    if (!view) return NULL;
    view->shape = FV_SHAPE(blocks, rows->shape.dims[0], length / blocks);
    memcpy(view->strides, (int64_t[]){length / blocks, rows->strides[0], 1}, 3 * sizeof(int64_t));
    return view;
}

/* Reads the products of each row of `some` with each of `all`. Blocks are multiplied apart and
 * added up in f64, which keeps long sums exact enough and gives a GPU work for all its cores. */
static fv_status read_products(fv_context *ctx, fv_tensor *some, fv_tensor *all, double *products) {
    FV_SCOPED fv_tensor *left = in_blocks(some), *blocks = in_blocks(all);
    FV_SCOPED fv_tensor *right = fv_tensor_transposed(blocks);
    FV_NEED(left && right);
    int64_t height = some->shape.dims[0], width = all->shape.dims[0];
    FV_SCOPED fv_tensor *parts =
        fv_tensor_empty(ctx, all->dtype, FV_SHAPE(left->shape.dims[0], height, width));
    FV_SCOPED fv_tensor *sums = fv_tensor_empty(ctx, FV_F64, FV_SHAPE(height, width));
    FV_TRY(fv_multiply_matrices(ctx, (fv_matmul_args){0}, parts, left, right, NULL));
    FV_TRY(fv_sum(ctx, sums, parts, 1));
    return fv_read(ctx, sums, FV_F64, products);
}

/* Any change in which elements are free changes every product. */
static fv_status measure_free(fv_history *history, fv_context *ctx, fv_tensor *is_free) {
    FV_SCOPED fv_tensor *rows = fv_tensor_part(history->rows, 0, 0, history->size + 1);
    FV_NEED(rows);
    FV_SCOPED fv_tensor *masked = fv_tensor_empty_like(ctx, rows->dtype, rows);
    FV_TRY(FV_MAP(ctx, masked, "where(is_free, row, 0)", {"row", .tensor = rows},
                  {"is_free", .tensor = is_free}));
    history->measured = 0;
    return read_products(ctx, masked, history->rows, history->products);
}

/* Takes the products of the gradient and of one y. */
static fv_status measure_pair(fv_history *history, fv_context *ctx, int64_t y) {
    int64_t width = row_count(history);
    FV_SCOPED fv_tensor *rows = fv_view_of_range(history->rows, (fv_range){0, GRADIENT_ROW, 2, y});
    FV_SCOPED_MEMORY double *read = fv_alloc_zeros((size_t)(2 * width), sizeof *read);
    FV_NEED(rows && read);
    FV_TRY(read_products(ctx, rows, history->rows, read));
    for (int i = 0; i < 2; i++) {
        int64_t row = i == 0 ? GRADIENT_ROW : y;
        memcpy(products_of(history, row), read + i * width, (size_t)width * sizeof *read);
        for (int64_t other = 0; other <= history->size; other++)
            products_of(history, other)[row] = read[i * width + other];
    }
    return FV_OK;
}

/* The recursion never needs the product of a y with a later s, so only new pairs are measured. That
 * is one, except after a checkpoint: taking those in turn too gives the same bits as before it. */
static fv_status measure_new(fv_history *history, fv_context *ctx) {
    int64_t count = FV_MIN(FV_MAX(history->pairs - history->measured, 1), history->size);
    for (int64_t age = count - 1; age >= 0; age--)
        FV_TRY(measure_pair(history, ctx, y_row(history, age)));
    history->measured = history->pairs;
    return FV_OK;
}

/* s . y, or 0 for a pair that is of no use. */
static double curvature_of(const fv_history *history, int64_t age) {
    const double *products = products_of(history, y_row(history, age));
    double curvature = products[s_row(history, age)], square = products[y_row(history, age)];
    return curvature > 0 && isnormal(curvature / square) ? curvature : 0;
}

static double weighted_sum(const double *weights, const double *terms, int64_t stride,
                           int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        if (weights[i] != 0) sum += weights[i] * terms[i * stride];
    return sum;
}

/* Nocedal's two loops, on a vector that is held as its coefficient for each row. */
static void find_coefficients(fv_history *history) {
    int64_t width = row_count(history), count = FV_MIN(history->pairs, history->size);
    double *c = coefficients_of(history), scale = 0;
    memset(c, 0, (size_t)width * sizeof *c);
    c[GRADIENT_ROW] = -1;
    for (int64_t age = 0; age < count; age++) {
        int64_t y = y_row(history, age), s = s_row(history, age);
        double curvature = curvature_of(history, age);
        if (curvature == 0) continue;
        if (scale == 0) scale = curvature / products_of(history, y)[y];
        c[y] = -weighted_sum(c, history->products + s, width, history->size + 1) / curvature;
    }
    for (int64_t row = 0; row < width; row++) c[row] *= scale;
    for (int64_t age = count - 1; age >= 0; age--) {
        int64_t y = y_row(history, age), s = s_row(history, age);
        double curvature = curvature_of(history, age);
        if (curvature == 0) continue;
        c[s] = -c[y] / scale - weighted_sum(c, products_of(history, y), 1, width) / curvature;
    }
    history->scale = scale;
}

static fv_status combine_rows(const fv_history *history, fv_context *ctx, fv_tensor *direction) {
    FV_SCOPED fv_tensor *weights =
        fv_tensor_empty(ctx, history->rows->dtype, FV_SHAPE(1, row_count(history)));
    FV_SCOPED fv_tensor *out = fv_tensor_reshaped(direction, FV_SHAPE(1, fv_count(direction)));
    FV_TRY(fv_write(ctx, weights, FV_F64, coefficients_of(history)));
    return fv_multiply_matrices(ctx, (fv_matmul_args){0}, out, weights, history->rows, NULL);
}

fv_status fv_history_direct(fv_history *history, fv_context *ctx, fv_tensor *gradient,
                            fv_tensor *is_free, fv_tensor *direction) {
    if (history->pairs == 0) {
        history->scale = 0;
        return FV_OK;
    }
    FV_SCOPED fv_tensor *row = fv_tensor_item(history->rows, GRADIENT_ROW);
    FV_TRY(fv_copy(ctx, row, gradient));
    FV_TRY(is_free ? measure_free(history, ctx, is_free) : measure_new(history, ctx));
    find_coefficients(history);
    return history->scale > 0 ? combine_rows(history, ctx, direction) : FV_OK;
}
