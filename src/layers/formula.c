/* A user's element-wise function of inputs and weights: one map forward, and one map for all the
 * gradients. Its operands are numbered, the inputs first, and the output's gradient follows
 * them. */
#include "layers/elementwise.h"

enum { MAX_OPERANDS = FV_MAX_LOADS - 1 };

typedef struct settings {
    char formula[FV_MAX_TEXT + 1];
    fv_names inputs;
    fv_weight_list parameters;
} settings;

static int operand_count(const settings *s) {
    return s->inputs.count + s->parameters.names.count;
}

static const char *operand_name(const settings *s, int operand) {
    return operand < s->inputs.count ? s->inputs.at[operand]
                                     : s->parameters.names.at[operand - s->inputs.count];
}

/* Term i loads operand i, whose tensor is filled in later. */
static fv_status parse(const settings *s, fv_expression *expression, int *value) {
    int count = operand_count(s), terms[MAX_OPERANDS];
    fv_operand operands[MAX_OPERANDS];
    fv_expression_clear(expression);
    for (int i = 0; i <= count; i++)
        expression->terms[expression->term_count++] = (fv_term){FV_DO_LOAD, {(uint16_t)i}};
    for (int i = 0; i < count; i++) {
        terms[i] = i;
        operands[i] = (fv_operand){operand_name(s, i), .term = &terms[i]};
    }
    return fv_expression_extend(expression, s->formula, operands, count, value);
}

static fv_status make_forward(const settings *s, fv_expression *expression) {
    FV_TRY(parse(s, expression, &expression->results[0]));
    expression->result_count = 1;
    fv_expression_prune(expression);
    return FV_OK;
}

typedef struct backward {
    fv_expression expression;
    int owners[MAX_OPERANDS];   /* the operand of each result */
    bool gets_dy[MAX_OPERANDS]; /* as it is, which needs no map */
} backward;

static fv_status make_backward(const settings *s, const bool *is_wanted, backward *b) {
    fv_expression *expression = &b->expression;
    int count = operand_count(s), dy = count, value, gradients[MAX_OPERANDS];
    FV_TRY(parse(s, expression, &value));
    if (fv_expression_differentiate(expression, value, dy, is_wanted, count, gradients) != FV_OK)
        return fv_fail_within("with its derivative");
    for (int i = 0; i < count; i++) {
        b->gets_dy[i] = gradients[i] == dy;
        if (b->gets_dy[i] || gradients[i] == FV_NO_TERM) continue;
        b->owners[expression->result_count] = i;
        expression->results[expression->result_count++] = gradients[i];
    }
    fv_expression_prune(expression);
    return FV_OK;
}

static bool reads(const fv_expression *expression, int operand) {
    for (int i = 0; i < expression->term_count && expression->terms[i].kind == FV_DO_LOAD; i++)
        if (expression->terms[i].arguments[0] == operand) return true;
    return false;
}

static fv_status check_names(const settings *s) {
    if (s->inputs.count == 0) return fv_fail(FV_ERROR_OPTION, "inputs must have at least one name");
    if (operand_count(s) > MAX_OPERANDS)
        return fv_fail(FV_ERROR_OPTION, "it has %d inputs and parameters, and may have at most %d",
                       operand_count(s), MAX_OPERANDS);
    for (int i = 0; i < s->inputs.count; i++)
        for (int j = s->inputs.count; j < operand_count(s); j++)
            if (strcmp(operand_name(s, i), operand_name(s, j)) == 0)
                return fv_fail(FV_ERROR_OPTION, "\"%s\" names both an input and a parameter",
                               operand_name(s, i));
    return FV_OK;
}

