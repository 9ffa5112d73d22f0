/* Adds normal noise in training. */
#include "layers/built_in.h"

typedef struct settings {
    double std;
} settings;

static fv_status eval(fv_call *call) {
    double std = ((const settings *)fv_call_settings(call))->std;
    if (!call->node->training || std == 0) return fv_call_pass_on(call);
    fv_tensor *x = fv_call_input(call, 0);
    FV_SCOPED fv_tensor *noise =
        x ? fv_random_normal(call->ctx, fv_dtype_widened(call->dtype), x->shape, 0, std) : NULL;
    FV_NEED(noise);
    return FV_MAP(call->ctx, fv_call_output_over(call, 0), "x + noise", {"x", .tensor = x},
                  {"noise", .tensor = noise});
}

const fv_layer_class fv_gaussian_noise_class = {
    .size = sizeof(fv_layer_class),
    .type = "gaussian_noise",
    .summary = "In training, adds normal noise to each element. In inference, the identity.",
    .options =
        (const fv_option[]){
            FV_OPTION(settings, std, NUMBER, "1", "[0, 1e38]", "the noise's deviation"), {0}},
    .settings_size = sizeof(settings),
    .flags = FV_OF_PRIMITIVES | FV_LAYER_RANDOM,
    .examples = FV_EXAMPLES({"std=0.3", "3,7"}, {"", "2,3,2,2"}),
    .eval = eval,
    .accumulate = fv_call_pass_on,
};

fv_layer *fv_gaussian_noise(double deviation, const char *options) {
    return fv_layer_with(&fv_gaussian_noise_class, options, "std=%s",
                         fv_number_text(deviation).text);
}
