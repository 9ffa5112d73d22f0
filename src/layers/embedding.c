/* A row of the weight for each index; a row's gradient is the sum over the places that read it. */
#include "layers/built_in.h"

typedef struct settings {
    int64_t num_embeddings, embedding_dim;
    fv_optional_int padding_idx;
    double init_std;
} settings;

static int64_t padding_row(const settings *s) {
    int64_t index = s->padding_idx.value;
    return !s->padding_idx.is_set ? -1 : index < 0 ? index + s->num_embeddings : index;
}

static fv_status declare(const void *values, fv_declaration *declaration) {
    const settings *s = values;
    int64_t rows = s->num_embeddings, padding = s->padding_idx.value;
    if (padding < -rows || padding >= rows)
        return fv_fail(FV_ERROR_OPTION, "padding_idx must be in [%lld, %lld], got %lld",
                       (long long)-rows, (long long)rows - 1, (long long)padding);
    FV_TRY(fv_declare_weight(declaration, "weight", FV_SHAPE(rows, s->embedding_dim),
                             FV_INIT_NORMAL, s->init_std, 0));
    declaration->weights[FV_WEIGHT].parameter->zero_row = padding_row(s);
    return FV_OK;
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count;
    if (fv_dtype_is_float(inputs->dtype))
        return fv_fail(FV_ERROR_SHAPE, "expected integer indices, got %s of shape %s",
                       fv_dtype_name(inputs->dtype), FV_SHOW(inputs->shape));
    if (inputs->shape.rank == FV_MAX_RANK)
        return fv_fail(FV_ERROR_SHAPE, "expected indices with at most %d axes, got shape %s",
                       FV_MAX_RANK - 1, FV_SHOW(inputs->shape));
    output->shape.dims[output->shape.rank++] = ((const settings *)values)->embedding_dim;
    return FV_OK;
}

static int64_t index_limit(const void *values, const fv_spec *inputs, int input) {
    (void)inputs, (void)input;
    return ((const settings *)values)->num_embeddings;
}

static fv_tensor *flat_indices(fv_call *call) {
    return fv_reshaped(call->ctx, fv_call_input(call, 0),
                       FV_SHAPE(fv_shape_count(fv_call_input_shape(call, 0))));
}

static fv_status eval(fv_call *call) {
    const settings *s = fv_call_settings(call);
    fv_call_keep_input(call, 0);
    FV_SCOPED fv_tensor *indices = flat_indices(call);
    FV_SCOPED fv_tensor *table = fv_contiguous(call->ctx, fv_call_weight(call, FV_WEIGHT));
    return fv_gather_rows(call->ctx, fv_call_output(call), table, indices,
                          &(fv_locate_args){FV_SHAPE(s->num_embeddings), 0, -1});
}

static fv_status accumulate(fv_call *call) {
    const settings *s = fv_call_settings(call);
    FV_SCOPED fv_tensor *indices = flat_indices(call);
    return fv_scatter_rows(call->ctx, fv_call_wide_weight_gradient(call, FV_WEIGHT),
                           fv_call_gradient_in(call, fv_row_major()), indices,
                           &(fv_locate_args){FV_SHAPE(s->num_embeddings), 0, padding_row(s)});
}

const fv_layer_class fv_embedding_class = {
    .size = sizeof(fv_layer_class),
    .type = "embedding",
    .summary = "A row of `weight` [num_embeddings, embedding_dim] for each integer of the input.",
    .options =
        (const fv_option[]){
            FV_OPTION(settings, num_embeddings, INT, NULL, FV_POSITIVE, "number of rows"),
            FV_OPTION(settings, embedding_dim, INT, NULL, FV_POSITIVE, "length of a row"),
            FV_OPTION(settings, padding_idx, OPTIONAL_INT, "null", NULL,
                      "a row that starts at zero and gets no gradient; may count from the end"),
            FV_OPTION(settings, init_std, NUMBER, "1", "[0, 1e38]",
                      "deviation of the initial weight"),
            {0}},
    .settings_size = sizeof(settings),
    .integer_inputs = 1,
    .flags = FV_OF_PRIMITIVES | FV_LAYER_WIDE_WEIGHTS,
    .examples = FV_EXAMPLES({"num_embeddings=3, embedding_dim=5", "2,40"},
                            {"num_embeddings=7, embedding_dim=2, init_std=0.5", "()"}),
    .declare = declare,
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
    .flops = fv_no_flops,
    .index_limit = index_limit,
};

fv_layer *fv_embedding(int64_t num_embeddings, int64_t embedding_dim, const char *options) {
    return fv_layer_with(&fv_embedding_class, options, "num_embeddings=%lld, embedding_dim=%lld",
                         (long long)num_embeddings, (long long)embedding_dim);
}
