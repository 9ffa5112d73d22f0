/* Shape rules applied through a whole network, before any arithmetic. */
#ifndef FV_LAYERS_SHAPES_H
#define FV_LAYERS_SHAPES_H

#include "layers/tree.h"

/* What the rules say besides the output, on these inputs. */
typedef struct fv_findings {
    bool mixes_batch, is_random;
    int64_t *index_limits; /* NULL, or one for each input: lowered to the limits that layers name */
} fv_findings;

/* `findings` may be NULL. */
fv_status fv_infer(const fv_layer *layer, const fv_spec *inputs, int count, fv_spec *output,
                   fv_findings *findings);

#endif
