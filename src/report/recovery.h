/* Whether training finds the trial's inputs, or its weights, again from its output. */
#ifndef FV_REPORT_RECOVERY_H
#define FV_REPORT_RECOVERY_H

#include "check/trial.h"
#include "report/descent.h"

typedef enum fv_sought { FV_SEEK_INPUTS, FV_SEEK_WEIGHTS } fv_sought;

typedef struct fv_recovery {
    const char *obstacle; /* why it does not apply; else NULL */
    int64_t unknowns;
    fv_curve curve;                       /* of the output's mean squared error */
    double output_size;                   /* the known output's root mean square */
    double first_distance, last_distance; /* from the known values, relative to their size */
} fv_recovery;

#define FV_SCOPED_RECOVERY __attribute__((cleanup(fv_recovery_free)))
void fv_recovery_free(fv_recovery *recovery);

/* Starts from the known values shuffled, and trains the trial's f64 copy in training mode. The
 * recovery starts as zeros. */
fv_status fv_recover(fv_trial *trial, fv_sought sought, fv_effort effort, fv_recovery *recovery);

#endif
