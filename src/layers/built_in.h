/* What the file of a built-in layer needs. */
#ifndef FV_LAYERS_BUILT_IN_H
#define FV_LAYERS_BUILT_IN_H

#include "core/call.h"
#include "layers/build.h"
#include "layers/registry.h"

#include <math.h>

/* Built-in layers are made of primitives alone, so they run on any device and in a graph. */
#define FV_OF_PRIMITIVES (FV_LAYER_ON_DEVICE | FV_LAYER_CAPTURABLE)

#define FV_EXAMPLES(...) ((const fv_example[]){__VA_ARGS__, {0}})

/* Declares `weight` and perhaps `bias`, as PyTorch initialises them; axis 0 is the outputs. */
fv_status fv_declare_weight_and_bias(fv_declaration *declaration, fv_shape shape, unsigned flags,
                                     bool has_bias);

enum { FV_WEIGHT, FV_BIAS };

/* Fails unless the input is images, [N, C, H, W], with at least one pixel. */
fv_status fv_check_images(const fv_spec *input);

/* Fails unless the input is sequences, [N, T, features]. */
fv_status fv_check_sequences(const fv_spec *input, int64_t features);

/* The shape rule of a layer that maps the last axis to another size, and its `mixes_batch`. */
fv_status fv_last_axis_shape(const fv_spec *input, int64_t in_features, int64_t out_features,
                             fv_spec *output);
bool fv_last_axis_mixes_batch(const void *settings, const fv_spec *inputs, int count);

/* A `flops` for outputs that are each a dot product along the first input's last axis. */
double fv_last_axis_flops(const void *settings, const fv_spec *inputs, const fv_spec *output);

/* The same for a layer that only moves values, and for one that combines each of them once. */
double fv_no_flops(const void *settings, const fv_spec *inputs, const fv_spec *output);
double fv_flop_for_each_input(const void *settings, const fv_spec *inputs, const fv_spec *output);

/* Makes the first input the output, or in `accumulate` gives it the output's gradient. */
fv_status fv_call_pass_on(fv_call *call);

bool fv_always_mixes_batch(const void *settings, const fv_spec *inputs, int count);

/* For a constructor whose argument is one option. A size of 0 leaves it to `options`. */
fv_layer *fv_layer_with_size(const fv_layer_class *class, const char *options, const char *name,
                             int64_t size);
fv_layer *fv_layer_with_list(const fv_layer_class *class, const char *options, const char *name,
                             fv_shape list);

enum { FV_REDUCE_MEAN, FV_REDUCE_SUM, FV_REDUCE_NONE };

#define FV_REDUCTION_OPTION(type)                                                                  \
    FV_OPTION(type, reduction, CHOICE, "mean", "mean|sum|none", "how the losses become one number")

#endif
