/* Sums, means and maxima over some axes. Equal maxima share the gradient. */
#include "layers/built_in.h"

typedef struct settings {
    int mode;
    fv_shape dims;
    bool keepdim;
} settings;

#define MODES "sum|mean|max|argmax"

/* Sets bit i for each axis i that goes. */
static fv_status find_axes(const settings *s, const fv_shape *shape, unsigned *axes) {
    *axes = s->dims.rank == 0 ? ~0U : 0;
    for (int i = 0; i < s->dims.rank; i++) {
        int axis;
        FV_TRY(fv_shape_axis(shape, s->dims.dims[i], "dim", &axis));
        if (*axes >> axis & 1)
            return fv_fail(FV_ERROR_SHAPE, "dims %s names axis %d of shape %s twice",
                           FV_SHOW(s->dims), axis, FV_SHOW(*shape));
        *axes |= 1U << axis;
    }
    return FV_OK;
}

static fv_shape with_ones(fv_shape shape, unsigned axes) {
    for (int axis = 0; axis < shape.rank; axis++)
        if (axes >> axis & 1) shape.dims[axis] = 1;
    return shape;
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count;
    const settings *s = values;
    const fv_shape *in = &inputs->shape;
    unsigned axes;
    FV_TRY(find_axes(s, in, &axes));
    if (s->mode >= FV_MAX_OF && fv_shape_count(with_ones(*in, ~axes)) == 0)
        return fv_fail(FV_ERROR_SHAPE, "an empty axis of shape %s has no maximum", FV_SHOW(*in));
    output->shape.rank = 0;
    for (int axis = 0; axis < in->rank; axis++)
        if (s->keepdim || !(axes >> axis & 1))
            output->shape.dims[output->shape.rank++] = axes >> axis & 1 ? 1 : in->dims[axis];
    if (s->mode == FV_ARGMAX_OF) output->dtype = FV_I64;
    return FV_OK;
}

static bool mixes_batch(const void *values, const fv_spec *inputs, int count) {
    (void)count;
    unsigned axes;
    return find_axes(values, &inputs->shape, &axes) == FV_OK && (axes & 1);
}

/* The input's shape in two parts, each with ones in place of the other's sizes. */
typedef struct parts {
    fv_shape kept, reduced;
    double scale;
} parts;

static fv_status find_parts(const fv_call *call, parts *p) {
    const settings *s = fv_call_settings(call);
    fv_shape shape = fv_call_input_shape(call, 0);
    unsigned axes;
    FV_TRY(find_axes(s, &shape, &axes));
    *p = (parts){with_ones(shape, axes), with_ones(shape, ~axes), 1};
    if (s->mode == FV_MEAN_OF) p->scale /= (double)fv_shape_count(p->reduced);
    return FV_OK;
}

/* The first of the maxima is the one with the largest negated position. */
static fv_status find_argmax(fv_context *ctx, fv_tensor *out, fv_tensor *x, const parts *p) {
    fv_dtype exact = fv_shape_count(p->reduced) <= 1 << 24 ? FV_F32 : FV_F64;
    FV_SCOPED fv_tensor *largest = fv_tensor_empty(ctx, x->dtype, p->kept);
    FV_SCOPED fv_tensor *first = fv_tensor_empty(ctx, exact, p->kept);
    FV_SCOPED fv_tensor *marks = fv_tensor_empty_like(ctx, exact, x);
    FV_SCOPED fv_tensor *positions = fv_positions(ctx, p->reduced);
    FV_NEED(positions);
    FV_TRY(fv_largest(ctx, largest, x));
    FV_TRY(FV_MAP(ctx, marks, "where((x == largest) + (x != x), -at, none)", {"x", .tensor = x},
                  {"largest", .tensor = largest}, {"at", .tensor = positions},
                  {"none", .number = -INFINITY}));
    FV_TRY(fv_largest(ctx, first, marks));
    return FV_MAP(ctx, out, "-first", {"first", .tensor = first});
}

static fv_status eval(fv_call *call) {
    int mode = ((const settings *)fv_call_settings(call))->mode;
    parts p;
    FV_TRY(find_parts(call, &p));
    fv_tensor *x = fv_call_input(call, 0);
    FV_SCOPED fv_tensor *out = fv_tensor_reshaped(fv_call_output(call), p.kept);
    if (mode == FV_ARGMAX_OF) return find_argmax(call->ctx, out, x, &p);
    if (mode != FV_MAX_OF) return fv_sum(call->ctx, out, x, p.scale);
    fv_call_keep_input(call, 0);
    fv_call_keep_output(call);
    return fv_largest(call->ctx, out, x);
}

static fv_status share_among_maxima(fv_call *call, fv_tensor *dy) {
    fv_context *ctx = call->ctx;
    fv_tensor *x = fv_call_input(call, 0);
    FV_SCOPED fv_tensor *largest = fv_tensor_reshaped(fv_call_output(call), dy->shape);
    FV_SCOPED fv_tensor *ties = fv_tensor_empty(ctx, fv_dtype_widened(call->dtype), dy->shape);
    FV_NEED(x && largest);
    fv_tensor *dx = fv_call_input_gradient_in(call, 0, fv_layout_of(x));
    FV_TRY(FV_MAP(ctx, dx, "x == largest", {"x", .tensor = x}, {"largest", .tensor = largest}));
    FV_TRY(fv_sum(ctx, ties, dx, 1));
    return FV_MAP(ctx, dx, "is_largest * (dy / ties)", {"is_largest", .tensor = dx},
                  {"dy", .tensor = dy}, {"ties", .tensor = ties});
}

static fv_status accumulate(fv_call *call) {
    parts p;
    FV_TRY(find_parts(call, &p));
    FV_SCOPED fv_tensor *dy = fv_reshaped(call->ctx, fv_call_gradient(call), p.kept);
    FV_NEED(dy);
    if (((const settings *)fv_call_settings(call))->mode == FV_MAX_OF)
        return share_among_maxima(call, dy);
    return FV_MAP(call->ctx, fv_call_input_gradient_in(call, 0, fv_row_major()), "scale * dy",
                  {"scale", .number = p.scale}, {"dy", .tensor = dy});
}

const fv_layer_class fv_reduce_class = {
    .size = sizeof(fv_layer_class),
    .type = "reduce",
    .summary = "The sum, mean or maximum over some axes; equal maxima share the gradient. `argmax` "
               "gives the first maximum's position, as `i64`, counted row-major over those axes.",
    .options =
        (const fv_option[]){
            FV_OPTION(settings, mode, CHOICE, NULL, MODES, "what is made of the values"),
            FV_OPTION(settings, dims, INT_LIST, "null", "[-8, 7]", "the axes; by default all"),
            FV_OPTION(settings, keepdim, BOOL, "false", NULL, "leaves those axes, with size 1"),
            {0}},
    .settings_size = sizeof(settings),
    .flags = FV_OF_PRIMITIVES,
    .examples =
        FV_EXAMPLES({"mode=sum", "3,4"}, {"mode=mean, dims=[-1, 1], keepdim=true", "2,3,2,5"},
                    {"mode=max, dims=1", "3,4,2"}),
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
    .flops = fv_flop_for_each_input,
    .mixes_batch = mixes_batch,
};

fv_layer *fv_reduce(fv_reduce_mode mode, const char *options) {
    if ((unsigned)mode > FV_ARGMAX_OF)
        return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "reduce: there is no mode %d", (int)mode);
    return fv_layer_with(&fv_reduce_class, options, "mode=%s", fv_word_at(MODES, (int)mode).text);
}
