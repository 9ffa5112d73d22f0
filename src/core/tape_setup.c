/* Finding the steps of a tape that depend on weights alone, and doing each only once. */
#include "core/tape.h"

static bool make_vary(fv_tape_buffer *buffer) {
    bool is_news = !buffer->varies;
    buffer->varies = true;
    return is_news;
}

static bool varies(const fv_tape *tape, const fv_tape_step *step) {
    for (int slot = 0; slot < fv_tape_step_slots(step); slot++) {
        if (!step->tensors[slot]) continue;
        const fv_tape_buffer *buffer = &tape->buffers[step->buffers[slot]];
        /* Moved to the setup, a write would come before a read that it now follows. */
        bool must_stay = slot >= step->op.input_count && (!buffer->is_own || buffer->is_read);
        if (buffer->varies || must_stay) return true;
    }
    return false;
}

/* A buffer varies if any step that writes it does, so one pass may change what earlier steps
 * are. */
static void mark_setup(fv_tape *tape) {
    for (bool has_news = true; has_news;) {
        has_news = false;
        for (int i = 0; i < tape->buffer_count; i++) tape->buffers[i].is_read = false;
        for (int i = 0; i < tape->step_count; i++) {
            fv_tape_step *step = tape->steps[i];
            step->is_setup = !varies(tape, step);
            for (int slot = 0; !step->is_setup && slot < fv_tape_step_slots(step); slot++) {
                if (!step->tensors[slot]) continue;
                fv_tape_buffer *buffer = &tape->buffers[step->buffers[slot]];
                buffer->is_read = true;
                if (slot >= step->op.input_count) has_news |= make_vary(buffer);
            }
        }
    }
}

fv_placing fv_placing_of(const fv_tape_step *step, int slot) {
    const fv_tensor *tensor = step->tensors[slot];
    fv_placing p = {step->buffers[slot], tensor->dtype, .offset = tensor->offset};
    memcpy(p.dims, tensor->shape.dims, (size_t)tensor->shape.rank * sizeof *p.dims);
    memcpy(p.strides, tensor->strides, (size_t)tensor->shape.rank * sizeof *p.strides);
    return p;
}

/* A loop through time may convert the same weight at each step. */
static fv_status merge_if_repeated(fv_tape *tape, fv_tape_step *step, fv_table *copies) {
    if (!step->is_setup || step->run || step->op.kind != FV_OP_COPY) return FV_OK;
    fv_tape_buffer *from = &tape->buffers[step->buffers[0]], *to = &tape->buffers[step->buffers[1]];
    if (from->writers > 1 || to->writers > 1) return FV_OK;
    fv_placing key[] = {fv_placing_of(step, 0), fv_placing_of(step, 1)};
    key[1].buffer = (int64_t)to->bytes; /* any of that size will do */
    const fv_tape_step *earlier = fv_table_get(copies, key, sizeof key);
    if (!earlier) return fv_table_add(copies, key, sizeof key, step);
    to->same_as = earlier->buffers[1];
    fv_tape_step_clear(step);
    return FV_OK;
}

static void count_writers(fv_tape *tape) {
    for (int i = 0; i < tape->step_count; i++) {
        const fv_tape_step *step = tape->steps[i];
        for (int slot = step->op.input_count; slot < fv_tape_step_slots(step); slot++)
            if (step->tensors[slot]) tape->buffers[step->buffers[slot]].writers++;
    }
}

fv_status fv_tape_find_setup(fv_tape *tape) {
    mark_setup(tape);
    count_writers(tape);
    for (int i = 0; i < tape->buffer_count; i++) tape->buffers[i].same_as = i;
    FV_SCOPED_TABLE fv_table copies = {0};
    for (int i = 0; i < tape->step_count; i++) {
        fv_tape_step *step = tape->steps[i];
        for (int slot = 0; slot < fv_tape_step_slots(step); slot++) {
            if (step->buffers[slot] == FV_NO_BUFFER) continue;
            step->buffers[slot] = tape->buffers[step->buffers[slot]].same_as;
            tape->buffers[step->buffers[slot]].last_use = i;
        }
        FV_TRY(merge_if_repeated(tape, step, &copies));
    }
    return FV_OK;
}
