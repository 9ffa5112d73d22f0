/* Finding the GPUs, and handing each primitive to its file. */
#include "cudnn/cudnn_device.h"

#include "cudnn/banded_convolution.h"
#include "cudnn/compiler.h"
#include "cudnn/cuda_gpu.h"
#include "gpu/convolution_parts.h"
#include "gpu/forks.h"
#include "gpu/product_parts.h"

#include <stdlib.h>

enum { MAX_GPUS = 64 };

static fv_op_function function_for(fv_op_kind kind) {
    switch (kind) {
    case FV_OP_ACTIVATION ... FV_OP_ACTIVATION_BACKWARD: return fv_cuda_activation;
    case FV_OP_ATTENTION ... FV_OP_ATTENTION_BACKWARD: return fv_cuda_attention;
    case FV_OP_CONVOLUTION ... FV_OP_CONVOLUTION_BACKWARD_WEIGHT: return fv_cuda_convolution;
    case FV_OP_MATMUL: return fv_cuda_matmul;
    case FV_OP_SAMPLED_PRODUCT: return fv_cuda_sampled_product;
    case FV_OP_SPARSE_PRODUCT: return fv_cuda_sparse_product;
    case FV_OP_UPDATE: return fv_cuda_update;
    default: return fv_gpu_run;
    }
}

static fv_status run(fv_context *ctx, const fv_op *op) {
    FV_ON_GPU(ctx->device);
    return function_for(op->kind)(ctx, op);
}

static bool is_composite(fv_context *ctx, const fv_op *op) {
    fv_op_function function = function_for(op->kind);
    return function == fv_cuda_attention || function == fv_cuda_activation ||
           fv_needs_parts(op, FV_CUDNN_MOST_VALUES) || fv_bands_pay(ctx, op) ||
           fv_has_long_side(op, FV_CUBLAS_LONGEST_SIDE) || fv_gpu_is_composite(op);
}

static const fv_device_class device_class = {
    .open_queue = fv_gpu_open_queue,
    .close_queue = fv_gpu_close_queue,
    .allocate = fv_cuda_allocate,
    .release = fv_cuda_release,
    .run = run,
    .is_composite = is_composite,
    .rewrite = fv_gpu_rewrite,
    .upload = fv_cuda_upload,
    .download = fv_cuda_download,
    .synchronize = fv_cuda_synchronize,
    .order = fv_gpu_order,
    .follow_stream = fv_cuda_follow_stream,
    .lead_stream = fv_cuda_lead_stream,
    .finish_reading = fv_cuda_finish_reading,
    .emptied = fv_gpu_emptied,
    .reclaim = fv_gpu_reclaim,
    .begin_recording = fv_cuda_begin_recording,
    .end_recording = fv_cuda_end_recording,
    .replay = fv_cuda_replay,
    .discard = fv_cuda_discard,
    .enter_lane = fv_cuda_enter_lane,
    .await = fv_cuda_await,
    .mark = fv_cuda_mark,
    .seconds_between = fv_cuda_seconds_between,
    .drop_mark = fv_cuda_drop_mark,
    .signal = fv_cuda_signal,
    .link = &fv_nccl_link,
};

static const fv_gpu_class gpu_class = {
    .queue_size = sizeof(fv_cuda_queue),
    .equip = fv_cuda_equip,
    .wait_for = fv_cuda_wait_for,
    .take_fault = fv_cuda_take_fault,
    .build = fv_cuda_build,
    .unload = fv_cuda_unload,
    .launch = fv_cuda_launch,
    .resident_groups = fv_cuda_resident_groups,
    .make_texture = fv_cuda_make_texture,
    .drop_texture = fv_cuda_drop_texture,
    .users_kernels_take_offsets = true,
    .own_lead = &fv_small_product,
};

/* If this fails, so does the next call to the driver, with an error of its own. */
bool fv_cuda_enter(fv_device *device) {
    return fv_nvidia.cuCtxPushCurrent(((fv_cuda_gpu *)device)->context) == CUDA_SUCCESS;
}

void fv_cuda_leave(const bool *entered) {
    CUcontext ours;
    if (*entered) fv_nvidia.cuCtxPopCurrent(&ours);
}

/* The driver comes first, so that a machine with no GPU never loads the large libraries. */
static fv_status count_gpus(int *count) {
    FV_TRY(fv_load_library(FV_DRIVER));
    FV_TRY(fv_claim_driver());
    FV_TRY(FV_CALL_DRIVER(cuInit, 0));
    FV_TRY(FV_CALL_DRIVER(cuDeviceGetCount, count));
    if (*count == 0) return fv_fail(FV_ERROR_DEVICE, "the driver finds no GPU");
    *count = FV_MIN(*count, MAX_GPUS);
    int version;
    FV_TRY(FV_CALL_DRIVER(cuDriverGetVersion, &version));
    if (version / 1000 < CUDA_VERSION / 1000)
        return fv_fail(FV_ERROR_DEVICE, "the driver is for CUDA %d, and this build needs %d",
                       version / 1000, CUDA_VERSION / 1000);
    for (fv_library library = FV_CUDNN; library < FV_LIBRARY_COUNT; library++)
        FV_TRY(fv_load_library(library));
    return FV_OK;
}

