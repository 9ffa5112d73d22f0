/* The four operations of arithmetic, on inputs broadcast as in NumPy. */
#include "layers/elementwise.h"

const fv_function fv_subtraction = {"x1 - x2", {"dy", "-dy"}};
const fv_function fv_division = {"x1 / x2", {"dy / x2", "-dy * (x1 / x2 / x2)"}};

/* out = step(... step(step(x0, x1), x2) ...) */
static fv_status fold(fv_call *call, const char *step) {
    fv_tensor *a = fv_call_input(call, 0), *out = fv_broadcast_output(call);
    for (int i = 1; i < fv_call_input_count(call); i++, a = out)
        FV_TRY(FV_MAP(call->ctx, out, step, {"a", .tensor = a},
                      {"b", .tensor = fv_call_input(call, i)}));
    return FV_OK;
}

static fv_status add_eval(fv_call *call) {
    return fold(call, "a + b");
}

static fv_status add_accumulate(fv_call *call) {
    for (int i = 0; i < fv_call_input_count(call); i++)
        if (fv_call_wants_input(call, i)) FV_TRY(fv_give_summed(call, i, fv_call_gradient(call)));
    return FV_OK;
}

static fv_status multiply_eval(fv_call *call) {
    int count = fv_call_input_count(call), wanted = 0;
    for (int i = 0; i < count; i++) wanted += fv_call_wants_input(call, i);
    for (int i = 0; i < count; i++)
        if (wanted > fv_call_wants_input(call, i))
            fv_call_keep_input(call, i); /* for another's gradient */
    return fold(call, "a * b");
}

/* The product of the others, and not the output over this one, which may be zero. */
static fv_status multiply_gradient(fv_call *call, int index) {
    fv_tensor *a = fv_call_gradient(call);
    FV_SCOPED fv_tensor *product = fv_tensor_empty_like(call->ctx, call->dtype, a);
    FV_NEED(product);
    for (int i = 0; i < fv_call_input_count(call); i++) {
        if (i == index) continue;
        fv_tensor *b = fv_call_input(call, i);
        FV_NEED(b);
        FV_TRY(FV_MAP(call->ctx, product, "a * b", {"a", .tensor = a}, {"b", .tensor = b}));
        a = product;
    }
    return fv_give_summed(call, index, product);
}

static fv_status multiply_accumulate(fv_call *call) {
    for (int i = 0; i < fv_call_input_count(call); i++)
        if (fv_call_wants_input(call, i)) FV_TRY(multiply_gradient(call, i));
    return FV_OK;
}

static fv_status subtract_eval(fv_call *call) {
    return fv_function_eval(call, &fv_subtraction, NULL);
}

static fv_status subtract_accumulate(fv_call *call) {
    return fv_function_accumulate(call, &fv_subtraction, NULL);
}

static fv_status divide_eval(fv_call *call) {
    return fv_function_eval(call, &fv_division, NULL);
}

static fv_status divide_accumulate(fv_call *call) {
    return fv_function_accumulate(call, &fv_division, NULL);
}

static const fv_example of_many[] = {
    {"", "3,4 3,4"}, {"", "2,1,4 2,3,1 1,3,4"}, {"", "4 2,3,4"}, {0}};
static const fv_example of_two[] = {{"", "3,4 3,4"}, {"", "2,1,4 3,1"}, {0}};

#define ARITHMETIC_CLASS(name, most, list, sentence)                                               \
    {                                                                                              \
        .size = sizeof(fv_layer_class), .type = #name, .summary = (sentence), .min_inputs = 2,     \
        .max_inputs = (most), .flags = FV_OF_PRIMITIVES, .examples = (list),                       \
        .shape = fv_broadcast_shape, .eval = name##_eval, .accumulate = name##_accumulate,         \
        .mixes_batch = fv_broadcast_mixes_batch                                                    \
    }

const fv_layer_class fv_add_class =
    ARITHMETIC_CLASS(add, -1, of_many, "The sum of two or more inputs, broadcast as in NumPy.");
const fv_layer_class fv_multiply_class = ARITHMETIC_CLASS(
    multiply, -1, of_many, "The product of two or more inputs, broadcast as in NumPy.");
const fv_layer_class fv_subtract_class = ARITHMETIC_CLASS(
    subtract, 2, of_two, "The first input less the second, broadcast as in NumPy.");
const fv_layer_class fv_divide_class =
    ARITHMETIC_CLASS(divide, 2, of_two, "The first input over the second, broadcast as in NumPy.");

fv_layer *fv_add(const char *options) {
    return fv_layer_new("add", options);
}

fv_layer *fv_multiply(const char *options) {
    return fv_layer_new("multiply", options);
}

fv_layer *fv_subtract(const char *options) {
    return fv_layer_new("subtract", options);
}

fv_layer *fv_divide(const char *options) {
    return fv_layer_new("divide", options);
}
