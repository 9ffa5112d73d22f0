#include "train/checkpoint.h"

#include "core/floats.h"
#include "io/assign.h"
#include "io/safetensors.h"
#include "io/save.h"
#include "layers/weights.h"

#include <fovea/train.h>

#define PREFIX "checkpoint/"

enum { VERSION = 1 };
enum { PAIRS, VARIABLES, EVALUATIONS, SEARCH_COUNT };
enum { SEED, DEVICE_DRAWS, HOST_DRAWS, RANDOM_COUNT };

static const char *const slot_kinds[FV_STATE_SLOTS] = {"first/", "second/", "third/"};
static const fv_spec one_integer = {.dtype = FV_I64}, one_number = {.dtype = FV_F64};
static const fv_spec random_spec = {FV_I64, {1, {RANDOM_COUNT}}};
static const fv_spec search_spec = {FV_I64, {1, {SEARCH_COUNT}}};

static fv_buffer *full_name(const char *kind, const char *name) {
    fv_buffer *text = fv_buffer_new();
    if (text) fv_buffer_print(text, PREFIX "%s%s", kind, name);
    return text ? fv_buffer_finish(text) : NULL;
}

fv_status fv_checkpoint_check_name(const char *path) {
    if (fv_ends_with(path, ".safetensors")) return FV_OK;
    fv_fail(FV_ERROR_ARGUMENT, "a checkpoint's name must end in .safetensors");
    return fv_fail_in_file(path);
}

/* A checkpoint with an optimizer's state and not its weights could not be resumed. */
static fv_status check_pair(const fv_layer *network, const fv_optimizer *optimizer) {
    FV_TRY(fv_optimizer_check_current(optimizer));
    FV_SCOPED fv_dict *parameters = fv_named_parameters(network, NULL);
    FV_SCOPED_TABLE fv_table known = {0};
    FV_NEED(parameters);
    for (int64_t i = 0; i < fv_dict_count(parameters); i++)
        FV_TRY(fv_table_add(&known, &(void *){fv_dict_at(parameters, i)}, sizeof(void *), NULL));
    for (int i = 0; i < optimizer->count; i++)
        if (fv_table_find(&known, &optimizer->trained[i].parameter, sizeof(void *)) < 0)
            return fv_fail(FV_ERROR_ARGUMENT,
                           "the optimizer's \"%s\" is not a weight of this network",
                           fv_dict_name(optimizer->parameters, i));
    return FV_OK;
}

/* Writing. */

fv_status fv_checkpoint_put(fv_dict *tensors, const char *kind, const char *name,
                            fv_tensor *tensor) {
    FV_SCOPED fv_tensor *taken = tensor;
    FV_SCOPED fv_buffer *key = taken ? full_name(kind, name) : NULL;
    FV_NEED(key);
    return fv_dict_put(tensors, key->data, taken);
}

/* A run that has diverged must not replace its last good checkpoint. */
static fv_status check_finite(fv_context *ctx, const fv_optimizer *optimizer) {
    for (int i = 0; i < optimizer->count; i++) {
        const fv_parameter *parameter = optimizer->trained[i].parameter;
        fv_tensor *weight = fv_parameter_tensor(parameter);
        bool changes = fv_parameter_trainable(parameter) || fv_parameter_is_state(parameter);
        if (!weight || !changes) continue;
        FV_SCOPED fv_context *worker = fv_context_for(ctx, fv_device_of(weight));
        FV_SCOPED fv_tensor *total = worker ? fv_tensor_empty(worker, FV_F64, (fv_shape){0}) : NULL;
        double sum;
        FV_NEED(total);
        FV_TRY(fv_sum(worker, total, weight, 1));
        FV_TRY(fv_read(worker, total, FV_F64, &sum));
        if (!isfinite(sum))
            return fv_fail(
                FV_ERROR_NOT_FINITE,
                "training has diverged, so no checkpoint is written: \"%s\" is not finite",
                fv_dict_name(optimizer->parameters, i));
    }
    return FV_OK;
}

static fv_status put_random(fv_dict *tensors, fv_context *ctx) {
    int64_t random[RANDOM_COUNT] = {ctx->modes->seed, 0, ctx->host_draws};
    if (ctx->random_state) FV_TRY(fv_read(ctx, ctx->random_state, FV_I64, random));
    return fv_checkpoint_put(tensors, "random", "",
                             fv_tensor_new(FV_I64, random_spec.shape, random));
}

