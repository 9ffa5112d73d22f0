#include "check/specimen.h"

#include "core/call.h" /* to tell precisions and devices apart, which no honest layer needs to */

#include <math.h>

// clang-format off
#define FAULTS(X)                                                                                  \
    X(none) X(wrong_sign) X(input_factor) X(weight_factor) X(one_element) X(overwrites_weight)     \
    X(wrong_in_inference) X(not_finite) X(staircase) X(unrepeatable) X(keeps_a_global)             \
    X(spoils_what_it_kept) X(skips_an_alias) X(needs_its_weight_gradient) X(reads_after_writing)   \
    X(leaks_a_tensor) X(leaks_its_weight) X(leaks_the_context) X(leaks_in_backward)                \
    X(clobbers_input) X(clobbers_weight) X(clobbers_gradient) X(mixes_batch) X(unsaved_setting)    \
    X(output_in_f32) X(gradient_in_f32) X(gradient_in_tf32) X(gradient_in_bf16)                    \
    X(gradient_in_f16) X(wrong_on_gpu)
// clang-format on

#define X(name) FAULT_##name,
enum { FAULTS(X) };
#undef X

typedef struct settings {
    int fault;
    double scale;
    int64_t serial; /* no option, so no file holds it */
} settings;

enum { COLUMNS = 3, MOST_LEAKS = 64, ODD_ELEMENT = 100 };

static void *leaks[MOST_LEAKS];
static int leak_count;
static double global;

#define HAS(name) (((const settings *)fv_call_settings(call))->fault == FAULT_##name)

static void leak(void *object) {
    if (leak_count < MOST_LEAKS) leaks[leak_count++] = fv_ref(object);
}

void specimen_release_leaks(void) {
    while (leak_count > 0) fv_unref(leaks[--leak_count]);
}

static double get(const fv_tensor *tensor, int64_t i) {
    if (fv_tensor_dtype(tensor) == FV_F64) return ((const double *)fv_tensor_data(tensor))[i];
    return ((const float *)fv_tensor_data(tensor))[i];
}

static void set(fv_tensor *tensor, int64_t i, double value) {
    if (fv_tensor_dtype(tensor) == FV_F64)
        ((double *)fv_tensor_data(tensor))[i] = value;
    else
        ((float *)fv_tensor_data(tensor))[i] = (float)value;
}

static fv_status declare(const void *values, fv_declaration *declaration) {
    static int64_t made;
    settings *s = (settings *)values;
    if (s->fault == FAULT_unsaved_setting) s->serial = ++made;
    return fv_declare_weight(declaration, "weight", FV_SHAPE(COLUMNS), FV_INIT_CONSTANT, 1, 0);
}

static bool runs_in(const fv_call *call, fv_precision precision) {
    return call->node->precision == precision;
}

static double spoil_output(fv_call *call, double y, const fv_tensor *x) {
    const settings *s = fv_call_settings(call);
    if (HAS(not_finite)) return NAN;
    if (HAS(staircase)) return round(y * 1e6) / 1e6;
    if (HAS(unrepeatable)) return y + ++global;
    if (HAS(mixes_batch)) return y + (double)fv_tensor_shape(x).dims[0];
    if (HAS(unsaved_setting) && runs_in(call, FV_PRECISION_F32)) return y + (double)s->serial;
    if (HAS(output_in_f32) && runs_in(call, FV_PRECISION_F32)) return 1.001 * y;
    if (HAS(wrong_on_gpu) && call->node->ctx != call->ctx) return y + 1e-6;
    return y;
}

