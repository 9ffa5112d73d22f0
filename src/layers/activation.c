/* y = alpha f(x), through the device's library where that has f, and as an expression elsewhere. */
#include "layers/activation.h"

#include "layers/built_in.h"

typedef struct settings {
    int mode;
    double alpha, slope;
} settings;

#define MODES                                                                                      \
    "relu|sigmoid|tanh|elu|silu|relu6|leaky_relu|gelu|gelu_tanh|softplus|mish|hardswish|"          \
    "hardsigmoid|identity"

typedef enum need { NEEDS_INPUT, NEEDS_OUTPUT, NEEDS_NOTHING } need;

/* `gradient` is dy f'(x), in x or in f = f(x); `h` is a part that both formulas use. */
typedef struct function {
    need backward;
    const char *value, *gradient, *h;
} function;

static const function functions[] = {
    [FV_RELU] = {NEEDS_OUTPUT, "max(x, 0)", "where(f <= 0, 0, dy)", ""},
    [FV_SIGMOID] = {NEEDS_OUTPUT, "1 / (1 + exp(-x))", "dy * f * (1 - f)", ""},
    [FV_TANH] = {NEEDS_OUTPUT, "tanh(x)", "dy * (1 - f * f)", ""},
    [FV_ELU] = {NEEDS_OUTPUT, "where(x > 0, x, expm1(x))", "where(f > 0, dy, dy * (f + 1))", ""},
    [FV_SILU] = {NEEDS_INPUT, "x * h", "dy * h * (1 + x * (1 - h))", "1 / (1 + exp(-x))"},
    [FV_RELU6] = {NEEDS_OUTPUT, "min(max(x, 0), 6)", "where((f > 0) * (f < 6), dy, 0)", ""},
    /* The output has the input's sign, unless the slope is negative. */
    [FV_LEAKY_RELU] = {NEEDS_OUTPUT, "where(x > 0, x, slope * x)", "where(x > 0, dy, slope * dy)",
                       ""},
    [FV_GELU] = {NEEDS_INPUT, "x * h", "dy * (h + 0.3989422804014327 * x * exp(-0.5 * x * x))",
                 "0.5 + 0.5 * erf(0.7071067811865476 * x)"},
    /* (1 + tanh u) / 2 as the sigmoid of 2 u, which does not cancel. Far out, h (1 - h) is zero;
       the cap keeps it from meeting an x x that has overflowed. */
    [FV_GELU_TANH] = {NEEDS_INPUT, "x * h",
                      "dy * (h + x * (h * (1 - h)) * 1.5957691216057308 * "
                      "(1 + 0.134145 * min(x * x, 1000)))",
                      "1 / (1 + exp(-1.5957691216057308 * (x + 0.044715 * x * x * x)))"},
    [FV_SOFTPLUS] = {NEEDS_INPUT, "where(h, x, log1p(exp(x)))", "where(h, dy, dy / (1 + exp(-x)))",
                     "x > 20"},
    /* tanh(softplus(x)) from one exponential; from 20 on it rounds to 1. */
    [FV_MISH] = {NEEDS_INPUT, "x * (h * (h + 2) / (h * (h + 2) + 2))",
                 "dy * ((h * (h + 2) + min(x, 20) * h * 4 * (h + 1) / (h * (h + 2) + 2)) / (h * (h "
                 "+ 2) + 2))",
                 "exp(min(x, 20))"},
    [FV_HARDSWISH] = {NEEDS_INPUT, "x * (min(max(x + 3, 0), 6) / 6)",
                      "where(x <= -3, 0, where(x >= 3, dy, dy * (x / 3 + 0.5)))", ""},
    [FV_HARDSIGMOID] = {NEEDS_INPUT, "min(max(x + 3, 0), 6) / 6",
                        "where((x > -3) * (x < 3), dy / 6, 0)", ""},
    [FV_IDENTITY] = {NEEDS_NOTHING, "x", "dy", ""},
};

/* Keeping the output, not the input, is what lets the input be overwritten in training. A scaled
 * output is not f(x), and at alpha 0 says nothing of it. */
