/* Writing a layer as MindsEye's. Each becomes a run of pieces: the class that it came from, its
 * counterparts, or a network. */
#include "io/mindseye/counterparts.h"
#include "io/mindseye/mindseye.h"
#include "io/mindseye/origin.h"
#include "io/mindseye/weights.h"
#include "layers/weights.h"

#include <fovea/layers.h>
#include <fovea/weights.h>
#include <string.h>

typedef struct writing {
    fv_buffer *out;
    fv_dict *resources; /* NULL unless it goes to an archive */
    fv_dict *ids;       /* of the pieces so far, by what they are */
    fv_table taken;     /* those ids */
    uint64_t state;     /* for new ones */
} writing;

typedef struct id {
    char text[37];
} id;

/* Random, so that MindsEye can hold the layers of several files at once. */
static id new_id(writing *w) {
    uint64_t bits[2];
    for (int i = 0; i < 2; i++)
        bits[i] = w->state =
            fv_hash(FV_HASH_START, &w->state, sizeof w->state) + (uint64_t)w->taken.count;
    id made;
    snprintf(made.text, sizeof made.text, "%08x-%04x-4%03x-8%03x-%012llx",
             (unsigned)(bits[0] >> 32), (unsigned)(bits[0] >> 16 & 0xffff),
             (unsigned)(bits[0] & 0xfff), (unsigned)(bits[1] >> 52),
             (unsigned long long)(bits[1] & 0xffffffffffff));
    return made;
}

typedef struct pieces {
    const fv_layer *layer;
    const fv_path *path;
    int inputs;            /* 0 outside a network */
    const fv_items *given; /* for each input */
    cJSON *origin;         /* or NULL */
    cJSON *list;           /* an object whose `all` lists them; NULL for a network */
    fv_items items;        /* of the output; for a network, known once it is written */
} pieces;

static void free_pieces(pieces *p) {
    cJSON_Delete(p->origin);
    cJSON_Delete(p->list);
}

/* A stored result is always frozen, and says nothing of its layer. */
static bool is_frozen(const fv_layer *layer, const cJSON *origin) {
    if (fv_json_get(origin, "lastResult")) return fv_is_frozen(layer);
    const fv_parameter *weight = fv_mindseye_parameter(layer, "weight"),
                       *bias = fv_mindseye_parameter(layer, "bias");
    if (!weight && !bias) return fv_is_frozen(layer);
    return (!weight || weight->frozen) && (!bias || bias->frozen);
}

static fv_status fail_memory(void) {
    return fv_fail(FV_ERROR_MEMORY, "out of memory while writing JSON");
}

static fv_status keep_class(pieces *p) {
    cJSON *all = cJSON_AddArrayToObject(p->list = cJSON_CreateObject(), "all");
    if (!all || !cJSON_AddItemReferenceToArray(all, p->origin)) return fail_memory();
    bool is_cudnn = fv_starts_with(fv_mindseye_class_name(p->origin), "cudnn.");
    p->items = is_cudnn ? FV_IMAGES : FV_UNKNOWN_ITEMS;
    return FV_OK;
}

/* Inputs that are combined are alike, so any that is known speaks for all. */
static fv_items items_given(const pieces *p) {
    for (int i = 0; i < p->inputs; i++)
        if (p->given[i] != FV_UNKNOWN_ITEMS) return p->given[i];
    return FV_UNKNOWN_ITEMS;
}

static fv_status find_pieces(pieces *p) {
    p->items = items_given(p);
    FV_TRY(fv_mindseye_origin(p->layer, &p->origin));
    const fv_mindseye_class *class = NULL;
    if (p->origin && !cJSON_AddBoolToObject(p->origin, "isFrozen", is_frozen(p->layer, p->origin)))
        return fail_memory();
    if (p->origin) FV_TRY(fv_mindseye_class_if_unchanged(p->layer, p->origin, p->inputs, &class));
    if (class) return keep_class(p);
    if (p->layer->network) return FV_OK;
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    FV_NEED(text);
    fv_buffer_print(text, "all=[");
    if (fv_mindseye_counterparts(text, p->layer, p->inputs, &p->items) != FV_OK)
        return fv_fail_in_layer(p->path, p->layer->class->type);
    fv_buffer_print(text, "]");
    FV_TRY(fv_buffer_status(text));
    FV_NEED(p->list = fv_json_from_options(text->data));
    return FV_OK;
}

