#include "layers/elementwise.h"

fv_status fv_broadcast_shape(const void *settings, const fv_spec *inputs, int count,
                             fv_spec *output) {
    (void)settings;
    for (int i = 1; i < count; i++)
        if (!fv_shape_broadcast(&output->shape, &inputs[i].shape))
            return fv_fail(FV_ERROR_SHAPE,
                           "input %d has shape %s, which does not broadcast with %s", i,
                           FV_SHOW(inputs[i].shape), FV_SHOW(output->shape));
    return FV_OK;
}

/* With fewer axes, an input's first one lines up with something other than the batch. */
bool fv_broadcast_mixes_batch(const void *settings, const fv_spec *inputs, int count) {
    (void)settings;
    for (int i = 1; i < count; i++)
        if (inputs[i].shape.rank != inputs[0].shape.rank) return true;
    return false;
}

fv_tensor *fv_broadcast_output(fv_call *call) {
    if (fv_call_input_count(call) == 1) return fv_call_output_over(call, 0);
    const fv_tensor *first = fv_call_input(call, 0), *second = fv_call_input(call, 1);
    const fv_shape *shape = &call->node->output_spec.shape;
    bool prefers_second = !fv_shape_equal(&first->shape, shape) ||
                          (!fv_tensor_is_exclusive(first) && fv_may_stand_in(second, first));
    return fv_call_output_over(call, prefers_second);
}

fv_status fv_give_summed(fv_call *call, int index, fv_tensor *gradient) {
    fv_shape shape = fv_call_input_shape(call, index);
    if (!fv_shape_equal(&shape, &gradient->shape))
        return fv_sum(call->ctx, fv_call_input_gradient_in(call, index, fv_row_major()), gradient,
                      1);
    fv_call_give_input_gradient(call, index, fv_ref(gradient));
    return FV_OK;
}

enum { OUT = FV_MAX_ARITY, DY, OPERAND_COUNT };

static const char *const names[OPERAND_COUNT] = {"x1", "x2", "x3", "out", "dy"};

/* The input that stands for an operand, or -1 for a number. */
static int input_of(const fv_numbers_given *numbers, int operand) {
    int input = operand;
    for (int i = 0; numbers && i < operand; i++) input -= numbers->is_number[i];
    return numbers && numbers->is_number[operand] ? -1 : input;
}

static fv_status compute(fv_call *call, fv_tensor *to, const char *text,
                         const fv_numbers_given *numbers) {
    fv_operand operands[OPERAND_COUNT];
    for (int i = 0; i < OPERAND_COUNT; i++) {
        operands[i] = (fv_operand){.name = names[i]};
        if (!strstr(text, names[i])) continue;
        if (i >= OUT)
            FV_NEED(operands[i].tensor = i == OUT ? fv_call_output(call) : fv_call_gradient(call));
        else if (numbers && numbers->is_number[i])
            operands[i].number = numbers->values[i];
        else
            FV_NEED(operands[i].tensor = fv_call_input(call, input_of(numbers, i)));
    }
    return fv_map(call->ctx, to, text, operands, OPERAND_COUNT);
}

static const char *wanted_gradient(const fv_call *call, const fv_function *function,
                                   const fv_numbers_given *numbers, int operand) {
    return fv_call_wants_input(call, input_of(numbers, operand)) ? function->gradients[operand]
                                                                 : NULL;
}

fv_status fv_function_eval(fv_call *call, const fv_function *function,
                           const fv_numbers_given *numbers) {
    for (int i = 0; i < FV_MAX_ARITY; i++) {
        const char *gradient = wanted_gradient(call, function, numbers, i);
        if (gradient && strstr(gradient, names[OUT])) fv_call_keep_output(call);
        for (int j = 0; gradient && j < FV_MAX_ARITY; j++)
            if (strstr(gradient, names[j]) && input_of(numbers, j) >= 0)
                fv_call_keep_input(call, input_of(numbers, j));
    }
    return compute(call, fv_broadcast_output(call), function->value, numbers);
}

static fv_status give_gradient(fv_call *call, int input, const char *text,
                               const fv_numbers_given *numbers) {
    fv_tensor *dy = fv_call_gradient(call);
    if (strcmp(text, names[DY]) == 0) return fv_give_summed(call, input, dy);
    if (fv_call_input_count(call) == 1)
        return compute(call, fv_call_input_gradient_over(call, 0), text, numbers);
    bool is_summed = fv_shape_count(fv_call_input_shape(call, input)) != fv_count(dy);
    FV_SCOPED fv_tensor *gradient = fv_tensor_empty_like(
        call->ctx, is_summed ? fv_dtype_widened(call->dtype) : call->dtype, dy);
    FV_TRY(compute(call, gradient, text, numbers));
    return fv_give_summed(call, input, gradient);
}

fv_status fv_function_accumulate(fv_call *call, const fv_function *function,
                                 const fv_numbers_given *numbers) {
    for (int i = 0; i < FV_MAX_ARITY; i++) {
        const char *gradient = wanted_gradient(call, function, numbers, i);
        if (gradient) FV_TRY(give_gradient(call, input_of(numbers, i), gradient, numbers));
    }
    return FV_OK;
}
