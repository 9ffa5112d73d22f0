/* Starting and stopping a profile, and adding its spans up into rows. */
#include "profile/profile.h"

#include "core/floats.h"

typedef struct settings {
    bool limits;
} settings;

static const fv_option options_table[] = {FV_OPTION(settings, limits, BOOL, "true", NULL, NULL),
                                          {0}};

/* Of the arithmetic: a sum of losses in f64 is no reason to measure that precision. */
static const double negligible_share = 1e-4;

#define SCOPED_PROFILER __attribute__((cleanup(free_profiler)))
static void free_profiler(fv_profiler **profiler) {
    fv_profiler_free(*profiler);
}

fv_status fv_profile_start(fv_context *ctx, const char *options) {
    FV_NEED(FV_IS(ctx, CONTEXT));
    if (ctx->profiler) return fv_fail(FV_ERROR_STATE, "the context is being profiled already");
    if (ctx->recording)
        return fv_fail(FV_ERROR_STATE, "a profile cannot start inside a layer's callback");
    settings given;
    if (fv_options_parse(options_table, options, &given) != FV_OK) return fv_fail_within("profile");
    SCOPED_PROFILER fv_profiler *profiler = fv_profiler_new(ctx->queue);
    FV_NEED(profiler);
    profiler->wants_limits = given.limits;
    FV_TRY(fv_clock_read(&profiler->clock));
    ctx->profiler = fv_steal(&profiler);
    return FV_OK;
}

static void destroy(void *self) {
    fv_profile *profile = self;
    fv_table_free(&profile->keys);
    fv_free(profile->rows);
    fv_free(profile->spans);
    fv_free(profile->readings);
}

static fv_status take_spans(fv_profile *profile, fv_profiler *profiler) {
    if (profiler->failure.code != FV_OK) {
        fv_error_restore(&profiler->failure);
        return fv_fail_within("the profile is incomplete");
    }
    fv_clock *clock = &profiler->clock;
    FV_TRY(fv_clock_read(clock));
    FV_TRY(fv_clock_settle(clock));
    profile->seconds = clock->readings[clock->count - 1];
    profile->readings = fv_steal(&clock->readings);
    profile->spans = fv_steal(&profiler->spans);
    profile->span_count = profiler->span_count;
    profile->keys = profiler->rows;
    profiler->rows = (fv_table){0};
    return FV_OK;
}

static fv_status find_limits(fv_profile *profile, fv_context *ctx) {
    double flops[FV_PRECISION_COUNT] = {0}, total = 0;
    for (const fv_span *span = profile->spans; span < profile->spans + profile->span_count;
         span++) {
        flops[span->cost.precision] += span->cost.flops;
        total += span->cost.flops;
    }
    bool matters[FV_PRECISION_COUNT];
    for (int i = 0; i < FV_PRECISION_COUNT; i++) matters[i] = flops[i] > negligible_share * total;
    return fv_measure_limits(ctx, matters, &profile->limits);
}

static double seconds_at(double amount, double rate) {
    return rate > 0 ? amount / rate : 0;
}

static fv_status add_up(fv_profile *profile) {
    const fv_limits *limits = &profile->limits;
    FV_NEED(profile->rows = fv_alloc_zeros((size_t)profile->keys.count + 1, sizeof *profile->rows));
    for (int64_t i = 0; i < profile->keys.count; i++)
        profile->rows[i] = fv_profiler_row(&profile->keys, i);
    for (size_t i = 0; i < profile->span_count; i++) {
        const fv_span *span = &profile->spans[i];
        fv_profile_row *row = &profile->rows[span->row];
        row->flops += span->cost.flops;
        row->bytes += span->cost.bytes;
        row->arithmetic_seconds +=
            seconds_at(span->cost.flops, limits->flops_a_second[span->cost.precision]);
        row->memory_seconds += seconds_at(span->cost.bytes, limits->bytes_a_second);
        if (span->kind != FV_WHOLE_SECTION) continue;
        row->calls++;
        row->seconds += profile->readings[span->end] - profile->readings[span->start];
    }
    return FV_OK;
}

fv_profile *fv_profile_stop(fv_context *ctx) {
    FV_OWN_FLOATS();
    if (!FV_IS(ctx, CONTEXT)) return NULL;
    if (!ctx->profiler)
        return FV_FAIL_NULL(FV_ERROR_STATE,
                            "the context is not being profiled: call fv_profile_start first");
    if (ctx->profiler->is_in_section || ctx->recording)
        return FV_FAIL_NULL(FV_ERROR_STATE, "a profile cannot stop inside a layer's callback");
    SCOPED_PROFILER fv_profiler *profiler = fv_steal(&ctx->profiler);
    FV_SCOPED fv_profile *profile = fv_object_new(FV_TYPE_PROFILE, sizeof *profile, destroy);
    if (!profile || take_spans(profile, profiler) != FV_OK) return NULL;
    profile->device = ctx->device;
    if (profiler->wants_limits && profile->span_count > 0 && find_limits(profile, ctx) != FV_OK)
        return NULL;
    return add_up(profile) == FV_OK ? fv_steal(&profile) : NULL;
}

const fv_profile_row *fv_profile_row_at(const fv_profile *profile, int64_t index) {
    bool is_there = FV_IS(profile, PROFILE) && index >= 0 && index < profile->keys.count;
    return is_there ? &profile->rows[index] : NULL;
}

const char *fv_direction_name(fv_direction direction) {
    static const char *const names[] = {"forward", "backward", ""};
    return names[direction];
}
