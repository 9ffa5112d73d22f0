/* The classes for images whose entries take some working out. */
#include "io/mindseye/classes.h"

static void print_pair(fv_buffer *out, const char *option, const int64_t *pair) {
    fv_buffer_print(out, ", %s=%s", option, fv_list_text(pair, 2).text);
}

/* The shape is [filters, height, width]. */
static fv_status read_filter(const cJSON *layer, fv_shape *filter) {
    if (fv_mindseye_tensor_shape(fv_json_get(layer, "filter"), filter) != FV_OK)
        return fv_fail_within("filter");
    return filter->rank == 3 ? FV_OK
                             : fv_fail(FV_ERROR_FORMAT, "filter must have three dimensions, got %d",
                                       filter->rank);
}

static void print_crop(fv_buffer *out, const int64_t *margins) {
    if (margins[0] == 0 && margins[1] == 0) return;
    fv_buffer_print(
        out, "{type=pad, pad=%s}, ",
        fv_list_text(FV_LIST(int64_t, -margins[1], -margins[1], -margins[0], -margins[0])).text);
}

/* It pads by `border`, convolves with the usual padding, and crops by `border`; at stride 1 those
 * cancel. Its own padding comes on top, and a negative one crops both before and after. */
fv_status fv_mindseye_convolution(fv_buffer *out, const cJSON *layer, int inputs) {
    (void)inputs;
    fv_shape filter;
    int64_t in, bands, stride[2], extra[2] = {0}, padding[2], before[2], after[2];
    FV_TRY(read_filter(layer, &filter));
    FV_TRY(fv_mindseye_integer(layer, "inputBands", &in));
    FV_TRY(fv_mindseye_integer(layer, "outputBands", &bands));
    FV_TRY(fv_mindseye_pair(layer, "stride", stride));
    if (cJSON_IsNumber(fv_json_get(layer, "paddingX")) ||
        cJSON_IsNumber(fv_json_get(layer, "paddingY")))
        FV_TRY(fv_mindseye_pair(layer, "padding", extra));
    for (int i = 0; i < 2; i++) {
        int64_t size = filter.dims[1 + i], border = stride[i] == 1 ? 0 : (size - 1) / 2;
        padding[i] = size / 2 + border + FV_MAX(extra[i], 0);
        before[i] = FV_MAX(-extra[i], 0);
        after[i] = border + before[i];
    }
    print_crop(out, before);
    fv_buffer_print(out, "{type=conv2d, in_channels=%lld, out_channels=%lld, bias=false",
                    (long long)in, (long long)bands);
    print_pair(out, "kernel_size", filter.dims + 1);
    print_pair(out, "stride", stride);
    print_pair(out, "padding", padding);
    fv_buffer_print(out, "}, ");
    print_crop(out, after);
    return FV_OK;
}

static void print_bank(fv_buffer *out, const fv_shape *filter, const char *order,
                       const int64_t *stride, const int64_t *padding) {
    fv_buffer_print(out, "{type=filter_bank, filters=%lld, order=%s", (long long)filter->dims[0],
                    order);
    print_pair(out, "kernel_size", filter->dims + 1);
    print_pair(out, "stride", stride);
    print_pair(out, "padding", padding);
    fv_buffer_print(out, "}");
}

fv_status fv_mindseye_simple_convolution(fv_buffer *out, const cJSON *layer, int inputs) {
    (void)inputs;
    fv_shape filter;
    int64_t stride[2], padding[2];
    FV_TRY(read_filter(layer, &filter));
    FV_TRY(fv_mindseye_pair(layer, "stride", stride));
    FV_TRY(fv_mindseye_pair(layer, "padding", padding));
    print_bank(out, &filter, "by_output", stride, padding);
    return FV_OK;
}

/* The image keeps its size, but each axis is centred by the other's kernel size. */
fv_status fv_mindseye_aparapi_convolution(fv_buffer *out, const cJSON *layer, int inputs) {
    (void)inputs;
    if (cJSON_IsNumber(fv_json_get(layer, "paddingX")) ||
        cJSON_IsNumber(fv_json_get(layer, "paddingY")))
        return fv_fail(FV_ERROR_FORMAT, "Fovea cannot read its paddingX and paddingY");
    fv_shape filter;
    FV_TRY(read_filter(layer, &filter));
    int64_t height = filter.dims[1], width = filter.dims[2], right = (height - 1) / 2,
            below = (width - 1) / 2;
    int64_t padding = height == width && width % 2 ? right : 0;
    if (height != 2 * padding + 1 || width != height)
        fv_buffer_print(
            out, "{type=pad, pad=%s}, ",
            fv_list_text(FV_LIST(int64_t, width - 1 - right, right, height - 1 - below, below))
                .text);
    print_bank(out, &filter, "by_input", (int64_t[]){1, 1}, (int64_t[]){padding, padding});
    return FV_OK;
}

/* The last window is moved back to fit, so it is the last of those at stride 1. */
static void print_maxima(fv_buffer *out, long long height, long long width) {
    fv_buffer_print(out,
                    "{type=max_pool2d, kernel_size=[%lld, %lld], stride=1}, "
                    "{type=pad, pad=[0, %lld, 0, %lld], mode=replicate}, "
                    "{type=slice, dim=2, step=%lld}, {type=slice, dim=3, step=%lld}, ",
                    height, width, width - 1, height - 1, height, width);
}

static void print_averages(fv_buffer *out, long long height, long long width) {
    fv_buffer_print(out, "{type=avg_pool2d, kernel_size=[%lld, %lld]}, ", height, width);
}

