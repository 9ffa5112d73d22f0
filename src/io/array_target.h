/* What an array of targets stands for: classes, numbers to normalise, or values to take as they
 * are. */
#ifndef FV_IO_ARRAY_TARGET_H
#define FV_IO_ARRAY_TARGET_H

#include "io/legend.h"
#include "io/npy.h"
#include "io/scales.h"

typedef struct fv_array_target {
    fv_task_kind task;
    bool normalizes;
    bool learns;       /* and so fills the next two, which otherwise a meta has filled */
    fv_table *classes; /* borrowed */
    fv_scales *scales; /* borrowed */
} fv_array_target;

/* Returns a new tensor: i64 labels [N] for classes, and else one with an item for each row. */
fv_tensor *fv_array_target_encode(const fv_array_target *target, const fv_npy *array);

#endif
