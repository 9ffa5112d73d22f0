/* Between a layer's weights and the tensor in which MindsEye stores them. */
#ifndef FV_IO_MINDSEYE_WEIGHTS_H
#define FV_IO_MINDSEYE_WEIGHTS_H

#include "core/layer.h"
#include "io/mindseye/classes.h"

/* Lends the first parameter of that name in the layer, at any depth; NULL, with no error, for
 * none. */
fv_parameter *fv_mindseye_parameter(const fv_layer *layer, const char *name);

/* Gives the layer's weights their values from a buffer of doubles. */
fv_status fv_mindseye_set_weights(fv_layer *layer, const fv_stored_weights *stored,
                                  const fv_buffer *values);

/* Returns a new buffer of those doubles. */
fv_buffer *fv_mindseye_get_weights(const fv_layer *layer, const fv_stored_weights *stored);

#endif
