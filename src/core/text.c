#include "core/text.h"

#include "core/floats.h"
#include "core/os.h"

#include <stdlib.h>
#include <string.h>

static fv_short_text shortest(double value, bool is_float) {
    FV_OWN_FLOATS();
    fv_short_text number;
    void *locale = fv_os_enter_c_locale();
    for (int digits = is_float ? 6 : 15; digits <= 17; digits++) {
        snprintf(number.text, sizeof number.text, "%.*g", digits, value);
        double back = strtod(number.text, NULL);
        if (is_float ? (float)back == (float)value : back == value) break;
    }
    fv_os_leave_c_locale(locale);
    if (strcmp(number.text, "-0") == 0)
        return (fv_short_text){"-0.0"}; /* "-0" reads as an integer */
    return number;
}

fv_short_text fv_number_text(double value) {
    return shortest(value, false);
}

fv_short_text fv_float_text(float value) {
    return shortest(value, true);
}

double fv_read_number(const char *text, const char **end) {
    FV_OWN_FLOATS();
    char *stop;
    void *locale = fv_os_enter_c_locale();
    double value = strtod(text, &stop);
    fv_os_leave_c_locale(locale);
    *end = stop;
    return value;
}

static int lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

/* Edits from one to the other, where swapping two neighbours is one edit and case is none. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
    enum { LONGEST = sizeof((fv_guess *)0)->nearest };
    if (a_length >= LONGEST || b_length >= LONGEST) return LONGEST;
    int rows[3][LONGEST] = {{0}};
    for (int i = 0; i <= a_length; i++) {
        int *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (int j = 0; j <= b_length; j++) {
            row[j] = i + j;
            if (i == 0 || j == 0) continue;
            int replace = above[j - 1] + (lower(a[i - 1]) != lower(b[j - 1]));
            row[j] = FV_MIN(replace, FV_MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = FV_MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void fv_guess_consider(fv_guess *guess, const char *name, size_t length) {
    int name_length = (int)FV_MIN(length, 1000), given_length = (int)strnlen(guess->given, 1000);
    int distance = edit_distance(guess->given, given_length, name, name_length);
    bool is_prefix = given_length >= 3 && given_length < name_length &&
                     strncmp(name, guess->given, (size_t)given_length) == 0;
    bool is_close = is_prefix || distance <= (given_length + 1) / 3;
    if (is_close && (!guess->nearest[0] || distance < guess->distance)) {
        snprintf(guess->nearest, sizeof guess->nearest, "%.*s", name_length, name);
        guess->distance = distance;
    }
    size_t used = strlen(guess->known), room = sizeof guess->known - used;
    if (fv_ends_with(guess->known, "...")) return;
    if (length + sizeof ", , ..." > room)
        snprintf(guess->known + used, room, "%s...", used ? ", " : "");
    else
        snprintf(guess->known + used, room, "%s%.*s", used ? ", " : "", name_length, name);
}

fv_status fv_guess_fail(const fv_guess *guess, fv_status code, const char *kind) {
    if (guess->nearest[0])
        return fv_fail(code, "unknown %s \"%.200s\"; did you mean \"%s\"?", kind, guess->given,
                       guess->nearest);
    return fv_fail(code, "unknown %s \"%.200s\"; known: %s", kind, guess->given,
                   guess->known[0] ? guess->known : "none");
}

fv_status fv_fail_unknown_key(fv_status code, const char *kind, const char *given,
                              const fv_table *known) {
    fv_guess guess = {.given = given};
    for (int64_t i = 0; i < known->count; i++)
        fv_guess_consider(&guess, fv_table_key(known, i), strlen(fv_table_key(known, i)));
    return fv_guess_fail(&guess, code, kind);
}

static const char *next_word(const char *words) {
    words += strcspn(words, "|");
    return *words ? words + 1 : words;
}

int fv_word_index(const char *words, const char *word) {
    for (int index = 0; *words; index++, words = next_word(words)) {
        size_t length = strcspn(words, "|"), same = 0;
        while (same < length && lower(words[same]) == lower(word[same])) same++;
        if (same == length && word[same] == '\0') return index;
    }
    return -1;
}

fv_short_text fv_word_at(const char *words, int index) {
    fv_short_text word = {""};
    for (int i = 0; i < index && *words; i++) words = next_word(words);
    if (index >= 0) snprintf(word.text, sizeof word.text, "%.*s", (int)strcspn(words, "|"), words);
    return word;
}

void fv_guess_words(fv_guess *guess, const char *words) {
    for (; *words; words = next_word(words)) fv_guess_consider(guess, words, strcspn(words, "|"));
}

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
            return fv_fail(FV_ERROR_FORMAT, FV_NOT_UTF8, (unsigned char)*text);
    return FV_OK;
}

fv_place fv_place_in(const char *text, const char *at) {
    fv_place place = {1, 1};
    if (fv_starts_with(text, FV_BYTE_ORDER_MARK)) text += strlen(FV_BYTE_ORDER_MARK);
    for (; text < at; text++) {
        bool ends_line = *text == '\n' || (*text == '\r' && text[1] != '\n');
        place.line += ends_line;
        place.column = ends_line ? 1 : place.column + !fv_is_continuation(*text);
    }
    return place;
}

bool fv_starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

bool fv_ends_with(const char *text, const char *ending) {
    size_t length = strlen(text), ending_length = strlen(ending);
    return length >= ending_length && strcmp(text + length - ending_length, ending) == 0;
}