static need backward_need(const settings *s) {
    bool output_misleads = s->alpha != 1 || (s->mode == FV_LEAKY_RELU && s->slope < 0);
    need usual = functions[s->mode].backward;
    return usual == NEEDS_OUTPUT && output_misleads ? NEEDS_INPUT : usual;
}

/* Forward if `dy` is NULL. `f` is f(x) if that is at hand. */
static fv_status apply(fv_call *call, fv_tensor *out, fv_tensor *x, fv_tensor *f, fv_tensor *dy) {
    const settings *s = fv_call_settings(call);
    const function *mode = &functions[s->mode];
    FV_NEED(out);
    fv_op native = {dy ? FV_OP_ACTIVATION_BACKWARD : FV_OP_ACTIVATION,
                    &(fv_activation_args){s->mode, s->alpha},
                    (fv_tensor *[]){x, f, dy},
                    &out,
                    3,
                    1};
    fv_status status = fv_run_native(call->ctx, &native);
    if (status != FV_ERROR_UNSUPPORTED) return status;
    return FV_MAP(call->ctx, out, s->alpha == 1 ? "unscaled" : "alpha * unscaled",
                  {"unscaled", .text = dy ? mode->gradient : mode->value}, {"x", .tensor = x},
                  {"f", .tensor = f, .text = f ? NULL : mode->value}, {"dy", .tensor = dy},
                  {"h", .text = mode->h}, {"alpha", .number = s->alpha},
                  {"slope", .number = s->slope});
}

static fv_status eval(fv_call *call) {
    need kept = backward_need(fv_call_settings(call));
    if (kept == NEEDS_INPUT) fv_call_keep_input(call, 0);
    if (kept == NEEDS_OUTPUT) fv_call_keep_output(call);
    fv_tensor *x = fv_call_input(call, 0);
    return apply(call, fv_call_output_over(call, 0), x, NULL, NULL);
}

static fv_status accumulate(fv_call *call) {
    need kept = backward_need(fv_call_settings(call));
    fv_tensor *known = kept == NEEDS_INPUT    ? fv_call_input(call, 0)
                       : kept == NEEDS_OUTPUT ? fv_call_output(call)
                                              : NULL;
    FV_NEED(known || kept == NEEDS_NOTHING);
    fv_tensor *dy = known ? fv_call_gradient_in(call, fv_layout_of(known)) : fv_call_gradient(call);
    FV_NEED(dy);
    return apply(call, fv_call_input_gradient_over(call, 0), known,
                 kept == NEEDS_OUTPUT ? known : NULL, dy);
}

const fv_layer_class fv_activation_class = {
    .size = sizeof(fv_layer_class),
    .type = "activation",
    .summary = "`alpha * f(x)` for each element. NaN in, NaN out.",
    .options =
        (const fv_option[]){
            FV_OPTION(settings, mode, CHOICE, NULL, MODES, "the function f"),
            FV_OPTION(settings, alpha, NUMBER, "1", NULL, "scales the output"),
            FV_OPTION(settings, slope, NUMBER, "0.01", NULL, "of `leaky_relu` below zero"),
            {0}},
    .settings_size = sizeof(settings),
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"mode=relu", "3,7"}, {"mode=sigmoid, alpha=-2", "2,3,4,5"},
                            {"mode=leaky_relu, slope=-0.5", "19"}, {"mode=gelu", "2,5,3"}),
    .eval = eval,
    .accumulate = accumulate,
};

bool fv_is_plain_relu(const fv_layer *layer) {
    if (layer->class != &fv_activation_class) return false;
    const settings *s = (const settings *)layer->settings->values;
    return s->mode == FV_RELU && s->alpha == 1;
}

fv_layer *fv_activation(fv_activation_mode mode, const char *options) {
    if ((unsigned)mode >= FV_LENGTH(functions))
        return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "activation: there is no mode %d", (int)mode);
    return fv_layer_with(&fv_activation_class, options, "mode=%s",
                         fv_word_at(MODES, (int)mode).text);
}
