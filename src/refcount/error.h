/* Raising and passing on errors inside the library. */
#ifndef FV_REFCOUNT_ERROR_H
#define FV_REFCOUNT_ERROR_H

#include <fovea/error.h>

enum { FV_MESSAGE_SIZE = 1024 };

/* Returns from the caller if a call that gives a status has failed. */
#define FV_TRY(call)                                                                               \
    do {                                                                                           \
        fv_status tried = (call);                                                                  \
        if (tried != FV_OK) return tried;                                                          \
    } while (0)

/* The same for a call that gives NULL or false and has left an error. */
#define FV_NEED(result)                                                                            \
    do {                                                                                           \
        if (!(result)) return fv_failure();                                                        \
    } while (0)

/* fv_fail for functions that return a pointer. */
#define FV_FAIL_NULL(...) (fv_fail(__VA_ARGS__), NULL)

/* The code of an error that is known to be set. */
static inline fv_status fv_failure(void) {
    fv_status code = fv_error_code();
    return code != FV_OK ? code : FV_ERROR_ARGUMENT;
}

/* Puts "place: " before the current message, and returns its code. */
fv_status fv_fail_within(const char *format, ...) FV_PRINTF(1, 2);

/* Notes what the current error is about, unless that is known, and returns its code. The subject
 * may be gone when it is asked for, so it is only ever compared. */
fv_status fv_blame(const void *subject);
const void *fv_error_subject(void);

/* FV_TRY, which blames `subject` for a failure. */
#define FV_TRY_ON(subject, call)                                                                   \
    do {                                                                                           \
        if ((call) != FV_OK) return fv_blame(subject);                                             \
    } while (0)

/* For a NULL argument: passes the last error on, or makes one if there is none. */
fv_status fv_fail_null(const char *function, const char *what);

/* Whether a pointer argument is there; if not, fails as fv_fail_null does. */
#define FV_GIVEN(pointer) ((pointer) != NULL || (fv_fail_null(__func__, #pointer), false))

/* Returns the status of a user's callback, with a message if it failed and left none. */
fv_status fv_callback_outcome(fv_status status);

/* Code that recovers from errors puts the caller's last one back. */
typedef struct fv_saved_error {
    fv_status code;
    size_t cause_length;
    const void *subject;
    char message[FV_MESSAGE_SIZE];
} fv_saved_error;

fv_saved_error fv_error_save(void);
void fv_error_restore(const fv_saved_error *saved);

#endif
