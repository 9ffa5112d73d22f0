/* MindsEye's networks list their nodes in any order. Those that the head needs become entries. */
#include "layers/network.h"
#include "io/mindseye/origin.h"
#include "io/mindseye/read.h"
#include "layers/build.h"
#include "layers/registry.h"
#include "layers/weights.h"

#include <string.h>

enum { UNSEEN = -1, OPEN = -2 };

typedef struct node {
    const cJSON *layer, *links; /* no layer for an input */
    const cJSON *next_link;     /* to follow while it is open */
    struct node *reader;        /* that opened it */
    const char *label;
    int value;
} node;

typedef struct graph {
    fv_mindseye_file *file;
    node *nodes;
    fv_table ids;   /* to nodes */
    fv_table names; /* of the values: the inputs, and then the entries */
    fv_table uses;  /* from a layer's JSON and its number of inputs to its first node */
    int input_count, entry_count;
    fv_layer **layers;
    fv_buffer **sources; /* the `from` of each */
} graph;

static void free_graph(graph *g) {
    fv_unref_all(g->layers, g->entry_count);
    fv_unref_all(g->sources, g->entry_count);
    fv_free((void *)g->layers);
    fv_free((void *)g->sources);
    fv_free(g->nodes);
    fv_table_free(&g->ids);
    fv_table_free(&g->names);
    fv_table_free(&g->uses);
}

static void *look_up(const fv_table *table, const char *key) {
    return key ? fv_table_get(table, key, strlen(key) + 1) : NULL;
}

static node *find_node(const graph *g, const cJSON *id) {
    node *found = look_up(&g->ids, fv_json_word(id));
    return found ? found
                 : FV_FAIL_NULL(FV_ERROR_FORMAT, "there is no node %s", fv_json_describe(id).text);
}

/* Gives the node the next value. Fovea's names have no dots, and differ. */
static fv_status name_value(graph *g, node *n, const char *usual) {
    FV_SCOPED fv_buffer *name = fv_buffer_new();
    FV_NEED(name);
    for (const char *at = n->label && *n->label ? n->label : usual; *at; at++)
        fv_buffer_append(name, *at == '.' ? "_" : at, 1);
    while (fv_buffer_status(name) == FV_OK && fv_table_find_name(&g->names, name->data) >= 0)
        fv_buffer_print(name, "#%lld", (long long)g->names.count);
    FV_TRY(fv_buffer_status(name));
    FV_TRY(fv_check_path_length(name->size)); /* before each link copies it */
    n->value = (int)g->names.count;
    return fv_table_add_name(&g->names, name->data, NULL);
}

static fv_status add_node(graph *g, const char *id, const cJSON *layer) {
    if (!id || look_up(&g->ids, id))
        return fv_fail(FV_ERROR_FORMAT, "each input and node needs an id of its own");
    node *n = &g->nodes[g->ids.count];
    *n = (node){layer, .value = UNSEEN};
    return fv_table_add_name(&g->ids, id, n);
}

static fv_status list_nodes(graph *g, const cJSON *json) {
    FV_SCOPED_TABLE fv_table layers = {0};
    const cJSON *item;
    cJSON_ArrayForEach (item, fv_json_get(json, "layers"))
        FV_TRY(fv_table_add_name(&layers, item->string, (void *)item));
    cJSON_ArrayForEach (item, fv_json_get(json, "inputs"))
        FV_TRY(add_node(g, fv_json_word(item), NULL));
    cJSON_ArrayForEach (item, fv_json_get(json, "nodes")) {
        const cJSON *layer = look_up(&layers, fv_json_word(item));
        if (!layer)
            return fv_fail(FV_ERROR_FORMAT, "there is no layer %s", fv_json_describe(item).text);
        FV_TRY(add_node(g, item->string, layer));
    }
    cJSON_ArrayForEach (item, fv_json_get(json, "links")) {
        if (!cJSON_IsArray(item))
            return fv_fail(FV_ERROR_FORMAT, "a node's links must be a list, got %s",
                           fv_json_describe(item).text);
        node *n = look_up(&g->ids, item->string);
        if (n) n->links = item;
    }
    cJSON_ArrayForEach (item, fv_json_get(json, "labels")) {
        node *n = look_up(&g->ids, fv_json_word(item));
        if (n && !n->label) n->label = item->string;
    }
    return FV_OK;
}

