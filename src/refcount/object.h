/* The header that every counted object starts with. */
#ifndef FV_REFCOUNT_OBJECT_H
#define FV_REFCOUNT_OBJECT_H

#include "refcount/memory.h"

#include <fovea/object.h>

#include <stdatomic.h>

typedef enum fv_type {
    FV_TYPE_BUFFER,
    FV_TYPE_CLUSTER,
    FV_TYPE_CONNECTIONS,
    FV_TYPE_CONTEXT,
    FV_TYPE_DATA,
    FV_TYPE_DELTAS,
    FV_TYPE_DICT,
    FV_TYPE_EVENT,
    FV_TYPE_KERNEL,
    FV_TYPE_LAYER,
    FV_TYPE_LEGEND,
    FV_TYPE_NETWORK,
    FV_TYPE_NODE,
    FV_TYPE_OPTIMIZER,
    FV_TYPE_PARAMETER,
    FV_TYPE_PREDICTOR,
    FV_TYPE_PROFILE,
    FV_TYPE_RESULT,
    FV_TYPE_SETTINGS,
    FV_TYPE_SPARSE,
    FV_TYPE_STEP,
    FV_TYPE_STORAGE,
    FV_TYPE_TENSOR,
    FV_TYPE_TEXTURE,
    FV_TYPE_COUNT
} fv_type;

typedef struct fv_object {
    atomic_llong references;
    fv_type type;
    void (*destroy)(void *self); /* releases what the object holds, not the object */
    struct fv_object *next_released;
    struct fv_origin *origin; /* only while objects are tracked */
} fv_object;

/* Returns `size` zeroed bytes that start with a header and one reference. `destroy` may be NULL,
 * and must cope with an object that was only partly filled in. */
void *fv_object_new(fv_type type, size_t size, void (*destroy)(void *self));

const char *fv_type_name(fv_type type);
const char *fv_type_article(fv_type type);

/* Whether the caller's reference is the only one. */
bool fv_is_unique(const void *object);

/* Stores the new reference `object` in a variable, and releases what it held. */
void fv_replace(void *variable, void *object);

/* Releases each of `count` references in an array of pointers, which may be NULL. */
void fv_unref_all(const void *array, int64_t count);

/* Objects made less those destroyed by this thread: a leak test that others cannot upset. */
int64_t fv_thread_object_balance(void);

/* Whether a public argument is a live object of that type; if not, leaves an error. */
#define FV_IS(object, TYPE) (fv_object_is(object, FV_TYPE_##TYPE, __func__, #object) && (object))
bool fv_object_is(const void *object, fv_type type, const char *function, const char *what);

/* Marks a variable whose reference is released when it goes out of scope. */
#define FV_SCOPED __attribute__((cleanup(fv_unref_variable)))
void fv_unref_variable(void *variable);

/* Moves the reference out of a variable, leaving NULL. */
void *fv_steal(void *variable);

#endif
