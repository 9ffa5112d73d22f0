/* Text in the encodings that spreadsheets and editors save, as UTF-8. */
#ifndef FV_IO_ENCODING_H
#define FV_IO_ENCODING_H

#include "refcount/buffer.h"

void fv_append_utf8(fv_buffer *out, uint32_t code);

/* Whether it starts with the byte order mark of either order. */
bool fv_is_utf16(const char *text);

/* Whether its bytes above ASCII make sense as Western European text in that code page, and none
 * as UTF-8. */
bool fv_looks_like_windows_1252(const char *text);

/* Replaces allocated text in UTF-16, or else in Windows-1252, with UTF-8. Half a character becomes
 * bytes that are not UTF-8. */
fv_status fv_recode(char **text, size_t *size);

#endif
