/* Squared distances between the rows of x [N, D] and of c [M, D], and radial basis functions:
 *
 *     d = |x|^2 + |c|^2 - 2 x c'        dx = 2 (x rowsums(g) - g c)        dc likewise
 *
 * The terms of d cancel, so all of it is in the wide type, and about an origin near the centres. */
#include "layers/built_in.h"

typedef struct settings {
    int64_t in_features, out_features;
    double gamma;
} settings;

static bool is_rbf(const fv_call *call) {
    return call->node->class == &fv_rbf_class;
}

static double gamma_of(const fv_call *call) {
    const settings *s = fv_call_settings(call);
    return s->gamma > 0 ? s->gamma : 1 / (double)s->in_features;
}

static fv_tensor *wide_rows(const fv_call *call, fv_tensor *tensor) {
    FV_SCOPED fv_tensor *wide =
        fv_arranged(call->ctx, tensor, fv_dtype_widened(call->dtype), fv_row_major());
    return fv_as_rows(call->ctx, wide);
}

/* Returns the point nearest to zero in the box round the centres. No centre is further from it than
 * from zero, so a stray one costs the others no digits. */
static fv_tensor *origin_for(fv_context *ctx, fv_tensor *c) {
    fv_shape row = FV_SHAPE(1, c->shape.dims[1]);
    FV_SCOPED fv_tensor *negated = fv_tensor_empty(ctx, c->dtype, c->shape);
    FV_SCOPED fv_tensor *high = fv_tensor_empty(ctx, c->dtype, row);
    FV_SCOPED fv_tensor *below = fv_tensor_empty(ctx, c->dtype, row);
    bool is_found = FV_MAP(ctx, negated, "-c", {"c", .tensor = c}) == FV_OK &&
                    fv_largest(ctx, high, c) == FV_OK && fv_largest(ctx, below, negated) == FV_OK &&
                    FV_MAP(ctx, high, "where(high < 0, high, where(below < 0, -below, 0))",
                           {"high", .tensor = high}, {"below", .tensor = below}) == FV_OK;
    return is_found ? fv_steal(&high) : NULL;
}

/* Returns wide rows. */
static fv_tensor *seen_from(fv_context *ctx, fv_tensor *origin, fv_tensor *points) {
    FV_SCOPED fv_tensor *moved = fv_tensor_empty(ctx, origin->dtype, points->shape);
    FV_SCOPED fv_tensor *shift = fv_tensor_item(origin, 0);
    if (!shift || FV_MAP(ctx, moved, "x - shift", {"x", .tensor = points},
                         {"shift", .tensor = shift}) != FV_OK)
        return NULL;
    return fv_as_rows(ctx, moved);
}

/* Gives new references. */
static fv_status find_points(fv_call *call, fv_tensor **x, fv_tensor **c) {
    fv_tensor *input = fv_call_input(call, 0);
    FV_SCOPED fv_tensor *centres =
        wide_rows(call, is_rbf(call) ? fv_call_weight(call, 0) : fv_call_input(call, 1));
    FV_NEED(input && centres);
    FV_SCOPED fv_tensor *origin = origin_for(call->ctx, centres);
    FV_NEED(origin && (*x = seen_from(call->ctx, origin, input)) &&
            (*c = seen_from(call->ctx, origin, centres)));
    return FV_OK;
}

/* Returns a column with the sum of each row's values, or of their squares. */
static fv_tensor *row_sums(fv_context *ctx, fv_tensor *matrix, bool squares) {
    FV_SCOPED fv_tensor *sums =
        fv_tensor_empty(ctx, matrix->dtype, FV_SHAPE(matrix->shape.dims[0], 1));
    fv_sum_args args = {.scale = 1, .squares = squares};
    return fv_run(ctx, FV_OP_SUM, &args, &matrix, 1, &sums, 1) == FV_OK ? fv_steal(&sums) : NULL;
}

static fv_status multiply(const fv_call *call, fv_tensor *c, fv_tensor *a, fv_tensor *b) {
    return fv_multiply_matrices(call->ctx, (fv_matmul_args){0}, c, a, b, NULL);
}

static fv_status eval(fv_call *call) {
    for (int i = 0; i < fv_call_input_count(call); i++) fv_call_keep_input(call, i);
    if (is_rbf(call)) fv_call_keep_output(call);
    FV_SCOPED fv_tensor *x = NULL, *c = NULL;
    FV_TRY(find_points(call, &x, &c));
    FV_SCOPED fv_tensor *y = fv_as_rows(call->ctx, fv_call_output(call));
    FV_NEED(y);
    FV_SCOPED fv_tensor *xx = row_sums(call->ctx, x, true), *cc = row_sums(call->ctx, c, true);
    FV_SCOPED fv_tensor *xc =
        y->dtype == x->dtype ? fv_ref(y) : fv_tensor_empty(call->ctx, x->dtype, y->shape);
    fv_replace(&cc, fv_tensor_transposed(cc));
    fv_replace(&c, fv_tensor_transposed(c));
    FV_NEED(xx && cc);
    FV_TRY(multiply(call, xc, x, c));
    return FV_MAP(call->ctx, y, is_rbf(call) ? "exp(-gamma * d)" : "d",
                  {"d", .text = "max(xx + cc - 2 * xc, 0)"}, {"xx", .tensor = xx},
                  {"cc", .tensor = cc}, {"xc", .tensor = xc},
                  {"gamma", .number = is_rbf(call) ? gamma_of(call) : 0});
}

