/* What `train` does when it is given no model. */
#ifndef CLI_STARTER_H
#define CLI_STARTER_H

#include "arguments.h"

#define STARTER_IMAGES "{\"resize\": 32, \"crop\": 32, \"mean\": 0.5, \"std\": 0.25}"

/* Returns a new small network that fits the data, on the context's device. */
fv_layer *make_starter(const arguments *args, fv_context *ctx, const fv_data *data);

/* Enough for such a network to learn something, whether the data set is small or large. */
int64_t starter_epochs(const fv_data *data, int64_t batch);

#endif
