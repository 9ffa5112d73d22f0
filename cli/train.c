#include "commands.h"
#include "data_flags.h"
#include "data_sets.h"
#include "divergence.h"
#include "history.h"
#include "signals.h"
#include "starter.h"
#include "system.h"
#include "tuning.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SECONDS_BETWEEN_HISTORIES 2.0

static const flag flags[] = {
    OPTIONAL_FLAG("MODEL", NULL, TEXT, model,
                  "a .json or .safetensors model (a small one that fits the data)"),
    REQUIRED_FLAG(
        "--data", "DATA", TEXT, data,
        "a .csv, .tsv, .npy, .npz or tensor file, or a folder of IDX files or of images by class"),
    REQUIRED_FLAG("--out", "OUT", TEXT, out, "the trained model; it ends in .json or .safetensors"),
    OPTIONAL_FLAG("--target", "NAME", TEXT, target,
                  "what to predict: a table's column, an array in the .npz (y), or a .npy file"),
    OPTIONAL_FLAG("--ignore", "COLUMNS", TEXT, ignore,
                  "a table's columns that are no inputs, as in id,name"),
    OPTIONAL_FLAG("--categories", "COLUMNS", TEXT, categories,
                  "a table's columns in which each different cell is a category"),
    OPTIONAL_FLAG("--task", "classification|regression", CHOICE, task,
                  "for a table or arrays (as the target shows)"),
    OPTIONAL_FLAG("--no-normalize", NULL, SWITCH, no_normalize,
                  "leaves the numbers of a table or arrays as they are"),
    READING_FLAGS,
    IMAGES_FLAG,
    OPTIONAL_FLAG("--augment", "OPTIONS", TEXT, augment,
                  "random changes to images, such as \"flip=horizontal, crop_padding=4\""),
    OPTIONAL_FLAG("--loss", "TYPE|JSON|FILE", TEXT, loss,
                  "a layer (cross_entropy; mse_loss for regression)"),
    OPTIONAL_FLAG("--optimizer", "NAME|JSON", TEXT, optimizer,
                  "such as sgd or lbfgs, or {\"type\": \"adam\", \"lr\": 0.01} (adamw)"),
    OPTIONAL_FLAG("--epochs", "N", COUNT, epochs,
                  "passes over the data; for lbfgs and qqn, rounds of max_iter (20) steps (1)"),
    OPTIONAL_FLAG("--batch", "N", COUNT, batch, "items in a batch; the last may be short (32)"),
    OPTIONAL_FLAG("--no-shuffle", NULL, SWITCH, no_shuffle, "keeps the items in their order"),
    OPTIONAL_FLAG("--drop-last", NULL, SWITCH, drop_last, "leaves out a last batch that is short"),
    OPTIONAL_FLAG("--accumulate", "N", COUNT, accumulate, "batches in a step (1)"),
    OPTIONAL_FLAG("--freeze", "PATTERNS", TEXT, freeze,
                  "layers or parameters, as in \"conv1|*.bias\""),
    OPTIONAL_FLAG("--thaw", "PATTERNS", TEXT, thaw, "the opposite, after --freeze"),
    OPTIONAL_FLAG("--new-head", "NAME", TEXT, new_head,
                  "replaces this dense layer with one for the data's target, and trains it"),
    OPTIONAL_FLAG("--validation", "DATA|SHARE|test", TEXT, validation,
                  "scored after each epoch: other data, a share such as 0.2, or the test split"),
    OPTIONAL_FLAG("--validation-target", "NAME", TEXT, validation_target,
                  "as --target, for arrays in --validation"),
    OPTIONAL_FLAG("--validation-input", "NAME", TEXT, validation_input, "likewise, as --input"),
    OPTIONAL_FLAG("--patience", "N", COUNT, patience,
                  "stops after N epochs without a better validation score, and saves the best"),
    OPTIONAL_FLAG("--best-by", "loss|accuracy", CHOICE, best_by, "the score that counts (loss)"),
    OPTIONAL_FLAG("--min-delta", "X", AMOUNT, min_delta, "a better score is so by more than X (0)"),
    OPTIONAL_FLAG("--checkpoint", "FILE", TEXT, checkpoint,
                  "a .safetensors file to keep the run in"),
    OPTIONAL_FLAG("--checkpoint-every", "N", COUNT, checkpoint_every,
                  "steps between checkpoints (an epoch)"),
    OPTIONAL_FLAG("--resume", "FILE", TEXT, resume,
                  "goes on from a checkpoint of the same command"),
    OPTIONAL_FLAG("--history", "FILE", TEXT, history, "each epoch's scores, as CSV"),
    OPTIONAL_FLAG("--plot", "FILE", TEXT, plot, "the loss curve, as SVG"),
    {0}};

typedef struct training {
    const arguments *args;
    fv_cluster *cluster; /* borrowed */
    fv_context *ctx;
    fv_layer *model, *loss;
    fv_optimizer *optimizer;
    data_sets sets;
    fv_fit_report last, best; /* of size 0 until there is one */
    history history;
    double history_saved_at;
    bool history_is_short; /* memory ran out */
} training;

