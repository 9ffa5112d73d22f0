/* The training loop. */
#include "core/os.h"
#include "core/random.h"
#include "io/data.h"
#include "layers/tree.h"
#include "train/progress.h"
#include "train/step.h"

/* No version's options are this large, so a larger size was never set. */
enum { MOST_OPTION_BYTES = 1024 };

typedef struct loop {
    const fv_fit_options *options;
    const fv_data *data;
    fv_step *step;
    int64_t *order; /* of this epoch's items; NULL if they are not shuffled */
    fv_progress progress;
    fv_fit_report report;
    fv_loss_total total;   /* of this epoch */
    int64_t checked_steps; /* those of this epoch that the device is known to have done well */
    double started;
    bool stopped;
} loop;

/* Stands for the default loss or optimizer, so that NULL can stand for one that failed to be made.
 * Releasing it does no harm. */
static fv_object unset = {.references = INT64_MAX / 2, .type = FV_TYPE_COUNT};

static const fv_fit_options default_options = {.size = sizeof default_options,
                                               .epochs = 1,
                                               .batch = 32,
                                               .shuffle = true,
                                               .loss = (fv_layer *)&unset,
                                               .optimizer = (fv_optimizer *)&unset};

void fv_fit_defaults(fv_fit_options *options, size_t size) {
    if (!FV_GIVEN(options) || size < sizeof options->size) return;
    memset(options, 0, size);
    memcpy(options, &default_options, FV_MIN(size, sizeof default_options));
    options->size = size;
}

static fv_status copy_options(const fv_fit_options *given, fv_fit_options *options) {
    size_t size = given->size;
    if (size < sizeof given->size || size > MOST_OPTION_BYTES || size % sizeof given->size != 0)
        return fv_fail(FV_ERROR_ARGUMENT,
                       "the options' size is %zu: fill them with fv_fit_defaults first", size);
    for (size_t i = sizeof *options; i < size; i++)
        if (((const char *)given)[i] != 0)
            return fv_fail(FV_ERROR_OPTION, "an option is set that Fovea %s does not know",
                           FV_VERSION);
    memcpy(options, given, FV_MIN(size, sizeof *options));
    return FV_OK;
}

static fv_status check_at_least(const char *name, int64_t value, int least) {
    if (value >= least) return FV_OK;
    return fv_fail(FV_ERROR_OPTION, "%s must be at least %d, got %lld", name, least,
                   (long long)value);
}

static fv_status read_options(const fv_fit_options *given, fv_fit_options *options) {
    *options = default_options;
    if (given) FV_TRY(copy_options(given, options));
    FV_TRY(check_at_least("epochs", options->epochs, 0));
    FV_TRY(check_at_least("batch", options->batch, 1));
    return check_at_least("report_every", options->report_every, 0);
}

/* Fisher and Yates, from one draw on the host, so that the order is the same on every device. */
static void shuffle(fv_context *ctx, int64_t *order, int64_t count) {
    uint64_t seed = (uint64_t)ctx->modes->seed, draw = (uint64_t)fv_next_host_draw(ctx);
    for (int64_t i = 0; i < count; i++) order[i] = i;
    for (int64_t i = count - 1; i > 0; i--) {
        uint64_t other = fv_philox(seed, draw, (uint64_t)i).low % (uint64_t)(i + 1);
        int64_t item = order[other];
        order[other] = order[i];
        order[i] = item;
    }
}

/* Names this epoch's steps from `first` to `last`, which count from 1, before the current error. */
static fv_status fail_in_steps(const loop *l, int64_t first, int64_t last) {
    long long epoch = (long long)l->report.epoch + 1;
    if (first >= last) return fv_fail_within("epoch %lld, step %lld", epoch, (long long)last);
    return fv_fail_within("epoch %lld, one of steps %lld to %lld", epoch, (long long)first,
                          (long long)last);
}

/* Waits for the steps so far, and brings the report up to date. */
static fv_status catch_up(loop *l) {
    if (fv_step_collect_loss(l->step, &l->total) != FV_OK)
        return fail_in_steps(l, l->checked_steps + 1, l->report.step);
    l->checked_steps = l->report.step;
    l->report.loss = fv_mean_loss(l->total);
    l->report.seconds = fv_os_seconds() - l->started;
    return FV_OK;
}

/* A device that runs behind its host may have just reported an earlier step's bad value, or may
 * still hold one, which then comes first. */
static fv_status fail_next_step(loop *l) {
    fv_context *ctx = l->step->ctx;
    int64_t unchecked = l->checked_steps + 1, next = l->report.step + 1;
    fv_saved_error error = fv_error_save();
    if (fv_synchronize(ctx) != FV_OK) return fail_in_steps(l, unchecked, next);
    fv_error_restore(&error);
    bool may_be_earlier = ctx->device->class->synchronize && error.code == FV_ERROR_VALUE;
    return fail_in_steps(l, may_be_earlier ? unchecked : next, next);
}

static fv_status tell(loop *l) {
    const fv_fit_options *options = l->options;
    bool finished = l->report.epoch_finished;
    bool is_asked = options->report_every > 0 && l->report.step % options->report_every == 0;
    bool calls = options->on_report && (finished || is_asked);
    bool shows = finished || fv_progress_is_due(&l->progress, fv_os_seconds() - l->started);
    if (!calls && !shows) return FV_OK;
    FV_TRY(catch_up(l));
    if (shows) fv_progress_show(&l->progress, &l->report);
    if (calls) l->stopped = !options->on_report(&l->report, options->user);
    return FV_OK;
}

