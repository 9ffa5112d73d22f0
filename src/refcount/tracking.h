/* The debug switch: where each object was made, and markers for the released ones. */
#ifndef FV_REFCOUNT_TRACKING_H
#define FV_REFCOUNT_TRACKING_H

#include "refcount/object.h"

/* Gives a new object its origin if tracking is on. False if memory ran out. */
bool fv_track(fv_object *object);

/* For a tracked object just destroyed: whether its memory stays behind as a marker. */
bool fv_keep_as_marker(fv_object *object);

void fv_fail_released(const fv_object *object, const char *function);

/* Appends the origin of each live tracked object but `text` itself. */
void fv_print_origins(fv_buffer *text);

#endif