static void release_training(training *t) {
    free(t->history.rows);
    release_data_sets(&t->sets);
    fv_unref(t->optimizer);
    fv_unref(t->loss);
    fv_unref(t->model);
    fv_unref(t->ctx);
}

static fv_status check_needs(const char *name, bool is_given, const char *other,
                             const void *value) {
    return !is_given || value ? FV_OK : fv_fail(FV_ERROR_ARGUMENT, "%s needs %s", name, other);
}

static fv_status check_nothing_is_lost(const arguments *args) {
    TRY(check_apart("--out", args->out, "checkpoint", args->checkpoint));
    TRY(check_apart("--out", args->out, "checkpoint", args->resume));
    TRY(check_apart("--plot", args->plot, "history", args->history));
    const char *kept[] = {args->data,  args->validation, args->target, args->validation_target,
                          args->model, args->weights,    args->out,    args->checkpoint,
                          args->resume};
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++) {
        TRY(check_apart("--history", args->history, "file", kept[i]));
        TRY(check_apart("--plot", args->plot, "file", kept[i]));
    }
    const char *sets[] = {args->data, args->validation};
    for (int i = 0; i < 2; i++) {
        TRY(check_apart("--out", args->out, "data", sets[i]));
        TRY(check_apart("--checkpoint", args->checkpoint, "data", sets[i]));
    }
    return FV_OK;
}

static fv_status check_flags(const arguments *args) {
    TRY(check_needs("--patience", args->patience, "--validation", args->validation));
    TRY(check_needs("--best-by", args->best_by, "--validation", args->validation));
    TRY(check_needs("--min-delta", args->min_delta > 0, "--validation", args->validation));
    const char *checkpoint = args->checkpoint;
    TRY(check_needs("--checkpoint-every", args->checkpoint_every, "--checkpoint", checkpoint));
    TRY(check_nothing_is_lost(args));
    TRY(check_needs("--validation-target", args->validation_target, "--validation",
                    args->validation));
    TRY(check_needs("--validation-input", args->validation_input, "--validation",
                    args->validation));
    return check_needs("--weights", args->weights, "MODEL", args->model);
}

static fv_status check_destinations(const arguments *args) {
    const char *written[] = {args->checkpoint, args->history, args->plot};
    for (int i = 0; i < 3; i++)
        if (written[i]) TRY(check_destination(written[i]));
    return check_model_destination(args->out);
}

/* A write that fails here is tried again, and reported, once the model is safe. */
static void note_epoch(training *t, const fv_fit_report *report) {
    t->history_is_short |= add_to_history(&t->history, report) != FV_OK;
    if (report->seconds - t->history_saved_at < SECONDS_BETWEEN_HISTORIES) return;
    t->history_saved_at = report->seconds;
    save_history(t->args, &t->history);
}

static fv_status finish_history(const training *t) {
    if (t->history_is_short) return fv_fail(FV_ERROR_MEMORY, "out of memory for the history");
    return save_history(t->args, &t->history);
}

static bool after_epoch(const fv_fit_report *report, void *user) {
    training *t = user;
    t->last = *report;
    if (fv_cluster_rank(t->cluster) == 0) note_epoch(t, report);
    if (report->best_epoch == report->epoch) t->best = *report;
    return true;
}

static bool is_interrupted(void *user) {
    (void)user;
    return has_signal();
}

/* Without --checkpoint, an interrupted run is kept beside OUT. */
static char *interrupt_checkpoint_for(const arguments *args) {
    const char *ending = strrchr(args->out, '.');
    if (args->checkpoint) return format_text("%s", args->checkpoint);
    return format_text("%.*s.checkpoint.safetensors", (int)(ending ? ending - args->out : 0),
                       args->out);
}

static fv_fit_options options_from(const arguments *args, training *t) {
    fv_fit_options options;
    fv_fit_defaults(&options, sizeof options);
    if (args->batch) options.batch = args->batch;
    if (!args->model) options.epochs = starter_epochs(t->sets.training, options.batch);
    if (args->epochs) options.epochs = args->epochs;
    if (args->accumulate) options.accumulate = args->accumulate;
    options.shuffle = !args->no_shuffle;
    options.drop_last = args->drop_last;
    options.loss = t->loss;
    options.optimizer = t->optimizer;
    options.progress = stderr;
    options.on_report = after_epoch;
    options.user = t;
    options.validation = t->sets.validation;
    options.patience = args->patience;
    options.min_delta = args->min_delta;
    options.best_by_accuracy = args->best_by && strcmp(args->best_by, "accuracy") == 0;
    options.checkpoint = args->checkpoint;
    options.checkpoint_every = args->checkpoint_every;
    options.resume = args->resume;
    options.augment = args->augment;
    options.cluster = t->cluster;
    options.is_interrupted = is_interrupted;
    return options;
}

