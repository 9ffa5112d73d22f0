/* y = x W' + b on the last axis, for a W in compressed rows; dx = dy W, and dW = dy' x where W has
 * values. The products run on transposes, in which one index reaches a whole batch's values. */
#include "layers/built_in.h"
#include "layers/weights.h"

#include <fovea/weights.h>

typedef struct settings {
    int64_t in_features, out_features, nonzeros;
    bool bias;
} settings;

enum { VALUES, OFFSETS, COLUMNS, BIAS };
enum { KEPT_X };

static fv_status declare_indices(fv_declaration *declaration, const settings *s, const char *name,
                                 fv_index_role role, int64_t count) {
    FV_TRY(fv_declare_weight(declaration, name, FV_SHAPE(count), FV_INIT_CONSTANT, 0, 0));
    fv_parameter *parameter = declaration->weights[declaration->count - 1].parameter;
    parameter->dtype = FV_I32;
    parameter->indices = (fv_index_rule){role, s->out_features, s->in_features, s->nonzeros};
    return FV_OK;
}

static fv_status declare(const void *values, fv_declaration *declaration) {
    const settings *s = values;
    if (s->nonzeros > s->out_features * s->in_features)
        return fv_fail(FV_ERROR_OPTION, "%lld nonzeros do not fit a weight of shape [%lld, %lld]",
                       (long long)s->nonzeros, (long long)s->out_features,
                       (long long)s->in_features);
    double fan_in = fmax((double)s->nonzeros / (double)s->out_features, 1);
    FV_TRY(fv_declare_weight(declaration, "weight", FV_SHAPE(s->nonzeros), FV_INIT_UNIFORM,
                             1 / sqrt(fan_in), 0));
    declaration->weights[VALUES].parameter->is_sparse_matrix = true;
    FV_TRY(declare_indices(declaration, s, "row_offsets", FV_ROW_OFFSETS, s->out_features + 1));
    FV_TRY(declare_indices(declaration, s, "column_indices", FV_COLUMN_INDICES, s->nonzeros));
    if (!s->bias) return FV_OK;
    return fv_declare_weight(declaration, "bias", FV_SHAPE(s->out_features), FV_INIT_UNIFORM,
                             1 / sqrt(fan_in), 0);
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count;
    const settings *s = values;
    return fv_last_axis_shape(inputs, s->in_features, s->out_features, output);
}

static double flops(const void *values, const fv_spec *inputs, const fv_spec *output) {
    (void)inputs;
    const settings *s = values;
    int64_t items = fv_shape_count(output->shape) / s->out_features;
    return 2 * (double)items * (double)s->nonzeros;
}

/* The tensors are borrowed. */
static fv_csr pattern_with(fv_call *call, fv_tensor *values) {
    return (fv_csr){fv_call_weight(call, OFFSETS), fv_call_weight(call, COLUMNS), values};
}

/* Returns the tensor as a wide, row-major [features, items]. */
static fv_tensor *as_columns(const fv_call *call, fv_tensor *tensor) {
    FV_SCOPED fv_tensor *rows = fv_as_rows(call->ctx, tensor);
    FV_SCOPED fv_tensor *columns = fv_tensor_transposed(rows);
    return fv_arranged(call->ctx, columns, fv_dtype_widened(call->dtype), fv_row_major());
}

/* out = the transpose of W or W' times `columns`, plus a bias, which may be NULL. */
static fv_status multiply(fv_call *call, fv_tensor *out, bool transposes, fv_tensor *columns,
                          fv_tensor *bias) {
    FV_SCOPED fv_tensor *rows = fv_as_rows(call->ctx, out);
    FV_NEED(rows && columns);
    FV_SCOPED fv_tensor *product = fv_tensor_empty(
        call->ctx, columns->dtype, FV_SHAPE(rows->shape.dims[1], rows->shape.dims[0]));
    fv_csr weight = pattern_with(call, fv_call_weight(call, VALUES));
    FV_TRY(fv_multiply_sparse(call->ctx, (fv_sparse_args){.transposes = transposes}, product,
                              &weight, columns));
    FV_SCOPED fv_tensor *turned = fv_tensor_transposed(product);
    FV_NEED(turned);
    if (!bias) return fv_copy(call->ctx, rows, turned);
    return FV_MAP(call->ctx, rows, "p + b", {"p", .tensor = turned}, {"b", .tensor = bias});
}

static fv_status eval(fv_call *call) {
    const settings *s = fv_call_settings(call);
    FV_SCOPED fv_tensor *x = as_columns(call, fv_call_input(call, 0));
    FV_NEED(x);
    if (fv_call_wants_weight(call, VALUES)) fv_call_keep(call, KEPT_X, x);
    fv_tensor *bias = NULL;
    if (s->bias) FV_NEED(bias = fv_call_weight(call, BIAS));
    return multiply(call, fv_call_output(call), false, x, bias);
}

