/* Text in the encodings that spreadsheets save, as UTF-8. */
#ifndef FV_IO_ENCODING_H
#define FV_IO_ENCODING_H

#include "refcount/buffer.h"

void fv_append_utf8(fv_buffer *out, uint32_t code);

/* Whether it starts with the byte order mark of either order. */
bool fv_is_utf16(const char *text);

/* Appends text that has such a mark. Half a character becomes bytes that are not UTF-8. */
void fv_append_utf16(fv_buffer *out, const char *text, size_t size);

/* Whether its bytes above ASCII make sense as Western European text in that code page, and none
 * as UTF-8. */
bool fv_looks_like_windows_1252(const char *text);

void fv_append_windows_1252(fv_buffer *out, const char *text);

#endif
