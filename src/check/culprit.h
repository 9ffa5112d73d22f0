/* Finding the first layer at fault in a network that has failed a check. */
#ifndef FV_CHECK_CULPRIT_H
#define FV_CHECK_CULPRIT_H

#include "check/checklist.h"

typedef struct fv_culprit {
    bool was_sought;
    const fv_layer *layer;         /* in the original; NULL if every layer passes on its own */
    fv_buffer *path;               /* dotted */
    int positions[FV_MAX_NESTING]; /* of the entries along that path */
    int depth;
    fv_trial trial; /* as its failed check left it */
    fv_record record;
} fv_culprit;

/* Runs the network at the trial's point, and checks each layer on the inputs and weights that it
 * has there; if all pass, then each nested network. It fails only when memory runs out. The culprit
 * starts as zeros, and is freed before the trial. */
fv_status fv_find_culprit(const fv_trial *trial, const fv_record *record, fv_culprit *culprit);

void fv_culprit_free(fv_culprit *culprit);

#endif
