/* What `train` changes in a model before it starts. */
#ifndef CLI_TUNING_H
#define CLI_TUNING_H

#include "arguments.h"

/* Applies --freeze, --thaw and --new-head, in that order. It also puts the data's classes and how
 * it is prepared in the model's meta, whose other keys stay. */
fv_status tune_model(const arguments *args, fv_layer *model, const fv_data *data);

/* Whether the model's meta has a member of this name. */
bool has_meta_key(const fv_layer *model, const char *name);

#endif
