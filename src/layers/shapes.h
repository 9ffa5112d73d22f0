/* Shape rules applied through a whole network, before any arithmetic. */
#ifndef FV_LAYERS_SHAPES_H
#define FV_LAYERS_SHAPES_H

#include "layers/tree.h"

/* One application of a layer that is no network. */
typedef struct fv_shaped_call {
    const fv_layer *layer;
    const fv_path *path;
    const fv_spec *inputs, *output;
} fv_shaped_call;

typedef fv_status (*fv_shape_visitor)(const fv_shaped_call *call, void *state);

/* What the rules say besides the output, on these inputs. */
typedef struct fv_findings {
    bool mixes_batch, is_random;
    int64_t *index_limits; /* NULL, or one for each input: lowered to the limits that layers name */
    fv_shape_visitor visit; /* or NULL */
    void *state;
} fv_findings;

/* `findings` may be NULL. */
fv_status fv_infer(const fv_layer *layer, const fv_spec *inputs, int count, fv_spec *output,
                   fv_findings *findings);

/* Visits those applications in the order that they run. */
fv_status fv_visit_shapes(const fv_layer *layer, const fv_spec *inputs, int count,
                          fv_shape_visitor visit, void *state);

#endif
