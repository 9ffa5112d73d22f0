/* ZIP archives, through libzip. Without it these fail, and say so. */
#ifndef FV_IO_ARCHIVE_H
#define FV_IO_ARCHIVE_H

#include "core/dict.h"
#include "io/stream.h"

typedef struct fv_archive fv_archive;

/* It borrows the reader. */
fv_archive *fv_archive_open(const fv_reader *reader);
void fv_archive_close(fv_archive **archive);
#define FV_SCOPED_ARCHIVE __attribute__((cleanup(fv_archive_close)))

bool fv_archive_has(const fv_archive *archive, const char *name);

/* Lends an entry's name; NULL, with no error, past the last. */
const char *fv_archive_name(const fv_archive *archive, int64_t index);

/* Returns an entry's bytes, whose checksum was right. It fails if there are more than `most`. */
fv_buffer *fv_archive_read(fv_archive *archive, const char *name, uint64_t most);

/* Returns up to `most` of an entry's first bytes, and gives the size that it claims. */
fv_buffer *fv_archive_peek(fv_archive *archive, const char *name, uint64_t most, uint64_t *size);

/* Writes a dictionary of buffers, in its order. */
fv_status fv_archive_write(fv_writer *writer, const fv_dict *entries);

#endif
