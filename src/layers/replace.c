/* Putting another layer in the place of a network's entry. */
#include "layers/weights.h"

#include <fovea/weights.h>

static fv_status refuse_if_parent(fv_layer *layer, const fv_path *path, void *parent) {
    (void)path;
    return layer == parent ? fv_fail(FV_ERROR_ARGUMENT, "a network cannot contain itself") : FV_OK;
}

/* `depth` counts the networks that will be around the layer. */
static fv_status check_fit(fv_layer *parent, int depth, const fv_layer *layer) {
    if (layer->same_as) return fv_fail(FV_ERROR_ARGUMENT, "expected a layer, got a same_as");
    if (layer->network && depth + layer->network->nesting >= FV_MAX_NESTING)
        return fv_fail(FV_ERROR_OPTION, "networks are nested more than %d deep", FV_MAX_NESTING);
    return fv_walk(layer, refuse_if_parent, parent);
}

static fv_status replace_entry(fv_layer *top, fv_layer *parent, int position, fv_layer *layer) {
    FV_SCOPED_TABLE fv_table orphans = {0};
    FV_TRY(fv_list_parameters(parent->network->entries[position].layer, false, &orphans));
    if (parent->has_own_precision && !layer->has_own_precision)
        FV_TRY(fv_set_precision(layer, parent->common.precision, false));
    fv_device *device = fv_weights_device(top);
    if (device) FV_TRY(fv_move_values(layer, device));

    FV_SCOPED fv_layer *old = fv_ref(parent->network->entries[position].layer);
    parent->network->replacements += fv_replacement_count(old) + 1;
    fv_graph_put(parent->network, position, fv_ref(layer));
    fv_adopt_tied_weights(top, &orphans);
    return FV_OK;
}

static fv_status replace_within(fv_layer *top, fv_layer *parent, int depth, const char *path,
                                fv_layer *layer) {
    int position = fv_first_entry_of(parent, &path);
    FV_NEED(position >= 0);
    if (!*path) {
        FV_TRY(check_fit(parent, depth, layer));
        return replace_entry(top, parent, position, layer);
    }
    FV_TRY(replace_within(top, parent->network->entries[position].layer, depth + 1, path, layer));
    fv_graph_measure(parent->network);
    return FV_OK;
}

fv_status fv_layer_replace(fv_layer *network, const char *path, fv_layer *layer) {
    FV_NEED(FV_IS(network, LAYER) && FV_GIVEN(path) && FV_IS(layer, LAYER));
    size_t longest = strlen(path) + (layer->network ? 1 + layer->network->longest_path : 0);
    if (fv_check_path_length(longest) == FV_OK &&
        replace_within(network, network, 1, path, layer) == FV_OK)
        return FV_OK;
    return fv_fail_within("replacing \"%s\"", path);
}

fv_status fv_layer_replace_take(fv_layer *network, const char *path, fv_layer *layer) {
    FV_SCOPED fv_layer *taken = layer;
    return fv_layer_replace(network, path, taken);
}
