/* Loading and launching kernels, and the textures that users' kernels read. */
#include "cudnn/compiler.h"
#include "cudnn/cuda_gpu.h"

enum { HOPPER = 90, MOST_GROUPS_ACROSS = 65535 /* on all axes but the first */ };

static fv_buffer *whole_text(const fv_kernel_source *source) {
    fv_buffer *text = fv_buffer_new();
    if (!text) return NULL;
    fv_buffer_print(text, "%s#line 1 \"kernel\"\n%s\n", source->definitions, source->text);
    return fv_buffer_finish(text);
}

/* A user's source may include files that change, so it is not cached. */
fv_status fv_cuda_build(fv_gpu *gpu, const fv_kernel_source *source, void **module) {
    FV_ON_GPU(&gpu->device);
    int architecture = ((fv_cuda_gpu *)gpu)->architecture;
    FV_SCOPED fv_buffer *text = whole_text(source);
    FV_NEED(text);
    FV_SCOPED fv_buffer *cubin = source->is_users
                                     ? fv_compile(text->data, source->folders, architecture)
                                     : fv_compile_cached(text->data, architecture);
    FV_NEED(cubin);
    return FV_CALL_DRIVER(cuModuleLoadData, (CUmodule *)module, cubin->data);
}

/* Waiting for the whole device would break other threads' recordings. */
void fv_cuda_wait_for_queues(fv_gpu *gpu) {
    pthread_mutex_lock(&gpu->queue_lock);
    const fv_gpu_queue *newest = gpu->queues;
    pthread_mutex_unlock(&gpu->queue_lock);
    for (const fv_gpu_queue *queue = newest; queue; queue = queue->next) {
        CUstream running = ((const fv_cuda_queue *)queue)->running;
        if (running) fv_nvidia.cuStreamSynchronize(running);
    }
}

void fv_cuda_unload(fv_gpu *gpu, void *module) {
    FV_ON_GPU(&gpu->device);
    fv_cuda_wait_for_queues(gpu);
    fv_nvidia.cuModuleUnload(module);
}

fv_status fv_cuda_resident_groups(fv_gpu *gpu, void *module, const char *kernel, int *count) {
    FV_ON_GPU(&gpu->device);
    CUfunction function;
    CUresult result = fv_nvidia.cuModuleGetFunction(&function, module, kernel);
    *count = 0;
    if (result == CUDA_ERROR_NOT_FOUND) return FV_OK;
    FV_TRY(fv_driver_status(result, "cuModuleGetFunction"));
    FV_TRY(FV_CALL_DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, count, function,
                          FV_GROUP_SIZE, 0));
    *count = FV_MAX(*count, 1);
    return FV_OK;
}

/* The driver would read as many bytes as the kernel wants, wherever they lie. */
static fv_status check_users_launch(CUfunction function, const fv_launching *l) {
    size_t offset, size;
    int wanted = 0;
    for (; fv_nvidia.cuFuncGetParamInfo(function, (size_t)wanted, &offset, &size) == CUDA_SUCCESS;
         wanted++)
        if (wanted < l->count && l->arguments[wanted].size != size)
            return fv_fail(FV_ERROR_ARGUMENT, "argument %d has %zu bytes, but the kernel takes %zu",
                           wanted, l->arguments[wanted].size, size);
    if (wanted != l->count)
        return fv_fail(FV_ERROR_ARGUMENT, "it takes %d arguments, got %d", wanted, l->count);
    if (FV_MAX(l->groups[1], l->groups[2]) > MOST_GROUPS_ACROSS)
        return fv_fail(FV_ERROR_SHAPE, "CUDA allows %d groups along y and z", MOST_GROUPS_ACROSS);
    return FV_OK;
}

fv_status fv_cuda_launch(fv_context *ctx, const fv_launching *l) {
    FV_ON_GPU(ctx->device);
    CUfunction function;
    FV_TRY(FV_CALL_DRIVER(cuModuleGetFunction, &function, l->module, l->kernel));
    if (l->is_users) FV_TRY(check_users_launch(function, l));
    void *values[FV_MOST_ARGUMENTS];
    for (int i = 0; i < l->count; i++) values[i] = (void *)l->arguments[i].value;
    CUlaunchAttribute starts_early = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                      .value.programmaticStreamSerializationAllowed = 1};
    CUlaunchConfig launch = {(unsigned)l->groups[0],
                             (unsigned)l->groups[1],
                             (unsigned)l->groups[2],
                             (unsigned)l->group_size[0],
                             (unsigned)l->group_size[1],
                             (unsigned)l->group_size[2],
                             .hStream = ctx->queue->stream,
                             .attrs = &starts_early,
                             .numAttrs =
                                 !l->is_users && fv_cuda_of(ctx->queue)->architecture >= HOPPER};
    return FV_CALL_DRIVER(cuLaunchKernelEx, &launch, function, values, NULL);
}

enum { OBJECT, ARRAY };

/* From the device's own memory, the driver may refuse rows that are not padded. */
fv_status fv_cuda_make_texture(fv_context *ctx, const fv_tensor *pixels, void *handles[2]) {
    FV_ON_GPU(ctx->device);
    const int64_t *dims = pixels->shape.dims;
    size_t row_bytes = (size_t)(dims[1] * dims[2]) * sizeof(float);
    CUDA_ARRAY_DESCRIPTOR shape = {(size_t)dims[1], (size_t)dims[0], CU_AD_FORMAT_FLOAT,
                                   (unsigned)dims[2]};
    FV_TRY(FV_CALL_DRIVER(cuArrayCreate, (CUarray *)&handles[ARRAY], &shape));
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = fv_address(pixels),
                          .srcPitch = row_bytes,
                          .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                          .dstArray = handles[ARRAY],
                          .WidthInBytes = row_bytes,
                          .Height = shape.Height};
    FV_TRY(FV_CALL_DRIVER(cuMemcpy2DAsync, &copy, ctx->queue->stream));
    CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY, .res.array.hArray = handles[ARRAY]};
    CUDA_TEXTURE_DESC reading = {{CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_CLAMP},
                                 .filterMode = CU_TR_FILTER_MODE_LINEAR};
    CUtexObject object;
    FV_TRY(FV_CALL_DRIVER(cuTexObjectCreate, &object, &resource, &reading, NULL));
    handles[OBJECT] = (void *)object;
    return FV_OK;
}

void fv_cuda_drop_texture(fv_gpu *gpu, void *handles[2]) {
    FV_ON_GPU(&gpu->device);
    fv_cuda_wait_for_queues(gpu);
    if (handles[OBJECT]) fv_nvidia.cuTexObjectDestroy((CUtexObject)handles[OBJECT]);
    if (handles[ARRAY]) fv_nvidia.cuArrayDestroy(handles[ARRAY]);
}
