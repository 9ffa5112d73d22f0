/* The inside of a user's kernel and texture. */
#ifndef FV_GPU_USERS_KERNEL_H
#define FV_GPU_USERS_KERNEL_H

#include "gpu/gpu.h"
#include "refcount/lock.h"

#include <fovea/kernel.h>

struct fv_kernel {
    fv_object object;
    char *source, *name;
    fv_buffer *defines, *folders;
    fv_shape group; /* of rank 0 for the usual one */
    fv_lock lock;
    struct fv_built *built;
};

struct fv_texture {
    fv_object object;
    fv_gpu *gpu;
    void *handles[2];
};

/* NULL, with an error that names the work, if the context is on the CPU. */
fv_gpu *fv_gpu_for(const fv_context *ctx, const char *work);

/* Lends its module for the context's device, which is compiled the first time. */
void *fv_kernel_module(fv_context *ctx, fv_kernel *kernel, fv_dtype element);

#endif
