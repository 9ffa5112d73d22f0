#include "refcount/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static char *own_data(const fv_buffer *buffer) {
    return buffer->capacity ? buffer->data : NULL;
}

static void destroy(void *self) {
    fv_free(own_data(self));
}

fv_buffer *fv_buffer_new(void) {
    static char nothing[1];
    fv_buffer *buffer = fv_object_new(FV_TYPE_BUFFER, sizeof *buffer, destroy);
    if (buffer) buffer->data = nothing;
    return buffer;
}

const char *fv_buffer_data(const fv_buffer *buffer) {
    return FV_IS(buffer, BUFFER) ? buffer->data : NULL;
}

size_t fv_buffer_size(const fv_buffer *buffer) {
    return FV_IS(buffer, BUFFER) ? buffer->size : 0;
}

char *fv_buffer_extend(fv_buffer *buffer, size_t size) {
    if (buffer->failed) return NULL;
    size_t wanted = size < SIZE_MAX - buffer->size ? buffer->size + size + 1 : SIZE_MAX;
    char *data = fv_grow(own_data(buffer), &buffer->capacity, wanted, 1);
    if (!data) {
        buffer->failed = true;
        return NULL;
    }
    buffer->data = data;
    buffer->size += size;
    data[buffer->size] = '\0';
    return data + buffer->size - size;
}

void fv_buffer_append(fv_buffer *buffer, const void *bytes, size_t size) {
    char *place = fv_buffer_extend(buffer, size);
    if (place && size) memcpy(place, bytes, size);
}

void fv_buffer_print(fv_buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *place = fv_buffer_extend(buffer, (size_t)FV_MAX(length, 0));
    if (!place || length < 0) return;
    va_start(arguments, format);
    vsnprintf(place, (size_t)length + 1, format, arguments);
    va_end(arguments);
}

void fv_buffer_truncate(fv_buffer *buffer, size_t size) {
    if (size >= buffer->size) return;
    buffer->size = size;
    buffer->data[size] = '\0';
}

fv_status fv_buffer_status(const fv_buffer *buffer) {
    return buffer->failed ? fv_fail(FV_ERROR_MEMORY, "out of memory for a buffer") : FV_OK;
}

fv_buffer *fv_buffer_finish(fv_buffer *buffer) {
    if (fv_buffer_status(buffer) == FV_OK) return buffer;
    fv_unref(buffer);
    return NULL;
}
