#include "core/library.h"

#include "core/os.h"
#include "refcount/lock.h"
#include "refcount/memory.h"

#include <string.h>

enum { PATH_SIZE = 1024 };

/* Where a library may be under a root: in it, in a toolkit or a conda environment, and in NVIDIA's
 * wheels, from their own folder up to the Python's. */
static const char *const branches[] = {
    "", "lib64/", "lib/", "*/lib/", "nvidia/*/lib/", "lib/python3*/*-packages/nvidia/*/lib/"};

typedef struct root {
    const char *variable, *path; /* the second follows the first's value */
} root;

static const root usual_roots[] = {
    {"VIRTUAL_ENV", ""}, {"CONDA_PREFIX", ""}, {"CUDA_HOME", ""},         {"CUDA_PATH", ""},
    {"HOME", "/.local"}, {NULL, "/usr/local"}, {NULL, "/usr/local/cuda"}, {NULL, "/opt/conda"}};

static bool find_under(const char *start, size_t length, const char *rest, const char *file,
                       char *path) {
    for (int i = 0; i < FV_LENGTH(branches); i++) {
        char pattern[PATH_SIZE];
        int needed = snprintf(pattern, sizeof pattern, "%.*s%s/%s%s", (int)length, start, rest,
                              branches[i], file);
        if (needed < PATH_SIZE && fv_os_find(pattern, path, PATH_SIZE)) return true;
    }
    return false;
}

static const char *trusted_variable(const char *name) {
    return fv_os_is_privileged() ? NULL : fv_os_variable(name);
}

static bool find_where_told(const char *file, char *path) {
    const char *next = trusted_variable("FOVEA_LIBRARY_PATH");
    for (size_t length; next && *next; next += length + (next[length] == ':'))
        if ((length = strcspn(next, ":")) && find_under(next, length, "", file, path)) return true;
    return false;
}

static bool find_where_usual(const char *file, char *path) {
    for (const root *r = usual_roots; r < usual_roots + FV_LENGTH(usual_roots); r++) {
        const char *start = r->variable ? trusted_variable(r->variable) : "";
        if (start && find_under(start, strlen(start), r->path, file, path)) return true;
    }
    return false;
}

static void explain_absence(fv_shared_library *library, const char *reason) {
    char any[64], path[PATH_SIZE];
    snprintf(any, sizeof any, "%s.*", library->file);
    if (find_where_told(any, path) || find_where_usual(any, path))
        snprintf(library->problem, sizeof library->problem,
                 "%s does not load (%s): this build needs version %d, and there is %.200s",
                 library->title, reason, library->version, path);
    else
        snprintf(library->problem, sizeof library->problem,
                 "%s does not load (%s); FOVEA_LIBRARY_PATH can name its folder", library->title,
                 reason);
}

/* What the user names comes before the loader's choice, and guesses after it. */
static void *open_library(fv_shared_library *library, const char *file) {
    char path[PATH_SIZE], reason[200];
    bool is_found = !library->is_the_systems && find_where_told(file, path);
    void *handle = fv_os_open_library(is_found ? path : file);
    if (handle) return handle;
    snprintf(reason, sizeof reason, "%s", fv_os_library_error());
    if (!is_found && !library->is_the_systems && find_where_usual(file, path)) {
        is_found = true;
        if ((handle = fv_os_open_library(path))) return handle;
        snprintf(reason, sizeof reason, "%s", fv_os_library_error());
    }
    if (is_found || library->is_the_systems)
        snprintf(library->problem, sizeof library->problem, "%s does not load (%s)", library->title,
                 reason);
    else
        explain_absence(library, reason);
    return NULL;
}

static void load(fv_shared_library *library, void *functions) {
    char file[64];
    snprintf(file, sizeof file, "%s.%d", library->file, library->version);
    void *handle = open_library(library, file);
    if (!handle) return;
    for (const fv_symbol *wanted = library->symbols; wanted->name; wanted++) {
        void *address = fv_os_library_symbol(handle, wanted->name);
        memcpy((char *)functions + wanted->offset, &address, sizeof address);
        if (address && !library->path) library->path = fv_os_library_path(address);
        if (!address)
            snprintf(library->problem, sizeof library->problem, "%s is too old: %s lacks %s",
                     library->title, library->path ? library->path : file, wanted->name);
    }
    if (library->complete && !library->problem[0]) library->complete(library);
}

void *fv_open_library_beside(const fv_shared_library *library, const char *file) {
    const char *slash = strrchr(library->path, '/');
    char path[PATH_SIZE] = "";
    if (slash)
        snprintf(path, sizeof path, "%.*s/%s", (int)(slash - library->path), library->path, file);
    return fv_os_open_library(fv_os_exists(path) ? path : file);
}

fv_status fv_open_shared_library(fv_shared_library *library, void *functions) {
    static fv_lock lock = FV_LOCK(FV_FORK_RESETS);
    fv_lock_take(&lock);
    if (!library->tried) load(library, functions);
    library->tried = true;
    fv_lock_release(&lock);
    return library->problem[0] ? fv_fail(FV_ERROR_DEVICE, "%s", library->problem) : FV_OK;
}
