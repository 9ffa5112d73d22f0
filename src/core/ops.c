#include "core/ops.h"

#include "core/floats.h"
#include "core/profiler.h"
#include "core/recording.h"
#include "core/tape.h"

static const char *const op_names[FV_OP_COUNT] = {
#define X(kind, function, name) name,
    FV_OPS(X)
#undef X
};

size_t fv_op_args_size(const fv_op *op) {
    switch (op->kind) {
    case FV_OP_MAP ... FV_OP_SUMMING_MAP: return fv_expression_size(op->args);
    case FV_OP_UPDATE: return fv_update_args_size(op->input_count - FV_UPDATE_GRADIENTS);
    case FV_OP_RANDOM: return sizeof(fv_random_args);
    case FV_OP_ACTIVATION ... FV_OP_ACTIVATION_BACKWARD: return sizeof(fv_activation_args);
    case FV_OP_LOCATE: return sizeof(fv_locate_args);
    case FV_OP_MOMENTS ... FV_OP_ROW_NORM_BACKWARD: return sizeof(fv_norm_args);
    case FV_OP_DROPOUT: return sizeof(fv_dropout_args);
    case FV_OP_MATMUL: return sizeof(fv_matmul_args);
    case FV_OP_SUM ... FV_OP_MAX: return sizeof(fv_sum_args);
    case FV_OP_ATTENTION ... FV_OP_ATTENTION_BACKWARD: return sizeof(fv_attention_args);
    case FV_OP_CELL ... FV_OP_CELL_BACKWARD: return sizeof(fv_cell_args);
    case FV_OP_SOFTMAX ... FV_OP_SOFTMAX_BACKWARD: return sizeof(fv_softmax_args);
    case FV_OP_CROSS_ENTROPY ... FV_OP_CROSS_ENTROPY_BACKWARD: return sizeof(fv_label_args);
    case FV_OP_CONVOLUTION ... FV_OP_AVERAGE_POOL_BACKWARD: return sizeof(fv_window);
    case FV_OP_RESAMPLE ... FV_OP_RESAMPLE_BACKWARD: return sizeof(fv_resample_args);
    case FV_OP_SPARSE_PRODUCT: return sizeof(fv_sparse_args);
    case FV_OP_SAMPLED_PRODUCT:
    case FV_OP_COPY:
    case FV_OP_GATHER:
    case FV_OP_SCATTER:
    case FV_OP_POSITIONS:
    case FV_OP_COUNT: break;
    }
    return 0;
}

static void touch_all(fv_context *ctx, fv_tensor *const *tensors, int count, bool writes) {
    for (int i = 0; i < count; i++)
        if (tensors[i] && tensors[i]->storage) fv_touch(ctx, tensors[i]->storage, writes);
}

fv_status fv_run_with(fv_context *ctx, fv_op_function run, const fv_op *op) {
    FV_OWN_FLOATS();
    touch_all(ctx, op->inputs, op->input_count, false);
    touch_all(ctx, op->outputs, op->output_count, true);
    return ctx->profiler ? fv_profiler_run(ctx, run, op) : run(ctx, op);
}

fv_status fv_run_native(fv_context *ctx, const fv_op *op) {
    FV_NEED(op->outputs[0]);
    if (fv_count(op->outputs[0]) == 0) return FV_OK;
    for (int i = 0; i < op->input_count; i++)
        if (op->inputs[i] && fv_count(op->inputs[i]) == 0) return fv_fill(ctx, op->outputs[0], 0);
    const fv_device_class *class = ctx->device->class;
    if (!ctx->tape) return fv_run_with(ctx, class->run, op);
    if (class->is_composite(ctx, op)) return class->run(ctx, op);
    return fv_tape_note(ctx->tape, NULL, op, fv_op_args_size(op));
}

fv_status fv_run_own(fv_context *ctx, fv_op_function run, const fv_op *op, size_t args_size) {
    return ctx->tape ? fv_tape_note(ctx->tape, run, op, args_size) : fv_run_with(ctx, run, op);
}

static fv_status run_with_copies(fv_context *worker, const fv_op *op, bool widen,
                                 fv_tensor **copies) {
    fv_op staged = *op;
    staged.inputs = copies;
    staged.outputs = copies + op->input_count;
    for (int i = 0; i < op->input_count + op->output_count; i++) {
        fv_tensor *tensor = i < op->input_count ? op->inputs[i] : op->outputs[i - op->input_count];
        if (!tensor) continue;
        copies[i] =
            fv_converted(worker, tensor, widen ? fv_dtype_widened(tensor->dtype) : tensor->dtype);
        FV_NEED(copies[i]);
    }
    FV_TRY(fv_run_native(worker, &staged));
    for (int i = 0; i < op->output_count; i++)
        if (staged.outputs[i] != op->outputs[i])
            FV_TRY(fv_copy(worker, op->outputs[i], staged.outputs[i]));
    return FV_OK;
}

fv_status fv_run_on_copies(fv_context *worker, const fv_op *op, bool widen) {
    int count = op->input_count + op->output_count;
    FV_SCOPED_MEMORY fv_tensor **copies = fv_alloc_zeros((size_t)count, sizeof(fv_tensor *));
    FV_NEED(copies);
    fv_status status = run_with_copies(worker, op, widen, copies);
    fv_unref_all(copies, count);
    return status;
}

