/* The functions of fovea/maths.h that treat each element alike. */
#include "core/floats.h"
#include "layers/elementwise.h"
#include "layers/maths.h"

typedef struct settings {
    fv_function function;
    fv_numbers_given numbers;
    fv_spec output;
} settings;

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)inputs, (void)count;
    *output = ((const settings *)values)->output;
    return FV_OK;
}

static fv_status eval(fv_call *call) {
    const settings *s = fv_call_settings(call);
    return fv_function_eval(call, &s->function, &s->numbers);
}

static fv_status accumulate(fv_call *call) {
    const settings *s = fv_call_settings(call);
    return fv_function_accumulate(call, &s->function, &s->numbers);
}

static const fv_layer_class function_class = {
    .size = sizeof(fv_layer_class),
    .type = "maths",
    .settings_size = sizeof(settings),
    .max_inputs = FV_MAX_ARITY,
    .integer_inputs = ~0U,
    .flags = FV_OF_PRIMITIVES,
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
};

/* The type of a result is one of these rules, or else an fv_dtype. WHOLE keeps integers whole. */
enum { FLOATING = -1, WHOLE = -2 };

static fv_dtype output_dtype(int rule, fv_dtype common, const fv_numbers_given *numbers) {
    if (rule >= 0) return (fv_dtype)rule;
    bool is_whole = rule == WHOLE;
    for (int i = 0; i < FV_MAX_ARITY; i++)
        is_whole = is_whole && numbers->values[i] == trunc(numbers->values[i]);
    return common != FV_I64 || is_whole ? common : FV_F32;
}

static fv_status broadcast(const char *name, fv_result *const *operands, int count,
                           fv_spec *output) {
    fv_spec specs[FV_MAX_ARITY];
    for (int i = 0; i < count; i++) specs[i] = fv_spec_of(operands[i]->tensor);
    output->shape = operands[0]->tensor->shape;
    if (fv_broadcast_shape(NULL, specs, count, output) == FV_OK) return FV_OK;
    fv_unref_all(operands, count);
    return fv_fail_within("%s", name);
}

/* Numbers become part of the expression, so they are neither uploaded nor rounded to 16 bits. */
static fv_result *compute(fv_context *ctx, const char *name, int rule, fv_function function,
                          fv_result *const *operands, int count) {
    FV_OWN_FLOATS();
    settings s = {.function = function};
    if (!fv_are_operands(name, operands, count) ||
        broadcast(name, operands, count, &s.output) != FV_OK)
        return NULL;
    fv_dtype common = fv_common_dtype(operands, count);
    fv_result *inputs[FV_MAX_ARITY];
    int input_count = 0;
    for (int i = 0; i < count; i++) {
        s.numbers.is_number[i] = fv_is_number(operands[i], &s.numbers.values[i]);
        if (s.numbers.is_number[i])
            fv_unref(operands[i]);
        else
            inputs[input_count++] = operands[i];
    }
    if (input_count == 0) { /* a layer needs an input */
        common = FV_F64;
        s.numbers.is_number[0] = false;
        inputs[input_count++] = fv_filled_result(ctx, common, (fv_shape){0}, s.numbers.values[0]);
    }
    s.output.dtype = output_dtype(rule, common, &s.numbers);
    return fv_eval_class(ctx, &function_class, &s, common, inputs, input_count);
}

#define COMPUTE(rule, function, ...) compute(ctx, __func__, rule, function, FV_INPUTS(__VA_ARGS__))

fv_result *fv_maths_convert(fv_context *ctx, fv_result *x, fv_dtype dtype) {
    static const fv_function same = {"x1", {"dy"}};
    if (fv_dtype_size(dtype)) return COMPUTE((int)dtype, same, x);
    fv_unref(x);
    return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "%s: unknown dtype %d", __func__, (int)dtype);
}

fv_result *fv_maths_add(fv_context *ctx, fv_result *a, fv_result *b) {
    static const fv_function sum = {"x1 + x2", {"dy", "dy"}};
    return COMPUTE(WHOLE, sum, a, b);
}

fv_result *fv_maths_subtract(fv_context *ctx, fv_result *a, fv_result *b) {
    return COMPUTE(WHOLE, fv_subtraction, a, b);
}

fv_result *fv_maths_multiply(fv_context *ctx, fv_result *a, fv_result *b) {
    static const fv_function product = {"x1 * x2", {"dy * x2", "dy * x1"}};
    return COMPUTE(WHOLE, product, a, b);
}

