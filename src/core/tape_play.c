/* Playing a tape: one step after another, or in a recording on several lanes. */
#include "core/tape.h"

#include "core/floats.h"
#include "core/profiler.h"
#include "core/recording.h"

static fv_status play_step(fv_context *ctx, const fv_tape_step *step) {
    const fv_op *op = &step->op;
    if (step->run) return fv_run_with(ctx, step->run, op);
    return fv_run(ctx, op->kind, op->args, op->inputs, op->input_count, op->outputs,
                  op->output_count);
}

/* A device's own steps here are not the primitives that they name, so they have no cost. */
static fv_status set_up(fv_context *ctx, const fv_tape *tape) {
    FV_SECTION(ctx, &(fv_site){.type = "weight setup"}, FV_BETWEEN_LAYERS);
    for (int i = 0; i < tape->setup_count; i++) {
        const fv_tape_step *step = tape->steps[i];
        FV_TRY(step->run ? step->run(ctx, &step->op) : play_step(ctx, step));
    }
    return FV_OK;
}

fv_status fv_tape_refresh(fv_context *ctx, fv_tape *tape) {
    FV_OWN_FLOATS();
    for (int64_t i = 0; i < tape->outside.count; i++) {
        fv_tape_buffer *buffer = &tape->buffers[(intptr_t)tape->outside.entries[i].value];
        uint64_t version = atomic_load(&buffer->storage->version);
        tape->is_set_up &= buffer->varies || buffer->version == version;
        buffer->version = version;
    }
    if (!tape->is_set_up) FV_TRY(set_up(ctx, tape));
    tape->is_set_up = true;
    return FV_OK;
}

static bool is_same_call(const fv_tape_step *a, const fv_tape_step *b) {
    return a->site.path == b->site.path && a->site.type == b->site.type &&
           a->direction == b->direction;
}

/* Plays the steps of one layer's call, and moves `*position` past them. */
static fv_status play_call(fv_context *ctx, const fv_tape *tape, int *position) {
    const fv_tape_step *first = tape->steps[*position];
    FV_SECTION(ctx, first->site.type ? &first->site : NULL, first->direction);
    for (; *position < tape->step_count && is_same_call(first, tape->steps[*position]); ++*position)
        FV_TRY(play_step(ctx, tape->steps[*position]));
    return FV_OK;
}

/* `marks` has one for each step, and then one for the start and the ends. */
static fv_status play_on_lanes(fv_context *ctx, const fv_tape *tape, void **marks) {
    const fv_device_class *class = ctx->device->class;
    void **edge = &marks[tape->step_count];
    bool has_begun[FV_LANES] = {true};
    FV_TRY(class->mark(ctx->queue, edge));
    for (int i = tape->setup_count; i < tape->step_count; i++) {
        const fv_tape_step *step = tape->steps[i];
        FV_TRY(fv_enter_lane(ctx, step->lane));
        if (!has_begun[step->lane]) FV_TRY(class->await(ctx->queue, *edge));
        has_begun[step->lane] = true;
        for (int lane = 0; lane < FV_LANES; lane++)
            if (step->waits.on[lane] != FV_NO_STEP)
                FV_TRY(class->await(ctx->queue, marks[step->waits.on[lane]]));
        FV_TRY(play_step(ctx, step));
        if (step->is_awaited) FV_TRY(class->mark(ctx->queue, &marks[i]));
    }
    for (int lane = 1; lane < FV_LANES; lane++) {
        if (!has_begun[lane]) continue;
        FV_TRY(fv_enter_lane(ctx, lane));
        FV_TRY(class->mark(ctx->queue, edge));
        FV_TRY(fv_enter_lane(ctx, 0));
        FV_TRY(class->await(ctx->queue, *edge));
    }
    return FV_OK;
}

static fv_status record(fv_context *ctx, const fv_tape *tape) {
    FV_SCOPED_MEMORY void **marks = fv_alloc_zeros((size_t)tape->step_count + 1, sizeof *marks);
    FV_NEED(marks);
    fv_status status = play_on_lanes(ctx, tape, marks);
    for (int i = 0; i <= tape->step_count; i++)
        ctx->device->class->drop_mark(ctx->device, marks[i]);
    return status;
}

fv_status fv_tape_play(fv_context *ctx, const fv_tape *tape) {
    FV_OWN_FLOATS();
    if (ctx->recording) return record(ctx, tape);
    for (int position = tape->setup_count; position < tape->step_count;)
        FV_TRY(play_call(ctx, tape, &position));
    return FV_OK;
}
