/* What the layers that rearrange or resample axes share. */
#ifndef FV_LAYERS_SPATIAL_H
#define FV_LAYERS_SPATIAL_H

#include "core/views.h"
#include "layers/built_in.h"

/* For the shape rule of a layer that only moves values. */
static inline void fv_keep_integers(const fv_spec *input, fv_spec *output) {
    if (!fv_dtype_is_float(input->dtype)) output->dtype = input->dtype;
}

/* Its count of elements if its channels are innermost, less that if its last axis is, or else 0. */
int64_t fv_channels_last_vote(const fv_tensor *tensor);

/* The layout for a tensor made of parts with this sum of votes. */
fv_layout fv_voted_layout(int rank, int64_t votes);

/* Fails unless an FV_OPTION_SIZES has one number, or one for each axis. */
fv_status fv_check_sizes(const char *name, const fv_shape *sizes, int axes);

/* Lends the unset output, or in `accumulate` the first input's unset gradient. */
fv_tensor *fv_call_destination(fv_call *call, fv_layout layout);

/* Resamples the input into the output, or in `accumulate` the gradient back. */
fv_status fv_call_resample(fv_call *call, fv_resample_args args);

/* Likewise puts margins around it, the last axis's first. A negative one crops. */
fv_status fv_call_add_border(fv_call *call, const fv_margins *margins, double value);

#endif
