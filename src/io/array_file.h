/* Finding an array in a .npy file or a .npz archive. */
#ifndef FV_IO_ARRAY_FILE_H
#define FV_IO_ARRAY_FILE_H

#include "io/npy.h"

typedef enum fv_array_role { FV_ARRAY_INPUT, FV_ARRAY_TARGET } fv_array_role;

/* Returns the bytes that `array` then views. In an archive `name` picks the array, and NULL one
 * with a usual name. Beside a .npy file, a target's name is the path of another. */
fv_buffer *fv_array_read(const char *path, fv_array_role role, const char *name, fv_npy *array);

#endif
