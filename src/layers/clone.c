/* New networks from one that exists: a clone of it, or its first part. */
#include "core/transfer.h"
#include "layers/weights.h"

#include <fovea/weights.h>

static fv_status copy_text(char **to, const char *from) {
    if (from) FV_NEED(*to = fv_copy_text(from));
    return FV_OK;
}

/* A layer of the same class and options, with no weights or entries yet. */
static fv_layer *empty_like(const fv_layer *model) {
    fv_layer *layer = fv_layer_alloc(model->class);
    if (!layer) return NULL;
    layer->settings = fv_ref(model->settings);
    layer->common = model->common;
    layer->has_own_precision = model->has_own_precision;
    return layer;
}

typedef struct cloning {
    fv_table copies; /* of layers and parameters, borrowed, so that what was shared is again */
    fv_context *ctx; /* on the device of the last weight */
} cloning;

static fv_parameter *clone_parameter(cloning *c, const fv_parameter *original) {
    fv_parameter *known = fv_table_get(&c->copies, &original, sizeof(void *));
    if (known) return fv_ref(known);
    const fv_tensor *value = fv_parameter_tensor(original);
    fv_replace(&c->ctx, fv_context_for(c->ctx, fv_device_of(value)));
    FV_SCOPED fv_parameter *copy =
        fv_parameter_new(original->shape, original->init, original->scale, original->flags);
    if (!c->ctx || !copy || fv_table_add(&c->copies, &original, sizeof(void *), copy) != FV_OK)
        return NULL;
    fv_tensor *copied = fv_copied(c->ctx, value, value->dtype, fv_layout_of(value));
    if (!copied) return NULL;
    copy->indices = original->indices;
    copy->is_sparse_matrix = original->is_sparse_matrix;
    fv_parameter_replace(copy, copied);
    copy->zero_row = original->zero_row;
    copy->frozen = original->frozen;
    return fv_steal(&copy);
}

static fv_status clone_weights(cloning *c, fv_declaration *to, const fv_declaration *from) {
    to->capacity = (size_t)from->count;
    FV_NEED(to->weights = fv_alloc_zeros(to->capacity, sizeof *to->weights));
    for (int i = 0; i < from->count; i++) {
        to->weights[to->count++] = from->weights[i];
        FV_NEED(to->weights[i].parameter = clone_parameter(c, from->weights[i].parameter));
    }
    return FV_OK;
}

static fv_layer *clone_layer(cloning *c, const fv_layer *original);

static fv_status fill_clone(cloning *c, fv_layer *copy, const fv_layer *original) {
    copy->from = fv_ref(original->from);
    FV_TRY(copy_text(&copy->name, original->name));
    FV_TRY(copy_text(&copy->same_as, original->same_as));
    FV_TRY(copy_text(&copy->comment, original->comment));
    FV_TRY(copy_text(&copy->meta, original->meta));
    FV_TRY(copy_text(&copy->import, original->import));
    FV_TRY(clone_weights(c, &copy->declared, &original->declared));
    const fv_graph *network = original->network;
    if (!network) return FV_OK;
    FV_NEED(copy->network = fv_graph_copy(network, network->entry_count, network->output));
    for (int i = 0; i < network->entry_count; i++) {
        fv_layer *inner = clone_layer(c, network->entries[i].layer);
        FV_NEED(inner);
        fv_replace(&copy->network->entries[i].layer, inner);
    }
    return FV_OK;
}

static fv_layer *clone_layer(cloning *c, const fv_layer *original) {
    fv_layer *known = fv_table_get(&c->copies, &original, sizeof(void *));
    if (known) return fv_ref(known);
    FV_SCOPED fv_layer *copy = empty_like(original);
    if (!copy || fv_table_add(&c->copies, &original, sizeof(void *), copy) != FV_OK) return NULL;
    return fill_clone(c, copy, original) == FV_OK ? fv_steal(&copy) : NULL;
}

fv_layer *fv_layer_clone(fv_layer *layer) {
    FV_SCOPED fv_dict *with_values = FV_IS(layer, LAYER) ? fv_layer_parameters(layer) : NULL;
    if (!with_values) return NULL;
    cloning c = {0};
    FV_SCOPED fv_layer *clone = clone_layer(&c, layer);
    fv_table_free(&c.copies);
    fv_unref(c.ctx);
    FV_SCOPED_TABLE fv_table orphans = {0};
    if (!clone || fv_list_parameters(clone, true, &orphans) != FV_OK) return NULL;
    fv_adopt_tied_weights(clone, &orphans);
    return fv_steal(&clone);
}

fv_layer *fv_layer_cut(fv_layer *network, const char *path) {
    if (!FV_IS(network, LAYER) || !FV_GIVEN(path)) return NULL;
    int position = fv_first_entry_of(network, &path);
    FV_SCOPED fv_layer *cut = position >= 0 ? empty_like(network) : NULL;
    if (!cut) return NULL;
    const fv_graph *whole = network->network;
    cut->network = fv_graph_copy(whole, position + 1, whole->input_count + position);
    if (!cut->network) return NULL;
    if (*path) {
        fv_layer *inner = fv_layer_cut(whole->entries[position].layer, path);
        if (!inner) return NULL;
        fv_graph_put(cut->network, position, inner);
    }
    return fv_steal(&cut);
}
