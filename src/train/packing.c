#include "train/packing.h"

#include "core/ops.h"

enum { ALIGNMENT = 16 }; /* elements; products are faster on aligned rows */

static int64_t size_of(const fv_parameter *parameter, fv_parameter_test is_chosen) {
    return is_chosen(parameter) ? fv_shape_count(parameter->shape) : 0;
}

fv_status fv_packing_make(fv_packing *packing, fv_context *ctx, fv_dict *parameters,
                          fv_parameter_test is_chosen) {
    int64_t count = fv_dict_count(parameters), length = 0;
    fv_dtype dtype = FV_F32;
    for (int64_t i = 0; i < count; i++) {
        const fv_parameter *parameter = fv_dict_at(parameters, i);
        length += size_of(parameter, is_chosen);
        if (is_chosen(parameter) && parameter->dtype == FV_F64) dtype = FV_F64;
    }
    if (length == 0) return FV_OK;
    length = fv_round_up(length, ALIGNMENT * fv_block_count(length));
    FV_NEED(packing->parts = fv_alloc_zeros((size_t)count, sizeof *packing->parts));
    packing->parameters = fv_ref(parameters);
    packing->count = count;
    FV_NEED(packing->vector = fv_filled(ctx, dtype, FV_SHAPE(length), 0));
    for (int64_t i = 0, start = 0; i < count; i++) {
        fv_parameter *parameter = fv_dict_at(parameters, i);
        int64_t size = size_of(parameter, is_chosen);
        if (size == 0) continue;
        FV_NEED(fv_parameter_value(parameter, ctx));
        FV_SCOPED fv_tensor *part = fv_tensor_part(packing->vector, 0, start, size);
        FV_NEED(packing->parts[i] = fv_tensor_reshaped(part, parameter->shape));
        start += size;
    }
    return FV_OK;
}

void fv_packing_free(fv_packing *packing) {
    fv_unref_all(packing->parts, packing->count);
    fv_free(packing->parts);
    fv_unref(packing->vector);
    fv_unref(packing->parameters);
}

static fv_status copy_parts(const fv_packing *packing, fv_context *ctx, bool to_vector) {
    for (int64_t i = 0; i < packing->count; i++) {
        fv_tensor *part = packing->parts[i];
        fv_tensor *value = fv_parameter_tensor(fv_dict_at(packing->parameters, i));
        if (part) FV_TRY(to_vector ? fv_copy(ctx, part, value) : fv_copy(ctx, value, part));
    }
    return FV_OK;
}

fv_status fv_pack(const fv_packing *packing, fv_context *ctx) {
    return copy_parts(packing, ctx, true);
}

fv_status fv_unpack(const fv_packing *packing, fv_context *ctx) {
    return copy_parts(packing, ctx, false);
}
