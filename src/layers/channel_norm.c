/* Batch norm and group norm, channels-last. To the primitives, batch norm's whole batch is one
 * image, with a group for each channel. */
#include "layers/norm.h"

typedef struct batch_settings {
    int64_t num_features;
    double eps, momentum;
    bool affine;
} batch_settings;

typedef struct group_settings {
    int64_t num_groups, num_channels;
    double eps;
    bool affine;
} group_settings;

static fv_norm norm_of(fv_call *call, bool joins_batch, int64_t groups, double eps, bool affine) {
    fv_shape shape = fv_call_input_shape(call, 0);
    int64_t batch = shape.dims[0], pixels = fv_shape_product(&shape, 2, shape.rank);
    return (fv_norm){.call = call,
                     .args = {.images = joins_batch ? 1 : batch,
                              .rows = joins_batch ? batch * pixels : pixels,
                              .channels = shape.dims[1],
                              .group_size = shape.dims[1] / groups,
                              .eps = eps},
                     .layout = fv_channels_last(shape.rank),
                     .has_weight = affine,
                     .has_bias = affine};
}

static fv_status normalize(fv_norm *norm, fv_tensor *mean, fv_tensor *variance) {
    norm->in[FV_NORM_MEAN] = mean;
    norm->in[FV_NORM_VARIANCE] = variance;
    FV_NEED(mean && variance);
    fv_norm_keep_statistics(norm);
    return fv_norm_run(norm, FV_OP_NORMALIZE, FV_TENSORS(fv_call_output_over(norm->call, 0)));
}

/* By the input's own statistics, of which it returns new references. */
static fv_status normalize_by_moments(fv_norm *norm, fv_tensor **mean, fv_tensor **variance) {
    const fv_norm_args *args = &norm->args;
    FV_TRY(fv_norm_begin_eval(norm));
    *mean = fv_norm_wide(norm, FV_SHAPE(args->images * args->channels / args->group_size));
    *variance = *mean ? fv_norm_wide(norm, (*mean)->shape) : NULL;
    fv_norm unweighted = {norm->call, *args, .in[FV_NORM_X] = norm->in[FV_NORM_X]};
    FV_TRY(fv_norm_run(&unweighted, FV_OP_MOMENTS, FV_TENSORS(*mean, *variance)));
    fv_call_keep_input(norm->call, 0);
    return normalize(norm, *mean, *variance);
}

/* Returns, for each group, the mean of weight * the terms that were added up in `sums`. */
static fv_tensor *group_mean(const fv_norm *norm, fv_tensor *sums) {
    const fv_norm_args *args = &norm->args;
    fv_context *ctx = norm->call->ctx;
    FV_SCOPED fv_tensor *shares = fv_norm_wide(norm, sums->shape);
    if (FV_MAP(ctx, shares, "sums * weight / count", {"sums", .tensor = sums},
               {"weight", .tensor = norm->in[FV_NORM_WEIGHT], .number = 1},
               {"count", .number = (double)(args->rows * args->group_size)}) != FV_OK)
        return NULL;
    if (args->group_size == 1) return fv_steal(&shares);
    int64_t groups = fv_count(sums) / args->group_size;
    FV_SCOPED fv_tensor *members = fv_tensor_reshaped(shares, FV_SHAPE(groups, args->group_size));
    FV_SCOPED fv_tensor *mean = fv_norm_wide(norm, FV_SHAPE(groups, 1));
    return fv_sum(ctx, mean, members, 1) == FV_OK ? fv_steal(&mean) : NULL;
}

static fv_status accumulate_through_moments(fv_norm *norm) {
    if (fv_norm_is_empty(norm)) return fv_norm_give_zeros(norm);
    FV_TRY(fv_norm_begin_accumulate(norm, true));
    FV_SCOPED_SUMS fv_norm_sums sums = {0};
    FV_TRY(fv_norm_accumulate_weights(norm, &sums));
    if (!fv_call_wants_input(norm->call, 0)) return FV_OK;
    FV_SCOPED fv_tensor *offset = group_mean(norm, sums.of[0]);
    FV_SCOPED fv_tensor *slope = group_mean(norm, sums.of[1]);
    FV_NEED(offset && slope);
    norm->in[FV_NORM_OFFSET] = offset;
    norm->in[FV_NORM_SLOPE] = slope;
    return fv_norm_run(norm, FV_OP_NORMALIZE_BACKWARD,
                       FV_TENSORS(fv_call_input_gradient_over(norm->call, 0)));
}

