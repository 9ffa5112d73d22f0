/* From a kernel file, embedded at build time, to machine code. It needs NVRTC, but no GPU. */
#ifndef FV_CUDNN_COMPILER_H
#define FV_CUDNN_COMPILER_H

#include "refcount/buffer.h"

/* By their paths under src/, in a file that the build writes. */
extern const char *const fv_kernel_paths[], *const fv_kernel_texts[];
extern const int fv_kernel_file_count;

/* Fails unless NVRTC can compile for an architecture, such as 90. */
fv_status fv_compiler_check(int architecture);

/* Returns the cubin of a source that may include those files. An error holds the compiler's log. */
fv_buffer *fv_compile(const char *source, int architecture);

/* The same, through the cache on disk if there is a usable one. */
fv_buffer *fv_compile_cached(const char *source, int architecture);

#endif
