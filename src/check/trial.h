/* One run of the harness: what its checks share, and the checks themselves. */
#ifndef FV_CHECK_TRIAL_H
#define FV_CHECK_TRIAL_H

#include "check/inputs.h"
#include "check/values.h"

/* What the running check leaves for its line of the report. */
typedef struct fv_notes {
    bool skipped;
    bool is_inconclusive; /* it failed for want of numbers that can be compared */
    char remark[160];
    fv_deviation deviation;
    int64_t wrong_slot, wrong_element; /* whose gradient is wrong; the slot is -1 for none */
} fv_notes;

/* What a layer meets inside a network. */
typedef struct fv_surroundings {
    fv_result *const *inputs;
    const fv_layer *twin; /* its copy there, which has the weights */
} fv_surroundings;

typedef struct fv_trial {
    fv_context *ctx;
    const fv_layer *original;            /* only ever read */
    fv_buffer *model;                    /* its JSON without weights, from which copies are made */
    const fv_surroundings *surroundings; /* NULL for random inputs and the original's weights */
    fv_signature signature;
    int64_t seed, samples, draws;
    bool training;
    fv_dict *point;     /* where the layer is tried: see values.h */
    fv_layer *layer;    /* a copy in f64 */
    fv_dict *weights;   /* its parameters, in the order of the point */
    fv_dict *reference; /* its outcome at the point, on the device and in the present mode */
    fv_notes *notes;

    /* The checks use the caller's context, for its threads and counters, and put these back. */
    bool holds_context;
    fv_modes callers_modes;
    fv_tensor *callers_random_state;
    int64_t callers_host_draws;
} fv_trial;

/* Makes the copy and the point; `ctx`, `original`, `signature` and `seed` are already set. */
fv_status fv_trial_prepare(fv_trial *trial);

void fv_trial_free(fv_trial *trial);

/* Returns a new copy of the layer with no values yet; `options` are those of fv_load. */
fv_layer *fv_trial_copy(const fv_trial *trial, const char *options);
fv_layer *fv_trial_copy_in(const fv_trial *trial, fv_precision precision);

/* Lends the parameter in a slot of the point; NULL if something else is there. */
fv_parameter *fv_trial_parameter(const fv_trial *trial, int64_t slot);

bool fv_trial_has_gradient(const fv_trial *trial, int64_t slot);
bool fv_trial_has_state(const fv_trial *trial);

/* Gives the point the state that the reference pass left: initial state, such as a variance of 1,
 * would hide a gradient that forgets it. */
fv_status fv_trial_advance_state(const fv_trial *trial, fv_dict *point);

/* Returns FV_OK. */
fv_status fv_trial_skip(fv_trial *trial, const char *reason);

/* Uniform in [-1, 1). The layer's own random numbers restart at every pass, so the harness counts
 * draws of its own: take one with `trial->draws++`. */
double fv_trial_noise(const fv_trial *trial, int64_t draw, int64_t index);

/* In ownership.c. */
fv_status fv_check_ownership(fv_trial *trial);
fv_status fv_check_leaks(fv_trial *trial);
fv_status fv_check_in_place(fv_trial *trial);

/* In gradients.c. */
fv_status fv_check_gradients(fv_trial *trial);

/* In consistency.c. */
fv_status fv_check_repeats(fv_trial *trial);
fv_status fv_check_sums(fv_trial *trial);
fv_status fv_check_frozen(fv_trial *trial);
fv_status fv_check_device(fv_trial *trial);

/* In batch.c, files.c and precision.c. */
fv_status fv_check_batch(fv_trial *trial);
fv_status fv_check_files(fv_trial *trial);
fv_status fv_check_precision(fv_trial *trial, fv_precision precision);

#endif
