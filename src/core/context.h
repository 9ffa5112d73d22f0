/* The inside of a context. */
#ifndef FV_CORE_CONTEXT_H
#define FV_CORE_CONTEXT_H

#include "core/device.h"

enum { FV_GRADIENTS_OFF, FV_GRADIENTS_ON, FV_GRADIENTS_AUTO };

typedef struct fv_modes {
    int64_t seed;
    int gradients;
    bool training, in_place, capture, strict, fuse, winograd, deterministic, find_nan;
} fv_modes;

struct fv_context {
    fv_object object;
    fv_device *device;
    fv_queue *queue;
    fv_context *host;   /* the CPU behind another device; on the CPU, the context itself */
    fv_context *parent; /* for such a CPU context, the one it stands behind, which owns it */
    fv_modes *modes;    /* its own, or its parent's */
    fv_modes own_modes;
    fv_tensor *random_state;        /* on the device, so that a replay draws anew: seed and draw */
    int64_t host_draws;             /* draws for weights and shuffles, which are made on the host */
    struct fv_recording *recording; /* while one is being made */
    fv_tape *tape;                  /* while one is being traced */
    struct fv_profiler *profiler;   /* while it is profiled */
    int64_t counts[FV_COUNT_FALLBACKS + 1];
};

/* A process's place among those that share a machine. Zeros are for one that is alone. */
typedef struct fv_seat {
    int number, threads;
} fv_seat;

/* fv_context_new, with the seat's GPU and threads as defaults. */
fv_context *fv_context_in_seat(fv_seat seat, const char *options);

/* A context with default modes, for a caller that gave none. */
fv_context *fv_context_on(fv_device *device);

/* A context for one copy, which starts no threads: they would cost more than most copies, and the
 * caller may have asked its own context for none. */
fv_context *fv_context_for_copy(fv_device *device);

/* A new reference to a context on `device`: `ctx` or its host if one of them is there. `ctx` may
 * be NULL. */
fv_context *fv_context_for(fv_context *ctx, fv_device *device);

/* Switches training and gradients off, and returns the modes for the caller to put back. */
static inline fv_modes fv_context_enter_inference(fv_context *ctx) {
    fv_modes callers_modes = *ctx->modes;
    ctx->modes->training = false;
    ctx->modes->gradients = FV_GRADIENTS_OFF;
    return callers_modes;
}

static inline bool fv_context_records_gradients(const fv_context *ctx) {
    const fv_modes *modes = ctx->modes;
    return modes->gradients == FV_GRADIENTS_AUTO ? modes->training : modes->gradients;
}

/* Whether work is noted for later, and not run. */
static inline bool fv_defers_work(const fv_context *ctx) {
    return ctx->recording || ctx->tape;
}

static inline int64_t fv_reported_faults(const fv_context *ctx) {
    return atomic_load(&ctx->queue->reported_faults);
}

fv_pool *fv_context_pool(const fv_context *ctx);

/* Of the modes that decide how work is done. */
uint64_t fv_work_fingerprint(const fv_context *ctx);

/* Counts work that the context's device leaves to the CPU, or refuses it. */
fv_status fv_context_fall_back(fv_context *ctx, const char *work);

#endif
