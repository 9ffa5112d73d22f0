/* What the targets do with a model that has loaded. */
#include "reliability/files/fuzz/targets.h"

#include "check/inputs.h"
#include "core/dict.h"
#include "layers/weights.h"

#include <string.h>

enum { MOST_ELEMENTS = 1 << 12 }; /* of what is worth the time to run */

fv_context *fuzz_context(void) {
    return fv_context_new("device=cpu, threads=1, training=true");
}

static bool has_few_weights(const fv_layer *model) {
    FV_SCOPED fv_dict *parameters = fv_named_parameters(model, NULL);
    int64_t total = 0;
    for (int64_t i = 0; i < fv_dict_count(parameters) && total <= MOST_ELEMENTS; i++)
        total += fv_shape_count(((const fv_parameter *)fv_dict_at(parameters, i))->shape);
    return parameters && total <= MOST_ELEMENTS;
}

static fv_status refuse_much_work(const fv_shaped_call *call, void *total) {
    *(int64_t *)total += 1 + fv_shape_count(call->output->shape);
    return *(int64_t *)total <= MOST_ELEMENTS ? FV_OK : fv_fail(FV_ERROR_SHAPE, "it is large");
}

/* The library's own search tries thousands of shapes, which would take most of the time. */
static const char *find_shapes(const fv_layer *model, fv_signature *signature) {
    static const char *const usual[] = {"2,2",     "2,3",     "2,4",         "2,3,4", "2,1,4,4",
                                        "2,2,5,4", "2,3,4,4", "2,3,4 2,3,4", "2,4 2", "3,1 4 ()"};
    const fv_example *example = model->network ? NULL : model->class->examples;
    for (; example && example->shapes; example++)
        if (fv_signature_read(model, example->shapes, signature) == FV_OK) return example->shapes;
    for (int i = 0; i < FV_LENGTH(usual); i++)
        if (fv_signature_read(model, usual[i], signature) == FV_OK) return usual[i];
    return NULL;
}

static void run_both_ways(fv_layer *model, const fv_signature *signature) {
    FV_SCOPED fv_context *ctx = fuzz_context();
    fv_result *inputs[FV_MAX_CHECK_INPUTS];
    for (int i = 0; i < signature->count; i++) {
        fv_dtype dtype = signature->inputs[i].dtype;
        fv_tensor *noise = fv_random_input(ctx, signature, i, dtype);
        inputs[i] = fv_dtype_is_float(dtype) ? fv_watched_take(noise) : fv_constant_take(noise);
    }
    FV_SCOPED fv_result *output = fv_eval_take(ctx, model, inputs, signature->count);
    if (!fuzz_accepted(output)) return;
    fv_tensor *values = fv_result_tensor(output);
    fv_shape shape = fv_tensor_shape(values);
    fuzz_promise(fv_shape_equal(&shape, &signature->output.shape), "the shape rules hold");
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    if (fv_result_alive(output)) fv_accumulate(output, deltas, values);
}

static void run_if_little_work(fv_layer *model) {
    fv_signature signature;
    const char *shapes = find_shapes(model, &signature);
    if (!shapes) return;
    fv_unref(fv_layer_summary(model, shapes));
    int64_t total = 0;
    if (has_few_weights(model) && fv_visit_shapes(model, signature.inputs, signature.count,
                                                  refuse_much_work, &total) == FV_OK)
        run_both_ways(model, &signature);
}

/* MindsEye's format is the one that is written with new ids each time. */
static void save_and_load(fv_layer *model, const char *format) {
    FV_SCOPED fv_buffer *saved = fv_save_memory(model, format);
    if (!fuzz_accepted(saved)) return;
    FV_SCOPED fv_layer *loaded = fv_load_memory(saved->data, saved->size, NULL);
    if (!fuzz_promise(loaded, "what is saved loads") || strcmp(format, "mindseye") == 0) return;
    FV_SCOPED fv_buffer *again = fv_save_memory(loaded, format);
    fuzz_promise(again && again->size == saved->size &&
                     memcmp(again->data, saved->data, saved->size) == 0,
                 "a save and a load change nothing");
}

bool fuzz_use_model(fv_layer *model, const char *other_format) {
    FV_SCOPED fv_buffer *table = fv_layer_describe(model);
    fuzz_accepted(table);
    run_if_little_work(model);
    if (!has_few_weights(model)) return false;
    save_and_load(model, "json");
    if (other_format) save_and_load(model, other_format);
    return true;
}
