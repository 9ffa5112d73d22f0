/* Making a layer from a row of the table of classes. */
#ifndef FV_IO_MINDSEYE_TRANSLATE_H
#define FV_IO_MINDSEYE_TRANSLATE_H

#include "core/layer.h"
#include "io/mindseye/classes.h"

/* Lends its class's name as the table has it; "" if it is from another package, or has none. */
const char *fv_mindseye_class_name(const cJSON *layer);

bool fv_mindseye_is(const cJSON *layer, const char *names);

/* `inputs` is 0 outside a network. Fails if no row fits, and names the class. */
const fv_mindseye_class *fv_mindseye_find_class(const cJSON *layer, int inputs);

/* Returns a new layer whose weights have no values yet. */
fv_layer *fv_mindseye_translate(const fv_mindseye_class *class, const cJSON *layer, int inputs);

#endif