/* Takes nothing from the card, whereas a CUDA context on it costs hundreds of MiB for good. */
static fv_status identify(fv_cuda_gpu *gpu, int ordinal) {
    CUdevice card;
    char model[80];
    int major, minor;
    FV_TRY(FV_CALL_DRIVER(cuDeviceGet, &card, ordinal));
    FV_TRY(FV_CALL_DRIVER(cuDeviceGetName, model, sizeof model, card));
    FV_TRY(FV_CALL_DRIVER(cuDeviceTotalMem, &gpu->base.device.memory_bytes, card));
    FV_TRY(FV_CALL_DRIVER(cuDeviceGetAttribute, &major,
                          CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, card));
    FV_TRY(FV_CALL_DRIVER(cuDeviceGetAttribute, &minor,
                          CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, card));
    FV_TRY(FV_CALL_DRIVER(cuDeviceGetAttribute, &gpu->base.multiprocessors,
                          CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, card));
    gpu->architecture = 10 * major + minor;
    if (fv_compiler_check(gpu->architecture) != FV_OK) return fv_fail_within("%s", model);
    snprintf(gpu->base.device.name, sizeof gpu->base.device.name, "cuda:%d", ordinal % MAX_GPUS);
    snprintf(gpu->base.device.description, sizeof gpu->base.device.description, "%s, sm_%d, %d GiB",
             model, gpu->architecture, (int)(gpu->base.device.memory_bytes >> 30));
    return FV_OK;
}

/* Sizes that keep changing would otherwise leave plans without end. cuBLASLt's are the smaller. */
enum { MOST_CUDNN_PLANS = 2048, MOST_CUBLAS_PLANS = 8192 };

static void start_plans(fv_cuda_gpu *gpu, fv_memo *plans, int64_t limit,
                        void (*forget)(void *value, void *gpu)) {
    *plans = (fv_memo){.limit = limit, .forget = forget, .owner = &gpu->base};
    pthread_mutex_init(&plans->lock, NULL);
}

static fv_status open_gpu(fv_cuda_gpu *gpu, int ordinal) {
    FV_TRY(identify(gpu, ordinal));
    FV_TRY(FV_CALL_DRIVER(cuDeviceGet, &gpu->card, ordinal));
    FV_TRY(FV_CALL_DRIVER(cuDevicePrimaryCtxRetain, &gpu->context, gpu->card));
    fv_gpu_init(&gpu->base, &device_class, &gpu_class);
    start_plans(gpu, &gpu->convolutions, MOST_CUDNN_PLANS, fv_cuda_forget_plan);
    start_plans(gpu, &gpu->attentions, MOST_CUDNN_PLANS, fv_cuda_forget_plan);
    start_plans(gpu, &gpu->products, MOST_CUBLAS_PLANS, fv_cuda_forget_product);
    return FV_OK;
}

static fv_cuda_gpu *new_gpu(int ordinal) {
    fv_cuda_gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu) return FV_FAIL_NULL(FV_ERROR_MEMORY, "out of memory for a device");
    if (open_gpu(gpu, ordinal) == FV_OK) return gpu;
    free(gpu);
    return NULL;
}

fv_device *fv_cuda_device(int ordinal) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static fv_cuda_gpu *gpus[MAX_GPUS];
    int count;
    if (count_gpus(&count) != FV_OK) return NULL;
    if (ordinal >= count)
        return FV_FAIL_NULL(FV_ERROR_DEVICE, "the last GPU here is cuda:%d", count - 1);
    pthread_mutex_lock(&lock);
    if (!gpus[ordinal]) gpus[ordinal] = new_gpu(ordinal);
    fv_cuda_gpu *gpu = gpus[ordinal];
    pthread_mutex_unlock(&lock);
    return gpu ? &gpu->base.device : NULL;
}

int fv_cuda_ordinal(int turn) {
    int count;
    return turn > 0 && count_gpus(&count) == FV_OK ? turn % count : 0;
}

static void print_versions(fv_buffer *text) {
    int driver = 0, nvrtc[2] = {0};
    fv_nvidia.cuDriverGetVersion(&driver);
    fv_nvidia.nvrtcVersion(&nvrtc[0], &nvrtc[1]);
    int cudnn = (int)fv_nvidia.cudnnGetVersion(), cublas = (int)fv_nvidia.cublasLtGetVersion();
    fv_buffer_print(
        text, "cuda: driver for %d.%d, cuDNN %d.%d.%d, cuBLASLt %d.%d.%d, NVRTC %d.%d\n",
        driver / 1000, driver % 1000 / 10, cudnn / 10000, cudnn / 100 % 100, cudnn % 100,
        cublas / 10000, cublas / 100 % 100, cublas % 100, nvrtc[0], nvrtc[1]);
    for (fv_library library = FV_CUDNN; library < FV_LIBRARY_COUNT; library++)
        fv_buffer_print(text, "cuda: uses %s\n", fv_library_path(library));
    fv_nccl_describe(text);
}

void fv_cuda_describe(fv_buffer *text) {
    int count;
    if (count_gpus(&count) != FV_OK) {
        fv_buffer_print(text, "cuda: not usable: %s\n", fv_error());
        return;
    }
    print_versions(text);
    for (int i = 0; i < count; i++) {
        fv_cuda_gpu gpu;
        /* The first is opened, as `auto` would, so that a failure there is explained. */
        bool is_usable = identify(&gpu, i) == FV_OK && (i > 0 || fv_cuda_device(0));
        fv_buffer_print(text, "cuda:%d: %s%s\n", i, is_usable ? "" : "not usable: ",
                        is_usable ? gpu.base.device.description : fv_error());
    }
}
