/* A matrix product with longer sides than a library can take, a part of one side at a time. */
#ifndef FV_GPU_PRODUCT_PARTS_H
#define FV_GPU_PRODUCT_PARTS_H

#include "core/ops.h"

/* Whether it is a product with more than `most` rows, columns or terms in a sum. */
bool fv_has_long_side(const fv_op *op, int64_t most);

/* Cuts the longest side, and runs each part as a primitive. */
fv_status fv_multiply_in_parts(fv_context *ctx, const fv_op *op, int64_t most);

#endif
