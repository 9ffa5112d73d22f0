#include "io/csv_number.h"

#include "core/text.h"

#include <string.h>

#define DIGITS "0123456789"
#define MINUS_SIGN "\xe2\x88\x92"

/* Copies a cell as strtod reads it. */
typedef struct scanner {
    const char *at;
    char plain[128];
    size_t used;
} scanner;

static bool skip(scanner *s, const char *text) {
    bool is_there = fv_starts_with(s->at, text);
    if (is_there) s->at += strlen(text);
    return is_there;
}

static size_t copy_digits(scanner *s) {
    size_t count = 0;
    for (; *s->at >= '0' && *s->at <= '9'; count++) s->plain[s->used++] = *s->at++;
    return count;
}

static void copy_sign(scanner *s) {
    if (!skip(s, "+") && (skip(s, "-") || skip(s, MINUS_SIGN))) s->plain[s->used++] = '-';
}

static bool skip_thousands_mark(scanner *s, char decimal) {
    return skip(s, decimal == '.' ? "," : ".") || skip(s, " ") || skip(s, "'") ||
           skip(s, "\xc2\xa0") || skip(s, "\xe2\x80\xaf") || skip(s, "\xe2\x80\x99");
}

bool fv_csv_number(const char *cell, char decimal, double *value) {
    scanner s = {.at = cell};
    if (strlen(cell) >= sizeof s.plain) return false;
    copy_sign(&s);
    bool may_be_grouped = *s.at != '0';
    size_t digits = copy_digits(&s);
    may_be_grouped &= digits >= 1 && digits <= 3;
    may_be_grouped &= !strpbrk(s.at, "eE"); /* the point in 1.234E+03 is a decimal one */
    while (may_be_grouped && *s.at && *s.at != decimal && skip_thousands_mark(&s, decimal))
        if (copy_digits(&s) != 3) return false;
    if (*s.at == decimal) {
        s.at++;
        s.plain[s.used++] = '.';
        digits += copy_digits(&s);
    }
    if (*s.at && (skip(&s, "e") || skip(&s, "E"))) {
        s.plain[s.used++] = 'e';
        copy_sign(&s);
        if (!copy_digits(&s)) return false;
    }
    if (*s.at || digits == 0) return false;
    if (value) *value = fv_read_number(s.plain, &s.at);
    return true;
}

bool fv_csv_looks_numeric(const char *cell) {
    static const char trimmings[] = DIGITS ".,'() %$€£¥\xc2\xa0\xe2\x80\xaf" MINUS_SIGN;
    const char *unsigned_part = cell + strspn(cell, "+-$");
    return (strpbrk(cell, DIGITS) && !unsigned_part[strspn(unsigned_part, trimmings)]) ||
           fv_csv_number(cell, '.', NULL) || fv_csv_number(cell, ',', NULL);
}

bool fv_csv_is_missing(const char *cell) {
    if (*cell >= '0' && *cell <= '9') return false;
    return !*cell || fv_word_index("na|n/a|#n/a|nan|null|?|-", cell) >= 0;
}
