/* y = a b over the last two axes; da = dy b', db = a' dy, each summed where it was broadcast. */
#include "layers/built_in.h"

enum { A, B };

static fv_shape with_unit_axis(fv_shape shape, int axis) {
    for (int i = shape.rank++; i > axis; i--) shape.dims[i] = shape.dims[i - 1];
    shape.dims[axis] = 1;
    return shape;
}

/* The three tensors as stacks of matrices. */
typedef struct stacks {
    fv_shape operands[2], y;
} stacks;

/* A vector is a row on the left, and a column on the right. */
static bool find_stacks(fv_shape a, fv_shape b, stacks *s) {
    if (a.rank == 0 || b.rank == 0) return false;
    s->operands[A] = a.rank == 1 ? with_unit_axis(a, 0) : a;
    s->operands[B] = b.rank == 1 ? with_unit_axis(b, 1) : b;
    return fv_shape_of_matmul(s->operands[A], s->operands[B], &s->y);
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)values, (void)count;
    stacks s;
    if (!find_stacks(inputs[A].shape, inputs[B].shape, &s))
        return fv_fail(FV_ERROR_SHAPE,
                       "expected [..., M, K] and [..., K, N] whose leading axes broadcast, got "
                       "shapes %s and %s",
                       FV_SHOW(inputs[A].shape), FV_SHOW(inputs[B].shape));
    fv_shape *y = &output->shape;
    *y = fv_shape_of(s.y.dims, s.y.rank - 2);
    if (inputs[A].shape.rank > 1) y->dims[y->rank++] = s.y.dims[s.y.rank - 2];
    if (inputs[B].shape.rank > 1) y->dims[y->rank++] = s.y.dims[s.y.rank - 1];
    return FV_OK;
}

static bool mixes_batch(const void *values, const fv_spec *inputs, int count) {
    (void)values, (void)count;
    return inputs[A].shape.rank < 3 || inputs[A].shape.rank != inputs[B].shape.rank;
}

static fv_shape as_one_matrix(const fv_shape *shape) {
    return FV_SHAPE(fv_shape_product(shape, 0, shape->rank - 1), shape->dims[shape->rank - 1]);
}

/* Against a lone b, the whole stack is one product, and b's gradient needs no sum. */
static stacks stacks_of(const fv_call *call) {
    stacks s = {0};
    find_stacks(fv_call_input_shape(call, A), fv_call_input_shape(call, B), &s);
    if (s.operands[B].rank == 2) {
        s.operands[A] = as_one_matrix(&s.operands[A]);
        s.y = as_one_matrix(&s.y);
    }
    return s;
}

static fv_tensor *stacked(const fv_call *call, fv_tensor *tensor, fv_shape shape) {
    if (tensor && fv_shape_equal(&tensor->shape, &shape)) return fv_ref(tensor);
    return fv_reshaped(call->ctx, tensor, shape);
}

static fv_status multiply(const fv_call *call, fv_tensor *c, fv_tensor *a, fv_tensor *b) {
    return fv_multiply_matrices(call->ctx, (fv_matmul_args){.tf32 = fv_call_tf32(call)}, c, a, b,
                                NULL);
}

static fv_status eval(fv_call *call) {
    if (fv_call_wants_input(call, A)) fv_call_keep_input(call, B);
    if (fv_call_wants_input(call, B)) fv_call_keep_input(call, A);
    stacks s = stacks_of(call);
    FV_SCOPED fv_tensor *a = stacked(call, fv_call_input(call, A), s.operands[A]);
    FV_SCOPED fv_tensor *b = stacked(call, fv_call_input(call, B), s.operands[B]);
    FV_SCOPED fv_tensor *y = stacked(call, fv_call_output(call), s.y);
    return multiply(call, y, a, b);
}

static fv_status give_gradient(fv_call *call, const stacks *s, int index, fv_tensor *dy) {
    int other_index = index == A ? B : A;
    FV_SCOPED fv_tensor *other =
        stacked(call, fv_call_input(call, other_index), s->operands[other_index]);
    fv_replace(&other, fv_tensor_transposed(other));
    const fv_shape *own = &s->operands[index];
    FV_SCOPED fv_tensor *gradient =
        fv_tensor_reshaped(fv_call_input_gradient_in(call, index, fv_row_major()), *own);
    FV_NEED(gradient);

    fv_shape unsummed = s->y;
    for (int i = 1; i <= 2; i++) unsummed.dims[unsummed.rank - i] = own->dims[own->rank - i];
    FV_SCOPED fv_tensor *product =
        fv_shape_equal(&unsummed, own)
            ? fv_ref(gradient)
            : fv_tensor_empty(call->ctx, fv_dtype_widened(call->dtype), unsummed);
    FV_TRY(index == A ? multiply(call, product, dy, other) : multiply(call, product, other, dy));
    return product == gradient ? FV_OK : fv_sum(call->ctx, gradient, product, 1);
}

static fv_status accumulate(fv_call *call) {
    stacks s = stacks_of(call);
    FV_SCOPED fv_tensor *dy = stacked(call, fv_call_gradient(call), s.y);
    for (int index = A; index <= B; index++)
        if (fv_call_wants_input(call, index)) FV_TRY(give_gradient(call, &s, index, dy));
    return FV_OK;
}

const fv_layer_class fv_matmul_class = {
    .size = sizeof(fv_layer_class),
    .type = "matmul",
    .summary = "The matrix product of two inputs over their last two axes; the others broadcast. A "
               "vector is a row on the left and a column on the right.",
    .min_inputs = 2,
    .flags = FV_OF_PRIMITIVES,
    .examples =
        FV_EXAMPLES({"", "3,4,5 3,5,2"}, {"", "2,1,3,4 3,4,5"}, {"", "2,3,4 4"}, {"", "4 2,4,3"}),
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
    .mixes_batch = mixes_batch,
    .flops = fv_last_axis_flops,
};

fv_layer *fv_matmul(const char *options) {
    return fv_layer_new("matmul", options);
}
