/* Multi-head self-attention. One product makes q, k and v side by side, and the heads are views of
 * that, so nothing is permuted. */
#include "layers/attend.h"
#include "layers/linear.h"

typedef struct settings {
    int64_t embed_dim, num_heads;
    bool causal, bias;
} settings;

enum { INPUT, MASK };

static fv_status declare(const void *values, fv_declaration *declaration) {
    const settings *s = values;
    int64_t width = s->embed_dim;
    if (width % s->num_heads != 0)
        return fv_fail(FV_ERROR_OPTION, "num_heads %lld must divide embed_dim %lld",
                       (long long)s->num_heads, (long long)width);
    double xavier = sqrt(6 / (4 * (double)width));
    FV_TRY(fv_declare_weight(declaration, "in_proj_weight", FV_SHAPE(3 * width, width),
                             FV_INIT_UNIFORM, xavier, 0));
    if (s->bias)
        FV_TRY(fv_declare_weight(declaration, "in_proj_bias", FV_SHAPE(3 * width), FV_INIT_CONSTANT,
                                 0, 0));
    FV_TRY(fv_declare_weight(declaration, "out_proj.weight", FV_SHAPE(width, width),
                             FV_INIT_UNIFORM, 1 / sqrt((double)width), 0));
    if (!s->bias) return FV_OK;
    return fv_declare_weight(declaration, "out_proj.bias", FV_SHAPE(width), FV_INIT_CONSTANT, 0, 0);
}

static fv_linear in_projection(const settings *s) {
    return (fv_linear){0, s->bias ? 1 : FV_NO_BIAS};
}

static fv_linear out_projection(const settings *s) {
    return s->bias ? (fv_linear){2, 3} : (fv_linear){1, FV_NO_BIAS};
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)output;
    FV_TRY(fv_check_sequences(inputs, ((const settings *)values)->embed_dim));
    fv_shape steps = fv_shape_of(inputs->shape.dims, 2);
    if (count == 1 || fv_shape_equal(&inputs[MASK].shape, &steps)) return FV_OK;
    return fv_fail(FV_ERROR_SHAPE, "expected a mask of shape %s for input %s, got %s",
                   FV_SHOW(steps), FV_SHOW(inputs->shape), FV_SHOW(inputs[MASK].shape));
}

static int64_t index_limit(const void *values, const fv_spec *inputs, int input) {
    (void)values, (void)inputs, (void)input;
    return 2;
}

static double flops(const void *values, const fv_spec *inputs, const fv_spec *output) {
    (void)values;
    const int64_t *dims = inputs->shape.dims;
    return (double)fv_shape_count(output->shape) * (8 * (double)dims[2] + 4 * (double)dims[1]);
}

static fv_attention_args arguments_of(const fv_call *call) {
    const settings *s = fv_call_settings(call);
    int64_t head_size = s->embed_dim / s->num_heads;
    return (fv_attention_args){
        .scale = 1 / sqrt((double)head_size), .tf32 = fv_call_tf32(call), .causal = s->causal};
}

/* A matrix with a row for each step, and `parts` times the embedding's width. */
static fv_tensor *empty_rows(const fv_call *call, int parts) {
    fv_shape x = fv_call_input_shape(call, INPUT);
    return fv_tensor_empty(call->ctx, call->dtype,
                           FV_SHAPE(x.dims[0] * x.dims[1], parts * x.dims[2]));
}

/* One part of such a matrix as [N, heads, T, D]. */
static fv_tensor *heads_of(const fv_call *call, const fv_tensor *rows, int part) {
    if (!rows) return NULL;
    fv_shape x = fv_call_input_shape(call, INPUT);
    int64_t heads = ((const settings *)fv_call_settings(call))->num_heads, size = x.dims[2] / heads;
    FV_SCOPED fv_tensor *split =
        fv_tensor_reshaped(rows, FV_SHAPE(x.dims[0], x.dims[1], rows->shape.dims[1] / size, size));
    FV_SCOPED fv_tensor *own = fv_tensor_part(split, 2, part * heads, heads);
    return fv_tensor_swapped(own, 1, 2);
}

