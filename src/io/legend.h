/* What a data set's numbers stand for, and the pieces of a meta that say so. */
#ifndef FV_IO_LEGEND_H
#define FV_IO_LEGEND_H

#include "core/json.h"

#define FV_TASK_NAMES "auto|classification|regression"
typedef enum fv_task_kind { FV_TASK_AUTO, FV_TASK_CLASSIFICATION, FV_TASK_REGRESSION } fv_task_kind;

/* The parts of a split share one. */
typedef struct fv_legend {
    fv_object object;
    fv_table classes; /* their names, by label */
    fv_buffer *meta;
} fv_legend;

/* Its meta is an open object, to which the caller appends members. */
fv_legend *fv_legend_new(void);

/* Appends the classes, if there are any, and closes the meta. */
fv_status fv_legend_finish(fv_legend *legend);

/* Adds a name unless it is there. */
fv_status fv_names_include(fv_table *names, const char *name);

/* By value if all are numbers, and else by their bytes. */
fv_status fv_names_sort(fv_table *names);

/* From and to a JSON list. NULL is an empty one. */
fv_status fv_names_read(fv_table *names, const cJSON *list);
void fv_names_print(fv_buffer *out, const fv_table *names);

/* A value x becomes (x - mean) / std. */
typedef struct fv_scale {
    double mean, std;
} fv_scale;

/* Welford's running sums. All zeros is an empty one. */
typedef struct fv_spread {
    double count, mean, squares;
} fv_spread;

static inline void fv_spread_add(fv_spread *spread, double value) {
    double step = value - spread->mean;
    spread->mean += step / ++spread->count;
    spread->squares += step * (value - spread->mean);
}

/* Values that are all the same get a `std` of 1. */
fv_scale fv_spread_scale(fv_spread spread);

/* From and to an object's members `mean` and `std`, which are 0 and 1 if absent. */
fv_status fv_scale_read(fv_scale *scale, const cJSON *object);
void fv_scale_print(fv_buffer *out, fv_scale scale);

/* Returns a meta's tree; an empty one for NULL. */
cJSON *fv_meta_parse(const char *meta);

#endif
