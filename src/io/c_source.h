/* Bytes as a C file, to be linked into a program. */
#ifndef FV_IO_C_SOURCE_H
#define FV_IO_C_SOURCE_H

#include "io/stream.h"

/* Takes a model's bytes, and writes them as an array that is named after the file. */
fv_status fv_save_as_c_source(fv_buffer *bytes, const char *path);

#endif
