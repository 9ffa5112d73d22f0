/* Losses with a term for each element of a prediction and a target of one shape. */
#include "layers/loss.h"

typedef struct settings {
    int reduction;
    double delta;
    int64_t weighted_classes;
} settings;

/* Expressions in the prediction p, the target t and d = p - t. */
typedef struct formulas {
    const fv_layer_class *class;
    const char *term, *slopes[2]; /* by p, and by t */
} formulas;

/* For bce, these are -log(sigmoid(p)) and -log(1 - sigmoid(p)), safe far from zero. */
#define COST_OF_ONE "(max(-p, 0) + tail)"
#define COST_OF_ZERO "(max(p, 0) + tail)"

static const formulas *formulas_of(const fv_call *call) {
    static const formulas all[] = {
        {&fv_mse_loss_class, "d * d", {"2 * d", "-2 * d"}},
        {&fv_l1_loss_class, "abs(d)", {"(d > 0) - (d < 0)", "(d < 0) - (d > 0)"}},
        {&fv_huber_loss_class,
         "where(abs(d) < delta, 0.5 * d * d, delta * (abs(d) - 0.5 * delta))",
         {"min(max(d, -delta), delta)", "-min(max(d, -delta), delta)"}},
        {&fv_bce_with_logits_class,
         "positive * t * " COST_OF_ONE " + (1 - t) * " COST_OF_ZERO,
         {"(1 - t) / (1 + exp(-p)) - positive * t / (1 + exp(p))",
          "positive * " COST_OF_ONE " - " COST_OF_ZERO}}};
    const formulas *own = all;
    while (own->class != call->node->class) own++;
    return own;
}

static fv_status declare(const void *values, fv_declaration *declaration) {
    return fv_declare_class_weights(declaration, "pos_weight",
                                    ((const settings *)values)->weighted_classes);
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    const settings *s = values;
    const fv_shape *prediction = &inputs[FV_PREDICTION].shape;
    if (!fv_shape_equal(prediction, &inputs[FV_TARGET].shape))
        return fv_fail(FV_ERROR_SHAPE, "expected a target of the prediction's shape %s, got %s",
                       FV_SHOW(*prediction), FV_SHOW(inputs[FV_TARGET].shape));
    if (s->weighted_classes > 1 &&
        (prediction->rank == 0 || prediction->dims[prediction->rank - 1] != s->weighted_classes))
        return fv_fail(FV_ERROR_SHAPE, "expected the %lld weighted classes last, got shape %s",
                       (long long)s->weighted_classes, FV_SHOW(*prediction));
    return fv_loss_shape(s->reduction, prediction, inputs, count, output);
}

static double scale_of(const fv_call *call) {
    const settings *s = fv_call_settings(call);
    int64_t terms = fv_shape_count(fv_call_input_shape(call, FV_PREDICTION));
    return s->reduction == FV_REDUCE_MEAN ? 1 / (double)terms : 1;
}

/* out = text, in which f is `formula`. */
static fv_status compute(fv_call *call, fv_tensor *out, const char *text, const char *formula) {
    const settings *s = fv_call_settings(call);
    fv_tensor *p = fv_call_input(call, FV_PREDICTION), *t = fv_call_input(call, FV_TARGET);
    FV_NEED(p && t);
    fv_tensor *positive;
    FV_SCOPED fv_tensor *weights = NULL;
    FV_TRY(fv_class_weights(call, &positive));
    FV_TRY(fv_sample_weights(call, p->shape.rank, &weights));
    return FV_MAP(call->ctx, out, text, {"f", .text = formula}, {"p", .tensor = p},
                  {"t", .tensor = t}, {"d", .text = "p - t"},
                  {"tail", .text = "log1p(exp(-abs(p)))"}, {"delta", .number = s->delta},
                  {"positive", .tensor = positive, .number = 1},
                  {"w", .tensor = weights, .number = 1}, {"scale", .number = scale_of(call)},
                  {"dloss", .tensor = call->gradient});
}

static fv_tensor *new_terms(fv_call *call) {
    return fv_tensor_empty_like(call->ctx, fv_dtype_widened(call->dtype),
                                fv_call_input(call, FV_PREDICTION));
}

