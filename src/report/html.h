/* Writing HTML in which no outside text can become markup. */
#ifndef FV_REPORT_HTML_H
#define FV_REPORT_HTML_H

#include "core/text.h"
#include "refcount/buffer.h"

/* Prints markup as printf would, but escapes each %s and prints numbers in the C locale. A text is
 * cut, with an ellipsis, after the characters that its precision allows, or else 1200. Bytes that
 * are not UTF-8 and characters that steer the display get visible stand-ins. It knows %s, %d, %lld,
 * %f, %g and %%, with a precision in digits and no width. */
void fv_html(fv_buffer *out, const char *format, ...) FV_PRINTF(2, 3);

/* As "11,689,512". */
fv_short_text fv_grouped_text(int64_t count);

/* As "1 step" or "1,000 steps". */
fv_short_text fv_count_text(int64_t count, const char *noun);

#endif
