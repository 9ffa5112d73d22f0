/* The training loop. */
#include "train/fit_loop.h"

#include "core/floats.h"
#include "core/os.h"
#include "core/random.h"
#include "train/exchange.h"
#include "train/replicas.h"

enum { ITERATIONS_IN_EPOCH = 20 };  /* of an optimizer that searches, unless it has a max_iter */
enum { STEPS_BETWEEN_LOOKS = 500 }; /* at the loss on a GPU, since each makes its host wait */

/* Fisher and Yates, from one draw on the host, so that the order is the same on every device. */
static void shuffle(int64_t *order, int64_t count, uint64_t seed, uint64_t draw) {
    for (int64_t i = 0; i < count; i++) order[i] = i;
    for (int64_t i = count - 1; i > 0; i--) {
        uint64_t other = fv_philox(seed, draw, (uint64_t)i).low % (uint64_t)(i + 1);
        int64_t item = order[other];
        order[other] = order[i];
        order[i] = item;
    }
}

static fv_status train_on(void *state, fv_tensor *const *batch, int count) {
    fv_fit_loop *l = state;
    l->has_stepped = l->ends_step;
    return (l->ends_step ? fv_step_run : fv_step_accumulate)(l->step, batch, count);
}

/* One update, on as many batches as it accumulates and the epoch still has. */
static fv_status take_step(fv_fit_loop *l, bool *has_ended) {
    int64_t first = l->run.batch;
    l->has_stepped = false;
    while (!*has_ended && l->run.batch - first < l->options->accumulate) {
        l->ends_step = l->run.batch - first + 1 == l->options->accumulate;
        FV_TRY(fv_batches_use(&l->batches, l->run.batch, train_on, l, has_ended));
        l->run.batch += !*has_ended;
    }
    if (!l->has_stepped) FV_TRY(fv_step_update(l->step));
    l->run.step += l->run.batch > first;
    l->run.steps_in_all += l->run.batch > first;
    *has_ended |= l->run.step == l->step_count;
    return FV_OK;
}

/* The step of an optimizer that searches: one iteration, on all the data. */
static fv_status take_iteration(fv_fit_loop *l, bool *has_ended) {
    FV_TRY(fv_descent_iterate(&l->descent));
    const fv_search_outcome *outcome = &l->step->optimizer->outcome;
    l->run.loss[FV_LOSS_SUM] = outcome->loss;
    l->run.loss[FV_LOSS_WEIGHT] = 1;
    l->checked_steps = ++l->run.step;
    l->run.steps_in_all++;
    l->stopped = outcome->stop != FV_STOP_NONE;
    *has_ended = l->stopped || l->run.step >= l->step_count;
    return FV_OK;
}

typedef struct saving {
    const fv_fit_loop *loop;
    const char *path;
} saving;

static fv_status write_run(void *state) {
    const saving *s = state;
    const fv_fit_loop *l = s->loop;
    return fv_run_save(&l->run, l->step, l->options, fv_data_size(l->batches.data), s->path);
}

static fv_status save(fv_fit_loop *l, const char *path) {
    FV_TRY(fv_cluster_settle(l->options->cluster, fv_fit_catch_up(l), "about to save"));
    saving s = {l, path};
    return l->searches ? fv_descent_rewound(&l->descent, write_run, &s) : write_run(&s);
}

static bool is_over(const fv_fit_loop *l) {
    return l->stopped || l->run.epoch >= l->options->epochs ||
           fv_stopping_is_due(&l->run.stopping, l->options, l->run.epoch);
}

static fv_status heed_interruption(fv_fit_loop *l, bool has_saved) {
    const fv_fit_options *options = l->options;
    if (!options->is_interrupted || is_over(l)) return FV_OK;
    bool is_asked = FV_CALL_USER(options->is_interrupted(options->user));
    FV_TRY(fv_cluster_meet(options->cluster, FV_OK, (fv_agenda){.title = "going on"}, &is_asked));
    if (!is_asked) return FV_OK;
    const char *path = options->interrupt_checkpoint;
    if (!path && !has_saved) path = options->checkpoint;
    FV_TRY(fv_cluster_settle(options->cluster, path ? save(l, path) : fv_fit_catch_up(l),
                             "interrupted"));
    return fv_fail(FV_ERROR_INTERRUPTED, "interrupted before epoch %lld, step %lld",
                   (long long)l->run.epoch + 1, (long long)l->run.step + 1);
}

/* The checkpoint comes last, so that it has what on_report changed. */
static fv_status advance(fv_fit_loop *l, bool *finished) {
    fv_run_state *run = &l->run;
    fv_cluster *cluster = l->options->cluster;
    fv_status status = l->searches ? take_iteration(l, finished) : take_step(l, finished);
    if (status != FV_OK) {
        fv_cluster_settle(cluster, status, "failing"); /* now, since each rank names the step */
        return fv_fit_fail_next_step(l);
    }
    const fv_context *ctx = l->step->ctx;
    if (ctx == ctx->host || l->run.step - l->checked_steps >= STEPS_BETWEEN_LOOKS)
        FV_TRY(fv_fit_catch_up(l));
    FV_TRY(fv_fit_tell(l, *finished));
    if (*finished) {
        run->epoch++;
        run->step = run->batch = l->checked_steps = 0;
        memset(run->loss, 0, sizeof run->loss);
    }
    int64_t every = l->options->checkpoint_every;
    bool is_due = every > 0 ? run->steps_in_all % every == 0 : *finished;
    bool saves = l->options->checkpoint && (is_due || is_over(l));
    if (saves) FV_TRY(save(l, l->options->checkpoint));
    return heed_interruption(l, saves);
}

