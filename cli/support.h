/* What all of the program's files use: early returns, scoped variables and small helpers. Failures
 * travel as the library's do, and FV_ERROR_ARGUMENT marks a wrong call. */
#ifndef CLI_SUPPORT_H
#define CLI_SUPPORT_H

#include <fovea/fovea.h>

/* Return from the function if a call gave a bad status, or a NULL. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        fv_status status_ = (call);                                                                \
        if (status_ != FV_OK) return status_;                                                      \
    } while (0)
#define NEED(pointer)                                                                              \
    do {                                                                                           \
        if (!(pointer)) return last_failure();                                                     \
    } while (0)

static inline fv_status last_failure(void) {
    fv_status code = fv_error_code();
    return code == FV_OK ? FV_ERROR_STATE : code;
}

/* Mark a variable whose object, or memory from `allocate`, is released at the end of its scope. */
#define SCOPED __attribute__((cleanup(unref_variable)))
#define SCOPED_MEMORY __attribute__((cleanup(free_variable)))
void unref_variable(void *variable);
void free_variable(void *variable);

/* These return new memory, or NULL with an error. The first is zeroed. */
void *allocate(size_t count, size_t size);
char *format_text(const char *format, ...) FV_PRINTF(1, 2);
double *values_of(const fv_tensor *tensor);

/* Prints on standard error, unless notes are silenced: of several ranks, one speaks. */
void note(const char *format, ...) FV_PRINTF(1, 2);
void silence_notes(void);

/* Whether these `size` characters are one of the words in "a|b|c". */
bool is_among(const char *word, size_t size, const char *choices);

/* Gives the last failure this code, and puts `place`, unless it is NULL, before its message. */
fv_status fail_in(fv_status code, const char *place);

/* Fails with FV_ERROR_VALUE, naming the tensor, if it holds a NaN or an infinity. */
fv_status check_finite(const fv_tensor *tensor, const char *name);

#endif
