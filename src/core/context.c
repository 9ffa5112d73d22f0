#include "core/context.h"

#include "core/floats.h"
#include "core/options.h"
#include "core/os.h"
#include "core/profiler.h"
#include "core/random.h"
#include "core/recording.h"

#include <string.h>

static const fv_modes default_modes = {.gradients = FV_GRADIENTS_AUTO,
                                       .in_place = true,
                                       .capture = true,
                                       .fuse = true,
                                       .winograd = true};

static const fv_option mode_options[] = {
    FV_OPTION(fv_modes, seed, INT, NULL, NULL, NULL),
    FV_OPTION(fv_modes, training, BOOL, NULL, NULL, NULL),
    FV_OPTION(fv_modes, gradients, CHOICE, NULL, "false|true|auto", NULL),
    FV_OPTION(fv_modes, in_place, BOOL, NULL, NULL, NULL),
    FV_OPTION(fv_modes, capture, BOOL, NULL, NULL, NULL),
    FV_OPTION(fv_modes, strict, BOOL, NULL, NULL, NULL),
    FV_OPTION(fv_modes, fuse, BOOL, NULL, NULL, NULL),
    FV_OPTION(fv_modes, winograd, BOOL, NULL, NULL, NULL),
    FV_OPTION(fv_modes, deterministic, BOOL, NULL, NULL, NULL),
    FV_OPTION(fv_modes, find_nan, BOOL, NULL, NULL, NULL),
    {0}};

static const fv_option threads_option = {"threads", FV_OPTION_INT, 0, NULL, "[1, 1024]", NULL};

static void destroy(void *self) {
    fv_context *ctx = self;
    fv_profiler_free(ctx->profiler);
    fv_unref(ctx->random_state);
    if (ctx->queue) ctx->device->class->close_queue(ctx->queue);
    if (!ctx->host || ctx->host == ctx) return;
    /* A result made inside a layer's callback may keep the host context for longer. */
    ctx->host->own_modes = ctx->own_modes;
    ctx->host->modes = &ctx->host->own_modes;
    ctx->host->parent = NULL;
    fv_unref(ctx->host);
}

static fv_context *open_context(fv_device *device, int threads, const fv_modes *modes) {
    FV_SCOPED fv_context *ctx = fv_object_new(FV_TYPE_CONTEXT, sizeof *ctx, destroy);
    if (!ctx) return NULL;
    ctx->device = device;
    ctx->own_modes = *modes;
    ctx->modes = &ctx->own_modes;
    ctx->queue = device->class->open_queue(device, threads);
    if (!ctx->queue) return NULL;
    ctx->host = device == fv_host_device() ? ctx : open_context(fv_host_device(), threads, modes);
    if (!ctx->host) return NULL;
    if (ctx->host != ctx) {
        ctx->host->parent = ctx;
        ctx->host->modes = ctx->modes;
    }
    return fv_steal(&ctx);
}

/* OMP_NUM_THREADS belongs to another library, so what that would not be read as is passed over. */
static fv_status read_environment(fv_modes *modes, int64_t *threads) {
    FV_OWN_FLOATS();
    const char *strict = fv_os_variable("FOVEA_STRICT"), *own = fv_os_variable("FOVEA_THREADS");
    const char *shared = fv_os_variable("OMP_NUM_THREADS"), *end;
    if (strict &&
        fv_option_set_text(fv_option_find(mode_options, "strict"), strict, modes) != FV_OK)
        return fv_fail_within("FOVEA_STRICT");
    if (own && fv_option_set_text(&threads_option, own, threads) != FV_OK)
        return fv_fail_within("FOVEA_THREADS");
    double count = shared && !own ? fv_read_number(shared, &end) : 0;
    if (count >= 1) *threads = (int64_t)FV_MIN(count, 1024);
    return FV_OK;
}

fv_context *fv_context_on(fv_device *device) {
    fv_modes modes = default_modes;
    int64_t threads = 0;
    if (read_environment(&modes, &threads) != FV_OK) return NULL;
    return open_context(device, (int)threads, &modes);
}

fv_context *fv_context_for_copy(fv_device *device) {
    return open_context(device, 1, &default_modes);
}

fv_context *fv_context_for(fv_context *ctx, fv_device *device) {
    if (ctx && ctx->parent && ctx->device != device) ctx = ctx->parent;
    if (ctx && ctx->device == device) return fv_ref(ctx);
    if (ctx && ctx->host->device == device) return fv_ref(ctx->host);
    return fv_context_on(device);
}

