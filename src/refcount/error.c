#include "refcount/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local fv_saved_error last;

const char *fv_error(void) {
    return last.message;
}

fv_status fv_error_code(void) {
    return last.code;
}

void fv_error_clear(void) {
    last.code = FV_OK;
    last.cause_length = 0;
    last.subject = NULL;
    last.message[0] = '\0';
}

fv_status fv_fail(fv_status code, const char *format, ...) {
    char message[FV_MESSAGE_SIZE]; /* an argument may be the last message itself */
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(message, sizeof message, format ? format : "failed", arguments);
    va_end(arguments);
    if (length >= FV_MESSAGE_SIZE) memcpy(message + sizeof message - 4, "...", 4);
    last.code = code != FV_OK ? code : FV_ERROR_ARGUMENT;
    last.cause_length = strlen(message);
    last.subject = NULL;
    memcpy(last.message, message, last.cause_length + 1);
    return last.code;
}

fv_status fv_fail_within(const char *format, ...) {
    char place[FV_MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);
    const void *subject = last.subject;
    fv_fail(fv_failure(), "%s: %.*s", place, (int)last.cause_length, last.message);
    return fv_blame(subject);
}

fv_status fv_blame(const void *subject) {
    if (!last.subject) last.subject = subject;
    return fv_failure();
}

const void *fv_error_subject(void) {
    return last.subject;
}

fv_status fv_fail_null(const char *function, const char *what) {
    if (last.code == FV_OK) return fv_fail(FV_ERROR_ARGUMENT, "%s: `%s` is NULL", function, what);
    /* The last error may be unrelated, so say who got the NULL; only the last link is kept. */
    snprintf(last.message + last.cause_length, sizeof last.message - last.cause_length,
             " (later, %s got NULL for `%s`)", function, what);
    return last.code;
}

fv_status fv_callback_outcome(fv_status status) {
    if (status == FV_OK || status == last.code) return status;
    return fv_fail(status, "its callback failed with status %d", (int)status);
}

fv_saved_error fv_error_save(void) {
    return last;
}

void fv_error_restore(const fv_saved_error *saved) {
    last = *saved;
}
