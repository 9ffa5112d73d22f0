/* The `weights` object of a JSON model. */
#ifndef FV_IO_JSON_WEIGHTS_H
#define FV_IO_JSON_WEIGHTS_H

#include "io/stored.h"

/* Lists the `weights`, if there are any, of the model that is the catalog's tree. */
fv_status fv_json_weights_open(fv_catalog *catalog);

/* Writes a dictionary of parameters as that object, one on each line. */
fv_status fv_json_weights_write(fv_writer *writer, const fv_dict *parameters);

#endif
