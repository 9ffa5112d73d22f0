#include "check/inputs.h"

#include "core/floats.h"
#include "core/transfer.h"

static const char *skip_spaces(const char *text) {
    return text + strspn(text, " \t\n");
}

/* Returns where the shape ends; NULL if it is malformed. */
static const char *read_shape(const char *text, fv_shape *shape) {
    *shape = (fv_shape){0};
    if (strncmp(text, "()", 2) == 0) return text + 2;
    for (;; text = skip_spaces(text + 1)) {
        size_t digits = strspn(text, "0123456789");
        if (digits == 0 || digits > 18 || shape->rank == FV_MAX_RANK) return NULL;
        int64_t *size = &shape->dims[shape->rank++];
        for (; digits > 0; digits--) *size = 10 * *size + (*text++ - '0');
        if (*text != ',') return text;
    }
}

fv_status fv_signature_read(const fv_layer *layer, const char *shapes, fv_signature *signature) {
    *signature = (fv_signature){0};
    const char *text = skip_spaces(shapes);
    do {
        if (signature->count == FV_MAX_CHECK_INPUTS)
            return fv_fail(FV_ERROR_SHAPE, "expected at most %d shapes, got \"%s\"",
                           FV_MAX_CHECK_INPUTS, shapes);
        fv_shape *shape = &signature->inputs[signature->count++].shape;
        text = read_shape(text, shape);
        if (!text || (*text && text == skip_spaces(text)))
            return fv_fail(FV_ERROR_SHAPE,
                           "expected shapes of up to %d sizes, as in \"4,3,8,8 4\" or \"()\" for a "
                           "scalar, got \"%s\"",
                           FV_MAX_RANK, shapes);
        FV_TRY(fv_spec_check(FV_F64, shape));
        text = skip_spaces(text);
    } while (*text);
    return fv_signature_complete(layer, signature);
}

/* Bit i of `integers` makes input i integers. Sets whether layers name a limit for all of those. */
static fv_status try_types(const fv_layer *layer, unsigned integers, fv_signature *s,
                           bool *are_indices) {
    fv_dtype floats = fv_dtype_widened(fv_precision_dtype(layer->common.precision));
    for (int i = 0; i < s->count; i++) {
        s->inputs[i].dtype = integers >> i & 1 ? FV_I64 : floats;
        s->index_limits[i] = INT64_MAX;
    }
    fv_findings findings = {.index_limits = s->index_limits};
    FV_TRY(fv_infer(layer, s->inputs, s->count, &s->output, &findings));
    s->mixes_batch = findings.mixes_batch;
    s->is_random = findings.is_random;
    *are_indices = true;
    for (int i = 0; i < s->count; i++) {
        if (!(integers >> i & 1) || s->index_limits[i] != INT64_MAX) continue;
        *are_indices = false;
        s->index_limits[i] = 2; /* 0 and 1 suit a mask, and nearly any table */
    }
    return FV_OK;
}

/* Floats are preferred, since they have gradients, except where a layer reads an input as indices.
 * If nothing fits, the error is the one that floats met. */
fv_status fv_signature_complete(const fv_layer *layer, fv_signature *signature) {
    fv_saved_error error = fv_error_save();
    fv_saved_error first = error;
    bool fits = false;
    for (unsigned integers = 0; integers < 1U << signature->count; integers++) {
        fv_signature tried = *signature;
        bool are_indices = false;
        fv_status status = try_types(layer, integers, &tried, &are_indices);
        if (status == FV_ERROR_MEMORY) return status;
        if (status != FV_OK && integers == 0) first = fv_error_save();
        if (status == FV_OK && (!fits || are_indices)) *signature = tried;
        fits |= status == FV_OK;
    }
    fv_error_restore(fits ? &error : &first);
    return fits ? FV_OK : fv_failure();
}

fv_tensor *fv_random_input(fv_context *ctx, const fv_signature *signature, int index,
                           fv_dtype floats) {
    const fv_spec *spec = &signature->inputs[index];
    if (fv_dtype_is_float(spec->dtype)) return fv_random_normal(ctx, floats, spec->shape, 0, 1);
    FV_SCOPED fv_tensor *uniform =
        fv_random_uniform(ctx, FV_F64, spec->shape, 0, (double)signature->index_limits[index]);
    return fv_converted(ctx, uniform, spec->dtype);
}

int fv_random_inputs(fv_context *ctx, const fv_layer *layer, const char *shapes, fv_tensor **inputs,
                     int capacity) {
    FV_OWN_FLOATS();
    fv_signature signature;
    if (!FV_IS(ctx, CONTEXT) || !FV_IS(layer, LAYER) || !FV_GIVEN(inputs) ||
        fv_signature_find(layer, shapes, &signature) != FV_OK)
        return -1;
    if (signature.count > capacity) {
        fv_fail(FV_ERROR_ARGUMENT, "there are %d inputs, but room for %d", signature.count,
                capacity);
        return -1;
    }
    for (int i = 0; i < signature.count; i++) {
        inputs[i] = fv_random_input(ctx, &signature, i, signature.inputs[i].dtype);
        if (inputs[i]) continue;
        while (i-- > 0) fv_replace(&inputs[i], NULL);
        return -1;
    }
    return signature.count;
}
