/* A checkpoint is a safetensors model with further tensors, whose names start with "checkpoint/".
 * docs/checkpoints.md lists them. Here a name is given as a kind, such as "best/", and the rest. */
#ifndef FV_TRAIN_CHECKPOINT_H
#define FV_TRAIN_CHECKPOINT_H

#include "io/stored.h"
#include "train/optimizer.h"

fv_status fv_checkpoint_check_name(const char *path);

/* Whether a count from a file is one that can be counted on from. */
static inline bool fv_is_saved_count(int64_t value) {
    return value >= 0 && value < INT64_MAX / 4;
}

/* Adds a tensor, which it takes, to those that are to be written. */
fv_status fv_checkpoint_put(fv_dict *tensors, const char *kind, const char *name,
                            fv_tensor *tensor);

/* fv_checkpoint_save, with what `tensors` already holds. It adds to that. */
fv_status fv_checkpoint_write(fv_context *ctx, fv_layer *network, const fv_optimizer *optimizer,
                              fv_dict *tensors, const char *path);

/* Opens the file, checks it and hands it to `use`. An error names the file. */
typedef fv_status (*fv_checkpoint_user)(const fv_catalog *checkpoint, void *state);
fv_status fv_checkpoint_read(const char *path, fv_checkpoint_user use, void *state);

/* Gives a new host tensor of this shape, or NULL if there is none of that name. */
fv_status fv_checkpoint_find(const fv_catalog *checkpoint, const char *kind, const char *name,
                             fv_shape shape, fv_tensor **tensor);

/* Reads the values of one that must be there. */
fv_status fv_checkpoint_get(const fv_catalog *checkpoint, const char *kind, const char *name,
                            fv_spec spec, void *values);

/* Returns the optimizer's JSON, to be freed. */
char *fv_checkpoint_optimizer(const fv_catalog *checkpoint);

/* fv_checkpoint_load from an open one. */
fv_status fv_checkpoint_restore(const fv_catalog *checkpoint, fv_context *ctx, fv_layer *network,
                                fv_optimizer *optimizer);

#endif