/* NULL stands for a network. */
static const cJSON *first_piece(const pieces *p) {
    return p->list ? p->list->child->child : NULL;
}

/* NULL unless the piece has some of the layer's weights. */
static const fv_stored_weights *weights_of(const pieces *p, const cJSON *piece) {
    const fv_mindseye_class *class = piece ? fv_mindseye_find_class(piece, p->inputs) : NULL;
    return class && class->weights.key && cJSON_IsObject(fv_json_get(piece, class->weights.key))
               ? &class->weights
               : NULL;
}

/* Lends it. Pieces that are alike and have the same weights share one, and no others do. */
static const char *id_of(writing *w, const pieces *p, const cJSON *piece) {
    const fv_stored_weights *weights = weights_of(p, piece);
    const void *owner =
        weights ? (const void *)fv_mindseye_parameter(p->layer, fv_word_at(weights->names, 0).text)
                : p->layer;
    FV_SCOPED fv_buffer *key = fv_buffer_new();
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    if (!key || !text) return NULL;
    int position = 0;
    for (const cJSON *earlier = first_piece(p); earlier != piece; earlier = earlier->next)
        position++;
    fv_buffer_print(key, "%p %d ", owner, position);
    if (piece) fv_mindseye_print_json(key, piece);
    if (fv_buffer_status(key) != FV_OK) return NULL;
    const fv_buffer *known = fv_dict_find(w->ids, key->data);
    if (known) return known->data;
    const char *old = piece == first_piece(p) ? fv_json_word(fv_json_get(p->origin, "id")) : NULL;
    fv_buffer_print(text, "%s",
                    old && fv_table_find_name(&w->taken, old) < 0 ? old : new_id(w).text);
    if (fv_buffer_status(text) != FV_OK || fv_dict_put(w->ids, key->data, text) != FV_OK ||
        fv_table_add_name(&w->taken, text->data, NULL) != FV_OK)
        return NULL;
    return text->data;
}

static void print_member(fv_buffer *out, const char *key, const char *text) {
    if (out->size > 0 && !strchr("{[", out->data[out->size - 1])) fv_buffer_print(out, ", ");
    if (key) fv_json_print_string(out, key);
    if (key) fv_buffer_print(out, ": ");
    if (text) fv_json_print_string(out, text);
}

/* The entry's own name, unless it is only a position. */
static const char *given_name(const pieces *p) {
    const char *name = p->path ? p->path->name : p->layer->name;
    return name && name[strspn(name, "0123456789")] ? name : NULL;
}

static void print_start(writing *w, const pieces *p, const cJSON *piece, const char *layer_id) {
    const char *class = piece ? fv_json_word(fv_json_get(piece, "class"))
                              : FV_MINDSEYE_PACKAGE "network.PipelineNetwork";
    const char *name = fv_json_word(fv_json_get(p->origin, "name"));
    char usual[128];
    snprintf(usual, sizeof usual, "%.64s/%.36s", strrchr(class, '.') + 1, layer_id);
    if (!name) name = given_name(p);
    const cJSON *frozen = fv_json_get(piece, "isFrozen");
    fv_buffer_print(w->out, "\n{");
    print_member(w->out, "class", class);
    print_member(w->out, "id", layer_id);
    print_member(w->out, "isFrozen", NULL);
    fv_buffer_print(w->out, "%s",
                    frozen                   ? fv_json_describe(frozen).text
                    : fv_is_frozen(p->layer) ? "true"
                                             : "false");
    print_member(w->out, "name", name && piece == first_piece(p) ? name : usual);
}

static fv_status print_weights(writing *w, const fv_layer *layer, const fv_stored_weights *stored,
                               const cJSON *stub) {
    fv_shape shape;
    FV_TRY(fv_mindseye_tensor_shape(stub, &shape));
    FV_SCOPED fv_buffer *bytes = fv_mindseye_get_weights(layer, stored);
    FV_NEED(bytes);
    const double *values = (const double *)bytes->data;
    if (bytes->size != (size_t)fv_shape_count(shape) * sizeof *values)
        return fv_fail(FV_ERROR_STATE, "its comment gives %s another size than it has",
                       stored->key);
    if (stored->form & FV_STORED_AS_LIST) {
        fv_mindseye_print_lists(w->out, values, shape);
        return FV_OK;
    }
    if (!(stored->form & FV_STORED_BY_ITEM))
        return fv_mindseye_print_tensor(w->out, values, shape, w->resources, new_id(w).text);
    fv_shape item = fv_shape_of(shape.dims + 1, shape.rank - 1);
    for (int64_t i = 0; i < shape.dims[0]; i++) {
        fv_buffer_print(w->out, i ? ", " : "[");
        FV_TRY(fv_mindseye_print_tensor(w->out, values + i * fv_shape_count(item), item,
                                        w->resources, new_id(w).text));
    }
    fv_buffer_print(w->out, "]");
    return FV_OK;
}