/* Making every gradient now means that no later pass can meet a limit. */
static fv_status declare(const void *values, fv_declaration *declaration) {
    const settings *s = values;
    const fv_weight_list *list = &s->parameters;
    FV_TRY(check_names(s));
    bool all[MAX_OPERANDS];
    for (int i = 0; i < MAX_OPERANDS; i++) all[i] = true;
    backward b;
    FV_TRY(make_backward(s, all, &b));
    for (int i = 0; i < list->names.count; i++)
        FV_TRY(fv_declare_weight(declaration, list->names.at[i], list->shapes[i], FV_INIT_CONSTANT,
                                 list->initial[i], 0));
    return FV_OK;
}

static const fv_shape *operand_shape(const settings *s, const fv_spec *inputs, int operand) {
    return operand < s->inputs.count ? &inputs[operand].shape
                                     : &s->parameters.shapes[operand - s->inputs.count];
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    const settings *s = values;
    if (count != s->inputs.count)
        return fv_fail(FV_ERROR_SHAPE, "expected %d input%s, one for each name in `inputs`, got %d",
                       s->inputs.count, s->inputs.count == 1 ? "" : "s", count);
    fv_expression expression;
    FV_TRY(make_forward(s, &expression));
    output->shape = (fv_shape){0};
    for (int i = 0; i < operand_count(s); i++)
        if (reads(&expression, i) &&
            !fv_shape_broadcast(&output->shape, operand_shape(s, inputs, i)))
            return fv_fail(FV_ERROR_SHAPE, "\"%s\" has shape %s, which does not broadcast with %s",
                           operand_name(s, i), FV_SHOW(*operand_shape(s, inputs, i)),
                           FV_SHOW(output->shape));
    return FV_OK;
}

/* Unless the first axis is the batch in every input and in no weight. */
static bool mixes_batch(const void *values, const fv_spec *inputs, int count) {
    const settings *s = values;
    fv_spec output = {0};
    if (shape(s, inputs, count, &output) != FV_OK || output.shape.rank == 0) return true;
    for (int i = 0; i < operand_count(s); i++) {
        const fv_shape *own = operand_shape(s, inputs, i);
        bool has_batch = own->rank == output.shape.rank && own->dims[0] == output.shape.dims[0];
        if (has_batch != (i < count) && (i < count || own->dims[0] > 1)) return true;
    }
    return false;
}

static fv_status find_backward(const fv_call *call, backward *b) {
    bool is_wanted[MAX_OPERANDS] = {0};
    for (int i = 0; i < call->node->edge_count; i++) is_wanted[i] = call->node->edges[i].target;
    return make_backward(fv_call_settings(call), is_wanted, b);
}

static fv_tensor *operand_tensor(fv_call *call, int operand) {
    int inputs = fv_call_input_count(call);
    if (operand == call->node->edge_count) return fv_call_gradient(call);
    return operand < inputs ? fv_call_input(call, operand) : fv_call_weight(call, operand - inputs);
}

static fv_status run(fv_call *call, fv_op_kind kind, fv_expression *expression,
                     fv_tensor *const *outputs) {
    for (int i = 0; i < expression->term_count && expression->terms[i].kind == FV_DO_LOAD; i++) {
        uint16_t *number = &expression->terms[i].arguments[0];
        FV_NEED(expression->tensors[expression->tensor_count++] = operand_tensor(call, *number));
        *number = (uint16_t)i;
    }
    return fv_run(call->ctx, kind, expression, expression->tensors, expression->tensor_count,
                  outputs, expression->result_count);
}

static fv_status keep_inputs(fv_call *call) {
    backward b;
    FV_TRY(find_backward(call, &b));
    for (int i = 0; i < fv_call_input_count(call); i++)
        if (reads(&b.expression, i)) fv_call_keep_input(call, i);
    return FV_OK;
}

static bool has_output_shape(const fv_call *call, int operand) {
    return fv_shape_equal(&call->node->edges[operand].spec.shape, &call->node->output_spec.shape);
}

