#include "commands.h"
#include "system.h"

#include <string.h>

static const flag flags[] = {
    MODEL_OPERAND,
    REQUIRED_FLAG("--inputs", "FILE", TEXT, inputs,
                  "tensors input.0, input.1, ... and, to get gradients, output_grad"),
    REQUIRED_FLAG("--out", "FILE", TEXT, out,
                  "gets the tensors output, input_grad.N, grad.NAME and state.NAME"),
    OPTIONAL_FLAG("--training", NULL, SWITCH, training,
                  "layers behave as in training, and their state is written"),
    {0}};

/* One pass through the model, and the tensors that it has to show for it. */
typedef struct pass {
    fv_result **inputs;
    int input_count;
    fv_dict *results;
} pass;

static void release_pass(pass *p) {
    for (int i = 0; i < p->input_count; i++) fv_unref(p->inputs[i]);
    free_variable((void *)&p->inputs);
    fv_unref(p->results);
}

static fv_status read_inputs(pass *p, const fv_dict *given, bool watch) {
    NEED(p->inputs = (fv_result **)allocate((size_t)fv_dict_count(given), sizeof(fv_result *)));
    for (;; p->input_count++) {
        char name[32];
        snprintf(name, sizeof name, "input.%d", p->input_count);
        if (!fv_dict_has(given, name)) return FV_OK;
        fv_tensor *x = fv_dict_tensor(given, name);
        bool wants_gradient = watch && fv_dtype_is_float(fv_tensor_dtype(x));
        NEED(p->inputs[p->input_count] = wants_gradient ? fv_watched(x) : fv_constant(x));
    }
}

static bool is_read(const pass *p, const char *name) {
    for (int i = 0; i < p->input_count; i++) {
        char input[32];
        snprintf(input, sizeof input, "input.%d", i);
        if (strcmp(name, input) == 0) return true;
    }
    return strcmp(name, "output_grad") == 0;
}

/* A misspelt name would otherwise show only as a result that is missing. */
static void mention_unread(const pass *p, const fv_dict *given, const char *path) {
    for (int64_t i = 0; i < fv_dict_count(given); i++)
        if (!is_read(p, fv_dict_name(given, i)))
            fprintf(stderr, "fovea: %s: ignoring \"%s\"\n", path, fv_dict_name(given, i));
}

static fv_status put(pass *p, const char *prefix, const char *name, fv_tensor *tensor) {
    SCOPED_MEMORY char *key = format_text("%s.%s", prefix, name);
    NEED(key);
    return fv_dict_put(p->results, key, tensor);
}

/* Returns a new reference to the gradient, or for NULL to zeros like `value`. */
static fv_tensor *or_zeros(fv_tensor *gradient, const fv_tensor *value) {
    return gradient ? fv_ref(gradient)
                    : fv_tensor_new(fv_tensor_dtype(value), fv_tensor_shape(value), NULL);
}

static fv_status put_gradients(pass *p, const fv_dict *parameters, const fv_deltas *deltas) {
    for (int i = 0; i < p->input_count; i++) {
        if (!fv_result_alive(p->inputs[i])) continue;
        char number[16];
        snprintf(number, sizeof number, "%d", i);
        SCOPED fv_tensor *gradient =
            or_zeros(fv_deltas_input(deltas, p->inputs[i]), fv_result_tensor(p->inputs[i]));
        TRY(put(p, "input_grad", number, gradient));
    }
    for (int64_t i = 0; i < fv_dict_count(parameters); i++) {
        const char *name = fv_dict_name(parameters, i);
        const fv_parameter *parameter = fv_dict_parameter(parameters, name);
        if (!fv_parameter_trainable(parameter)) continue;
        SCOPED fv_tensor *gradient =
            or_zeros(fv_deltas_parameter(deltas, parameter), fv_parameter_tensor(parameter));
        TRY(put(p, "grad", name, gradient));
    }
    return FV_OK;
}

static fv_status put_state(pass *p, const fv_dict *parameters) {
    for (int64_t i = 0; i < fv_dict_count(parameters); i++) {
        const char *name = fv_dict_name(parameters, i);
        const fv_parameter *parameter = fv_dict_parameter(parameters, name);
        if (fv_parameter_is_state(parameter))
            TRY(put(p, "state", name, fv_parameter_tensor(parameter)));
    }
    return FV_OK;
}

static fv_status evaluate(pass *p, fv_context *ctx, fv_layer *model, fv_tensor *output_gradient) {
    SCOPED fv_result *output = fv_eval(ctx, model, p->inputs, p->input_count);
    NEED(output && (p->results = fv_dict_new()));
    TRY(fv_dict_put(p->results, "output", fv_result_tensor(output)));
    SCOPED fv_dict *parameters = fv_layer_parameters(model);
    SCOPED fv_deltas *deltas = fv_deltas_new();
    NEED(parameters && deltas);
    if (fv_result_alive(output) && fv_accumulate(output, deltas, output_gradient) != FV_OK)
        return fail_in(fv_error_code(), "output_grad");
    if (output_gradient) TRY(put_gradients(p, parameters, deltas));
    if (fv_context_training(ctx)) TRY(put_state(p, parameters));
    return fv_synchronize(ctx);
}

static fv_status run(const arguments *args) {
    TRY(check_destination(args->out));
    SCOPED fv_dict *given = fv_tensors_load(args->inputs);
    NEED(given);
    bool backward = fv_dict_has(given, "output_grad");
    __attribute__((cleanup(release_pass))) pass p = {0};
    TRY(read_inputs(&p, given, backward));
    mention_unread(&p, given, args->inputs);
    if (p.input_count == 0)
        return fv_fail(FV_ERROR_FORMAT, "%s: there is no tensor \"input.0\"", args->inputs);

    SCOPED fv_context *ctx = open_context(args, NULL);
    NEED(ctx);
    TRY(fv_context_set(ctx, args->training ? "training=true" : "training=false"));
    TRY(fv_context_set(ctx, backward ? "gradients=true" : "gradients=false"));
    SCOPED fv_layer *model = load_model(args, ctx);
    NEED(model);
    TRY(evaluate(&p, ctx, model, backward ? fv_dict_tensor(given, "output_grad") : NULL));
    return fv_tensors_save(p.results, args->out);
}

const command eval_command = {
    "eval", "Runs a model on a file of tensors, and writes its output and gradients.", flags, run};
