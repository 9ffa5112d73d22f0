#include "core/random.h"

#include "core/floats.h"
#include "core/tape.h"

fv_status fv_reseed(fv_context *ctx, int64_t seed) {
    if (ctx->random_state) FV_TRY(fv_write(ctx, ctx->random_state, FV_I64, (int64_t[]){seed, 0}));
    ctx->modes->seed = seed;
    ctx->host_draws = 0;
    return FV_OK;
}

fv_status fv_draw_on_host(fv_context *ctx, fv_tensor *out, const fv_random_args *args) {
    int64_t numbers[] = {ctx->modes->seed, fv_next_host_draw(ctx)};
    FV_SCOPED fv_tensor *state = fv_tensor_new(FV_I64, FV_SHAPE(2), numbers);
    FV_NEED(state);
    return fv_run(ctx->host, FV_OP_RANDOM, args, &state, 1, &out, 1);
}

fv_status fv_ensure_random_state(fv_context *ctx) {
    if (ctx->random_state) return FV_OK;
    FV_OFF_TAPE(ctx);
    FV_SCOPED fv_tensor *state = fv_tensor_empty(ctx, FV_I64, FV_SHAPE(2));
    FV_TRY(fv_write(ctx, state, FV_I64, (int64_t[]){ctx->modes->seed, 0}));
    ctx->random_state = fv_steal(&state);
    return FV_OK;
}

static fv_tensor *next_own_draw(fv_context *ctx) {
    if (fv_ensure_random_state(ctx) != FV_OK) return NULL;
    FV_SCOPED fv_tensor *state = fv_copied(ctx, ctx->random_state, FV_I64, fv_row_major());
    FV_SCOPED fv_tensor *draw = state ? fv_tensor_narrow(ctx->random_state, 0, 1, 1) : NULL;
    if (!draw || FV_MAP(ctx, draw, "draw + 1", {"draw", .tensor = draw}) != FV_OK) return NULL;
    return fv_steal(&state);
}

/* The CPU behind a device draws from the same sequence as the device. */
fv_tensor *fv_next_draw(fv_context *ctx) {
    FV_SCOPED fv_tensor *draw = next_own_draw(ctx->parent ? ctx->parent : ctx);
    return fv_converted(ctx, draw, FV_I64);
}

static fv_tensor *random_tensor(fv_context *ctx, fv_dtype dtype, fv_shape shape,
                                fv_random_args args) {
    if (!fv_dtype_is_float(dtype))
        return FV_FAIL_NULL(FV_ERROR_ARGUMENT, "random tensors must have a floating type");
    if (!isfinite(args.shift) || !isfinite(args.scale) || args.scale < 0)
        return FV_FAIL_NULL(FV_ERROR_ARGUMENT,
                            "random numbers need a finite range that is not negative");
    FV_SCOPED fv_tensor *out = fv_tensor_empty(ctx, dtype, shape);
    FV_SCOPED fv_tensor *draw = out ? fv_next_draw(ctx) : NULL;
    if (!draw || fv_run(ctx, FV_OP_RANDOM, &args, &draw, 1, &out, 1) != FV_OK) return NULL;
    return fv_steal(&out);
}

fv_tensor *fv_random_uniform(fv_context *ctx, fv_dtype dtype, fv_shape shape, double low,
                             double high) {
    FV_OWN_FLOATS();
    if (!FV_IS(ctx, CONTEXT)) return NULL;
    return random_tensor(ctx, dtype, shape, (fv_random_args){false, low, high - low});
}

fv_tensor *fv_random_normal(fv_context *ctx, fv_dtype dtype, fv_shape shape, double mean,
                            double deviation) {
    FV_OWN_FLOATS();
    if (!FV_IS(ctx, CONTEXT)) return NULL;
    return random_tensor(ctx, dtype, shape, (fv_random_args){true, mean, deviation});
}
