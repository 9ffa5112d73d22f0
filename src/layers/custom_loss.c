/* A user's function of results as a loss layer. Its output is one number, so `eval` finds the
 * inputs' gradients at once, and `accumulate` only scales them. */
#include "core/deltas.h"
#include "core/floats.h"
#include "layers/maths.h"

typedef struct settings {
    fv_loss_function function;
    void *user;
    int reduction; /* only read by a step, to join the losses of several batches */
} settings;

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)values, (void)inputs, (void)count;
    output->shape.rank = 0;
    return FV_OK;
}

static fv_result *operand_of(fv_call *call, int index) {
    fv_tensor *input = fv_call_input(call, index);
    fv_tensor *wide = fv_converted(call->ctx, input, fv_dtype_widened(input->dtype));
    return fv_call_wants_input(call, index) ? fv_watched_take(wide) : fv_constant_take(wide);
}

/* Slot i gets the gradient of input i. */
static fv_status keep_gradients(fv_call *call, fv_result *loss, fv_result *const *operands) {
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_TRY(fv_accumulate(loss, deltas, NULL));
    int64_t strays = deltas->gradients.count;
    for (int i = 0; i < fv_call_input_count(call); i++) {
        fv_tensor *gradient = operands[i]->node ? fv_deltas_input(deltas, operands[i]) : NULL;
        if (gradient) fv_call_keep(call, i, gradient);
        strays -= gradient != NULL;
    }
    if (strays == 0) return FV_OK;
    return fv_fail(FV_ERROR_STATE, "its function uses something trainable or watched that is not "
                                   "an input, which would get no gradient: freeze or detach that");
}

static fv_status call_function(fv_call *call, fv_result **operands) {
    const settings *s = fv_call_settings(call);
    int count = fv_call_input_count(call);
    for (int i = 0; i < count; i++) FV_NEED(operands[i] = operand_of(call, i));
    FV_SCOPED fv_result *loss = FV_CALL_USER(s->function(call->ctx, operands, count, s->user));
    FV_NEED(fv_object_is(loss, FV_TYPE_RESULT, "its function", "result"));
    if (fv_count(loss->tensor) != 1)
        return fv_fail(FV_ERROR_SHAPE, "its function must give one number, got shape %s",
                       FV_SHOW(loss->tensor->shape));
    FV_SCOPED fv_tensor *scalar = fv_tensor_reshaped(loss->tensor, (fv_shape){0});
    FV_TRY(fv_copy(call->ctx, fv_call_output(call), scalar));
    return loss->node ? keep_gradients(call, loss, operands) : FV_OK;
}

static fv_status eval(fv_call *call) {
    fv_result *operands[FV_KEEP_SLOTS] = {0};
    fv_status status = call_function(call, operands);
    fv_unref_all(operands, FV_KEEP_SLOTS);
    return status;
}

static fv_status accumulate(fv_call *call) {
    for (int i = 0; i < fv_call_input_count(call); i++) {
        if (!call->node->extras[i].tensor) continue;
        fv_tensor *slope = fv_call_kept(call, i);
        FV_NEED(slope);
        FV_TRY(FV_MAP(call->ctx, fv_call_input_gradient_in(call, i, fv_layout_of(slope)),
                      "dloss * slope", {"dloss", .tensor = fv_call_gradient(call)},
                      {"slope", .tensor = slope}));
    }
    return FV_OK;
}

static const fv_layer_class custom_loss_class = {
    .size = sizeof(fv_layer_class),
    .type = "custom_loss",
    .options = (const fv_option[]){FV_OPTION(settings, reduction, CHOICE, "mean", "mean|sum",
                                             "what the function's number is to the batch"),
                                   {0}},
    .settings_size = sizeof(settings),
    .max_inputs = FV_KEEP_SLOTS,
    .integer_inputs = ~0U,
    .flags = FV_OF_PRIMITIVES | FV_LAYER_LOSS,
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
};

fv_layer *fv_custom_loss(fv_loss_function function, void *user, const char *options) {
    if (!function) return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "fv_custom_loss: the function is NULL");
    fv_layer *layer = fv_layer_with(&custom_loss_class, options, "%s", "");
    if (!layer) return NULL;
    settings *s = (void *)layer->settings->values;
    s->function = function;
    s->user = user;
    return layer;
}
