/* Building a network: names are resolved and last uses found once, here. */
#include "layers/network.h"

#include "layers/registry.h"
#include "layers/weights.h"

const fv_layer_class fv_network_class = {
    .size = sizeof(fv_layer_class),
    .type = "network",
    .summary = "Runs named `layers` in order; docs/formats.md describes `inputs`, `output`, "
               "`from`, `same_as` and `tie`.",
    .flags = FV_LAYER_ON_DEVICE | FV_LAYER_CAPTURABLE,
    .examples =
        (const fv_example[]){
            {"layers=[{type=dense, in_features=5, out_features=5, name=a}, {type=activation, "
             "mode=relu},"
             "{same_as=a}, {type=network, layers=[{type=activation, mode=tanh}, {type=add, "
             "from=[0, input]}]},"
             "{type=dense, in_features=5, out_features=5, name=b}, {type=multiply, from=[b, 1, "
             "input]}],"
             "tie={b.weight=a.weight}",
             "4,5"},
            {"inputs=[image, label], layers=[{type=conv2d, in_channels=2, out_channels=4, "
             "kernel_size=3},"
             "{type=activation, mode=relu}, {type=max_pool2d, kernel_size=2}, {type=flatten},"
             "{type=dense, in_features=16, out_features=3}, {type=cross_entropy, from=[4, label]}]",
             "3,2,6,7 3"},
            {0}},
};

static void destroy(void *self) {
    fv_graph *network = self;
    for (int i = 0; i < network->entry_count; i++) {
        fv_unref(network->entries[i].layer);
        fv_free(network->entries[i].sources);
        fv_free(network->entries[i].comment);
    }
    fv_free(network->entries);
    fv_free(network->is_read);
    fv_table_free(&network->names);
}

fv_status fv_check_path_length(size_t length) {
    if (length <= FV_MAX_PATH) return FV_OK;
    return fv_fail(FV_ERROR_OPTION, "a name or a dotted path has %zu bytes, over the limit of %d",
                   length, FV_MAX_PATH);
}

static fv_status add_name(fv_graph *network, const char *name) {
    if (!*name || strchr(name, '.'))
        return fv_fail(FV_ERROR_OPTION, "the name \"%s\" is empty or has a dot", name);
    if (fv_table_find_name(&network->names, name) >= 0)
        return fv_fail(FV_ERROR_OPTION, "the name \"%s\" is used twice", name);
    return fv_table_add_name(&network->names, name, NULL);
}

static fv_status find_value(const fv_graph *network, const char *name, const char *kind,
                            int *value) {
    *value = (int)fv_table_find_name(&network->names, name);
    return *value >= 0 ? FV_OK : fv_fail_unknown_key(FV_ERROR_OPTION, kind, name, &network->names);
}

static fv_status add_inputs(fv_graph *network, const cJSON *option) {
    FV_SCOPED fv_buffer *names = option ? fv_json_names(option) : NULL;
    FV_NEED(names || !option);
    if (!names) FV_TRY(add_name(network, "input"));
    for (size_t at = 0; names && at < names->size; at += strlen(names->data + at) + 1)
        FV_TRY(add_name(network, names->data + at));
    network->input_count = (int)network->names.count;
    return network->input_count ? FV_OK
                                : fv_fail(FV_ERROR_OPTION, "a network needs at least one input");
}

static fv_status add_sources(fv_graph *network, fv_entry *entry, const fv_buffer *from) {
    int count = from ? 0 : 1;
    for (size_t at = 0; from && at < from->size; at++) count += from->data[at] == '\0';
    entry->sources = fv_alloc_zeros((size_t)count, sizeof *entry->sources);
    FV_NEED(entry->sources);
    entry->source_count = count;
    network->most_sources = FV_MAX(network->most_sources, count);
    if (!from) {
        entry->sources[0].value = fv_value_before(network, (int)(entry - network->entries));
        return FV_OK;
    }
    const char *name = from->data;
    for (int i = 0; i < count; i++, name += strlen(name) + 1)
        if (find_value(network, name, "input or earlier entry", &entry->sources[i].value) != FV_OK)
            return fv_fail_within("from");
    return FV_OK;
}

static fv_status resolve_same_as(const fv_graph *network, fv_entry *entry, const fv_layer *given) {
    int value;
    if (find_value(network, given->same_as, "earlier entry", &value) != FV_OK)
        return fv_fail_within("same_as");
    if (value < network->input_count)
        return fv_fail(FV_ERROR_OPTION, "same_as: \"%s\" is an input, not a layer", given->same_as);
    entry->same_as = value - network->input_count;
    if (given->comment) FV_NEED(entry->comment = fv_copy_text(given->comment));
    return FV_OK;
}

static void measure_entry(fv_graph *network, int position) {
    const fv_graph *inner = network->entries[position].layer->network;
    size_t path = strlen(fv_entry_name(network, position)) + (inner ? 1 + inner->longest_path : 0);
    network->longest_path = FV_MAX(network->longest_path, path);
    network->steps = FV_MIN(network->steps + 1 + (inner ? inner->steps : 0), FV_MAX_STEPS + 1);
    if (inner) network->nesting = FV_MAX(network->nesting, inner->nesting + 1);
}

static fv_status check_limits(const fv_graph *network) {
    if (network->nesting >= FV_MAX_NESTING)
        return fv_fail(FV_ERROR_OPTION, "networks are nested more than %d deep", FV_MAX_NESTING);
    if (network->steps > FV_MAX_STEPS)
        return fv_fail(FV_ERROR_OPTION, "with its repeats, one pass runs more than %d layers",
                       FV_MAX_STEPS);
    return fv_check_path_length(network->longest_path);
}

