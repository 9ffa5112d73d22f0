#include "io/arrays.h"

enum { PREFIX_SIZE = 10, HEADER_SIZE = 118 };

const char *put_npy_with_header(const char *name, const char *header, const void *elements,
                                size_t size) {
    const char *path = test_path(name);
    FILE *file = fopen(path, "wb");
    if (!EXPECT(file)) return path;
    fwrite("\x93NUMPY\1\0\x76\0", 1, PREFIX_SIZE, file);
    fprintf(file, "%-*s\n", HEADER_SIZE - 1, header);
    EXPECT(fwrite(elements, 1, size, file) == size);
    fclose(file);
    return path;
}

const char *put_npy(const char *name, const char *dtype, const char *shape, const void *elements,
                    size_t size) {
    char header[HEADER_SIZE];
    snprintf(header, sizeof header, "{'descr': '%s', 'fortran_order': False, 'shape': %s, }", dtype,
             shape);
    return put_npy_with_header(name, header, elements, size);
}
