/* A predictor is the ordinary `eval`, traced once between fixed tensors. The CPU plays that tape,
 * and a GPU replays a recording of it. */
#include "core/dict.h"
#include "core/floats.h"
#include "core/recording.h"
#include "core/result.h"
#include "core/tape.h"
#include "layers/eval.h"
#include "layers/tree.h"
#include "refcount/lock.h"

#include <fovea/predictor.h>

typedef struct settings {
    bool carry;
} settings;

static const fv_option options_table[] = {FV_OPTION(settings, carry, BOOL, "false", NULL, NULL),
                                          {0}};

struct fv_predictor {
    fv_object object;
    fv_context *ctx;
    fv_layer *network;
    fv_tensor *output;
    fv_tensor *input_array, *output_array; /* pointed at the caller's arrays for each call */

    /* NULL unless it carries. A run makes the second, so that preparing leaves the first alone. */
    fv_dict *state, *next_state;

    bool is_prepared, has_run;
    uint64_t fingerprint;    /* of the network and the modes, at that time */
    fv_tape *tape;           /* NULL if there is work that a tape would miss */
    fv_recording *recording; /* NULL if the device makes none */
    int input_count;
    fv_tensor *inputs[];
};

static void drop_preparation(fv_predictor *p) {
    fv_recording_free(fv_steal(&p->recording));
    fv_tape_free(fv_steal(&p->tape));
    p->is_prepared = p->has_run = false; /* preparing writes the output too */
}

static void destroy(void *self) {
    fv_predictor *p = self;
    drop_preparation(p);
    fv_unref_all(p->inputs, p->input_count);
    fv_unref_all((void *[]){p->output, p->input_array, p->output_array, p->state, p->next_state,
                            p->network, p->ctx},
                 7);
}

static fv_result *evaluate(const fv_predictor *p, fv_dict *state) {
    FV_SCOPED_MEMORY fv_result **inputs =
        fv_alloc_zeros((size_t)p->input_count, sizeof(fv_result *));
    if (!inputs) return NULL;
    for (int i = 0; i < p->input_count; i++) inputs[i] = fv_constant(p->inputs[i]);
    fv_result *output = fv_eval_in_inference(p->ctx, p->network, state, inputs, p->input_count);
    fv_unref_all(inputs, p->input_count);
    return output;
}

static fv_status copy_state(fv_context *ctx, fv_dict *to, const fv_dict *from) {
    for (int64_t i = 0; i < fv_dict_count(to); i++)
        FV_TRY(fv_copy(ctx, fv_dict_at(to, i), fv_dict_tensor(from, fv_dict_name(to, i))));
    return FV_OK;
}

static fv_status run_layers(void *argument) {
    fv_predictor *p = argument;
    FV_SCOPED fv_dict *state = p->state ? fv_dict_copy(p->state) : NULL;
    FV_NEED(state || !p->state);
    FV_SCOPED fv_result *output = evaluate(p, state);
    FV_NEED(output);
    FV_TRY(fv_copy(p->ctx, p->output, output->tensor));
    return copy_state(p->ctx, p->next_state, state);
}

/* What is carried already goes on, where it still fits. */
static fv_status add_state(const fv_predictor *p, const char *name, fv_spec spec, fv_dict *state,
                           fv_dict *next_state) {
    fv_tensor *old = fv_dict_find(p->state, name);
    FV_SCOPED fv_tensor *now = fv_filled(p->ctx, spec.dtype, spec.shape, 0);
    FV_SCOPED fv_tensor *next = fv_tensor_empty(p->ctx, spec.dtype, spec.shape);
    FV_NEED(now && next);
    if (old && fv_shape_equal(&old->shape, &spec.shape)) FV_TRY(fv_copy(p->ctx, now, old));
    FV_TRY(fv_dict_put(state, name, now));
    return fv_dict_put(next_state, name, next);
}

/* `first` is what one run left. A second run shows whether that keeps its size. */
static fv_status make_state(fv_predictor *p, const fv_dict *first) {
    FV_SCOPED fv_dict *second = fv_dict_copy(first), *state = fv_dict_new(),
                      *next_state = fv_dict_new();
    FV_NEED(second && state && next_state);
    FV_SCOPED fv_result *output = evaluate(p, second);
    FV_NEED(output);
    for (int64_t i = 0; i < fv_dict_count(second); i++) {
        const char *name = fv_dict_name(second, i);
        fv_spec spec = fv_spec_of(fv_dict_at(second, i));
        if (!fv_dtype_is_float(spec.dtype) || !fv_has_spec(fv_dict_find(first, name), spec))
            return fv_fail(FV_ERROR_UNSUPPORTED,
                           "a predictor cannot carry \"%s\", which grows or counts from run to "
                           "run; use fv_eval_carrying",
                           name);
        FV_TRY(add_state(p, name, spec, state, next_state));
    }
    fv_replace(&p->state, fv_steal(&state));
    fv_replace(&p->next_state, fv_steal(&next_state));
    return FV_OK;
}

