/* Arithmetic and fills, element by element. */
#include "algebra/operands.h"

#include "core/floats.h"

#include <math.h>

/* Maps work on integers as doubles, which hold every whole number below this in size. */
#define EXACT_LIMIT 0x1p53

typedef struct operation {
    const char *function, *on_floats, *on_integers;
} operation;

static const operation addition = {"fv_tensor_add", "a + b", "a + b"};
static const operation subtraction = {"fv_tensor_subtract", "a - b", "a - b"};
static const operation multiplication = {"fv_tensor_multiply", "a * b", "a * b"};
static const operation division = {"fv_tensor_divide", "a / b", "floor(a / b)"};

typedef struct range {
    double low, high;
} range;

static range range_of(fv_dtype dtype) {
    if (dtype == FV_U8) return (range){0, UINT8_MAX};
    return dtype == FV_I32 ? (range){INT32_MIN, INT32_MAX} : (range){-0x1p63, nextafter(0x1p63, 0)};
}

enum { NO_FAULT, OUT_OF_RANGE, TOO_LARGE, BY_ZERO };

static fv_status check_integers(fv_context *ctx, const operation *o, const fv_tensor *out,
                                fv_tensor *a, fv_tensor *b) {
    if (fv_count(out) == 0) return FV_OK;
    range fits = range_of(out->dtype);
    FV_SCOPED fv_tensor *faults = fv_tensor_empty_like(ctx, FV_F32, out);
    FV_SCOPED fv_tensor *worst = fv_tensor_empty(ctx, FV_F32, (fv_shape){0});
    FV_TRY(
        FV_MAP(ctx, faults,
               "where(divides * (b == 0), by_zero, where(max(max(abs(a), abs(b)), abs(y)) >= limit,"
               " too_large, (y < low) + (y > high)))",
               {"a", .tensor = a}, {"b", .tensor = b}, {"y", .text = o->on_integers},
               {"divides", .number = o == &division}, {"by_zero", .number = BY_ZERO},
               {"too_large", .number = TOO_LARGE}, {"limit", .number = EXACT_LIMIT},
               {"low", .number = fits.low}, {"high", .number = fits.high}));
    FV_TRY(fv_largest(ctx, worst, faults));
    int32_t fault;
    FV_TRY(fv_read(ctx, worst, FV_I32, &fault));
    if (fault == BY_ZERO)
        return fv_fail(FV_ERROR_VALUE, "%s: an integer is divided by zero", o->function);
    if (fault == TOO_LARGE)
        return fv_fail(FV_ERROR_VALUE, "%s: integers of 2^53 or more in size would not be exact",
                       o->function);
    if (fault == NO_FAULT) return FV_OK;
    return fv_fail(FV_ERROR_VALUE, "%s: a result does not fit %s; write into a wider tensor",
                   o->function, fv_dtype_name(out->dtype));
}

static bool is_same_view(const fv_tensor *a, const fv_tensor *b) {
    return fv_address(a) == fv_address(b) && fv_has_spec(a, fv_spec_of(b)) &&
           fv_tensor_same_strides(a, b);
}

/* Returns the operand where a map into `out` can read it. */
static fv_tensor *readable(fv_context *ctx, const fv_tensor *out, fv_tensor *operand) {
    if (!fv_may_overlap(out, operand) || is_same_view(out, operand))
        return fv_converted(ctx, operand, operand->dtype);
    return fv_copied(ctx, operand, operand->dtype, fv_layout_of(operand));
}

static fv_status compute(fv_context *ctx, const operation *o, fv_tensor *out, fv_tensor *first,
                         fv_tensor *second) {
    FV_SCOPED fv_tensor *target =
        fv_device_of(out) == ctx->device ? fv_ref(out) : fv_tensor_empty_like(ctx, out->dtype, out);
    FV_NEED(target);
    FV_SCOPED fv_tensor *a = readable(ctx, target, first), *b = readable(ctx, target, second);
    FV_NEED(a && b);
    bool is_whole = !fv_dtype_is_float(out->dtype);
    if (is_whole) FV_TRY(check_integers(ctx, o, target, a, b));
    FV_TRY(FV_MAP(ctx, target, is_whole ? o->on_integers : o->on_floats, {"a", .tensor = a},
                  {"b", .tensor = b}));
    return target == out ? FV_OK : fv_copy(ctx, out, target);
}

