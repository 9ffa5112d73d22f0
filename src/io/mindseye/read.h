/* Making layers from MindsEye's JSON. */
#ifndef FV_IO_MINDSEYE_READ_H
#define FV_IO_MINDSEYE_READ_H

#include "io/mindseye/translate.h"

/* What the layers of one file share. */
typedef struct fv_mindseye_file {
    fv_archive *archive; /* or NULL */
    int precision;       /* for every layer, unless it is negative */
    fv_dict *layers;     /* those made from the table so far */
} fv_mindseye_file;

/* Returns a new reference: to the same layer, if one with this id has been read. `inputs` is 0
 * outside a network. */
fv_layer *fv_mindseye_read_layer(fv_mindseye_file *file, const cJSON *json, int inputs);

/* Whether it is a network or a subnet, which is read alike for any number of inputs. */
bool fv_mindseye_holds_layers(const cJSON *json);

/* Returns a new layer from one with `nodes`. */
fv_layer *fv_mindseye_read_network(fv_mindseye_file *file, const cJSON *json);

/* Makes a network of borrowed layers, with the finest of their precisions. `options` may be
 * NULL. */
fv_layer *fv_mindseye_network_of(const cJSON *options, fv_layer *const *layers, int count);

/* Lends its `name`, or else its class's. */
const char *fv_mindseye_name(const cJSON *json);

#endif