/* To a search all epochs are the first, so that its objective never changes. */
static fv_status run_epoch(fv_fit_loop *l) {
    fv_context *ctx = l->step->ctx;
    bool is_new_order = l->searches ? l->run.steps_in_all == 0 : l->run.batch == 0;
    if (l->order && is_new_order) l->run.shuffle_draw = fv_next_host_draw(ctx);
    if (l->order)
        shuffle(l->order, fv_data_size(l->batches.data), (uint64_t)ctx->modes->seed,
                (uint64_t)l->run.shuffle_draw);
    l->batches.epoch = l->searches ? 0 : l->run.epoch;
    l->checked_steps = l->run.step;
    for (bool finished = false; !finished && !l->stopped;) FV_TRY(advance(l, &finished));
    return FV_OK;
}

static fv_status plan_search(fv_fit_loop *l) {
    fv_step *step = l->step;
    int64_t iterations = step->optimizer->settings.search.max_iter;
    l->step_count = iterations > 0 ? iterations : ITERATIONS_IN_EPOCH;
    l->full_batch = (fv_full_batch){step, &l->batches, &l->run.batch};
    return fv_descent_begin(&l->descent, step->ctx, step->optimizer,
                            fv_full_batch_function(&l->full_batch));
}

static fv_status plan_steps(fv_fit_loop *l) {
    int64_t batch_count = fv_batches_count(&l->batches);
    l->step_count = batch_count < 0 ? -1 : (batch_count - 1) / l->options->accumulate + 1;
    double steps_left =
        (double)(l->options->epochs - l->run.epoch) * (double)l->step_count - (double)l->run.step;
    return is_over(l) ? FV_OK : fv_optimizer_plan(l->step->optimizer, l->step->ctx, steps_left);
}

static fv_status run_all(fv_fit_loop *l) {
    fv_step *step = l->step;
    FV_TRY(fv_run_begin(&l->run, step, l->options, fv_data_size(l->batches.data)));
    FV_TRY(l->searches ? plan_search(l) : plan_steps(l));
    const fv_fit_options *options = l->options;
    if (options->cluster)
        FV_TRY(fv_run_share(&l->run, step, options, fv_data_size(l->batches.data)));
    if (options->cluster && options->progress)
        fv_exchange_describe(step->exchange, options->progress);
    l->progress.first_step = l->run.step;
    while (!is_over(l)) FV_TRY(run_epoch(l));
    if (l->stopped) FV_TRY(fv_replicas_rematch(options->cluster, step));
    return fv_stopping_restore(&l->run.stopping, step->ctx, step->network);
}

static fv_status fit(fv_context *ctx, fv_layer *network, fv_data *data,
                     const fv_fit_options *options) {
    double started = fv_os_seconds();
    if (fv_fit_check_options(options) != FV_OK) return fv_fail_within("fv_fit");
    int64_t size = fv_data_size(data);
    if (size == 0) return fv_fail(FV_ERROR_SHAPE, "fv_fit: the data set has no items");
    if (options->drop_last && size > 0 && size < options->batch)
        return fv_fail(FV_ERROR_OPTION,
                       "fv_fit: drop_last leaves no batch of %lld: the data set has %lld items",
                       (long long)options->batch, (long long)size);

    fv_augmentation augmentation;
    if (fv_augmentation_parse(options->augment, &augmentation) != FV_OK)
        return fv_fail_within("fv_fit");
    FV_SCOPED_MEMORY int64_t *order = NULL;
    if (options->shuffle && size > 0) FV_NEED(order = fv_alloc_zeros((size_t)size, sizeof *order));
    FV_SCOPED fv_step *step = fv_fit_make_step(ctx, network, options);
    FV_NEED(step);
    __attribute__((cleanup(fv_feeder_free))) fv_feeder feeder =
        fv_feeder_for(step->ctx, data, options->on_report);
    feeder.may_keep &= !fv_augments(&augmentation); /* which is done on the host */
    FV_SCOPED_READ_AHEAD fv_read_ahead ahead = {0};
    fv_fit_loop l = {options,
                     step,
                     {step->ctx, data, options->batch, .order = order,
                      .drops_last = options->drop_last, .feeder = &feeder, .ahead = &ahead,
                      .augmentation = augmentation, .cluster = options->cluster},
                     order,
                     .progress = fv_progress_for(options),
                     .started = started,
                     .searches = fv_optimizer_searches(step->optimizer)};
    fv_status status = run_all(&l);
    fv_progress_finish(&l.progress);
    fv_descent_free(&l.descent);
    fv_unref(l.run.stopping.best_weights);
    return status;
}

fv_status fv_fit(fv_context *ctx, fv_layer *network, fv_data *data, const fv_fit_options *options) {
    FV_OWN_FLOATS();
    bool are_given = (!ctx || FV_IS(ctx, CONTEXT)) && FV_IS(network, LAYER) && FV_IS(data, DATA);
    fv_saved_error cause = fv_error_save();
    fv_fit_options chosen;
    fv_status status = fv_fit_read_options(options, &chosen);
    if (!are_given) fv_error_restore(&cause);
    if (status != FV_OK) return are_given ? fv_fail_within("fv_fit") : fv_failure();
    FV_TRY(fv_cluster_meet(chosen.cluster, are_given ? FV_OK : fv_failure(),
                           (fv_agenda){.title = "in fv_fit"}, NULL));
    return fv_cluster_settle(chosen.cluster, fit(ctx, network, data, &chosen), "ending fv_fit");
}