static fv_tensor *compute_anew(fv_context *ctx, const operation *o, fv_tensor *a, fv_tensor *b) {
    FV_SCOPED fv_context *worker = fv_worker_for(o->function, ctx, FV_TENSORS(a, b));
    if (!worker) return NULL;
    fv_shape shape = a->shape;
    if (!fv_shape_broadcast(&shape, &b->shape))
        return FV_FAIL_NULL(FV_ERROR_SHAPE,
                            "%s: shapes %s and %s do not broadcast; a column is [M, 1]",
                            o->function, FV_SHOW(a->shape), FV_SHOW(b->shape));
    FV_SCOPED fv_tensor *out = fv_tensor_empty(worker, fv_dtype_joined(a->dtype, b->dtype), shape);
    return out && compute(worker, o, out, a, b) == FV_OK ? fv_steal(&out) : NULL;
}

static fv_status compute_into(fv_context *ctx, const operation *o, fv_tensor *out, fv_tensor *a,
                              fv_tensor *b) {
    FV_TRY(fv_check_writable(o->function, out));
    FV_SCOPED fv_context *worker = fv_worker_for(o->function, ctx, FV_TENSORS(a, b));
    FV_NEED(worker);
    if (!fv_shape_broadcasts_to(&a->shape, &out->shape) ||
        !fv_shape_broadcasts_to(&b->shape, &out->shape))
        return fv_fail(FV_ERROR_SHAPE, "%s: shapes %s and %s do not both broadcast to %s",
                       o->function, FV_SHOW(a->shape), FV_SHOW(b->shape), FV_SHOW(out->shape));
    if (fv_dtype_is_float(fv_dtype_joined(a->dtype, b->dtype)) && !fv_dtype_is_float(out->dtype))
        return fv_fail(FV_ERROR_SHAPE, "%s: floats do not go into %s; convert with fv_tensor_to",
                       o->function, fv_dtype_name(out->dtype));
    return compute(worker, o, out, a, b);
}

fv_tensor *fv_tensor_add(fv_context *ctx, fv_tensor *a, fv_tensor *b) {
    return compute_anew(ctx, &addition, a, b);
}

fv_tensor *fv_tensor_subtract(fv_context *ctx, fv_tensor *a, fv_tensor *b) {
    return compute_anew(ctx, &subtraction, a, b);
}

fv_tensor *fv_tensor_multiply(fv_context *ctx, fv_tensor *a, fv_tensor *b) {
    return compute_anew(ctx, &multiplication, a, b);
}

fv_tensor *fv_tensor_divide(fv_context *ctx, fv_tensor *a, fv_tensor *b) {
    return compute_anew(ctx, &division, a, b);
}

fv_status fv_tensor_add_into(fv_context *ctx, fv_tensor *out, fv_tensor *a, fv_tensor *b) {
    return compute_into(ctx, &addition, out, a, b);
}

fv_status fv_tensor_subtract_into(fv_context *ctx, fv_tensor *out, fv_tensor *a, fv_tensor *b) {
    return compute_into(ctx, &subtraction, out, a, b);
}

fv_status fv_tensor_multiply_into(fv_context *ctx, fv_tensor *out, fv_tensor *a, fv_tensor *b) {
    return compute_into(ctx, &multiplication, out, a, b);
}

fv_status fv_tensor_divide_into(fv_context *ctx, fv_tensor *out, fv_tensor *a, fv_tensor *b) {
    return compute_into(ctx, &division, out, a, b);
}

fv_status fv_tensor_fill(fv_context *ctx, fv_tensor *out, double value) {
    FV_OWN_FLOATS();
    FV_TRY(fv_check_writable(__func__, out));
    FV_NEED(!ctx || FV_IS(ctx, CONTEXT));
    range fits = range_of(out->dtype);
    if (!fv_dtype_is_float(out->dtype) &&
        (value != floor(value) || value < fits.low || value > fits.high))
        return fv_fail(FV_ERROR_VALUE, "%s: %s does not hold %s exactly", __func__,
                       fv_dtype_name(out->dtype), fv_number_text(value).text);
    FV_SCOPED fv_context *worker = fv_context_for(ctx, fv_device_of(out));
    FV_NEED(worker);
    return fv_fill(worker, out, value);
}

fv_status fv_tensor_fill_uniform(fv_context *ctx, fv_tensor *out, double low, double high) {
    FV_TRY(fv_check_writable(__func__, out));
    FV_NEED(FV_IS(ctx, CONTEXT));
    FV_SCOPED fv_tensor *drawn = fv_random_uniform(ctx, out->dtype, out->shape, low, high);
    return fv_copy(ctx, out, drawn);
}

fv_status fv_tensor_fill_normal(fv_context *ctx, fv_tensor *out, double mean, double deviation) {
    FV_TRY(fv_check_writable(__func__, out));
    FV_NEED(FV_IS(ctx, CONTEXT));
    FV_SCOPED fv_tensor *drawn = fv_random_normal(ctx, out->dtype, out->shape, mean, deviation);
    return fv_copy(ctx, out, drawn);
}
