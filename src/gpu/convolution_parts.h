/* A convolution of more values than a library can count, a few items at a time. */
#ifndef FV_GPU_CONVOLUTION_PARTS_H
#define FV_GPU_CONVOLUTION_PARTS_H

#include "core/ops.h"

/* Whether it is one of several items, with more than `most` values in one of its images'
 * tensors. */
bool fv_needs_parts(const fv_op *op, int64_t most);

fv_status fv_convolve_in_parts(fv_context *ctx, const fv_op *op, int64_t most);

#endif
