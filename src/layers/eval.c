/* Evaluating any layer. References move from the caller to each value's last consumer, which is
 * what lets that consumer find a buffer that nobody else holds. */
#include "layers/eval.h"

#include "core/call.h"
#include "core/floats.h"
#include "layers/activation.h"
#include "layers/registry.h"
#include "layers/room.h"
#include "layers/shapes.h"

/* One call of the outermost layer. */
typedef struct evaluation {
    const char *function; /* the public one, for messages */
    fv_context *ctx;
    fv_carry carry; /* its dictionaries are NULL without a state */
    fv_dict *named; /* NULL, or the paths whose results are wanted, and those made so far */
    bool takes;     /* the inputs */
} evaluation;

static fv_buffer *path_text(const fv_path *path) {
    fv_buffer *text = fv_buffer_new();
    if (!text) return NULL;
    fv_path_print(text, path);
    return fv_buffer_finish(text);
}

/* A network may hand on an input, whose history must end here like any other. */
static fv_result *handed_out(const evaluation *e, fv_result *result) {
    bool is_cut = result && result->node && !fv_context_records_gradients(e->ctx);
    return is_cut ? fv_detach(result) : fv_ref(result);
}

static fv_status note_if_named(const evaluation *e, const fv_path *path, fv_result *result) {
    FV_SCOPED fv_buffer *name = path_text(path);
    FV_NEED(name);
    if (!fv_dict_find(e->named, name->data)) return FV_OK;
    FV_SCOPED fv_result *noted = handed_out(e, result);
    return fv_dict_put(e->named, name->data, noted);
}

/* These three take the inputs, and leave NULLs in their place. */
static fv_result *run(const evaluation *e, const fv_layer *layer, const fv_path *path,
                      fv_result **inputs, int count);

static fv_result *run_alone(const evaluation *e, const fv_layer *layer, const fv_path *path,
                            fv_result **inputs, int count) {
    const fv_carry *carry = e->carry.before ? &e->carry : NULL;
    bool needs_name = carry || e->ctx->tape || e->ctx->profiler || e->ctx->modes->find_nan;
    FV_SCOPED fv_buffer *name = needs_name ? path_text(path) : NULL;
    const char *type = layer->class->type; /* a callback may replace its own layer */
    fv_result *result = NULL;
    if (name || !needs_name) result = fv_call_layer(e->ctx, layer, name, carry, inputs, count);
    for (int i = 0; i < count; i++) fv_replace(&inputs[i], NULL);
    if (!result) fv_fail_in_layer(path, type);
    return result;
}

/* A ReLU and then a max pooling give the same values and gradients the other way round, where the
 * ReLU has a fraction of the work and keeps a fraction of the memory. */
static bool goes_after_next(const evaluation *e, const fv_graph *network, int position) {
    if (position < 0 || position + 1 >= network->entry_count || !e->ctx->modes->fuse || e->named)
        return false;
    const fv_entry *first = &network->entries[position], *second = first + 1;
    return second->layer->class == &fv_max_pool2d_class && fv_is_plain_relu(first->layer) &&
           first->layer->common.precision == second->layer->common.precision &&
           second->sources[0].value == network->input_count + position &&
           second->sources[0].is_last_use;
}

static fv_result *run_entries(const evaluation *e, const fv_graph *network, const fv_path *path,
                              fv_result **values) {
    fv_result **arguments = values + network->names.count;
    for (int i = 0; i < network->input_count; i++)
        if (!network->is_read[i]) fv_replace(&values[i], NULL);
    for (int i = 0; i < network->entry_count; i++) {
        const fv_entry *entry = &network->entries[i];
        for (int j = 0; j < entry->source_count; j++) {
            fv_result **source = &values[entry->sources[j].value];
            arguments[j] = entry->sources[j].is_last_use ? fv_steal(source) : fv_ref(*source);
        }
        int value = network->input_count + i;
        int performer = i + goes_after_next(e, network, i) - goes_after_next(e, network, i - 1);
        fv_path place = {path, fv_entry_name(network, performer)};
        values[value] =
            run(e, network->entries[performer].layer, &place, arguments, entry->source_count);
        if (!values[value] || (e->named && note_if_named(e, &place, values[value]) != FV_OK))
            return NULL;
        if (!network->is_read[value]) fv_replace(&values[value], NULL);
    }
    return fv_steal(&values[network->output]);
}

static fv_result *run(const evaluation *e, const fv_layer *layer, const fv_path *path,
                      fv_result **inputs, int count) {
    if (!layer->network) return run_alone(e, layer, path, inputs, count);
    FV_SCOPED fv_graph *network = fv_ref(layer->network); /* a callback may replace it */
    FV_SCOPED_MEMORY fv_result **values =
        fv_alloc_zeros((size_t)(network->names.count + network->most_sources), sizeof(fv_result *));
    for (int i = 0; i < count; i++) {
        if (values) values[i] = fv_steal(&inputs[i]);
        fv_replace(&inputs[i], NULL);
    }
    fv_result *result = values ? run_entries(e, network, path, values) : NULL;
    fv_unref_all(values, network->names.count);
    return result;
}

