#include "io/mindseye/models.h"

#include "core/tensor.h"

fv_buffer *spelt_out(const char *text) {
    fv_buffer *out = fv_buffer_new();
    for (; out && *text; text++) {
        if (*text == '@')
            fv_buffer_print(out, "com.simiacryptus.mindseye.layers.");
        else
            fv_buffer_append(out, *text == '\'' ? "\"" : text, 1);
    }
    return out ? fv_buffer_finish(out) : NULL;
}

fv_layer *from_mindseye(const char *text) {
    FV_SCOPED fv_buffer *json = spelt_out(text);
    return json ? model_from_text(json->data) : NULL;
}

fv_tensor *counting(fv_shape shape) {
    fv_tensor *tensor = fv_tensor_new(FV_F64, shape, NULL);
    for (int64_t i = 0; tensor && i < fv_count(tensor); i++)
        ((double *)fv_address(tensor))[i] = (double)(i + 1);
    return tensor;
}

bool has_archives(void) {
#ifdef FOVEA_ZIP
    return true;
#else
    test_skip("this build has no libzip");
    return false;
#endif
}
