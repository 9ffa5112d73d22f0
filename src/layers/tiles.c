/* Cutting images into tiles that join the batch, one tile's items after another's, and putting
 * such tiles side by side again. */
#include "layers/spatial.h"

typedef struct settings {
    int64_t size[2], stride[2];
} settings;

typedef struct grid {
    int64_t stride[2], counts[2], total;
} grid;

static grid grid_over(const settings *s, const fv_shape *images) {
    grid g;
    for (int i = 0; i < 2; i++) {
        g.stride[i] = s->stride[i] ? s->stride[i] : s->size[i];
        g.counts[i] = fv_divide_up(FV_MAX(images->dims[2 + i] - s->size[i], 0), g.stride[i]) + 1;
    }
    g.total = g.counts[0] * g.counts[1];
    return g;
}

static grid grid_of(const fv_call *call, int input) {
    fv_shape images = fv_call_input_shape(call, input);
    return grid_over(fv_call_settings(call), &images);
}

static fv_status split_shape(const void *values, const fv_spec *inputs, int count,
                             fv_spec *output) {
    (void)count;
    const settings *s = values;
    FV_TRY(fv_check_images(inputs));
    const int64_t *in = inputs->shape.dims, total = grid_over(s, &inputs->shape).total;
    if (total > 1) output->shape = FV_SHAPE(total * in[0], in[1], s->size[0], s->size[1]);
    return FV_OK;
}

/* Copies a tile out of the images, or in `accumulate` adds it to them. */
static fv_status move_tile(const fv_call *call, fv_tensor *images, fv_tensor *tiles,
                           int64_t number) {
    grid g = grid_of(call, 0);
    int64_t items = images->shape.dims[0], place[] = {number / g.counts[1], number % g.counts[1]};
    FV_SCOPED fv_tensor *tile = fv_view_of_range(tiles, (fv_range){0, number * items, items, 1});
    FV_SCOPED fv_tensor *area = fv_ref(images);
    for (int i = 0, axis = 2; i < 2; i++, axis++) {
        int64_t start = place[i] * g.stride[i];
        int64_t length = FV_MIN(tiles->shape.dims[axis], images->shape.dims[axis] - start);
        if (length <= 0) return FV_OK;
        fv_replace(&tile, fv_view_of_range(tile, (fv_range){axis, 0, length, 1}));
        fv_replace(&area, fv_view_of_range(area, (fv_range){axis, start, length, 1}));
    }
    FV_NEED(tile && area);
    if (!call->backward) return fv_copy(call->ctx, tile, area);
    return FV_MAP(call->ctx, area, "area + tile", {"area", .tensor = area},
                  {"tile", .tensor = tile});
}

static fv_status split(fv_call *call) {
    int64_t total = grid_of(call, 0).total;
    if (total == 1) return fv_call_pass_on(call);
    fv_tensor *from = call->backward ? fv_call_gradient(call) : fv_call_input(call, 0);
    fv_tensor *to = fv_call_destination(call, fv_channels_last(4));
    FV_NEED(from && to);
    FV_TRY(fv_fill(call->ctx, to, 0));
    for (int64_t i = 0; fv_count(to) > 0 && i < total; i++)
        FV_TRY(move_tile(call, call->backward ? to : from, call->backward ? from : to, i));
    return FV_OK;
}

static fv_status join_shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count;
    FV_TRY(fv_check_images(&inputs[1]));
    grid g = grid_over(values, &inputs[1].shape);
    if (g.total == 1) return FV_OK;
    FV_TRY(fv_check_images(inputs));
    const int64_t *tiles = inputs->shape.dims, items = inputs[1].shape.dims[0];
    if (tiles[0] != g.total * items)
        return fv_fail(FV_ERROR_SHAPE, "expected the %lld tiles of shape %s, got shape %s",
                       (long long)g.total * items, FV_SHOW(inputs[1].shape),
                       FV_SHOW(inputs->shape));
    output->shape = FV_SHAPE(items, tiles[1], g.counts[0] * tiles[2], g.counts[1] * tiles[3]);
    return FV_OK;
}

static fv_status join(fv_call *call) {
    if (call->backward && !fv_call_wants_input(call, 0)) return FV_OK;
    grid g = grid_of(call, 1);
    if (g.total == 1) return fv_call_pass_on(call);
    fv_tensor *from = call->backward ? fv_call_gradient(call) : fv_call_input(call, 0);
    fv_tensor *to = fv_call_destination(call, fv_channels_last(4));
    FV_NEED(from && to);
    fv_tensor *tiles = call->backward ? to : from, *images = call->backward ? from : to;
    int64_t n = images->shape.dims[0], c = tiles->shape.dims[1], h = tiles->shape.dims[2],
            w = tiles->shape.dims[3];
    FV_SCOPED fv_tensor *listed = fv_view_as(tiles, FV_SHAPE(g.counts[0], g.counts[1], n, c, h, w));
    FV_SCOPED fv_tensor *cut = fv_view_as(images, FV_SHAPE(n, c, g.counts[0], h, g.counts[1], w));
    FV_SCOPED fv_tensor *placed = fv_view_permuted(cut, (fv_layout){{2, 4, 0, 1, 3, 5}});
    return fv_copy(call->ctx, call->backward ? listed : placed, call->backward ? placed : listed);
}

static const fv_option option_table[] = {
    FV_OPTION(settings, size, INT_PAIR, NULL, FV_POSITIVE,
              "height and width of the tiles, as they are cut"),
    FV_OPTION(settings, stride, INT_PAIR, "null", FV_POSITIVE,
              "step between them; null is their size"),
    {0}};

#define TILES_CLASS(name, function)                                                                \
    .size = sizeof(fv_layer_class), .type = (name), .options = option_table,                       \
    .settings_size = sizeof(settings), .flags = FV_OF_PRIMITIVES, .shape = function##_shape,       \
    .eval = (function), .accumulate = (function), .mixes_batch = fv_always_mixes_batch,            \
    .flops = fv_no_flops

const fv_layer_class fv_split_tiles_class = {
    TILES_CLASS("split_tiles", split),
    .summary = "Cuts [N, C, H, W] into T tiles, row by row, as [T N, C, height, width]. Past the "
               "edge they hold zeros. Images that fit in one tile pass as they are.",
    .examples = FV_EXAMPLES({"size=[2, 3], stride=2", "2,2,5,4"}, {"size=4", "2,2,3,4"}),
};

const fv_layer_class fv_join_tiles_class = {
    TILES_CLASS("join_tiles", join),
    .summary = "Puts the results of tiles side by side, whatever size they now have. Its second "
               "input is what `split_tiles` cut, and only gives a shape.",
    .min_inputs = 2,
    .max_inputs = 2,
    .examples =
        FV_EXAMPLES({"size=[2, 3], stride=2", "12,3,1,2 2,2,5,4"}, {"size=4", "2,5 2,2,3,4"}),
};

fv_layer *fv_split_tiles(int64_t size, const char *options) {
    return fv_layer_with_size(&fv_split_tiles_class, options, "size", size);
}

fv_layer *fv_join_tiles(int64_t size, const char *options) {
    return fv_layer_with_size(&fv_join_tiles_class, options, "size", size);
}
