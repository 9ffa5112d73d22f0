/* The harness: checks a layer's gradients, precisions, devices, files and ownership. */
#ifndef FOVEA_CHECK_H
#define FOVEA_CHECK_H

#include <fovea/layer.h>

FV_BEGIN_C

#define FV_MAX_CHECK_INPUTS 8

/* Runs every check on copies of the layer, on the context's device and from its seed; NULL is the
 * CPU. `shapes` has one shape for each input, as in "4,3,8,8 4"; for NULL it looks for shapes that
 * fit. The one option, `samples` (48), is how many elements of each tensor get a finite difference
 * of their own.
 *
 * Fails with FV_ERROR_CHECK, naming the first fault with its worst element and both values, and in
 * a network the first layer at fault. If `text` is not NULL it receives a new text with a line for
 * each check, also after that error. */
FV_API fv_status fv_check(fv_context *ctx, fv_layer *layer, const char *shapes, const char *options,
                          fv_buffer **text);

/* The same, and writes a self-contained HTML page to `path`: a diagram, each check with its error,
 * Jacobians, timings, recovery by training, and the JSON. Further options, with their defaults:
 *
 *   title    of the page (the layer's name, else its type)
 *   devices  to time, as in "cpu|cuda:1|opencl"; none; or auto for the CPU, a GPU of each kind, and
 *            the context's device in any case (auto)
 *   steps    of each recovery; 0 for none (2000)
 *   seconds  after which a recovery stops (10)
 *
 * The page is also written when a check fails, but not when the shapes do not fit. A device that
 * cannot be timed is no error. Fails with FV_ERROR_IO, before any check, if `path` cannot be
 * written; a write that fails later leaves the old file, and `text` is still set. */
FV_API fv_status fv_check_and_report(fv_context *ctx, fv_layer *layer, const char *shapes,
                                     const char *options, const char *path, fv_buffer **text);

/* Fills `inputs` with new random tensors that the layer accepts, on the context's device: normal
 * noise, or valid integers where it wants those. Returns how many, at most FV_MAX_CHECK_INPUTS, or
 * -1 if the shapes do not fit or are more than `capacity`. `shapes` is as for fv_check; `ctx` must
 * not be NULL. */
FV_API int fv_random_inputs(fv_context *ctx, const fv_layer *layer, const char *shapes,
                            fv_tensor **inputs, int capacity);

FV_END_C

#endif
