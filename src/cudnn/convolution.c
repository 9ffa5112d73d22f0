/* Convolution in all three directions, through cuDNN where it has an engine. */
#include "cudnn/backend.h"

#include "core/table.h"
#include "cudnn/banded_convolution.h"
#include "gpu/convolution_parts.h"
#include "gpu/kernels.h"
#include "gpu/plain_convolution.h"

#define WORTH_TIMING 1e7 /* products */

/* The tensors' ids. */
enum { X, W, Y, BIAS, UNBIASED };

typedef struct direction {
    int ids[3]; /* of the op's two inputs and its output */
    cudnnBackendDescriptorType_t operation;
    cudnnBackendAttributeName_t x, w, y, window, alpha, beta;
} direction;

#define NAME(name) CUDNN_ATTR_OPERATION_CONVOLUTION_##name

/* In the order of their ops. */
static const direction directions[] = {
    {{X, W, Y},
     CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     NAME(FORWARD_X),
     NAME(FORWARD_W),
     NAME(FORWARD_Y),
     NAME(FORWARD_CONV_DESC),
     NAME(FORWARD_ALPHA),
     NAME(FORWARD_BETA)},
    {{Y, W, X},
     CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     NAME(BWD_DATA_DX),
     NAME(BWD_DATA_W),
     NAME(BWD_DATA_DY),
     NAME(BWD_DATA_CONV_DESC),
     NAME(BWD_DATA_ALPHA),
     NAME(BWD_DATA_BETA)},
    {{X, Y, W},
     CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     NAME(BWD_FILTER_X),
     NAME(BWD_FILTER_DW),
     NAME(BWD_FILTER_DY),
     NAME(BWD_FILTER_CONV_DESC),
     NAME(BWD_FILTER_ALPHA),
     NAME(BWD_FILTER_BETA)}};

enum { MAX_RANK = 2 + FV_MAX_AXES };

/* A key, so without padding. A sequence is an image of one row here. */
typedef struct problem {
    int64_t axes;
    int64_t dims[3][MAX_RANK]; /* of X, W and Y */
    int64_t stride[FV_MAX_AXES], dilation[FV_MAX_AXES];
    int64_t padding[FV_MAX_AXES], far_padding[FV_MAX_AXES];
    int16_t kind, dtype;
    int8_t has_bias, tf32, is_timed, unused;
} problem;

typedef struct request {
    problem problem;
    fv_context *ctx;
    fv_plan_operands operands;
} request;

static fv_descriptor describe_tensor(fv_backend *b, const problem *p, int id, const int64_t *dims) {
    fv_dtype dtype = id == UNBIASED ? FV_F32 : (fv_dtype)p->dtype;
    int64_t rank = 2 + p->axes, channels_last[MAX_RANK] = {dims[1], 1};
    for (int64_t axis = rank - 1; axis >= 2; axis--) {
        channels_last[axis] = channels_last[0];
        channels_last[0] *= dims[axis];
    }
    return FV_DESCRIBE(b, TENSOR,
                       FV_VALUE(TENSOR_DATA_TYPE, DATA_TYPE, cudnnDataType_t, fv_cudnn_type(dtype)),
                       FV_ARRAY(TENSOR_DIMENSIONS, INT64, rank, dims),
                       FV_ARRAY(TENSOR_STRIDES, INT64, rank, channels_last),
                       FV_VALUE(TENSOR_UNIQUE_ID, INT64, int64_t, id),
                       FV_VALUE(TENSOR_BYTE_ALIGNMENT, INT64, int64_t, FV_PLAN_ALIGNMENT),
                       FV_VALUE(TENSOR_IS_VIRTUAL, BOOLEAN, bool, id == UNBIASED));
}

static fv_descriptor describe_convolution(fv_backend *b, const problem *p, fv_descriptor y) {
    fv_descriptor x = describe_tensor(b, p, X, p->dims[X]),
                  w = describe_tensor(b, p, W, p->dims[W]);
    fv_descriptor window =
        FV_DESCRIBE(b, CONVOLUTION,
                    FV_VALUE(CONVOLUTION_COMP_TYPE, DATA_TYPE, cudnnDataType_t,
                             fv_cudnn_type(fv_dtype_widened(p->dtype))),
                    FV_VALUE(CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, cudnnConvolutionMode_t,
                             CUDNN_CROSS_CORRELATION),
                    FV_VALUE(CONVOLUTION_SPATIAL_DIMS, INT64, int64_t, p->axes),
                    FV_ARRAY(CONVOLUTION_FILTER_STRIDES, INT64, p->axes, p->stride),
                    FV_ARRAY(CONVOLUTION_DILATIONS, INT64, p->axes, p->dilation),
                    FV_ARRAY(CONVOLUTION_PRE_PADDINGS, INT64, p->axes, p->padding),
                    FV_ARRAY(CONVOLUTION_POST_PADDINGS, INT64, p->axes, p->far_padding));
    /* The scales must be given, and in the compute type: left out, a float result is zero. */
    static const double doubles[] = {0, 1};
    static const float floats[] = {0, 1};
    bool is_double = p->dtype == FV_F64;
    cudnnBackendAttributeType_t real = is_double ? CUDNN_TYPE_DOUBLE : CUDNN_TYPE_FLOAT;
    const direction *d = &directions[p->kind - FV_OP_CONVOLUTION];
    fv_attribute attributes[] = {
        {d->x, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &x},
        {d->w, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &w},
        {d->y, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &y},
        {d->window, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &window},
        {d->alpha, real, 1, is_double ? (const void *)&doubles[1] : &floats[1]},
        {d->beta, real, 1, is_double ? (const void *)&doubles[0] : &floats[0]}};
    return fv_backend_describe(b, d->operation, attributes, FV_LENGTH(attributes));
}

