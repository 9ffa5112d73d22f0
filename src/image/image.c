#include "image/image.h"

#include "core/floats.h"
#include "io/foreign.h"

static fv_extent resized_extent(fv_extent size, const fv_image_options *options) {
    const int64_t *wanted = options->resize;
    if (!wanted[0]) return size;
    if (!options->keeps_aspect) return (fv_extent){wanted[0], wanted[1]};
    int64_t shorter = FV_MIN(size.height, size.width);
    return (fv_extent){size.height * wanted[0] / shorter, size.width * wanted[0] / shorter};
}

static fv_status resize_and_crop(fv_raster *raster, const fv_image_options *options) {
    if (!options->resize[0] && !options->crop[0]) return FV_OK;
    fv_extent resized = resized_extent(raster->size, options);
    fv_extent kept = options->crop[0] ? (fv_extent){options->crop[0], options->crop[1]} : resized;
    if (kept.height > resized.height || kept.width > resized.width)
        return fv_fail(FV_ERROR_SHAPE, "cannot crop [%lld, %lld] from a size of [%lld, %lld]",
                       (long long)kept.height, (long long)kept.width, (long long)resized.height,
                       (long long)resized.width);
    if (fv_check_extent(kept, options->max_pixels) != FV_OK) return fv_fail_within("resize");
    return fv_raster_resample(raster, resized, kept, options->filter);
}

static bool starts_with(const char *bytes, size_t size, const char *signature) {
    return size >= strlen(signature) && memcmp(bytes, signature, strlen(signature)) == 0;
}

static fv_status read_image(const fv_reader *reader, const fv_image_options *options,
                            fv_raster *raster) {
    char head[8];
    size_t head_size = (size_t)FV_MIN(reader->size, sizeof head);
    FV_TRY(fv_reader_get(reader, 0, head, head_size));
    bool is_jpeg = starts_with(head, head_size, "\xff\xd8\xff");
    bool is_png = starts_with(head, head_size, "\x89PNG\r\n\x1a\n");
    if (!is_jpeg && !is_png && !fv_is_netpbm(head, head_size))
        return fv_fail_foreign(reader, "a JPEG, PNG, PGM or PPM image");
    FV_SCOPED_MEMORY char *loaded = NULL;
    if (reader->file) FV_NEED(loaded = fv_reader_text(reader, 0, reader->size));
    const void *bytes = loaded ? loaded : reader->memory;
    size_t size = (size_t)reader->size;
    FV_TRY((is_jpeg  ? fv_decode_jpeg
            : is_png ? fv_decode_png
                     : fv_decode_netpbm)(bytes, size, options->max_pixels, raster));
    if (options->channels == 1) fv_raster_make_grey(raster);
    if (options->upright && (is_jpeg || is_png))
        FV_TRY(fv_raster_turn_upright(
            raster, (is_jpeg ? fv_jpeg_orientation : fv_png_orientation)(bytes, size)));
    return resize_and_crop(raster, options);
}

fv_status fv_image_read(const char *path, const fv_image_options *options, fv_raster *raster) {
    FV_SCOPED_READER fv_reader reader = {0};
    if (fv_reader_open(&reader, path) == FV_OK && read_image(&reader, options, raster) == FV_OK)
        return FV_OK;
    return fv_fail_in_file(path);
}

void fv_image_normalise(const fv_raster *raster, const fv_image_options *options, float *values) {
    int64_t pixels = raster->size.height * raster->size.width, stride = raster->channels;
    float white = (float)fv_raster_white(raster);
    for (int c = 0; c < options->channels; c++) {
        float mean = (float)options->mean[c], std = (float)options->std[c];
        int64_t first = stride == 1 ? 0 : c; /* grey serves every channel */
        for (int64_t i = 0; i < pixels; i++)
            *values++ = ((float)fv_raster_get(raster, first + i * stride) / white - mean) / std;
    }
}

static fv_tensor *tensor_of(const fv_raster *raster, const fv_image_options *options) {
    fv_tensor *image = fv_tensor_empty(
        NULL, FV_F32, FV_SHAPE(1, options->channels, raster->size.height, raster->size.width));
    if (image) fv_image_normalise(raster, options, fv_address(image));
    return image;
}

fv_tensor *fv_image_load(const char *path, const char *options) {
    FV_OWN_FLOATS();
    fv_image_options chosen;
    if (!FV_GIVEN(path) || fv_image_options_parse(options, &chosen) != FV_OK) return NULL;
    FV_SCOPED_RASTER fv_raster raster = {0};
    return fv_image_read(path, &chosen, &raster) == FV_OK ? tensor_of(&raster, &chosen) : NULL;
}

fv_tensor *fv_image_load_memory(const void *bytes, size_t size, const char *options) {
    FV_OWN_FLOATS();
    fv_image_options chosen;
    if (!FV_GIVEN(bytes) || fv_image_options_parse(options, &chosen) != FV_OK) return NULL;
    FV_SCOPED_RASTER fv_raster raster = {0};
    fv_reader reader;
    if (fv_reader_of_memory(&reader, bytes, size) != FV_OK) return NULL;
    return read_image(&reader, &chosen, &raster) == FV_OK ? tensor_of(&raster, &chosen) : NULL;
}
