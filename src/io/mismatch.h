/* How the tensors of a file differ from a model's weights. */
#ifndef FV_IO_MISMATCH_H
#define FV_IO_MISMATCH_H

#include "io/recipe.h"

enum { FV_MISSING, FV_UNEXPECTED, FV_MISSHAPEN, FV_MISMATCH_KINDS };

/* All zeros is an empty one. */
typedef struct fv_mismatch {
    fv_buffer *entries[FV_MISMATCH_KINDS]; /* each followed by a NUL */
    int64_t count;
    const cJSON *first; /* the entry of the first tensor at fault, if the file has one */
} fv_mismatch;

/* Fills an empty one. `parameters` are those of fv_named_parameters. */
fv_status fv_mismatch_find(fv_mismatch *mismatch, const fv_reading *reading,
                           const fv_dict *parameters);

/* Fails with as many names of each kind as a message holds, and the number of the rest. */
fv_status fv_mismatch_fail(const fv_mismatch *mismatch);

void fv_mismatch_free(fv_mismatch *mismatch);
#define FV_SCOPED_MISMATCH __attribute__((cleanup(fv_mismatch_free)))

#endif
