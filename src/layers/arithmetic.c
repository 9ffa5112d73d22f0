/* Sums and products of two or more inputs, broadcast as in NumPy. */
#include "layers/built_in.h"

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)values;
    for (int i = 1; i < count; i++)
        if (!fv_shape_broadcast(&output->shape, &inputs[i].shape))
            return fv_fail(FV_ERROR_SHAPE,
                           "input %d has shape %s, which does not broadcast with %s", i,
                           FV_SHOW(inputs[i].shape), FV_SHOW(output->shape));
    return FV_OK;
}

/* With fewer axes, an input's first one lines up with something other than the batch. */
static bool mixes_batch(const void *values, const fv_spec *inputs, int count) {
    (void)values;
    for (int i = 1; i < count; i++)
        if (inputs[i].shape.rank != inputs[0].shape.rank) return true;
    return false;
}

/* out = step(... step(step(x0, x1), x2) ...), over one of the first two inputs if counts permit. */
static fv_status fold(fv_call *call, const char *step) {
    fv_tensor *a = fv_call_input(call, 0), *second = fv_call_input(call, 1);
    const fv_shape *shape = &call->node->output_spec.shape;
    bool prefers_second = !fv_shape_equal(&a->shape, shape) ||
                          (fv_shape_equal(&second->shape, shape) && !fv_tensor_is_exclusive(a));
    fv_tensor *out = fv_call_output_over(call, prefers_second);
    for (int i = 1; i < fv_call_input_count(call); i++, a = out)
        FV_TRY(FV_MAP(call->ctx, out, step, {"a", .tensor = a},
                      {"b", .tensor = fv_call_input(call, i)}));
    return FV_OK;
}

/* Gives an input a gradient of the output's shape, summed over the axes it was broadcast along. */
static fv_status give_summed(fv_call *call, int index, fv_tensor *gradient) {
    fv_shape shape = fv_call_input_shape(call, index);
    if (!fv_shape_equal(&shape, &gradient->shape))
        return fv_sum(call->ctx, fv_call_input_gradient_in(call, index, fv_row_major()), gradient,
                      1);
    fv_call_give_input_gradient(call, index, fv_ref(gradient));
    return FV_OK;
}

static fv_status add_eval(fv_call *call) {
    return fold(call, "a + b");
}

static fv_status add_accumulate(fv_call *call) {
    for (int i = 0; i < fv_call_input_count(call); i++)
        if (fv_call_wants_input(call, i)) FV_TRY(give_summed(call, i, fv_call_gradient(call)));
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
    return give_summed(call, index, product);
}

static fv_status multiply_accumulate(fv_call *call) {
    for (int i = 0; i < fv_call_input_count(call); i++)
        if (fv_call_wants_input(call, i)) FV_TRY(multiply_gradient(call, i));
    return FV_OK;
}

static const fv_example examples[] = {
    {"", "3,4 3,4"}, {"", "2,1,4 2,3,1 1,3,4"}, {"", "4 2,3,4"}, {0}};

#define ARITHMETIC_CLASS(name, sentence)                                                           \
    {                                                                                              \
        .size = sizeof(fv_layer_class), .type = #name, .summary = (sentence), .min_inputs = 2,     \
        .max_inputs = -1, .flags = FV_BUILT_IN, .examples = examples, .shape = shape,              \
        .eval = name##_eval, .accumulate = name##_accumulate, .mixes_batch = mixes_batch           \
    }

const fv_layer_class fv_add_class =
    ARITHMETIC_CLASS(add, "The sum of two or more inputs, broadcast as in NumPy.");
const fv_layer_class fv_multiply_class =
    ARITHMETIC_CLASS(multiply, "The product of two or more inputs, broadcast as in NumPy.");

fv_layer *fv_add(const char *options) {
    return fv_layer_new("add", options);
}

fv_layer *fv_multiply(const char *options) {
    return fv_layer_new("multiply", options);
}