fv_result *fv_maths_divide(fv_context *ctx, fv_result *a, fv_result *b) {
    return COMPUTE(FLOATING, fv_division, a, b);
}

fv_result *fv_maths_pow(fv_context *ctx, fv_result *base, fv_result *exponent) {
    static const fv_function power = {"pow(x1, x2)",
                                      {"where(x2 == 0, 0, dy * x2 * pow(x1, x2 - 1))",
                                       "where((x1 == 0) * (x2 >= 0), 0, dy * out * log(x1))"}};
    return COMPUTE(FLOATING, power, base, exponent);
}

#define UNLESS(beaten) "where(" beaten ", 0, where(x1 == x2, 0.5 * dy, dy))"

fv_result *fv_maths_minimum(fv_context *ctx, fv_result *a, fv_result *b) {
    static const fv_function smaller = {"min(x1, x2)", {UNLESS("x1 > x2"), UNLESS("x2 > x1")}};
    return COMPUTE(WHOLE, smaller, a, b);
}

fv_result *fv_maths_maximum(fv_context *ctx, fv_result *a, fv_result *b) {
    static const fv_function larger = {"max(x1, x2)", {UNLESS("x1 < x2"), UNLESS("x2 < x1")}};
    return COMPUTE(WHOLE, larger, a, b);
}

fv_result *fv_maths_negate(fv_context *ctx, fv_result *x) {
    static const fv_function negation = {"-x1", {"-dy"}};
    return COMPUTE(WHOLE, negation, x);
}

fv_result *fv_maths_abs(fv_context *ctx, fv_result *x) {
    static const fv_function size = {"abs(x1)", {"dy * ((x1 > 0) - (x1 < 0))"}};
    return COMPUTE(WHOLE, size, x);
}

fv_result *fv_maths_exp(fv_context *ctx, fv_result *x) {
    static const fv_function exponential = {"exp(x1)", {"dy * out"}};
    return COMPUTE(FLOATING, exponential, x);
}

fv_result *fv_maths_log(fv_context *ctx, fv_result *x) {
    static const fv_function logarithm = {"log(x1)", {"dy / x1"}};
    return COMPUTE(FLOATING, logarithm, x);
}

fv_result *fv_maths_sqrt(fv_context *ctx, fv_result *x) {
    static const fv_function root = {"sqrt(x1)", {"dy / (2 * out)"}};
    return COMPUTE(FLOATING, root, x);
}

fv_result *fv_maths_clamp(fv_context *ctx, fv_result *x, double low, double high) {
    FV_OWN_FLOATS();
    static const fv_function clamped = {"min(max(x1, x2), x3)",
                                        {"where((x1 >= x2) * (x1 <= x3), dy, 0)"}};
    if (low <= high) return COMPUTE(WHOLE, clamped, x, fv_maths_number(low), fv_maths_number(high));
    fv_unref(x);
    return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "%s: expected low <= high, got %s and %s", __func__,
                        fv_number_text(low).text, fv_number_text(high).text);
}

fv_result *fv_maths_compare(fv_context *ctx, fv_result *a, const char *relation, fv_result *b) {
    static const char *const tests[] = {"x1 < x2",  "x1 <= x2", "x1 > x2",
                                        "x1 >= x2", "x1 == x2", "x1 != x2"};
    int index = relation ? fv_word_index("<|<=|>|>=|==|!=", relation) : -1;
    if (index >= 0) return COMPUTE(FV_U8, (fv_function){.value = tests[index]}, a, b);
    fv_unref(a);
    fv_unref(b);
    return FV_FAIL_NULL(FV_ERROR_ARGUMENT,
                        "%s: the relation must be <, <=, >, >=, == or !=, got \"%s\"", __func__,
                        relation ? relation : "");
}

fv_result *fv_maths_where(fv_context *ctx, fv_result *condition, fv_result *a, fv_result *b) {
    static const fv_function choice = {"where(x1, x2, x3)",
                                       {NULL, "where(x1, dy, 0)", "where(x1, 0, dy)"}};
    if (!fv_are_operands(__func__, FV_INPUTS(condition, a, b))) return NULL;
    /* Floats would have a say in the type, and might round to zero in it. */
    if (fv_dtype_is_float(condition->tensor->dtype))
        condition = fv_maths_compare(ctx, condition, "!=", fv_maths_number(0));
    bool are_numbers = fv_is_number(a, &(double){0}) && fv_is_number(b, &(double){0});
    return COMPUTE(are_numbers ? FLOATING : WHOLE, choice, condition, a, b);
}
