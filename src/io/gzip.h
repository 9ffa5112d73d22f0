/* Reading from start to end what may be gzipped. */
#ifndef FV_IO_GZIP_H
#define FV_IO_GZIP_H

#include "io/stream.h"

#include <zlib.h>

/* All zeros is a closed one. An open one must stay where it is. */
typedef struct fv_gzip {
    const fv_reader *reader;
    uint64_t offset;      /* of the next byte to take from the reader */
    unsigned char *input; /* NULL if the content is not compressed */
    z_stream stream;
    bool member_ended; /* a gzip file is one or more members, each with its checksum */
} fv_gzip;

fv_status fv_gzip_open(fv_gzip *gzip, const fv_reader *reader);
void fv_gzip_close(fv_gzip *gzip);
#define FV_SCOPED_GZIP __attribute__((cleanup(fv_gzip_close)))

/* For before memory is taken: sets `*found` below or above the `promised` size of the whole content
 * if that is so. A small promise may be believed. Fails for one that is over the limit. */
fv_status fv_gzip_verify_size(const fv_gzip *gzip, uint64_t promised, uint64_t *found);

/* Sets `*got` to `size`, or to less once the end is reached and the checksums hold. */
fv_status fv_gzip_read(fv_gzip *gzip, void *bytes, size_t size, size_t *got);

#endif
