/* NVIDIA's libraries, opened at run time so that one binary also starts where there are none. */
#ifndef FV_CUDNN_LIBRARIES_H
#define FV_CUDNN_LIBRARIES_H

#include "refcount/memory.h"

#include <cublasLt.h>
#include <cuda.h>
#include <cudnn.h>
#include <nvrtc.h>

#if __has_include(<cusparse.h>)
#include <cusparse.h>
#define FV_HAS_CUSPARSE
#endif

// clang-format off
#define FV_DRIVER_FUNCTIONS(X)                                                                     \
    X(cuInit) X(cuDriverGetVersion) X(cuGetErrorString) X(cuDeviceGetCount) X(cuDeviceGet)         \
    X(cuDeviceGetName) X(cuDeviceGetAttribute) X(cuDeviceTotalMem) X(cuDevicePrimaryCtxRetain)     \
    X(cuCtxPushCurrent) X(cuCtxPopCurrent) X(cuMemAlloc) X(cuMemFree) X(cuMemGetInfo)              \
    X(cuMemAllocHost) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuMemsetD32Async)                \
    X(cuStreamCreate) X(cuStreamSynchronize) X(cuStreamWaitEvent) X(cuStreamBeginCapture)          \
    X(cuStreamEndCapture) X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord)                      \
    X(cuEventSynchronize) X(cuEventElapsedTime) X(cuGraphInstantiateWithFlags) X(cuGraphLaunch)    \
    X(cuGraphDestroy) X(cuGraphExecDestroy) X(cuModuleLoadData) X(cuModuleGetFunction)             \
    X(cuModuleUnload) X(cuFuncGetParamInfo) X(cuLaunchKernelEx) X(cuArrayCreate) X(cuArrayDestroy) \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor) X(cuMemcpy2DAsync) X(cuTexObjectCreate)         \
    X(cuTexObjectDestroy) X(cuEventRecordWithFlags) X(cuDeviceGetUuid) X(cuStreamIsCapturing)

#define FV_CUDNN_FUNCTIONS(X)                                                                      \
    X(cudnnGetVersion) X(cudnnGetCudartVersion) X(cudnnGetErrorString) X(cudnnGetLastErrorString)  \
    X(cudnnCreate) X(cudnnSetStream) X(cudnnCreateTensorDescriptor) X(cudnnSetTensor4dDescriptor)  \
    X(cudnnCreateActivationDescriptor) X(cudnnSetActivationDescriptor)                             \
    X(cudnnSetActivationDescriptorSwishBeta) X(cudnnActivationForward) X(cudnnActivationBackward)  \
    X(cudnnBackendCreateDescriptor) X(cudnnBackendDestroyDescriptor) X(cudnnBackendSetAttribute)   \
    X(cudnnBackendGetAttribute) X(cudnnBackendFinalize) X(cudnnBackendExecute)

#define FV_CUBLAS_FUNCTIONS(X)                                                                     \
    X(cublasLtGetVersion) X(cublasLtGetStatusString) X(cublasLtCreate) X(cublasLtMatmul)           \
    X(cublasLtMatmulDescCreate) X(cublasLtMatmulDescDestroy) X(cublasLtMatmulDescSetAttribute)     \
    X(cublasLtMatrixLayoutCreate) X(cublasLtMatrixLayoutDestroy) X(cublasLtMatmulPreferenceCreate) \
    X(cublasLtMatmulPreferenceDestroy) X(cublasLtMatmulPreferenceSetAttribute)                     \
    X(cublasLtMatmulAlgoGetHeuristic) X(cublasLtMatrixLayoutSetAttribute)

#define FV_NVRTC_FUNCTIONS(X)                                                                      \
    X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs)  \
    X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram) X(nvrtcGetProgramLogSize)  \
    X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN)

#ifdef FV_HAS_CUSPARSE
#define FV_CUSPARSE_FUNCTIONS(X)                                                                   \
    X(cusparseGetErrorString) X(cusparseCreate) X(cusparseSetStream) X(cusparseCreateCsr)          \
    X(cusparseCreateCoo) X(cusparseDestroySpMat) X(cusparseCreateDnVec) X(cusparseDestroyDnVec)    \
    X(cusparseCreateDnMat) X(cusparseDestroyDnMat) X(cusparseSpMV_bufferSize) X(cusparseSpMV)      \
    X(cusparseSpMM_bufferSize) X(cusparseSpMM) X(cusparseSDDMM_bufferSize) X(cusparseSDDMM)        \
    X(cusparseCsr2cscEx2_bufferSize) X(cusparseCsr2cscEx2) X(cusparseXcsr2coo)
#else
#define FV_CUSPARSE_FUNCTIONS(X)
#endif

typedef struct fv_nvidia_functions {
#define X(name) __typeof__(name) *(name);
    FV_DRIVER_FUNCTIONS(X) FV_CUDNN_FUNCTIONS(X) FV_CUBLAS_FUNCTIONS(X) FV_NVRTC_FUNCTIONS(X)
    FV_CUSPARSE_FUNCTIONS(X)
#undef X
} fv_nvidia_functions;
// clang-format on

extern fv_nvidia_functions fv_nvidia;

typedef enum fv_library {
    FV_DRIVER,
    FV_CUDNN,
    FV_CUBLAS,
    FV_NVRTC,
    FV_LIBRARY_COUNT, /* of those that a GPU cannot do without */
    FV_CUSPARSE = FV_LIBRARY_COUNT
} fv_library;

/* Fills in the library's functions, once; each call gives the same outcome. */
fv_status fv_load_library(fv_library library);

/* Lends the path of one that has loaded. */
const char *fv_library_path(fv_library library);

/* Call a function, and turn a failure into an error that names it. */
#define FV_CALL_DRIVER(name, ...) fv_driver_status(fv_nvidia.name(__VA_ARGS__), #name)
#define FV_CALL_CUDNN(name, ...) fv_cudnn_status(fv_nvidia.name(__VA_ARGS__), #name)
#define FV_CALL_CUBLAS(name, ...) fv_cublas_status(fv_nvidia.name(__VA_ARGS__), #name)
#define FV_CALL_NVRTC(name, ...) fv_nvrtc_status(fv_nvidia.name(__VA_ARGS__), #name)

fv_status fv_driver_status(CUresult result, const char *function);
fv_status fv_cudnn_status(cudnnStatus_t result, const char *function);
fv_status fv_cublas_status(cublasStatus_t result, const char *function);
fv_status fv_nvrtc_status(nvrtcResult result, const char *function);

#ifdef FV_HAS_CUSPARSE
#define FV_CALL_CUSPARSE(name, ...) fv_cusparse_status(fv_nvidia.name(__VA_ARGS__), #name)
fv_status fv_cusparse_status(cusparseStatus_t result, const char *function);
#endif

#endif
