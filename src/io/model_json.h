/* A model's JSON apart from its weights. */
#ifndef FV_IO_MODEL_JSON_H
#define FV_IO_MODEL_JSON_H

#include "layers/weights.h"

enum { FV_FORMAT_VERSION = 1 };

/* Returns a new text, which ends with the top object's closing brace. It touches no weight. */
fv_buffer *fv_model_json(const fv_layer *layer);

#endif
