/* Timing work on the device. It is replayed as a graph, which leaves out the host's share, unless
 * the context forbids captures. */
#include "cudnn/gpu.h"

enum { TIMED_COPIES = 4, TIMED_RUNS = 3 };

typedef struct timing {
    fv_queue *queue;
    fv_status (*work)(const void *job);
    const void *job;
    void *graph;
    CUevent start, end;
} timing;

static void finish(timing *t) {
    if (t->start) fv_nvidia.cuEventDestroy(t->start);
    if (t->end) fv_nvidia.cuEventDestroy(t->end);
    if (t->graph) fv_gpu_discard(t->queue->device, t->graph);
}

static fv_status queue_copies(const timing *t) {
    if (t->graph) return fv_gpu_replay(t->queue, t->graph);
    for (int i = 0; i < TIMED_COPIES; i++) FV_TRY(t->work(t->job));
    return FV_OK;
}

static fv_status record_copies(timing *t) {
    FV_TRY(fv_gpu_begin_recording(t->queue));
    fv_status status = queue_copies(t);
    FV_TRY(fv_gpu_end_recording(t->queue, &t->graph));
    return status;
}

static fv_status time_copies(const timing *t, float *milliseconds) {
    FV_TRY(FV_CALL_DRIVER(cuEventRecord, t->start, t->queue->stream));
    FV_TRY(queue_copies(t));
    FV_TRY(FV_CALL_DRIVER(cuEventRecord, t->end, t->queue->stream));
    FV_TRY(FV_CALL_DRIVER(cuEventSynchronize, t->end));
    return FV_CALL_DRIVER(cuEventElapsedTime, milliseconds, t->start, t->end);
}

fv_status fv_gpu_time(fv_context *ctx, fv_status (*work)(const void *job), const void *job,
                      double *seconds) {
    __attribute__((cleanup(finish))) timing t = {ctx->queue, work, .job = job};
    FV_TRY(work(job)); /* a first call loads kernels, which a capture must not */
    if (ctx->modes->capture) FV_TRY(record_copies(&t));
    FV_TRY(FV_CALL_DRIVER(cuEventCreate, &t.start, CU_EVENT_DEFAULT));
    FV_TRY(FV_CALL_DRIVER(cuEventCreate, &t.end, CU_EVENT_DEFAULT));
    for (int run = 0; run < TIMED_RUNS; run++) {
        float milliseconds;
        FV_TRY(time_copies(&t, &milliseconds));
        double each = milliseconds / 1e3 / TIMED_COPIES;
        if (run == 0 || each < *seconds) *seconds = each;
    }
    return FV_OK;
}
