/* Writing an image, as an 8-bit PGM or PPM file. */
#include "core/floats.h"
#include "core/ops.h"
#include "io/stream.h"

#include <fovea/image.h>

/* The samples are [1, C, H, W], channels-last. */
static fv_status write_netpbm(fv_writer *writer, const void *subject) {
    const fv_tensor *samples = subject;
    const int64_t *dims = samples->shape.dims;
    char header[64];
    int length = snprintf(header, sizeof header, "P%d\n%lld %lld\n255\n", dims[1] == 1 ? 5 : 6,
                          (long long)dims[3], (long long)dims[2]);
    FV_TRY(fv_writer_put(writer, header, (size_t)length));
    return fv_writer_put(writer, fv_address(samples), fv_byte_count(samples));
}

static fv_tensor *samples_of(fv_tensor *image, int channels) {
    const fv_shape *shape = &image->shape;
    fv_shape wanted = FV_SHAPE(1, channels, 1, 1);
    if (shape->rank >= 2)
        memcpy(wanted.dims + 2, shape->dims + shape->rank - 2, 2 * sizeof *wanted.dims);
    bool fits = shape->rank >= 2 && fv_count(image) > 0 &&
                fv_count(image) == fv_shape_count(wanted) &&
                (channels == 1 || shape->dims[shape->rank - 3] == channels);
    if (!fits || !fv_dtype_is_float(image->dtype))
        return FV_FAIL_NULL(FV_ERROR_SHAPE,
                            "expected floats [%d, H, W] or [1, %d, H, W], got %s of shape %s",
                            channels, channels, fv_dtype_name(image->dtype), FV_SHOW(*shape));
    FV_SCOPED fv_context *host = fv_context_for_copy(fv_host_device());
    FV_SCOPED fv_tensor *values = host ? fv_converted(host, image, FV_F32) : NULL;
    fv_replace(&values, fv_reshaped(host, values, wanted));
    FV_SCOPED fv_tensor *samples =
        values ? fv_tensor_empty_in(host, FV_U8, wanted, fv_channels_last(4)) : NULL;
    return samples && FV_MAP(host, samples, "255 * x + 0.5", {"x", .tensor = values}) == FV_OK
               ? fv_steal(&samples)
               : NULL;
}

fv_status fv_image_save(fv_tensor *image, const char *path) {
    FV_OWN_FLOATS();
    FV_NEED(FV_IS(image, TENSOR) && FV_GIVEN(path));
    bool is_grey = fv_ends_with(path, ".pgm");
    FV_SCOPED fv_tensor *samples =
        is_grey || fv_ends_with(path, ".ppm")
            ? samples_of(image, is_grey ? 1 : 3)
            : FV_FAIL_NULL(FV_ERROR_ARGUMENT,
                           "an image's name must end in .pgm for grey or .ppm for colour");
    return samples ? fv_write_file(path, write_netpbm, samples) : fv_fail_in_file(path);
}
