/* Normalisation: measuring it, applying it, and keeping it in a meta. */
#ifndef FV_IO_SCALES_H
#define FV_IO_SCALES_H

#include "core/json.h"
#include "core/tensor.h"

/* A value x becomes (x - mean) / std. */
typedef struct fv_scale {
    double mean, std;
} fv_scale;

/* Welford's running sums. All zeros is an empty one. */
typedef struct fv_spread {
    double count, mean, squares;
} fv_spread;

static inline void fv_spread_add(fv_spread *spread, double value) {
    double step = value - spread->mean;
    spread->mean += step / ++spread->count;
    spread->squares += step * (value - spread->mean);
}

/* Values that are all the same get a `std` of 1. */
fv_scale fv_spread_scale(fv_spread spread);

/* From and to an object's members `mean` and `std`, which are 0 and 1 if absent. */
fv_status fv_scale_read(fv_scale *scale, const cJSON *object);
void fv_scale_print(fv_buffer *out, fv_scale scale);

/* One for each column of a matrix or channel of images, or one for a tensor of another rank. All
 * zeros is an empty list, which changes nothing. */
typedef struct fv_scales {
    fv_scale *each;
    int64_t count;
} fv_scales;

void fv_scales_free(fv_scales *scales);

/* Returns a host tensor's values as f32, or as f64 if they have 8 bytes. Fails, naming the item,
 * for one that is not finite as f32. */
fv_tensor *fv_finite_floats(fv_tensor *items);

/* These take such a tensor, which is row-major and not empty. */
fv_status fv_scales_learn(fv_scales *scales, const fv_tensor *values);
fv_status fv_scales_apply(const fv_scales *scales, fv_tensor *values);

/* From a list of objects, one object, or NULL; and to a list. */
fv_status fv_scales_read(fv_scales *scales, const cJSON *member);
void fv_scales_print(fv_buffer *out, const fv_scales *scales);

/* An element of such a tensor, whose address is `values`. */
static inline double fv_float_at(const fv_tensor *tensor, const void *values, int64_t index) {
    return tensor->dtype == FV_F64 ? ((const double *)values)[index]
                                   : ((const float *)values)[index];
}

#endif