/* NULL unless it has one link, to a layer of these classes. */
static const node *only_source(const graph *g, const node *n, const char *classes) {
    if (!n || cJSON_GetArraySize(n->links) != 1) return NULL;
    const node *source = look_up(&g->ids, fv_json_word(n->links->child));
    return source && fv_mindseye_is(source->layer, classes) ? source : NULL;
}

static double number_of(const node *n, const char *key) {
    return cJSON_GetNumberValue(fv_json_get(n->layer, key));
}

/* MindsEye's builders pad before each convolution and crop after it, which cancels at stride 1. */
static void drop_idle_padding(const graph *g, node *crop) {
    static const char padding[] = "cudnn.ImgZeroPaddingLayer";
    const node *convolution = only_source(g, crop, "cudnn.conv.SimpleConvolutionLayer"),
               *pad = only_source(g, convolution, padding);
    if (!pad || !fv_mindseye_is(crop->layer, padding)) return;
    for (int i = 0; i < 2; i++) {
        const char *size = i ? "sizeX" : "sizeY";
        bool cancels = number_of(pad, size) >= 0 && number_of(pad, size) == -number_of(crop, size);
        if (!cancels || number_of(convolution, i ? "strideX" : "strideY") != 1) return;
    }
    crop->layer = convolution->layer;
    crop->links = pad->links;
}

/* A constant has no links, and ignores what it is given. */
static fv_status list_sources(const graph *g, const node *n, fv_buffer *sources) {
    const cJSON *link = n->links ? n->links->child : NULL;
    do {
        const node *source = link ? find_node(g, link) : NULL;
        const char *name = fv_table_key(&g->names, source ? source->value : 0);
        fv_buffer_append(sources, name, strlen(name) + 1);
    } while (link && (link = link->next));
    return fv_buffer_status(sources);
}

static fv_status add_entry(graph *g, node *n) {
    int entry = g->entry_count++, inputs = FV_MAX(cJSON_GetArraySize(n->links), 1);
    FV_NEED(g->sources[entry] = fv_buffer_new());
    FV_TRY(list_sources(g, n, g->sources[entry]));
    FV_TRY(name_value(g, n, fv_mindseye_name(n->layer)));
    bool is_read_once = fv_mindseye_holds_layers(n->layer); /* or nesting would double the work */
    const uintptr_t use[] = {(uintptr_t)n->layer, is_read_once ? 0 : (uintptr_t)inputs};
    const node *first = fv_table_get(&g->uses, use, sizeof use);
    FV_NEED(g->layers[entry] = first ? fv_ref(g->layers[first->value - g->input_count])
                                     : fv_mindseye_read_layer(g->file, n->layer, inputs));
    return first ? FV_OK : fv_table_add(&g->uses, use, sizeof use, n);
}

static void open_node(const graph *g, node *n, node *reader) {
    drop_idle_padding(g, n);
    n->value = OPEN;
    n->reader = reader;
    n->next_link = n->links ? n->links->child : NULL;
}

/* Depth first, with no recursion, since a chain may be long. */
static fv_status add_entries_for(graph *g, node *n) {
    if (n->value != UNSEEN) return FV_OK;
    for (open_node(g, n, NULL); n;) {
        if (!n->next_link) {
            FV_TRY(add_entry(g, n));
            n = n->reader;
            continue;
        }
        node *source = find_node(g, n->next_link);
        FV_NEED(source);
        if (source->value == OPEN)
            return fv_fail(FV_ERROR_FORMAT, "its links form a cycle through node %s",
                           fv_json_describe(n->next_link).text);
        n->next_link = n->next_link->next;
        if (source->value != UNSEEN) continue;
        open_node(g, source, n);
        n = source;
    }
    return FV_OK;
}

