/* Bringing a loss down by training. This is the report's only use of an optimizer. */
#ifndef FV_REPORT_MINIMIZE_H
#define FV_REPORT_MINIMIZE_H

#include <fovea/layer.h>

#define FV_MINIMIZER "Adam on a cosine schedule"

typedef struct fv_effort {
    int64_t steps;
    double seconds; /* after which no further step starts */
} fv_effort;

typedef struct fv_objective {
    fv_layer *unknowns; /* its trainable weights are what moves */
    double size;        /* of a typical one */
    fv_result *(*loss)(void *user);
    void *user;
} fv_objective;

typedef struct fv_curve {
    double *losses; /* before the first step and after each; the caller frees it */
    int64_t steps;
    bool ran_out_of_time;
} fv_curve;

/* It stops early at a loss that has all but vanished, or is not finite. */
fv_status fv_minimize(fv_objective objective, fv_effort effort, fv_curve *curve);

#endif
