/* Ridge regression by the smaller of two systems, in f64:
 *
 *     (x' x + penalty I) w = x' y        or        (x x' + penalty I) z = y,  w = x' z */
#include "algebra/cholesky.h"
#include "algebra/operands.h"
#include "core/floats.h"
#include "core/views.h"

#include <math.h>

enum { ROWS_AT_A_TIME = 2048 }; /* so that x is never held whole in f64 */

static fv_tensor *wide_rows(fv_context *ctx, fv_tensor *matrix, int64_t first) {
    int64_t count = FV_MIN(ROWS_AT_A_TIME, matrix->shape.dims[0] - first);
    FV_SCOPED fv_tensor *part = fv_tensor_part(matrix, 0, first, count);
    return fv_converted(ctx, part, FV_F64);
}

/* Returns a' b. */
static fv_tensor *product_of_columns(fv_context *ctx, fv_tensor *a, fv_tensor *b) {
    FV_SCOPED fv_tensor *c =
        fv_filled(ctx, FV_F64, FV_SHAPE(a->shape.dims[1], b->shape.dims[1]), 0);
    for (int64_t first = 0; c && first < a->shape.dims[0]; first += ROWS_AT_A_TIME) {
        FV_SCOPED fv_tensor *left = wide_rows(ctx, a, first), *turned = fv_tensor_transposed(left);
        FV_SCOPED fv_tensor *right = a == b ? fv_ref(left) : wide_rows(ctx, b, first);
        if (fv_multiply_matrices(ctx, (fv_matmul_args){.adds = true}, c, turned, right, NULL) !=
            FV_OK)
            return NULL;
    }
    return fv_steal(&c);
}

static fv_status check_finite(const fv_tensor *on_host, const char *name) {
    const double *values = fv_address(on_host);
    for (int64_t i = 0, count = fv_count(on_host); i < count; i++)
        if (!isfinite(values[i]))
            return fv_fail(FV_ERROR_VALUE,
                           "fv_ridge_solve: %s has a value that is not finite, or is too large",
                           name);
    return FV_OK;
}

/* Turns `right` into z, for (m' m + penalty I) z = right. */
static fv_status solve(fv_context *ctx, fv_tensor *m, double penalty, fv_tensor *right) {
    FV_SCOPED fv_tensor *gram = product_of_columns(ctx, m, m);
    fv_replace(&gram, fv_converted(ctx->host, gram, FV_F64));
    FV_NEED(gram && right);
    FV_TRY(check_finite(gram, "x"));
    FV_TRY(check_finite(right, "y"));
    double *values = fv_address(gram);
    for (int64_t i = 0, size = gram->shape.dims[0]; i < size; i++)
        values[i * (size + 1)] += penalty;
    bool is_definite;
    FV_TRY(fv_cholesky_solve(ctx->host, gram, right, &is_definite));
    if (is_definite) return FV_OK;
    return fv_fail(FV_ERROR_VALUE,
                   "fv_ridge_solve: x has rows or columns that depend on each other, and a penalty "
                   "of %s is too small to make up for that",
                   fv_number_text(penalty).text);
}

static fv_tensor *weights_for(fv_context *ctx, fv_tensor *x, fv_tensor *y, double penalty) {
    bool is_wide = x->shape.dims[1] > x->shape.dims[0];
    FV_SCOPED fv_tensor *m = is_wide ? fv_tensor_transposed(x) : fv_ref(x);
    FV_SCOPED fv_tensor *right = is_wide ? fv_ref(y) : product_of_columns(ctx, x, y);
    FV_SCOPED fv_tensor *z = fv_copied(ctx->host, right, FV_F64, fv_row_major());
    if (!m || solve(ctx, m, penalty, z) != FV_OK) return NULL;
    return is_wide ? product_of_columns(ctx, x, z) : fv_steal(&z);
}

static fv_status check_problem(const fv_tensor *x, const fv_tensor *y, double penalty) {
    if (x->shape.rank != 2 || y->shape.rank < 1 || y->shape.rank > 2 ||
        x->shape.dims[0] != y->shape.dims[0])
        return fv_fail(FV_ERROR_SHAPE,
                       "fv_ridge_solve: expected x [N, F] and y [N, K] or [N], got %s and %s",
                       FV_SHOW(x->shape), FV_SHOW(y->shape));
    if (penalty >= 0 && isfinite(penalty)) return FV_OK;
    return fv_fail(FV_ERROR_ARGUMENT,
                   "fv_ridge_solve: the penalty must be finite and not negative, got %s",
                   fv_number_text(penalty).text);
}

fv_tensor *fv_ridge_solve(fv_context *ctx, fv_tensor *x, fv_tensor *y, double penalty) {
    FV_OWN_FLOATS();
    FV_SCOPED fv_context *worker = fv_worker_for(__func__, ctx, FV_TENSORS(x, y));
    if (!worker || fv_check_floats(__func__, FV_TENSORS(x, y)) != FV_OK ||
        check_problem(x, y, penalty) != FV_OK)
        return NULL;
    FV_SCOPED fv_tensor *targets =
        y->shape.rank == 2 ? fv_ref(y) : fv_view_as(y, FV_SHAPE(y->shape.dims[0], 1));
    FV_SCOPED fv_tensor *w = targets ? weights_for(worker, x, targets, penalty) : NULL;
    if (y->shape.rank == 1) fv_replace(&w, fv_tensor_reshaped(w, FV_SHAPE(x->shape.dims[1])));
    return fv_converted(worker, w, fv_dtype_joined(x->dtype, y->dtype));
}
