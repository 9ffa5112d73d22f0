#include "cudnn/libraries.h"

#include "core/library.h"
#include "core/os.h"

/* Two levels, so that cuda.h first turns a name into that of its current version. */
#define QUOTED(text) #text
#define EXPANDED(name) QUOTED(name)

#define X(name) {EXPANDED(name), offsetof(fv_nvidia_functions, name)},
static const fv_symbol driver_symbols[] = {FV_DRIVER_FUNCTIONS(X){0}};
static const fv_symbol cudnn_symbols[] = {FV_CUDNN_FUNCTIONS(X){0}};
static const fv_symbol cublas_symbols[] = {FV_CUBLAS_FUNCTIONS(X){0}};
static const fv_symbol nvrtc_symbols[] = {FV_NVRTC_FUNCTIONS(X){0}};
#ifdef FV_HAS_CUSPARSE
static const fv_symbol cusparse_symbols[] = {FV_CUSPARSE_FUNCTIONS(X){0}};
#endif
#undef X

/* libcudnn loads its parts when they are first called, and aborts if one is missing. */
static void load_cudnn_parts(fv_shared_library *library) {
    static const char *const parts[] = {"graph", "ops"};
    for (int i = 0; i < FV_LENGTH(parts) && !library->problem[0]; i++) {
        char file[64];
        snprintf(file, sizeof file, "libcudnn_%s.so.%d", parts[i], library->version);
        if (!fv_open_library_beside(library, file))
            snprintf(library->problem, sizeof library->problem, "cuDNN is incomplete (%s)",
                     fv_os_library_error());
    }
    int built_for = library->problem[0] ? 0 : (int)fv_nvidia.cudnnGetCudartVersion() / 1000;
    if (built_for && built_for != CUDA_VERSION / 1000)
        snprintf(library->problem, sizeof library->problem,
                 "%.300s is cuDNN for CUDA %d, and this build needs it for CUDA %d", library->path,
                 built_for, CUDA_VERSION / 1000);
}

/* NVRTC asks the loader for this part by name, and so misses one that is off the loader's path. */
static void load_nvrtc_part(fv_shared_library *library) {
    int major = 0, minor = 0;
    char file[64];
    fv_nvidia.nvrtcVersion(&major, &minor);
    snprintf(file, sizeof file, "libnvrtc-builtins.so.%d.%d", major, minor);
    if (!fv_open_library_beside(library, file))
        snprintf(library->problem, sizeof library->problem, "NVRTC is incomplete (%s)",
                 fv_os_library_error());
}

static fv_shared_library libraries[] = {
    [FV_DRIVER] = {"the NVIDIA driver", "libcuda.so", driver_symbols, .version = 1,
                   .is_the_systems = true},
    [FV_CUDNN] = {"cuDNN", "libcudnn.so", cudnn_symbols, .version = CUDNN_MAJOR,
                  .complete = load_cudnn_parts},
    [FV_CUBLAS] = {"cuBLASLt", "libcublasLt.so", cublas_symbols, .version = CUBLAS_VER_MAJOR},
    [FV_NVRTC] = {"NVRTC", "libnvrtc.so", nvrtc_symbols, .version = CUDA_VERSION / 1000,
                  .complete = load_nvrtc_part},
#ifdef FV_HAS_CUSPARSE
    [FV_CUSPARSE] = {"cuSPARSE", "libcusparse.so", cusparse_symbols, .version = CUSPARSE_VER_MAJOR},
#endif
};

fv_nvidia_functions fv_nvidia;

fv_status fv_load_library(fv_library library) {
    return fv_open_shared_library(&libraries[library], &fv_nvidia);
}

const char *fv_library_path(fv_library library) {
    return libraries[library].path;
}

static fv_status fail(bool out_of_memory, const char *function, const char *cause,
                      const char *detail) {
    return fv_fail(out_of_memory ? FV_ERROR_MEMORY : FV_ERROR_DEVICE, "%s failed: %s%s%s", function,
                   cause ? cause : "unknown error", *detail ? ": " : "", detail);
}

fv_status fv_driver_status(CUresult result, const char *function) {
    if (result == CUDA_SUCCESS) return FV_OK;
    const char *cause = NULL;
    fv_nvidia.cuGetErrorString(result, &cause);
    return fail(result == CUDA_ERROR_OUT_OF_MEMORY, function, cause, "");
}

fv_status fv_cudnn_status(cudnnStatus_t result, const char *function) {
    if (result == CUDNN_STATUS_SUCCESS) return FV_OK;
    char detail[400] = "";
    fv_nvidia.cudnnGetLastErrorString(detail, sizeof detail);
    bool out_of_memory = result == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
                         result == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
    return fail(out_of_memory, function, fv_nvidia.cudnnGetErrorString(result), detail);
}

fv_status fv_cublas_status(cublasStatus_t result, const char *function) {
    if (result == CUBLAS_STATUS_SUCCESS) return FV_OK;
    return fail(result == CUBLAS_STATUS_ALLOC_FAILED, function,
                fv_nvidia.cublasLtGetStatusString(result), "");
}

fv_status fv_nvrtc_status(nvrtcResult result, const char *function) {
    if (result == NVRTC_SUCCESS) return FV_OK;
    return fail(result == NVRTC_ERROR_OUT_OF_MEMORY, function,
                fv_nvidia.nvrtcGetErrorString(result), "");
}

#ifdef FV_HAS_CUSPARSE
fv_status fv_cusparse_status(cusparseStatus_t result, const char *function) {
    if (result == CUSPARSE_STATUS_SUCCESS) return FV_OK;
    return fail(result == CUSPARSE_STATUS_ALLOC_FAILED, function,
                fv_nvidia.cusparseGetErrorString(result), "");
}
#endif
