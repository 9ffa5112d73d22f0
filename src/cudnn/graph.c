/* CUDA graphs. Work is captured on a stream of its own, so that other queues can go on waiting for
 * the usual one, and in the relaxed mode, which forbids no thread of the host anything. */
#include "cudnn/gpu.h"

enum { TIMED_COPIES = 4, TIMED_RUNS = 3 };

fv_status fv_gpu_begin_recording(fv_queue *queue) {
    FV_ON_GPU(queue->device);
    fv_gpu_queue *own = (fv_gpu_queue *)queue;
    if (!own->capturing)
        FV_TRY(FV_CALL_DRIVER(cuStreamCreate, &own->capturing, CU_STREAM_NON_BLOCKING));
    FV_TRY(FV_CALL_DRIVER(cuStreamBeginCapture, own->capturing, CU_STREAM_CAPTURE_MODE_RELAXED));
    queue->stream = own->capturing;
    return FV_OK;
}

fv_status fv_gpu_end_recording(fv_queue *queue, void **graph) {
    FV_ON_GPU(queue->device);
    fv_gpu_queue *own = (fv_gpu_queue *)queue;
    queue->stream = own->running;
    CUgraph captured;
    CUgraphExec runnable = NULL;
    FV_TRY(FV_CALL_DRIVER(cuStreamEndCapture, own->capturing, &captured));
    fv_status status = FV_CALL_DRIVER(cuGraphInstantiateWithFlags, &runnable, captured, 0);
    fv_nvidia.cuGraphDestroy(captured);
    *graph = status == FV_OK ? runnable : NULL;
    return status;
}

fv_status fv_gpu_replay(fv_queue *queue, void *graph) {
    FV_ON_GPU(queue->device);
    return FV_CALL_DRIVER(cuGraphLaunch, graph, queue->stream);
}

void fv_gpu_discard(fv_device *device, void *graph) {
    FV_ON_GPU(device);
    fv_nvidia.cuGraphExecDestroy(graph);
}

static fv_status time_replays(fv_queue *queue, void *graph, CUevent *events, double *seconds) {
    for (int i = 0; i < 2; i++) FV_TRY(FV_CALL_DRIVER(cuEventCreate, &events[i], CU_EVENT_DEFAULT));
    for (int run = 0; run < TIMED_RUNS; run++) {
        float milliseconds;
        FV_TRY(FV_CALL_DRIVER(cuEventRecord, events[0], queue->stream));
        FV_TRY(fv_gpu_replay(queue, graph));
        FV_TRY(FV_CALL_DRIVER(cuEventRecord, events[1], queue->stream));
        FV_TRY(FV_CALL_DRIVER(cuEventSynchronize, events[1]));
        FV_TRY(FV_CALL_DRIVER(cuEventElapsedTime, &milliseconds, events[0], events[1]));
        double each = milliseconds / 1e3 / TIMED_COPIES;
        if (run == 0 || each < *seconds) *seconds = each;
    }
    return FV_OK;
}

fv_status fv_gpu_time(fv_queue *queue, fv_status (*work)(const void *job), const void *job,
                      double *seconds) {
    FV_TRY(work(job)); /* a first call loads kernels, which a capture must not */
    FV_TRY(fv_gpu_begin_recording(queue));
    fv_status status = FV_OK;
    for (int i = 0; status == FV_OK && i < TIMED_COPIES; i++) status = work(job);
    void *graph;
    FV_TRY(fv_gpu_end_recording(queue, &graph));
    CUevent events[2] = {0};
    if (status == FV_OK) status = time_replays(queue, graph, events, seconds);
    for (int i = 0; i < 2; i++)
        if (events[i]) fv_nvidia.cuEventDestroy(events[i]);
    fv_gpu_discard(queue->device, graph);
    return status;
}
