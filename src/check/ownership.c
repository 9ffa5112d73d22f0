/* Whether the layer leaves alone what is not its own, and lets go of what is. */
#include "check/pass.h"

/* Every pass looks for stray writes. On another device a layer written for the host gets copies,
 * which would hide them, so these run on the CPU too. */
fv_status fv_check_ownership(fv_trial *trial) {
    fv_context *contexts[] = {trial->ctx, trial->ctx->host};
    for (int i = 0; i < (contexts[0] == contexts[1] ? 2 : 4); i++) {
        FV_SCOPED fv_dict *outcome =
            fv_run_pass(trial, (fv_pass){.ctx = contexts[i / 2], .forward_only = i % 2});
        FV_NEED(outcome);
    }
    return FV_OK;
}

/* The context outlives a pass, so a reference kept to it would not show among the live objects. */
static int64_t things_held(const fv_context *ctx) {
    int64_t held = fv_thread_object_balance() + atomic_load(&ctx->object.references);
    return ctx->host == ctx ? held : held + atomic_load(&ctx->host->object.references);
}

static fv_status use_a_copy(const fv_trial *trial, const char *options, bool forward_only) {
    FV_SCOPED fv_layer *layer = fv_trial_copy(trial, options);
    FV_NEED(layer);
    FV_SCOPED fv_dict *outcome =
        fv_run_pass(trial, (fv_pass){.layer = layer, .forward_only = forward_only});
    FV_NEED(outcome);
    return FV_OK;
}

fv_status fv_check_leaks(fv_trial *trial) {
    for (int i = 0; i < 4; i++) {
        bool forward_only = i % 2 == 0;
        const char *options = i < 2 ? "precision=f64" : "precision=f32";
        int64_t before = things_held(trial->ctx);
        FV_TRY(use_a_copy(trial, options, forward_only));
        int64_t left = things_held(trial->ctx) - before;
        if (left != 0)
            return fv_fail(FV_ERROR_CHECK,
                           "%s at %s left %lld object%s alive, but should leave 0: a reference "
                           "was not released",
                           forward_only ? "a forward pass" : "a forward and a backward pass",
                           options, (long long)left, left == 1 ? "" : "s");
    }
    return FV_OK;
}

fv_status fv_check_in_place(fv_trial *trial) {
    fv_comparison how = {.actual = "with buffers reused", .expected = "without"};
    FV_TRY(fv_expect_reference(trial, (fv_pass){.in_place = true}, how));
    /* With no gradient wanted the layer keeps nothing, and so may overwrite more. */
    how.actual = "with buffers reused and no gradient wanted";
    how.output_only = true;
    return fv_expect_reference(trial, (fv_pass){.in_place = true, .forward_only = true}, how);
}
