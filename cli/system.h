/* The program's own calls to the operating system. */
#ifndef CLI_SYSTEM_H
#define CLI_SYSTEM_H

#include "support.h"

/* On a monotonic clock. */
double seconds_now(void);

/* The most memory that this process has had resident. */
int64_t peak_resident_bytes(void);

/* Fails unless a file can be put at `path`, so that no long job ends in a refused write. */
fv_status check_destination(const char *path);

/* Takes the text, and prints it on standard output. */
fv_status print_take(fv_buffer *text);

/* Fails if anything printed so far could not be written. */
fv_status flush_output(void);

#endif
