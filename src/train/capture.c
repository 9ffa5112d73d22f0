/* Replaying a step. The first time, a kind of batch is traced and its tape played, which compiles
 * the kernels; it is recorded the second time, and replayed from then on. Without a tape the layers
 * themselves run, and are recorded. */
#include "train/step.h"

#include "core/recording.h"
#include "core/tape.h"
#include "layers/tree.h"

#define SPARE_BYTES ((size_t)64 << 20)

/* All but the batch that decides what work a step queues. */
typedef struct setup {
    uint64_t network, loss, modes, state;
} setup;

struct fv_capture {
    fv_step *step;
    fv_work work;
    setup setup;
    int count;
    fv_tensor *batch[FV_MAX_DATA_TENSORS]; /* the fixed buffers that the recording reads */
    fv_tape *tape;                         /* NULL if it is not fused */
    bool is_bound;                         /* to the step's arena */
    bool was_tried;
    fv_recording *recording; /* NULL until tried, and if that failed */
};

static void free_capture(fv_capture *capture) {
    if (!capture) return;
    fv_recording_free(capture->recording);
    fv_tape_free(capture->tape);
    fv_unref_all(capture->batch, capture->count);
    fv_free(capture);
}

static uint64_t state_revision(const fv_step *step) {
    return step->optimizer->revision + step->pending.revision;
}

static setup setup_of(const fv_step *step) {
    return (setup){fv_fingerprint(step->network), fv_fingerprint(step->loss),
                   fv_work_fingerprint(step->ctx), state_revision(step)};
}

static bool fits(const fv_capture *capture, const setup *now, fv_work work, fv_tensor *const *batch,
                 int count) {
    if (capture->work != work || capture->count != count) return false;
    if (memcmp(&capture->setup, now, sizeof *now) != 0) return false;
    for (int i = 0; i < count; i++)
        if (capture->batch[i]->dtype != batch[i]->dtype ||
            !fv_shape_equal(&capture->batch[i]->shape, &batch[i]->shape))
            return false;
    return true;
}

static fv_capture *move_to_front(fv_step *step, int place) {
    fv_capture *capture = step->captures[place];
    for (; place > 0; place--) step->captures[place] = step->captures[place - 1];
    return step->captures[0] = capture;
}

/* An earlier revision of the state never comes back, so what was made for one only wastes
 * memory. */
static void drop_outdated(fv_step *step) {
    int kept = 0;
    for (int i = 0; i < FV_CAPTURE_LIMIT && step->captures[i]; i++) {
        fv_capture *capture = step->captures[i];
        step->captures[i] = NULL;
        if (capture->setup.state == state_revision(step))
            step->captures[kept++] = capture;
        else
            free_capture(capture);
    }
}

static fv_status load_batch(const fv_capture *capture, fv_tensor *const *batch) {
    for (int i = 0; i < capture->count; i++)
        FV_TRY(fv_copy(capture->step->ctx, capture->batch[i], batch[i]));
    return FV_OK;
}

static fv_status run_layers(void *argument) {
    const fv_capture *capture = argument;
    return fv_step_run_eagerly(capture->step, capture->work, capture->batch, capture->count);
}

static fv_status run_loaded(void *argument) {
    const fv_capture *capture = argument;
    if (!capture->tape) return run_layers(argument);
    fv_step *step = capture->step;
    uint64_t before = fv_step_sums_version(step);
    fv_status status = fv_tape_play(step->ctx, capture->tape);
    if (status != FV_OK && !step->ctx->recording)
        step->pending.is_torn = before != fv_step_sums_version(step);
    return status;
}

/* The recordings hold the arena's address, so they go with it. */
static void drop_arena(fv_step *step) {
    for (int i = 0; i < FV_CAPTURE_LIMIT && step->captures[i]; i++) {
        fv_capture *capture = step->captures[i];
        if (!capture->tape) continue;
        fv_recording_free(fv_steal(&capture->recording));
        capture->was_tried = capture->is_bound = false;
        fv_tape_bind(capture->tape, NULL);
    }
    fv_replace(&step->arena, NULL);
}

static fv_status give_memory(fv_capture *capture) {
    fv_step *step = capture->step;
    if (!capture->tape || capture->is_bound) return FV_OK;
    if (!step->arena || step->arena->bytes < capture->tape->arena_bytes) {
        drop_arena(step);
        FV_NEED(step->arena = fv_arena_new(step->ctx, capture->tape->arena_bytes));
    }
    fv_tape_bind(capture->tape, step->arena);
    capture->is_bound = true;
    return FV_OK;
}

