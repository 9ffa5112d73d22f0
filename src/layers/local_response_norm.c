/* y = x d^-beta, where d = k + alpha * the mean of x x over a window of channels. */
#include "layers/built_in.h"

typedef struct settings {
    int64_t size;
    double alpha, beta, k;
} settings;

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)values, (void)count, (void)output;
    if (inputs->shape.rank >= 2) return FV_OK;
    return fv_fail(FV_ERROR_SHAPE, "expected [N, C, ...], got shape %s", FV_SHOW(inputs->shape));
}

/* Channel c of `total` gains `term` of channel c + shift of x, where there is one. */
static fv_status add_shifted(fv_context *ctx, fv_tensor *total, const char *term, fv_tensor *x,
                             int64_t shift) {
    int64_t count = x->shape.dims[1] - FV_MAX(shift, -shift);
    FV_SCOPED fv_tensor *to = fv_tensor_narrow(total, 1, FV_MAX(-shift, 0), count);
    FV_SCOPED fv_tensor *from = fv_tensor_narrow(x, 1, FV_MAX(shift, 0), count);
    FV_NEED(to && from);
    return FV_MAP(ctx, to, "total + term", {"total", .tensor = to}, {"term", .text = term},
                  {"x", .tensor = from});
}

/* Returns the wide sums of `term`, in x, from `before` channels back to `after` channels on. */
static fv_tensor *window_sums(fv_context *ctx, const char *term, fv_tensor *x, int64_t before,
                              int64_t after) {
    FV_SCOPED fv_tensor *total = fv_tensor_empty_like(ctx, fv_dtype_widened(x->dtype), x);
    if (FV_MAP(ctx, total, term, {"x", .tensor = x}) != FV_OK) return NULL;
    int64_t reach = fv_count(x) ? x->shape.dims[1] - 1 : 0;
    for (int64_t shift = -FV_MIN(before, reach); shift <= FV_MIN(after, reach); shift++)
        if (shift != 0 && add_shifted(ctx, total, term, x, shift) != FV_OK) return NULL;
    return fv_steal(&total);
}

static fv_tensor *square_sums(fv_call *call, fv_tensor *x) {
    int64_t size = ((const settings *)fv_call_settings(call))->size;
    return x ? window_sums(call->ctx, "x * x", x, size / 2, (size - 1) / 2) : NULL;
}

static fv_status compute(fv_call *call, fv_tensor *out, const char *text, fv_tensor *x,
                         fv_tensor *squares, fv_tensor *dy, fv_tensor *pulls) {
    const settings *s = fv_call_settings(call);
    return FV_MAP(call->ctx, out, text, {"d", .text = "k + share * squares"}, {"x", .tensor = x},
                  {"squares", .tensor = squares}, {"dy", .tensor = dy}, {"pulls", .tensor = pulls},
                  {"share", .number = s->alpha / (double)s->size}, {"beta", .number = s->beta},
                  {"k", .number = s->k});
}

static fv_status eval(fv_call *call) {
    fv_call_keep_input(call, 0);
    fv_tensor *x = fv_call_input(call, 0);
    FV_SCOPED fv_tensor *squares = square_sums(call, x);
    FV_NEED(squares);
    return compute(call, fv_call_output_over(call, 0), "x * pow(d, -beta)", x, squares, NULL, NULL);
}

/* An element is pulled by each whose window holds it, and those fill the mirrored window. */
static fv_status accumulate(fv_call *call) {
    int64_t size = ((const settings *)fv_call_settings(call))->size;
    fv_tensor *x = fv_call_input(call, 0);
    fv_tensor *dy = x ? fv_call_gradient_in(call, fv_layout_of(x)) : NULL;
    FV_SCOPED fv_tensor *squares = square_sums(call, x);
    FV_NEED(dy && squares);
    FV_SCOPED fv_tensor *pull = fv_tensor_empty_like(call->ctx, squares->dtype, squares);
    FV_TRY(compute(call, pull, "dy * x * pow(d, -beta - 1)", x, squares, dy, NULL));
    FV_SCOPED fv_tensor *pulls = window_sums(call->ctx, "x", pull, (size - 1) / 2, size / 2);
    FV_NEED(pulls);
    return compute(call, fv_call_input_gradient_over(call, 0),
                   "dy * pow(d, -beta) - 2 * share * beta * x * pulls", x, squares, dy, pulls);
}

const fv_layer_class fv_local_response_norm_class = {
    .size = sizeof(fv_layer_class),
    .type = "local_response_norm",
    .summary = "`x / (k + alpha * mean(x * x)) ^ beta` on [N, C, ...], with the mean over a window "
               "of channels that is padded with zeros.",
    .options =
        (const fv_option[]){
            FV_OPTION(settings, size, INT, NULL, FV_POSITIVE, "channels in a window"),
            FV_OPTION(settings, alpha, NUMBER, "1e-4", NULL, "scales the mean"),
            FV_OPTION(settings, beta, NUMBER, "0.75", NULL, "the exponent"),
            FV_OPTION(settings, k, NUMBER, "1", NULL, "added to the scaled mean"),
            {0}},
    .settings_size = sizeof(settings),
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"size=4, alpha=0.5, k=2", "2,5,2,2"}, {"size=7, alpha=3", "3,2,3"}),
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
};

fv_layer *fv_local_response_norm(int64_t size, const char *options) {
    return fv_layer_with(&fv_local_response_norm_class, options, "size=%lld", (long long)size);
}
