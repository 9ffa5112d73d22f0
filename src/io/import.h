/* A model's `import`: where its weights are in a published checkpoint. See docs/formats.md. */
#ifndef FV_IO_IMPORT_H
#define FV_IO_IMPORT_H

#include "core/json.h"

#include <fovea/tensor.h>

enum { FV_MOST_JOINED = 64 };
enum { FV_PAD_MEAN, FV_PAD_ZEROS };

/* All zeros takes a tensor as it is. */
typedef struct fv_import_rule {
    const char *to;
    const cJSON *from; /* the first pattern */
    int from_count;
    bool transpose, reshape;
    fv_shape permute; /* [1, 0] under `transpose`; of rank 0 to keep the order */
    int64_t pad_rows;
    int pad_with;
} fv_import_rule;

/* All zeros maps every name to itself. */
typedef struct fv_import {
    cJSON *tree; /* owned; the rest points into it */
    const char *prefix;
    const cJSON *skip;
    fv_import_rule *rules;
    int rule_count;
} fv_import;

/* Fills an empty one from the key's JSON text. */
fv_status fv_import_parse(fv_import *import, const char *text);

fv_status fv_import_check(const cJSON *object);
void fv_import_free(fv_import *import);
#define FV_SCOPED_IMPORT __attribute__((cleanup(fv_import_free)))

/* Lends the rule for a weight, which may be one that changes nothing. `names` is set to those of
 * its tensors, without the prefix, each followed by a NUL. */
const fv_import_rule *fv_import_find(const fv_import *import, const char *weight, fv_buffer *names);

/* Whether `skip` matches a tensor's name, given without the prefix. */
bool fv_import_skips(const fv_import *import, const char *name);

#endif
