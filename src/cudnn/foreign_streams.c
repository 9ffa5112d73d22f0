/* Keeping order with the streams of other frameworks, whose memory we borrow or who borrow ours. */
#include "cudnn/cuda_gpu.h"

/* A thread's own default stream means another on the thread that ends a loan. The legacy one is in
 * order with them all. */
static CUstream on_any_thread(CUstream stream) {
    return stream == CU_STREAM_PER_THREAD ? CU_STREAM_LEGACY : stream;
}

/* An event of a stream that is being captured would draw ours into its graph. */
static fv_status check_running(CUstream stream) {
    CUstreamCaptureStatus capture;
    FV_TRY(FV_CALL_DRIVER(cuStreamIsCapturing, stream, &capture));
    if (capture == CU_STREAM_CAPTURE_STATUS_NONE) return FV_OK;
    return fv_fail(FV_ERROR_STATE, "the stream is being captured into a graph");
}

/* With an event of its own, since any thread may be here. */
static fv_status put_in_order(CUstream earlier, CUstream later) {
    CUevent event;
    FV_TRY(FV_CALL_DRIVER(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING));
    fv_status status = FV_CALL_DRIVER(cuEventRecord, event, earlier);
    if (status == FV_OK) status = FV_CALL_DRIVER(cuStreamWaitEvent, later, event, 0);
    fv_nvidia.cuEventDestroy(event);
    return status;
}

fv_status fv_cuda_follow_stream(fv_queue *queue, void *stream) {
    FV_ON_GPU(queue->device);
    FV_TRY(check_running(stream));
    return put_in_order(on_any_thread(stream), ((fv_cuda_queue *)queue)->running);
}

fv_status fv_cuda_lead_stream(fv_queue *queue, void *stream) {
    FV_ON_GPU(queue->device);
    FV_TRY(check_running(stream));
    return put_in_order(((fv_cuda_queue *)queue)->running, stream);
}

/* A failure here is one of the whole device, which its next call reports. */
void fv_cuda_finish_reading(fv_storage *storage) {
    FV_ON_GPU(storage->device);
    fv_gpu *gpu = (fv_gpu *)storage->device;
    pthread_mutex_lock(&gpu->queue_lock);
    const fv_gpu_queue *queue = gpu->queues; /* the list grows only at its head */
    pthread_mutex_unlock(&gpu->queue_lock);
    for (; queue; queue = queue->next) {
        if (!fv_gpu_has_read(queue, storage)) continue;
        CUstream running = ((const fv_cuda_queue *)queue)->running;
        if (running) fv_nvidia.cuStreamSynchronize(running);
    }
}
