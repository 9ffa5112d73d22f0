/* Matrix products, with transposes and factors. */
#include "algebra/operands.h"

#include "core/floats.h"
#include "core/options.h"

typedef struct settings {
    bool transpose_a, transpose_b, tf32;
} settings;

static const fv_option options_table[] = {
    FV_OPTION(settings, transpose_a, BOOL, "false", NULL, NULL),
    FV_OPTION(settings, transpose_b, BOOL, "false", NULL, NULL),
    FV_OPTION(settings, tf32, BOOL, "false", NULL, NULL),
    {0}};

/* The operands are of one type, on the context's device, and already transposed. */
typedef struct product {
    fv_context *ctx;
    fv_tensor *a, *b;
    bool tf32;
    fv_dtype dtype;
    fv_shape shape;
} product;

#define SCOPED_PRODUCT __attribute__((cleanup(release_product)))
static void release_product(product *p) {
    fv_unref_all((void *[]){p->a, p->b, p->ctx}, 3);
}

static fv_tensor *operand(fv_context *ctx, fv_tensor *tensor, fv_dtype dtype, bool transposes) {
    FV_SCOPED fv_tensor *converted = fv_converted(ctx, tensor, dtype);
    return transposes ? fv_tensor_transposed(converted) : fv_steal(&converted);
}

static fv_status prepare(product *p, const char *function, fv_context *ctx, fv_tensor *a,
                         fv_tensor *b, const char *options) {
    settings given;
    FV_NEED(p->ctx = fv_worker_for(function, ctx, FV_TENSORS(a, b)));
    FV_TRY(fv_check_floats(function, FV_TENSORS(a, b)));
    if (fv_options_parse(options_table, options, &given) != FV_OK)
        return fv_fail_within("%s", function);
    if (a->shape.rank < 2 || b->shape.rank < 2)
        return fv_fail(FV_ERROR_SHAPE,
                       "%s: expected matrices, got shapes %s and %s; a column is [K, 1]", function,
                       FV_SHOW(a->shape), FV_SHOW(b->shape));
    p->dtype = fv_dtype_joined(a->dtype, b->dtype);
    p->tf32 = given.tf32;
    FV_NEED((p->a = operand(p->ctx, a, p->dtype, given.transpose_a)) &&
            (p->b = operand(p->ctx, b, p->dtype, given.transpose_b)));
    if (fv_shape_of_matmul(p->a->shape, p->b->shape, &p->shape)) return FV_OK;
    return fv_fail(
        FV_ERROR_SHAPE,
        "%s: expected [..., M, K] and [..., K, N] whose leading axes broadcast, got %s and %s%s",
        function, FV_SHOW(p->a->shape), FV_SHOW(p->b->shape),
        given.transpose_a || given.transpose_b ? " once transposed" : "");
}

static fv_status multiply(const product *p, fv_tensor *c, bool adds) {
    return fv_multiply_matrices(p->ctx, (fv_matmul_args){p->tf32, adds}, c, p->a, p->b, NULL);
}

fv_tensor *fv_tensor_matmul(fv_context *ctx, fv_tensor *a, fv_tensor *b, const char *options) {
    SCOPED_PRODUCT product p = {0};
    if (prepare(&p, __func__, ctx, a, b, options) != FV_OK) return NULL;
    FV_SCOPED fv_tensor *c = fv_tensor_empty(p.ctx, p.dtype, p.shape);
    return multiply(&p, c, false) == FV_OK ? fv_steal(&c) : NULL;
}

static bool can_take_product(const product *p, const fv_tensor *c) {
    return fv_has_spec(c, (fv_spec){p->dtype, p->shape}) && fv_device_of(c) == p->ctx->device &&
           fv_tensor_has_layout(c, fv_row_major()) && !fv_may_overlap(c, p->a) &&
           !fv_may_overlap(c, p->b);
}

static fv_status blend(const product *p, fv_tensor *c, double alpha, double beta) {
    FV_SCOPED fv_tensor *ab = fv_tensor_empty(p->ctx, fv_dtype_widened(p->dtype), p->shape);
    FV_TRY(multiply(p, ab, false));
    FV_SCOPED fv_tensor *target = fv_converted(p->ctx, c, c->dtype);
    FV_TRY(FV_MAP(p->ctx, target, beta == 0 ? "alpha * ab" : "alpha * ab + beta * c",
                  {"alpha", .number = alpha}, {"beta", .number = beta}, {"ab", .tensor = ab},
                  {"c", .tensor = target}));
    return target == c ? FV_OK : fv_copy(p->ctx, c, target);
}

static bool is_product_shape(const product *p, const fv_shape *c) {
    return fv_shape_broadcasts_to(&p->shape, c) &&
           memcmp(c->dims + c->rank - 2, p->shape.dims + p->shape.rank - 2, 2 * sizeof *c->dims) ==
               0;
}

fv_status fv_tensor_gemm(fv_context *ctx, fv_tensor *c, double alpha, fv_tensor *a, fv_tensor *b,
                         double beta, const char *options) {
    FV_OWN_FLOATS();
    FV_TRY(fv_check_writable(__func__, c));
    FV_TRY(fv_check_floats(__func__, &c, 1));
    SCOPED_PRODUCT product p = {0};
    FV_TRY(prepare(&p, __func__, ctx, a, b, options));
    if (!is_product_shape(&p, &c->shape))
        return fv_fail(FV_ERROR_SHAPE, "%s: the product has shape %s, but c has %s", __func__,
                       FV_SHOW(p.shape), FV_SHOW(c->shape));
    bool is_plain = alpha == 1 && (beta == 0 || beta == 1) && can_take_product(&p, c);
    return is_plain ? multiply(&p, c, beta == 1) : blend(&p, c, alpha, beta);
}
