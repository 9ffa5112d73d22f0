/* No GPU's driver survives fork: its threads are gone, and its mappings with them. So a child gets
 * errors in place of calls to it. */
#ifndef FV_GPU_FORKS_H
#define FV_GPU_FORKS_H

#include "gpu/gpu.h"

/* Comes before any call to a driver, and fails if a parent process has started one. It does not
 * matter which, since NVIDIA's OpenCL is its CUDA driver too. */
fv_status fv_claim_driver(void);

/* In a forked child, work on this GPU will fail, and releasing its objects leave the driver
 * alone. */
void fv_gpu_guard_against_forks(fv_gpu *gpu);

#endif