static int count_present(fv_tensor *const *batch, int count) {
    int present = 0;
    for (int i = 0; i < count; i++) present += batch[i] != NULL;
    return present;
}

static fv_status ask_callback(const loop *l, fv_tensor **batch) {
    const fv_data *data = l->data;
    fv_status status = data->next(data->user, l->report.epoch, l->report.step, batch);
    if (status != FV_OK)
        return status == fv_error_code() ? fv_fail_within("the data's callback")
                                         : fv_fail(status, "the data's callback failed");
    int present = count_present(batch, data->count);
    if (present == 0 && l->report.step == 0)
        return fv_fail(FV_ERROR_ARGUMENT, "the data's callback ended the epoch before any batch");
    if (present == 0 || present == data->count) return FV_OK;
    fv_fail_null("fv_fit", "batch[i]");
    return fv_fail_within("the data's callback gave %d of %d tensors", present, data->count);
}

/* An error from before the call must not pass for the callback's. */
static fv_status ask_callback_afresh(const loop *l, fv_tensor **batch) {
    fv_saved_error earlier = fv_error_save();
    fv_error_clear();
    FV_TRY(ask_callback(l, batch));
    fv_error_restore(&earlier);
    return FV_OK;
}

/* A callback leaves the batch all NULL at the end of the epoch. */
static fv_status next_batch(const loop *l, fv_tensor **batch) {
    if (l->data->next) return ask_callback_afresh(l, batch);
    int64_t first = l->report.step * l->options->batch;
    int64_t count = FV_MIN(l->options->batch, fv_data_size(l->data) - first);
    return fv_data_rows(l->step->ctx, l->data, l->order, first, count, batch);
}

static fv_status advance(loop *l) {
    fv_tensor *batch[FV_MAX_DATA_TENSORS] = {0};
    fv_status status = next_batch(l, batch);
    bool has_batch = batch[0] != NULL;
    if (status == FV_OK && has_batch) status = fv_step_run(l->step, batch, l->data->count);
    fv_unref_all(batch, l->data->count);
    if (status != FV_OK) return fail_next_step(l);
    l->report.step += has_batch;
    l->report.epoch_finished = !has_batch || l->report.step == l->report.step_count;
    return tell(l);
}

static fv_status run_epochs(loop *l) {
    int64_t size = fv_data_size(l->data);
    int64_t step_count = l->data->next ? -1 : (size - 1) / l->options->batch + 1;
    for (int64_t epoch = 0; epoch < l->options->epochs && !l->stopped; epoch++) {
        if (l->order) shuffle(l->step->ctx, l->order, size);
        l->report = (fv_fit_report){sizeof l->report, .epoch = epoch, .step_count = step_count};
        l->total = (fv_loss_total){0};
        l->checked_steps = 0;
        while (!l->report.epoch_finished && !l->stopped) FV_TRY(advance(l));
    }
    return FV_OK;
}

/* In f32 it would round the gradients of an f64 network. */
static fv_layer *default_loss_for(const fv_layer *network) {
    return fv_cross_entropy(network->common.precision == FV_PRECISION_F64 ? "precision=f64" : NULL);
}

static fv_step *make_step(fv_context *given, fv_layer *network, const fv_fit_options *options) {
    fv_device *device = fv_weights_device(network);
    FV_SCOPED fv_context *ctx =
        given ? fv_ref(given) : fv_context_on(device ? device : fv_host_device());
    if (!ctx || !FV_GIVEN(options->loss) || !FV_GIVEN(options->optimizer)) return NULL;
    FV_SCOPED fv_layer *loss =
        options->loss == default_options.loss ? default_loss_for(network) : fv_ref(options->loss);
    FV_SCOPED fv_optimizer *optimizer = options->optimizer == default_options.optimizer
                                            ? fv_adamw(network, NULL)
                                            : fv_ref(options->optimizer);
    return fv_step_new(ctx, network, loss, optimizer);
}

fv_status fv_fit(fv_context *ctx, fv_layer *network, fv_data *data, const fv_fit_options *options) {
    double started = fv_os_seconds();
    FV_NEED((!ctx || FV_IS(ctx, CONTEXT)) && FV_IS(network, LAYER) && FV_IS(data, DATA));
    fv_fit_options chosen;
    if (read_options(options, &chosen) != FV_OK) return fv_fail_within("fv_fit");
    int64_t size = fv_data_size(data);
    if (size == 0) return fv_fail(FV_ERROR_SHAPE, "fv_fit: the data set has no items");

    FV_SCOPED_MEMORY int64_t *order = NULL;
    if (chosen.shuffle && !data->next) FV_NEED(order = fv_alloc_zeros((size_t)size, sizeof *order));
    FV_SCOPED fv_step *step = make_step(ctx, network, &chosen);
    FV_NEED(step);
    loop l = {&chosen,           data, step, order, fv_progress_on(chosen.progress, chosen.epochs),
              .started = started};
    fv_status status = run_epochs(&l);
    fv_progress_finish(&l.progress);
    return status;
}
