/* The NVIDIA device, as the rest of the library sees it: without NVIDIA's headers. */
#ifndef FV_CUDNN_CUDNN_DEVICE_H
#define FV_CUDNN_CUDNN_DEVICE_H

#include "core/device.h"

/* Lends a GPU, or fails with FV_ERROR_DEVICE and the reason. */
fv_device *fv_cuda_device(int ordinal);

/* The GPUs take turns; 0 if there is none. */
int fv_cuda_ordinal(int turn);

/* Appends each GPU and the libraries' versions, or why there is none. */
void fv_cuda_describe(fv_buffer *text);

#endif
