/* From an image file to the values that a network reads. Any thread may call these. */
#ifndef FV_IMAGE_IMAGE_H
#define FV_IMAGE_IMAGE_H

#include "core/json.h"
#include "core/tensor.h"
#include "image/raster.h"

#include <fovea/image.h>

typedef struct fv_image_options {
    int64_t max_pixels, channels;
    bool skip_other_formats, upright;
    int filter;                 /* an fv_filter */
    int64_t resize[2], crop[2]; /* zeros for none */
    bool keeps_aspect;          /* `resize` was one number */
    double mean[3], std[3];
} fv_image_options;

static inline bool fv_starts_like_json(const char *text) {
    return text[strspn(text, " \t\r\n")] == '{';
}

/* From option text, or a model's meta. */
fv_status fv_image_options_parse(const char *text, fv_image_options *options);

/* The same, but it keeps those that the text does not give. `resize` and `crop` count as one. */
fv_status fv_image_options_amend(const char *text, fv_image_options *options);

/* Appends them as members of a meta object, for images that come out in this size. */
void fv_image_options_print(fv_buffer *out, const fv_image_options *options, fv_extent size);

/* Decodes, resizes and crops into an empty raster, which the caller frees, after a failure too.
 * Errors name the file. */
fv_status fv_image_read(const char *path, const fv_image_options *options, fv_raster *raster);

/* Returns a data set with no target: one image, or all in and below a folder. The options amend the
 * meta. */
fv_data *fv_image_inputs(const char *path, const char *meta, const char *options);

/* The member of a meta that names the classes, or NULL: a list, or an object by label. */
const cJSON *fv_class_names_in(const cJSON *meta);

/* Writes [C, H, W]. */
void fv_image_normalise(const fv_raster *raster, const fv_image_options *options, float *values);

#endif
