/* MindsEye's tensors in JSON: nested lists, or an object with big-endian bytes in base64 or in an
 * entry of the archive. It lists dimensions innermost first; shapes here are in Fovea's order. */
#ifndef FV_IO_MINDSEYE_TENSORS_H
#define FV_IO_MINDSEYE_TENSORS_H

#include "core/json.h"
#include "core/shape.h"
#include "io/archive.h"

/* From a list of dimensions. */
fv_status fv_mindseye_dimensions(const cJSON *list, fv_shape *shape);

/* Appends one. */
void fv_mindseye_print_dimensions(fv_buffer *out, const fv_shape *shape);

/* A list of tensors counts as one with another axis. An object needs no more than its `length`. */
fv_status fv_mindseye_tensor_shape(const cJSON *tensor, fv_shape *shape);

/* Appends its doubles, once its shape is checked. `archive` may be NULL. */
fv_status fv_mindseye_read_tensor(const cJSON *tensor, fv_archive *archive, fv_buffer *values);

/* Appends it as nested lists. */
void fv_mindseye_print_lists(fv_buffer *out, const double *values, fv_shape shape);

/* The same for a small one, and else as an object. With `resources`, its bytes go there under the
 * name given. */
fv_status fv_mindseye_print_tensor(fv_buffer *out, const double *values, fv_shape shape,
                                   fv_dict *resources, const char *name);

#endif
