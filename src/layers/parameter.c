/* A weight as a value of the network, such as a class token or a learnt scale. */
#include "layers/built_in.h"

typedef struct settings {
    fv_shape shape;
    bool batched;
} settings;

static fv_status declare(const void *values, fv_declaration *declaration) {
    const settings *s = values;
    if (s->batched && s->shape.rank == FV_MAX_RANK)
        return fv_fail(FV_ERROR_OPTION, "a batched shape has at most %d sizes, got %s",
                       FV_MAX_RANK - 1, FV_SHOW(s->shape));
    return fv_declare_weight(declaration, "weight", s->shape, FV_INIT_CONSTANT, 0, 0);
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count;
    const settings *s = values;
    if (s->batched && inputs->shape.rank == 0)
        return fv_fail(FV_ERROR_SHAPE, "expected an input with a batch axis, got shape []");
    output->shape.rank = s->batched;
    for (int i = 0; i < s->shape.rank; i++)
        output->shape.dims[output->shape.rank++] = s->shape.dims[i];
    return FV_OK;
}

static bool mixes_batch(const void *values, const fv_spec *inputs, int count) {
    (void)inputs, (void)count;
    return !((const settings *)values)->batched;
}

/* A copy, since an optimizer changes the weight in place. */
static fv_status eval(fv_call *call) {
    fv_tensor *weight = fv_call_weight(call, FV_WEIGHT);
    FV_NEED(weight);
    return FV_MAP(call->ctx, fv_call_output(call), "w", {"w", .tensor = weight});
}

static fv_status accumulate(fv_call *call) {
    if (!fv_call_wants_weight(call, FV_WEIGHT)) return FV_OK;
    return fv_sum(call->ctx, fv_call_wide_weight_gradient(call, FV_WEIGHT), fv_call_gradient(call),
                  1);
}

const fv_layer_class fv_parameter_class = {
    .size = sizeof(fv_layer_class),
    .type = "parameter",
    .summary = "Its `weight`, which starts at zero, whatever the inputs hold. Frozen, it is a "
               "constant.",
    .options =
        (const fv_option[]){FV_OPTION(settings, shape, INT_LIST, NULL, FV_POSITIVE, "of `weight`"),
                            FV_OPTION(settings, batched, BOOL, "false", NULL,
                                      "repeats it for each item of the first input"),
                            {0}},
    .settings_size = sizeof(settings),
    .max_inputs = -1,
    .integer_inputs = ~0U,
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"shape=[3, 2]", "4,5"}, {"shape=[1, 5], batched=true", "3,2 4"}),
    .declare = declare,
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
    .flops = fv_no_flops,
    .mixes_batch = mixes_batch,
};

fv_layer *fv_parameter_layer(fv_shape shape, const char *options) {
    return fv_layer_with_list(&fv_parameter_class, options, "shape", shape);
}