/* This comes last, since a nested network may have given a shared layer a place of its own. */
static fv_status place_entries(graph *g) {
    FV_SCOPED_TABLE fv_table names = {0};
    for (int i = 0; i < g->entry_count; i++) {
        const char *name = fv_table_key(&g->names, g->input_count + i);
        const char *first = fv_table_get(&names, (void *)&g->layers[i], sizeof(void *));
        if (first) fv_replace(&g->layers[i], fv_same_as(first, NULL));
        fv_layer *layer = g->layers[i];
        FV_NEED(layer);
        if (!first) FV_TRY(fv_table_add(&names, (void *)&layer, sizeof(void *), (void *)name));
        fv_free(fv_steal(&layer->name));
        FV_NEED(layer->name = fv_copy_text(name));
        fv_replace(&layer->from, fv_ref(g->sources[i]));
    }
    return FV_OK;
}

fv_layer *fv_mindseye_network_of(const cJSON *options, fv_layer *const *layers, int count) {
    FV_SCOPED fv_layer *network = fv_layer_alloc(&fv_network_class);
    if (!network || !(network->settings = fv_settings_new(network->class, NULL)) ||
        fv_network_build(network, options, layers, count) != FV_OK)
        return NULL;
    int precision = FV_PRECISION_COUNT;
    for (int i = 0; i < count; i++)
        if (layers[i]->has_own_precision)
            precision = FV_MIN(precision, layers[i]->common.precision);
    if (precision == FV_PRECISION_COUNT) precision = FV_PRECISION_F64;
    return fv_set_precision(network, precision, false) == FV_OK ? fv_steal(&network) : NULL;
}

static cJSON *options_of(const graph *g, const node *head) {
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    if (!text) return NULL;
    for (int i = 0; i < g->input_count; i++) {
        fv_buffer_print(text, i ? ", " : "{\"inputs\": [");
        fv_json_print_string(text, fv_table_key(&g->names, i));
    }
    fv_buffer_print(text, "], \"output\": ");
    fv_json_print_string(text, fv_table_key(&g->names, head->value));
    fv_buffer_print(text, "}");
    return fv_buffer_status(text) == FV_OK ? fv_json_parse(text->data, text->size) : NULL;
}

static fv_status check_members(const cJSON *json) {
    static const char *const keys[] = {"inputs", "nodes", "layers", "links", "labels"};
    for (int i = 0; i < FV_LENGTH(keys); i++) {
        const cJSON *member = fv_json_get(json, keys[i]);
        if (i == 0 ? !cJSON_IsArray(member) : !cJSON_IsObject(member))
            return fv_fail(FV_ERROR_FORMAT, "%s must be %s, got %s", keys[i],
                           i ? "an object" : "a list", fv_json_describe(member).text);
    }
    return FV_OK;
}

static fv_status read_graph(graph *g, const cJSON *json, fv_layer **network) {
    FV_TRY(check_members(json));
    int inputs = cJSON_GetArraySize(fv_json_get(json, "inputs"));
    size_t entries = (size_t)cJSON_GetArraySize(fv_json_get(json, "nodes"));
    FV_NEED(g->nodes = fv_alloc_zeros((size_t)inputs + entries, sizeof *g->nodes));
    FV_NEED(g->layers = fv_alloc_zeros(entries, sizeof(fv_layer *)));
    FV_NEED(g->sources = fv_alloc_zeros(entries, sizeof(fv_buffer *)));
    FV_TRY(list_nodes(g, json));
    g->input_count = FV_MAX(inputs, 1); /* Fovea's networks have at least one */
    for (int i = 0; i < g->input_count; i++)
        FV_TRY(name_value(g, inputs ? &g->nodes[i] : &(node){0}, "input"));
    node *head = find_node(g, fv_json_get(json, "head"));
    if (!head) return fv_fail_within("head");
    FV_TRY(add_entries_for(g, head));
    FV_TRY(place_entries(g));
    FV_SCOPED_JSON cJSON *options = options_of(g, head);
    FV_NEED(options && (*network = fv_mindseye_network_of(options, g->layers, g->entry_count)));
    return fv_mindseye_note_origin(*network, json, NULL);
}

fv_layer *fv_mindseye_read_network(fv_mindseye_file *file, const cJSON *json) {
    __attribute__((cleanup(free_graph))) graph g = {.file = file};
    FV_SCOPED fv_layer *network = NULL;
    return read_graph(&g, json, &network) == FV_OK ? fv_steal(&network) : NULL;
}
