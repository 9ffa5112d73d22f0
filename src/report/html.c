#include "report/html.h"

#include "core/os.h"
#include "core/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_LIMIT = 1200, CONTROL_PICTURES = 0x2400, REPLACEMENT = 0xfffd };

/* Returns the bytes that it read. A stray byte is one character. */
static size_t decode(const char *text, uint32_t *code) {
    unsigned char first = (unsigned char)*text;
    size_t length = (size_t)fv_utf8_length(text);
    *code = first < 0x80 ? first : REPLACEMENT;
    if (length <= 1) return 1;
    *code = first & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) *code = *code << 6 | ((unsigned char)text[i] & 0x3f);
    return length;
}

/* Controls would not show, and overrides of direction would reorder the words around a name. */
static uint32_t stand_in(uint32_t code) {
    if (code < ' ' && code != '\n') return CONTROL_PICTURES + code;
    bool is_control = code >= 0x7f && code < 0xa0;
    bool steers = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return is_control || steers ? REPLACEMENT : code;
}

static void print_text(fv_buffer *out, const char *text, long limit) {
    for (; *text && limit > 0; limit--) {
        uint32_t code;
        size_t length = decode(text, &code);
        code = stand_in(code);
        if (code >= 0x80 || strchr("<>&\"'", (int)code))
            fv_buffer_print(out, "&#%u;", (unsigned)code);
        else
            fv_buffer_append(out, text, 1);
        text += length;
    }
    if (*text) fv_buffer_print(out, "&hellip;");
}

static void print_number(fv_buffer *out, char conversion, int precision, double value) {
    void *locale = fv_os_enter_c_locale();
    fv_buffer_print(out, conversion == 'f' ? "%.*f" : "%.*g", precision, value);
    fv_os_leave_c_locale(locale);
}

void fv_html(fv_buffer *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    for (const char *mark; (mark = strchr(format, '%'));) {
        fv_buffer_append(out, format, (size_t)(mark - format));
        int precision = mark[1] == '.' ? (int)strtol(mark + 2, NULL, 10) : -1;
        const char *conversion = mark + 1 + strspn(mark + 1, ".0123456789l");
        if (*conversion == 's')
            print_text(out, va_arg(arguments, const char *),
                       precision < 0 ? USUAL_LIMIT : precision);
        else if (*conversion == 'd' && conversion[-1] == 'l')
            fv_buffer_print(out, "%lld", va_arg(arguments, long long));
        else if (*conversion == 'd')
            fv_buffer_print(out, "%d", va_arg(arguments, int));
        else if (*conversion == '%')
            fv_buffer_append(out, "%", 1);
        else
            print_number(out, *conversion, precision, va_arg(arguments, double));
        format = conversion + 1;
    }
    va_end(arguments);
    fv_buffer_append(out, format, strlen(format));
}

fv_short_text fv_grouped_text(int64_t count) {
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%lld", (long long)count), used = 0;
    fv_short_text grouped = {""};
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0) grouped.text[used++] = ',';
        grouped.text[used++] = digits[i];
    }
    return grouped;
}

fv_short_text fv_count_text(int64_t count, const char *noun) {
    fv_short_text words;
    snprintf(words.text, sizeof words.text, "%.32s %.100s%s", fv_grouped_text(count).text, noun,
             count == 1 ? "" : "s");
    return words;
}
