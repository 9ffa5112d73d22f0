/* Tensors as files hold them: their element types, and a catalog to read them from one by one. */
#ifndef FV_IO_STORED_H
#define FV_IO_STORED_H

#include "core/dict.h"
#include "core/json.h"
#include "core/tensor.h"
#include "io/stream.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Tensors are copied to and from files as they are, which needs a little-endian host"
#endif

typedef struct fv_stored_type {
    const char *name;
    size_t size;
    fv_dtype dtype; /* the one it loads as, which may be wider */
} fv_stored_type;

/* By a name such as "F32". Fails, naming the known ones. */
const fv_stored_type *fv_stored_type_named(const char *name);

/* Completes a new tensor whose memory starts with its elements as they were stored. */
void fv_widen_stored(fv_tensor *tensor, const fv_stored_type *type);

typedef struct fv_stored {
    const char *name;
    const cJSON *entry; /* the object with its `dtype` and `shape` */
    const fv_stored_type *type;
    fv_shape shape;
    uint64_t offset; /* in a safetensors file */
} fv_stored;

static inline uint64_t fv_stored_size(const fv_stored *stored) {
    return (uint64_t)fv_shape_count(stored->shape) * stored->type->size;
}

/* All zeros is an empty one. */
typedef struct fv_catalog {
    cJSON *tree;             /* owned; the items point into it */
    const fv_reader *reader; /* borrowed */
    fv_table names;          /* numbered as the items are */
    fv_stored *items;
    size_t capacity;

    /* Returns a new row-major host tensor. */
    fv_tensor *(*read)(const struct fv_catalog *catalog, const fv_stored *stored);
} fv_catalog;

/* Adds the tensor that a member of a JSON object describes, and lends it until the next is
 * added. */
fv_stored *fv_catalog_add(fv_catalog *catalog, const cJSON *entry);

/* NULL, with no error, if there is none of that name. */
const fv_stored *fv_catalog_find(const fv_catalog *catalog, const char *name);

/* Returns a new host tensor; an error names it. */
fv_tensor *fv_catalog_read(const fv_catalog *catalog, const fv_stored *stored);

void fv_catalog_free(fv_catalog *catalog);
#define FV_SCOPED_CATALOG __attribute__((cleanup(fv_catalog_free)))

/* Puts the tensor's name before the current error. */
fv_status fv_fail_in_tensor(const char *name);

/* Lends an entry of a dictionary of tensors, or of parameters that have values. */
fv_tensor *fv_tensor_to_store(const fv_dict *tensors, int64_t index);

/* Appends `"name": {"dtype": "F32", "shape": [2, 3], `. Fails unless the name is UTF-8. */
fv_status fv_print_entry_start(fv_buffer *out, const char *name, const fv_tensor *tensor);

#endif
