/* What a data set's numbers stand for, and the pieces of a meta that say so. */
#ifndef FV_IO_LEGEND_H
#define FV_IO_LEGEND_H

#include "core/json.h"

#define FV_TASK_NAMES "auto|classification|regression"
typedef enum fv_task_kind { FV_TASK_AUTO, FV_TASK_CLASSIFICATION, FV_TASK_REGRESSION } fv_task_kind;

/* Unless a task is named, whole numbers are classes if they are few, and mostly repeated. */
enum { FV_MOST_CLASSES_UNASKED = 20 };
static inline int64_t fv_most_classes_among(int64_t items) {
    return FV_MIN(FV_MOST_CLASSES_UNASKED, FV_MAX(items / 2, 2));
}

/* The name of a class or category that is a number. */
fv_short_text fv_class_text(double value);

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

/* These add a key unless it is there. */
fv_status fv_names_include(fv_table *names, const char *name);
fv_status fv_values_include(fv_table *values, double value);

/* By value if all are numbers, and else by their bytes. */
fv_status fv_names_sort(fv_table *names);

/* From and to a JSON list. NULL is an empty one. */
fv_status fv_names_read(fv_table *names, const cJSON *list);
void fv_names_print(fv_buffer *out, const fv_table *names);

/* Returns a meta's tree; an empty one for NULL. */
cJSON *fv_meta_parse(const char *meta);

#endif
