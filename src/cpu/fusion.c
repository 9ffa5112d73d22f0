/* Moving the steps that follow a packed product into its epilogue. */
#include "cpu/packed_product.h"

enum { FARTHEST_FOLLOWER = 64 };

static int latest_name(int *names, int buffer) {
    for (; names[buffer] != buffer; buffer = names[buffer]) names[buffer] = names[names[buffer]];
    return buffer;
}

void fv_look_ahead(fv_tape *tape, fv_lookahead *window, int position) {
    for (; window->end < tape->step_count && window->end <= position + FARTHEST_FOLLOWER;
         window->end++) {
        fv_tape_step *step = tape->steps[window->end];
        for (int slot = 0; slot < fv_tape_step_slots(step); slot++)
            if (step->buffers[slot] != FV_NO_BUFFER)
                step->buffers[slot] = latest_name(window->names, step->buffers[slot]);
    }
}

static bool same_view(const fv_tensor *a, const fv_tensor *b) {
    return fv_has_spec(a, fv_spec_of(b)) && fv_tensor_same_strides(a, b);
}

/* The first step from `position` up to `end` that uses the buffer, or that writes it; else
 * `end`. */
static int next_use(const fv_tape *tape, int position, int end, int buffer, bool only_writes) {
    for (; position < end; position++) {
        const fv_tape_step *step = tape->steps[position];
        for (int slot = only_writes ? step->op.input_count : 0; slot < fv_tape_step_slots(step);
             slot++)
            if (step->buffers[slot] == buffer) return position;
    }
    return end;
}

/* A packed product, and the next step to use its results. */
typedef struct pair {
    fv_tape *tape;
    fv_lookahead *window;
    int first, second; /* their positions */
    fv_tape_step *product, *follower;
    packed_args *args; /* the product's */
    int results;       /* their buffer */
} pair;

/* Whether the follower turns each result, at `slot`, into one output, and is the last to need
 * it. */
static bool follows_by_element(const pair *p, int slot) {
    const fv_tape_step *step = p->follower;
    int output = step->op.input_count;
    return step->buffers[slot] == p->results && fv_fills_own_buffer(p->tape, step, output) &&
           same_view(step->tensors[slot], step->tensors[output]) &&
           fv_fills_own_buffer(p->tape, step, slot) &&
           next_use(p->tape, p->first + 1, p->second, step->buffers[output], true) == p->second &&
           (step->buffers[output] == p->results ||
            p->tape->buffers[p->results].last_use == p->second);
}

/* The product's results become the follower's output, wherever that is used from here on. */
static void absorb(const pair *p) {
    int output = p->follower->buffers[p->follower->op.input_count];
    p->tape->buffers[p->results].last_use = p->tape->buffers[output].last_use;
    p->args->has_epilogue = true;
    fv_tape_step_clear(p->follower);
    p->window->names[output] = p->results;
    for (int i = p->second; output != p->results && i < p->window->end; i++) {
        int *buffers = p->tape->steps[i]->buffers;
        for (int slot = 0; slot < fv_tape_step_slots(p->tape->steps[i]); slot++)
            if (buffers[slot] == output) buffers[slot] = p->results;
    }
}

static bool is_fixed_norm(const pair *p) {
    const fv_tape_step *norm = p->follower;
    if (norm->op.kind != FV_OP_NORMALIZE || !follows_by_element(p, FV_NORM_X)) return false;
    for (int slot = FV_NORM_MEAN; slot <= FV_NORM_BIAS; slot++)
        if (!is_constant(p->tape, norm, slot)) return false;
    const fv_norm_args *args = norm->op.args;
    const fv_shape *shape = &p->product->tensors[OUTPUT]->shape;
    int64_t columns = shape->dims[p->product->op.kind == FV_OP_MATMUL ? shape->rank - 1 : 1];
    return args->images == 1 && args->group_size == 1 && args->channels == columns;
}

static fv_status join_norm(const pair *p) {
    if (!is_fixed_norm(p)) return FV_OK;
    fv_tape_step *norm = p->follower;
    fv_tensor *variance = norm->tensors[FV_NORM_VARIANCE];
    fv_expression scale;
    FV_TRY(fv_expression_parse(
        &scale, "1 / sqrt(variance + eps) * weight",
        FV_LIST(fv_operand, {"variance", .tensor = variance},
                {"weight", .tensor = norm->tensors[FV_NORM_WEIGHT], .number = 1},
                {"eps", .number = ((const fv_norm_args *)norm->op.args)->eps})));
    fv_op op = {FV_OP_MAP, &scale, .input_count = scale.tensor_count, .output_count = 1};
    fv_tape_step *step = norm->prelude = fv_tape_step_new(&op, fv_expression_size(&scale));
    FV_NEED(step);
    step->is_setup = true;
    FV_TRY(fv_tape_step_copy(step, 0, norm, FV_NORM_VARIANCE));
    FV_TRY(fv_tape_step_copy(step, 1, norm, FV_NORM_WEIGHT));
    FV_TRY(set_at_start(step, op.input_count, variance,
                        fv_tape_add_buffer(p->tape, fv_byte_count(variance))));
    FV_TRY(fv_tape_step_copy(p->product, MEAN, norm, FV_NORM_MEAN));
    FV_TRY(fv_tape_step_copy(p->product, SCALE, step, op.input_count));
    FV_TRY(fv_tape_step_copy(p->product, SHIFT, norm, FV_NORM_BIAS));
    absorb(p);
    return FV_OK;
}

static bool is_sum_of_two(const fv_op *op) {
    const fv_expression *expression = op->args;
    return op->kind == FV_OP_MAP && op->input_count == 2 && expression->term_count == 3 &&
           expression->terms[expression->results[0]].kind == FV_DO_ADD;
}

static fv_status join_sum(const pair *p) {
    const fv_tape_step *sum = p->follower;
    if (!is_sum_of_two(&sum->op)) return FV_OK;
    int other = sum->buffers[0] == p->results;
    if (follows_by_element(p, !other) && same_view(sum->tensors[0], sum->tensors[1]) &&
        next_use(p->tape, p->first, p->second, sum->buffers[other], true) == p->second) {
        FV_TRY(fv_tape_step_copy(p->product, RESIDUAL, sum, other));
        absorb(p);
    }
    return FV_OK;
}

static fv_status join_relu(const pair *p) {
    if (p->follower->op.kind != FV_OP_ACTIVATION || !follows_by_element(p, 0)) return FV_OK;
    p->args->low = 0;
    p->args->high = fv_cpu_ceiling(&p->follower->op);
    absorb(p);
    return FV_OK;
}

fv_status fv_join_followers(fv_tape *tape, fv_lookahead *window, int position) {
    static fv_status (*const joins[])(const pair *) = {join_norm, join_sum, join_relu};
    pair p = {tape, window, position, .product = tape->steps[position]};
    p.args = (void *)p.product->args;
    p.results = p.product->buffers[OUTPUT];
    for (int i = 0; i < FV_LENGTH(joins) && fv_fills_own_buffer(tape, p.product, OUTPUT); i++) {
        int end = FV_MIN(tape->buffers[p.results].last_use + 1, window->end);
        p.second = next_use(tape, position + 1, end, p.results, false);
        if (p.second == end) break;
        p.follower = tape->steps[p.second];
        FV_TRY(joins[i](&p));
    }
    return FV_OK;
}
