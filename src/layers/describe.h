/* Layers in words. */
#ifndef FV_LAYERS_DESCRIBE_H
#define FV_LAYERS_DESCRIBE_H

#include "core/options.h"

/* Prints `name=value` for each option off its default, after `*separator`, which becomes ", ". */
void fv_print_options(fv_buffer *text, const fv_option *table, const void *settings,
                      const char **separator);

#endif
