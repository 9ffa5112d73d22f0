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
 * Fails with FV_ERROR_CHECK, naming the first fault with its worst element and both values. If
 * `report` is not NULL it receives a new text with a line for each check, also after that error. */
FV_API fv_status fv_check(fv_context *ctx, fv_layer *layer, const char *shapes, const char *options,
                          fv_buffer **report);

/* Fills `inputs` with new random tensors that the layer accepts, on the context's device: normal
 * noise, or valid integers where it wants those. Returns how many, at most FV_MAX_CHECK_INPUTS, or
 * -1 if the shapes do not fit. `shapes` is as for fv_check; `ctx` must not be NULL. */
FV_API int fv_random_inputs(fv_context *ctx, const fv_layer *layer, const char *shapes,
                            fv_tensor **inputs);

FV_END_C

#endif
