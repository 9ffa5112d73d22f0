/* The context's option `find_nan`: looking at all that goes into a layer and comes out of it. A
 * forward pass may hold minus infinity, as masks and logarithms of zero do. */
#ifndef FV_CORE_NAN_WATCH_H
#define FV_CORE_NAN_WATCH_H

#include "core/result.h"

static inline bool fv_watches_for_nan(const fv_context *ctx) {
    return ctx->modes->find_nan && !fv_defers_work(ctx);
}

/* Each fails with FV_ERROR_NOT_FINITE, and does nothing unless the node's context watches. */
fv_status fv_watch_inputs(const fv_node *node, const fv_declaration *declared);
fv_status fv_watch_output(const fv_node *node, fv_tensor *output);
fv_status fv_watch_gradients(const fv_node *node);

#endif
