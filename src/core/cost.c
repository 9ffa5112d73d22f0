#include "core/cost.h"

/* For each element of the first input. A function such as exp counts as one operation. */
static const int flops_for_each[FV_OP_COUNT] = {[FV_OP_MOMENTS] = 3,
                                                [FV_OP_NORMALIZE] = 3,
                                                [FV_OP_NORMALIZE_BACKWARD] = 7,
                                                [FV_OP_NORM_SUMS] = 5,
                                                [FV_OP_ROW_NORM] = 7,
                                                [FV_OP_ROW_NORM_BACKWARD] = 10,
                                                [FV_OP_DROPOUT] = 1,
                                                [FV_OP_SUM] = 1,
                                                [FV_OP_MAX] = 1,
                                                [FV_OP_SCATTER] = 1,
                                                [FV_OP_CELL] = 4,
                                                [FV_OP_CELL_BACKWARD] = 5,
                                                [FV_OP_SOFTMAX] = 5,
                                                [FV_OP_SOFTMAX_BACKWARD] = 4,
                                                [FV_OP_CROSS_ENTROPY] = 4,
                                                [FV_OP_CROSS_ENTROPY_BACKWARD] = 4,
                                                [FV_OP_MAX_POOL_BACKWARD] = 1};

enum { FLOPS_FOR_EACH_UPDATED_VALUE = 4 };

static double count_of(const fv_tensor *tensor) {
    return tensor ? (double)fv_count(tensor) : 0;
}

static double map_flops(const fv_op *op) {
    const fv_expression *expression = op->args;
    int operators = 0;
    for (int i = 0; i < expression->term_count; i++)
        operators += expression->terms[i].kind < FV_DO_LOAD;
    double elements = count_of(op->outputs[0]); /* a fused one may sum its results */
    for (int i = 0; i < op->input_count; i++) elements = FV_MAX(elements, count_of(op->inputs[i]));
    return operators * elements;
}

/* `y` is the forward pass's output, or its gradient. */
static double convolution_flops(const fv_tensor *y, const fv_tensor *weight) {
    return 2 * count_of(y) * count_of(weight) / (double)weight->shape.dims[0];
}

static double pooling_flops(const fv_op *op, const fv_tensor *y) {
    const fv_window *window = op->args;
    return count_of(y) * (double)window->size[0] * (double)window->size[1];
}

static double attention_flops(const fv_op *op) {
    const fv_attention_args *args = op->args;
    const int64_t *q = op->inputs[FV_QUERIES]->shape.dims, *v = op->inputs[FV_VALUES]->shape.dims;
    double pairs = 0;
    for (int64_t i = 0; i < q[FV_STEPS]; i++)
        pairs += (double)(args->causal ? FV_MIN(args->past + i + 1, v[FV_STEPS]) : v[FV_STEPS]);
    return 2 * pairs * (double)(q[FV_ITEMS] * q[FV_HEADS] * (q[FV_FEATURES] + v[FV_FEATURES]));
}

static double update_flops(const fv_op *op) {
    double values = 0;
    for (int i = FV_UPDATE_WEIGHTS; i < op->output_count; i++) values += count_of(op->outputs[i]);
    return FLOPS_FOR_EACH_UPDATED_VALUE * values;
}

static double flops_of(const fv_op *op) {
    fv_tensor *const *in = op->inputs;
    const fv_tensor *out = op->outputs[0];
    switch (op->kind) {
    case FV_OP_MAP ... FV_OP_SUMMING_MAP: return map_flops(op);
    case FV_OP_ACTIVATION:
    case FV_OP_ACTIVATION_BACKWARD: return count_of(out);
    case FV_OP_MATMUL: return 2 * count_of(out) * (double)in[0]->shape.dims[in[0]->shape.rank - 1];
    case FV_OP_CONVOLUTION: return convolution_flops(out, in[1]);
    case FV_OP_CONVOLUTION_BACKWARD_INPUT: return convolution_flops(in[0], in[1]);
    case FV_OP_CONVOLUTION_BACKWARD_WEIGHT: return convolution_flops(in[1], out);
    case FV_OP_MAX_POOL:
    case FV_OP_AVERAGE_POOL: return pooling_flops(op, out);
    case FV_OP_AVERAGE_POOL_BACKWARD: return pooling_flops(op, in[0]);
    case FV_OP_ATTENTION: return attention_flops(op);
    case FV_OP_ATTENTION_BACKWARD: return 2 * attention_flops(op);
    case FV_OP_SPARSE_PRODUCT:
    case FV_OP_SAMPLED_PRODUCT:
        return 2 * count_of(in[FV_SPARSE_COLUMNS]) * (double)in[FV_SPARSE_X]->shape.dims[1];
    case FV_OP_UPDATE: return update_flops(op);
    default: return op->input_count > 0 ? flops_for_each[op->kind] * count_of(in[0]) : 0;
    }
}

