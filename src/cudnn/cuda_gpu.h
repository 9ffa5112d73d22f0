/* The NVIDIA device: what its files share. Unless it says otherwise, a function here expects the
 * GPU's CUDA context to be current. */
#ifndef FV_CUDNN_CUDA_GPU_H
#define FV_CUDNN_CUDA_GPU_H

#include "core/floats.h"
#include "cudnn/libraries.h"
#include "gpu/gpu.h"

enum { FV_STAGES = 8, FV_CUDNN_MOST_VALUES = INT32_MAX };

/* Of a product's sides. cuBLASLt counts in ints, and many of its kernels lay a side's tiles along
 * an axis of the grid that ends at 65,535. */
enum { FV_CUBLAS_LONGEST_SIDE = 1 << 20 };

typedef struct fv_cuda_gpu {
    fv_gpu base;
    CUdevice card;
    CUcontext context;
    int architecture; /* 90 is sm_90 */
    fv_memo convolutions, products, attentions;
    cublasLtHandle_t cublas; /* under the lock of `products` */
} fv_cuda_gpu;

/* Pinned memory that an upload passes through, free again once `done` has happened. */
typedef struct fv_stage {
    char *memory;
    CUevent done;
} fv_stage;

typedef struct fv_cuda_queue {
    fv_gpu_queue base; /* its stream is `running`, or one of `capturing` during a recording */
    CUstream running, capturing[FV_LANES];
    CUevent handover;
    fv_stage stages[FV_STAGES];
    unsigned uploads;
    cudnnHandle_t cudnn;
    cudnnTensorDescriptor_t vector;
    cudnnActivationDescriptor_t activation;
    struct cusparseContext *cusparse; /* NULL until the first sparse product */
} fv_cuda_queue;

static inline fv_cuda_gpu *fv_cuda_of(const fv_queue *queue) {
    return (fv_cuda_gpu *)queue->device;
}

static inline fv_cuda_queue *fv_cuda_queue_of(const fv_context *ctx) {
    return (fv_cuda_queue *)ctx->queue;
}

/* Makes the GPU's context current until the scope ends, and then puts the host's back. */
#define FV_ON_GPU(device)                                                                          \
    FV_OWN_FLOATS();                                                                               \
    __attribute__((cleanup(fv_cuda_leave), unused)) bool entered = fv_cuda_enter(device)
bool fv_cuda_enter(fv_device *device);
void fv_cuda_leave(const bool *entered);

/* The two classes, as device.h and gpu.h describe them. These make the context current
 * themselves. */
fv_status fv_cuda_synchronize(fv_queue *queue);
void *fv_cuda_allocate(fv_device *device, size_t bytes);
void fv_cuda_release(fv_device *device, void *handle);
fv_status fv_cuda_upload(fv_queue *queue, fv_storage *to, size_t offset, const void *from,
                         size_t size);
fv_status fv_cuda_download(fv_queue *queue, void *to, fv_storage *from, size_t offset, size_t size);
fv_status fv_cuda_follow_stream(fv_queue *queue, void *stream);
fv_status fv_cuda_lead_stream(fv_queue *queue, void *stream);
void fv_cuda_finish_reading(fv_storage *storage);
fv_status fv_cuda_begin_recording(fv_queue *queue);
fv_status fv_cuda_end_recording(fv_queue *queue, void **graph);
fv_status fv_cuda_replay(fv_queue *queue, void *graph);
void fv_cuda_discard(fv_device *device, void *graph);
fv_status fv_cuda_enter_lane(fv_queue *queue, int lane);
fv_status fv_cuda_await(fv_queue *queue, void *mark);
fv_status fv_cuda_mark(fv_queue *queue, void **mark);
fv_status fv_cuda_seconds_between(fv_device *device, void *earlier, void *later, double *seconds);
void fv_cuda_drop_mark(fv_device *device, void *mark);
fv_status fv_cuda_signal(fv_queue *queue, void *mark);
fv_status fv_cuda_equip(fv_gpu_queue *queue);
void fv_cuda_wait_for(fv_gpu_queue *queue, const fv_gpu_queue *other);
fv_status fv_cuda_take_fault(fv_gpu_queue *queue, fv_label_fault *fault);
fv_status fv_cuda_build(fv_gpu *gpu, const fv_kernel_source *source, void **module);
void fv_cuda_unload(fv_gpu *gpu, void *module);
fv_status fv_cuda_launch(fv_context *ctx, const fv_launching *launching);
fv_status fv_cuda_resident_groups(fv_gpu *gpu, void *module, const char *kernel, int *count);
fv_status fv_cuda_make_texture(fv_context *ctx, const fv_tensor *pixels, void *handles[2]);
void fv_cuda_drop_texture(fv_gpu *gpu, void *handles[2]);

/* Before something goes that queued work may still use. */
void fv_cuda_wait_for_queues(fv_gpu *gpu);

/* For the memos of cuDNN's plans and of cuBLASLt's. */
void fv_cuda_forget_plan(void *value, void *gpu);
void fv_cuda_forget_product(void *value, void *gpu);

/* The seconds that the device takes for what `work` queues. */
fv_status fv_cuda_time(fv_context *ctx, fv_status (*work)(const void *job), const void *job,
                       double *seconds);

/* Runs a library's product under the lock of its plans. If the library cannot add the bias, which
 * is the op's third input, it runs without one and a map adds it. */
typedef fv_status (*fv_cuda_product)(fv_context *ctx, const fv_op *op, const fv_tensor *bias);
fv_status fv_cuda_run_with_bias(fv_context *ctx, const fv_op *op, fv_memo *plans,
                                fv_cuda_product run);

/* The primitives that are not shared. */
fv_status fv_cuda_activation(fv_context *ctx, const fv_op *op);
fv_status fv_cuda_attention(fv_context *ctx, const fv_op *op);
fv_status fv_cuda_convolution(fv_context *ctx, const fv_op *op);
fv_status fv_cuda_matmul(fv_context *ctx, const fv_op *op);
fv_status fv_cuda_sampled_product(fv_context *ctx, const fv_op *op);
fv_status fv_cuda_sparse_product(fv_context *ctx, const fv_op *op);
fv_status fv_cuda_update(fv_context *ctx, const fv_op *op);

extern const fv_lead fv_small_product;
extern const fv_link_class fv_nccl_link;

/* Appends whether it can be used. */
void fv_nccl_describe(fv_buffer *text);

#endif
