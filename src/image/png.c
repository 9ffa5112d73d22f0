/* PNG, through libpng. Left to itself, that library prints its complaints and aborts. */
#include "image/raster.h"

#ifdef FOVEA_PNG

#include "io/limits.h"

#include <png.h>
#include <string.h>

typedef struct decoder {
    png_structp png;
    png_infop info;
    const char *next;
    size_t left;
    bool lacks_memory;
    bool is_whole; /* an earlier pass has found all the rows */
} decoder;

static void on_error(png_structp png, png_const_charp message) {
    const decoder *d = png_get_error_ptr(png);
    fv_fail(d->lacks_memory ? FV_ERROR_MEMORY : FV_ERROR_FORMAT, "cannot decode the PNG: %s",
            message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message) {
    (void)png, (void)message;
}

static png_voidp allocate(png_structp png, png_alloc_size_t size) {
    void *memory = fv_alloc(size);
    if (!memory) ((decoder *)png_get_mem_ptr(png))->lacks_memory = true;
    return memory;
}

static void release(png_structp png, png_voidp memory) {
    (void)png;
    fv_free(memory);
}

static void read_bytes(png_structp png, png_bytep bytes, size_t count) {
    decoder *d = png_get_io_ptr(png);
    if (count > d->left) png_error(png, "it is truncated");
    memcpy(bytes, d->next, count);
    d->next += count;
    d->left -= count;
}

static bool is_little_endian(void) {
    return *(const uint8_t *)&(const uint16_t){1};
}

/* A large image gets no samples until it is known to be whole: its rows are only read through. */
static fv_status read_pixels(const decoder *d, int64_t max_pixels, fv_raster *raster) {
    png_structp png = d->png;
    png_infop info = d->info;
    /* Texts and profiles are of no use here, and may be large once inflated. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(png, info);
    raster->size = (fv_extent){png_get_image_height(png, info), png_get_image_width(png, info)};
    FV_TRY(fv_check_extent(raster->size, max_pixels));

    png_set_expand(png);
    png_set_strip_alpha(png);
    if (is_little_endian()) png_set_swap(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    raster->channels = png_get_channels(png, info);
    raster->is_deep = png_get_bit_depth(png, info) == 16;
    size_t row_size = png_get_rowbytes(png, info);
    bool keeps = d->is_whole || row_size * (uint64_t)raster->size.height <= FV_TAKEN_ON_TRUST;
    if (keeps) FV_TRY(fv_raster_allocate(raster));
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < (size_t)raster->size.height; y++)
            png_read_row(png, keeps ? (png_bytep)raster->samples + y * row_size : NULL, NULL);
    return FV_OK;
}

/* All that must outlive the jump belongs to the caller. */
static fv_status decode(decoder *d, int64_t max_pixels, fv_raster *raster) {
    if (setjmp(png_jmpbuf(d->png))) return fv_failure();
    png_set_read_fn(d->png, d, read_bytes);
    return read_pixels(d, max_pixels, raster);
}

static fv_status run_decoder(decoder d, int64_t max_pixels, fv_raster *raster) {
    d.png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, &d, on_error, on_warning, &d, allocate,
                                     release);
    d.info = png_create_info_struct(d.png);
    fv_status status = d.info ? decode(&d, max_pixels, raster)
                              : fv_fail(d.lacks_memory ? FV_ERROR_MEMORY : FV_ERROR_UNSUPPORTED,
                                        "cannot start libpng " PNG_LIBPNG_VER_STRING);
    png_destroy_read_struct(&d.png, &d.info, NULL);
    return status;
}

fv_status fv_decode_png(const void *bytes, size_t size, int64_t max_pixels, fv_raster *raster) {
    decoder d = {.next = bytes, .left = size};
    FV_TRY(run_decoder(d, max_pixels, raster));
    d.is_whole = true;
    return raster->samples ? FV_OK : run_decoder(d, max_pixels, raster);
}

#else

fv_status fv_decode_png(const void *bytes, size_t size, int64_t max_pixels, fv_raster *raster) {
    (void)bytes, (void)size, (void)max_pixels, (void)raster;
    return fv_fail(FV_ERROR_UNSUPPORTED, "this build cannot read PNG: install libpng (the package "
                                         "libpng-dev) and build Fovea again with FOVEA_IMAGES on");
}

#endif
