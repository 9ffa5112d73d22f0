/* All the weights of a layer and those inside it. A change to them is made whole or not at all. */
#ifndef FV_LAYERS_WEIGHTS_H
#define FV_LAYERS_WEIGHTS_H

#include "core/dict.h"
#include "layers/tree.h"

/* The parameters by name, whether or not they have values yet. If `aliases` is given, it gets the
 * other names of shared ones, each with a buffer that holds the name they are stored under. */
fv_dict *fv_named_parameters(const fv_layer *layer, fv_dict *aliases);

/* Makes a parameter's new value, or leaves it NULL to keep the old one. */
typedef fv_status (*fv_value_maker)(fv_parameter *parameter, const char *name, void *state,
                                    fv_tensor **value);
fv_status fv_replace_values(const fv_dict *parameters, fv_value_maker make, void *state);

/* Where the first that has a value is, or else the host. */
fv_device *fv_device_of_values(const fv_dict *parameters);

/* Gives a value, from seed 0, to each that has none. It goes where the others are. */
fv_status fv_ensure_values(const fv_dict *parameters);

/* Moves the weights that have values. */
fv_status fv_move_values(fv_layer *layer, fv_device *device);

/* Applies {"alias": "original", ...}. */
fv_status fv_tie_weights(fv_layer *layer, const cJSON *ties);

/* Adds as keys the parameters that the layer's weights are tied to, or else those that they own. */
fv_status fv_list_parameters(const fv_layer *layer, bool tied, fv_table *table);

/* Where a parameter of such a table has no owner in the layer, the first weight that is tied to it
 * becomes its owner. */
void fv_adopt_tied_weights(fv_layer *layer, fv_table *orphans);

/* With `overrules`, also in layers that have a precision of their own. */
fv_status fv_set_precision(fv_layer *layer, fv_precision precision, bool overrules);

void fv_set_frozen(fv_layer *layer, bool frozen);

#endif
