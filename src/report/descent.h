/* Bringing a loss down by L-BFGS, and noting how it falls. */
#ifndef FV_REPORT_DESCENT_H
#define FV_REPORT_DESCENT_H

#include <fovea/layer.h>

typedef struct fv_effort {
    int64_t steps;  /* evaluations of the loss */
    double seconds; /* after which no further one starts */
} fv_effort;

typedef struct fv_problem {
    fv_layer *unknowns; /* its trainable weights are what moves */
    fv_result *(*loss)(void *user);
    void *user;
} fv_problem;

typedef struct fv_curve {
    double *losses; /* at the start, and the lowest after each step; the caller frees it */
    int64_t steps;
    bool ran_out_of_time;
} fv_curve;

/* It stops early at a loss that has all but vanished, will not fall, or starts out not finite. */
fv_status fv_descend(fv_context *ctx, fv_problem problem, fv_effort effort, fv_curve *curve);

#endif
