#include "io/stream.h"

#include <string.h>

fv_status fv_reader_open(fv_reader *reader, const char *path) {
    *reader = (fv_reader){0};
    FV_NEED(reader->file = fv_os_open_to_read(path, &reader->size));
    return FV_OK;
}

fv_status fv_reader_of_memory(fv_reader *reader, const void *bytes, size_t size) {
    *reader = (fv_reader){.memory = bytes, .size = size};
    if (size <= PTRDIFF_MAX) return FV_OK;
    return fv_fail(FV_ERROR_ARGUMENT, "no array has a size of %zu bytes", size);
}

void fv_reader_close(fv_reader *reader) {
    if (reader->file) fclose(reader->file);
    *reader = (fv_reader){0};
}

static fv_status check_range(const fv_reader *reader, uint64_t offset, uint64_t size) {
    if (offset <= reader->size && size <= reader->size - offset) return FV_OK;
    return fv_fail(FV_ERROR_FORMAT, "it is truncated: it ends after %llu bytes",
                   (unsigned long long)reader->size);
}

fv_status fv_reader_get(const fv_reader *reader, uint64_t offset, void *bytes, size_t size) {
    FV_TRY(check_range(reader, offset, size));
    if (reader->file) return fv_os_read_at(reader->file, offset, bytes, size);
    if (size) memcpy(bytes, (const char *)reader->memory + offset, size);
    return FV_OK;
}

char *fv_reader_text(const fv_reader *reader, uint64_t offset, uint64_t size) {
    if (check_range(reader, offset, size) != FV_OK) return NULL;
    FV_SCOPED_MEMORY char *text = fv_alloc(size < SIZE_MAX ? size + 1 : SIZE_MAX);
    if (!text || fv_reader_get(reader, offset, text, size) != FV_OK) return NULL;
    text[size] = '\0';
    return fv_steal(&text);
}

fv_status fv_writer_put(fv_writer *writer, const void *bytes, size_t size) {
    if (size == 0) return FV_OK;
    if (!writer->buffer) return fv_os_write(&writer->file, bytes, size);
    fv_buffer_append(writer->buffer, bytes, size);
    return fv_buffer_status(writer->buffer);
}

fv_status fv_writer_drain(fv_writer *writer, fv_buffer *text) {
    FV_TRY(fv_buffer_status(text));
    FV_TRY(fv_writer_put(writer, text->data, text->size));
    fv_buffer_truncate(text, 0);
    return FV_OK;
}

fv_status fv_writer_reserve(fv_writer *writer, size_t size) {
    if (!writer->buffer) return FV_OK;
    size_t used = writer->buffer->size;
    fv_buffer_extend(writer->buffer, size);
    fv_buffer_truncate(writer->buffer, used);
    return fv_buffer_status(writer->buffer);
}

fv_status fv_write_file(const char *path, fv_write_function write, const void *subject) {
    fv_writer writer = {0};
    fv_status status = fv_os_create(&writer.file, path);
    if (status == FV_OK) status = fv_os_finish(&writer.file, write(&writer, subject));
    return status == FV_OK ? FV_OK : fv_fail_in_file(path);
}

fv_buffer *fv_write_memory(fv_write_function write, const void *subject) {
    FV_SCOPED fv_buffer *buffer = fv_buffer_new();
    if (!buffer || write(&(fv_writer){.buffer = buffer}, subject) != FV_OK) return NULL;
    return fv_steal(&buffer);
}

fv_status fv_fail_in_file(const char *path) {
    enum { LONGEST = 300 }; /* leaves room for the cause */
    size_t length = strlen(path);
    return length > LONGEST ? fv_fail_within("\"...%s\"", path + length - LONGEST)
                            : fv_fail_within("\"%s\"", path);
}
