/* A layer from MindsEye remembers its origin in its comment: the JSON that it was, with only the
 * dimensions of its weights. That lets it be written as the same class again. */
#ifndef FV_IO_MINDSEYE_ORIGIN_H
#define FV_IO_MINDSEYE_ORIGIN_H

#include "io/mindseye/translate.h"

/* Appends any JSON, or the same from option text. */
void fv_mindseye_print_json(fv_buffer *out, const cJSON *item);

/* `class` is NULL for a network, which remembers only its id and name. */
fv_status fv_mindseye_note_origin(fv_layer *layer, const cJSON *json,
                                  const fv_mindseye_class *class);

/* Sets `*origin` to a new object, or to NULL if the layer has none. */
fv_status fv_mindseye_origin(const fv_layer *layer, cJSON **origin);

/* Sets `*class` to its origin's, unless the layer has been changed into something else. */
fv_status fv_mindseye_class_if_unchanged(const fv_layer *layer, const cJSON *origin, int inputs,
                                         const fv_mindseye_class **class);

#endif