/* Returns a row-major tensor of floats whose memory is to be set before each use. */
static fv_tensor *array_like(const fv_tensor *tensor) {
    static const float placeholder;
    return tensor ? fv_tensor_wrap(FV_F32, tensor->shape, NULL, &placeholder, NULL, NULL) : NULL;
}

/* A first run finds the sizes of the output and the state, and compiles a GPU's kernels. */
static fv_status make_results(fv_predictor *p) {
    FV_SCOPED fv_dict *first = p->state ? fv_dict_new() : NULL;
    FV_NEED(first || !p->state);
    FV_SCOPED fv_result *result = evaluate(p, first);
    FV_NEED(result);
    fv_spec spec = fv_spec_of(result->tensor);
    if (!fv_has_spec(p->output, spec)) {
        FV_SCOPED fv_tensor *output = fv_filled(p->ctx, spec.dtype, spec.shape, 0);
        FV_SCOPED fv_tensor *array = array_like(output);
        FV_NEED(array);
        fv_replace(&p->output, fv_steal(&output));
        fv_replace(&p->output_array, fv_steal(&array));
    }
    return first ? make_state(p, first) : FV_OK;
}

static fv_status play(void *argument) {
    const fv_predictor *p = argument;
    return fv_tape_play(p->ctx, p->tape);
}

static fv_status trace(fv_predictor *p) {
    int state_count = (int)fv_dict_count(p->state), count = p->input_count + state_count;
    FV_SCOPED_MEMORY fv_tensor **varying = fv_alloc_zeros((size_t)count, sizeof(fv_tensor *));
    FV_NEED(varying);
    for (int i = 0; i < count; i++)
        varying[i] = i < state_count ? fv_dict_at(p->state, i) : p->inputs[i - state_count];
    FV_NEED(p->tape = fv_trace(p->ctx, run_layers, p, varying, count));
    /* What the first run left cached would lie idle beside the tape's own memory. */
    fv_pool_trim(fv_context_pool(p->ctx), 0);
    FV_SCOPED fv_storage *arena = fv_arena_new(p->ctx, p->tape->arena_bytes);
    FV_NEED(arena);
    fv_tape_bind(p->tape, arena);
    FV_TRY(fv_tape_refresh(p->ctx, p->tape));
    FV_TRY(play(p)); /* now, since the first playing may take memory and start threads */
    if (!fv_can_record(p->ctx)) return FV_OK;
    fv_saved_error callers_error = fv_error_save();
    p->recording = fv_record(p->ctx, play, p);
    FV_NEED(p->recording || !p->ctx->modes->strict);
    fv_error_restore(&callers_error); /* the tape itself can be played */
    return FV_OK;
}

static uint64_t fingerprint_of(const fv_predictor *p) {
    return fv_fingerprint(p->network) ^ fv_work_fingerprint(p->ctx);
}

static bool is_current(const fv_predictor *p) {
    return p->is_prepared && p->fingerprint == fingerprint_of(p);
}

static fv_status prepare(fv_predictor *p) {
    FV_OWN_FLOATS();
    const fv_device *device = fv_weights_device(p->network);
    if (device && device != p->ctx->device)
        return fv_fail(FV_ERROR_STATE,
                       "the predictor runs on %s, but its network has been moved to %s",
                       p->ctx->device->name, device->name);
    drop_preparation(p);
    int64_t fallbacks = p->ctx->counts[FV_COUNT_FALLBACKS];
    FV_TRY(make_results(p));
    if (fallbacks == p->ctx->counts[FV_COUNT_FALLBACKS] && fv_is_traceable(p->network))
        FV_TRY(trace(p));
    p->fingerprint = fingerprint_of(p);
    p->is_prepared = true;
    return FV_OK;
}

static fv_status keep_prepared(fv_predictor *p) {
    if (!is_current(p)) FV_TRY(prepare(p));
    return p->tape ? fv_tape_refresh(p->ctx, p->tape) : FV_OK;
}

/* Threads may make their predictors at once, and only the first must move the weights. */
static fv_status move_network(const fv_predictor *p) {
    static fv_lock lock = FV_LOCK(FV_FORK_RESETS);
    fv_lock_take(&lock);
    fv_status status = fv_to(p->network, p->ctx);
    fv_lock_release(&lock);
    return status;
}