static fv_status check_call(const evaluation *e, fv_layer *layer, fv_result *const *inputs,
                            int count) {
    FV_NEED((!e->ctx || fv_object_is(e->ctx, FV_TYPE_CONTEXT, e->function, "ctx")) &&
            fv_object_is(layer, FV_TYPE_LAYER, e->function, "layer"));
    if (count < 1 || !inputs)
        return fv_fail(FV_ERROR_ARGUMENT, "%s: a layer needs at least one input", e->function);
    for (int i = 0; i < count; i++)
        FV_NEED(fv_object_is(inputs[i], FV_TYPE_RESULT, e->function, "inputs"));
    FV_SCOPED_MEMORY fv_spec *specs = fv_alloc((size_t)count * sizeof *specs);
    FV_NEED(specs);
    for (int i = 0; i < count; i++) specs[i] = fv_spec_of(inputs[i]->tensor);
    fv_spec output;
    return fv_infer(layer, specs, count, &output, NULL);
}

static fv_result *evaluate(evaluation e, fv_layer *layer, fv_result *const *inputs, int count) {
    FV_OWN_FLOATS();
    bool is_temporary = !e.ctx;
    FV_SCOPED fv_context *ctx = NULL;
    FV_SCOPED_MEMORY fv_result **own = NULL;
    FV_SCOPED fv_dict *carried = NULL;
    if (check_call(&e, layer, inputs, count) == FV_OK &&
        (e.ctx = ctx = fv_context_or_weights(e.ctx, layer, fv_device_of(inputs[0]->tensor))) &&
        fv_check_room_for_layer(layer, ctx->device) == FV_OK &&
        (!e.carry.before || (e.carry.after = carried = fv_dict_new())))
        own = fv_alloc((size_t)count * sizeof(fv_result *));
    for (int i = 0; own && i < count; i++) own[i] = fv_ref(inputs[i]);
    if (e.takes) fv_unref_all(inputs, count);
    FV_SCOPED fv_result *result = own ? run(&e, layer, NULL, own, count) : NULL;
    fv_replace(&result, handed_out(&e, result));
    /* A temporary context is gone before anyone could read what its device met. */
    if (!result || (is_temporary && fv_synchronize(ctx) != FV_OK)) return NULL;
    return !carried || fv_carry_commit(&e.carry) == FV_OK ? fv_steal(&result) : NULL;
}

fv_result *fv_eval(fv_context *ctx, fv_layer *layer, fv_result *const *inputs, int count) {
    return evaluate((evaluation){"fv_eval", .ctx = ctx}, layer, inputs, count);
}

fv_result *fv_eval_take(fv_context *ctx, fv_layer *layer, fv_result *const *inputs, int count) {
    return evaluate((evaluation){"fv_eval", ctx, .takes = true}, layer, inputs, count);
}

fv_result *fv_eval_carrying(fv_context *ctx, fv_layer *layer, fv_dict *state,
                            fv_result *const *inputs, int count) {
    if (!FV_IS(state, DICT)) return NULL;
    return evaluate((evaluation){__func__, ctx, .carry.before = state}, layer, inputs, count);
}

/* Each path stands for its layer until it has a result. */
static fv_status list_paths(fv_layer *network, const char *paths, fv_dict *named) {
    FV_NEED(named);
    for (size_t length;; paths += length + 1) {
        length = strcspn(paths, "|");
        FV_SCOPED_MEMORY char *path = fv_copy_span(paths, length);
        FV_NEED(path);
        if (length == 0 || path[length - 1] == '.')
            return fv_fail(FV_ERROR_OPTION, "the path \"%s\" names no entry", path);
        fv_layer *layer = fv_layer_find(network, path);
        FV_NEED(layer);
        FV_TRY(fv_dict_put(named, path, layer));
        if (!paths[length]) return FV_OK;
    }
}

fv_dict *fv_eval_named(fv_context *ctx, fv_layer *network, const char *paths, fv_dict *state,
                       fv_result *const *inputs, int count) {
    if (!FV_IS(network, LAYER) || !FV_GIVEN(paths) || (state && !FV_IS(state, DICT))) return NULL;
    FV_SCOPED fv_dict *named = fv_dict_new();
    if (list_paths(network, paths, named) != FV_OK) return NULL;
    FV_SCOPED fv_result *output = evaluate(
        (evaluation){__func__, ctx, .carry.before = state, .named = named}, network, inputs, count);
    return output ? fv_steal(&named) : NULL;
}

fv_result *fv_eval_in_inference(fv_context *ctx, fv_layer *layer, fv_dict *state,
                                fv_result *const *inputs, int count) {
    fv_modes modes = fv_context_enter_inference(ctx);
    fv_result *result =
        evaluate((evaluation){"fv_eval", ctx, .carry.before = state}, layer, inputs, count);
    *ctx->modes = modes;
    return result;
}

fv_status fv_predict(fv_context *ctx, fv_layer *layer, const float *input, fv_shape shape,
                     float *output, int64_t capacity) {
    FV_NEED((!ctx || FV_IS(ctx, CONTEXT)) && FV_IS(layer, LAYER));
    FV_SCOPED fv_result *x =
        fv_constant_take(fv_tensor_wrap(FV_F32, shape, NULL, input, NULL, NULL));
    FV_NEED(x);
    FV_SCOPED fv_context *worker = fv_context_or_weights(ctx, layer, fv_host_device());
    FV_NEED(worker);
    FV_SCOPED fv_result *y = fv_eval_in_inference(worker, layer, NULL, &x, 1);
    FV_NEED(y);
    FV_TRY(fv_check_capacity(y->tensor, capacity));
    return fv_read(worker, y->tensor, FV_F32, output);
}