/* `g` has a row for each of `own`'s, and a column for each of `other`'s. */
static fv_status fill_gradient(const fv_call *call, fv_tensor *gradient, fv_tensor *own,
                               fv_tensor *other, fv_tensor *g) {
    FV_NEED(g);
    FV_SCOPED fv_tensor *rows = fv_as_rows(call->ctx, gradient),
                        *sums = row_sums(call->ctx, g, false);
    FV_SCOPED fv_tensor *pull = fv_tensor_empty(call->ctx, own->dtype, own->shape);
    FV_NEED(sums);
    FV_TRY(multiply(call, pull, g, other));
    return FV_MAP(call->ctx, rows, "2 * (own * sums - pull)", {"own", .tensor = own},
                  {"sums", .tensor = sums}, {"pull", .tensor = pull});
}

/* Returns the gradient of the distances. */
static fv_tensor *distance_gradient(fv_call *call) {
    fv_tensor *dy = fv_call_gradient(call);
    if (!is_rbf(call)) return wide_rows(call, dy);
    fv_tensor *y = fv_call_output(call);
    FV_SCOPED fv_tensor *g =
        y ? fv_tensor_empty(call->ctx, fv_dtype_widened(call->dtype), y->shape) : NULL;
    if (!g || FV_MAP(call->ctx, g, "-gamma * y * dy", {"gamma", .number = gamma_of(call)},
                     {"y", .tensor = y}, {"dy", .tensor = dy}) != FV_OK)
        return NULL;
    return fv_as_rows(call->ctx, g);
}

static fv_status accumulate(fv_call *call) {
    FV_SCOPED fv_tensor *x = NULL, *c = NULL;
    FV_TRY(find_points(call, &x, &c));
    FV_SCOPED fv_tensor *g = distance_gradient(call), *turned = fv_tensor_transposed(g);
    FV_NEED(g);
    if (fv_call_wants_input(call, 0))
        FV_TRY(fill_gradient(call, fv_call_input_gradient_in(call, 0, fv_row_major()), x, c, g));
    if (fv_call_wants_input(call, 1))
        return fill_gradient(call, fv_call_input_gradient_in(call, 1, fv_row_major()), c, x,
                             turned);
    if (!fv_call_wants_weight(call, 0)) return FV_OK;
    return fill_gradient(call, fv_call_wide_weight_gradient(call, 0), c, x, turned);
}

static fv_status distance_shape(const void *values, const fv_spec *inputs, int count,
                                fv_spec *output) {
    (void)values, (void)count;
    const fv_shape *x = &inputs[0].shape, *c = &inputs[1].shape;
    if (x->rank < 1 || c->rank != 2 || x->dims[x->rank - 1] != c->dims[1])
        return fv_fail(FV_ERROR_SHAPE, "expected points [..., D] and [M, D], got shapes %s and %s",
                       FV_SHOW(*x), FV_SHOW(*c));
    output->shape.dims[x->rank - 1] = c->dims[0];
    return FV_OK;
}

const fv_layer_class fv_pairwise_distance_class = {
    .size = sizeof(fv_layer_class),
    .type = "pairwise_distance",
    .summary =
        "The squared Euclidean distances [..., M] between points [..., D] and [M, D]. They are "
        "never negative. Their rounding error is that of the squared size of the box round all "
        "the points, however far that lies from the origin.",
    .min_inputs = 2,
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"", "5,3 7,3"}, {"", "2,3,9 4,9"}, {"", "4 1,4"}),
    .shape = distance_shape,
    .eval = eval,
    .accumulate = accumulate,
    .mixes_batch = fv_always_mixes_batch, /* the second input has no batch axis */
    .flops = fv_last_axis_flops,
};

static fv_status rbf_declare(const void *values, fv_declaration *declaration) {
    const settings *s = values;
    return fv_declare_weight(declaration, "centres", FV_SHAPE(s->out_features, s->in_features),
                             FV_INIT_NORMAL, 1, 0);
}

static fv_status rbf_shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count;
    const settings *s = values;
    return fv_last_axis_shape(inputs, s->in_features, s->out_features, output);
}

const fv_layer_class fv_rbf_class = {
    .size = sizeof(fv_layer_class),
    .type = "rbf",
    .summary =
        "`exp(-gamma * d)` on the last axis, where `d` is the `pairwise_distance` to each of "
        "the `centres` [out, in]. These start as standard normal noise.",
    .options =
        (const fv_option[]){
            FV_OPTION(settings, in_features, INT, NULL, FV_POSITIVE,
                      "size of the input's last axis"),
            FV_OPTION(settings, out_features, INT, NULL, FV_POSITIVE, "number of centres"),
            FV_OPTION(settings, gamma, NUMBER, "null", "(0, inf)", "by default 1 / `in_features`"),
            {0}},
    .settings_size = sizeof(settings),
    .flags = FV_OF_PRIMITIVES | FV_LAYER_WIDE_WEIGHTS,
    .examples = FV_EXAMPLES({"in_features=5, out_features=7", "4,5"},
                            {"in_features=1, out_features=3, gamma=0.4", "2,3,1"}),
    .declare = rbf_declare,
    .shape = rbf_shape,
    .eval = eval,
    .accumulate = accumulate,
    .mixes_batch = fv_last_axis_mixes_batch,
    .flops = fv_last_axis_flops,
};

fv_layer *fv_pairwise_distance(const char *options) {
    return fv_layer_new("pairwise_distance", options);
}

fv_layer *fv_rbf(int64_t in_features, int64_t out_features, const char *options) {
    return fv_layer_with(&fv_rbf_class, options, "in_features=%lld, out_features=%lld",
                         (long long)in_features, (long long)out_features);
}
