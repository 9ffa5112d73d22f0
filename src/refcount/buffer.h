/* A growing run of bytes. A failed append is remembered, so a writer checks once, at the end. */
#ifndef FV_REFCOUNT_BUFFER_H
#define FV_REFCOUNT_BUFFER_H

#include "refcount/object.h"

struct fv_buffer {
    fv_object object;
    char *data; /* ends in a NUL, and is never NULL */
    size_t size, capacity;
    bool failed;
};

fv_buffer *fv_buffer_new(void);

/* Adds `size` unset bytes and returns where they start; NULL after a failure. */
char *fv_buffer_extend(fv_buffer *buffer, size_t size);

void fv_buffer_append(fv_buffer *buffer, const void *bytes, size_t size);

/* Floating-point formats follow the locale: use them for people, and fv_number_text for files. */
void fv_buffer_print(fv_buffer *buffer, const char *format, ...) FV_PRINTF(2, 3);

void fv_buffer_truncate(fv_buffer *buffer, size_t size);

/* FV_OK unless an append has failed. */
fv_status fv_buffer_status(const fv_buffer *buffer);

/* Takes the buffer and returns it, or NULL if an append has failed. */
fv_buffer *fv_buffer_finish(fv_buffer *buffer);

#endif
