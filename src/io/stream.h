/* Bytes from and to a file or memory. Errors give the cause; the caller adds the file's name. */
#ifndef FV_IO_STREAM_H
#define FV_IO_STREAM_H

#include "core/os.h"
#include "refcount/buffer.h"

/* Over `file` if there is one, else over `memory`, which it borrows. */
typedef struct fv_reader {
    FILE *file;
    const void *memory;
    uint64_t size;
} fv_reader;

fv_status fv_reader_open(fv_reader *reader, const char *path);

/* Borrows the bytes. Fails for a size that no array can have, such as a negative one. */
fv_status fv_reader_of_memory(fv_reader *reader, const void *bytes, size_t size);

void fv_reader_close(fv_reader *reader);
#define FV_SCOPED_READER __attribute__((cleanup(fv_reader_close)))

fv_status fv_reader_get(const fv_reader *reader, uint64_t offset, void *bytes, size_t size);

/* Returns those bytes and a NUL, to be freed. */
char *fv_reader_text(const fv_reader *reader, uint64_t offset, uint64_t size);

/* To `buffer` if there is one, else to `file`. */
typedef struct fv_writer {
    fv_new_file file;
    fv_buffer *buffer;
} fv_writer;

fv_status fv_writer_put(fv_writer *writer, const void *bytes, size_t size);

/* Writes what `text` holds, and empties it. */
fv_status fv_writer_drain(fv_writer *writer, fv_buffer *text);

/* Says that `size` more bytes will come, so that a buffer grows only once. */
fv_status fv_writer_reserve(fv_writer *writer, size_t size);

/* These run a function that writes `subject`. The first names the file in its errors. */
typedef fv_status (*fv_write_function)(fv_writer *writer, const void *subject);
fv_status fv_write_file(const char *path, fv_write_function write, const void *subject);
fv_buffer *fv_write_memory(fv_write_function write, const void *subject);

/* Puts the file's name before the current error. */
fv_status fv_fail_in_file(const char *path);

#endif
