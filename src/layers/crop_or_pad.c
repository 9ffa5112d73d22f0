/* Brings images to a size that may depend on their own, about their centre. */
#include "layers/spatial.h"

enum { EXACT, AT_LEAST, NEXT_MULTIPLE, PREVIOUS_MULTIPLE };

typedef struct settings {
    int64_t size[2], offset[2];
    int mode;
} settings;

static int64_t new_side(const settings *s, int axis, int64_t side) {
    int64_t size = s->size[axis];
    if (size == 0) return side;
    if (s->mode == EXACT) return size;
    if (s->mode == AT_LEAST) return FV_MAX(side, size);
    int64_t next = side + ((s->offset[axis] - side) % size + size) % size;
    return s->mode == PREVIOUS_MULTIPLE && next > size ? next - size : next;
}

static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count;
    FV_TRY(fv_check_images(inputs));
    for (int i = 0; i < 2; i++)
        output->shape.dims[2 + i] = new_side(values, i, inputs->shape.dims[2 + i]);
    fv_keep_integers(inputs, output);
    return FV_OK;
}

static fv_status either_way(fv_call *call) {
    fv_shape in = fv_call_input_shape(call, 0);
    fv_margins margins = {.count = 2};
    for (int i = 0, axis = 3; i < 2; i++, axis--) {
        int64_t growth = call->node->output_spec.shape.dims[axis] - in.dims[axis];
        margins.pairs[i][0] = growth / 2;
        margins.pairs[i][1] = growth - growth / 2;
    }
    return fv_call_add_border(call, &margins, 0);
}

const fv_layer_class fv_crop_or_pad_class = {
    .size = sizeof(fv_layer_class),
    .type = "crop_or_pad",
    .summary = "Crops [N, C, H, W] about its centre, or pads it with zeros. An odd pixel comes or "
               "goes at the far end.",
    .options =
        (const fv_option[]){
            FV_OPTION(settings, size, INT_PAIR, NULL, FV_NOT_NEGATIVE,
                      "height and width; 0 leaves that side alone"),
            FV_OPTION(settings, mode, CHOICE, "exact",
                      "exact|at_least|next_multiple|previous_multiple",
                      "`next_multiple` pads to `offset` plus a multiple of `size`; "
                      "`previous_multiple` is one `size` less, if that leaves anything"),
            FV_OPTION(settings, offset, INT_PAIR, "0", "[-2147483647, 2147483647]",
                      "for the multiples"),
            {0}},
    .settings_size = sizeof(settings),
    .integer_inputs = 1,
    .flags = FV_OF_PRIMITIVES,
    .examples = FV_EXAMPLES({"size=[2, 7]", "2,3,5,4"},
                            {"size=4, mode=next_multiple, offset=[1, 0]", "2,2,3,5"}),
    .shape = shape,
    .eval = either_way,
    .accumulate = either_way,
    .flops = fv_no_flops,
};

fv_layer *fv_crop_or_pad(int64_t size, const char *options) {
    return fv_layer_with_size(&fv_crop_or_pad_class, options, "size", size);
}
