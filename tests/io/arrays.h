/* Writing NumPy's files for the tests. */
#ifndef TESTS_IO_ARRAYS_H
#define TESTS_IO_ARRAYS_H

#include "io/files.h"

/* Written by numpy.savez_compressed. x_train is [[1, 10], [1, 30], [3, 10], [3, 30]], big-endian
 * and in Fortran order, and y_train is été, été, hiver, hiver. x_test is [[4, 20], [0, 0]], and
 * y_test is hiver, été. */
#define ARCHIVE_FROM_NUMPY FROZEN("arrays.npz")

/* These write a .npy file in the test's folder, and lend its path. A shape is as in "(2, 3)". */
const char *put_npy_with_header(const char *name, const char *header, const void *elements,
                                size_t size);
const char *put_npy(const char *name, const char *dtype, const char *shape, const void *elements,
                    size_t size);

#define PUT_NPY(name, dtype, shape, type, ...)                                                     \
    put_npy(name, dtype, shape, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))
#define PUT_FLOATS(name, shape, ...) PUT_NPY(name, "<f4", shape, float, __VA_ARGS__)
#define PUT_INTEGERS(name, shape, ...) PUT_NPY(name, "<i8", shape, int64_t, __VA_ARGS__)

#endif
