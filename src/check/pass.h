/* Running a copy of the layer at a point. Every pass starts from the point's own weights and state
 * and from the trial's seed, so that none depends on another. */
#ifndef FV_CHECK_PASS_H
#define FV_CHECK_PASS_H

#include "check/trial.h"

/* Members left zero mean the trial's own context, f64 copy and point, and an ordinary pass. */
typedef struct fv_pass {
    fv_context *ctx;
    fv_layer *layer;
    const fv_dict *point;
    unsigned unwatched; /* bit i: input i wants no gradient */
    bool forward_only;  /* nothing is recorded */
    bool in_place;      /* the layer is handed the only reference to each input and gradient */
    bool keeps_weights; /* the layer has them already; its state is still reset */

    /* Stands in for fv_eval. */
    fv_result *(*eval)(void *user, fv_context *ctx, fv_layer *layer, fv_result *const *inputs,
                       int count);
    void *user;
} fv_pass;

/* Returns a new outcome. Fails with FV_ERROR_CHECK if the layer changed an input, a weight or the
 * output's gradient, or its state while frozen or outside training. */
fv_dict *fv_run_pass(const fv_trial *trial, fv_pass pass);

/* Runs a pass and compares its outcome with the trial's reference. */
fv_status fv_expect_reference(const fv_trial *trial, fv_pass pass, fv_comparison how);

/* A pass in steps, for the checks that arrange them differently. Start with only `pass` set. */
typedef struct fv_steps {
    fv_pass pass;
    fv_dict *weights;
    fv_result *inputs[FV_MAX_CHECK_INPUTS];
    fv_tensor *gradient; /* of the latest backward pass */
    fv_deltas *deltas;
} fv_steps;

#define FV_SCOPED_STEPS __attribute__((cleanup(fv_steps_free)))
void fv_steps_free(fv_steps *steps);

/* Makes the inputs, and empty deltas. */
fv_status fv_steps_begin(const fv_trial *trial, fv_steps *steps);

/* Returns a new result. Earlier ones stay valid. */
fv_result *fv_steps_forward(const fv_trial *trial, fv_steps *steps);

/* Does nothing if the result is not alive. */
fv_status fv_steps_backward(fv_steps *steps, fv_result *output, bool keeps_history);

/* Returns a new snapshot of the gradient of an input or a weight; zeros if none reached it. */
fv_tensor *fv_steps_gradient(const fv_trial *trial, const fv_steps *steps, int64_t slot);

/* Returns a new outcome. */
fv_dict *fv_steps_outcome(const fv_trial *trial, const fv_steps *steps, const fv_result *output);

/* For a pass's `eval`: goes through a network, with `eval_entry` standing in for each entry. */
typedef fv_result *(*fv_entry_eval)(void *user, fv_context *ctx, const fv_graph *network,
                                    int position, fv_result *const *inputs);
fv_result *fv_eval_entries(fv_entry_eval eval_entry, void *user, fv_context *ctx,
                           const fv_graph *network, fv_result *const *inputs);

/* Gives a parameter a new tensor on the context's device with these values. */
fv_status fv_assign(fv_context *ctx, fv_parameter *parameter, const fv_tensor *values);

/* Gives the trial's f64 copy the weights of its point. */
fv_status fv_reset_weights(const fv_trial *trial);

#endif
