/* -sum(target * log_softmax(logits)) for each row of logits, whose gradient is softmax - target. */
#include "layers/loss.h"

typedef struct settings {
    int64_t ignore_index;
    double label_smoothing;
    int reduction;
    int64_t weighted_classes;
} settings;

enum { LOGITS = FV_PREDICTION, TARGET = FV_TARGET };

static fv_status declare(const void *values, fv_declaration *declaration) {
    return fv_declare_class_weights(declaration, "weight",
                                    ((const settings *)values)->weighted_classes);
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    const settings *s = values;
    const fv_shape *logits = &inputs[LOGITS].shape, *target = &inputs[TARGET].shape;
    if (logits->rank == 0 || logits->dims[logits->rank - 1] == 0)
        return fv_fail(FV_ERROR_SHAPE, "expected logits with the classes last, got shape %s",
                       FV_SHOW(*logits));
    if (s->weighted_classes && logits->dims[logits->rank - 1] != s->weighted_classes)
        return fv_fail(FV_ERROR_SHAPE, "expected the %lld weighted classes last, got shape %s",
                       (long long)s->weighted_classes, FV_SHOW(*logits));
    fv_shape rows = fv_shape_of(logits->dims, logits->rank - 1);
    if (!fv_shape_equal(target, fv_dtype_is_float(inputs[TARGET].dtype) ? logits : &rows))
        return fv_fail(
            FV_ERROR_SHAPE,
            "expected integer labels of shape %s or probabilities of shape %s, got %s of shape %s",
            FV_SHOW(rows), FV_SHOW(*logits), fv_dtype_name(inputs[TARGET].dtype), FV_SHOW(*target));
    return fv_loss_shape(s->reduction, &rows, inputs, count, output);
}

static int64_t index_limit(const void *values, const fv_spec *inputs, int input) {
    (void)values, (void)input;
    return inputs[LOGITS].shape.dims[inputs[LOGITS].shape.rank - 1];
}

static bool has_labels(const fv_call *call) {
    return !fv_dtype_is_float(call->node->edges[TARGET].spec.dtype);
}

/* Labels: one primitive each way. */

enum { KEPT_LABELS, KEPT_TERMS, KEPT_DIVISOR };

static fv_label_args label_arguments(const settings *s) {
    return (fv_label_args){s->ignore_index, s->label_smoothing};
}

/* A new view of the rows' losses, which come first in the terms, in the shape of the labels. */
static fv_tensor *losses_of(const fv_call *call, const fv_tensor *terms) {
    return fv_tensor_reshaped(terms, fv_call_input_shape(call, TARGET));
}

/* The rows' losses, and for a mean their counts; a copy if sample weights must scale the first. */
static fv_tensor *weighted_rows(fv_call *call, fv_tensor *terms) {
    const settings *s = fv_call_settings(call);
    FV_SCOPED fv_tensor *weights = NULL;
    if (fv_sample_weights(call, fv_call_input_shape(call, TARGET).rank, &weights) != FV_OK)
        return NULL;
    FV_SCOPED fv_tensor *rows =
        fv_tensor_narrow(terms, 0, FV_TERM_LOSS, s->reduction == FV_REDUCE_MEAN ? 2 : 1);
    if (!weights) return fv_steal(&rows);
    FV_SCOPED fv_tensor *copy = fv_copied(call->ctx, rows, terms->dtype, fv_row_major());
    FV_SCOPED fv_tensor *losses = losses_of(call, copy);
    fv_status status =
        FV_MAP(call->ctx, losses, "w * loss", {"w", .tensor = weights}, {"loss", .tensor = losses});
    return status == FV_OK ? fv_steal(&copy) : NULL;
}

bool fv_is_mean_over_labels(const fv_layer *loss, const fv_tensor *target) {
    const settings *s = (const void *)loss->settings->values;
    return loss->class == &fv_cross_entropy_class && !fv_dtype_is_float(target->dtype) &&
           s->reduction == FV_REDUCE_MEAN;
}

fv_tensor *fv_divisor_of_mean(const fv_tensor *mean) {
    fv_tensor *divisor = fv_tensor_view(mean);
    if (divisor) divisor->offset += FV_TERM_COUNTS;
    return divisor;
}

