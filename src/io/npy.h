/* NumPy's .npy format. */
#ifndef FV_IO_NPY_H
#define FV_IO_NPY_H

#include "core/tensor.h"
#include "refcount/buffer.h"

/* A view of a file's bytes, which are known to hold every element. */
typedef struct fv_npy {
    const unsigned char *elements; /* set by whoever reads them */
    size_t offset;                 /* of those, in the file */
    fv_shape shape;
    char kind; /* as NumPy has it: f, i, u, b, or U or S for text */
    size_t element_size;
    bool is_big_endian, is_fortran_order;
} fv_npy;

enum { FV_NPY_LONGEST_START = 12 + UINT16_MAX }; /* the bytes before the elements */

/* Reads the header of a file of `size` bytes, of which `file` need hold only that many. Fails for
 * an array with no elements too. */
fv_status fv_npy_parse(const fv_buffer *file, uint64_t size, fv_npy *array);

/* Where the elements end in the file. */
static inline uint64_t fv_npy_end(const fv_npy *array) {
    return array->offset + (uint64_t)fv_shape_count(array->shape) * array->element_size;
}

static inline bool fv_npy_is_text(const fv_npy *array) {
    return array->kind == 'U' || array->kind == 'S';
}

/* Returns a new row-major host tensor, in which a vector is a column. Integers other than bytes
 * become i64. Fails for text. */
fv_tensor *fv_npy_items(const fv_npy *array);

/* Puts one element of an array of text in `out`, as UTF-8. */
fv_status fv_npy_text(const fv_npy *array, int64_t index, fv_buffer *out);

#endif