static fv_status put_search(fv_dict *tensors, const fv_optimizer *optimizer) {
    const fv_history *history = &optimizer->history;
    if (!history->rows) return FV_OK;
    int64_t counts[SEARCH_COUNT] = {history->pairs, history->variables,
                                    optimizer->outcome.evaluations};
    FV_TRY(fv_checkpoint_put(tensors, "search/", "counts",
                             fv_tensor_new(FV_I64, search_spec.shape, counts)));
    FV_TRY(fv_checkpoint_put(tensors, "search/", "scale",
                             fv_tensor_new(FV_F64, one_number.shape, &history->scale)));
    return fv_checkpoint_put(tensors, "search/", "history", fv_ref(history->rows));
}

static fv_status put_optimizer(fv_dict *tensors, const fv_optimizer *optimizer) {
    FV_SCOPED fv_buffer *json = fv_optimizer_json(optimizer);
    FV_SCOPED fv_tensor *steps = fv_contiguous(NULL, optimizer->steps);
    FV_NEED(json && steps);
    FV_TRY(fv_checkpoint_put(tensors, "optimizer", "",
                             fv_tensor_new(FV_U8, FV_SHAPE((int64_t)json->size), json->data)));
    FV_TRY(fv_checkpoint_put(tensors, "tally", "", fv_ref(optimizer->tally)));
    for (int i = 0; i < optimizer->count; i++) {
        const char *name = fv_dict_name(optimizer->parameters, i);
        FV_TRY(fv_checkpoint_put(tensors, "steps/", name,
                                 fv_tensor_new(FV_F64, one_number.shape, fv_address_at(steps, i))));
        for (int slot = 0; slot < FV_STATE_SLOTS; slot++) {
            fv_tensor *state = optimizer->trained[i].state[slot];
            if (state) FV_TRY(fv_checkpoint_put(tensors, slot_kinds[slot], name, fv_ref(state)));
        }
    }
    return put_search(tensors, optimizer);
}

fv_status fv_checkpoint_write(fv_context *ctx, fv_layer *network, const fv_optimizer *optimizer,
                              fv_dict *tensors, const char *path) {
    FV_TRY(check_pair(network, optimizer));
    FV_TRY(check_finite(ctx, optimizer));
    FV_TRY(fv_checkpoint_put(tensors, "version", "",
                             fv_tensor_new(FV_I64, one_integer.shape, &(int64_t){VERSION})));
    if (ctx) FV_TRY(put_random(tensors, ctx));
    FV_TRY(put_optimizer(tensors, optimizer));
    FV_TRY(fv_checkpoint_put(tensors, "checksum", "",
                             fv_tensor_new(FV_U8, FV_SHAPE(FV_CHECKSUM_SIZE), NULL)));
    return fv_save_with(network, tensors, path);
}

fv_status fv_checkpoint_save(fv_context *ctx, fv_layer *network, fv_optimizer *optimizer,
                             const char *path) {
    FV_OWN_FLOATS();
    FV_NEED((!ctx || FV_IS(ctx, CONTEXT)) && FV_IS(network, LAYER) && FV_IS(optimizer, OPTIMIZER) &&
            FV_GIVEN(path));
    FV_TRY(fv_checkpoint_check_name(path));
    FV_SCOPED fv_dict *tensors = fv_dict_new();
    FV_NEED(tensors);
    return fv_checkpoint_write(ctx, network, optimizer, tensors, path);
}

/* Reading. */

fv_status fv_checkpoint_find(const fv_catalog *checkpoint, const char *kind, const char *name,
                             fv_shape shape, fv_tensor **tensor) {
    FV_SCOPED fv_buffer *key = full_name(kind, name);
    FV_NEED(key);
    const fv_stored *stored = fv_catalog_find(checkpoint, key->data);
    if (stored && !fv_shape_equal(&stored->shape, &shape))
        return fv_fail(FV_ERROR_SHAPE, "it does not fit the model: \"%s\" has shape %s, not %s",
                       key->data, FV_SHOW(stored->shape), FV_SHOW(shape));
    if (stored) FV_NEED(*tensor = fv_catalog_read(checkpoint, stored));
    return FV_OK;
}

