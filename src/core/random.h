/* Random numbers are a function of a seed, the number of the draw, and the element's position. */
#ifndef FV_CORE_RANDOM_H
#define FV_CORE_RANDOM_H

#include "core/ops.h"

#include <math.h>

#include "core/philox.h"

/* Draws made on the host, for weights and shuffles, count from here, clear of the device's. */
#define FV_FIRST_HOST_DRAW ((int64_t)1 << 62)

static inline int64_t fv_next_host_draw(fv_context *ctx) {
    return FV_FIRST_HOST_DRAW + ctx->host_draws++;
}

/* Sets the seed and starts its draws again. */
fv_status fv_reseed(fv_context *ctx, int64_t seed);

/* Gives the context its `random_state`, which it otherwise gets at its first draw. */
fv_status fv_ensure_random_state(fv_context *ctx);

/* Returns the i64 {seed, draw} of the next draw on the context's device, and moves on. */
fv_tensor *fv_next_draw(fv_context *ctx);

/* Fills a row-major host tensor from the context's next host draw. */
fv_status fv_draw_on_host(fv_context *ctx, fv_tensor *out, const fv_random_args *args);

#endif