/* What else keeps it from being traced is left for the layers to cope with, or to report. */
static fv_status try_tracing(fv_capture *capture) {
    const fv_step *step = capture->step;
    if (!step->ctx->modes->fuse || !fv_is_traceable(step->network) || !fv_is_traceable(step->loss))
        return FV_OK;
    fv_saved_error callers_error = fv_error_save();
    capture->tape = fv_trace(step->ctx, run_layers, capture, NULL, 0);
    FV_NEED(capture->tape || fv_error_code() != FV_ERROR_MEMORY);
    fv_error_restore(&callers_error);
    return FV_OK;
}

/* It runs on the fixed buffers too, so that the recording asks for the very same kernels. */
static fv_status rehearse(fv_capture *capture, fv_tensor *const *batch) {
    fv_context *ctx = capture->step->ctx;
    for (int i = 0; i < capture->count; i++)
        FV_NEED(capture->batch[i] = fv_tensor_empty_like(ctx, batch[i]->dtype, batch[i]));
    FV_TRY(load_batch(capture, batch));
    FV_TRY(try_tracing(capture));
    FV_TRY(give_memory(capture));
    FV_TRY(run_loaded(capture));
    capture->setup = setup_of(capture->step);
    return FV_OK;
}

static fv_status run_first(fv_step *step, fv_work work, fv_tensor *const *batch, int count) {
    drop_outdated(step); /* first, so that their memory is not held beside this run's */
    if (!step->captures[0]) drop_arena(step);
    fv_capture *capture = fv_alloc(sizeof *capture);
    FV_NEED(capture);
    *capture = (fv_capture){step, work, .count = count};
    fv_status status = rehearse(capture, batch);
    if (status != FV_OK) {
        free_capture(capture);
        if (!step->captures[0]) drop_arena(step);
        return status;
    }
    drop_outdated(step);
    free_capture(step->captures[FV_CAPTURE_LIMIT - 1]);
    step->captures[FV_CAPTURE_LIMIT - 1] = capture;
    move_to_front(step, FV_CAPTURE_LIMIT - 1);
    return FV_OK;
}

static void try_recording(fv_capture *capture) {
    fv_context *ctx = capture->step->ctx;
    /* The recording has memory of its own, so what the first run left cached would lie idle. */
    fv_pool_trim(fv_context_pool(ctx), SPARE_BYTES);
    fv_saved_error callers_error = fv_error_save();
    capture->recording = fv_record(ctx, run_loaded, capture);
    fv_error_restore(&callers_error);
    capture->was_tried = true;
}

static fv_status run_again(fv_capture *capture, fv_tensor *const *batch) {
    fv_step *step = capture->step;
    FV_TRY(load_batch(capture, batch));
    if (capture->work & FV_WORK_UPDATE) FV_TRY(fv_optimizer_send(step->optimizer, step->ctx));
    FV_TRY(give_memory(capture));
    if (!fv_can_record(step->ctx) || step->ctx->profiler) return run_loaded(capture);
    if (!capture->was_tried) try_recording(capture);
    if (!capture->recording) return run_loaded(capture);
    return fv_replay(step->ctx, capture->recording);
}

static fv_status run_by_kind(fv_step *step, fv_work work, fv_tensor *const *batch, int count) {
    setup now = setup_of(step);
    for (int i = 0; i < FV_CAPTURE_LIMIT && step->captures[i]; i++)
        if (fits(step->captures[i], &now, work, batch, count))
            return run_again(move_to_front(step, i), batch);
    return run_first(step, work, batch, count);
}

void fv_step_drop_captures(fv_step *step) {
    for (int i = 0; i < FV_CAPTURE_LIMIT; i++) free_capture(fv_steal(&step->captures[i]));
    fv_replace(&step->arena, NULL);
}

/* Recordings hold memory, which a batch of another kind may need. */
fv_status fv_step_run_captured(fv_step *step, fv_work work, fv_tensor *const *batch, int count) {
    fv_saved_error before = fv_error_save();
    fv_status status = run_by_kind(step, work, batch, count);
    if (status != FV_ERROR_MEMORY || !step->captures[0] || step->pending.is_torn) return status;
    fv_error_restore(&before);
    fv_step_drop_captures(step);
    return run_first(step, work, batch, count);
}
