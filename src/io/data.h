/* The inside of a data set. */
#ifndef FV_IO_DATA_H
#define FV_IO_DATA_H

#include "core/tensor.h"
#include "io/legend.h"

#include <fovea/data.h>

/* The head of a counted object that makes items as they are asked for. */
typedef struct fv_item_source {
    fv_object object;

    /* Fills `batch` with new host tensors. `ctx` is on the CPU. */
    fv_status (*read)(fv_context *ctx, const struct fv_item_source *source, const int64_t *items,
                      int64_t count, fv_tensor **batch);
} fv_item_source;

/* It has `tensors`, or a `source`, or a callback. */
struct fv_data {
    fv_object object;
    int count;                               /* of tensors in a batch: the inputs and the target */
    int64_t size;                            /* -1 with a callback */
    fv_tensor *tensors[FV_MAX_DATA_TENSORS]; /* row-major, on the host */
    fv_item_source *source;
    int64_t *items; /* the source's number for each item; NULL if it has them all */
    fv_batch_callback next;
    void *user;
    fv_legend *legend; /* or NULL */

    /* What tells the items apart in predictions: `caption_count` headings, and as many texts for
     * each item, each followed by a NUL. */
    fv_buffer *captions;
    int64_t caption_count;
};

/* Returns a data set for the caller to fill in. With a count of 1 it has no target. */
fv_data *fv_data_empty(int count);

/* As fv_data_from_table and fv_data_from_arrays, or for inputs alone. */
fv_data *fv_table_data(const char *path, const char *meta, const char *options, bool has_target);
fv_data *fv_array_data(const char *path, const char *meta, const char *options, bool has_target);

/* Returns a data set of `size` items from a source, each of `count` tensors. */
fv_data *fv_data_from_source(fv_item_source *source, int count, int64_t size);

/* Fills `batch` with new tensors that hold `count` items of any data set but a callback's: those
 * numbered order[first] onwards, or for a NULL order, those from `first`, perhaps as views. After a
 * failure the caller still releases the batch. */
fv_status fv_data_rows(fv_context *ctx, const fv_data *data, const int64_t *order, int64_t first,
                       int64_t count, fv_tensor **batch);

#endif
