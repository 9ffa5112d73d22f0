/* CUDA graphs. Work is captured on streams of its own, so that other queues can go on waiting for
 * the usual one, and in the relaxed mode, which forbids the host's other threads the least. */
#include "cudnn/cuda_gpu.h"

fv_status fv_cuda_begin_recording(fv_queue *queue) {
    FV_ON_GPU(queue->device);
    fv_cuda_queue *own = (fv_cuda_queue *)queue;
    for (CUstream *lane = own->capturing; lane < own->capturing + FV_LANES; lane++)
        if (!*lane) FV_TRY(FV_CALL_DRIVER(cuStreamCreate, lane, CU_STREAM_NON_BLOCKING));
    FV_TRY(FV_CALL_DRIVER(cuStreamBeginCapture, own->capturing[0], CU_STREAM_CAPTURE_MODE_RELAXED));
    return fv_cuda_enter_lane(queue, 0);
}

fv_status fv_cuda_enter_lane(fv_queue *queue, int lane) {
    queue->stream = ((fv_cuda_queue *)queue)->capturing[lane];
    return FV_OK;
}

fv_status fv_cuda_await(fv_queue *queue, void *mark) {
    FV_ON_GPU(queue->device);
    return FV_CALL_DRIVER(cuStreamWaitEvent, queue->stream, mark, 0);
}

fv_status fv_cuda_signal(fv_queue *queue, void *mark) {
    FV_ON_GPU(queue->device);
    bool is_recorded = queue->stream != ((fv_cuda_queue *)queue)->running;
    return FV_CALL_DRIVER(cuEventRecordWithFlags, mark, queue->stream,
                          is_recorded ? CU_EVENT_RECORD_EXTERNAL : CU_EVENT_RECORD_DEFAULT);
}

fv_status fv_cuda_end_recording(fv_queue *queue, void **graph) {
    FV_ON_GPU(queue->device);
    fv_cuda_queue *own = (fv_cuda_queue *)queue;
    queue->stream = own->running;
    CUgraph captured;
    CUgraphExec runnable = NULL;
    FV_TRY(FV_CALL_DRIVER(cuStreamEndCapture, own->capturing[0], &captured));
    fv_status status = FV_CALL_DRIVER(cuGraphInstantiateWithFlags, &runnable, captured, 0);
    fv_nvidia.cuGraphDestroy(captured);
    *graph = status == FV_OK ? runnable : NULL;
    return status;
}

fv_status fv_cuda_replay(fv_queue *queue, void *graph) {
    FV_ON_GPU(queue->device);
    return FV_CALL_DRIVER(cuGraphLaunch, graph, queue->stream);
}

void fv_cuda_discard(fv_device *device, void *graph) {
    FV_ON_GPU(device);
    fv_nvidia.cuGraphExecDestroy(graph);
}
