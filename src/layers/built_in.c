#include "layers/built_in.h"

fv_status fv_declare_weight_and_bias(fv_declaration *declaration, fv_shape shape, unsigned flags,
                                     bool has_bias) {
    double fan_in = 1;
    for (int i = 1; i < shape.rank; i++) fan_in *= (double)shape.dims[i];
    FV_TRY(
        fv_declare_weight(declaration, "weight", shape, FV_INIT_UNIFORM, 1 / sqrt(fan_in), flags));
    if (!has_bias) return FV_OK;
    return fv_declare_weight(declaration, "bias", FV_SHAPE(shape.dims[0]), FV_INIT_UNIFORM,
                             1 / sqrt(fan_in), 0);
}

fv_status fv_check_images(const fv_spec *input) {
    if (input->shape.rank == 4 && input->shape.dims[2] > 0 && input->shape.dims[3] > 0)
        return FV_OK;
    return fv_fail(FV_ERROR_SHAPE, "expected images [N, C, H, W], got shape %s",
                   FV_SHOW(input->shape));
}

fv_status fv_check_sequences(const fv_spec *input, int64_t features) {
    if (input->shape.rank == 3 && input->shape.dims[2] == features) return FV_OK;
    return fv_fail(FV_ERROR_SHAPE, "expected sequences [N, T, %lld], got shape %s",
                   (long long)features, FV_SHOW(input->shape));
}

fv_status fv_last_axis_shape(const fv_spec *input, int64_t in_features, int64_t out_features,
                             fv_spec *output) {
    int last = input->shape.rank - 1;
    if (last < 0 || input->shape.dims[last] != in_features)
        return fv_fail(FV_ERROR_SHAPE,
                       "expected %lld input features on the last axis, got shape %s",
                       (long long)in_features, FV_SHOW(input->shape));
    output->shape.dims[last] = out_features;
    return FV_OK;
}

bool fv_last_axis_mixes_batch(const void *settings, const fv_spec *inputs, int count) {
    (void)settings, (void)count;
    return inputs->shape.rank == 1;
}

double fv_last_axis_flops(const void *settings, const fv_spec *inputs, const fv_spec *output) {
    (void)settings;
    return 2.0 * (double)fv_shape_count(output->shape) *
           (double)inputs->shape.dims[inputs->shape.rank - 1];
}

double fv_no_flops(const void *settings, const fv_spec *inputs, const fv_spec *output) {
    (void)settings, (void)inputs, (void)output;
    return 0;
}

double fv_flop_for_each_input(const void *settings, const fv_spec *inputs, const fv_spec *output) {
    (void)settings, (void)output;
    return (double)fv_shape_count(inputs->shape);
}

bool fv_always_mixes_batch(const void *settings, const fv_spec *inputs, int count) {
    (void)settings, (void)inputs, (void)count;
    return true;
}

fv_layer *fv_layer_with_size(const fv_layer_class *class, const char *options, const char *name,
                             int64_t size) {
    if (size == 0) return fv_layer_new(class->type, options);
    return fv_layer_with(class, options, "%s=%lld", name, (long long)size);
}

fv_layer *fv_layer_with_list(const fv_layer_class *class, const char *options, const char *name,
                             fv_shape list) {
    if (list.rank < 0 || list.rank > FV_MAX_RANK)
        return FV_FAIL_NULL(FV_ERROR_SHAPE, "%s: a shape has up to %d dimensions", class->type,
                            FV_MAX_RANK);
    return fv_layer_with(class, options, "%s=%s", name, FV_SHOW(list));
}

fv_status fv_call_pass_on(fv_call *call) {
    if (call->backward)
        FV_NEED(fv_call_give_input_gradient(call, 0, fv_ref(fv_call_gradient(call))));
    else
        FV_NEED(fv_call_set_output(call, fv_ref(fv_call_input(call, 0))));
    return FV_OK;
}
