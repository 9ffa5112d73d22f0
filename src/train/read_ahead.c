#include "train/read_ahead.h"

#include "core/os.h"

/* A failure is forgotten: the caller reads that batch again, and meets it in its own thread. */
static void *read_batch(void *self) {
    fv_read_ahead *a = self;
    a->is_ready = fv_data_rows(a->ctx, a->data, a->items, 0, a->count, a->batch) == FV_OK;
    return NULL;
}

static void wait_for(fv_read_ahead *a) {
    if (a->process == fv_os_process_id())
        fv_os_join_thread(a->thread);
    else if (a->process) /* a forked child has no thread, and what that held may be half made */
        *a = (fv_read_ahead){0};
    a->process = 0;
}

static void drop_batch(fv_read_ahead *a) {
    for (int i = 0; i < FV_MAX_DATA_TENSORS; i++) fv_replace(&a->batch[i], NULL);
    fv_free(fv_steal(&a->items));
    a->is_ready = false;
}

void fv_read_ahead_free(fv_read_ahead *a) {
    wait_for(a);
    drop_batch(a);
    fv_unref(a->ctx);
}

static bool holds(const fv_read_ahead *a, const int64_t *order, int64_t first, int64_t count) {
    bool is_same = a->is_ready && a->count == count;
    for (int64_t i = 0; is_same && i < count; i++)
        is_same = a->items[i] == (order ? order[first + i] : first + i);
    return is_same;
}

static fv_status start(fv_read_ahead *a, int threads, const int64_t *order, int64_t first) {
    char options[48];
    snprintf(options, sizeof options, "device=cpu, threads=%d", threads);
    if (!a->ctx) FV_NEED(a->ctx = fv_context_new(options));
    FV_NEED(a->items = fv_alloc_zeros((size_t)a->count, sizeof *a->items));
    for (int64_t i = 0; i < a->count; i++) a->items[i] = order ? order[first + i] : first + i;
    if (fv_os_start_thread(&a->thread, read_batch, a)) a->process = fv_os_process_id();
    return FV_OK;
}

fv_status fv_read_ahead_rows(fv_read_ahead *a, fv_context *ctx, const fv_data *data,
                             const int64_t *order, fv_share items, fv_share next,
                             fv_tensor **batch) {
    wait_for(a);
    bool was_read = holds(a, order, items.first, items.count);
    for (int i = 0; was_read && i < data->count; i++) batch[i] = fv_steal(&a->batch[i]);
    drop_batch(a);
    if (!was_read) FV_TRY(fv_data_rows(ctx, data, order, items.first, items.count, batch));
    int threads = ctx->host->device->class->thread_count(ctx->host);
    if (next.count == 0 || threads == 1) return FV_OK;
    a->data = data;
    a->count = next.count;
    return start(a, threads, order, next.first);
}
