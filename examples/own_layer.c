/* A layer of one's own, y = limit * tanh(gain * x), with a trained gain for each feature: it is
 * registered, checked, put in a network, saved and loaded. */
#include <fovea/fovea.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct settings {
    int64_t features;
    double limit;
} settings;

static const fv_option options[] = {
    {"features", FV_OPTION_INT, offsetof(settings, features), NULL, "[1, 1000000]",
     "size of the last axis"},
    {"limit", FV_OPTION_NUMBER, offsetof(settings, limit), "1", "(0, inf)", "largest output"},
    {0}};

static fv_status declare(const void *values, fv_declaration *declaration) {
    const settings *s = (const settings *)values;
    return fv_declare_weight(declaration, "gain", FV_SHAPE(s->features), FV_INIT_CONSTANT, 1, 0);
}

/* The output arrives with the input's shape, so there is only the input to check. */
static fv_status shape(const void *values, const fv_spec *inputs, int count, fv_spec *output) {
    (void)count, (void)output;
    const settings *s = (const settings *)values;
    const fv_shape *x = &inputs[0].shape;
    if (x->rank >= 2 && x->dims[x->rank - 1] == s->features) return FV_OK;
    return fv_fail(FV_ERROR_SHAPE, "expected a batch with %lld features on the last axis",
                   (long long)s->features);
}

static fv_status eval(fv_call *call) {
    const settings *s = (const settings *)fv_call_settings(call);
    fv_call_keep_input(call, 0);
    const double *x = (const double *)fv_tensor_data(fv_call_input(call, 0));
    const double *gain = (const double *)fv_tensor_data(fv_call_weight(call, 0));
    double *y = (double *)fv_tensor_data(fv_call_output(call));
    if (!x || !gain || !y) return fv_error_code();

    int64_t count = fv_shape_count(fv_call_input_shape(call, 0));
    for (int64_t i = 0; i < count; i++) y[i] = s->limit * tanh(gain[i % s->features] * x[i]);
    return FV_OK;
}

static fv_status accumulate(fv_call *call) {
    const settings *s = (const settings *)fv_call_settings(call);
    const double *x = (const double *)fv_tensor_data(fv_call_input(call, 0));
    const double *gain = (const double *)fv_tensor_data(fv_call_weight(call, 0));
    const double *dy = (const double *)fv_tensor_data(fv_call_gradient(call));
    if (!x || !gain || !dy) return fv_error_code();
    fv_tensor *input_gradient = fv_call_input_gradient(call, 0); /* NULL if not wanted */
    fv_tensor *gain_gradient = fv_call_weight_gradient(call, 0);
    double *dx = input_gradient ? (double *)fv_tensor_data(input_gradient) : NULL;
    double *dgain = gain_gradient ? (double *)fv_tensor_data(gain_gradient) : NULL;

    int64_t count = fv_shape_count(fv_call_input_shape(call, 0));
    for (int64_t i = 0; i < count; i++) {
        int64_t feature = i % s->features;
        double t = tanh(gain[feature] * x[i]), dz = dy[i] * s->limit * (1 - t * t);
        if (dx) dx[i] += dz * gain[feature];
        if (dgain) dgain[feature] += dz * x[i];
    }
    return FV_OK;
}

static const fv_layer_class soft_clip = {
    .size = sizeof(fv_layer_class),
    .type = "soft_clip",
    .options = options,
    .settings_size = sizeof(settings),
    .flags = FV_LAYER_F64_ONLY,
    .declare = declare,
    .shape = shape,
    .eval = eval,
    .accumulate = accumulate,
};

static bool check(void) {
    fv_layer *layer = fv_layer_new("soft_clip", "features=3, limit=2");
    fv_buffer *report = NULL;
    bool passed = fv_check(NULL, layer, "4,3", NULL, &report) == FV_OK;
    if (report) puts(fv_buffer_data(report));
    fv_unref(report);
    fv_unref(layer);
    return passed;
}

static bool save_and_load(void) {
    fv_layer *net = FV_SEQUENTIAL(fv_dense(2, 1, NULL), fv_layer_new("soft_clip", "features=1"));
    fv_buffer *file = fv_save_memory(net, "json");
    const char *json = fv_buffer_data(file);
    fv_layer *loaded = json ? fv_load_memory(json, fv_buffer_size(file), NULL) : NULL;
    float input[] = {0.5F, -2}, before, after;
    bool ran = loaded && fv_predict(NULL, net, input, FV_SHAPE(1, 2), &before, 1) == FV_OK &&
               fv_predict(NULL, loaded, input, FV_SHAPE(1, 2), &after, 1) == FV_OK;
    if (ran) printf("%s\nBefore saving %.9g, after loading %.9g\n", json, before, after);
    fv_unref(loaded);
    fv_unref(file);
    fv_unref(net);
    return ran;
}

int main(void) {
    if (fv_register_layer(&soft_clip) == FV_OK && check() && save_and_load()) return EXIT_SUCCESS;
    fprintf(stderr, "%s\n", fv_error());
    return EXIT_FAILURE;
}