fv_status fv_run(fv_context *ctx, fv_op_kind kind, const void *args, fv_tensor *const *inputs,
                 int input_count, fv_tensor *const *outputs, int output_count) {
    fv_op op = {kind, args, inputs, outputs, input_count, output_count};
    fv_status status = fv_run_native(ctx, &op);
    if (status != FV_ERROR_UNSUPPORTED || !outputs[0]) return status;
    FV_TRY(fv_context_fall_back(ctx, op_names[kind]));
    return fv_run_on_copies(ctx->host, &op, false);
}

fv_status fv_map(fv_context *ctx, fv_tensor *out, const char *text, const fv_operand *operands,
                 int count) {
    fv_expression expression;
    FV_TRY(fv_expression_parse(&expression, text, operands, count));
    return fv_run(ctx, FV_OP_MAP, &expression, expression.tensors, expression.tensor_count, &out,
                  1);
}

fv_dtype fv_map_dtype(const fv_op *op) {
    for (int i = -1; i < op->input_count; i++) {
        fv_dtype dtype = i < 0 ? op->outputs[0]->dtype : op->inputs[i]->dtype;
        if (dtype == FV_F64 || dtype == FV_I64 || dtype == FV_I32) return FV_F64;
    }
    return FV_F32;
}

fv_status fv_fill(fv_context *ctx, fv_tensor *out, double value) {
    return FV_MAP(ctx, out, "value", {"value", .number = value});
}

fv_tensor *fv_filled(fv_context *ctx, fv_dtype dtype, fv_shape shape, double value) {
    FV_SCOPED fv_tensor *tensor = fv_tensor_empty(ctx, dtype, shape);
    return fv_fill(ctx, tensor, value) == FV_OK ? fv_steal(&tensor) : NULL;
}

fv_status fv_sum(fv_context *ctx, fv_tensor *out, fv_tensor *x, double scale) {
    FV_NEED(x);
    if (fv_count(x) == 0) return fv_fill(ctx, out, 0 * scale); /* the mean of nothing is NaN */
    return fv_run(ctx, FV_OP_SUM, &(fv_sum_args){.scale = scale}, &x, 1, &out, 1);
}

fv_status fv_sum_each(fv_context *ctx, fv_tensor *const *outs, fv_tensor *const *xs, int count) {
    for (int i = 0; i < count; i++)
        if (xs[i] != outs[i]) FV_TRY(fv_sum(ctx, outs[i], xs[i], 1));
    return FV_OK;
}

static fv_status map_through(fv_context *ctx, const fv_op *op, fv_tensor **wholes) {
    const fv_tensor *model = op->inputs[op->input_count - 1];
    if (fv_shape_equal(&op->outputs[0]->shape, &model->shape)) model = op->outputs[0];
    for (int i = 0; i < op->output_count; i++) {
        fv_tensor *out = op->outputs[i];
        bool fits =
            fv_shape_equal(&out->shape, &model->shape) && fv_tensor_same_strides(out, model);
        FV_NEED(wholes[i] = fits ? fv_ref(out)
                                 : fv_tensor_empty_like(ctx, fv_dtype_widened(out->dtype), model));
    }
    FV_TRY(fv_run(ctx, FV_OP_MAP, op->args, op->inputs, op->input_count, wholes, op->output_count));
    return fv_sum_each(ctx, op->outputs, wholes, op->output_count);
}

fv_status fv_map_then_sum(fv_context *ctx, const fv_op *op) {
    fv_tensor *wholes[FV_MAX_LOADS] = {0};
    fv_status status = map_through(ctx, op, wholes);
    fv_unref_all(wholes, FV_MAX_LOADS);
    return status;
}

fv_status fv_largest(fv_context *ctx, fv_tensor *out, fv_tensor *x) {
    return fv_run(ctx, FV_OP_MAX, &(fv_sum_args){.scale = 1}, &x, 1, &out, 1);
}

fv_status fv_add_to(fv_context *ctx, fv_tensor **total, fv_tensor *addend) {
    FV_SCOPED fv_tensor *b = addend;
    FV_NEED(b);
    if (!*total) {
        *total = fv_steal(&b);
        return FV_OK;
    }
    bool over_a = ctx->modes->in_place && fv_tensor_is_exclusive(*total);
    FV_SCOPED fv_tensor *a = fv_converted(ctx, *total, b->dtype);
    fv_replace(&b, fv_converted(ctx, b, b->dtype));
    FV_NEED(a && b);
    bool over_b = ctx->modes->in_place && fv_may_stand_in(b, a);
    FV_SCOPED fv_tensor *sum =
        over_a || over_b ? fv_ref(over_a ? a : b) : fv_tensor_empty_like(ctx, a->dtype, a);
    FV_TRY(FV_MAP(ctx, sum, "a + b", {"a", .tensor = a}, {"b", .tensor = b}));
    fv_replace(total, fv_steal(&sum));
    return FV_OK;
}
