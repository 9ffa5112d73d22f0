/* Which primitives are passes: dense copies and maps, sums down columns, and the parts of a norm
 * that treat each element alike. */
#include "fusion/pass.h"

static const fv_expression identity = {
    .term_count = 1, .tensor_count = 1, .result_count = 1, .terms = {{.kind = FV_DO_LOAD}}};

static fv_access place_of(fv_tensor *const *tensors, int number, fv_reach reach) {
    return (fv_access){number, tensors[number]->dtype, tensors[number]->offset, reach};
}

/* The loop has one or two axes. */
static bool find_reach(const fv_loop *loop, int tensor, fv_reach *reach) {
    int64_t inner = loop->count == 1 ? 1 : loop->strides[tensor][loop->rank - 1];
    int64_t columns = loop->dims[loop->rank - 1];
    int64_t outer = loop->rank == 2 ? loop->strides[tensor][0] : inner * columns;
    *reach = inner ? (outer ? FV_PER_ELEMENT : FV_PER_COLUMN) : (outer ? FV_PER_ROW : FV_PER_WHOLE);
    return inner <= 1 && (outer == 0 || outer == (inner ? columns : 1));
}

static bool start_over(fv_pass *pass, const fv_loop *loop, const fv_expression *expression) {
    fv_reach lead;
    if (loop->rank > 2 || !find_reach(loop, 0, &lead) || lead != FV_PER_ELEMENT) return false;
    memcpy(&pass->expression, expression, fv_expression_size(expression));
    pass->count = loop->count;
    pass->columns = loop->rank == 2 ? loop->dims[1] : 0;
    return true;
}

/* The inputs follow the loop's lead. */
static bool find_loads(const fv_op *op, const fv_loop *loop, fv_pass *pass) {
    for (int i = 0; i < op->input_count; i++) {
        fv_reach reach;
        if (!find_reach(loop, i + 1, &reach)) return false;
        pass->loads[i] = place_of(op->inputs, i, reach);
    }
    return true;
}

static bool lower_map(const fv_op *op, const fv_expression *expression, fv_pass *pass) {
    fv_loop loop = fv_loop_over(op->outputs[0], op->inputs, op->input_count);
    if (!start_over(pass, &loop, expression) || !find_loads(op, &loop, pass)) return false;
    for (int i = 0; i < op->output_count; i++)
        pass->results[i] = place_of(op->outputs, i, FV_PER_ELEMENT);
    return true;
}

static bool lower_summing_map(const fv_op *op, fv_pass *pass) {
    int inputs = op->input_count, count = inputs + op->output_count;
    if (count >= FV_LOOP_TENSORS) return false;
    fv_tensor *all[FV_LOOP_TENSORS];
    for (int i = 0; i < count; i++) all[i] = i < inputs ? op->inputs[i] : op->outputs[i - inputs];
    fv_loop loop = fv_loop_over(op->inputs[inputs - 1], all, count);
    if (!start_over(pass, &loop, op->args) || !find_loads(op, &loop, pass)) return false;
    for (int i = 0; i < op->output_count; i++) {
        fv_reach reach;
        if (!find_reach(&loop, 1 + inputs + i, &reach)) return false;
        if (reach != FV_PER_ELEMENT && reach != FV_PER_COLUMN) return false;
        pass->results[i] = place_of(op->outputs, i, reach);
    }
    return true;
}

static bool lower_sum(const fv_op *op, fv_pass *pass) {
    const fv_sum_args *args = op->args;
    fv_loop loop = fv_loop_over(op->inputs[0], op->outputs, 1);
    fv_reach reach;
    if (args->scale != 1 || args->squares || args->adds || !start_over(pass, &loop, &identity) ||
        !find_reach(&loop, 1, &reach) || reach != FV_PER_COLUMN)
        return false;
    pass->loads[0] = place_of(op->inputs, 0, FV_PER_ELEMENT);
    pass->results[0] = place_of(op->outputs, 0, FV_PER_COLUMN);
    return true;
}

