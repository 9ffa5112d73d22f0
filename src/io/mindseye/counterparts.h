/* What Fovea's own layers are in MindsEye. */
#ifndef FV_IO_MINDSEYE_COUNTERPARTS_H
#define FV_IO_MINDSEYE_COUNTERPARTS_H

#include "core/layer.h"

/* What is known of a value's items. MindsEye's cudnn classes take only images. */
typedef enum fv_items { FV_UNKNOWN_ITEMS, FV_VECTORS, FV_IMAGES, FV_OTHER_ITEMS } fv_items;

/* Appends the layers that stand for this one, in the order they run, as option text with the keys
 * of their JSON. Weights have only a `length`. `inputs` is 0 outside a network. `items` are those
 * of its inputs, and become those of its output. Fails if MindsEye has nothing like it. */
fv_status fv_mindseye_counterparts(fv_buffer *out, const fv_layer *layer, int inputs,
                                   fv_items *items);

#endif
