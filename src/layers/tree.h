/* Going through a layer and all the layers inside it. */
#ifndef FV_LAYERS_TREE_H
#define FV_LAYERS_TREE_H

#include "layers/network.h"

/* The entry names that lead to a layer, innermost first; NULL at the top. */
typedef struct fv_path {
    const struct fv_path *parent;
    const char *name;
} fv_path;

/* Appends the names, joined by dots. */
void fv_path_print(fv_buffer *out, const fv_path *path);

/* Puts `layer "path" (type)` before the current error; `type` may be NULL. */
fv_status fv_fail_in_layer(const fv_path *path, const char *type);

/* Visits a network before its entries, skips `same_as` entries, and stops at a failure. It
 * allocates nothing, so a visitor that cannot fail makes a walk that cannot. */
typedef fv_status (*fv_visitor)(fv_layer *layer, const fv_path *path, void *state);
fv_status fv_walk(const fv_layer *layer, fv_visitor visit, void *state);

/* The position of the entry that a dotted path starts with, or -1 and an error. Moves `*path` past
 * that name. */
int fv_first_entry_of(const fv_layer *layer, const char **path);

/* Lends the weight at a dotted name. */
fv_weight *fv_find_weight(fv_layer *layer, const char *name);

/* The same, but a name that is no weight's gives NULL and is no error. */
fv_status fv_look_up_weight(const fv_layer *layer, const char *name, const fv_weight **weight);

/* Whether every layer in it is frozen. */
bool fv_is_frozen(const fv_layer *layer);

/* Changes whenever an option or an entry does, or a weight moves to other memory. */
uint64_t fv_fingerprint(const fv_layer *layer);

/* Rises whenever an entry is replaced, at any depth. */
uint64_t fv_replacement_count(const fv_layer *layer);

/* Fails if that is no longer `count`, as it was when `holder`, such as "optimizer", was made. */
fv_status fv_check_not_replaced(const fv_layer *layer, uint64_t count, const char *holder);

/* Whether every layer in it can be recorded in a graph. */
bool fv_is_capturable(const fv_layer *layer);

/* Whether all its work is primitives, which a user's layer's is not. */
bool fv_is_traceable(const fv_layer *layer);

/* Where the first weight that has a value is; NULL if none has. */
fv_device *fv_weights_device(const fv_layer *layer);

/* A new reference to `ctx`; for NULL, a new context where the weights are, or else on
 * `otherwise`. */
fv_context *fv_context_or_weights(fv_context *ctx, const fv_layer *layer, fv_device *otherwise);

#endif
