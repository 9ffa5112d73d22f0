/* The devices in this build, and how a name picks one. */
#include "cluster/mpi.h"
#include "core/floats.h"
#include "core/text.h"
#include "cpu/cpu.h"
#include "cudnn/cudnn_device.h"
#include "opencl/opencl_device.h"

#include <stdlib.h>

#ifndef FOVEA_CUDA
#define NO_CUDA "this build lacks it; building it needs the CUDA and cuDNN headers"

fv_device *fv_cuda_device(int ordinal) {
    (void)ordinal;
    return FV_FAIL_NULL(FV_ERROR_DEVICE, NO_CUDA);
}

int fv_cuda_ordinal(int turn) {
    return turn;
}

void fv_cuda_describe(fv_buffer *text) {
    fv_buffer_print(text, "cuda: not usable: " NO_CUDA "\n");
}
#endif

#ifndef FOVEA_OPENCL
#define NO_OPENCL "this build lacks it; building it needs the OpenCL and CLBlast headers"

fv_device *fv_opencl_device(int ordinal) {
    (void)ordinal;
    return FV_FAIL_NULL(FV_ERROR_DEVICE, NO_OPENCL);
}

fv_device *fv_opencl_gpu(void) {
    return NULL;
}

void fv_opencl_describe(fv_buffer *text) {
    fv_buffer_print(text, "opencl: not usable: " NO_OPENCL "\n");
}
#endif

fv_device *fv_host_device(void) {
    return fv_cpu_device();
}

static fv_device *best_device(int turn) {
    fv_saved_error before = fv_error_save();
    fv_device *gpu = fv_cuda_device(fv_cuda_ordinal(turn));
    if (!gpu) gpu = fv_opencl_gpu();
    fv_error_restore(&before);
    return gpu ? gpu : fv_cpu_device();
}

/* Whether the name is `kind` or `kind:N`. */
static bool names_a(const char *kind, const char *name, int *ordinal) {
    size_t length = strlen(kind);
    if (strncmp(name, kind, length) != 0) return false;
    const char *digits = name + length + (name[length] == ':');
    size_t digit_count = strspn(digits, "0123456789");
    *ordinal = digit_count <= 4 ? (int)strtol(digits, NULL, 10) : 9999;
    return name[length] == ':' ? digit_count > 0 && !digits[digit_count] : !name[length];
}

fv_device *fv_open_device_in_turn(const char *name, int turn) {
    FV_OWN_FLOATS();
    int ordinal;
    if (strcmp(name, "auto") == 0) return best_device(turn);
    if (strcmp(name, "cpu") == 0) return fv_cpu_device();
    bool is_opencl = names_a("opencl", name, &ordinal);
    if (is_opencl || names_a("cuda", name, &ordinal)) {
        if (strcmp(name, "cuda") == 0) ordinal = fv_cuda_ordinal(turn);
        fv_device *gpu = is_opencl ? fv_opencl_device(ordinal) : fv_cuda_device(ordinal);
        if (!gpu) fv_fail_within("cannot use %s", name);
        return gpu;
    }
    fv_guess guess = {.given = name};
    fv_guess_words(&guess, "auto|cpu|cuda|cuda:0|opencl|opencl:0");
    fv_guess_fail(&guess, FV_ERROR_OPTION, "device");
    return NULL;
}

fv_device *fv_open_device(const char *name) {
    return fv_open_device_in_turn(name, 0);
}

fv_buffer *fv_describe_devices(void) {
    FV_OWN_FLOATS();
    fv_saved_error before = fv_error_save();
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    if (!text || fv_cpu_describe(text) != FV_OK) return NULL;
    fv_cuda_describe(text);
    fv_opencl_describe(text);
    fv_mpi_describe(text);
    fv_device *best = best_device(0);
    fv_buffer_print(text, "auto: %s, since %s\n", best->name,
                    best == fv_cpu_device() ? "no GPU is usable"
                    : best->name[0] == 'c'  ? "cuDNN loads and the GPU answers"
                                            : "it is a GPU, and CUDA is not usable");
    fv_error_restore(&before);
    return fv_buffer_finish(fv_steal(&text));
}
