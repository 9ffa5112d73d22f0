/* Finding the IDX files of one data set by their names, which are those of MNIST with any
 * prefix. */
#ifndef FV_IO_IDX_SET_H
#define FV_IO_IDX_SET_H

#include "refcount/buffer.h"

typedef enum fv_split { FV_SPLIT_TRAIN, FV_SPLIT_TEST } fv_split;
typedef enum fv_idx_part { FV_IDX_IMAGES, FV_IDX_LABELS } fv_idx_part;

/* Whether the path is a folder, or a file named like one of a set's. */
bool fv_is_idx_set(const char *path);

/* Returns the path of one file of that set. FV_ERROR_IO means that it has none. */
fv_buffer *fv_idx_set_find(const char *path, fv_split split, fv_idx_part part);

#endif