static fv_status accumulate(fv_call *call) {
    fv_tensor *gradient = fv_call_gradient_in(call, fv_row_major());
    FV_SCOPED fv_tensor *dy = as_columns(call, gradient);
    FV_NEED(dy);
    if (fv_call_wants_input(call, 0))
        FV_TRY(multiply(call, fv_call_input_gradient_in(call, 0, fv_row_major()), true, dy, NULL));
    if (fv_call_wants_weight(call, VALUES)) {
        fv_csr dw = pattern_with(call, fv_call_wide_weight_gradient(call, VALUES));
        FV_TRY(fv_sample_product(call->ctx, &dw, dy, fv_call_kept(call, KEPT_X)));
    }
    if (!fv_call_wants_weight(call, BIAS)) return FV_OK;
    return fv_sum(call->ctx, fv_call_wide_weight_gradient(call, BIAS), gradient, 1);
}

const fv_layer_class fv_sparse_dense_class = {
    .size = sizeof(fv_layer_class),
    .type = "sparse_dense",
    .summary = "`x W' + b` on the last axis, for a [sparse](sparse.md) W [out, in]: its values are "
               "`weight` [nonzeros], at the fixed `row_offsets` and `column_indices`.",
    .options =
        (const fv_option[]){
            FV_OPTION(settings, in_features, INT, NULL, FV_POSITIVE,
                      "size of the input's last axis"),
            FV_OPTION(settings, out_features, INT, NULL, FV_POSITIVE,
                      "size of the output's last axis"),
            FV_OPTION(settings, nonzeros, INT, NULL, FV_POSITIVE, "number of values in W"),
            FV_OPTION(settings, bias, BOOL, "true", NULL, "whether there is a bias"),
            {0}},
    .settings_size = sizeof(settings),
    .flags = FV_OF_PRIMITIVES | FV_LAYER_WIDE_WEIGHTS,
    .examples = FV_EXAMPLES({"in_features=300, out_features=7, nonzeros=30", "19,300"},
                            {"in_features=8, out_features=9, nonzeros=5", "8"},
                            {"in_features=1, out_features=3, nonzeros=3, bias=false", "2,3,1"}),
    .declare = declare,
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
    .mixes_batch = fv_last_axis_mixes_batch,
    .flops = flops,
};

fv_layer *fv_sparse_dense(int64_t in_features, int64_t out_features, int64_t nonzeros,
                          const char *options) {
    return fv_layer_with(&fv_sparse_dense_class, options,
                         "in_features=%lld, out_features=%lld, nonzeros=%lld",
                         (long long)in_features, (long long)out_features, (long long)nonzeros);
}

fv_layer *fv_sparse_dense_from(const fv_sparse *weight, const char *options) {
    if (!FV_IS(weight, SPARSE)) return NULL;
    const fv_csr *csr = &weight->csr;
    FV_SCOPED fv_layer *layer =
        fv_sparse_dense(weight->columns, weight->rows, fv_count(csr->values), options);
    if (!layer || fv_layer_set_parameter(layer, "weight", csr->values) != FV_OK ||
        fv_layer_set_parameter(layer, "row_offsets", csr->offsets) != FV_OK ||
        fv_layer_set_parameter(layer, "column_indices", csr->columns) != FV_OK)
        return NULL;
    return fv_steal(&layer);
}

static fv_tensor *copy_of_weight(fv_context *ctx, const fv_layer *layer, int index) {
    const fv_tensor *value = fv_parameter_tensor(layer->declared.weights[index].parameter);
    return fv_copied(ctx, value, value->dtype, fv_row_major());
}

fv_sparse *fv_sparse_dense_matrix(fv_layer *layer) {
    if (!FV_IS(layer, LAYER)) return NULL;
    if (layer->class != &fv_sparse_dense_class)
        return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "%s: expected a sparse_dense layer, got %s",
                            __func__, layer->class->type);
    FV_SCOPED fv_dict *with_values = fv_layer_parameters(layer);
    FV_SCOPED fv_context *ctx = with_values ? fv_context_for_copy(fv_weights_device(layer)) : NULL;
    if (!ctx) return NULL;
    FV_SCOPED_CSR fv_csr csr = {copy_of_weight(ctx, layer, OFFSETS),
                                copy_of_weight(ctx, layer, COLUMNS),
                                copy_of_weight(ctx, layer, VALUES)};
    return fv_sparse_over(layer->declared.weights[COLUMNS].parameter->indices.columns, &csr);
}