/* A mean takes the place of the rows' total, and so has its divisor right behind it. */
static fv_status reduce_terms(fv_call *call, fv_tensor *terms) {
    const settings *s = fv_call_settings(call);
    fv_context *ctx = call->ctx;
    FV_SCOPED fv_tensor *rows = weighted_rows(call, terms);
    FV_NEED(rows);
    if (s->reduction == FV_REDUCE_SUM) return fv_sum(ctx, fv_call_output(call), rows, 1);
    if (s->reduction == FV_REDUCE_NONE) {
        FV_SCOPED fv_tensor *losses = losses_of(call, rows);
        return fv_copy(ctx, fv_call_output(call), losses);
    }
    FV_SCOPED fv_tensor *totals = fv_tensor_empty(ctx, terms->dtype, FV_SHAPE(2, 1));
    FV_TRY(fv_sum(ctx, totals, rows, 1));
    fv_tensor *loss = fv_call_set_output(call, fv_tensor_reshaped(totals, (fv_shape){0}));
    FV_SCOPED fv_tensor *counted = loss ? fv_divisor_of_mean(loss) : NULL;
    FV_NEED(counted);
    fv_call_keep(call, KEPT_DIVISOR, counted);
    return FV_MAP(ctx, loss, "loss / counted", {"loss", .tensor = loss},
                  {"counted", .tensor = counted});
}

static fv_status eval_labels(fv_call *call) {
    fv_context *ctx = call->ctx;
    fv_call_keep_input(call, LOGITS);
    FV_SCOPED fv_tensor *logits = fv_as_rows(ctx, fv_call_input_in(call, LOGITS, fv_row_major()));
    FV_SCOPED fv_tensor *labels =
        fv_arranged(ctx, fv_call_input(call, TARGET), FV_I64, fv_row_major());
    FV_NEED(logits && labels);
    FV_SCOPED fv_tensor *terms = fv_tensor_empty(ctx, fv_dtype_widened(call->dtype),
                                                 FV_SHAPE(FV_TERM_COUNT, fv_count(labels)));
    fv_label_args args = label_arguments(fv_call_settings(call));
    fv_tensor *class_weights;
    FV_TRY(fv_class_weights(call, &class_weights));
    FV_TRY(fv_run(ctx, FV_OP_CROSS_ENTROPY, &args, FV_TENSORS(logits, labels, class_weights),
                  &terms, 1));
    fv_call_keep(call, KEPT_LABELS, labels);
    fv_call_keep(call, KEPT_TERMS, terms);
    return reduce_terms(call, terms);
}

/* A new reference to `dloss` times any sample weights, which then has this shape of the rows. */
static fv_tensor *weighted_gradient(fv_call *call, fv_tensor *dloss, fv_shape rows) {
    FV_SCOPED fv_tensor *weights = NULL;
    if (!dloss || fv_sample_weights(call, rows.rank, &weights) != FV_OK) return NULL;
    if (!weights) return fv_ref(dloss);
    FV_SCOPED fv_tensor *product = fv_tensor_empty(call->ctx, dloss->dtype, rows);
    fv_status status = FV_MAP(call->ctx, product, "w * dloss", {"w", .tensor = weights},
                              {"dloss", .tensor = dloss});
    return status == FV_OK ? fv_steal(&product) : NULL;
}

static fv_status accumulate_labels(fv_call *call) {
    const settings *s = fv_call_settings(call);
    FV_SCOPED fv_tensor *logits = fv_as_rows(call->ctx, fv_call_input(call, LOGITS));
    fv_tensor *labels = fv_call_kept(call, KEPT_LABELS), *terms = fv_call_kept(call, KEPT_TERMS);
    fv_tensor *divisor = s->reduction == FV_REDUCE_MEAN ? fv_call_kept(call, KEPT_DIVISOR) : NULL;
    fv_tensor *dloss = fv_call_gradient_in(call, fv_row_major()), *class_weights;
    FV_NEED(logits && labels && terms && dloss);
    FV_TRY(fv_class_weights(call, &class_weights));
    if (fv_call_wants_input(call, FV_SAMPLE_WEIGHTS)) {
        FV_SCOPED fv_tensor *losses = losses_of(call, terms);
        FV_TRY(fv_accumulate_sample_weights(call, losses, dloss, 1, divisor));
    }
    if (!fv_call_wants_input(call, LOGITS)) return FV_OK;
    FV_SCOPED fv_tensor *drows = weighted_gradient(call, dloss, labels->shape);
    FV_NEED(drows);
    fv_label_args args = label_arguments(s);
    return fv_run(call->ctx, FV_OP_CROSS_ENTROPY_BACKWARD, &args,
                  FV_TENSORS(logits, labels, class_weights, terms, drows, divisor),
                  FV_TENSORS(fv_call_input_gradient_in(call, LOGITS, fv_row_major())));
}

