/* A border around the last axes. A negative one crops. */
#include "layers/spatial.h"

enum { CONSTANT, REFLECT, REPLICATE };

typedef struct settings {
    fv_margins pad; /* the last axis first */
    int mode;
    double value;
} settings;

static fv_status declare(const void *values, fv_declaration *declaration) {
    (void)declaration;
    const settings *s = values;
    if (s->mode == CONSTANT) return FV_OK;
    if (s->value != 0) return fv_fail(FV_ERROR_OPTION, "value needs mode \"constant\"");
    if (s->pad.count >= 1 && s->pad.count <= FV_MAX_AXES) return FV_OK;
    return fv_fail(FV_ERROR_OPTION, "pad must have 1 to 3 pairs to reflect or replicate, got %d",
                   s->pad.count);
}

static fv_status check_input(const settings *s, const fv_spec *input) {
    int pairs = s->pad.count, rank = input->shape.rank;
    if (s->mode == CONSTANT && rank < pairs)
        return fv_fail(FV_ERROR_SHAPE, "pad needs %d axes or more, got shape %s", pairs,
                       FV_SHOW(input->shape));
    if (s->mode == CONSTANT) return FV_OK;
    if (rank != pairs + 1 && rank != pairs + 2)
        return fv_fail(FV_ERROR_SHAPE, "pad needs %d or %d axes in this mode, got shape %s",
                       pairs + 1, pairs + 2, FV_SHOW(input->shape));
    if (fv_dtype_is_float(input->dtype)) return FV_OK;
    return fv_fail(FV_ERROR_SHAPE, "only mode \"constant\" takes integers, got %s",
                   fv_dtype_name(input->dtype));
}

/* Why an axis cannot have this pair, or NULL. */
static const char *objection(int mode, int64_t size, const int64_t *pair) {
    if (mode == CONSTANT)
        return size + FV_MIN(pair[0], 0) + FV_MIN(pair[1], 0) < 0 ? "crops more than all of" : NULL;
    if (size == 0) return "has nothing to repeat in";
    if (size + pair[0] + pair[1] < 1) return "leaves nothing of";
    bool overreaches = mode == REFLECT && FV_MAX(pair[0], pair[1]) >= size;
    return overreaches ? "reflects beyond the far edge of" : NULL;
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count;
    const settings *s = values;
    FV_TRY(check_input(s, inputs));
    for (int i = 0, axis = inputs->shape.rank - 1; i < s->pad.count; i++, axis--) {
        const int64_t *pair = s->pad.pairs[i];
        const char *fault = objection(s->mode, inputs->shape.dims[axis], pair);
        if (fault)
            return fv_fail(FV_ERROR_SHAPE, "the pair %s %s axis %d of shape %s",
                           fv_list_text(pair, 2).text, fault, axis, FV_SHOW(inputs->shape));
        output->shape.dims[axis] += pair[0] + pair[1];
    }
    fv_keep_integers(inputs, output);
    return FV_OK;
}

static bool mixes_batch(const void *values, const fv_spec *inputs, int count) {
    (void)count;
    return ((const settings *)values)->pad.count == inputs->shape.rank;
}

static fv_status repeat_edges(fv_call *call) {
    const settings *s = fv_call_settings(call);
    fv_resample_args args = {s->mode == REFLECT ? FV_RESAMPLE_REFLECT : FV_RESAMPLE_REPLICATE,
                             .axes = s->pad.count};
    for (int i = 0; i < args.axes; i++) args.padding[i] = s->pad.pairs[args.axes - 1 - i][0];
    return fv_call_resample(call, args);
}

static fv_status either_way(fv_call *call) {
    const settings *s = fv_call_settings(call);
    return s->mode == CONSTANT ? fv_call_add_border(call, &s->pad, s->value) : repeat_edges(call);
}

const fv_layer_class fv_pad_class = {
    .size = sizeof(fv_layer_class),
    .type = "pad",
    .summary = "Puts a border around the last axes. `reflect` and `replicate` take 1 to 3 pairs, "
               "and an input with one or two axes more than that.",
    .options =
        (const fv_option[]){
            FV_OPTION(settings, pad, MARGINS, NULL, NULL,
                      "before and after each axis, the last axis first; a negative amount crops"),
            FV_OPTION(settings, mode, CHOICE, "constant", "constant|reflect|replicate",
                      "what fills the border: `value`, the mirror image, or the edge"),
            FV_OPTION(settings, value, NUMBER, "0", "null", "for `constant`"),
            {0}},
    .settings_size = sizeof(settings),
    .integer_inputs = 1,
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"pad=[1, -1, 0, 2], value=1.5", "2,3,4"},
                            {"pad=[2, 1, -1, 2], mode=reflect", "2,4,3,3"},
                            {"pad=[3, 1], mode=replicate", "2,3,2"}),
    .declare = declare,
    .shape = shape,
    .eval = either_way,
    .accumulate = either_way,
    .flops = fv_no_flops,
    .mixes_batch = mixes_batch,
};

fv_layer *fv_pad(const int64_t *pad, int count, const char *options) {
    if (count < 0 || count > 2 * FV_MAX_RANK || (count > 0 && !pad))
        return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "fv_pad: expected an array of up to %d numbers",
                            2 * FV_MAX_RANK);
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    if (!text) return NULL;
    fv_buffer_print(text, "pad=[");
    for (int i = 0; i < count; i++) fv_buffer_print(text, "%lld,", (long long)pad[i]);
    fv_buffer_print(text, "], %s", options ? options : "");
    return fv_buffer_status(text) == FV_OK ? fv_layer_new("pad", fv_buffer_data(text)) : NULL;
}