static fv_status eval(fv_call *call) {
    fv_expression expression;
    FV_TRY(make_forward(fv_call_settings(call), &expression));
    if (call->alive) FV_TRY(keep_inputs(call));
    int model = fv_call_input_count(call) - 1;
    for (int i = model; i >= 0; i--)
        if (has_output_shape(call, i)) model = i;
    fv_tensor *output = fv_call_output_over(call, model);
    FV_NEED(output);
    return run(call, FV_OP_MAP, &expression, &output);
}

static fv_status pass_on_dy(fv_call *call, int operand) {
    fv_tensor *dy = fv_call_gradient(call);
    int weight = operand - fv_call_input_count(call);
    if (weight < 0) return fv_give_summed(call, operand, dy);
    return fv_sum(call->ctx, fv_call_wide_weight_gradient(call, weight), dy, 1);
}

/* Lends an operand's gradient. The first that can do so takes the place of dy. */
static fv_tensor *gradient_of(fv_call *call, int operand, bool *dy_is_free) {
    int weight = operand - fv_call_input_count(call);
    if (weight >= 0) return fv_call_wide_weight_gradient(call, weight);
    if (!has_output_shape(call, operand))
        return fv_call_input_gradient_in(call, operand, fv_row_major());
    if (!*dy_is_free)
        return fv_call_input_gradient_in(call, operand, fv_layout_of(fv_call_gradient(call)));
    *dy_is_free = false;
    return fv_call_input_gradient_over(call, operand);
}

static fv_status accumulate(fv_call *call) {
    backward b;
    FV_TRY(find_backward(call, &b));
    FV_NEED(fv_call_gradient(call));
    bool dy_is_free = true;
    for (int i = 0; i < call->node->edge_count; i++) {
        if (b.gets_dy[i]) FV_TRY(pass_on_dy(call, i));
        dy_is_free &= !b.gets_dy[i];
    }
    if (b.expression.result_count == 0) return FV_OK;
    fv_tensor *gradients[MAX_OPERANDS];
    for (int i = 0; i < b.expression.result_count; i++) {
        FV_NEED(gradients[i] = gradient_of(call, b.owners[i], &dy_is_free));
        if (fv_count(fv_call_gradient(call)) == 0) FV_TRY(fv_fill(call->ctx, gradients[i], 0));
    }
    return run(call, FV_OP_SUMMING_MAP, &b.expression, gradients);
}

const fv_layer_class fv_formula_class = {
    .size = sizeof(fv_layer_class),
    .type = "formula",
    .summary = "An element-wise [formula](formulas.md) of its inputs and weights, which broadcast.",
    .options =
        (const fv_option[]){
            FV_OPTION(settings, formula, TEXT, NULL, NULL, "such as `x * tanh(a * x)`"),
            FV_OPTION(settings, inputs, NAMES, "[x]", NULL, "what it calls its inputs, in order"),
            FV_OPTION(settings, parameters, WEIGHTS, "{}", NULL,
                      "its weights; by default `[]` and 0"),
            {0}},
    .settings_size = sizeof(settings),
    .max_inputs = -1,
    .integer_inputs = ~0U,
    .flags = FV_OF_PRIMITIVES | FV_LAYER_WIDE_WEIGHTS,
    .examples =
        FV_EXAMPLES({"formula=\"x * tanh(log(1 + exp(a*x)))\", parameters={a={init=1}}", "3,7"},
                    {"formula=\"b + a * sin(x) / (1 + y^2)\", inputs=[x, y],"
                     "parameters={a={shape=[3, 1, 1], init=0.5}, b={shape=[5]}}",
                     "2,3,4,5 2,1,4,1"},
                    {"formula=\"u - max(v, 0) * 2^-w\", inputs=[u, v, w]", "4,6 4,6 6"}),
    .declare = declare,
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
    .mixes_batch = mixes_batch,
};

fv_layer *fv_formula(const char *formula, const char *options) {
    return FV_GIVEN(formula) ? fv_layer_with_text(&fv_formula_class, options, "formula", formula)
                             : NULL;
}