static fv_device *chosen_device(const cJSON *option, int turn) {
    if (option) {
        const char *name = fv_json_word(option);
        return fv_open_device_in_turn(name ? name : fv_json_describe(option).text, turn);
    }
    const char *name = fv_os_variable("FOVEA_DEVICE");
    fv_device *device = fv_open_device_in_turn(name ? name : "auto", turn);
    if (!device && name) fv_fail_within("FOVEA_DEVICE");
    return device;
}

fv_context *fv_context_in_seat(fv_seat seat, const char *options) {
    fv_modes modes = default_modes;
    int64_t threads = seat.threads;
    FV_SCOPED_JSON cJSON *given = fv_json_from_options(options);
    if (!given || read_environment(&modes, &threads) != FV_OK) return NULL;
    const cJSON *given_threads = fv_json_get(given, "threads");
    if (fv_options_change(mode_options, given, "device|threads", &modes) != FV_OK ||
        (given_threads && fv_option_set(&threads_option, given_threads, &threads) != FV_OK)) {
        fv_fail_within("context");
        return NULL;
    }
    fv_device *device = chosen_device(fv_json_get(given, "device"), seat.number);
    return device ? open_context(device, (int)threads, &modes) : NULL;
}

fv_context *fv_context_new(const char *options) {
    return fv_context_in_seat((fv_seat){0}, options);
}

fv_status fv_context_set(fv_context *ctx, const char *options) {
    FV_NEED(FV_IS(ctx, CONTEXT));
    FV_SCOPED_JSON cJSON *given = fv_json_from_options(options);
    FV_NEED(given);
    if (fv_json_get(given, "device") || fv_json_get(given, "threads"))
        return fv_fail(FV_ERROR_OPTION, "a context keeps its device and threads: make a new one");
    fv_modes modes = *ctx->modes;
    if (fv_options_change(mode_options, given, "", &modes) != FV_OK)
        return fv_fail_within("context");
    if (fv_json_get(given, "seed")) FV_TRY(fv_reseed(ctx, modes.seed));
    *ctx->modes = modes;
    return FV_OK;
}

bool fv_context_training(const fv_context *ctx) {
    return ctx && FV_IS(ctx, CONTEXT) && ctx->modes->training;
}

const char *fv_context_device(const fv_context *ctx) {
    return FV_IS(ctx, CONTEXT) ? ctx->device->name : NULL;
}

const char *fv_context_device_description(const fv_context *ctx) {
    return FV_IS(ctx, CONTEXT) ? ctx->device->description : NULL;
}

void *fv_context_stream(const fv_context *ctx) {
    return FV_IS(ctx, CONTEXT) ? ctx->queue->stream : NULL;
}

fv_status fv_synchronize(fv_context *ctx) {
    FV_NEED(FV_IS(ctx, CONTEXT));
    const fv_device_class *class = ctx->device->class;
    return class->synchronize ? class->synchronize(ctx->queue) : FV_OK;
}

int64_t fv_context_count(const fv_context *ctx, fv_counter counter) {
    if (!FV_IS(ctx, CONTEXT)) return -1;
    if (counter == FV_COUNT_LIVE_BYTES) return atomic_load(&ctx->device->live_bytes);
    if (counter == FV_COUNT_PEAK_BYTES) return atomic_load(&ctx->device->peak_bytes);
    if (counter == FV_COUNT_HELD_BYTES) return atomic_load(&ctx->device->held_bytes);
    if ((unsigned)counter < FV_LENGTH(ctx->counts)) return ctx->counts[counter];
    fv_fail(FV_ERROR_ARGUMENT, "unknown counter %d", (int)counter);
    return -1;
}

fv_pool *fv_context_pool(const fv_context *ctx) {
    return ctx->recording ? ctx->recording->pools[ctx->recording->lane] : ctx->queue->pool;
}

uint64_t fv_work_fingerprint(const fv_context *ctx) {
    const fv_modes *m = ctx->modes;
    bool chosen[] = {m->in_place, m->capture, m->fuse, m->winograd, m->deterministic};
    return fv_hash(FV_HASH_START, chosen, sizeof chosen);
}

fv_status fv_context_fall_back(fv_context *ctx, const char *work) {
    if (ctx->modes->strict)
        return fv_fail(FV_ERROR_UNSUPPORTED,
                       "%s cannot run on %s, and a strict context does not fall back to the CPU",
                       work, ctx->device->name);
    ctx->counts[FV_COUNT_FALLBACKS]++;
    return FV_OK;
}
