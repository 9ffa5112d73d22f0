#include "core/os_native.h"

#include "refcount/memory.h"

#include <dirent.h>
#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *fv_os_variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

int64_t fv_os_process_id(void) {
    return getpid();
}

bool fv_os_is_terminal(FILE *stream) {
    return isatty(fileno(stream)) != 0;
}

void fv_os_yield(void) {
    sched_yield();
}

void fv_os_join_thread(pthread_t thread) {
    pthread_join(thread, NULL);
}

bool fv_os_read_start(const char *path, char *text, size_t capacity) {
    int file = fv_native_open(path);
    if (file < 0) return false;
    ssize_t length = read(file, text, (unsigned)capacity - 1);
    close(file);
    if (length >= 0) text[length] = '\0';
    return length >= 0;
}

bool fv_os_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool fv_os_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool fv_os_make_folders(const char *path) {
    FV_SCOPED_MEMORY char *prefix = fv_copy_text(path);
    if (!prefix || !*prefix) return false;
    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        fv_native_make_folder(prefix);
        *slash = '/';
    }
    fv_native_make_folder(path);
    return fv_os_is_folder(path);
}

static fv_status fail_system(const char *action) {
    int code = errno;
    return fv_fail(code == ENOMEM ? FV_ERROR_MEMORY : FV_ERROR_IO, "cannot %s: %s", action,
                   strerror(code));
}

fv_status fv_os_list_folder(const char *path, void (*visit)(const char *name, void *user),
                            void *user) {
    DIR *listing = opendir(path);
    if (!listing) return fail_system("list the folder");
    for (const struct dirent *entry; (entry = readdir(listing));) visit(entry->d_name, user);
    closedir(listing);
    return FV_OK;
}

/* With no buffer: a forked child's exit would write that out, or seek back over it, in a file that
 * the parent is still at. */
static FILE *stream_of(int descriptor, const char *mode) {
    FILE *stream = fdopen(descriptor, mode);
    if (stream) setvbuf(stream, NULL, _IONBF, 0);
    return stream;
}

FILE *fv_os_open_to_read(const char *path, uint64_t *size) {
    int descriptor = fv_native_open(path);
    struct stat status;
    FILE *file = NULL;
    if (descriptor < 0 || fstat(descriptor, &status) != 0) {
        fail_system("open");
    } else if (!S_ISREG(status.st_mode)) {
        fv_fail(FV_ERROR_IO, "cannot read: it is %s",
                S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
    } else {
        *size = (uint64_t)status.st_size;
        file = stream_of(descriptor, "rb");
        if (!file) fail_system("open");
    }
    if (!file && descriptor >= 0) close(descriptor);
    return file;
}

fv_status fv_os_read_at(FILE *file, uint64_t offset, void *bytes, size_t size) {
    if (fseeko(file, (off_t)offset, SEEK_SET) != 0) return fail_system("read");
    if (fread(bytes, 1, size, file) == size) return FV_OK;
    return ferror(file) ? fail_system("read") : fv_fail(FV_ERROR_IO, "it shrank while being read");
}

enum { TEMPORARY_NAME_SIZE = 48 };

/* Leaves the folder alone in `temporary`, and returns the place for a name after it. */
static char *start_with_folder(fv_new_file *file) {
    size_t length = strlen(file->path);
    while (length > 0 && !fv_native_is_separator(file->path[length - 1])) length--;
    const char *folder = length ? file->path : "./";
    length = length ? length : strlen(folder);
    memcpy(file->temporary, folder, length);
    file->temporary[length] = '\0';
    return file->temporary + length;
}

/* Makes a new file under a temporary name, or gives one to the descriptor of an unnamed file. */
static int take_temporary_name(fv_new_file *file, int unnamed, int mode) {
    static atomic_uint serial;
    char *name = start_with_folder(file);
    int descriptor;
    do {
        snprintf(name, TEMPORARY_NAME_SIZE - 2, "fovea-%ld-%u.tmp", (long)getpid(),
                 atomic_fetch_add(&serial, 1));
        descriptor = unnamed < 0 ? fv_native_create(file->temporary, mode)
                                 : fv_native_name(unnamed, file->temporary);
    } while (descriptor < 0 && errno == EEXIST);
    file->is_named = descriptor >= 0;
    return descriptor;
}

/* A file that has no name until it is whole leaves nothing behind if the process is killed. */
static int create_temporary(fv_new_file *file, int mode) {
    start_with_folder(file);
    int descriptor = fv_native_create_unnamed(file->temporary, mode);
    return descriptor >= 0 ? descriptor : take_temporary_name(file, -1, mode);
}

fv_status fv_os_create(fv_new_file *file, const char *path) {
    struct stat old;
    bool replaces = stat(path, &old) == 0;
    if (!replaces && (errno != ENOENT || !*path)) return fail_system("write");
    if (replaces && !S_ISREG(old.st_mode))
        return fv_fail(FV_ERROR_IO, "cannot write: it is not a regular file");

    char *target = replaces ? fv_native_target(path) : NULL; /* write through a link, not over it */
    *file = (fv_new_file){.path = fv_copy_text(target ? target : path)};
    free(target);
    FV_NEED(file->path);
    file->temporary = fv_alloc(strlen(file->path) + TEMPORARY_NAME_SIZE);
    if (!file->temporary) {
        fv_free(file->path);
        *file = (fv_new_file){0};
        return fv_failure();
    }

    int descriptor = create_temporary(file, replaces ? (int)(old.st_mode & 0777) : -1);
    if (descriptor < 0) return fv_os_finish(file, fail_system("write"));
    file->stream = stream_of(descriptor, "wb");
    if (file->stream) return FV_OK;
    fv_status status = fail_system("write");
    close(descriptor);
    return fv_os_finish(file, status);
}

static bool write_pending(fv_new_file *file) {
    size_t size = file->pending_size;
    file->pending_size = 0;
    return fwrite(file->pending, 1, size, file->stream) == size;
}

fv_status fv_os_write(fv_new_file *file, const void *bytes, size_t size) {
    if (size > sizeof file->pending - file->pending_size && !write_pending(file))
        return fail_system("write");
    if (size > sizeof file->pending)
        return fwrite(bytes, 1, size, file->stream) == size ? FV_OK : fail_system("write");
    memcpy(file->pending + file->pending_size, bytes, size);
    file->pending_size += size;
    return FV_OK;
}

fv_status fv_os_finish(fv_new_file *file, fv_status status) {
    if (file->stream) {
        if (status == FV_OK && (!write_pending(file) || !fv_native_sync(fileno(file->stream))))
            status = fail_system("write");
        if (status == FV_OK && !file->is_named &&
            take_temporary_name(file, fileno(file->stream), 0) < 0)
            status = fail_system("write");
        if (fclose(file->stream) != 0 && status == FV_OK) status = fail_system("write");
        if (status == FV_OK && !fv_native_replace(file->temporary, file->path))
            status = fail_system("replace it");
    }
    if (status != FV_OK && file->is_named) unlink(file->temporary);
    if (status == FV_OK && file->stream) {
        start_with_folder(file);
        fv_native_sync_folder(file->temporary); /* or a power cut could undo the replacing */
    }
    fv_free(file->path);
    fv_free(file->temporary);
    *file = (fv_new_file){0};
    return status;
}
