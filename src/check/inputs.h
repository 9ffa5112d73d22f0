/* Finding inputs that a layer accepts, and filling them with noise. */
#ifndef FV_CHECK_INPUTS_H
#define FV_CHECK_INPUTS_H

#include "layers/shapes.h"

#include <fovea/check.h>

/* A layer's inputs, and what its shape rules say of them. */
typedef struct fv_signature {
    int count;
    fv_spec inputs[FV_MAX_CHECK_INPUTS], output;
    int64_t index_limits[FV_MAX_CHECK_INPUTS]; /* the end of each integer input's valid values */
    bool mixes_batch, is_random;
} fv_signature;

/* From shapes as fv_check takes them, but not NULL. */
fv_status fv_signature_read(const fv_layer *layer, const char *shapes, fv_signature *signature);

/* Given `count` and the inputs' shapes, finds types with which they fit, and fills in the rest. */
fv_status fv_signature_complete(const fv_layer *layer, fv_signature *signature);

/* As fv_signature_read, but for NULL it looks for shapes that fit. */
fv_status fv_signature_find(const fv_layer *layer, const char *shapes, fv_signature *signature);

/* Returns a new tensor for one input: normal noise of type `floats`, or valid integers. */
fv_tensor *fv_random_input(fv_context *ctx, const fv_signature *signature, int index,
                           fv_dtype floats);

#endif
