/* What keeps a small file from costing much memory. docs/reliability.md states the limits. */
#ifndef FV_IO_LIMITS_H
#define FV_IO_LIMITS_H

#include "refcount/memory.h"

enum {
    /* Compressed data that promises more bytes is first read through without being kept. */
    FV_TAKEN_ON_TRUST = 64 << 20,
    FV_DEFLATE_BEST_RATIO = 1032,
    FV_ORDINARY_RATIO = 100
};

/* Masks and one-hot rows shrink a thousandfold, so the ratio counts only above an allowance. */
#define FV_DATA_ALLOWANCE ((uint64_t)4 << 30)

static inline fv_status fv_check_inflation(uint64_t size, uint64_t file_size, uint64_t allowance) {
    if (size <= allowance || size / FV_ORDINARY_RATIO < file_size) return FV_OK;
    return fv_fail(FV_ERROR_FORMAT,
                   "it decompresses to %llu bytes, over the limit of %llu MiB or %d times the "
                   "file's size: store it uncompressed",
                   (unsigned long long)size, (unsigned long long)(allowance >> 20),
                   FV_ORDINARY_RATIO);
}

#endif