static fv_descriptor describe_bias(fv_backend *b, const problem *p, fv_descriptor unbiased,
                                   fv_descriptor y) {
    fv_descriptor bias = describe_tensor(b, p, BIAS, (int64_t[]){1, p->dims[Y][1], 1, 1, 1});
    fv_descriptor add = FV_DESCRIBE(
        b, POINTWISE,
        FV_VALUE(POINTWISE_MODE, POINTWISE_MODE, cudnnPointwiseMode_t, CUDNN_POINTWISE_ADD),
        FV_VALUE(POINTWISE_MATH_PREC, DATA_TYPE, cudnnDataType_t, CUDNN_DATA_FLOAT));
    return FV_DESCRIBE(b, OPERATION_POINTWISE, FV_LINK(OPERATION_POINTWISE_PW_DESCRIPTOR, add),
                       FV_LINK(OPERATION_POINTWISE_XDESC, unbiased),
                       FV_LINK(OPERATION_POINTWISE_BDESC, bias),
                       FV_LINK(OPERATION_POINTWISE_YDESC, y));
}

static fv_descriptor describe_graph(fv_backend *b, const problem *p, cudnnHandle_t cudnn) {
    fv_descriptor y = describe_tensor(b, p, Y, p->dims[Y]);
    fv_descriptor unbiased = p->has_bias ? describe_tensor(b, p, UNBIASED, p->dims[Y]) : y;
    fv_descriptor operations[] = {describe_convolution(b, p, unbiased), NULL};
    if (p->has_bias) operations[1] = describe_bias(b, p, unbiased, y);
    return FV_DESCRIBE(
        b, OPERATIONGRAPH, FV_VALUE(OPERATIONGRAPH_HANDLE, HANDLE, cudnnHandle_t, cudnn),
        FV_ARRAY(OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, 1 + p->has_bias, operations));
}

static double product_count(const problem *p) {
    double count = 1;
    for (int i = 0; i < 2 + p->axes; i++)
        count *= (double)p->dims[Y][i] * (double)(i ? p->dims[W][i] : 1);
    return count;
}

static fv_status make_plan(void *value, const void *argument) {
    fv_plan *plan = value;
    const request *r = argument;
    const problem *p = &r->problem;
    cudnnHandle_t cudnn = fv_cuda_cudnn(r->ctx);
    FV_NEED(cudnn);
    FV_SCOPED_BACKEND fv_backend backend = {0};
    fv_descriptor graph = describe_graph(&backend, p, cudnn);
    if (CUDNN_STATUS_CATEGORY(backend.result) == CUDNN_STATUS_NOT_SUPPORTED) return FV_OK;
    FV_TRY(fv_cudnn_status(backend.result, "describing a convolution"));
    fv_plan_wishes wishes = {.dtype = p->dtype,
                             .tf32 = p->tf32,
                             .is_timed = p->is_timed,
                             .digest = fv_hash(FV_HASH_START, p, sizeof *p)};
    FV_TRY(fv_plan_choose(r->ctx, graph, wishes, &r->operands, plan));
    /* With a bias there is a better way out: adding it afterwards. */
    if (plan->execution || p->has_bias) return FV_OK;
    wishes.is_timed = false;
    wishes.leniency = FV_FORGIVE_COST;
    return fv_plan_choose(r->ctx, graph, wishes, &r->operands, plan);
}

