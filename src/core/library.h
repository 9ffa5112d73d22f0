/* A shared library that is opened at run time, to fill in a struct of its functions. */
#ifndef FV_CORE_LIBRARY_H
#define FV_CORE_LIBRARY_H

#include "refcount/error.h"

/* A list of them ends with a NULL name. */
typedef struct fv_symbol {
    const char *name;
    size_t offset;
} fv_symbol;

typedef struct fv_shared_library {
    const char *title, *file;
    const fv_symbol *symbols;

    /* May be NULL. Looks for what else it needs, and writes any problem. */
    void (*complete)(struct fv_shared_library *library);
    const char *path; /* where it was found */
    int version;
    bool is_the_systems; /* like a driver, which only the loader may choose */
    bool tried;
    char problem[512];
} fv_shared_library;

/* Tries once; each call gives the same outcome. A failure is FV_ERROR_DEVICE. */
fv_status fv_open_shared_library(fv_shared_library *library, void *functions);

/* For `complete`: opens another, from the same folder if it is there. */
void *fv_open_library_beside(const fv_shared_library *library, const char *file);

#endif