/* A broadcast view has fewer values in memory than elements. */
static double bytes_in(fv_tensor *const *tensors, int count) {
    double bytes = 0;
    for (int i = 0; i < count; i++) {
        const fv_tensor *tensor = tensors[i];
        if (!tensor || fv_count(tensor) == 0 || (i > 0 && tensor == tensors[i - 1])) continue;
        int64_t elements = fv_count(tensor), span = fv_tensor_span(tensor);
        bytes += (double)FV_MIN(elements, span) * (double)fv_dtype_size(tensor->dtype);
    }
    return bytes;
}

static bool reads_its_outputs(const fv_op *op) {
    if (op->kind == FV_OP_MATMUL) return ((const fv_matmul_args *)op->args)->adds;
    if (op->kind == FV_OP_SUM) return ((const fv_sum_args *)op->args)->adds;
    if (op->kind == FV_OP_SPARSE_PRODUCT) return ((const fv_sparse_args *)op->args)->adds;
    return op->kind == FV_OP_UPDATE;
}

static double bytes_of(const fv_op *op) {
    double written = bytes_in(op->outputs, op->output_count);
    if (op->kind == FV_OP_GATHER) return 2 * written + bytes_in(op->inputs + 1, 1);
    return bytes_in(op->inputs, op->input_count) + written * (reads_its_outputs(op) ? 2 : 1);
}

/* NULL for an op that tensor cores have no part in. */
static const bool *tf32_of(const fv_op *op) {
    switch (op->kind) {
    case FV_OP_MATMUL: return &((const fv_matmul_args *)op->args)->tf32;
    case FV_OP_CONVOLUTION:
    case FV_OP_CONVOLUTION_BACKWARD_INPUT:
    case FV_OP_CONVOLUTION_BACKWARD_WEIGHT: return &((const fv_window *)op->args)->tf32;
    case FV_OP_ATTENTION:
    case FV_OP_ATTENTION_BACKWARD: return &((const fv_attention_args *)op->args)->tf32;
    default: return NULL;
    }
}

static fv_precision precision_of(const fv_op *op) {
    const bool *tf32 = tf32_of(op);
    if (tf32 && *tf32 && op->inputs[0]->dtype == FV_F32) return FV_PRECISION_TF32;
    if (tf32) return fv_dtype_precision(op->inputs[0]->dtype);
    const fv_tensor *typical = op->outputs[op->kind == FV_OP_UPDATE ? FV_UPDATE_WEIGHTS : 0];
    return fv_dtype_precision(fv_dtype_widened(typical->dtype));
}

fv_cost fv_op_cost(const fv_op *op) {
    return (fv_cost){flops_of(op), bytes_of(op), precision_of(op)};
}

fv_status fv_host_layer_cost(const fv_node *node, bool backward, fv_cost *cost) {
    const fv_spec *output = &node->output_spec;
    FV_SCOPED_MEMORY fv_spec *specs = fv_alloc((size_t)node->edge_count * sizeof *specs);
    FV_NEED(specs);
    double bytes = fv_bytes_for(output->dtype, output->shape), passes = backward ? 2 : 1;
    for (int i = 0; i < node->edge_count; i++) {
        specs[i] = node->edges[i].spec;
        bytes += fv_bytes_for(specs[i].dtype, specs[i].shape);
    }
    *cost = (fv_cost){passes * fv_class_flops(node->class, node->settings, specs, output),
                      passes * bytes,
                      node->precision == FV_PRECISION_F64 ? FV_PRECISION_F64 : FV_PRECISION_F32};
    return FV_OK;
}
