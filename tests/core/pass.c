#include "core/pass.h"

#include "core/ops.h"

static fv_result *input_for(fv_tensor *tensor) {
    bool has_gradient = fv_dtype_is_float(fv_tensor_dtype(tensor));
    return has_gradient ? fv_watched_take(tensor) : fv_constant_take(tensor);
}

pass pass_run(fv_layer *layer, fv_tensor *gradient, fv_tensor *const *inputs, int count) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    FV_SCOPED fv_tensor *dy = gradient;
    fv_result *x[PASS_MAX_INPUTS] = {0};
    for (int i = 0; i < count; i++) x[i] = input_for(inputs[i]);
    pass p = {.layer = layer, .deltas = fv_deltas_new()};
    if (EXPECT_OK(fv_to(layer, ctx))) p.result = fv_eval(ctx, layer, x, count);
    p.y = fv_result_tensor(p.result);
    if (p.y && !dy) dy = fv_filled(ctx, FV_F32, fv_tensor_shape(p.y), 1);
    EXPECT_OK(fv_accumulate(p.result, p.deltas, dy));
    EXPECT_OK(fv_synchronize(ctx));
    for (int i = 0; i < count; i++) p.dx[i] = fv_deltas_input(p.deltas, x[i]);
    fv_unref_all(x, count);
    return p;
}

void pass_free(pass *p) {
    fv_unref(p->layer);
    fv_unref(p->result);
    fv_unref(p->deltas);
}

fv_tensor *pass_gradient(const pass *p, const char *weight) {
    return fv_deltas_parameter(p->deltas, weight_of(p->layer, weight));
}

fv_result *apply_layer(fv_context *ctx, fv_layer *layer, fv_result *const *inputs, int count) {
    fv_result *result = fv_eval_take(ctx, layer, inputs, count);
    fv_unref(layer);
    return result;
}

fv_status layer_fits(fv_layer *layer, const fv_shape *shapes, int count) {
    fv_spec inputs[PASS_MAX_INPUTS], output;
    for (int i = 0; i < count; i++) inputs[i] = (fv_spec){FV_F32, shapes[i]};
    fv_status status = fv_layer_output(layer, inputs, count, &output);
    fv_unref(layer);
    return status;
}

fv_tensor *vector_of(const double *values, int count) {
    return test_tensor(FV_F32, FV_SHAPE(count), values, count);
}

fv_parameter *weight_of(fv_layer *layer, const char *name) {
    FV_SCOPED fv_dict *parameters = fv_layer_parameters(layer);
    return fv_dict_parameter(parameters, name);
}

fv_layer *with_weight(fv_layer *layer, const char *name, const double *values, int count) {
    EXPECT_OK(fv_tensor_write(fv_parameter_tensor(weight_of(layer, name)), FV_F64, values, count));
    return layer;
}

fv_layer *scaling_layer(double weight, const char *options) {
    char all[128];
    snprintf(all, sizeof all, "bias=false, %s", options ? options : "");
    return WITH_WEIGHT(fv_dense(1, 1, all), "weight", weight);
}

void expect_text(const char *actual, const char *expected, const char *file, int line) {
    test_assert(actual && strcmp(actual, expected) == 0, file, line, "got `%s`, expected `%s`",
                actual ? actual : "NULL", expected);
}

void expect_shape(const fv_tensor *tensor, const char *expected, const char *file, int line) {
    expect_text(tensor ? FV_SHOW(tensor->shape) : NULL, expected, file, line);
}

void expect_option(const fv_layer *layer, const char *name, const char *expected, const char *file,
                   int line) {
    char text[64];
    expect_text(fv_layer_get(layer, name, text, sizeof text) == FV_OK ? text : NULL, expected, file,
                line);
}