static fv_status eval(fv_call *call) {
    double scale = ((const settings *)fv_call_settings(call))->scale;
    bool has_second = fv_call_input_count(call) > 1;
    bool is_alive = fv_call_wants_input(call, 0) || fv_call_wants_weight(call, 0) ||
                    fv_call_wants_input(call, 1);
    for (int k = 0; is_alive && k <= has_second; k++) fv_call_keep_input(call, k);
    fv_tensor *x = fv_call_input(call, 0), *w = fv_call_weight(call, 0);
    fv_tensor *second = has_second ? fv_call_input(call, 1) : NULL;
    fv_tensor *y = fv_call_output_over(call, 0);
    FV_NEED(x && w && y);
    for (int64_t i = 0; i < fv_tensor_count(y); i++) {
        double factor = scale * get(w, i % COLUMNS), value = get(x, i);
        if (HAS(reads_after_writing)) set(y, i, 0);
        value += factor * tanh(get(x, i));
        if (second && !(HAS(skips_an_alias) && second == x))
            value += get(second, i) + factor * tanh(get(second, i));
        set(y, i, spoil_output(call, value, x));
    }
    if (HAS(keeps_a_global)) global = get(x, 0);
    if (HAS(clobbers_input)) set(x, 4, 7);
    if (HAS(clobbers_weight)) set(w, 1, 7);
    if (HAS(leaks_a_tensor)) leak(y);
    if (HAS(leaks_its_weight)) leak(w);
    if (HAS(leaks_the_context)) leak(fv_call_context(call));
    if (!HAS(spoils_what_it_kept)) return FV_OK;
    FV_SCOPED fv_tensor *one = fv_tensor_new(FV_F64, FV_SHAPE(1), &(double){1});
    fv_call_keep(call, 0, one);
    return FV_OK;
}

static double input_gradient_factor(fv_call *call, int64_t i) {
    if (HAS(wrong_sign)) return -1;
    if (HAS(input_factor) || (HAS(one_element) && i == ODD_ELEMENT)) return 1.01;
    if (HAS(wrong_in_inference) && !fv_context_training(fv_call_context(call))) return 1.01;
    if (HAS(needs_its_weight_gradient) && !fv_call_wants_weight(call, 0)) return 0;
    if (HAS(spoils_what_it_kept)) return get(fv_call_kept(call, 0), 0);
    if (HAS(gradient_in_f32) && runs_in(call, FV_PRECISION_F32)) return 1.001;
    if (HAS(gradient_in_tf32) && runs_in(call, FV_PRECISION_TF32)) return 1.03;
    if (HAS(gradient_in_bf16) && runs_in(call, FV_PRECISION_BF16)) return 1.15;
    if (HAS(gradient_in_f16) && runs_in(call, FV_PRECISION_F16)) return 1.03;
    return 1;
}

static fv_status accumulate_input(fv_call *call, int input) {
    double scale = ((const settings *)fv_call_settings(call))->scale;
    fv_tensor *x = fv_call_input(call, input), *w = fv_call_weight(call, 0);
    fv_tensor *dy = fv_call_gradient(call), *dx = fv_call_input_gradient(call, input);
    fv_tensor *dw = fv_call_weight_gradient(call, 0);
    FV_NEED(x && w && dy);
    for (int64_t i = 0; i < fv_tensor_count(dy); i++) {
        int64_t column = i % COLUMNS;
        double t = tanh(HAS(keeps_a_global) && i == 0 ? global : get(x, i));
        double slope = 1 + scale * get(w, column) * (1 - t * t);
        double term = get(dy, i) * scale * t * (HAS(weight_factor) ? 1.01 : 1);
        if (dx) set(dx, i, get(dy, i) * slope * input_gradient_factor(call, i));
        if (dw) set(dw, column, term + (HAS(overwrites_weight) ? 0 : get(dw, column)));
    }
    return FV_OK;
}

static fv_status accumulate(fv_call *call) {
    for (int input = 0; input < fv_call_input_count(call); input++)
        FV_TRY(accumulate_input(call, input));
    if (HAS(clobbers_gradient)) set(fv_call_gradient(call), 2, 7);
    if (HAS(spoils_what_it_kept)) set(fv_call_kept(call, 0), 0, 0);
    if (HAS(leaks_in_backward)) leak(fv_call_gradient(call));
    return FV_OK;
}

#define X(name) "|" #name
static const char fault_names[] = FAULTS(X);
#undef X

static const fv_option option_table[] = {
    {"fault", FV_OPTION_CHOICE, offsetof(settings, fault), "none", fault_names + 1, NULL},
    {"scale", FV_OPTION_NUMBER, offsetof(settings, scale), "1", NULL, NULL},
    {0}};

fv_layer *specimen_new(const char *options) {
    fv_layer_class class = {.size = sizeof class,
                            .type = "check_specimen",
                            .options = option_table,
                            .settings_size = sizeof(settings),
                            .max_inputs = 2,
                            .declare = declare,
                            .eval = eval,
                            .accumulate = accumulate};
    return fv_register_layer(&class) == FV_OK ? fv_layer_new(class.type, options) : NULL;
}