/* Probabilities: made of general primitives, and differentiable in the target too. As in PyTorch,
 * their mean divides by the number of rows, whatever the class weights. */

enum { KEPT_LOG_SOFTMAX, KEPT_SMOOTHED };

static int64_t class_count(const fv_tensor *logits) {
    return logits->shape.dims[logits->shape.rank - 1];
}

static fv_shape one_for_each_row(const fv_tensor *logits) {
    fv_shape shape = logits->shape;
    shape.dims[shape.rank - 1] = 1;
    return shape;
}

static double row_weight(const settings *s, const fv_tensor *logits) {
    return s->reduction == FV_REDUCE_MEAN ? (double)class_count(logits) / (double)fv_count(logits)
                                          : 1;
}

/* Each class's part of the loss, negated; `weights`, of the samples, may be NULL. */
static fv_tensor *class_terms(fv_context *ctx, fv_tensor *log_p, fv_tensor *smoothed,
                              fv_tensor *weights) {
    FV_SCOPED fv_tensor *terms = fv_tensor_empty_like(ctx, log_p->dtype, log_p);
    fv_status status = FV_MAP(ctx, terms, "w * t * log_p", {"w", .tensor = weights, .number = 1},
                              {"t", .tensor = smoothed}, {"log_p", .tensor = log_p});
    return status == FV_OK ? fv_steal(&terms) : NULL;
}

static fv_status eval_probabilities(fv_call *call) {
    const settings *s = fv_call_settings(call);
    fv_context *ctx = call->ctx;
    fv_dtype wide = fv_dtype_widened(call->dtype);
    FV_SCOPED fv_tensor *log_p = fv_copied(ctx, fv_call_input(call, LOGITS), wide, fv_row_major());
    FV_SCOPED fv_tensor *smoothed = fv_tensor_empty_like(ctx, wide, log_p);
    FV_NEED(log_p && smoothed);
    fv_tensor *class_weights;
    FV_SCOPED fv_tensor *weights = NULL;
    FV_TRY(fv_class_weights(call, &class_weights));
    FV_TRY(fv_sample_weights(call, log_p->shape.rank, &weights));
    FV_TRY(fv_run(ctx, FV_OP_SOFTMAX, &(fv_softmax_args){class_count(log_p), true}, &log_p, 1,
                  &log_p, 1));
    FV_TRY(FV_MAP(ctx, smoothed, "c * ((1 - e) * t + e / classes)",
                  {"c", .tensor = class_weights, .number = 1},
                  {"t", .tensor = fv_call_input(call, TARGET)}, {"e", .number = s->label_smoothing},
                  {"classes", .number = (double)class_count(log_p)}));
    fv_call_keep(call, KEPT_LOG_SOFTMAX, log_p);
    fv_call_keep(call, KEPT_SMOOTHED, smoothed);
    FV_SCOPED fv_tensor *terms = class_terms(ctx, log_p, smoothed, weights);
    FV_SCOPED fv_tensor *loss = fv_tensor_reshaped(
        fv_call_output(call),
        s->reduction == FV_REDUCE_NONE ? one_for_each_row(log_p) : (fv_shape){0});
    return fv_sum(ctx, loss, terms, -row_weight(s, log_p));
}

