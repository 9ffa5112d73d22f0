#include "check/culprit.h"

#include "check/pass.h"

/* One network on the way down. The trial's copy is what runs; the original is what is checked,
 * since it has its own precisions. */
typedef struct search {
    const fv_trial *trial;
    const fv_record *record;
    fv_culprit *culprit;
    bool wants_networks;
    const fv_graph *original;
    const fv_path *path;
    int depth;
} search;

/* Leaves the count at 0 if the harness cannot take such inputs. */
static fv_status read_signature(const fv_layer *layer, fv_result *const *inputs, int count,
                                fv_signature *signature) {
    *signature = (fv_signature){0};
    if (count > FV_MAX_CHECK_INPUTS) return FV_OK;
    for (int i = 0; i < count; i++) {
        signature->inputs[i] = fv_spec_of(fv_result_tensor(inputs[i]));
        if (fv_shape_count(signature->inputs[i].shape) == 0) return FV_OK;
    }
    fv_findings findings = {0};
    FV_TRY(fv_infer(layer, signature->inputs, count, &signature->output, &findings));
    signature->mixes_batch = findings.mixes_batch;
    signature->is_random = findings.is_random;
    if (fv_shape_count(signature->output.shape) > 0) signature->count = count;
    return FV_OK;
}

/* A sound layer may meet a mask of infinities, or nothing but kinks. That counts against it only if
 * the network failed in the same way. */
static bool is_at_fault(const fv_record *part, const fv_record *whole) {
    if (part->status == FV_OK || !part->failed) return false;
    if (!part->latest.is_inconclusive) return true;
    return whole->latest.is_inconclusive && part->failed == whole->failed;
}

/* Fails to end the walk, also when it has found the culprit. */
static fv_status check_alone(const search *s, const fv_entry *entry, const fv_layer *original,
                             fv_result *const *inputs) {
    fv_culprit *culprit = s->culprit;
    fv_signature signature;
    FV_TRY(read_signature(entry->layer, inputs, entry->source_count, &signature));
    if (signature.count == 0) return FV_OK;
    fv_surroundings surroundings = {inputs, entry->layer};
    culprit->trial = (fv_trial){.ctx = s->trial->ctx,
                                .original = original,
                                .surroundings = &surroundings,
                                .signature = signature,
                                .seed = s->trial->seed,
                                .samples = s->trial->samples};
    fv_status status = fv_run_checklist(&culprit->trial, &culprit->record);
    culprit->trial.surroundings = NULL;
    if (status == FV_ERROR_MEMORY) return status;
    if (!is_at_fault(&culprit->record, s->record)) {
        fv_trial_free(&culprit->trial);
        culprit->trial = (fv_trial){0};
        return FV_OK;
    }
    FV_NEED(culprit->path = fv_buffer_new());
    fv_path_print(culprit->path, s->path);
    FV_TRY(fv_buffer_status(culprit->path));
    culprit->layer = original;
    culprit->depth = s->depth;
    return status;
}

static fv_result *visit_entry(void *user, fv_context *ctx, const fv_graph *network, int position,
                              fv_result *const *inputs) {
    const search *outer = user;
    const fv_entry *entry = &network->entries[position];
    const fv_layer *original = outer->original->entries[position].layer;
    fv_path path = {outer->path, fv_entry_name(network, position)};
    search s = *outer;
    s.original = original->network;
    s.path = &path;
    s.culprit->positions[s.depth++] = position;

    if (!original->network) {
        if (!s.wants_networks && check_alone(&s, entry, original, inputs) != FV_OK) return NULL;
        return fv_eval(ctx, entry->layer, inputs, entry->source_count);
    }
    FV_SCOPED fv_result *output =
        fv_eval_entries(visit_entry, &s, ctx, entry->layer->network, inputs);
    if (output && s.wants_networks && check_alone(&s, entry, original, inputs) != FV_OK)
        return NULL;
    return fv_steal(&output);
}

static fv_result *visit_network(void *user, fv_context *ctx, fv_layer *layer,
                                fv_result *const *inputs, int count) {
    (void)count;
    return fv_eval_entries(visit_entry, user, ctx, layer->network, inputs);
}

fv_status fv_find_culprit(const fv_trial *trial, const fv_record *record, fv_culprit *culprit) {
    culprit->was_sought = true;
    for (int round = 0; round < 2 && !culprit->layer; round++) {
        search s = {trial, record, culprit, round == 1, .original = trial->original->network};
        FV_SCOPED_STEPS fv_steps steps = {
            .pass = {.forward_only = true, .eval = visit_network, .user = &s}};
        FV_TRY(fv_steps_begin(trial, &steps));
        FV_SCOPED fv_result *output = fv_steps_forward(trial, &steps);
        if (output || culprit->layer) continue;
        if (fv_error_code() == FV_ERROR_MEMORY) return FV_ERROR_MEMORY;
        culprit->was_sought = false; /* some layers were out of reach */
        break;
    }
    return FV_OK;
}

void fv_culprit_free(fv_culprit *culprit) {
    fv_trial_free(&culprit->trial);
    fv_unref(culprit->path);
}
