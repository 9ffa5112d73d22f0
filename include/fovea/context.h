/* A context holds all that belongs to one caller: its device, modes, random state and threads.
 * One thread uses it at a time. Where a call takes a context, NULL means a temporary one that runs
 * inference on the device where the weights or tensors are. */
#ifndef FOVEA_CONTEXT_H
#define FOVEA_CONTEXT_H

#include <fovea/error.h>

FV_BEGIN_C

/* Returns a new context. Options, with their defaults:
 *
 *   device         auto, cpu, cuda[:N] or opencl[:N] (FOVEA_DEVICE, else auto)
 *   threads        of the CPU (FOVEA_THREADS, else OMP_NUM_THREADS, else the cores available)
 *   seed           of weights, shuffling and random layers (0)
 *   training       layers behave as in training (false)
 *   gradients      record for fv_accumulate: true, false, or auto to follow `training` (auto)
 *   in_place       reuse buffers that nobody else holds (true)
 *   capture        use CUDA graphs, to replay a compiled step and to time plans (true)
 *   strict         work that would fall back to the CPU is an error (FOVEA_STRICT, else false)
 *   fuse           layers may be joined or exchanged, for the same results up to rounding (true)
 *   winograd       the CPU may take a faster method for 3 x 3 convolutions that rounds more (true)
 *   deterministic  a GPU gives the same bits on every run, as the CPU always does (false)
 *   find_nan       a layer that makes a NaN or an overflow fails; slow (false)
 *
 * Fails with FV_ERROR_DEVICE, and the reason, if the named device cannot be used. */
FV_API fv_context *fv_context_new(const char *options);

/* Changes any options but `device` and `threads`. Setting `seed` restarts the random numbers. On
 * failure nothing changes. */
FV_API fv_status fv_context_set(fv_context *ctx, const char *options);

/* Whether layers should behave as in training. False for NULL. */
FV_API bool fv_context_training(const fv_context *ctx);

/* Lend the device's name, such as "cpu" or "cuda:0", and its description; NULL if `ctx` is. */
FV_API const char *fv_context_device(const fv_context *ctx);
FV_API const char *fv_context_device_description(const fv_context *ctx);

/* Lends the CUstream or cl_command_queue that the context's work is queued on; NULL on the CPU. */
FV_API void *fv_context_stream(const fv_context *ctx);

/* Waits for the queued work, and reports an error that it met, such as a bad label. Reading a
 * tensor does the same. */
FV_API fv_status fv_synchronize(fv_context *ctx);

/* Limits what the process holds on the context's device for tensors, their caches and workspaces;
 * 0 lifts that. A call that needs more frees the caches, and then fails with FV_ERROR_MEMORY. */
FV_API fv_status fv_limit_memory(fv_context *ctx, int64_t bytes);

typedef enum fv_counter {
    FV_COUNT_CUDNN_CALLS = 0,
    FV_COUNT_CUBLAS_CALLS = 1,
    FV_COUNT_KERNEL_LAUNCHES = 2, /* of Fovea's own GPU kernels */
    FV_COUNT_GRAPH_REPLAYS = 3,   /* the calls inside a replay are not counted again */
    FV_COUNT_FALLBACKS = 4,       /* work left to the CPU by another device */
    FV_COUNT_LIVE_BYTES = 5,      /* in tensors on the context's device, whoever made them */
    FV_COUNT_PEAK_BYTES = 6,      /* the most that has been, since the process began */
    FV_COUNT_HELD_BYTES = 7       /* what fv_limit_memory limits */
} fv_counter;

/* A count, of this context's work unless it says otherwise; -1 for NULL or an unknown counter. */
FV_API int64_t fv_context_count(const fv_context *ctx, fv_counter counter);

/* Returns a new text: each device with its versions and kernels, or why it cannot be used. */
FV_API fv_buffer *fv_describe_devices(void);

FV_END_C

#endif