static fv_status print_keys(writing *w, const pieces *p, const cJSON *piece) {
    const fv_stored_weights *weights = weights_of(p, piece);
    for (const cJSON *member = piece->child; member; member = member->next) {
        if (fv_word_index("class|id|isFrozen|name", member->string) >= 0) continue;
        print_member(w->out, member->string, NULL);
        if (weights && strcmp(member->string, weights->key) == 0)
            FV_TRY(print_weights(w, p->layer, weights, member));
        else if (strcmp(member->string, "precision") == 0)
            fv_json_print_string(w->out, p->layer->common.precision == FV_PRECISION_F64 ? "Double"
                                                                                        : "Float");
        else
            fv_mindseye_print_json(w->out, member);
    }
    return FV_OK;
}

static fv_status print_graph(writing *w, pieces *p);

static fv_status print_piece(writing *w, pieces *p, const cJSON *piece, const char *layer_id) {
    print_start(w, p, piece, layer_id);
    FV_TRY(piece ? print_keys(w, p, piece) : print_graph(w, p));
    fv_buffer_print(w->out, "}");
    return fv_buffer_status(w->out);
}

/* The members of a network that follow its `layers`, as they grow. */
typedef struct wiring {
    fv_buffer *nodes, *links, *labels;
    fv_table written; /* the ids of its layers */
    id *values;
    fv_items *items; /* for each value, and then room for an entry's inputs */
} wiring;

static void free_wiring(wiring *net) {
    fv_unref_all((void *[]){net->nodes, net->links, net->labels}, 3);
    fv_table_free(&net->written);
    fv_free(net->values);
    fv_free(net->items);
}

/* Writes the pieces as a chain of nodes from the entry's sources, and gives the last. */
static fv_status add_chain(writing *w, wiring *net, pieces *p, const fv_entry *entry, id *last) {
    const cJSON *piece = first_piece(p);
    do {
        const char *layer_id = id_of(w, p, piece);
        FV_NEED(layer_id);
        if (fv_table_find_name(&net->written, layer_id) < 0) {
            FV_TRY(fv_table_add_name(&net->written, layer_id, NULL));
            print_member(w->out, layer_id, NULL);
            FV_TRY(print_piece(w, p, piece, layer_id));
        }
        id node = new_id(w);
        print_member(net->nodes, node.text, layer_id);
        print_member(net->links, node.text, NULL);
        fv_buffer_print(net->links, "[");
        if (piece != first_piece(p)) print_member(net->links, NULL, last->text);
        bool is_constant = fv_ends_with(fv_mindseye_class_name(piece), "ValueLayer");
        for (int i = 0; piece == first_piece(p) && !is_constant && i < entry->source_count; i++)
            print_member(net->links, NULL, net->values[entry->sources[i].value].text);
        fv_buffer_print(net->links, "]");
        *last = node;
    } while (piece && (piece = piece->next));
    return FV_OK;
}

/* A repeated network is not written again. It gives what it first gave, if its input is alike. */
static fv_items items_of_repeat(const wiring *net, const fv_graph *network, const fv_entry *entry) {
    const fv_entry *first = &network->entries[entry->same_as];
    if (entry->source_count == 0 || first->source_count == 0) return FV_OTHER_ITEMS;
    fv_items given = net->items[entry->sources[0].value],
             first_given = net->items[first->sources[0].value],
             first_gave = net->items[network->input_count + entry->same_as];
    return given == first_given || given == first_gave ? first_gave : FV_OTHER_ITEMS;
}