/* `seen` has the entry that each layer object first appeared as. */
static fv_status add_entry(fv_graph *network, fv_layer *given, fv_table *seen) {
    int position = network->entry_count++;
    fv_entry *entry = &network->entries[position];
    const fv_entry *first = given->same_as ? NULL : fv_table_get(seen, &given, sizeof(void *));
    entry->same_as = first ? (int)(first - network->entries) : -1;
    char number[16];
    snprintf(number, sizeof number, "%d", position);
    const char *name = given->name && !first ? given->name : number;

    if ((given->same_as && resolve_same_as(network, entry, given) != FV_OK) ||
        add_sources(network, entry, first ? NULL : given->from) != FV_OK)
        return fv_fail_within("entry \"%s\"", name);
    entry->layer = fv_ref(entry->same_as < 0 ? given : network->entries[entry->same_as].layer);
    if (entry->same_as < 0) FV_TRY(fv_table_add(seen, &given, sizeof(void *), entry));
    FV_TRY(add_name(network, name));
    measure_entry(network, position);
    return check_limits(network);
}

static fv_status choose_output(fv_graph *network, const cJSON *option) {
    network->output = fv_value_before(network, network->entry_count);
    if (!option) return FV_OK;
    if (!fv_json_word(option))
        return fv_fail(FV_ERROR_OPTION, "output must be a name, got %s",
                       fv_json_describe(option).text);
    return find_value(network, fv_json_word(option), "output", &network->output);
}

static fv_status find_last_uses(fv_graph *network) {
    network->is_read = fv_alloc_zeros((size_t)network->names.count, sizeof(bool));
    FV_NEED(network->is_read);
    network->is_read[network->output] = true;
    for (int i = network->entry_count - 1; i >= 0; i--) {
        for (int j = network->entries[i].source_count - 1; j >= 0; j--) {
            fv_source *source = &network->entries[i].sources[j];
            source->is_last_use = !network->is_read[source->value];
            network->is_read[source->value] = true;
        }
    }
    return FV_OK;
}

static fv_graph *graph_with_room(int entry_count) {
    FV_SCOPED fv_graph *network = fv_object_new(FV_TYPE_NETWORK, sizeof *network, destroy);
    if (network) network->entries = fv_alloc_zeros((size_t)entry_count, sizeof *network->entries);
    return network && network->entries ? fv_steal(&network) : NULL;
}

fv_status fv_network_build(fv_layer *layer, const cJSON *options, fv_layer *const *layers,
                           int count) {
    fv_graph *network = layer->network = graph_with_room(count);
    FV_NEED(network);
    const cJSON *inputs = fv_json_get(options, "inputs"), *output = fv_json_get(options, "output"),
                *entries = fv_json_get(options, "layers");
    FV_TRY_ON(inputs, add_inputs(network, inputs));
    FV_SCOPED_TABLE fv_table seen = {0};
    for (int i = 0; i < count; i++)
        FV_TRY_ON(cJSON_GetArrayItem(entries, i), add_entry(network, layers[i], &seen));
    FV_TRY_ON(output, choose_output(network, output));
    FV_TRY(find_last_uses(network));
    const cJSON *ties = fv_json_get(options, "tie");
    if (ties && fv_tie_weights(layer, ties) != FV_OK) FV_TRY_ON(ties, fv_fail_within("tie"));
    return FV_OK;
}

static fv_status copy_entry(fv_entry *to, const fv_entry *from) {
    *to = (fv_entry){fv_ref(from->layer), from->same_as, .source_count = from->source_count};
    size_t size = (size_t)from->source_count * sizeof *from->sources;
    FV_NEED(to->sources = fv_alloc(size));
    memcpy(to->sources, from->sources, size);
    if (from->comment) FV_NEED(to->comment = fv_copy_text(from->comment));
    return FV_OK;
}

fv_graph *fv_graph_copy(const fv_graph *network, int entry_count, int output) {
    FV_SCOPED fv_graph *copy = graph_with_room(entry_count);
    if (!copy) return NULL;
    copy->input_count = network->input_count;
    copy->most_sources = network->most_sources;
    copy->output = output;
    for (int i = 0; i < network->input_count + entry_count; i++)
        if (add_name(copy, fv_table_key(&network->names, i)) != FV_OK) return NULL;
    for (int i = 0; i < entry_count; i++)
        if (copy_entry(&copy->entries[copy->entry_count++], &network->entries[i]) != FV_OK)
            return NULL;
    fv_graph_measure(copy);
    return find_last_uses(copy) == FV_OK ? fv_steal(&copy) : NULL;
}

void fv_graph_put(fv_graph *network, int position, fv_layer *layer) {
    fv_entry *entries = network->entries;
    fv_replace(&entries[position].layer, layer);
    entries[position].same_as = -1;
    for (int i = position + 1; i < network->entry_count; i++)
        if (entries[i].same_as >= 0)
            fv_replace(&entries[i].layer, fv_ref(entries[entries[i].same_as].layer));
    fv_graph_measure(network);
}

void fv_graph_measure(fv_graph *network) {
    network->nesting = 0;
    network->steps = 0;
    network->longest_path = 0;
    for (int i = 0; i < network->entry_count; i++) measure_entry(network, i);
}
