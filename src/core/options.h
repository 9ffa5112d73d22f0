/* Option tables: one description gives defaults, validation, messages and printing. A table may be
 * NULL, and `settings` is the struct that its offsets point into. */
#ifndef FV_CORE_OPTIONS_H
#define FV_CORE_OPTIONS_H

#include "core/json.h"

#include <fovea/layer_class.h>

/* A row for the field `name` of the struct `type`. */
#define FV_OPTION(type, name, KIND, initial, allowed, help)                                        \
    { #name, FV_OPTION_##KIND, offsetof(type, name), initial, allowed, help }

/* Ranges for sizes, small enough that sums and products of two cannot overflow. */
#define FV_POSITIVE "[1, 2147483647]"
#define FV_NOT_NEGATIVE "[0, 2147483647]"

/* The value of an FV_OPTION_SIZES for an axis, once its count is checked. */
static inline int64_t fv_size_at(const fv_shape *sizes, int axis) {
    return sizes->dims[sizes->rank > 1 ? axis : 0];
}

/* Checks that each row is usable and lies within `settings_size` bytes. */
fv_status fv_options_check(const fv_option *table, size_t settings_size);

/* Sets the defaults, then does as fv_options_change; a required option must be there. */
fv_status fv_options_read(const fv_option *table, const cJSON *object, const char *others,
                          void *settings);

/* Sets the options that the object names. Its other keys must be among `others`, as in "one|two",
 * or "comment". A failure may leave some set, so work on a copy. */
fv_status fv_options_change(const fv_option *table, const cJSON *object, const char *others,
                            void *settings);

/* fv_options_read from option text. */
fv_status fv_options_parse(const fv_option *table, const char *options, void *settings);

/* Sets one option from a value, or from its text. */
fv_status fv_option_set(const fv_option *option, const cJSON *value, void *settings);
fv_status fv_option_set_text(const fv_option *option, const char *text, void *settings);

/* NULL, with no error, if the table has no such row. */
const fv_option *fv_option_find(const fv_option *table, const char *name);

fv_status fv_fail_unknown_option(const fv_option *table, const char *others, const char *name);

/* The value as option text or as JSON. The second is for the kinds before FV_OPTION_TEXT. */
void fv_option_print(fv_buffer *out, const fv_option *option, const void *settings, bool as_json);
fv_short_text fv_option_text(const fv_option *option, const void *settings, bool as_json);

fv_status fv_option_number(const fv_option *option, const void *settings, double *value);

/* Sets `*has_failed` if there is no memory to tell. */
bool fv_option_is_default(const fv_option *option, const void *settings, bool *has_failed);

#endif
