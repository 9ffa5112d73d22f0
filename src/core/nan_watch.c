#include "core/nan_watch.h"

#include "core/ops.h"

#include <math.h>

/* Sets `*flaw` to what the tensor holds, or to NULL. */
static fv_status inspect(fv_context *ctx, fv_tensor *tensor, bool either_sign, const char **flaw) {
    *flaw = NULL;
    if (!tensor || !fv_dtype_is_float(tensor->dtype) || fv_count(tensor) == 0) return FV_OK;
    FV_SCOPED fv_tensor *values = fv_converted(ctx, tensor, tensor->dtype);
    FV_NEED(values);
    FV_SCOPED fv_tensor *sizes = fv_tensor_empty_like(ctx, values->dtype, values);
    FV_SCOPED fv_tensor *top = fv_tensor_empty(ctx, values->dtype, (fv_shape){0});
    FV_TRY(FV_MAP(ctx, sizes, either_sign ? "abs(x)" : "x", {"x", .tensor = values}));
    FV_TRY(fv_largest(ctx, top, sizes));
    double largest;
    FV_TRY(fv_read(ctx, top, FV_F64, &largest));
    if (!(largest < INFINITY)) *flaw = isnan(largest) ? "a NaN" : "an infinity";
    return FV_OK;
}

fv_status fv_watch_inputs(const fv_node *node, const fv_declaration *declared) {
    for (int i = 0; fv_watches_for_nan(node->ctx) && i < node->edge_count; i++) {
        const char *flaw;
        int weight = i - node->input_count;
        FV_TRY(inspect(node->ctx, node->edges[i].held.tensor, false, &flaw));
        if (flaw && weight < 0) return fv_fail(FV_ERROR_NOT_FINITE, "its input %d has %s", i, flaw);
        if (flaw)
            return fv_fail(FV_ERROR_NOT_FINITE, "its \"%s\" has %s", declared->weights[weight].name,
                           flaw);
    }
    return FV_OK;
}

fv_status fv_watch_output(const fv_node *node, fv_tensor *output) {
    const char *flaw = NULL;
    if (fv_watches_for_nan(node->ctx)) FV_TRY(inspect(node->ctx, output, false, &flaw));
    return flaw ? fv_fail(FV_ERROR_NOT_FINITE, "it made %s", flaw) : FV_OK;
}

fv_status fv_watch_gradients(const fv_node *node) {
    for (int i = 0; fv_watches_for_nan(node->ctx) && i < node->edge_count; i++) {
        const char *flaw;
        if (!node->edges[i].target) continue;
        FV_TRY(inspect(node->ctx, node->edges[i].gradient, true, &flaw));
        if (!flaw) continue;
        fv_fail(FV_ERROR_NOT_FINITE, "it made %s in the gradient of %s", flaw,
                i < node->input_count ? "an input" : "a weight");
        const fv_buffer *path = node->site.path;
        return path && path->size ? fv_fail_within("layer \"%s\"", path->data) : fv_failure();
    }
    return FV_OK;
}