/* The brackets gather what is fixed for a column, which is then worked out once. */
static const char *const norm_texts[FV_OP_COUNT][2] = {
    [FV_OP_NORMALIZE] = {"(x - mean) * (r * weight) + bias"},
    [FV_OP_NORMALIZE_BACKWARD] =
        {"dy * (r * weight) - (offset * r + (x - mean) * (slope * r * r))"},
    [FV_OP_NORM_SUMS] = {"dy", "dy * ((x - mean) * r)"}};

static fv_reach reach_in_norm(const fv_norm_args *args, int input) {
    if (input == FV_NORM_X || input == FV_NORM_DY) return FV_PER_ELEMENT;
    bool is_statistic = input == FV_NORM_MEAN || input == FV_NORM_VARIANCE;
    return is_statistic && args->group_size == 0 ? FV_PER_ROW : FV_PER_COLUMN;
}

static bool lower_norm(const fv_op *op, fv_pass *pass) {
    static const char *const names[FV_NORM_INPUTS] = {"x",      "dy",   "mean",   "variance",
                                                      "weight", "bias", "offset", "slope"};
    const fv_norm_args *args = op->args;
    if (args->images != 1 || args->group_size > 1) return false;
    fv_expression *e = &pass->expression;
    fv_expression_clear(e);
    fv_operand operands[FV_NORM_INPUTS + 2] = {{"r", .text = "1 / sqrt(variance + eps)"},
                                               {"eps", .number = args->eps}};
    for (int i = 0; i < FV_NORM_INPUTS; i++)
        operands[2 + i] = (fv_operand){names[i], op->inputs[i], .number = i == FV_NORM_WEIGHT};
    fv_reach made = op->kind == FV_OP_NORM_SUMS ? FV_PER_COLUMN : FV_PER_ELEMENT;
    for (int i = 0; i < op->output_count; i++) {
        if (fv_expression_extend(e, norm_texts[op->kind][i], operands, FV_LENGTH(operands),
                                 &e->results[e->result_count++]) != FV_OK)
            return false;
        pass->results[i] = place_of(op->outputs, i, made);
    }
    for (int load = 0; load < e->tensor_count; load++) {
        int input = 0;
        while (op->inputs[input] != e->tensors[load]) input++;
        pass->loads[load] = place_of(op->inputs, input, reach_in_norm(args, input));
    }
    pass->count = args->rows * args->channels;
    pass->columns = args->channels;
    return true;
}

static bool lower(const fv_op *op, fv_pass *pass) {
    switch (op->kind) {
    case FV_OP_COPY: return lower_map(op, &identity, pass);
    case FV_OP_MAP: return lower_map(op, op->args, pass);
    case FV_OP_SUMMING_MAP: return lower_summing_map(op, pass);
    case FV_OP_SUM: return lower_sum(op, pass);
    default: return norm_texts[op->kind][0] && lower_norm(op, pass);
    }
}

static bool are_floats(const fv_access *places, int count, fv_dtype *real) {
    for (int i = 0; i < count; i++) {
        if (!fv_dtype_is_float(places[i].dtype)) return false;
        if (places[i].dtype == FV_F64) *real = FV_F64;
    }
    return true;
}

static bool has_function(const fv_expression *e) {
    for (int i = 0; i < e->term_count; i++)
        if (e->terms[i].kind > FV_DO_SQRT && e->terms[i].kind < FV_DO_LOAD) return true;
    return false;
}

bool fv_pass_of(const fv_op *op, fv_pass *pass) {
    pass->real = FV_F32;
    if (!lower(op, pass) || !are_floats(pass->loads, pass->expression.tensor_count, &pass->real) ||
        !are_floats(pass->results, pass->expression.result_count, &pass->real))
        return false;
    pass->needs_exact_maths = has_function(&pass->expression) && !fv_pass_is_narrow(pass);
    fv_pass whole = *pass; /* this drops repeated loads and unused terms */
    fv_pass_reduce(pass, &whole, ~0U);
    return true;
}
