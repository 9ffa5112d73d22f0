/* What each class of MindsEye's is in Fovea, apart from those that hold other layers. */
#ifndef FV_IO_MINDSEYE_CLASSES_H
#define FV_IO_MINDSEYE_CLASSES_H

#include "io/mindseye/tensors.h"

#define FV_MINDSEYE_PACKAGE "com.simiacryptus.mindseye."

/* How a stored tensor differs from the weight, in row-major order. */
enum {
    FV_STORED_AS_IS = 0,
    FV_STORED_FLIPPED = 1,    /* on its last two axes */
    FV_STORED_TRANSPOSED = 2, /* on its first two */
    FV_STORED_AS_LIST = 4,    /* however long it is */
    FV_STORED_BY_ITEM = 8     /* as a list of tensors */
};

/* The tensor under `key` holds these weights, one after the other. */
typedef struct fv_stored_weights {
    const char *key, *names;
    unsigned form;
} fv_stored_weights;

typedef struct fv_mindseye_class {
    const char *names; /* without the package and "layers.", separated by "|" */

    /* Entries of a network on the inputs x0, x1 and so on, as option text with these blanks:
     *
     *     $key                      a number, or dimensions in Fovea's order
     *     $key.product              of those dimensions
     *     $key.shape, $key.count    of a tensor
     *     @(text)                   the text for each input, with its number for # */
    const char *entries;

    /* Conditions that must all hold: `key` is there, `key=value` or `key>0`. The key INPUTS is the
     * number of inputs, or 0 outside a network. */
    const char *when;
    fv_stored_weights weights;
    int inputs; /* the fewest, if that is more than 1; also the number outside a network */

    /* Prints the entries, where filling in blanks will not do. */
    fv_status (*print)(fv_buffer *out, const cJSON *layer, int inputs);
} fv_mindseye_class;

/* Ends with a row of zeros. The first that fits a layer counts. */
extern const fv_mindseye_class fv_mindseye_classes[];

/* A key of the layer's that must be a whole number. */
fv_status fv_mindseye_integer(const cJSON *layer, const char *key, int64_t *value);

/* The same for two keys, as in "strideY" and "strideX" for "stride". */
fv_status fv_mindseye_pair(const cJSON *layer, const char *stem, int64_t pair[2]);

/* In images.c. */
fv_status fv_mindseye_convolution(fv_buffer *out, const cJSON *layer, int inputs);
fv_status fv_mindseye_simple_convolution(fv_buffer *out, const cJSON *layer, int inputs);
fv_status fv_mindseye_aparapi_convolution(fv_buffer *out, const cJSON *layer, int inputs);
fv_status fv_mindseye_max_pooling(fv_buffer *out, const cJSON *layer, int inputs);
fv_status fv_mindseye_average_pooling(fv_buffer *out, const cJSON *layer, int inputs);
fv_status fv_mindseye_modulus_padding(fv_buffer *out, const cJSON *layer, int inputs);
fv_status fv_mindseye_band_select(fv_buffer *out, const cJSON *layer, int inputs);
fv_status fv_mindseye_tile_select(fv_buffer *out, const cJSON *layer, int inputs);
fv_status fv_mindseye_tile_assembly(fv_buffer *out, const cJSON *layer, int inputs);

#endif
