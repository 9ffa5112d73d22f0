/* -sum(target * log_softmax(logits)) for each row of logits, whose gradient is softmax - target. */
#include "layers/built_in.h"

typedef struct settings {
    int64_t ignore_index;
    double label_smoothing;
    int reduction;
} settings;

enum { LOGITS, TARGET };

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count;
    const fv_shape *logits = &inputs[LOGITS].shape, *target = &inputs[TARGET].shape;
    if (logits->rank == 0 || logits->dims[logits->rank - 1] == 0)
        return fv_fail(FV_ERROR_SHAPE, "expected logits with the classes last, got shape %s",
                       FV_SHOW(*logits));
    fv_shape rows = fv_shape_of(logits->dims, logits->rank - 1);
    if (!fv_shape_equal(target, fv_dtype_is_float(inputs[TARGET].dtype) ? logits : &rows))
        return fv_fail(
            FV_ERROR_SHAPE,
            "expected integer labels of shape %s or probabilities of shape %s, got %s of shape %s",
            FV_SHOW(rows), FV_SHOW(*logits), fv_dtype_name(inputs[TARGET].dtype), FV_SHOW(*target));
    output->shape = ((const settings *)values)->reduction == FV_REDUCE_NONE ? rows : (fv_shape){0};
    return FV_OK;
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