/* A name that its layer does not carry becomes a label. */
static fv_status add_entry(writing *w, wiring *net, const pieces *whole, int position) {
    const fv_graph *network = whole->layer->network;
    const fv_entry *entry = &network->entries[position];
    int value = network->input_count + position;
    fv_items *given = net->items + network->names.count;
    for (int i = 0; i < entry->source_count; i++) given[i] = net->items[entry->sources[i].value];
    fv_path path = {whole->path, fv_entry_name(network, position)};
    __attribute__((cleanup(free_pieces)))
    pieces p = {entry->layer, &path, entry->source_count, .given = given};
    FV_TRY(find_pieces(&p));
    if (!first_piece(&p))
        p.items = entry->same_as < 0 ? FV_OTHER_ITEMS : items_of_repeat(net, network, entry);
    FV_TRY(add_chain(w, net, &p, entry, &net->values[value]));
    net->items[value] = p.items;
    const char *name = given_name(&p), *old = fv_json_word(fv_json_get(p.origin, "name"));
    if (name && (old ? strcmp(name, old) != 0 : entry->same_as >= 0))
        print_member(net->labels, name, net->values[value].text);
    return FV_OK;
}

static fv_status print_graph(writing *w, pieces *p) {
    const fv_graph *network = p->layer->network;
    size_t values = (size_t)network->names.count;
    __attribute__((cleanup(free_wiring)))
    wiring net = {fv_buffer_new(), fv_buffer_new(), .labels = fv_buffer_new()};
    FV_NEED(net.nodes && net.links && net.labels && (net.values = fv_alloc(values * sizeof(id))));
    FV_NEED(net.items =
                fv_alloc_zeros(values + (size_t)network->most_sources + 1, sizeof(fv_items)));
    fv_buffer_print(w->out, ", \"inputs\": [");
    for (int i = 0; i < network->input_count; i++) {
        net.values[i] = new_id(w);
        if (i < p->inputs) net.items[i] = p->given[i];
        print_member(w->out, NULL, net.values[i].text);
    }
    fv_buffer_print(w->out, "], \"layers\": {");
    for (int i = 0; i < network->entry_count; i++) FV_TRY(add_entry(w, &net, p, i));
    const fv_buffer *members[] = {net.nodes, net.links, net.labels};
    for (int i = 0; i < FV_LENGTH(members); i++) {
        FV_TRY(fv_buffer_status(members[i]));
        fv_buffer_print(w->out, "},\n\"%s\": {%s", fv_word_at("nodes|links|labels", i).text,
                        fv_buffer_data(members[i]));
    }
    fv_buffer_print(w->out, "}, \"head\": \"%s\"", net.values[network->output].text);
    p->items = net.items[network->output];
    return FV_OK;
}

static fv_status print_model(writing *w, const fv_layer *layer) {
    __attribute__((cleanup(free_pieces))) pieces p = {.layer = layer};
    FV_TRY(find_pieces(&p));
    const cJSON *piece = first_piece(&p);
    if (piece && piece->next) { /* they need a network to join them */
        FV_SCOPED fv_layer *copy = fv_layer_clone((fv_layer *)layer);
        FV_NEED(copy);
        fv_replace(&copy->from, NULL);
        FV_SCOPED fv_layer *network = FV_SEQUENTIAL(fv_steal(&copy));
        return network ? print_model(w, network) : fv_failure();
    }
    const char *layer_id = id_of(w, &p, piece);
    FV_NEED(layer_id);
    FV_TRY(print_piece(w, &p, piece, layer_id));
    fv_buffer_print(w->out, "\n");
    return fv_buffer_status(w->out);
}

static fv_status write_text(fv_buffer *out, fv_dict *resources, const fv_layer *layer) {
    FV_SCOPED fv_dict *with_values = fv_layer_parameters((fv_layer *)layer);
    FV_SCOPED fv_dict *ids = fv_dict_new();
    FV_NEED(with_values && ids);
    double now = fv_os_seconds();
    writing w = {out, resources, ids, .state = fv_hash((uintptr_t)out, &now, sizeof now)};
    fv_status status = print_model(&w, layer);
    fv_table_free(&w.taken);
    return status;
}

fv_status fv_mindseye_write(fv_writer *writer, const void *layer) {
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    FV_NEED(text);
    FV_TRY(write_text(text, NULL, layer));
    return fv_writer_drain(writer, text);
}

fv_status fv_mindseye_write_archive(fv_writer *writer, const void *layer) {
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    FV_SCOPED fv_dict *entries = fv_dict_new();
    FV_NEED(text && entries);
    FV_TRY(fv_dict_put(entries, FV_MINDSEYE_MODEL_ENTRY, text));
    FV_TRY(write_text(text, entries, layer));
    return fv_archive_write(writer, entries);
}
