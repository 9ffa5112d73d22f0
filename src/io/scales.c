#include "io/scales.h"

#include "core/transfer.h"

#include <float.h>
#include <math.h>

fv_scale fv_spread_scale(fv_spread spread) {
    return (fv_scale){spread.mean, spread.squares > 0 ? sqrt(spread.squares / spread.count) : 1};
}

fv_status fv_scale_read(fv_scale *scale, const cJSON *object) {
    const cJSON *mean = fv_json_get(object, "mean"), *std = fv_json_get(object, "std");
    *scale = (fv_scale){0, 1};
    bool are_numbers =
        (!mean || fv_json_number(mean, &scale->mean)) && (!std || fv_json_number(std, &scale->std));
    if (are_numbers && isfinite(scale->mean) && isfinite(scale->std) && scale->std > 0)
        return FV_OK;
    return fv_fail(FV_ERROR_FORMAT, "in the meta, a mean must be a number and a std above 0");
}

void fv_scale_print(fv_buffer *out, fv_scale scale) {
    fv_buffer_print(out, "\"mean\": %s, \"std\": %s", fv_number_text(scale.mean).text,
                    fv_number_text(scale.std).text);
}

fv_tensor *fv_finite_floats(fv_tensor *items) {
    bool is_wide = items && fv_dtype_size(items->dtype) == 8;
    FV_SCOPED fv_tensor *floats = fv_converted(NULL, items, is_wide ? FV_F64 : FV_F32);
    if (!floats) return NULL;
    const void *values = fv_address(floats);
    for (int64_t i = 0, count = fv_count(floats); i < count; i++)
        if (!(fabs(fv_float_at(floats, values, i)) <= FLT_MAX))
            return FV_FAIL_NULL(FV_ERROR_VALUE, "item %lld, counting from 0, holds %s",
                                (long long)(i / (count / floats->shape.dims[0])),
                                fv_number_text(fv_float_at(floats, values, i)).text);
    return fv_steal(&floats);
}

void fv_scales_free(fv_scales *scales) {
    fv_free(scales->each);
}

static fv_status make_room(fv_scales *scales, int64_t count) {
    FV_NEED(scales->each = fv_alloc_zeros((size_t)count, sizeof *scales->each));
    scales->count = count;
    return FV_OK;
}

static int64_t scale_count(const fv_shape *shape) {
    return shape->rank == 2 || shape->rank == 4 ? shape->dims[1] : 1;
}

/* How many neighbouring elements share a scale. */
static int64_t run_length(const fv_tensor *values) {
    return fv_count(values) / values->shape.dims[0] / scale_count(&values->shape);
}

fv_status fv_scales_learn(fv_scales *scales, const fv_tensor *values) {
    FV_TRY(make_room(scales, scale_count(&values->shape)));
    FV_SCOPED_MEMORY fv_spread *spreads = fv_alloc_zeros((size_t)scales->count, sizeof *spreads);
    FV_NEED(spreads);
    const void *address = fv_address(values);
    for (int64_t i = 0, count = fv_count(values), run = run_length(values); i < count; i++)
        fv_spread_add(&spreads[i / run % scales->count], fv_float_at(values, address, i));
    for (int64_t i = 0; i < scales->count; i++) scales->each[i] = fv_spread_scale(spreads[i]);
    return FV_OK;
}

fv_status fv_scales_apply(const fv_scales *scales, fv_tensor *values) {
    if (scales->count == 0) return FV_OK;
    if (scales->count != scale_count(&values->shape))
        return fv_fail(FV_ERROR_SHAPE,
                       "the model was trained on %lld columns or channels, but the shape is %s",
                       (long long)scales->count, FV_SHOW(values->shape));
    void *address = fv_address(values);
    for (int64_t i = 0, count = fv_count(values), run = run_length(values); i < count; i++) {
        fv_scale scale = scales->each[i / run % scales->count];
        double value = (fv_float_at(values, address, i) - scale.mean) / scale.std;
        if (values->dtype == FV_F64)
            ((double *)address)[i] = value;
        else
            ((float *)address)[i] = (float)value;
    }
    return FV_OK;
}

fv_status fv_scales_read(fv_scales *scales, const cJSON *member) {
    if (!member || !member->child) return FV_OK;
    bool is_list = cJSON_IsArray(member);
    FV_TRY(make_room(scales, is_list ? cJSON_GetArraySize(member) : 1));
    const cJSON *entry = is_list ? member->child : member;
    for (int64_t i = 0; i < scales->count; i++, entry = entry->next)
        FV_TRY(fv_scale_read(&scales->each[i], entry));
    return FV_OK;
}

void fv_scales_print(fv_buffer *out, const fv_scales *scales) {
    fv_buffer_print(out, "[");
    for (int64_t i = 0; i < scales->count; i++) {
        fv_buffer_print(out, "%s{", i ? ", " : "");
        fv_scale_print(out, scales->each[i]);
        fv_buffer_print(out, "}");
    }
    fv_buffer_print(out, "]");
}
