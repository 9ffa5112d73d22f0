/* GPU kernels of your own, compiled at run time from CUDA C or OpenCL C. Only a program can give
 * their source: no file that Fovea loads holds any. docs/kernels.md has the whole story.
 * `ctx` must not be NULL. */
#ifndef FOVEA_KERNEL_H
#define FOVEA_KERNEL_H

#include <fovea/context.h>
#include <fovea/tensor.h>

FV_BEGIN_C

typedef struct fv_kernel fv_kernel;
typedef struct fv_texture fv_texture;
typedef struct fv_event fv_event;

/* Returns a new kernel: the function `name` of a source, which is copied. It is compiled for each
 * device and element type when first needed, in that device's language. Threads may share it.
 *
 *   defines   macros, as {SIDE=8, SCALE="(1.0f / 3)"}
 *   includes  a folder to include from, or a list of up to 32
 *   group     threads in a group, up to 1024, along x, y and z (256; [16, 16]; or [8, 8, 4]) */
FV_API fv_kernel *fv_kernel_new(const char *source, const char *name, const char *options);

/* Compiles it now. Fails with FV_ERROR_DEVICE and the start of the compiler's log, or with
 * FV_ERROR_UNSUPPORTED on the CPU. */
FV_API fv_status fv_kernel_compile(fv_context *ctx, fv_kernel *kernel, fv_dtype element);

/* Whether a kernel reads an array, writes all of it, or may do both. */
typedef enum fv_use { FV_IN = 1, FV_OUT = 2, FV_IN_OUT = 3 } fv_use;

/* Only the five functions below make one. It borrows what it is given until the launch returns. */
typedef struct fv_argument {
    int kind, use;
    const void *data;
    size_t size;
} fv_argument;

#define FV_ARGUMENTS(...) FV_LIST(fv_argument, __VA_ARGS__)

/* A pointer to a tensor's elements in row-major order. One that lies otherwise, or on another
 * device, is copied there and back as `use` says. */
FV_API fv_argument fv_tensor_argument(fv_tensor *tensor, fv_use use);

/* A pointer to a copy of `size` host bytes. Unless `use` is FV_IN, the array must be writable: the
 * launch waits, and copies them back into it. */
FV_API fv_argument fv_array_argument(const void *array, size_t size, fv_use use);

/* The bytes of a number, a vector such as a float3, or a struct, by value. */
FV_API fv_argument fv_value_argument(const void *value, size_t size);

FV_API fv_argument fv_texture_argument(fv_texture *texture);

/* The context's next draw of random numbers, which a replay makes anew. */
FV_API fv_argument fv_draw_argument(void);

/* Queues the kernel on `threads`, one to three counts along x, y and z. They are rounded up to
 * whole groups, so the kernel must check its bounds. Fails as fv_kernel_compile does, or with
 * FV_ERROR_ARGUMENT if the arguments do not fit its parameters. */
FV_API fv_status fv_kernel_launch(fv_context *ctx, fv_kernel *kernel, fv_dtype element,
                                  fv_shape threads, const fv_argument *arguments, int count);

/* Returns a new texture on the context's GPU, with a copy as f32 of [height, width] or
 * [height, width, 4] pixels. It is read with linear filtering, and clamped at its edges. */
FV_API fv_texture *fv_texture_new(fv_context *ctx, fv_tensor *pixels);

/* Returns a new event, which happens when the work queued on the context so far has ended. Fails
 * with FV_ERROR_STATE while a step is being recorded. */
FV_API fv_event *fv_event_new(fv_context *ctx);

/* Waits for two events of one context, and gives the time from the first to the second. */
FV_API fv_status fv_event_seconds(const fv_event *start, const fv_event *end, double *seconds);

FV_END_C

#endif