/* A window may span bands too. */
static fv_status print_pooling(fv_buffer *out, const cJSON *layer,
                               void (*print)(fv_buffer *, long long, long long)) {
    static const char swap_bands_and_rows[] = "{type=permute, dims=[0, 2, 1, 3]}, ";
    fv_shape window;
    if (fv_mindseye_dimensions(fv_json_get(layer, "heapCopy"), &window) != FV_OK)
        return fv_fail_within("heapCopy");
    if (window.rank != 3)
        return fv_fail(FV_ERROR_FORMAT, "heapCopy must have three sizes, got %d", window.rank);
    print(out, window.dims[1], window.dims[2]);
    if (window.dims[0] == 1) return FV_OK;
    fv_buffer_print(out, "%s", swap_bands_and_rows);
    print(out, window.dims[0], 1);
    fv_buffer_print(out, "%s", swap_bands_and_rows);
    return FV_OK;
}

fv_status fv_mindseye_max_pooling(fv_buffer *out, const cJSON *layer, int inputs) {
    (void)inputs;
    return print_pooling(out, layer, print_maxima);
}

fv_status fv_mindseye_average_pooling(fv_buffer *out, const cJSON *layer, int inputs) {
    (void)inputs;
    return print_pooling(out, layer, print_averages);
}

/* A negative size rounds down. */
fv_status fv_mindseye_modulus_padding(fv_buffer *out, const cJSON *layer, int inputs) {
    (void)inputs;
    int64_t size[2], offset[2];
    FV_TRY(fv_mindseye_pair(layer, "size", size));
    FV_TRY(fv_mindseye_pair(layer, "offset", offset));
    for (int sign = 1; sign >= -1; sign -= 2) {
        int64_t own[] = {FV_MAX(sign * size[0], 0), FV_MAX(sign * size[1], 0)};
        if (own[0] == 0 && own[1] == 0) continue;
        fv_buffer_print(out, "{type=crop_or_pad, mode=%s_multiple", sign > 0 ? "next" : "previous");
        print_pair(out, "size", own);
        print_pair(out, "offset", offset);
        fv_buffer_print(out, "}, ");
    }
    return FV_OK;
}

static void print_concat(fv_buffer *out, int dim, const char *stem, int64_t first, int64_t count) {
    fv_buffer_print(out, "type=concat, dim=%d, from=[", dim);
    for (int64_t i = first; i < first + count; i++)
        fv_buffer_print(out, "%s%lld, ", stem, (long long)i);
    fv_buffer_print(out, "]}, ");
}

fv_status fv_mindseye_band_select(fv_buffer *out, const cJSON *layer, int inputs) {
    (void)inputs;
    const cJSON *bands = fv_json_get(layer, "bands");
    if (!cJSON_IsArray(bands) || !bands->child)
        return fv_fail(FV_ERROR_FORMAT, "bands must be a list, got %s",
                       fv_json_describe(bands).text);
    int count = 0;
    for (const cJSON *item = bands->child; item; item = item->next) {
        int64_t band;
        if (!fv_json_integer(item, &band) || band < 0)
            return fv_fail(FV_ERROR_FORMAT, "expected a band, got %s", fv_json_describe(item).text);
        fv_buffer_print(out, "{name=band%d, type=slice, dim=1, start=%lld, stop=%lld, from=x0}, ",
                        count++, (long long)band, (long long)band + 1);
    }
    fv_buffer_print(out, "{");
    print_concat(out, 1, "band", 0, count);
    return FV_OK;
}

/* A negative position shifts the image, and brings in zeros. */
fv_status fv_mindseye_tile_select(fv_buffer *out, const cJSON *layer, int inputs) {
    (void)inputs;
    if (cJSON_IsTrue(fv_json_get(layer, "toroidal")))
        return fv_fail(FV_ERROR_FORMAT, "Fovea has no toroidal tiles");
    int64_t size[2], start[2];
    FV_TRY(fv_mindseye_pair(layer, "size", size));
    FV_TRY(fv_mindseye_pair(layer, "position", start));
    int64_t down = FV_MAX(-start[0], 0), right = FV_MAX(-start[1], 0);
    if (down || right)
        fv_buffer_print(out, "{type=pad, pad=%s}, ",
                        fv_list_text(FV_LIST(int64_t, right, -right, down, -down)).text);
    for (int i = 0; i < 2; i++)
        fv_buffer_print(out, "{type=slice, dim=%d, start=%lld, stop=%lld}, ", 2 + i,
                        (long long)FV_MAX(start[i], 0), (long long)FV_MAX(start[i] + size[i], 0));
    return FV_OK;
}

fv_status fv_mindseye_tile_assembly(fv_buffer *out, const cJSON *layer, int inputs) {
    int64_t rows, columns;
    FV_TRY(fv_mindseye_integer(layer, "rows", &rows));
    FV_TRY(fv_mindseye_integer(layer, "columns", &columns));
    if (rows < 1 || rows * columns != inputs)
        return fv_fail(FV_ERROR_FORMAT,
                       "%lld rows of %lld tiles need a network that gives it as many inputs",
                       (long long)rows, (long long)columns);
    for (int64_t row = 0; row < rows; row++) {
        fv_buffer_print(out, "{name=row%lld, ", (long long)row);
        print_concat(out, 3, "x", row * columns, columns);
    }
    fv_buffer_print(out, "{");
    print_concat(out, 2, "row", 0, rows);
    return FV_OK;
}