static fv_status fail_missing(const char *kind, const char *name) {
    return fv_fail(FV_ERROR_FORMAT, "it has no tensor \"" PREFIX "%s%s\"", kind, name);
}

fv_status fv_checkpoint_get(const fv_catalog *checkpoint, const char *kind, const char *name,
                            fv_spec spec, void *values) {
    FV_SCOPED fv_tensor *tensor = NULL;
    FV_TRY(fv_checkpoint_find(checkpoint, kind, name, spec.shape, &tensor));
    return tensor ? fv_read(NULL, tensor, spec.dtype, values) : fail_missing(kind, name);
}

static fv_status open_and_use(const char *path, fv_checkpoint_user use, void *state) {
    FV_SCOPED_READER fv_reader reader = {0};
    FV_SCOPED_CATALOG fv_catalog checkpoint = {0};
    FV_TRY(fv_reader_open(&reader, path));
    FV_TRY(fv_safetensors_open(&checkpoint, &reader));
    if (!fv_catalog_find(&checkpoint, FV_CHECKSUM_NAME)) {
        fail_missing("checksum", "");
        return fv_fail_within("it is not a checkpoint");
    }
    int64_t version = 0;
    FV_TRY(fv_checkpoint_get(&checkpoint, "version", "", one_integer, &version));
    if (version == VERSION) return use(&checkpoint, state);
    return fv_fail(FV_ERROR_FORMAT, "it is a checkpoint of version %lld: Fovea %s reads version %d",
                   (long long)version, FV_VERSION, VERSION);
}

fv_status fv_checkpoint_read(const char *path, fv_checkpoint_user use, void *state) {
    return open_and_use(path, use, state) == FV_OK ? FV_OK : fv_fail_in_file(path);
}

char *fv_checkpoint_optimizer(const fv_catalog *checkpoint) {
    const fv_stored *stored = fv_catalog_find(checkpoint, PREFIX "optimizer");
    if (stored) return fv_reader_text(checkpoint->reader, stored->offset, fv_stored_size(stored));
    fail_missing("optimizer", "");
    return NULL;
}

static int64_t count_of_kind(const fv_catalog *checkpoint, const char *start) {
    int64_t count = 0;
    for (int64_t i = 0; i < checkpoint->names.count; i++)
        count += fv_starts_with(checkpoint->items[i].name, start);
    return count;
}

static fv_status read_parameter_state(const fv_catalog *checkpoint, fv_optimizer *into, int index) {
    const char *name = fv_dict_name(into->parameters, index);
    fv_trained *trained = &into->trained[index];
    FV_SCOPED fv_tensor *steps = NULL;
    FV_TRY(fv_checkpoint_find(checkpoint, "steps/", name, one_number.shape, &steps));
    if (!steps)
        return fv_fail(FV_ERROR_SHAPE, "it does not fit the model: its optimizer has no \"%s\"",
                       name);
    FV_TRY(fv_read(NULL, steps, FV_F64, fv_address_at(into->steps, index)));
    for (int slot = 0; slot < FV_STATE_SLOTS; slot++)
        FV_TRY(fv_checkpoint_find(checkpoint, slot_kinds[slot], name, trained->parameter->shape,
                                  &trained->state[slot]));
    return FV_OK;
}

/* A history of the wrong shape is dropped when it is next used. */
static fv_status read_search(const fv_catalog *checkpoint, fv_optimizer *into) {
    const fv_stored *stored = fv_catalog_find(checkpoint, PREFIX "search/history");
    if (!stored) return FV_OK;
    fv_history *history = &into->history;
    int64_t counts[SEARCH_COUNT] = {0};
    FV_TRY(fv_checkpoint_get(checkpoint, "search/", "counts", search_spec, counts));
    FV_TRY(fv_checkpoint_get(checkpoint, "search/", "scale", one_number, &history->scale));
    if (!fv_is_saved_count(counts[PAIRS]) || !fv_is_saved_count(counts[EVALUATIONS]))
        return fv_fail(FV_ERROR_FORMAT, "the counts of its search are out of range");
    history->pairs = counts[PAIRS];
    history->variables = counts[VARIABLES];
    into->outcome.evaluations = counts[EVALUATIONS];
    FV_NEED(history->rows = fv_catalog_read(checkpoint, stored));
    return FV_OK;
}