static request request_of(fv_context *ctx, const fv_op *op, const fv_tensor *bias) {
    const fv_window *window = op->args;
    const fv_tensor *tensors[] = {op->inputs[0], op->inputs[1], op->outputs[0]};
    request r = {.ctx = ctx,
                 .operands = {.count = bias ? 4 : 3, .addresses[BIAS] = fv_address(bias)}};
    problem *p = &r.problem;
    int own_axes = tensors[0]->shape.rank - 2, added = own_axes == 1;
    p->axes = own_axes + added;
    for (int i = 0; i < 3; i++) {
        int id = directions[op->kind - FV_OP_CONVOLUTION].ids[i];
        const int64_t *dims = tensors[i]->shape.dims;
        memcpy(p->dims[id], (int64_t[]){dims[0], dims[1], 1}, 3 * sizeof *dims);
        memcpy(&p->dims[id][2 + added], &dims[2], (size_t)own_axes * sizeof *dims);
        r.operands.addresses[id] = fv_address(tensors[i]);
    }
    p->stride[0] = p->dilation[0] = 1;
    for (int i = 0; i < own_axes; i++) {
        p->stride[added + i] = window->stride[i];
        p->dilation[added + i] = window->size[i] > 1 ? window->dilation[i] : 1;
        p->padding[added + i] = window->padding[i];
        p->far_padding[added + i] = window->far_padding[i];
    }
    p->kind = (int16_t)op->kind;
    p->dtype = (int16_t)tensors[0]->dtype;
    p->has_bias = (int8_t)(bias != NULL);
    p->tf32 = (int8_t)window->tf32;
    p->is_timed = (int8_t)(product_count(p) >= WORTH_TIMING && !ctx->modes->deterministic);
    return r;
}

static fv_status convolve(fv_context *ctx, const fv_op *op, const fv_tensor *bias) {
    /* cuDNN adds no doubles, and its ready engines add only in the forward direction. */
    if (bias && (bias->dtype == FV_F64 || op->kind != FV_OP_CONVOLUTION))
        return FV_ERROR_UNSUPPORTED;
    request r = request_of(ctx, op, bias);
    fv_plan *plan = fv_memo_get(&fv_cuda_of(ctx->queue)->convolutions, &r.problem, sizeof r.problem,
                                sizeof *plan, make_plan, &r);
    FV_NEED(plan);
    if (!plan->execution) return FV_ERROR_UNSUPPORTED;
    FV_TRY(fv_memo_keep_for_replays(ctx, plan));
    FV_SCOPED fv_storage *workspace = fv_storage_new(ctx, (size_t)plan->workspace_bytes);
    FV_NEED(workspace);
    ctx->counts[FV_COUNT_CUDNN_CALLS]++;
    return fv_plan_run(ctx, plan, &r.operands, workspace->handle);
}

/* A slice may start anywhere. */
static fv_tensor *aligned(fv_context *ctx, fv_tensor *tensor) {
    if ((uintptr_t)fv_address(tensor) % FV_PLAN_ALIGNMENT == 0) return fv_ref(tensor);
    return fv_copied(ctx, tensor, tensor->dtype, fv_channels_last(tensor->shape.rank));
}

/* On the way back through a volume with both strides and dilation, cuDNN 9.14 divides by zero on
 * the host, or spoils the process's CUDA context. */
static bool is_fit_for_cudnn(const fv_op *op) {
    const fv_window *window = op->args;
    int axes = op->outputs[0]->shape.rank - 2;
    bool is_strided = false, is_dilated = false;
    for (int i = 0; i < axes; i++) {
        if (window->far_padding[i] < 0) return false;
        is_strided |= window->stride[i] > 1;
        is_dilated |= window->dilation[i] > 1 && window->size[i] > 1;
    }
    return !(op->kind == FV_OP_CONVOLUTION_BACKWARD_INPUT && axes == 3 && is_strided && is_dilated);
}

/* Even in parts, if one item or the weight is. */
static bool is_too_large(const fv_op *op) {
    int64_t larger_input = FV_MAX(fv_count(op->inputs[0]), fv_count(op->inputs[1]));
    return FV_MAX(larger_input, fv_count(op->outputs[0])) > FV_CUDNN_MOST_VALUES;
}

static fv_status run_in_cudnn(fv_context *ctx, const fv_op *op) {
    if (!is_fit_for_cudnn(op) || is_too_large(op)) return FV_ERROR_UNSUPPORTED;
    FV_SCOPED fv_tensor *first = aligned(ctx, op->inputs[0]);
    FV_SCOPED fv_tensor *second = aligned(ctx, op->inputs[1]);
    FV_NEED(first && second);
    fv_tensor *inputs[] = {first, second, op->inputs[2]};
    return fv_cuda_run_with_bias(ctx, &(fv_op){op->kind, op->args, inputs, op->outputs, 3, 1},
                                 &fv_cuda_of(ctx->queue)->convolutions, convolve);
}

fv_status fv_cuda_convolution(fv_context *ctx, const fv_op *op) {
    if (fv_needs_parts(op, FV_CUDNN_MOST_VALUES))
        return fv_convolve_in_parts(ctx, op, FV_CUDNN_MOST_VALUES);
    if (fv_bands_pay(ctx, op)) return fv_convolve_in_bands(ctx, op);
    fv_status status = fv_run_lead(ctx, &fv_depthwise, op);
    if (status == FV_ERROR_UNSUPPORTED) status = fv_run_lead(ctx, &fv_small_product, op);
    if (status == FV_ERROR_UNSUPPORTED) status = run_in_cudnn(ctx, op);
    return status == FV_ERROR_UNSUPPORTED ? fv_gpu_plain_convolution(ctx, op) : status;
}
