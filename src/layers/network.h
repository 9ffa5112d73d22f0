/* A network: named entries in order. Its values are numbered, the inputs first and then the
 * entries. Its wiring never changes once built, though an entry may get another layer. */
#ifndef FV_LAYERS_NETWORK_H
#define FV_LAYERS_NETWORK_H

#include "core/layer.h"

/* With `same_as`, each level of nesting can double the steps; and every weight repeats its path. */
enum { FV_MAX_NESTING = 64, FV_MAX_STEPS = 10000000, FV_MAX_PATH = 2048 };

typedef struct fv_source {
    int value;
    bool is_last_use; /* so the entry is handed the network's own reference, and may overwrite it */
} fv_source;

typedef struct fv_entry {
    fv_layer *layer;
    int same_as; /* the earlier entry whose layer it applies again, or -1 */
    fv_source *sources;
    int source_count;
    char *comment; /* of a `same_as` entry */
} fv_entry;

typedef struct fv_graph {
    fv_object object;
    fv_table names; /* of the values */
    int input_count, entry_count, output;
    int most_sources, nesting;
    int64_t steps;       /* the entries that one pass runs, at any depth */
    size_t longest_path; /* of entry names joined by dots */
    fv_entry *entries;
    bool *is_read;         /* for each value: by an entry, or as the output */
    uint64_t replacements; /* its share of fv_replacement_count */
} fv_graph;

static inline const char *fv_entry_name(const fv_graph *network, int entry) {
    return fv_table_key(&network->names, network->input_count + entry);
}

/* The value that an entry reads without `from`. For the position past the last entry, it is the
 * output of a network that names none. */
static inline int fv_value_before(const fv_graph *network, int position) {
    return position ? network->input_count + position - 1 : 0;
}

/* Fills in a network layer from its `inputs`, `output` and `tie`, and borrowed layers. */
fv_status fv_network_build(fv_layer *layer, const cJSON *options, fv_layer *const *layers,
                           int count);

/* Returns a network of the first `entry_count` entries, with the same layers. */
fv_graph *fv_graph_copy(const fv_graph *network, int entry_count, int output);

/* Takes a layer for an entry, and for the entries that repeat it. */
void fv_graph_put(fv_graph *network, int position, fv_layer *layer);

/* Brings `nesting`, `steps` and `longest_path` up to date with the entries. */
void fv_graph_measure(fv_graph *network);

/* Fails if a path of this many bytes is over the limit. */
fv_status fv_check_path_length(size_t length);

#endif
