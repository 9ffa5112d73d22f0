/* What differs from Windows. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for sched_getaffinity and dladdr */

#include "core/os_native.h"

#ifndef _WIN32

#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <locale.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/sysinfo.h>
#endif

double fv_os_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

uint64_t fv_os_memory_size(uint64_t most_ram) {
#ifdef __linux__
    struct sysinfo system;
    if (sysinfo(&system) == 0) {
        uint64_t unit = system.mem_unit, ram = system.totalram * unit;
        return (ram < most_ram ? ram : most_ram) + system.totalswap * unit;
    }
#endif
    return most_ram;
}

int fv_os_core_count(void) {
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (int)online : 1;
}

int fv_os_first_core(void) {
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 0;
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &allowed)) return core;
#endif
    return 0;
}

bool fv_os_parent_has_terminal(void) {
    char link[48], target[16] = "";
    snprintf(link, sizeof link, "/proc/%ld/fd/2", (long)getppid());
    return readlink(link, target, sizeof target - 1) > 0 &&
           (strncmp(target, "/dev/pts/", 9) == 0 || strncmp(target, "/dev/tty", 8) == 0);
}

bool fv_os_start_thread(pthread_t *thread, void *(*run)(void *), void *argument) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return started;
}

static locale_t c_locale;

static void make_c_locale(void) {
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

void *fv_os_enter_c_locale(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_c_locale);
    return uselocale(c_locale);
}

void fv_os_leave_c_locale(void *previous) {
    uselocale(previous);
}

void *fv_os_open_library(const char *name) {
    return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

const char *fv_os_library_path(const void *symbol) {
    Dl_info owner;
    return dladdr(symbol, &owner) ? owner.dli_fname : "";
}

void *fv_os_library_symbol(void *library, const char *name) {
    return dlsym(library, name);
}

void *fv_os_program_symbol(const char *name) {
    return dlsym(RTLD_DEFAULT, name);
}

const char *fv_os_library_error(void) {
    const char *reason = dlerror();
    return reason ? reason : "no reason given";
}

bool fv_os_is_privileged(void) {
    return getuid() != geteuid() || getgid() != getegid();
}

bool fv_os_find(const char *pattern, char *path, size_t capacity) {
    glob_t found = {0};
    bool fits = glob(pattern, GLOB_NOESCAPE, NULL, &found) == 0 &&
                (size_t)snprintf(path, capacity, "%s", found.gl_pathv[0]) < capacity;
    globfree(&found);
    return fits;
}

int fv_native_open(const char *path) {
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe must not hang us */
}

int fv_native_create(const char *path, int mode) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor >= 0 && mode >= 0) fchmod(descriptor, (mode_t)mode);
    return descriptor;
}

int fv_native_create_unnamed(const char *folder, int mode) {
    int descriptor = -1;
#ifdef O_TMPFILE
    if (access("/proc/self/fd", F_OK) == 0)
        descriptor = open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
#endif
    (void)folder;
    if (descriptor >= 0 && mode >= 0) fchmod(descriptor, (mode_t)mode);
    return descriptor;
}

int fv_native_name(int descriptor, const char *path) {
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0 ? descriptor : -1;
}

bool fv_native_is_separator(char character) {
    return character == '/';
}

void fv_native_make_folder(const char *path) {
    mkdir(path, 0700);
}

char *fv_native_target(const char *path) {
    return realpath(path, NULL);
}

bool fv_native_sync(int descriptor) {
    return fsync(descriptor) == 0;
}

void fv_native_sync_folder(const char *path) {
    int folder = fv_native_open(path);
    if (folder < 0) return;
    fsync(folder);
    close(folder);
}

bool fv_native_replace(const char *from, const char *to) {
    return rename(from, to) == 0;
}

#endif