static fv_status read_state(const fv_catalog *checkpoint, fv_optimizer *into,
                            const fv_optimizer *present) {
    if (into->settings.policy.method != present->settings.policy.method)
        return fv_fail(FV_ERROR_OPTION, "its optimizer is %s, not %s", fv_optimizer_type(into).text,
                       fv_optimizer_type(present).text);
    int64_t count = count_of_kind(checkpoint, PREFIX "steps/");
    if (count != into->count)
        return fv_fail(FV_ERROR_SHAPE,
                       "it does not fit the model: its optimizer has %lld parameters, not %d",
                       (long long)count, into->count);
    for (int i = 0; i < into->count; i++) FV_TRY(read_parameter_state(checkpoint, into, i));
    FV_TRY(read_search(checkpoint, into));
    into->planned_steps = present->planned_steps;
    return fv_checkpoint_get(checkpoint, "tally", "", fv_spec_of(into->tally),
                             fv_address(into->tally));
}

/* Returns a new optimizer of the same parameters as `present`, as the checkpoint has it. */
static fv_optimizer *read_optimizer(const fv_catalog *checkpoint, const fv_optimizer *present) {
    FV_SCOPED_MEMORY char *json = fv_checkpoint_optimizer(checkpoint);
    FV_SCOPED fv_optimizer *read = json ? fv_optimizer_like(present, json) : NULL;
    if (json && !read) fv_fail_within("its optimizer");
    return read && read_state(checkpoint, read, present) == FV_OK ? fv_steal(&read) : NULL;
}

/* The context's own tensor is overwritten, since recorded steps may read it. */
static fv_status restore_weights_and_random(const fv_catalog *checkpoint, fv_context *ctx,
                                            fv_layer *network) {
    int64_t random[RANDOM_COUNT] = {0};
    FV_TRY(fv_checkpoint_get(checkpoint, "random", "", random_spec, random));
    if (random[HOST_DRAWS] < 0 || random[HOST_DRAWS] > INT64_MAX / 4)
        return fv_fail(FV_ERROR_FORMAT, "its count of random draws is out of range");
    FV_SCOPED fv_tensor *on_host = fv_tensor_new(FV_I64, FV_SHAPE(HOST_DRAWS), random);
    FV_SCOPED fv_tensor *state = fv_converted(ctx, on_host, FV_I64);
    FV_NEED(state);
    FV_TRY(fv_assign_weights(network, checkpoint));
    if (ctx->random_state)
        FV_TRY(fv_copy(ctx, ctx->random_state, state));
    else
        ctx->random_state = fv_steal(&state);
    ctx->modes->seed = random[SEED];
    ctx->host_draws = random[HOST_DRAWS];
    return FV_OK;
}

fv_status fv_checkpoint_restore(const fv_catalog *checkpoint, fv_context *ctx, fv_layer *network,
                                fv_optimizer *optimizer) {
    FV_TRY(check_pair(network, optimizer));
    FV_SCOPED fv_optimizer *read = read_optimizer(checkpoint, optimizer);
    FV_NEED(read);
    FV_TRY(ctx ? restore_weights_and_random(checkpoint, ctx, network)
               : fv_assign_weights(network, checkpoint));
    fv_optimizer_swap(optimizer, read);
    return FV_OK;
}

typedef struct restoration {
    fv_context *ctx;
    fv_layer *network;
    fv_optimizer *optimizer;
} restoration;

static fv_status restore(const fv_catalog *checkpoint, void *state) {
    const restoration *r = state;
    return fv_checkpoint_restore(checkpoint, r->ctx, r->network, r->optimizer);
}

fv_status fv_checkpoint_load(fv_context *ctx, fv_layer *network, fv_optimizer *optimizer,
                             const char *path) {
    FV_OWN_FLOATS();
    FV_NEED((!ctx || FV_IS(ctx, CONTEXT)) && FV_IS(network, LAYER) && FV_IS(optimizer, OPTIMIZER) &&
            FV_GIVEN(path));
    return fv_checkpoint_read(path, restore, &(restoration){ctx, network, optimizer});
}
