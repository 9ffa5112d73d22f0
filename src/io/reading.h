/* One way to read a file's names as a model's. */
#ifndef FV_IO_READING_H
#define FV_IO_READING_H

#include "io/import.h"
#include "io/stored.h"

#include <fovea/layer.h>

/* The caller sets the first four, and the rest to zeros. */
typedef struct fv_reading {
    const fv_layer *layer;
    const fv_catalog *catalog;
    const fv_import *import;
    size_t wrapper_length; /* of the start of each name, which is passed over */

    const fv_parameter **named; /* for each tensor, the weight that has its name, or NULL */
    fv_table stand_ins;         /* the first such tensor for each of those weights */
} fv_reading;

/* The length of what PyTorch's wrappers, such as DataParallel, put before all the file's names. */
size_t fv_wrapper_length(const fv_catalog *catalog);

fv_status fv_reading_prepare(fv_reading *reading);

void fv_reading_free(fv_reading *reading);
#define FV_SCOPED_READING __attribute__((cleanup(fv_reading_free)))

/* Finds the tensor of a name that lacks the wrapper and the prefix; NULL if there is none. */
fv_status fv_reading_find(const fv_reading *reading, const char *name, const fv_stored **found);

/* A tensor stored under any name of a weight, which has several if it is shared; or NULL. */
const fv_stored *fv_reading_stand_in(const fv_reading *reading, const fv_parameter *parameter);

/* Whether the file may hold this tensor although no weight comes from it. */
bool fv_reading_skips(const fv_reading *reading, const fv_stored *stored);

#endif
