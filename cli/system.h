/* The program's own calls to the operating system. */
#ifndef CLI_SYSTEM_H
#define CLI_SYSTEM_H

#include "support.h"

/* On a monotonic clock. */
double seconds_now(void);

/* The most memory that this process has had resident. */
int64_t peak_resident_bytes(void);

bool exists(const char *path);
bool is_folder(const char *path);

/* Whether it is a folder with another inside, whose name does not start with a dot. */
bool has_subfolder(const char *path);

/* Returns the folder that this program is in, with its last slash, to be freed. */
char *program_folder(void);

/* Whether they are one name in one folder, however they are spelt. No file need be there. */
bool is_same_place(const char *path, const char *other);

/* Fails unless a file can be put at `path`, so that no long job ends in a refused write. */
fv_status check_destination(const char *path);

/* Writes what `print` prints to a file, which takes the place of `path` once it is whole. */
fv_status save_printed(const char *path, void (*print)(FILE *file, const void *subject),
                       const void *subject);

/* Takes the text, and prints it on standard output. */
fv_status print_take(fv_buffer *text);

/* Fails if anything printed so far could not be written. */
fv_status flush_output(void);

#endif
