/* Every call to the operating system but for mutexes and semaphores. */
#ifndef FV_CORE_OS_H
#define FV_CORE_OS_H

#include "refcount/error.h"

#include <pthread.h>
#include <stdio.h>

/* A variable's value; NULL if it is unset or empty. */
const char *fv_os_variable(const char *name);

/* On a monotonic clock. */
double fv_os_seconds(void);

/* Those that this thread may run on. */
int fv_os_core_count(void);
int fv_os_first_core(void);

/* The bytes of main memory, up to `most_ram`, and of swap space; `most_ram` if unknown. */
uint64_t fv_os_memory_size(uint64_t most_ram);

int64_t fv_os_process_id(void);
bool fv_os_is_terminal(FILE *stream);

/* Whether the standard error of the process that started this one is; false if that is not
 * known. */
bool fv_os_parent_has_terminal(void);

void fv_os_yield(void);

/* The thread has all signals blocked, so that the host's handlers never run on it. */
bool fv_os_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);
void fv_os_join_thread(pthread_t thread);

/* Numbers are read and written in the C locale between these, in this thread alone. */
void *fv_os_enter_c_locale(void);
void fv_os_leave_c_locale(void *previous);

/* A library stays loaded for good. On failure fv_os_library_error says why. */
void *fv_os_open_library(const char *name);
void *fv_os_library_symbol(void *library, const char *name);
const char *fv_os_library_error(void);

/* From the program or a library that it is linked to; NULL if none has it. */
void *fv_os_program_symbol(const char *name);

/* Lends the path of the library that a symbol is from; "" if that is not known. */
const char *fv_os_library_path(const void *symbol);

/* Whether it runs with another user's rights, so that its environment is not to be trusted. */
bool fv_os_is_privileged(void);

/* Gives the first path that matches a pattern, in which * stands for any part of a name. */
bool fv_os_find(const char *pattern, char *path, size_t capacity);

bool fv_os_exists(const char *path);
bool fv_os_is_folder(const char *path);

/* Makes the folder and any missing ones above it, for this user alone. */
bool fv_os_make_folders(const char *path);

/* Visits each name in the folder. Errors give the cause; the caller adds the path. */
fv_status fv_os_list_folder(const char *path, void (*visit)(const char *name, void *user),
                            void *user);

/* Reads as much of a file as fits before a NUL. A failure leaves no error. */
bool fv_os_read_start(const char *path, char *text, size_t capacity);

/* Opens a regular file and gives its size. Errors give the cause; the caller adds the path. */
FILE *fv_os_open_to_read(const char *path, uint64_t *size);
fv_status fv_os_read_at(FILE *file, uint64_t offset, void *bytes, size_t size);

/* A file that takes the place of `path` only once it is whole and on disk. */
typedef struct fv_new_file {
    FILE *stream;
    char *path, *temporary;
    bool is_named; /* as `temporary` says */
    char pending[4096];
    size_t pending_size;
} fv_new_file;

fv_status fv_os_create(fv_new_file *file, const char *path);
fv_status fv_os_write(fv_new_file *file, const void *bytes, size_t size);

/* Puts the file in place if `status` is FV_OK, else discards it. Returns the outcome. */
fv_status fv_os_finish(fv_new_file *file, fv_status status);

#endif