static fv_status eval(fv_call *call) {
    const settings *s = fv_call_settings(call);
    if (!s->causal && fv_call_carries(call))
        return fv_fail(FV_ERROR_STATE, "it is not causal, so it needs the whole sequence at once "
                                       "and cannot carry state");
    if (fv_call_wants_weight(call, in_projection(s).weight)) fv_call_keep_input(call, INPUT);
    FV_SCOPED fv_tensor *x = fv_as_rows(call->ctx, fv_call_input_in(call, INPUT, fv_row_major()));
    FV_SCOPED fv_tensor *packed = empty_rows(call, 3);
    FV_TRY(fv_linear_eval(call, in_projection(s), packed, x));

    FV_SCOPED fv_tensor *mixed = empty_rows(call, 1);
    FV_SCOPED_ATTENDING fv_attending a = {.args = arguments_of(call)};
    for (int i = FV_QUERIES; i <= FV_VALUES; i++) a.at[i] = heads_of(call, packed, i);
    if (fv_call_input_count(call) > MASK) a.at[FV_KEEP] = fv_ref(fv_call_input(call, MASK));
    a.at[FV_MIXED] = heads_of(call, mixed, 0);
    FV_TRY(fv_attend(call, &a));

    FV_SCOPED fv_tensor *y = fv_as_rows(call->ctx, fv_call_output(call));
    return fv_linear_eval(call, out_projection(s), y, mixed);
}

static fv_status accumulate_output(fv_call *call, fv_tensor *dmixed) {
    fv_linear projection = out_projection(fv_call_settings(call));
    FV_SCOPED fv_tensor *dy = fv_as_rows(call->ctx, fv_call_gradient_in(call, fv_row_major()));
    FV_NEED(dmixed);
    FV_SCOPED fv_tensor *mixed = fv_tensor_reshaped(fv_call_kept(call, FV_MIXED), dmixed->shape);
    FV_TRY(fv_linear_weight_gradients(call, projection, dy, mixed));
    return fv_linear_input_gradient(call, projection, dmixed, dy, false);
}

static fv_status accumulate(fv_call *call) {
    fv_linear projection = in_projection(fv_call_settings(call));
    FV_SCOPED fv_tensor *dmixed = empty_rows(call, 1);
    FV_TRY(accumulate_output(call, dmixed));

    FV_SCOPED fv_tensor *dpacked = empty_rows(call, 3);
    FV_SCOPED fv_tensor *dq = heads_of(call, dpacked, FV_QUERIES);
    FV_SCOPED fv_tensor *dk = heads_of(call, dpacked, FV_KEYS);
    FV_SCOPED fv_tensor *dv = heads_of(call, dpacked, FV_VALUES);
    FV_SCOPED_ATTENDING fv_attending a = {.args = arguments_of(call),
                                          .at[FV_MIXED_GRADIENT] = heads_of(call, dmixed, 0)};
    FV_TRY(fv_attend_backward(call, &a, (fv_tensor *[]){dq, dk, dv}));

    FV_SCOPED fv_tensor *x = fv_call_wants_weight(call, projection.weight)
                                 ? fv_as_rows(call->ctx, fv_call_input(call, INPUT))
                                 : NULL;
    FV_TRY(fv_linear_weight_gradients(call, projection, dpacked, x));
    if (!fv_call_wants_input(call, INPUT)) return FV_OK;
    FV_SCOPED fv_tensor *dx =
        fv_as_rows(call->ctx, fv_call_input_gradient_in(call, INPUT, fv_row_major()));
    return fv_linear_input_gradient(call, projection, dx, dpacked, false);
}

const fv_layer_class fv_attention_class = {
    .size = sizeof(fv_layer_class),
    .type = "attention",
    .summary = "Multi-head self-attention on [N, T, E], with `in_proj_weight` [3 E, E] (q, k, v), "
               "`in_proj_bias`, `out_proj.weight` and `out_proj.bias`. A second input [N, T] is 0 "
               "at the keys to ignore; a query left with no key mixes to zeros. If causal, it "
               "carries `keys` and `values`, each [N, heads, steps so far, E / heads].",
    .options =
        (const fv_option[]){
            FV_OPTION(settings, embed_dim, INT, NULL, FV_POSITIVE, "features of each step"),
            FV_OPTION(settings, num_heads, INT, NULL, FV_POSITIVE, "heads, which share them out"),
            FV_OPTION(settings, causal, BOOL, "false", NULL, "a step sees no later one"),
            FV_OPTION(settings, bias, BOOL, "true", NULL, "whether the projections have biases"),
            {0}},
    .settings_size = sizeof(settings),
    .max_inputs = 2,
    .integer_inputs = 1 << MASK,
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"embed_dim=6, num_heads=2", "2,5,6"},
                            {"embed_dim=4, num_heads=1, causal=true, bias=false", "3,4,4 3,4"}),
    .declare = declare,
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
    .index_limit = index_limit,
    .flops = flops,
};

fv_layer *fv_attention(int64_t embed_dim, int64_t num_heads, const char *options) {
    return fv_layer_with(&fv_attention_class, options, "embed_dim=%lld, num_heads=%lld",
                         (long long)embed_dim, (long long)num_heads);
}
