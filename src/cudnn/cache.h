/* The cache on disk, for compiled kernels and measured choices. An entry goes by a digest of all
 * that it depends on. Trouble with the cache only costs time, so neither call leaves an error. */
#ifndef FV_CUDNN_CACHE_H
#define FV_CUDNN_CACHE_H

#include "refcount/buffer.h"

/* Returns the entry, or NULL if there is no whole one. */
fv_buffer *fv_cache_read(uint64_t digest);

void fv_cache_write(uint64_t digest, const void *bytes, size_t size);

#endif
