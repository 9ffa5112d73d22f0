#include "layers/loss.h"

#include "core/floats.h"

fv_status fv_loss_shape(int reduction, const fv_shape *terms, const fv_spec *inputs, int count,
                        fv_spec *output) {
    output->shape = reduction == FV_REDUCE_NONE ? *terms : (fv_shape){0};
    if (count <= FV_SAMPLE_WEIGHTS) return FV_OK;
    const fv_shape *weights = &inputs[FV_SAMPLE_WEIGHTS].shape;
    bool fits = weights->rank <= terms->rank;
    for (int i = 0; fits && i < weights->rank; i++)
        fits = weights->dims[i] == terms->dims[i] || weights->dims[i] == 1;
    if (fits) return FV_OK;
    return fv_fail(
        FV_ERROR_SHAPE,
        "expected sample weights whose sizes are the first ones of %s, or 1; got shape %s",
        FV_SHOW(*terms), FV_SHOW(*weights));
}

/* Weights line up with the first axes, where NumPy's rule takes the last. */
static fv_tensor *with_rank(const fv_tensor *tensor, int rank) {
    fv_tensor *view = fv_tensor_view(tensor);
    for (; view && view->shape.rank < rank; view->shape.rank++) {
        view->shape.dims[view->shape.rank] = 1;
        view->strides[view->shape.rank] = 1;
    }
    return view;
}

fv_status fv_sample_weights(fv_call *call, int rank, fv_tensor **weights) {
    *weights = NULL;
    if (fv_call_input_count(call) <= FV_SAMPLE_WEIGHTS) return FV_OK;
    if (!call->backward) fv_call_keep_input(call, FV_SAMPLE_WEIGHTS);
    FV_NEED(*weights = with_rank(fv_call_input(call, FV_SAMPLE_WEIGHTS), rank));
    return FV_OK;
}

fv_status fv_accumulate_sample_weights(fv_call *call, fv_tensor *terms, fv_tensor *dloss,
                                       double scale, fv_tensor *divisor) {
    FV_SCOPED fv_tensor *each =
        fv_tensor_empty_like(call->ctx, fv_dtype_widened(call->dtype), terms);
    FV_TRY(FV_MAP(call->ctx, each, "dloss * terms / divisor", {"dloss", .tensor = dloss},
                  {"terms", .tensor = terms}, {"divisor", .tensor = divisor, .number = 1}));
    FV_SCOPED fv_tensor *dweights = with_rank(
        fv_call_input_gradient_in(call, FV_SAMPLE_WEIGHTS, fv_row_major()), each->shape.rank);
    return fv_sum(call->ctx, dweights, each, fv_count(each) ? scale : 0);
}

fv_status fv_declare_class_weights(fv_declaration *declaration, const char *name, int64_t count) {
    if (count == 0) return FV_OK;
    return fv_declare_weight(declaration, name, FV_SHAPE(count), FV_INIT_CONSTANT, 1,
                             FV_WEIGHT_STATE);
}

fv_status fv_class_weights(fv_call *call, fv_tensor **weights) {
    *weights = NULL;
    if (call->node->edge_count == call->node->input_count) return FV_OK;
    call->node->frozen = true; /* this state is only read, so it must not count as overwritten */
    FV_NEED(*weights = fv_call_weight(call, FV_WEIGHT));
    return FV_OK;
}

fv_layer *fv_weighted_loss(const fv_layer_class *class, const double *weights, int64_t count,
                           const char *options) {
    FV_OWN_FLOATS();
    if (!weights || count < 1)
        return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "%s: no array of %lld weights", class->type,
                            (long long)count);
    FV_SCOPED fv_layer *layer = /* first, since it refuses a count that cannot be right */
        fv_layer_with(class, options, "weighted_classes=%lld", (long long)count);
    if (!layer) return NULL;
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(weights[i]))
            return FV_FAIL_NULL(FV_ERROR_VALUE, "%s: weight %lld is not finite", class->type,
                                (long long)i);
    fv_parameter *parameter = layer->declared.weights[FV_WEIGHT].parameter;
    FV_SCOPED fv_tensor *value = fv_tensor_empty(NULL, parameter->dtype, parameter->shape);
    if (fv_tensor_write(value, FV_F64, weights, count) != FV_OK) return NULL;
    fv_parameter_replace(parameter, fv_steal(&value));
    return fv_steal(&layer);
}