static fv_status eval(fv_call *call) {
    const settings *s = fv_call_settings(call);
    fv_call_keep_input(call, FV_PREDICTION);
    fv_call_keep_input(call, FV_TARGET);
    FV_SCOPED fv_tensor *terms = new_terms(call);
    FV_TRY(compute(call, terms, "w * f", formulas_of(call)->term));
    if (s->reduction != FV_REDUCE_NONE)
        return fv_sum(call->ctx, fv_call_output(call), terms, scale_of(call));
    fv_call_set_output(call, fv_steal(&terms));
    return FV_OK;
}

static fv_status accumulate(fv_call *call) {
    fv_tensor *dloss = fv_call_gradient(call), *prediction = fv_call_input(call, FV_PREDICTION);
    FV_NEED(prediction);
    for (int i = FV_PREDICTION; i <= FV_TARGET; i++)
        if (fv_call_wants_input(call, i))
            FV_TRY(compute(call, fv_call_input_gradient_in(call, i, fv_layout_of(prediction)),
                           "scale * dloss * w * f", formulas_of(call)->slopes[i]));
    if (!fv_call_wants_input(call, FV_SAMPLE_WEIGHTS)) return FV_OK;
    FV_SCOPED fv_tensor *terms = new_terms(call);
    FV_TRY(compute(call, terms, "f", formulas_of(call)->term));
    return fv_accumulate_sample_weights(call, terms, dloss, scale_of(call), NULL);
}

#define LOSS_CLASS(name, sentence, table, ...)                                                     \
    {                                                                                              \
        .size = sizeof(fv_layer_class), .type = (name),                                            \
        .summary = sentence " A third input weighs the samples.", .options = (table),              \
        .settings_size = sizeof(settings), .min_inputs = 2, .max_inputs = 3,                       \
        .flags = FV_OF_PRIMITIVES | FV_LAYER_LOSS, .examples = FV_EXAMPLES(__VA_ARGS__),           \
        .declare = declare, .shape = shape, .eval = eval, .accumulate = accumulate                 \
    }

static const fv_option plain_options[] = {FV_REDUCTION_OPTION(settings), {0}};
static const fv_option huber_options[] = {
    FV_OPTION(settings, delta, NUMBER, "1", "(0, inf)", "where the square gives way to a line"),
    FV_REDUCTION_OPTION(settings),
    {0}};
static const fv_option bce_options[] = {
    FV_OPTION(settings, weighted_classes, INT, "0", FV_NOT_NEGATIVE,
              "size of `pos_weight`, which weighs the positives: 0, 1, or that of the last axis"),
    FV_REDUCTION_OPTION(settings),
    {0}};

const fv_layer_class fv_mse_loss_class = LOSS_CLASS(
    "mse_loss", "The squared difference of a prediction and a target of one shape.", plain_options,
    {"", "4,3 4,3"}, {"reduction=sum", "5 5 5"}, {"reduction=none", "2,3,2 2,3,2 2"});
const fv_layer_class fv_l1_loss_class =
    LOSS_CLASS("l1_loss", "The absolute difference of a prediction and a target of one shape.",
               plain_options, {"", "4,3 4,3"});
const fv_layer_class fv_huber_loss_class = LOSS_CLASS(
    "huber_loss",
    "Half the squared difference of a prediction and a target of one shape, continued as a line.",
    huber_options, {"delta=0.5", "4,3 4,3"});
const fv_layer_class fv_bce_with_logits_class =
    LOSS_CLASS("bce_with_logits",
               "The binary cross-entropy of logits against probabilities of the same shape.",
               bce_options, {"", "4,3 4,3"}, {"weighted_classes=3", "4,3 4,3 1,3"});

fv_layer *fv_mse_loss(const char *options) {
    return fv_layer_new("mse_loss", options);
}

fv_layer *fv_l1_loss(const char *options) {
    return fv_layer_new("l1_loss", options);
}

fv_layer *fv_huber_loss(const char *options) {
    return fv_layer_new("huber_loss", options);
}

fv_layer *fv_bce_with_logits(const char *options) {
    return fv_layer_new("bce_with_logits", options);
}

fv_layer *fv_weighted_bce_with_logits(const double *pos_weight, int64_t count,
                                      const char *options) {
    return fv_weighted_loss(&fv_bce_with_logits_class, pos_weight, count, options);
}
