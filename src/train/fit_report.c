/* What the training loop learns from the device, and tells its caller. */
#include "train/fit_loop.h"

#include "core/floats.h"
#include "core/os.h"
#include "train/replicas.h"
#include "train/score.h"

/* Names this epoch's steps from `first` to `last`, which count from 1, before the current error. */
static fv_status fail_in_steps(const fv_fit_loop *l, int64_t first, int64_t last) {
    long long epoch = (long long)l->run.epoch + 1;
    if (first >= last) return fv_fail_within("epoch %lld, step %lld", epoch, (long long)last);
    return fv_fail_within("epoch %lld, one of steps %lld to %lld", epoch, (long long)first,
                          (long long)last);
}

fv_status fv_fit_catch_up(fv_fit_loop *l) {
    double totals[FV_STEP_TOTALS];
    if (fv_step_collect_loss(l->step, totals) != FV_OK)
        return fail_in_steps(l, l->checked_steps + 1, l->run.step);
    if (!isfinite(totals[FV_LOSS_SUM])) {
        int64_t step = l->checked_steps + (int64_t)totals[FV_SOUND_STEPS] + 1;
        fv_fail(FV_ERROR_NOT_FINITE, "the loss is not finite");
        return fail_in_steps(l, step, step);
    }
    for (int i = 0; i < FV_LOSS_TOTALS; i++) l->run.loss[i] += totals[i];
    l->checked_steps = l->run.step;
    return FV_OK;
}

/* The items in the next batch, if it is a short one after full ones; else 0. */
static int64_t short_batch_size(const fv_fit_loop *l) {
    int64_t items = fv_data_size(l->batches.data), size = l->batches.size;
    return items > size && l->run.batch == items / size && !l->batches.drops_last ? items % size
                                                                                  : 0;
}

/* A device that runs behind its host may have just reported an earlier step's bad value, or may
 * still hold one, which then comes first. */
fv_status fv_fit_fail_next_step(fv_fit_loop *l) {
    fv_context *ctx = l->step->ctx;
    int64_t unchecked = l->checked_steps + 1, next = l->run.step + 1;
    fv_saved_error error = fv_error_save();
    if (fv_synchronize(ctx) != FV_OK) return fail_in_steps(l, unchecked, next);
    fv_error_restore(&error);
    if (error.code == FV_ERROR_SHAPE && short_batch_size(l) > 0)
        fv_fail_within("the last batch has only %lld of %lld items (drop_last leaves it out)",
                       (long long)short_batch_size(l), (long long)l->batches.size);
    bool may_be_earlier = ctx->device->class->synchronize && error.code == FV_ERROR_VALUE;
    return fail_in_steps(l, may_be_earlier ? unchecked : next, next);
}

static fv_status validate(fv_fit_loop *l, fv_fit_report *report) {
    fv_step *step = l->step;
    fv_batches batches = {step->ctx, l->options->validation, l->options->batch,
                          .epoch = l->run.epoch, .cluster = l->options->cluster};
    if (fv_score_batches(&batches, step->network, step->loss, &report->validation_loss,
                         &report->validation_accuracy) != FV_OK)
        return fv_fail_within("epoch %lld, validation", (long long)l->run.epoch + 1);
    return fv_stopping_judge(&l->run.stopping, l->options, report, step->network);
}

static fv_status fill_report(fv_fit_loop *l, bool finished, fv_fit_report *report) {
    FV_TRY(fv_fit_catch_up(l));
    *report = (fv_fit_report){sizeof *report,
                              .epoch = l->run.epoch,
                              .step = l->run.step,
                              .step_count = l->step_count,
                              .epoch_finished = finished,
                              .loss = fv_mean_loss(l->run.loss),
                              .validation_loss = NAN,
                              .validation_accuracy = NAN};
    fv_readings readings;
    FV_TRY(fv_optimizer_read(l->step->optimizer, l->step->ctx, true, &readings));
    report->lr = l->searches ? NAN : readings.rate;
    report->skipped_steps = (int64_t)readings.tally[FV_TALLY_SKIPPED];
    if (finished) FV_TRY(fv_replicas_rematch(l->options->cluster, l->step));
    if (finished && l->options->validation) FV_TRY(validate(l, report));
    report->best_epoch = l->run.stopping.best_epoch;
    report->seconds = fv_os_seconds() - l->started;
    return FV_OK;
}

static fv_status tell_here(fv_fit_loop *l, bool finished, bool calls) {
    const fv_fit_options *options = l->options;
    bool shows = finished || fv_progress_is_due(&l->progress, fv_os_seconds() - l->started);
    if (!calls && !shows) return FV_OK;
    fv_fit_report report;
    FV_TRY(fill_report(l, finished, &report));
    if (shows) fv_progress_show(&l->progress, &report);
    if (calls) l->stopped |= !FV_CALL_USER(options->on_report(&report, options->user));
    return FV_OK;
}

fv_status fv_fit_tell(fv_fit_loop *l, bool finished) {
    const fv_fit_options *options = l->options;
    bool is_due =
        finished || (options->report_every > 0 && l->run.step % options->report_every == 0);
    FV_TRY(tell_here(l, finished, is_due && options->on_report));
    if (!is_due || !options->cluster) return FV_OK;
    FV_SCOPED fv_buffer *json = fv_optimizer_json(l->step->optimizer);
    FV_NEED(json);
    fv_agenda agenda = {"reporting", fv_hash(FV_HASH_START, json->data, json->size),
                        "on_report changed the optimizer on some ranks only"};
    return fv_cluster_meet(options->cluster, FV_OK, agenda, &l->stopped);
}