static fv_status reduce_terms(fv_call *call, fv_tensor *terms) {
    const settings *s = fv_call_settings(call);
    fv_context *ctx = call->ctx;
    FV_SCOPED fv_tensor *rows =
        fv_tensor_slice(terms, 0, FV_TERM_LOSS, s->reduction == FV_REDUCE_MEAN ? 2 : 1);
    FV_NEED(rows);
    if (s->reduction == FV_REDUCE_SUM) return fv_sum(ctx, fv_call_output(call), rows, 1);
    if (s->reduction == FV_REDUCE_NONE) {
        FV_SCOPED fv_tensor *losses = fv_tensor_reshaped(rows, call->node->output_spec.shape);
        return fv_copy(ctx, fv_call_output(call), losses);
    }
    FV_SCOPED fv_tensor *totals = fv_tensor_empty(ctx, terms->dtype, FV_SHAPE(2, 1));
    FV_TRY(fv_sum(ctx, totals, rows, 1));
    FV_SCOPED fv_tensor *loss = fv_tensor_reshaped(totals, (fv_shape){0});
    FV_SCOPED fv_tensor *counted = fv_tensor_view(loss);
    FV_NEED(counted);
    counted->offset += FV_TERM_COUNTS;
    fv_call_keep(call, KEPT_DIVISOR, counted);
    return FV_MAP(ctx, fv_call_output(call), "loss / counted", {"loss", .tensor = loss},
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
    FV_TRY(fv_run(ctx, FV_OP_CROSS_ENTROPY, &args, FV_TENSORS(logits, labels), &terms, 1));
    fv_call_keep(call, KEPT_LABELS, labels);
    fv_call_keep(call, KEPT_TERMS, terms);
    return reduce_terms(call, terms);
}

static fv_status accumulate_labels(fv_call *call) {
    const settings *s = fv_call_settings(call);
    FV_SCOPED fv_tensor *logits = fv_as_rows(call->ctx, fv_call_input(call, LOGITS));
    fv_tensor *labels = fv_call_kept(call, KEPT_LABELS), *terms = fv_call_kept(call, KEPT_TERMS);
    fv_tensor *divisor = s->reduction == FV_REDUCE_MEAN ? fv_call_kept(call, KEPT_DIVISOR) : NULL;
    fv_tensor *dloss = fv_call_gradient_in(call, fv_row_major());
    FV_NEED(logits && labels && terms && dloss);
    fv_label_args args = label_arguments(s);
    return fv_run(call->ctx, FV_OP_CROSS_ENTROPY_BACKWARD, &args,
                  FV_TENSORS(logits, labels, terms, dloss, divisor),
                  FV_TENSORS(fv_call_input_gradient_in(call, LOGITS, fv_row_major())));
}

/* Probabilities: made of general primitives, and differentiable in the target too. */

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

static fv_status eval_probabilities(fv_call *call) {
    const settings *s = fv_call_settings(call);
    fv_context *ctx = call->ctx;
    fv_dtype wide = fv_dtype_widened(call->dtype);
    FV_SCOPED fv_tensor *log_p = fv_copied(ctx, fv_call_input(call, LOGITS), wide, fv_row_major());
    FV_SCOPED fv_tensor *smoothed = fv_tensor_empty_like(ctx, wide, log_p);
    FV_SCOPED fv_tensor *terms = fv_tensor_empty_like(ctx, wide, log_p);
    FV_NEED(log_p && smoothed && terms);
    FV_TRY(fv_run(ctx, FV_OP_SOFTMAX, &(fv_softmax_args){class_count(log_p), true}, &log_p, 1,
                  &log_p, 1));
    FV_TRY(FV_MAP(ctx, smoothed, "(1 - e) * t + e / classes",
                  {"t", .tensor = fv_call_input(call, TARGET)}, {"e", .number = s->label_smoothing},
                  {"classes", .number = (double)class_count(log_p)}));
    FV_TRY(FV_MAP(ctx, terms, "t * log_p", {"t", .tensor = smoothed}, {"log_p", .tensor = log_p}));
    fv_call_keep(call, KEPT_LOG_SOFTMAX, log_p);
    fv_call_keep(call, KEPT_SMOOTHED, smoothed);
    FV_SCOPED fv_tensor *loss = fv_tensor_reshaped(
        fv_call_output(call),
        s->reduction == FV_REDUCE_NONE ? one_for_each_row(log_p) : (fv_shape){0});
    return fv_sum(ctx, loss, terms, -row_weight(s, log_p));
}

static fv_status accumulate_probabilities(fv_call *call) {
    const settings *s = fv_call_settings(call);
    fv_context *ctx = call->ctx;
    fv_tensor *log_p = fv_call_kept(call, KEPT_LOG_SOFTMAX),
              *smoothed = fv_call_kept(call, KEPT_SMOOTHED);
    FV_NEED(log_p && smoothed);
    FV_SCOPED fv_tensor *dloss =
        fv_reshaped(ctx, fv_call_gradient(call),
                    s->reduction == FV_REDUCE_NONE ? one_for_each_row(log_p) : (fv_shape){0});
    FV_SCOPED fv_tensor *mass = fv_tensor_empty(ctx, log_p->dtype, one_for_each_row(log_p));
    FV_NEED(dloss);
    FV_TRY(fv_sum(ctx, mass, smoothed, 1));
    for (int i = LOGITS; i <= TARGET; i++) {
        if (!fv_call_wants_input(call, i)) continue;
        FV_TRY(FV_MAP(ctx, fv_call_input_gradient_in(call, i, fv_row_major()),
                      i == LOGITS ? "w * dloss * (mass * exp(log_p) - t)"
                                  : "w * dloss * (e - 1) * log_p",
                      {"w", .number = row_weight(s, log_p)}, {"e", .number = s->label_smoothing},
                      {"dloss", .tensor = dloss}, {"mass", .tensor = mass},
                      {"log_p", .tensor = log_p}, {"t", .tensor = smoothed}));
    }
    return FV_OK;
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
               "probabilities.",
    .options = (const fv_option[]){FV_OPTION(settings, ignore_index, INT, "-100", "[-9e15, 9e15]",
                                             "a label that adds nothing and is not counted"),
                                   FV_OPTION(settings, label_smoothing, NUMBER, "0", "[0, 1]",
                                             "share of the target spread over all classes"),
                                   FV_REDUCTION_OPTION(settings),
                                   {0}},
    .settings_size = sizeof(settings),
    .min_inputs = 2,
    .integer_inputs = 1 << TARGET,
    .flags = FV_BUILT_IN | FV_LAYER_LOSS,
    .examples =
        FV_EXAMPLES({"", "5,7 5"}, {"ignore_index=1, label_smoothing=0.2", "4,6,3 4,6"},
                    {"reduction=none", "3,2,300 3,2"}, {"reduction=sum", "4 ()"}, {"", "3,4 3,4"},
                    {"label_smoothing=0.1, reduction=none", "2,3,4 2,3,4"}),
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
    .index_limit = index_limit,
};

fv_layer *fv_cross_entropy(const char *options) {
    return fv_layer_new("cross_entropy", options);
}
