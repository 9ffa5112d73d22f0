#include "gpu/forks.h"

#include "core/os.h"
#include "refcount/lock.h"

static fv_status refuse(void) {
    return fv_fail(FV_ERROR_DEVICE, "a GPU's driver does not survive fork, and this process's "
                                    "parent had started it: use device=cpu, or exec first");
}

fv_status fv_claim_driver(void) {
    static atomic_llong owner;
    long long first = 0, process = fv_os_process_id();
    return atomic_compare_exchange_strong(&owner, &first, process) || first == process ? FV_OK
                                                                                       : refuse();
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
// clang-format off
#define REFUSES(name, ...) static fv_status name(__VA_ARGS__) { return refuse(); }
#define IGNORES(name, ...) static void name(__VA_ARGS__) {}

REFUSES(run, fv_context *ctx, const fv_op *op)
REFUSES(upload, fv_queue *queue, fv_storage *to, size_t offset, const void *from, size_t size)
REFUSES(download, fv_queue *queue, void *to, fv_storage *from, size_t offset, size_t size)
REFUSES(synchronize, fv_queue *queue)
REFUSES(rewrite, fv_context *ctx, fv_tape *tape)
REFUSES(use_handle, fv_queue *queue, void *handle)
REFUSES(mark, fv_queue *queue, void **mark)
REFUSES(seconds_between, fv_device *device, void *earlier, void *later, double *seconds)
REFUSES(build, fv_gpu *gpu, const fv_kernel_source *source, void **module)
REFUSES(launch, fv_context *ctx, const fv_launching *launching)
REFUSES(resident_groups, fv_gpu *gpu, void *module, const char *kernel, int *count)
REFUSES(make_texture, fv_context *ctx, const fv_tensor *pixels, void *handles[2])
IGNORES(close_queue, fv_queue *queue)
IGNORES(order, fv_queue *queue, fv_storage *storage, bool writes)
IGNORES(drop_handle, fv_device *device, void *handle)
IGNORES(unload, fv_gpu *gpu, void *module)
IGNORES(drop_texture, fv_gpu *gpu, void *handles[2])

static fv_queue *open_queue(fv_device *device, int threads) {
    refuse();
    return NULL;
}
// clang-format on

static void *allocate(fv_device *device, size_t bytes) {
    refuse();
    return NULL;
}

static bool is_composite(fv_context *ctx, const fv_op *op) {
    return true; /* so that tracing meets the refusal too */
}

static const fv_device_class lost_device = {.open_queue = open_queue,
                                            .close_queue = close_queue,
                                            .allocate = allocate,
                                            .release = drop_handle,
                                            .run = run,
                                            .is_composite = is_composite,
                                            .rewrite = rewrite,
                                            .upload = upload,
                                            .download = download,
                                            .synchronize = synchronize,
                                            .order = order,
                                            .follow_stream = use_handle,
                                            .lead_stream = use_handle,
                                            .replay = use_handle,
                                            .discard = drop_handle,
                                            .await = use_handle,
                                            .mark = mark,
                                            .seconds_between = seconds_between,
                                            .drop_mark = drop_handle,
                                            .signal = use_handle};

static const fv_gpu_class lost_gpu = {.build = build,
                                      .unload = unload,
                                      .launch = launch,
                                      .resident_groups = resident_groups,
                                      .make_texture = make_texture,
                                      .drop_texture = drop_texture,
                                      .users_kernels_take_offsets = true};

static _Atomic(fv_gpu *) last_opened;

static void lose_all(void) {
    for (fv_gpu *gpu = atomic_load(&last_opened); gpu; gpu = gpu->opened_before) {
        gpu->device.class = &lost_device;
        gpu->class = &lost_gpu;
        pthread_mutex_init(&gpu->modules.lock, NULL);
    }
}

void fv_gpu_guard_against_forks(fv_gpu *gpu) {
    gpu->opened_before = atomic_load(&last_opened);
    while (!atomic_compare_exchange_weak(&last_opened, &gpu->opened_before, gpu)) continue;
    if (!gpu->opened_before) fv_after_fork(lose_all);
}
