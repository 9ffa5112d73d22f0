/* Base64 with the standard alphabet and padding. */
#ifndef FV_IO_BASE64_H
#define FV_IO_BASE64_H

#include "io/stream.h"

/* The characters that `size` bytes take. */
static inline uint64_t fv_base64_length(uint64_t size) {
    return (size + 2) / 3 * 4;
}

fv_status fv_base64_write(fv_writer *writer, const void *bytes, size_t size);

/* `text` must have fv_base64_length(size) characters. Fails, naming the first that is wrong. */
fv_status fv_base64_decode(const char *text, void *bytes, size_t size);

#endif
