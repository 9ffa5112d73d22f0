#include "io/encoding.h"

#include "core/text.h"

#include <string.h>

/* The quote, dashes, dots, spaces and signs of units that may stand between two letters. */
#define WITHIN_WORDS "\x85\x92\x96\x97\xa0\xad\xb0\xb4\xb5\xb7\xd7"

enum { MOST_ACCENTS_IN_A_ROW = 3, SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00 };

/* From 0x80, where it differs from Latin-1. It has 0 for what is unassigned, or so rare that the
 * byte is likelier a letter of a Macintosh or of DOS. */
static const uint16_t windows_1252[32] = {
    [0x00] = 0x20ac, [0x05] = 0x2026, [0x09] = 0x2030, [0x0c] = 0x0152, [0x11] = 0x2018,
    [0x12] = 0x2019, [0x13] = 0x201c, [0x14] = 0x201d, [0x15] = 0x2022, [0x16] = 0x2013,
    [0x17] = 0x2014, [0x19] = 0x2122, [0x1c] = 0x0153};

void fv_append_utf8(fv_buffer *out, uint32_t code) {
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    unsigned char bytes[4] = {
        (unsigned char)((following ? 0xff80 >> following : 0) | code >> 6 * following)};
    for (int i = 1; i <= following; i++) bytes[i] = 0x80 | (code >> 6 * (following - i) & 0x3f);
    fv_buffer_append(out, bytes, (size_t)following + 1);
}

bool fv_is_utf16(const char *text) {
    return fv_starts_with(text, "\xff\xfe") || fv_starts_with(text, "\xfe\xff");
}

static uint32_t unit_at(const char *text, size_t at) {
    const unsigned char *bytes = (const unsigned char *)text;
    bool is_big_endian = bytes[0] == 0xfe;
    return (uint32_t)bytes[at + !is_big_endian] << 8 | bytes[at + is_big_endian];
}

static void append_utf16(fv_buffer *out, const char *text, size_t size) {
    for (size_t at = 0; at + 2 <= size; at += 2) {
        uint32_t code = unit_at(text, at), next = at + 4 <= size ? unit_at(text, at + 2) : 0;
        if ((code & 0xfc00) == SURROGATE && (next & 0xfc00) == LOW_SURROGATE) {
            code = 0x10000 + ((code - SURROGATE) << 10) + (next - LOW_SURROGATE);
            at += 2;
        }
        fv_append_utf8(out, code);
    }
    if (size % 2) fv_append_utf8(out, SURROGATE);
}

static uint32_t code_of(char byte) {
    unsigned char value = (unsigned char)byte;
    return value >= 0x80 && value < 0xa0 ? windows_1252[value - 0x80] : value;
}

static bool is_plain_letter(char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
}

static bool is_accented(char byte) {
    uint32_t code = code_of(byte);
    return code >= 0xc0 && code <= 0x153 && code != 0xd7 && code != 0xf7;
}

/* Other alphabets come out as words of accented letters alone, or with signs inside them. */
static bool is_western(char before, const char *at) {
    if (!code_of(*at)) return false;
    size_t accents = 0;
    while (accents <= MOST_ACCENTS_IN_A_ROW && is_accented(at[accents])) accents++;
    if (accents > MOST_ACCENTS_IN_A_ROW) return false;
    if (accents > 1) return is_plain_letter(before) || is_plain_letter(at[accents]);
    bool is_inside = (is_plain_letter(before) || is_accented(before)) &&
                     (is_plain_letter(at[1]) || is_accented(at[1]));
    return accents == 1 || !is_inside || strchr(WITHIN_WORDS, *at);
}

bool fv_looks_like_windows_1252(const char *text) {
    for (const char *at = text; *at; at++) {
        if ((unsigned char)*at < 0x80) continue;
        if (fv_utf8_length(at) > 0) return false;
        char before = (char)(at > text ? at[-1] : ' ');
        bool is_in_run = is_accented(before) && is_accented(*at); /* judged at its start */
        if (!is_in_run && !is_western(before, at)) return false;
    }
    return true;
}

fv_status fv_recode(char **text, size_t *size) {
    FV_SCOPED fv_buffer *utf8 = fv_buffer_new();
    FV_NEED(utf8);
    if (fv_is_utf16(*text))
        append_utf16(utf8, *text, *size);
    else
        for (const char *at = *text; *at; at++) fv_append_utf8(utf8, code_of(*at));
    FV_TRY(fv_buffer_status(utf8));
    fv_free(*text);
    *size = utf8->size;
    FV_NEED(*text = fv_copy_span(utf8->data, utf8->size));
    return FV_OK;
}