static fv_status set_up(fv_predictor *p, const fv_spec *inputs, const char *options) {
    settings given;
    fv_spec output;
    FV_SCOPED_JSON cJSON *json = fv_json_from_options(options);
    FV_NEED(json);
    if (fv_options_read(options_table, json, "", &given) != FV_OK)
        return fv_fail_within("predictor");
    if (given.carry) FV_NEED(p->state = fv_dict_new());
    FV_TRY(fv_layer_output(p->network, inputs, p->input_count, &output));
    for (int i = 0; i < p->input_count; i++)
        FV_NEED(p->inputs[i] = fv_filled(p->ctx, inputs[i].dtype, inputs[i].shape, 0));
    FV_NEED(p->input_array = array_like(p->inputs[0]));
    FV_TRY(move_network(p));
    return prepare(p);
}

fv_predictor *fv_predictor_new(fv_context *ctx, fv_layer *network, const fv_spec *inputs, int count,
                               const char *options) {
    if (!FV_IS(ctx, CONTEXT) || !FV_IS(network, LAYER) || !FV_GIVEN(inputs)) return NULL;
    if (count < 1)
        return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "%s: a layer needs at least one input", __func__);
    FV_SCOPED fv_predictor *p =
        fv_object_new(FV_TYPE_PREDICTOR, sizeof *p + (size_t)count * sizeof(fv_tensor *), destroy);
    if (!p) return NULL;
    p->ctx = fv_ref(ctx);
    p->network = fv_ref(network);
    p->input_count = count;
    return set_up(p, inputs, options) == FV_OK ? fv_steal(&p) : NULL;
}

static fv_status load_inputs(const fv_predictor *p, fv_tensor *const *inputs, int count) {
    if (count != p->input_count)
        return fv_fail(FV_ERROR_SHAPE, "the predictor was prepared for %d input%s, got %d",
                       p->input_count, p->input_count == 1 ? "" : "s", count);
    for (int i = 0; i < count; i++) {
        FV_NEED(fv_object_is(inputs[i], FV_TYPE_TENSOR, "fv_predictor_run", "inputs"));
        if (!fv_shape_equal(&inputs[i]->shape, &p->inputs[i]->shape))
            return fv_fail(FV_ERROR_SHAPE,
                           "the predictor's input %d was prepared for shape %s, got %s", i,
                           FV_SHOW(p->inputs[i]->shape), FV_SHOW(inputs[i]->shape));
        FV_TRY(fv_copy(p->ctx, p->inputs[i], inputs[i]));
    }
    return FV_OK;
}

static fv_status run_loaded(fv_predictor *p) {
    bool replays = p->recording && !p->ctx->profiler;
    FV_TRY(replays ? fv_replay(p->ctx, p->recording) : p->tape ? play(p) : run_layers(p));
    p->has_run = true;
    return copy_state(p->ctx, p->state, p->next_state);
}

fv_status fv_predictor_run(fv_predictor *predictor, fv_tensor *const *inputs, int count) {
    FV_NEED(FV_IS(predictor, PREDICTOR) && FV_GIVEN(inputs));
    FV_TRY(load_inputs(predictor, inputs, count));
    FV_TRY(keep_prepared(predictor));
    return run_loaded(predictor);
}

fv_status fv_predictor_prepare(fv_predictor *predictor) {
    FV_NEED(FV_IS(predictor, PREDICTOR));
    return keep_prepared(predictor);
}

fv_tensor *fv_predictor_output(const fv_predictor *predictor) {
    if (!FV_IS(predictor, PREDICTOR)) return NULL;
    if (predictor->has_run) return predictor->output;
    return FV_FAIL_NULL(FV_ERROR_STATE, "the predictor has not run since it was prepared");
}

fv_status fv_predictor_predict(fv_predictor *predictor, const float *input, float *output,
                               int64_t capacity) {
    FV_NEED(FV_IS(predictor, PREDICTOR) && FV_GIVEN(input) && FV_GIVEN(output));
    predictor->input_array->storage->handle = (void *)input;
    FV_TRY(load_inputs(predictor, &predictor->input_array, 1));
    FV_TRY(keep_prepared(predictor));
    FV_TRY(fv_check_capacity(predictor->output, capacity));
    FV_TRY(run_loaded(predictor));
    predictor->output_array->storage->handle = output;
    return fv_copy(predictor->ctx, predictor->output_array, predictor->output);
}

fv_status fv_predictor_reset(fv_predictor *predictor) {
    FV_NEED(FV_IS(predictor, PREDICTOR));
    for (int64_t i = 0; i < fv_dict_count(predictor->state); i++)
        FV_TRY(fv_fill(predictor->ctx, fv_dict_at(predictor->state, i), 0));
    return FV_OK;
}

bool fv_predictor_is_real_time(const fv_predictor *predictor) {
    return predictor && FV_IS(predictor, PREDICTOR) && predictor->tape &&
           predictor->ctx == predictor->ctx->host && !predictor->ctx->profiler &&
           is_current(predictor);
}
