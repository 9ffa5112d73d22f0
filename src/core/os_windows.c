/* What differs from POSIX, for MinGW. It is compiled in CI, and not run. */
#include "core/os_native.h"

#ifdef _WIN32

#include <direct.h>
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <locale.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <windows.h>

double fv_os_seconds(void) {
    LARGE_INTEGER now, rate;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&rate);
    return (double)now.QuadPart / (double)rate.QuadPart;
}

uint64_t fv_os_memory_size(uint64_t most_ram) {
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    return GlobalMemoryStatusEx(&status) ? status.ullTotalPageFile : most_ram;
}

int fv_os_core_count(void) {
    int count = pthread_num_processors_np();
    return count > 0 ? count : 1;
}

int fv_os_first_core(void) {
    return 0;
}

bool fv_os_parent_has_terminal(void) {
    return false;
}

bool fv_os_start_thread(pthread_t *thread, void *(*run)(void *), void *argument) {
    return pthread_create(thread, NULL, run, argument) == 0;
}

typedef struct saved_locale {
    int mode;
    char name[256];
} saved_locale;

/* The old msvcrt has no locale for a thread alone, and there the host's stays. */
void *fv_os_enter_c_locale(void) {
    saved_locale *saved = malloc(sizeof *saved);
    if (!saved || (saved->mode = _configthreadlocale(_ENABLE_PER_THREAD_LOCALE)) < 0) {
        free(saved);
        return NULL;
    }
    snprintf(saved->name, sizeof saved->name, "%s", setlocale(LC_NUMERIC, NULL));
    setlocale(LC_NUMERIC, "C");
    return saved;
}

void fv_os_leave_c_locale(void *previous) {
    const saved_locale *saved = previous;
    if (!saved) return;
    setlocale(LC_NUMERIC, saved->name);
    _configthreadlocale(saved->mode);
    free(previous);
}

/* Only the GPU devices open libraries, and they are not built here. */
void *fv_os_open_library(const char *name) {
    (void)name;
    return NULL;
}

void *fv_os_library_symbol(void *library, const char *name) {
    (void)library, (void)name;
    return NULL;
}

const char *fv_os_library_path(const void *symbol) {
    (void)symbol;
    return "";
}

void *fv_os_program_symbol(const char *name) {
    return fv_os_library_symbol(NULL, name);
}

const char *fv_os_library_error(void) {
    return "Fovea opens no libraries on Windows";
}

bool fv_os_is_privileged(void) {
    return false;
}

bool fv_os_find(const char *pattern, char *path, size_t capacity) {
    return fv_os_exists(pattern) && (size_t)snprintf(path, capacity, "%s", pattern) < capacity;
}

int fv_native_open(const char *path) {
    return _open(path, _O_RDONLY | _O_BINARY | _O_NOINHERIT);
}

int fv_native_create(const char *path, int mode) {
    (void)mode;
    return _open(path, _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY | _O_NOINHERIT,
                 _S_IREAD | _S_IWRITE);
}

int fv_native_create_unnamed(const char *folder, int mode) {
    (void)folder, (void)mode;
    return -1;
}

int fv_native_name(int descriptor, const char *path) {
    (void)descriptor, (void)path;
    return -1;
}

bool fv_native_is_separator(char character) {
    return character == '/' || character == '\\';
}

void fv_native_make_folder(const char *path) {
    _mkdir(path);
}

char *fv_native_target(const char *path) {
    return _fullpath(NULL, path, 0);
}

bool fv_native_sync(int descriptor) {
    return _commit(descriptor) == 0;
}

/* Replacing a file writes through. */
void fv_native_sync_folder(const char *path) {
    (void)path;
}

bool fv_native_replace(const char *from, const char *to) {
    if (MoveFileExA(from, to, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH)) return true;
    errno = EACCES;
    return false;
}

#endif
