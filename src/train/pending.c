#include "train/pending.h"

/* Selected and not multiplied, so that an overflow or a NaN with no share does not spread. */
#define KEPT "where(keep == 0, 0, keep * old)"
#define TAKEN "where(take == 0, 0, take * new)"

fv_status fv_pending_start(fv_pending *pending, fv_context *ctx, const fv_optimizer *optimizer) {
    if (!pending->gradients) {
        FV_NEED(pending->gradients = fv_alloc_zeros((size_t)optimizer->count, sizeof(fv_tensor *)));
        pending->count = optimizer->count;
    }
    if (!pending->weight) FV_NEED(pending->weight = fv_tensor_empty(ctx, FV_F64, (fv_shape){0}));
    return fv_fill(ctx, pending->weight, 0);
}

static fv_status make_room(fv_pending *pending, fv_context *ctx, const fv_optimizer *optimizer,
                           const fv_deltas *deltas) {
    for (int i = 0; i < pending->count; i++) {
        const fv_parameter *parameter = optimizer->trained[i].parameter;
        if (!fv_gradient_to_apply(deltas, parameter)) continue;
        const fv_tensor *value = fv_parameter_tensor(parameter);
        FV_TRY(fv_keep_on(ctx, &pending->gradients[i], fv_spec_of(value), fv_layout_of(value), 0,
                          &pending->revision));
    }
    return FV_OK;
}

fv_status fv_blend(fv_context *ctx, fv_tensor *old, fv_tensor *gradient, fv_tensor *keep,
                   fv_tensor *take) {
    FV_SCOPED fv_tensor *here = gradient ? fv_converted(ctx, gradient, gradient->dtype) : NULL;
    FV_NEED(here || !gradient);
    return FV_MAP(ctx, old, here ? KEPT " + " TAKEN : KEPT, {"old", .tensor = old},
                  {"new", .tensor = here}, {"keep", .tensor = keep}, {"take", .tensor = take});
}

static fv_status map_weights(fv_context *ctx, fv_tensor *out, const char *text, fv_tensor *before,
                             fv_tensor *added) {
    return FV_MAP(ctx, out, text, {"before", .tensor = before},
                  {"added", .tensor = added, .number = 1});
}

fv_status fv_pending_add(fv_pending *pending, fv_context *ctx, const fv_optimizer *optimizer,
                         const fv_deltas *deltas, fv_tensor *weight) {
    FV_TRY(make_room(pending, ctx, optimizer, deltas));
    FV_SCOPED fv_tensor *keep = fv_tensor_empty(ctx, FV_F64, (fv_shape){0});
    FV_SCOPED fv_tensor *take = fv_tensor_empty(ctx, FV_F64, (fv_shape){0});
    fv_tensor *total = pending->weight;
    FV_TRY(map_weights(ctx, keep,
                       weight ? "where(before == 0, 0, before / (before + added))" : "before != 0",
                       total, weight));
    FV_TRY(map_weights(ctx, take, weight ? "where(added == 0, 0, added / (before + added))" : "1",
                       total, weight));
    pending->is_torn = !fv_defers_work(ctx);
    for (int i = 0; i < pending->count; i++)
        if (pending->gradients[i])
            FV_TRY(fv_blend(ctx, pending->gradients[i],
                            fv_gradient_to_apply(deltas, optimizer->trained[i].parameter), keep,
                            take));
    FV_TRY(map_weights(ctx, total, "before + added", total, weight));
    pending->is_torn = false;
    return FV_OK;
}

uint64_t fv_pending_version(const fv_pending *pending) {
    uint64_t sum = 0;
    for (int i = 0; i < pending->count; i++)
        if (pending->gradients[i]) sum += atomic_load(&pending->gradients[i]->storage->version);
    return sum;
}

void fv_pending_free(fv_pending *pending) {
    fv_unref_all(pending->gradients, pending->count);
    fv_free(pending->gradients);
    fv_unref(pending->weight);
}
