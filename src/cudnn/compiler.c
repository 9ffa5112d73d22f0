#include "cudnn/compiler.h"

#include "core/os.h"
#include "core/table.h"
#include "cudnn/libraries.h"

#include <string.h>

enum { MAX_ARCHITECTURES = 128, PATH_SIZE = 1024 };

fv_status fv_compiler_check(int architecture) {
    int count, known[MAX_ARCHITECTURES];
    FV_TRY(FV_CALL_NVRTC(nvrtcGetNumSupportedArchs, &count));
    if (count > MAX_ARCHITECTURES) return FV_OK;
    FV_TRY(FV_CALL_NVRTC(nvrtcGetSupportedArchs, known));
    for (int i = 0; i < count; i++)
        if (known[i] == architecture) return FV_OK;
    return fv_fail(FV_ERROR_DEVICE, "this NVRTC does not compile for sm_%d", architecture);
}

static fv_status fail_with_log(nvrtcProgram program, fv_buffer *log) {
    size_t size;
    FV_TRY(FV_CALL_NVRTC(nvrtcGetProgramLogSize, program, &size));
    if (!fv_buffer_extend(log, size)) return fv_buffer_status(log);
    FV_TRY(FV_CALL_NVRTC(nvrtcGetProgramLog, program, log->data));
    return fv_fail(FV_ERROR_DEVICE, "a kernel does not compile: %s", log->data);
}

static fv_status compile_into(fv_buffer *cubin, nvrtcProgram program, int architecture) {
    char target[32];
    snprintf(target, sizeof target, "-arch=sm_%d", architecture);
    const char *options[] = {target, "--disable-warnings"};
    if (fv_nvidia.nvrtcCompileProgram(program, FV_LENGTH(options), options) != NVRTC_SUCCESS)
        return fail_with_log(program, cubin);
    size_t size;
    FV_TRY(FV_CALL_NVRTC(nvrtcGetCUBINSize, program, &size));
    if (!fv_buffer_extend(cubin, size)) return fv_buffer_status(cubin);
    return FV_CALL_NVRTC(nvrtcGetCUBIN, program, cubin->data);
}

fv_buffer *fv_compile(const char *source, int architecture) {
    FV_SCOPED fv_buffer *cubin = fv_buffer_new();
    nvrtcProgram program;
    if (!cubin || FV_CALL_NVRTC(nvrtcCreateProgram, &program, source, "fovea.cu",
                                fv_kernel_file_count, fv_kernel_texts, fv_kernel_paths) != FV_OK)
        return NULL;
    void *locale = fv_os_enter_c_locale();
    fv_status status = compile_into(cubin, program, architecture);
    fv_os_leave_c_locale(locale);
    fv_nvidia.nvrtcDestroyProgram(&program);
    return status == FV_OK ? fv_steal(&cubin) : NULL;
}

static bool find_cache(char *folder, size_t capacity) {
    const char *own = fv_os_variable("FOVEA_CACHE"), *shared = fv_os_variable("XDG_CACHE_HOME");
    const char *base = own ? own : shared ? shared : fv_os_variable("HOME");
    if (!base || strcmp(base, "0") == 0) return false;
    int length = snprintf(folder, capacity, "%s%s", base,
                          own      ? ""
                          : shared ? "/fovea"
                                   : "/.cache/fovea");
    return (size_t)length < capacity;
}

/* Of everything that the machine code depends on. */
static uint64_t digest_of(const char *source, int architecture) {
    int versions[] = {0, 0, architecture};
    fv_nvidia.nvrtcVersion(&versions[0], &versions[1]);
    uint64_t digest = fv_hash(FV_HASH_START, versions, sizeof versions);
    for (int i = 0; i < fv_kernel_file_count; i++)
        digest = fv_hash(digest, fv_kernel_texts[i], strlen(fv_kernel_texts[i]));
    return fv_hash(digest, source, strlen(source));
}

/* A cached file ends in a checksum, since the driver trusts what it is given. */
static fv_buffer *read_cached(const char *path, uint64_t digest) {
    uint64_t size, checksum;
    FILE *file = fv_os_open_to_read(path, &size);
    if (!file) return NULL;
    FV_SCOPED fv_buffer *cubin = size > sizeof checksum ? fv_buffer_new() : NULL;
    bool is_whole = cubin && fv_buffer_extend(cubin, size - sizeof checksum) &&
                    fv_os_read_at(file, 0, cubin->data, cubin->size) == FV_OK &&
                    fv_os_read_at(file, cubin->size, &checksum, sizeof checksum) == FV_OK &&
                    checksum == fv_hash(digest, cubin->data, cubin->size);
    fclose(file);
    return is_whole ? fv_steal(&cubin) : NULL;
}

static void write_cached(const char *path, uint64_t digest, const fv_buffer *cubin) {
    uint64_t checksum = fv_hash(digest, cubin->data, cubin->size);
    fv_new_file file;
    if (fv_os_create(&file, path) != FV_OK) return;
    fv_status status = fv_os_write(&file, cubin->data, cubin->size);
    fv_os_finish(&file, status == FV_OK ? fv_os_write(&file, &checksum, sizeof checksum) : status);
}

fv_buffer *fv_compile_cached(const char *source, int architecture) {
    char folder[PATH_SIZE], path[PATH_SIZE + 32];
    if (!find_cache(folder, sizeof folder)) return fv_compile(source, architecture);
    uint64_t digest = digest_of(source, architecture);
    snprintf(path, sizeof path, "%s/%016llx.cubin", folder, (unsigned long long)digest);

    fv_saved_error before = fv_error_save(); /* trouble with the cache only costs time */
    fv_buffer *cubin = read_cached(path, digest);
    if (!cubin) {
        cubin = fv_compile(source, architecture);
        if (!cubin) return NULL;
        if (fv_os_make_folders(folder)) write_cached(path, digest, cubin);
    }
    fv_error_restore(&before);
    return cubin;
}
