/* The functions of fovea/maths.h that work along axes, each through the layer of its name. */
#include "layers/maths.h"

#include "layers/spatial.h"

/* fv_maths_apply for a layer that reads floats, but whose output is whole if its first operand is.
 * Integers go through f64, and come back as i64 if they may `grow`, else in their own type. */
static fv_result *apply_exactly(fv_context *ctx, const char *name, fv_layer *layer, bool grow,
                                fv_result *const *operands, int count) {
    FV_SCOPED fv_layer *taken = layer;
    if (!fv_are_operands(name, operands, count)) return NULL;
    fv_dtype own = operands[0]->tensor->dtype;
    if (fv_dtype_is_float(own)) return fv_maths_apply(ctx, fv_steal(&taken), operands, count);
    if (fv_layer_set(taken, "precision=f64") != FV_OK) fv_replace(&taken, NULL);
    return fv_maths_convert(ctx, fv_maths_apply(ctx, fv_steal(&taken), operands, count),
                            grow ? FV_I64 : own);
}

fv_result *fv_maths_sum(fv_context *ctx, fv_result *x, const char *options) {
    return apply_exactly(ctx, __func__, fv_reduce(FV_SUM_OF, options), true, &x, 1);
}

fv_result *fv_maths_mean(fv_context *ctx, fv_result *x, const char *options) {
    return fv_maths_apply(ctx, fv_reduce(FV_MEAN_OF, options), &x, 1);
}

fv_result *fv_maths_max(fv_context *ctx, fv_result *x, const char *options) {
    return apply_exactly(ctx, __func__, fv_reduce(FV_MAX_OF, options), false, &x, 1);
}

fv_result *fv_maths_argmax(fv_context *ctx, fv_result *x, const char *options) {
    return apply_exactly(ctx, __func__, fv_reduce(FV_ARGMAX_OF, options), true, &x, 1);
}

/* The layer `reshape`, but for a shape that includes the batch axis. */

static fv_status whole_shape(const void *values, const fv_spec *inputs, int count,
                             fv_spec *output) {
    (void)count;
    const fv_shape *wanted = values;
    int open = -1;
    output->shape = *wanted;
    for (int axis = 0; axis < wanted->rank && open < 0; axis++)
        if (wanted->dims[axis] == -1) output->shape.dims[open = axis] = 1;
    int64_t known = fv_shape_count(output->shape), elements = fv_shape_count(inputs->shape);
    if (open < 0 ? known != elements : known <= 0 || elements % known != 0)
        return fv_fail(FV_ERROR_SHAPE, "the values of shape %s do not fit %s",
                       FV_SHOW(inputs->shape), FV_SHOW(*wanted));
    if (open >= 0) output->shape.dims[open] = elements / known;
    fv_keep_integers(inputs, output);
    return FV_OK;
}

static fv_status reshape_eval(fv_call *call) {
    return fv_reshape_class.eval(call);
}

static fv_status reshape_accumulate(fv_call *call) {
    return fv_reshape_class.accumulate(call);
}

static const fv_layer_class whole_reshape_class = {
    .size = sizeof(fv_layer_class),
    .type = "reshape",
    .settings_size = sizeof(fv_shape),
    .integer_inputs = 1,
    .flags = FV_OF_PRIMITIVES,
    .shape = whole_shape,
    .eval = reshape_eval,
    .accumulate = reshape_accumulate,
};

fv_result *fv_maths_reshape(fv_context *ctx, fv_result *x, fv_shape shape) {
    FV_SCOPED fv_result *taken = x;
    bool has_rank = shape.rank >= 0 && shape.rank <= FV_MAX_RANK;
    if (!FV_IS(x, RESULT) || (!has_rank && fv_spec_check(FV_F32, &shape) != FV_OK)) return NULL;
    return fv_eval_class(ctx, &whole_reshape_class, &shape, x->tensor->dtype,
                         FV_INPUTS(fv_steal(&taken)));
}

static fv_layer *along(const fv_layer_class *class, int dim) {
    return fv_layer_with(class, NULL, "dim=%d", dim);
}

fv_result *fv_maths_permute(fv_context *ctx, fv_result *x, fv_shape dims) {
    return fv_maths_apply(ctx, fv_permute(dims, NULL), &x, 1);
}

fv_result *fv_maths_slice(fv_context *ctx, fv_result *x, int dim, int64_t start, int64_t stop) {
    fv_layer *slice = fv_layer_with(&fv_slice_class, NULL, "dim=%d, start=%lld, stop=%lld", dim,
                                    (long long)start, (long long)stop);
    return fv_maths_apply(ctx, slice, &x, 1);
}

fv_result *fv_maths_concat(fv_context *ctx, fv_result *const *parts, int count, int dim) {
    return fv_maths_apply(ctx, along(&fv_concat_class, dim), parts, count);
}

fv_result *fv_maths_gather(fv_context *ctx, fv_result *x, int dim, fv_result *indices) {
    return apply_exactly(ctx, __func__, fv_gather(dim, NULL), false, FV_INPUTS(x, indices));
}

fv_result *fv_maths_matmul(fv_context *ctx, fv_result *a, fv_result *b) {
    return fv_maths_apply(ctx, fv_matmul(NULL), FV_INPUTS(a, b));
}

fv_result *fv_maths_softmax(fv_context *ctx, fv_result *x, int dim) {
    return fv_maths_apply(ctx, along(&fv_softmax_class, dim), &x, 1);
}

fv_result *fv_maths_log_softmax(fv_context *ctx, fv_result *x, int dim) {
    return fv_maths_apply(ctx, along(&fv_log_softmax_class, dim), &x, 1);
}

fv_result *fv_maths_activation(fv_context *ctx, fv_result *x, fv_activation_mode mode) {
    return fv_maths_apply(ctx, fv_activation(mode, NULL), &x, 1);
}