static fv_status declare_batch(const void *values, fv_declaration *declaration) {
    const batch_settings *s = values;
    fv_shape shape = FV_SHAPE(s->num_features);
    if (s->affine) FV_TRY(fv_declare_affine(declaration, shape, true));
    FV_TRY(fv_declare_weight(declaration, "running_mean", shape, FV_INIT_CONSTANT, 0,
                             FV_WEIGHT_STATE));
    return fv_declare_weight(declaration, "running_var", shape, FV_INIT_CONSTANT, 1,
                             FV_WEIGHT_STATE);
}

static fv_status batch_shape(const void *values, const fv_spec *inputs, int count,
                             fv_spec *output) {
    (void)count, (void)output;
    return fv_check_channel_count(inputs, ((const batch_settings *)values)->num_features);
}

static fv_norm batch_norm_of(fv_call *call) {
    const batch_settings *s = fv_call_settings(call);
    return norm_of(call, true, s->num_features, s->eps, s->affine);
}

static bool uses_batch(const fv_call *call) {
    return call->node->training && !fv_call_frozen(call);
}

enum { RUNNING_MEAN, RUNNING_VARIANCE };

static fv_tensor *running(const fv_norm *norm, int which) {
    return fv_call_weight(norm->call, norm->has_weight ? FV_BIAS + 1 + which : which);
}

static fv_status update_running(const fv_norm *norm, int which, fv_tensor *seen, double factor) {
    double momentum = ((const batch_settings *)fv_call_settings(norm->call))->momentum;
    fv_tensor *value = running(norm, which);
    return FV_MAP(norm->call->ctx, value, "stays * value + enters * seen",
                  {"value", .tensor = value}, {"seen", .tensor = seen},
                  {"stays", .number = 1 - momentum}, {"enters", .number = momentum * factor});
}

/* Backward gets a copy, since a pass in training may come in between. */
static fv_tensor *running_to_keep(const fv_norm *norm, int which) {
    fv_tensor *value = running(norm, which);
    if (!value || !norm->call->alive) return fv_ref(value);
    return fv_copied(norm->call->ctx, value, value->dtype, fv_row_major());
}

static fv_status normalize_by_running(fv_norm *norm) {
    FV_TRY(fv_norm_begin_eval(norm));
    if (fv_norm_wants_weights(norm)) fv_call_keep_input(norm->call, 0);
    FV_SCOPED fv_tensor *mean = running_to_keep(norm, RUNNING_MEAN);
    FV_SCOPED fv_tensor *variance = running_to_keep(norm, RUNNING_VARIANCE);
    return normalize(norm, mean, variance);
}

static fv_status eval_batch(fv_call *call) {
    fv_norm norm = batch_norm_of(call);
    if (!uses_batch(call) || fv_norm_is_empty(&norm)) return normalize_by_running(&norm);
    double count = (double)norm.args.rows;
    if (count == 1) {
        fv_shape shape = fv_call_input_shape(call, 0);
        return fv_fail(FV_ERROR_SHAPE,
                       "training needs more than one value for each channel, got shape %s",
                       FV_SHOW(shape));
    }
    FV_SCOPED fv_tensor *mean = NULL;
    FV_SCOPED fv_tensor *variance = NULL;
    FV_TRY(normalize_by_moments(&norm, &mean, &variance));
    FV_TRY(update_running(&norm, RUNNING_MEAN, mean, 1));
    return update_running(&norm, RUNNING_VARIANCE, variance, count / (count - 1));
}

static fv_status accumulate_batch(fv_call *call) {
    fv_norm norm = batch_norm_of(call);
    if (uses_batch(call) || fv_norm_is_empty(&norm)) return accumulate_through_moments(&norm);
    FV_TRY(fv_norm_begin_accumulate(&norm, fv_norm_wants_weights(&norm)));
    FV_SCOPED_SUMS fv_norm_sums sums = {0};
    if (fv_norm_wants_weights(&norm)) FV_TRY(fv_norm_accumulate_weights(&norm, &sums));
    if (!fv_call_wants_input(call, 0)) return FV_OK;
    /* With fixed statistics, dy is scaled as x was. */
    norm.in[FV_NORM_X] = norm.in[FV_NORM_DY];
    norm.in[FV_NORM_DY] = norm.in[FV_NORM_MEAN] = NULL;
    return fv_norm_run(&norm, FV_OP_NORMALIZE, FV_TENSORS(fv_call_input_gradient_over(call, 0)));
}

