#include "system.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int64_t peak_resident_bytes(void) {
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) == 0 ? (int64_t)usage.ru_maxrss * 1024 : 0;
}

bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool has_subfolder(const char *path) {
    DIR *folder = opendir(path);
    if (!folder) return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(folder));) {
        struct stat status;
        found = entry->d_name[0] != '.' && fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 &&
                S_ISDIR(status.st_mode);
    }
    closedir(folder);
    return found;
}

static const char *last_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static char *folder_of(const char *path) {
    int length = (int)(last_name(path) - path);
    return length > 0 ? format_text("%.*s", length, path) : format_text("./");
}

char *program_folder(void) {
    char path[4096] = "";
    if (readlink("/proc/self/exe", path, sizeof path - 1) > 0) return folder_of(path);
    fv_fail(FV_ERROR_IO, "cannot tell where this program is: %s", strerror(errno));
    return NULL;
}

static bool find_folder(const char *path, struct stat *status) {
    SCOPED_MEMORY char *folder = folder_of(path);
    return folder && stat(folder, status) == 0;
}

bool is_same_place(const char *path, const char *other) {
    struct stat a, b;
    return strcmp(last_name(path), last_name(other)) == 0 && find_folder(path, &a) &&
           find_folder(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* Permissions do not tell it all: a disk may be full, or of a kind that takes no new files. */
static bool takes_files(const char *folder) {
    SCOPED_MEMORY char *name = format_text("%sfovea-XXXXXX", folder);
    int file = name ? mkstemp(name) : -1;
    if (file < 0) return false;
    bool has_room = unlink(name) == 0 && write(file, "", 1) == 1;
    int cause = errno;
    close(file);
    errno = cause;
    return has_room;
}

fv_status check_destination(const char *path) {
    if (is_folder(path)) return fv_fail(FV_ERROR_IO, "cannot write %s: it is a folder", path);
    SCOPED_MEMORY char *folder = folder_of(path);
    NEED(folder);
    if (!exists(path) && errno == ENAMETOOLONG)
        return fv_fail(FV_ERROR_IO, "cannot write %s: %s", path, strerror(errno));
    struct stat old;
    bool is_special = stat(path, &old) == 0 && !S_ISREG(old.st_mode); /* such as /dev/stdout */
    if (is_special ? access(path, W_OK) == 0 : takes_files(folder)) return FV_OK;
    return fv_fail(FV_ERROR_IO, "cannot write %s: the folder %s: %s", path, folder,
                   strerror(errno));
}

fv_status save_printed(const char *path, void (*print)(FILE *file, const void *subject),
                       const void *subject) {
    struct stat old;
    bool is_special = lstat(path, &old) == 0 && !S_ISREG(old.st_mode); /* such as /dev/stdout */
    SCOPED_MEMORY char *name =
        is_special ? format_text("%s", path) : format_text("%s.%ld.tmp", path, (long)getpid());
    NEED(name);
    FILE *file = fopen(name, is_special ? "wb" : "wbx");
    if (file) print(file, subject);
    bool is_whole = file && !ferror(file);
    if (file && fclose(file) == 0 && is_whole && (is_special || rename(name, path) == 0))
        return FV_OK;
    fv_status status = fv_fail(FV_ERROR_IO, "cannot write %s: %s", path, strerror(errno));
    if (file && !is_special) remove(name);
    return status;
}

static fv_status fail_to_print(int cause) {
    return fv_fail(FV_ERROR_IO, "cannot write to standard output: %s", strerror(cause));
}

fv_status print_take(fv_buffer *text) {
    NEED(text);
    fv_status status = fputs(fv_buffer_data(text), stdout) < 0 ? fail_to_print(errno) : FV_OK;
    fv_unref(text);
    return status;
}

fv_status flush_output(void) {
    if (fflush(stdout) != 0) return fail_to_print(errno);
    return ferror(stdout) ? fail_to_print(EIO) : FV_OK;
}
