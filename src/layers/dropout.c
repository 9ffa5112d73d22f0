/* Dropout. Backward keeps only the number of the draw, and makes the mask again. */
#include "layers/built_in.h"

#include "core/random.h"

typedef struct settings {
    double p;
} settings;

static bool drops(const fv_call *call) {
    return call->node->training && ((const settings *)fv_call_settings(call))->p > 0;
}

/* The mask follows memory. So that it depends on the shape alone, each rank has its layout: the
 * one that such tensors usually have. */
static fv_layout layout_of(const fv_call *call) {
    int rank = fv_call_input_shape(call, 0).rank;
    return rank >= 4 ? fv_channels_last(rank) : fv_row_major();
}

static fv_status drop(const fv_call *call, fv_tensor *out, fv_tensor *in, fv_tensor *draw) {
    double p = ((const settings *)fv_call_settings(call))->p;
    fv_dropout_args args = {(uint64_t)ldexp(p, 32), p < 1 ? 1 / (1 - p) : 0};
    return fv_run(call->ctx, FV_OP_DROPOUT, &args, FV_TENSORS(in, draw), &out, 1);
}

static fv_status eval(fv_call *call) {
    if (!drops(call)) return fv_call_pass_on(call);
    fv_tensor *x = fv_call_input_in(call, 0, layout_of(call));
    fv_tensor *y = x ? fv_call_output_over(call, 0) : NULL;
    FV_SCOPED fv_tensor *draw = y ? fv_next_draw(call->ctx) : NULL;
    FV_NEED(draw);
    fv_call_keep(call, 0, draw);
    return drop(call, y, x, draw);
}

static fv_status accumulate(fv_call *call) {
    if (!drops(call)) return fv_call_pass_on(call);
    fv_tensor *dy = fv_call_gradient_in(call, layout_of(call)), *draw = fv_call_kept(call, 0);
    FV_NEED(dy && draw);
    return drop(call, fv_call_input_gradient_over(call, 0), dy, draw);
}

const fv_layer_class fv_dropout_class = {
    .size = sizeof(fv_layer_class),
    .type = "dropout",
    .summary = "In training, zeroes each element with probability `p` and divides the others by "
               "`1 - p`. In inference, the identity.",
    .options = (const fv_option[]){FV_OPTION(settings, p, NUMBER, "0.5", "[0, 1]",
                                             "the probability of dropping an element"),
                                   {0}},
    .settings_size = sizeof(settings),
    .flags = FV_OF_PRIMITIVES | FV_LAYER_RANDOM,
    .examples = FV_EXAMPLES({"p=0.3", "3,7"}, {"", "2,3,2,2"}),
    .eval = eval,
    .accumulate = accumulate,
};

fv_layer *fv_dropout(double p, const char *options) {
    return fv_layer_with(&fv_dropout_class, options, "p=%s", fv_number_text(p).text);
}