static fv_status accumulate_probabilities(fv_call *call) {
    const settings *s = fv_call_settings(call);
    fv_context *ctx = call->ctx;
    fv_tensor *log_p = fv_call_kept(call, KEPT_LOG_SOFTMAX), *class_weights;
    fv_tensor *smoothed = fv_call_kept(call, KEPT_SMOOTHED);
    FV_NEED(log_p && smoothed);
    FV_TRY(fv_class_weights(call, &class_weights));
    FV_SCOPED fv_tensor *dloss =
        fv_reshaped(ctx, fv_call_gradient(call),
                    s->reduction == FV_REDUCE_NONE ? one_for_each_row(log_p) : (fv_shape){0});
    FV_SCOPED fv_tensor *drows = weighted_gradient(call, dloss, one_for_each_row(log_p));
    FV_SCOPED fv_tensor *mass = fv_tensor_empty(ctx, log_p->dtype, one_for_each_row(log_p));
    FV_NEED(drows);
    FV_TRY(fv_sum(ctx, mass, smoothed, 1));
    for (int i = LOGITS; i <= TARGET; i++) {
        if (!fv_call_wants_input(call, i)) continue;
        FV_TRY(FV_MAP(
            ctx, fv_call_input_gradient_in(call, i, fv_row_major()),
            i == LOGITS ? "scale * dloss * (mass * exp(log_p) - t)"
                        : "scale * dloss * c * (e - 1) * log_p",
            {"scale", .number = row_weight(s, log_p)}, {"e", .number = s->label_smoothing},
            {"c", .tensor = class_weights, .number = 1}, {"dloss", .tensor = drows},
            {"mass", .tensor = mass}, {"log_p", .tensor = log_p}, {"t", .tensor = smoothed}));
    }
    if (!fv_call_wants_input(call, FV_SAMPLE_WEIGHTS)) return FV_OK;
    FV_SCOPED fv_tensor *terms = class_terms(ctx, log_p, smoothed, NULL);
    return fv_accumulate_sample_weights(call, terms, dloss, -row_weight(s, log_p), NULL);
}

static fv_status eval(fv_call *call) {
    return has_labels(call) ? eval_labels(call) : eval_probabilities(call);
}

static fv_status accumulate(fv_call *call) {
    return has_labels(call) ? accumulate_labels(call) : accumulate_probabilities(call);
}

const fv_layer_class fv_cross_entropy_class = {
    .size = sizeof(fv_layer_class),
    .type = "cross_entropy",
    .summary = "The loss of logits, with the classes on the last axis, against integer labels or "
               "probabilities. A third input weighs the samples.",
    .options =
        (const fv_option[]){
            FV_OPTION(settings, ignore_index, INT, "-100", "[-9e15, 9e15]",
                      "a label that adds nothing and is not counted"),
            FV_OPTION(settings, label_smoothing, NUMBER, "0", "[0, 1]",
                      "share of the target spread over all classes"),
            FV_OPTION(settings, weighted_classes, INT, "0", FV_NOT_NEGATIVE,
                      "size of `weight`, which weighs the classes: 0, or their number"),
            FV_REDUCTION_OPTION(settings),
            {0}},
    .settings_size = sizeof(settings),
    .min_inputs = 2,
    .max_inputs = 3,
    .integer_inputs = 1 << TARGET,
    .flags = FV_OF_PRIMITIVES | FV_LAYER_LOSS,
    .examples = FV_EXAMPLES({"", "5,7 5"}, {"ignore_index=1, label_smoothing=0.2", "4,6,3 4,6"},
                            {"reduction=none", "3,2,300 3,2"}, {"reduction=sum", "4 ()"},
                            {"", "3,4 3,4"}, {"label_smoothing=0.1, reduction=none", "2,3,4 2,3,4"},
                            {"weighted_classes=3, label_smoothing=0.1", "4,2,3 4,2 4"},
                            {"weighted_classes=3", "4,3 4,3 4"}),
    .declare = declare,
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
    .index_limit = index_limit,
};

fv_layer *fv_cross_entropy(const char *options) {
    return fv_layer_new("cross_entropy", options);
}

fv_layer *fv_weighted_cross_entropy(const double *weight, int64_t count, const char *options) {
    return fv_weighted_loss(&fv_cross_entropy_class, weight, count, options);
}
