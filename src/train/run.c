/* A run of fv_fit in a checkpoint: a scalar for each field, and the best weights so far. */
#include "train/fit.h"

/* What must be the same for a run to go on. */
typedef struct terms {
    int64_t items, batch, accumulate, shuffle, best_by_accuracy, drop_last;
} terms;

typedef struct field {
    const char *name;
    size_t offset;
    fv_dtype dtype;
} field;

#define TERM(name)                                                                                 \
    { #name, offsetof(terms, name), FV_I64 }
#define STATE(name, member, dtype)                                                                 \
    { name, offsetof(fv_run_state, member), dtype }

static const field term_fields[] = {
    TERM(items),     TERM(batch), TERM(accumulate), TERM(shuffle), TERM(best_by_accuracy),
    TERM(drop_last), {0}};

static const field state_fields[] = {STATE("epoch", epoch, FV_I64),
                                     STATE("step", step, FV_I64),
                                     STATE("next_batch", batch, FV_I64),
                                     STATE("steps_in_all", steps_in_all, FV_I64),
                                     STATE("shuffle_draw", shuffle_draw, FV_I64),
                                     STATE("first_options", first_options, FV_I64),
                                     STATE("loss_sum", loss[FV_LOSS_SUM], FV_F64),
                                     STATE("loss_items", loss[FV_LOSS_WEIGHT], FV_F64),
                                     STATE("best_epoch", stopping.best_epoch, FV_I64),
                                     STATE("best_score", stopping.best_score, FV_F64),
                                     {0}};

/* A callback makes its own batches. */
static terms terms_of(const fv_fit_options *options, int64_t items) {
    bool is_sized = items >= 0;
    return (terms){items,
                   is_sized ? options->batch : 0,
                   options->accumulate,
                   is_sized && options->shuffle,
                   options->best_by_accuracy,
                   is_sized && options->drop_last};
}

static fv_status put_fields(fv_dict *tensors, const field *fields, const void *values) {
    for (const field *f = fields; f->name; f++)
        FV_TRY(fv_checkpoint_put(
            tensors, "run/", f->name,
            fv_tensor_new(f->dtype, (fv_shape){0}, (const char *)values + f->offset)));
    return FV_OK;
}

fv_status fv_run_save(const fv_run_state *run, fv_step *step, const fv_fit_options *options,
                      int64_t items, const char *path) {
    if (!fv_is_first_rank(options->cluster)) return FV_OK;
    FV_SCOPED fv_dict *tensors = fv_dict_new();
    FV_NEED(tensors);
    terms present = terms_of(options, items);
    FV_TRY(put_fields(tensors, term_fields, &present));
    FV_TRY(put_fields(tensors, state_fields, run));
    const fv_dict *best = run->stopping.best_weights;
    for (int64_t i = 0; best && i < fv_dict_count(best); i++)
        FV_TRY(fv_checkpoint_put(tensors, "best/", fv_dict_name(best, i),
                                 fv_ref(fv_dict_at(best, i))));
    return fv_checkpoint_write(step->ctx, step->network, step->optimizer, tensors, path);
}

typedef struct resumption {
    fv_run_state *run;
    fv_step *step;
    terms terms;
    bool keeps_best;
} resumption;

static int64_t hash_of(const char *text) {
    return (int64_t)(fv_hash(FV_HASH_START, text, strlen(text)) >> 1);
}

/* A term that is absent is 0, so that later versions can add some. */
static fv_status check_terms(const fv_catalog *checkpoint, const terms *present) {
    if (!fv_catalog_find(checkpoint, "checkpoint/run/items"))
        return fv_fail(FV_ERROR_FORMAT, "it has no position in the data: fv_fit did not write it");
    for (const field *f = term_fields; f->name; f++) {
        int64_t saved = 0, given = *(const int64_t *)((const char *)present + f->offset);
        FV_SCOPED fv_tensor *term = NULL;
        FV_TRY(fv_checkpoint_find(checkpoint, "run/", f->name, (fv_shape){0}, &term));
        if (term) FV_TRY(fv_read(NULL, term, FV_I64, &saved));
        if (saved != given)
            return fv_fail(FV_ERROR_OPTION, "it does not fit this run: it has %s %lld, not %lld",
                           f->name, (long long)saved, (long long)given);
    }
    return FV_OK;
}

/* The checkpoint's options replace the optimizer's, which must not hide a change that was meant. */
static fv_status read_state(const fv_catalog *checkpoint, fv_run_state *run) {
    int64_t present = run->first_options;
    for (const field *f = state_fields; f->name; f++)
        FV_TRY(fv_checkpoint_get(checkpoint, "run/", f->name, (fv_spec){.dtype = f->dtype},
                                 (char *)run + f->offset));
    int64_t best = run->stopping.best_epoch;
    if (!fv_is_saved_count(run->epoch) || !fv_is_saved_count(run->step) ||
        !fv_is_saved_count(run->batch) || !fv_is_saved_count(run->steps_in_all) || best < -1 ||
        best >= run->epoch)
        return fv_fail(FV_ERROR_FORMAT, "its position in the data is out of range");
    FV_SCOPED_MEMORY char *saved = fv_checkpoint_optimizer(checkpoint);
    FV_NEED(saved);
    if (present == run->first_options || present == hash_of(saved)) return FV_OK;
    return fv_fail(FV_ERROR_OPTION, "it does not fit this run: it has another optimizer, %.600s",
                   saved);
}

/* A run that kept no weights starts looking for the best anew. */
static fv_status read_best(const fv_catalog *checkpoint, const fv_layer *network,
                           fv_stopping *stopping) {
    FV_SCOPED fv_dict *parameters = fv_named_parameters(network, NULL);
    FV_SCOPED fv_dict *best = fv_dict_new();
    FV_NEED(parameters && best);
    for (int64_t i = 0; i < fv_dict_count(parameters); i++) {
        const char *name = fv_dict_name(parameters, i);
        const fv_parameter *parameter = fv_dict_at(parameters, i);
        FV_SCOPED fv_tensor *weight = NULL;
        FV_TRY(fv_checkpoint_find(checkpoint, "best/", name, parameter->shape, &weight));
        if (!weight) {
            stopping->best_epoch = -1;
            return FV_OK;
        }
        FV_TRY(fv_dict_put(best, name, weight));
    }
    stopping->best_weights = fv_steal(&best);
    return FV_OK;
}

static fv_status resume(const fv_catalog *checkpoint, void *state) {
    const resumption *r = state;
    FV_TRY(check_terms(checkpoint, &r->terms));
    FV_TRY(read_state(checkpoint, r->run));
    if (r->keeps_best) FV_TRY(read_best(checkpoint, r->step->network, &r->run->stopping));
    return fv_checkpoint_restore(checkpoint, r->step->ctx, r->step->network, r->step->optimizer);
}

/* So that no long run finds out at its first checkpoint. */
static fv_status check_writable(const char *path) {
    fv_new_file file;
    if (fv_os_create(&file, path) != FV_OK) return fv_fail_in_file(path);
    fv_os_finish(&file, FV_ERROR_STATE); /* which discards it */
    return FV_OK;
}

fv_status fv_run_begin(fv_run_state *run, fv_step *step, const fv_fit_options *options,
                       int64_t items) {
    const char *paths[] = {options->checkpoint, options->interrupt_checkpoint};
    for (int i = 0; fv_is_first_rank(options->cluster) && i < FV_LENGTH(paths); i++)
        if (paths[i]) FV_TRY(check_writable(paths[i]));
    FV_SCOPED fv_buffer *json = fv_optimizer_json(step->optimizer);
    FV_NEED(json);
    *run = (fv_run_state){.first_options = hash_of(json->data), .stopping.best_epoch = -1};
    if (!options->resume) return FV_OK;
    return fv_checkpoint_read(
        options->resume, resume,
        &(resumption){run, step, terms_of(options, items), options->patience > 0});
}

/* With a checkpoint from the start, the job can be resumed whenever a rank dies. */
fv_status fv_run_share(const fv_run_state *run, fv_step *step, const fv_fit_options *options,
                       int64_t items) {
    const terms of_run = terms_of(options, items);
    const int64_t others[] = {run->steps_in_all,
                              options->epochs,
                              options->report_every,
                              options->patience,
                              options->is_interrupted ? 1 + (options->interrupt_checkpoint != NULL)
                                                      : 0,
                              options->checkpoint ? options->checkpoint_every : -1,
                              options->validation ? fv_data_size(options->validation) : 0};
    fv_agenda agenda = {"starting to train",
                        fv_hash(fv_hash(0, &of_run, sizeof of_run), others, sizeof others),
                        "the ranks differ in the size of their data, or in their options"};
    FV_TRY(fv_cluster_meet(options->cluster, FV_OK, agenda, NULL));
    FV_TRY(fv_step_share(step, options->cluster));
    if (!options->checkpoint || fv_os_exists(options->checkpoint)) return FV_OK;
    return fv_run_save(run, step, options, items, options->checkpoint);
}