const fv_layer_class fv_batch_norm_class = {
    .size = sizeof(fv_layer_class),
    .type = "batch_norm",
    .summary = "`(x - mean) / sqrt(variance + eps) * weight + bias` for each channel of "
               "[N, C, ...]. Training uses the batch's statistics, and moves `running_mean` and "
               "`running_var` towards them; inference and a frozen layer use those.",
    .options = (const fv_option[]){FV_OPTION(batch_settings, num_features, INT, NULL, FV_POSITIVE,
                                             "size of axis 1"),
                                   FV_EPS_OPTION(batch_settings),
                                   FV_OPTION(batch_settings, momentum, NUMBER, "0.1", "[0, 1]",
                                             "the share of each batch in the running statistics"),
                                   FV_OPTION(batch_settings, affine, BOOL, "true", NULL,
                                             "whether there are a weight and a bias"),
                                   {0}},
    .settings_size = sizeof(batch_settings),
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"num_features=8", "2,8,3,2"}, {"num_features=3, affine=false", "7,3"},
                            {"num_features=2, frozen=true", "3,2,5"}),
    .declare = declare_batch,
    .shape = batch_shape,
    .eval = eval_batch,
    .accumulate = accumulate_batch,
    .mixes_batch = fv_always_mixes_batch,
};

static fv_status declare_group(const void *values, fv_declaration *declaration) {
    const group_settings *s = values;
    if (s->num_channels % s->num_groups != 0)
        return fv_fail(FV_ERROR_OPTION, "%lld channels do not divide into %lld groups",
                       (long long)s->num_channels, (long long)s->num_groups);
    return s->affine ? fv_declare_affine(declaration, FV_SHAPE(s->num_channels), true) : FV_OK;
}

static fv_status group_shape(const void *values, const fv_spec *inputs, int count,
                             fv_spec *output) {
    (void)count, (void)output;
    return fv_check_channel_count(inputs, ((const group_settings *)values)->num_channels);
}

static fv_norm group_norm_of(fv_call *call) {
    const group_settings *s = fv_call_settings(call);
    return norm_of(call, false, s->num_groups, s->eps, s->affine);
}

static fv_status eval_group(fv_call *call) {
    fv_norm norm = group_norm_of(call);
    FV_SCOPED fv_tensor *mean = NULL;
    FV_SCOPED fv_tensor *variance = NULL;
    return normalize_by_moments(&norm, &mean, &variance);
}

static fv_status accumulate_group(fv_call *call) {
    fv_norm norm = group_norm_of(call);
    return accumulate_through_moments(&norm);
}

const fv_layer_class fv_group_norm_class = {
    .size = sizeof(fv_layer_class),
    .type = "group_norm",
    .summary = "`(x - mean) / sqrt(variance + eps) * weight + bias` on [N, C, ...], with "
               "statistics for each item's groups of adjacent channels.",
    .options = (const fv_option[]){FV_OPTION(group_settings, num_groups, INT, NULL, FV_POSITIVE,
                                             "must divide `num_channels`"),
                                   FV_OPTION(group_settings, num_channels, INT, NULL, FV_POSITIVE,
                                             "size of axis 1"),
                                   FV_EPS_OPTION(group_settings),
                                   FV_OPTION(group_settings, affine, BOOL, "true", NULL,
                                             "whether there are a weight and a bias"),
                                   {0}},
    .settings_size = sizeof(group_settings),
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"num_groups=4, num_channels=8", "2,8,2,3"},
                            {"num_groups=1, num_channels=5", "3,5"},
                            {"num_groups=3, num_channels=3, affine=false", "2,3,7"}),
    .declare = declare_group,
    .shape = group_shape,
    .eval = eval_group,
    .accumulate = accumulate_group,
};

fv_layer *fv_batch_norm(int64_t num_features, const char *options) {
    return fv_layer_with(&fv_batch_norm_class, options, "num_features=%lld",
                         (long long)num_features);
}

fv_layer *fv_group_norm(int64_t num_groups, int64_t num_channels, const char *options) {
    return fv_layer_with(&fv_group_norm_class, options, "num_groups=%lld, num_channels=%lld",
                         (long long)num_groups, (long long)num_channels);
}
