#include "support.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static void *pointer_in(const void *variable) {
    void *pointer;
    memcpy((void *)&pointer, variable, sizeof pointer);
    return pointer;
}

void unref_variable(void *variable) {
    fv_unref(pointer_in(variable));
}

void free_variable(void *variable) {
    free(pointer_in(variable));
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) fv_fail(FV_ERROR_MEMORY, "out of memory");
    return memory;
}

char *format_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = allocate(size, 1);
    va_start(arguments, format);
    if (text) vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

static bool is_silent;

void note(const char *format, ...) {
    va_list values;
    va_start(values, format);
    if (!is_silent) vfprintf(stderr, format, values);
    va_end(values);
}

void silence_notes(void) {
    is_silent = true;
}

bool is_among(const char *word, size_t size, const char *choices) {
    for (size_t length; (length = strcspn(choices, "|")); choices += length + !!choices[length])
        if (size == length && strncmp(word, choices, length) == 0) return true;
    return false;
}

double *values_of(const fv_tensor *tensor) {
    if (!tensor) return NULL;
    int64_t count = fv_tensor_count(tensor);
    double *values = allocate((size_t)count, sizeof *values);
    if (values && fv_tensor_read(tensor, FV_F64, values, count) == FV_OK) return values;
    free(values);
    return NULL;
}

fv_status fail_in(fv_status code, const char *place) {
    SCOPED_MEMORY char *message =
        format_text("%s%s%s", place ? place : "", place ? ": " : "", fv_error());
    NEED(message);
    return fv_fail(code, "%s", message);
}

fv_status check_finite(const fv_tensor *tensor, const char *name) {
    SCOPED_MEMORY double *values = values_of(tensor);
    NEED(values);
    for (int64_t i = 0, count = fv_tensor_count(tensor); i < count; i++)
        if (!isfinite(values[i]))
            return fv_fail(FV_ERROR_VALUE, "\"%s\" is not finite: element %lld is %g", name,
                           (long long)i, values[i]);
    return FV_OK;
}