static void print_stop_reason(const fv_optimizer *optimizer) {
    static const char *const reasons[] = {[FV_STOP_GRADIENT] = "it converged, by tolerance_grad",
                                          [FV_STOP_CHANGE] = "it converged, by tolerance_change",
                                          [FV_STOP_TARGET] = "it reached its target",
                                          [FV_STOP_ITERATIONS] = "it reached max_iter",
                                          [FV_STOP_EVALUATIONS] = "it reached max_eval",
                                          [FV_STOP_TIME] = "it reached max_seconds",
                                          [FV_STOP_STALLED] = "it found no lower loss"};
    fv_stop stop = fv_optimizer_stop_reason(optimizer);
    if (stop != FV_STOP_NONE) fprintf(stderr, "fovea: the optimizer stopped: %s\n", reasons[stop]);
}

/* Of the weights that are saved, whose epoch has no report if it came before --resume. */
static fv_status print_validation(const training *t, const fv_fit_options *options) {
    fv_fit_report report = options->patience ? t->best : t->last;
    if (report.size == 0)
        TRY(fv_score(t->ctx, t->model, t->loss, t->sets.validation, options->batch,
                     &report.validation_loss, &report.validation_accuracy));
    printf("validation loss %.6g", report.validation_loss);
    if (!isnan(report.validation_accuracy))
        printf(", accuracy %.2f%%", 100 * report.validation_accuracy);
    if (report.size > 0) printf(" (epoch %lld)", (long long)report.epoch + 1);
    printf("\n");
    return FV_OK;
}

static fv_status print_test_accuracy(const arguments *args, const training *t) {
    int64_t size = fv_data_size(t->sets.test), batch = args->batch > 256 ? args->batch : 256;
    double accuracy = NAN;
    if (size > 0 && fv_score(t->ctx, t->model, NULL, t->sets.test, batch, NULL, &accuracy) != FV_OK)
        return fail_in(fv_error_code(), "the model is saved, but the test split failed");
    if (!isnan(accuracy))
        printf("test accuracy %.2f%% (%.0f of %lld)\n", 100 * accuracy, accuracy * (double)size,
               (long long)size);
    return FV_OK;
}

static fv_status save_and_report(const training *t, const fv_fit_options *options) {
    const arguments *args = t->args;
    print_stop_reason(t->optimizer);
    TRY(check_outcome(t->model, t->optimizer, t->sets.training, t->last.skipped_steps));
    TRY(fv_save(t->model, args->out));
    if (finish_history(t) != FV_OK) return fail_in(fv_error_code(), "only the model is saved");
    if (t->last.size > 0)
        printf("training loss %.6g\n", t->last.loss);
    else
        fprintf(stderr, "fovea: the run in %s had already ended\n", args->resume);
    if (t->sets.validation) TRY(print_validation(t, options));
    return t->sets.test ? print_test_accuracy(args, t) : FV_OK;
}

/* The history shows how a run diverged, and is there for the run that resumes it. */
static fv_status fit(const training *t, fv_fit_options options) {
    SCOPED_MEMORY char *kept = interrupt_checkpoint_for(t->args);
    NEED(options.interrupt_checkpoint = kept);
    put_off_signals();
    fv_status status = fv_fit(t->ctx, t->model, t->sets.training, &options);
    SCOPED_MEMORY char *cause = format_text("%s", fv_error());
    NEED(cause);
    if (t->history.count > 0) save_history(t->args, &t->history);
    if (status == FV_OK) return FV_OK;
    if (status == FV_ERROR_INTERRUPTED)
        return fv_fail(status, "%s; to go on, add --resume %s", cause, kept);
    fv_fail(status, "%s", cause);
    return status == FV_ERROR_NOT_FINITE ? explain_divergence(t->args, t->sets.training) : status;
}

static fv_status train(const arguments *args, fv_cluster *cluster) {
    TRY(check_flags(args));
    __attribute__((cleanup(release_training))) training t = {.args = args, .cluster = cluster};
    bool writes = fv_cluster_rank(cluster) == 0;
    if (writes) TRY(check_destinations(args));
    if (writes) TRY(begin_history(args, &t.history));
    NEED(t.ctx = open_context_in(cluster, args, NULL));
    if (args->model) NEED(t.model = load_model(args, t.ctx));
    TRY(load_data_sets(args, t.model, &t.sets));
    if (!args->model) NEED(t.model = make_starter(args, t.ctx, t.sets.training));
    TRY(tune_model(args, t.model, t.sets.training));
    const char *loss = choose_loss(args, t.sets.training);
    NEED(loss && (t.loss = make_loss(args, t.model, loss)));
    NEED(t.optimizer = make_optimizer(t.model, args->optimizer ? args->optimizer : "adamw", NULL));
    fv_fit_options options = options_from(args, &t);
    TRY(check_data_sets_fit(&t.sets, t.model, options.batch));

    TRY(fit(&t, options));
    return writes ? save_and_report(&t, &options) : FV_OK;
}

static fv_status run(const arguments *args) {
    return run_in_cluster(args, train);
}

const command train_command = {"train", "Trains a model on a data set, and saves it.", flags, run};
