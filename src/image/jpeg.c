/* JPEG, through libjpeg-turbo. Left to itself, that library prints its complaints and exits. */
#include "image/raster.h"

#ifdef FOVEA_JPEG

#include "io/limits.h"

#include <setjmp.h>
#include <stdio.h> /* which jpeglib.h expects */
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

/* Real files have about ten. Each costs a pass over the image, and takes only a few bytes. */
enum { MOST_SCANS = 500 };

typedef struct decoder {
    struct jpeg_decompress_struct jpeg; /* first, so that a callback can find the rest */
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
} decoder;

static void on_error(j_common_ptr jpeg) {
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    fv_fail(jpeg->err->msg_code == JERR_OUT_OF_MEMORY ? FV_ERROR_MEMORY : FV_ERROR_FORMAT,
            "cannot decode the JPEG: %s", message);
    longjmp(((decoder *)jpeg)->escape, 1);
}

/* After most warnings the library would go on with invented pixels. */
static void on_message(j_common_ptr jpeg, int level) {
    int code = jpeg->err->msg_code;
    bool is_harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                       code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
    if (level < 0 && !is_harmless) on_error(jpeg);
}

static void on_progress(j_common_ptr jpeg) {
    decoder *d = (decoder *)jpeg;
    if (d->jpeg.input_scan_number <= MOST_SCANS) return;
    fv_fail(FV_ERROR_FORMAT, "cannot decode the JPEG: it has more than %d scans", MOST_SCANS);
    longjmp(d->escape, 1);
}

/* By Adobe's convention the inks are stored inverted. */
static void inks_to_rgb(fv_raster *raster) {
    uint8_t *samples = raster->samples;
    for (int64_t i = 0; i < raster->size.height * raster->size.width; i++)
        for (int c = 0; c < 3; c++)
            samples[3 * i + c] = (uint8_t)((samples[4 * i + c] * samples[4 * i + 3] + 127) / 255);
    raster->channels = 3;
}

/* In coded data, no other 0xff is followed by this code. */
static bool has_end_marker(const JOCTET *at, size_t size) {
    for (const JOCTET *end = at + size; (at = memchr(at, 0xff, (size_t)(end - at))) && ++at < end;)
        if (*at == JPEG_EOI) return true;
    return false;
}

/* Decoding a large photograph twice would be slow. But each block takes at least a bit, unless it
 * is coded arithmetically, and a file that is cut short lacks its end. */
static fv_status check_is_whole(j_decompress_ptr jpeg) {
    uint64_t blocks = 0;
    for (int c = 0; c < jpeg->num_components; c++)
        blocks +=
            (uint64_t)jpeg->comp_info[c].width_in_blocks * jpeg->comp_info[c].height_in_blocks;
    size_t left = jpeg->src->bytes_in_buffer;
    uint64_t most_memory = blocks * (sizeof(JBLOCK) + 2 * (size_t)DCTSIZE2); /* with the pixels */
    if (most_memory <= FV_TAKEN_ON_TRUST || ((jpeg->arith_code || blocks / 8 <= left) &&
                                             has_end_marker(jpeg->src->next_input_byte, left)))
        return FV_OK;
    return fv_fail(FV_ERROR_FORMAT,
                   "cannot decode the JPEG: it is truncated, for a size of [%u, %u]",
                   jpeg->image_height, jpeg->image_width);
}

static fv_status read_pixels(j_decompress_ptr jpeg, int64_t max_pixels, fv_raster *raster) {
    jpeg_read_header(jpeg, TRUE);
    raster->size = (fv_extent){jpeg->image_height, jpeg->image_width};
    FV_TRY(fv_check_extent(raster->size, max_pixels));
    if (jpeg->out_color_space == JCS_UNKNOWN)
        return fv_fail(FV_ERROR_FORMAT, "cannot decode the JPEG: it has %d components",
                       jpeg->num_components);
    FV_TRY(check_is_whole(jpeg));
    jpeg_start_decompress(jpeg);
    raster->channels = jpeg->output_components;
    FV_TRY(fv_raster_allocate(raster));
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = (JSAMPROW)raster->samples +
                       jpeg->output_scanline * raster->size.width * raster->channels;
        jpeg_read_scanlines(jpeg, &row, 1);
    }
    if (jpeg->out_color_space == JCS_CMYK) inks_to_rgb(raster);
    return FV_OK;
}

/* All that must outlive the jump belongs to the caller. */
static fv_status decode(decoder *d, const void *bytes, size_t size, int64_t max_pixels,
                        fv_raster *raster) {
    if (setjmp(d->escape)) return fv_failure();
    jpeg_create_decompress(&d->jpeg);
    d->jpeg.progress = &d->progress;
    jpeg_mem_src(&d->jpeg, bytes, size);
    return read_pixels(&d->jpeg, max_pixels, raster);
}

fv_status fv_decode_jpeg(const void *bytes, size_t size, int64_t max_pixels, fv_raster *raster) {
    decoder d = {.progress.progress_monitor = on_progress};
    d.jpeg.err = jpeg_std_error(&d.errors);
    d.errors.error_exit = on_error;
    d.errors.emit_message = on_message;
    fv_status status = decode(&d, bytes, size, max_pixels, raster);
    jpeg_destroy_decompress(&d.jpeg);
    return status;
}

#else

fv_status fv_decode_jpeg(const void *bytes, size_t size, int64_t max_pixels, fv_raster *raster) {
    (void)bytes, (void)size, (void)max_pixels, (void)raster;
    return fv_fail(FV_ERROR_UNSUPPORTED,
                   "this build cannot read JPEG: install libjpeg-turbo (the "
                   "package libjpeg-dev) and build Fovea again with FOVEA_IMAGES on");
}

#endif
