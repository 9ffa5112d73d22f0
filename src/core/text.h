/* Numbers as text in any locale, and help with misspelt names. */
#ifndef FV_CORE_TEXT_H
#define FV_CORE_TEXT_H

#include "core/table.h"

#include <stdio.h>

/* Returned by value, so that `fv_number_text(x).text` can be an argument. */
typedef struct fv_short_text {
    char text[192];
} fv_short_text;

/* The fewest digits that read back as the same double, or with fv_float_text the same float. */
fv_short_text fv_number_text(double value);
fv_short_text fv_float_text(float value);

/* strtod in the C locale. */
double fv_read_number(const char *text, const char **end);

/* Collects the known names that an unknown one might have meant. */
typedef struct fv_guess {
    const char *given;
    char nearest[96];
    int distance;
    char known[400];
} fv_guess;

void fv_guess_consider(fv_guess *guess, const char *name, size_t length);

/* Fails with `unknown KIND "given"`, then the nearest name or else the known ones. */
fv_status fv_guess_fail(const fv_guess *guess, fv_status code, const char *kind);

/* The same, where the known names are a table's keys. */
fv_status fv_fail_unknown_key(fv_status code, const char *kind, const char *given,
                              const fv_table *known);

/* The position of `word` in "one|two|three", whatever its case; -1 if it is not there. */
int fv_word_index(const char *words, const char *word);

/* The word at a position; empty past the last. */
fv_short_text fv_word_at(const char *words, int index);

void fv_guess_words(fv_guess *guess, const char *words);

#define FV_BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Whether a byte of UTF-8 is not the first of its character. */
static inline bool fv_is_continuation(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* The bytes of one character; 0 if they are not UTF-8. */
int fv_utf8_length(const char *at);

#define FV_NOT_UTF8 "the byte 0x%02x is not UTF-8"
fv_status fv_check_utf8(const char *text);

/* Where a byte is in a text, as an editor shows it: both count from 1, and columns characters. */
typedef struct fv_place {
    long long line, column;
} fv_place;

fv_place fv_place_in(const char *text, const char *at);

bool fv_starts_with(const char *text, const char *start);
bool fv_ends_with(const char *text, const char *ending);

#endif
