/* A model's graph in Graphviz's DOT language. Nodes are numbered as they run, after the inputs. */
#include "check/inputs.h"

typedef struct drawing {
    fv_buffer *text;
    fv_buffer *edges; /* they come last, since one would pull its source into a cluster */
    fv_shape *shapes; /* of each node's output; NULL if unknown */
    size_t shape_count, shape_capacity;
    int node_count, cluster_count;
} drawing;

/* In a label, an ampersand would start an entity. */
static void print_escaped(fv_buffer *out, const char *text) {
    for (; *text; text++) {
        if (*text == '"' || *text == '\\') fv_buffer_append(out, "\\", 1);
        fv_buffer_append(out, (unsigned char)*text < ' ' ? " " : text, 1);
        if (*text == '&') fv_buffer_print(out, "amp;");
    }
}

/* `type` is NULL for an input. */
static int add_node(drawing *d, const char *name, const char *type) {
    fv_buffer_print(d->text, "  n%d [%slabel=\"", d->node_count, type ? "" : "shape=ellipse, ");
    print_escaped(d->text, name);
    if (type) fv_buffer_print(d->text, "%s", *name ? "\\n" : "");
    if (type) print_escaped(d->text, type);
    fv_buffer_print(d->text, "\"];\n");
    return d->node_count++;
}

static void add_edge(drawing *d, int from, int to) {
    fv_buffer_print(d->edges, "  n%d -> n%d", from, to);
    if (d->shapes) fv_buffer_print(d->edges, " [label=\" %s\"]", FV_SHOW(d->shapes[from]));
    fv_buffer_print(d->edges, ";\n");
}

static fv_status draw(drawing *d, const fv_layer *layer, const char *name, const int *sources,
                      int count, int *output);

static fv_status draw_entries(drawing *d, const fv_graph *network, const int *sources,
                              int *output) {
    FV_SCOPED_MEMORY int *nodes =
        fv_alloc_zeros((size_t)(network->names.count + network->most_sources), sizeof *nodes);
    FV_NEED(nodes);
    int *given = nodes + network->names.count;
    memcpy(nodes, sources, (size_t)network->input_count * sizeof *nodes);
    for (int i = 0; i < network->entry_count; i++) {
        const fv_entry *entry = &network->entries[i];
        for (int j = 0; j < entry->source_count; j++) given[j] = nodes[entry->sources[j].value];
        FV_TRY(draw(d, entry->layer, fv_entry_name(network, i), given, entry->source_count,
                    &nodes[network->input_count + i]));
    }
    *output = nodes[network->output];
    return FV_OK;
}

static fv_status draw(drawing *d, const fv_layer *layer, const char *name, const int *sources,
                      int count, int *output) {
    if (!layer->network || layer->network->input_count != count) {
        *output = add_node(d, name, layer->class->type);
        for (int i = 0; i < count; i++) add_edge(d, sources[i], *output);
        return FV_OK;
    }
    fv_buffer *text = d->text;
    if (!*name) return draw_entries(d, layer->network, sources, output);
    fv_buffer_print(text, "  subgraph cluster_%d {\n  label=\"", d->cluster_count++);
    print_escaped(text, name);
    fv_buffer_print(text, "\";\n");
    FV_TRY(draw_entries(d, layer->network, sources, output));
    fv_buffer_print(text, "  }\n");
    return FV_OK;
}

static fv_status add_shape(drawing *d, fv_shape shape) {
    fv_shape *shapes = fv_grow(d->shapes, &d->shape_capacity, d->shape_count + 1, sizeof *shapes);
    FV_NEED(shapes);
    d->shapes = shapes;
    shapes[d->shape_count++] = shape;
    return FV_OK;
}

static fv_status note_shape(const fv_shaped_call *call, void *state) {
    return add_shape(state, call->output->shape);
}

static fv_status write_graph(drawing *d, const fv_layer *layer, const char *shapes) {
    const fv_graph *network = layer->network;
    int count = network ? network->input_count : FV_MAX(layer->class->min_inputs, 1), output;
    if (shapes) {
        fv_signature given;
        FV_TRY(fv_signature_read(layer, shapes, &given));
        count = given.count;
        for (int i = 0; i < count; i++) FV_TRY(add_shape(d, given.inputs[i].shape));
        FV_TRY(fv_visit_shapes(layer, given.inputs, count, note_shape, d));
    }
    FV_SCOPED_MEMORY int *inputs = fv_alloc_zeros((size_t)count, sizeof *inputs);
    FV_NEED(inputs);
    fv_buffer *text = d->text;
    fv_buffer_print(text, "digraph model {\n  node [shape=box, style=rounded];\n");
    for (int i = 0; i < count; i++)
        inputs[i] = add_node(d, network ? fv_table_key(&network->names, i) : "input", NULL);
    FV_TRY(draw(d, layer, "", inputs, count, &output));
    add_edge(d, output, add_node(d, "output", NULL));
    FV_TRY(fv_buffer_status(d->edges));
    fv_buffer_print(text, "%s}\n", d->edges->data);
    return fv_buffer_status(text);
}

fv_buffer *fv_layer_dot(const fv_layer *layer, const char *shapes) {
    if (!FV_IS(layer, LAYER)) return NULL;
    FV_SCOPED fv_buffer *text = fv_buffer_new();
    FV_SCOPED fv_buffer *edges = fv_buffer_new();
    drawing d = {.text = text, .edges = edges};
    fv_status status = text && edges ? write_graph(&d, layer, shapes) : FV_ERROR_MEMORY;
    fv_free(d.shapes);
    return status == FV_OK ? fv_steal(&text) : NULL;
}
