#include "profile/rows.h"

#include <string.h>

fv_profile_row row_of(const fv_profile *profile, const char *path, const char *type,
                      fv_direction direction) {
    const fv_profile_row *row;
    for (int64_t i = 0; (row = fv_profile_row_at(profile, i)); i++)
        if (strcmp(row->path, path) == 0 && strcmp(row->type, type) == 0 &&
            row->direction == direction)
            return *row;
    return (fv_profile_row){0};
}

fv_profile *profile_of_passes(fv_context *ctx, fv_layer *layer, const char *shapes) {
    fv_tensor *tensors[FV_MAX_CHECK_INPUTS];
    fv_result *inputs[FV_MAX_CHECK_INPUTS];
    EXPECT_OK(fv_context_set(ctx, "training=true"));
    EXPECT_OK(fv_to(layer, ctx));
    int count = fv_random_inputs(ctx, layer, shapes, tensors, FV_LENGTH(tensors));
    for (int i = 0; i < count; i++)
        inputs[i] = fv_tensor_dtype(tensors[i]) == FV_I64 ? fv_constant_take(tensors[i])
                                                          : fv_watched_take(tensors[i]);
    EXPECT_OK(fv_profile_start(ctx, "limits=false"));
    FV_SCOPED fv_result *y = fv_eval(ctx, layer, inputs, count);
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_SCOPED fv_tensor *dy =
        y ? test_noise(FV_F32, fv_tensor_shape(fv_result_tensor(y)), 1) : NULL;
    EXPECT(dy);
    if (dy && fv_result_alive(y)) EXPECT_OK(fv_accumulate(y, deltas, dy));
    fv_unref_all(inputs, count);
    return fv_profile_stop(ctx);
}
