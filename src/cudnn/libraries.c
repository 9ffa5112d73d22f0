#include "cudnn/libraries.h"

#include "core/os.h"

#include <string.h>

/* Two levels, so that cuda.h first turns a name into that of its current version. */
#define QUOTED(text) #text
#define EXPANDED(name) QUOTED(name)

typedef struct symbol {
    const char *name;
    size_t offset;
} symbol;

#define X(name) {EXPANDED(name), offsetof(fv_nvidia_functions, name)},
static const symbol driver_symbols[] = {FV_DRIVER_FUNCTIONS(X){0}};
static const symbol cudnn_symbols[] = {FV_CUDNN_FUNCTIONS(X){0}};
static const symbol cublas_symbols[] = {FV_CUBLAS_FUNCTIONS(X){0}};
static const symbol nvrtc_symbols[] = {FV_NVRTC_FUNCTIONS(X){0}};
#undef X

static struct library {
    const char *title, *file;
    const symbol *symbols;
    int version;
    bool tried;
    char problem[320];
} libraries[FV_LIBRARY_COUNT] = {
    [FV_DRIVER] = {"the NVIDIA driver", "libcuda.so", driver_symbols, .version = 1},
    [FV_CUDNN] = {"cuDNN", "libcudnn.so", cudnn_symbols, .version = CUDNN_MAJOR},
    [FV_CUBLAS] = {"cuBLASLt", "libcublasLt.so", cublas_symbols, .version = CUBLAS_VER_MAJOR},
    [FV_NVRTC] = {"NVRTC", "libnvrtc.so", nvrtc_symbols, .version = CUDA_VERSION / 1000},
};

fv_nvidia_functions fv_nvidia;

/* libcudnn loads its parts when they are first called, and aborts if one is missing. */
static void load_cudnn_parts(struct library *library, void *handle) {
    static const char *const parts[] = {"graph", "ops"};
    for (int i = 0; i < FV_LENGTH(parts) && !library->problem[0]; i++) {
        char file[64];
        snprintf(file, sizeof file, "libcudnn_%s.so.%d", parts[i], library->version);
        if (!fv_os_open_library_beside(fv_os_library_symbol(handle, "cudnnCreate"), file))
            snprintf(library->problem, sizeof library->problem, "cuDNN is incomplete (%s)",
                     fv_os_library_error());
    }
}

static void load(struct library *library) {
    char file[64];
    snprintf(file, sizeof file, "%s.%d", library->file, library->version);
    void *handle = fv_os_open_library(file);
    if (!handle) {
        snprintf(library->problem, sizeof library->problem, "%s does not load (%s)", library->title,
                 fv_os_library_error());
        return;
    }
    for (const symbol *wanted = library->symbols; wanted->name; wanted++) {
        void *address = fv_os_library_symbol(handle, wanted->name);
        memcpy((char *)&fv_nvidia + wanted->offset, &address, sizeof address);
        if (!address)
            snprintf(library->problem, sizeof library->problem, "%s is too old: %s lacks %s",
                     library->title, file, wanted->name);
    }
    if (library == &libraries[FV_CUDNN]) load_cudnn_parts(library, handle);
}

fv_status fv_load_library(fv_library library) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct library *wanted = &libraries[library];
    pthread_mutex_lock(&lock);
    if (!wanted->tried) load(wanted);
    wanted->tried = true;
    pthread_mutex_unlock(&lock);
    return wanted->problem[0] ? fv_fail(FV_ERROR_DEVICE, "%s", wanted->problem) : FV_OK;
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
