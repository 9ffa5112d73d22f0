/* Tensors shared with other frameworks through DLPack, without a copy; docs/pytorch.md has more.
 *
 * `stream` is the CUstream on which the other framework uses the memory, with NULL for CUDA's
 * default stream. It is ignored for host memory.
 *
 * In a build without DLPack's header, both calls only fail with FV_ERROR_UNSUPPORTED, and
 * `managed` stays the caller's. */
#ifndef FOVEA_DLPACK_H
#define FOVEA_DLPACK_H

#include <fovea/tensor.h>

FV_BEGIN_C

struct DLManagedTensor; /* of <dlpack/dlpack.h> */

/* Returns a new tensor over the memory of `managed`, on the device where that is. The library never
 * writes to it. Takes `managed`: its deleter is called once, by the thread that releases the last
 * view, after the device has finished reading.
 *
 * Work on the tensor follows what `stream` holds now. If `ctx` is on the tensor's GPU, the host
 * does not wait for that. Fails with FV_ERROR_SHAPE for an element type that Fovea lacks or a
 * negative stride, and with FV_ERROR_DEVICE for memory of neither the host nor an NVIDIA GPU. */
FV_API fv_tensor *fv_tensor_from_dlpack(fv_context *ctx, struct DLManagedTensor *managed,
                                        void *stream);

/* Returns a new DLPack tensor that keeps the tensor's memory alive until its deleter is called,
 * once, from any thread. The library cannot see writes through it.
 *
 * Later work on `stream` follows the work that makes the values, and the host does not wait. The
 * stream must last until the deleter has run. Fails with FV_ERROR_DEVICE on OpenCL. */
FV_API struct DLManagedTensor *fv_tensor_to_dlpack(fv_tensor *tensor, void *stream);

FV_END_C

#endif
