#include "io/strict_json.h"

#include <string.h>

#define DIGITS "0123456789"
#define NOT_UTF8 "the byte 0x%02x is not UTF-8"

int fv_utf8_length(const char *at) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint32_t code = (unsigned char)*at;
    if (code < 0x80) return 1;
    if (code < 0xc0 || code > 0xf7) return 0;
    int length = 2 + (code >= 0xe0) + (code >= 0xf0);
    code &= 0x7fu >> length;
    for (int i = 1; i < length; i++) {
        if (!fv_is_continuation(at[i])) return 0;
        code = code << 6 | ((unsigned char)at[i] & 0x3f);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

fv_status fv_check_utf8(const char *text) {
    for (int length; *text; text += length)
        if (!(length = fv_utf8_length(text)))
            return fv_fail(FV_ERROR_FORMAT, NOT_UTF8, (unsigned char)*text);
    return FV_OK;
}

static fv_status fail_control(char byte) {
    return fv_fail(FV_ERROR_FORMAT, "the control character \\u%04x must be escaped, in a string",
                   (unsigned)byte);
}

/* The scanners move past one token of text that cJSON has accepted, or stop at its fault. */
static fv_status scan_string(const char **cursor) {
    for (++*cursor; **cursor != '"';) {
        const char *at = *cursor;
        int length = *at == '\\' ? 2 : fv_utf8_length(at);
        if (!length) return fv_check_utf8(at);
        if ((unsigned char)*at < ' ') return fail_control(*at);
        if (*at == '\\' && at[1] == 'u' && strspn(at + 2, DIGITS "abcdefABCDEF") < 4)
            return fv_fail(FV_ERROR_FORMAT, "\\u needs four hexadecimal digits");
        *cursor += length;
    }
    ++*cursor;
    return FV_OK;
}

static fv_status scan_number(const char **cursor) {
    const char *digits = *cursor + (**cursor == '-');
    size_t count = strspn(digits, DIGITS);
    if (count > 1 && *digits == '0')
        return fv_fail(FV_ERROR_FORMAT, "a number may not have a leading zero");
    if (digits[count] == '.' && (count == 0 || strspn(digits + count + 1, DIGITS) == 0))
        return fv_fail(FV_ERROR_FORMAT, "a number needs a digit on each side of its point");
    *cursor += strspn(*cursor, DIGITS "+-.eE");
    return FV_OK;
}

static fv_status scan_token(const char **cursor) {
    char first = **cursor;
    if (first == '"') return scan_string(cursor);
    if (first == '-' || (first >= '0' && first <= '9')) return scan_number(cursor);
    if ((unsigned char)first < ' ' && !strchr("\t\r\n", first)) return fail_control(first);
    ++*cursor;
    return FV_OK;
}

/* It quotes what comes before the fault, since that is sound text. */
static void fail_at(const char *text, const char *fault) {
    enum { MOST_QUOTED = 32 };
    fv_place place = fv_place_in(text, fault);
    const char *quoted = fault - FV_MIN(place.column - 1, MOST_QUOTED);
    while (quoted < fault && (fv_is_continuation(*quoted) || *quoted == ' ')) quoted++;
    fv_fail_within("invalid JSON at line %lld, column %lld, after `%.*s`", place.line, place.column,
                   (int)(fault - quoted), quoted);
}

cJSON *fv_json_parse_strictly(const char *text, size_t size) {
    cJSON *tree = fv_json_parse(text, size);
    for (const char *at = text; tree && *at;) {
        if (scan_token(&at) == FV_OK) continue;
        fail_at(text, at);
        cJSON_Delete(tree);
        return NULL;
    }
    return tree;
}
