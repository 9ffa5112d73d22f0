/* The networks that come with Fovea, found by name. */
#ifndef CLI_READY_MODELS_H
#define CLI_READY_MODELS_H

#include "support.h"

/* Returns a new layer from a file, or else, for a bare name such as "cnn", from a ready model. */
fv_layer *load_file_or_ready_model(const char *name, const char *options);

#endif
