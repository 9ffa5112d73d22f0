/* A sample of the Jacobian of the output by one input or weight, found both ways in f64. */
#ifndef FV_REPORT_JACOBIAN_H
#define FV_REPORT_JACOBIAN_H

#include "check/differences.h"

enum { FV_JACOBIAN_SIDE = 24 };

/* Elements of a tensor, in rising order. */
typedef struct fv_selection {
    int count;
    int64_t elements[FV_JACOBIAN_SIDE];
} fv_selection;

typedef struct fv_jacobian {
    fv_selection rows, columns; /* of the output, and of the input or weight */
    fv_probe cells[FV_JACOBIAN_SIDE][FV_JACOBIAN_SIDE];
} fv_jacobian;

/* Returns new memory, with at most `side` rows and columns. Unless `suspect` is -1, that element is
 * among the columns, and an output where its gradient goes wrong is among the rows. */
fv_jacobian *fv_sample_jacobian(fv_trial *trial, int64_t slot, int side, int64_t suspect);

#endif
