/* Errors are values: a stable code and a message, kept for each thread until its next failure. */
#ifndef FOVEA_ERROR_H
#define FOVEA_ERROR_H

#include <fovea/base.h>

FV_BEGIN_C

typedef enum fv_status {
    FV_OK = 0,
    FV_ERROR_MEMORY = 1,       /* host or device memory ran out */
    FV_ERROR_ARGUMENT = 2,     /* NULL, an object of the wrong type, a count out of range */
    FV_ERROR_SHAPE = 3,        /* shapes or element types that do not fit */
    FV_ERROR_OPTION = 4,       /* an unknown name or an unusable value */
    FV_ERROR_VALUE = 5,        /* bad data in a tensor, such as a label out of range */
    FV_ERROR_FORMAT = 6,       /* a malformed or truncated file */
    FV_ERROR_IO = 7,           /* the system could not read or write */
    FV_ERROR_DEVICE = 8,       /* a device is missing or failed */
    FV_ERROR_STATE = 9,        /* a call out of order, such as a second backward pass */
    FV_ERROR_UNSUPPORTED = 10, /* this build, device, strict context or format cannot do it */
    FV_ERROR_CHECK = 11,       /* fv_check found a fault */
    FV_ERROR_CLUSTER = 12,     /* MPI is missing or failed, or the ranks do not do the same */
    FV_ERROR_NOT_FINITE = 13,  /* a loss, a weight or a watched layer has a NaN or an infinity */
    FV_ERROR_INTERRUPTED = 14  /* fv_fit was asked to break off */
} fv_status;

/* Lends the message of this thread's last failure; "" if there was none. */
FV_API const char *fv_error(void);

/* The code of this thread's last failure. */
FV_API fv_status fv_error_code(void);

/* Forgets this thread's last failure. A call that succeeds does not. */
FV_API void fv_error_clear(void);

/* Records a failure and returns `code`. For callbacks: `return fv_fail(...)`. */
FV_API fv_status fv_fail(fv_status code, const char *format, ...) FV_PRINTF(2, 3);

FV_END_C

#endif
