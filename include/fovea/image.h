/* JPEG, PNG, PGM and PPM images, as tensors and as data sets; docs/images.md has the details.
 * Options, in the order they apply:
 *
 *   max_pixels     the largest image to accept (2^27)
 *   channels       3 for RGB, or 1 for grey (3)
 *   upright        whether to turn a photograph as its EXIF orientation says (true)
 *   resize         the length of the shorter side, or [height, width] (none)
 *   filter         bilinear or bicubic, both antialiased (bilinear)
 *   crop           the size of the middle part to keep: one number, or [height, width] (none)
 *   mean, std      one number, or one for each channel: x, from 0 to 1, becomes (x - mean) / std
 *
 * In their place, fv_layer_meta's text prepares images as that model expects.
 *
 * A damaged image is FV_ERROR_FORMAT. A build that lacks a format's library fails with
 * FV_ERROR_UNSUPPORTED, and names the package that brings it. */
#ifndef FOVEA_IMAGE_H
#define FOVEA_IMAGE_H

#include <fovea/data.h>

FV_BEGIN_C

/* Return a new row-major host tensor of f32, [1, C, H, W]. The format is told by content. */
FV_API fv_tensor *fv_image_load(const char *path, const char *options);
FV_API fv_tensor *fv_image_load_memory(const void *bytes, size_t size, const char *options);

/* Writes floats from 0 to 1, [C, H, W] or [1, C, H, W], with 8 bits each; other values are clamped.
 * The path ends in .pgm for one channel, or in .ppm for three. */
FV_API fv_status fv_image_save(fv_tensor *image, const char *path);

/* Returns a new data set of images and i64 labels, from a folder that has a folder for each class.
 * Classes are numbered in the order of their names. Images are decoded whenever they are read, and
 * must all come out in one size. They are prepared as a model's `meta` says, which may be NULL, but
 * for the options that are given; its classes play no part. A picture of a format that is not read,
 * such as .webp, is FV_ERROR_FORMAT, unless the option `skip_other_formats` is true. */
FV_API fv_data *fv_data_from_images(const char *folder, const char *meta, const char *options);

/* Returns a new text: the name of a class. `names` is a JSON object with `classes`, `label_names`
 * or `id2label`, such as a model's meta or a hub's config.json, or else has one name on each line.
 * Fails if it has none for this label. */
FV_API fv_buffer *fv_class_name(const char *names, int64_t label);

FV_END_C

#endif
