#include "io/csv.h"

#include "core/text.h"
#include "io/csv_number.h"
#include "io/encoding.h"
#include "io/foreign.h"

#include <string.h>

#define NO_BREAK_SPACE "\xc2\xa0"
#define ADVICE "save the sheet as \"CSV UTF-8\""

enum { LINES_SAMPLED = 64 };

void fv_csv_free(fv_csv *csv) {
    fv_free(csv->text);
    fv_free(csv->cells);
    fv_free(csv->rows);
}

/* Turns CRLF and CR into LF. */
static void unify_line_ends(char *text) {
    char *to = text;
    for (const char *from = text; *from; from++)
        if (*from != '\r' || from[1] != '\n') *to++ = (char)(*from == '\r' ? '\n' : *from);
    *to = '\0';
}

static fv_status check_lines_are_utf8(char *text) {
    for (long long line = 1; *text; line++) {
        char *end = text + strcspn(text, "\n"), ending = *end;
        *end = '\0';
        if (fv_check_utf8(text) != FV_OK) return fv_fail_within("line %lld: " ADVICE, line);
        *end = ending;
        text = end + (ending != '\0');
    }
    return FV_OK;
}

/* Makes it UTF-8 if it is in another encoding that can be told. */
static fv_status recode(char **text, size_t *size) {
    bool is_utf16 = fv_is_utf16(*text), is_ascii = true;
    for (size_t i = 0; i < *size; i++) is_ascii &= (unsigned char)(*text)[i] < 0x80;
    if (!is_utf16 && (is_ascii || !fv_looks_like_windows_1252(*text) || strlen(*text) < *size))
        return FV_OK;
    return fv_recode(text, size);
}

static fv_status load_text(fv_csv *csv, const char *path) {
    FV_SCOPED_READER fv_reader reader = {0};
    FV_TRY(fv_reader_open(&reader, path));
    FV_NEED(csv->text = fv_reader_text(&reader, 0, reader.size));
    if (fv_starts_with(csv->text, "PK\3\4") || fv_starts_with(csv->text, "\xd0\xcf\x11\xe0"))
        return fv_fail(FV_ERROR_FORMAT, "it is a workbook or an archive: " ADVICE);
    size_t size = (size_t)reader.size;
    csv->was_utf16 = fv_is_utf16(csv->text);
    FV_TRY(recode(&csv->text, &size));
    if (strlen(csv->text) < size)
        return fv_fail_foreign(&(fv_reader){.memory = csv->text, .size = size},
                               "a table of UTF-8 text");
    unify_line_ends(csv->text);
    return check_lines_are_utf8(csv->text);
}

/* How many of the first lines agree on a number of these, other than none, outside quotes. */
static int agreement_on(const char *text, char delimiter) {
    size_t counts[LINES_SAMPLED] = {0};
    int best = 0;
    for (int line = 0; line < LINES_SAMPLED && *(text += strspn(text, "\n")); line++) {
        for (bool is_quoted = false; *text && *text != '\n'; text++) {
            is_quoted ^= *text == '"';
            counts[line] += !is_quoted && *text == delimiter;
        }
        int alike = 0;
        for (int i = 0; counts[line] && i <= line; i++) alike += counts[i] == counts[line];
        best = FV_MAX(best, alike);
    }
    return best;
}

/* The comma loses a tie, since it is also a decimal mark. */
static char find_delimiter(const char *text) {
    if (fv_starts_with(text, "sep=") && text[4] && strchr(&FV_DELIMITERS[1], text[4]))
        return text[4]; /* Excel's hint, which then passes for a title */
    char found = ',';
    int best = 0;
    for (const char *delimiter = &FV_DELIMITERS[1]; *delimiter; delimiter++) {
        int agreement = agreement_on(text, *delimiter);
        if (agreement > best) found = *delimiter;
        best = FV_MAX(best, agreement);
    }
    return found;
}

static char *trimmed(char *start, char *end) {
    *end = '\0';
    while (*start == ' ' || *start == '\t' || fv_starts_with(start, NO_BREAK_SPACE))
        start += *start == NO_BREAK_SPACE[0] ? 2 : 1;
    while (end > start && (end[-1] == ' ' || end[-1] == '\t' ||
                           (end - start > 1 && memcmp(end - 2, NO_BREAK_SPACE, 2) == 0)))
        end -= end[-1] == NO_BREAK_SPACE[1] ? 2 : 1;
    *end = '\0';
    return start;
}

typedef struct splitter {
    char *from, *to; /* a cell is unquoted in place */
    long long line;
    char delimiter;
} splitter;

static bool is_at_cell_end(const splitter *s) {
    return !*s->from || *s->from == '\n' || *s->from == s->delimiter;
}

static fv_status copy_quoted(splitter *s) {
    long long opened = s->line;
    for (s->from++; *s->from && (*s->from != '"' || s->from[1] == '"'); s->from++) {
        s->from += *s->from == '"';
        s->line += *s->from == '\n';
        *s->to++ = *s->from;
    }
    bool is_closed = *s->from == '"';
    s->from += is_closed;
    /* Text after a quote on a later line shows that it was the next cell's opening one. */
    if (is_closed && (s->line == opened || is_at_cell_end(s))) return FV_OK;
    return fv_fail(FV_ERROR_FORMAT, "line %lld: a quote is opened and not closed", opened);
}

/* `ending` gets the character after the cell. */
static fv_status split_cell(splitter *s, const char **cell, char *ending) {
    s->from += strspn(s->from, " ");
    char *start = s->to = s->from;
    if (*s->from == '"') FV_TRY(copy_quoted(s));
    while (!is_at_cell_end(s)) *s->to++ = *s->from++;
    *ending = *s->from;
    s->from += *ending != '\0';
    *cell = trimmed(start, s->to);
    return FV_OK;
}

static fv_status split_row(fv_csv *csv, splitter *s) {
    fv_csv_row row = {.first = csv->cell_count, .line = s->line};
    bool is_blank = true;
    for (char ending = s->delimiter; ending == s->delimiter; row.count++) {
        size_t index = row.first + row.count;
        const char **cells = fv_grow(csv->cells, &csv->cell_capacity, index + 1, sizeof *cells);
        FV_NEED(cells);
        csv->cells = cells;
        FV_TRY(split_cell(s, &cells[index], &ending));
        is_blank &= !*cells[index];
    }
    s->line++;
    if (is_blank) return FV_OK;
    fv_csv_row *rows = fv_grow(csv->rows, &csv->row_capacity, csv->row_count + 1, sizeof *rows);
    FV_NEED(rows);
    csv->rows = rows;
    rows[csv->row_count++] = row;
    csv->cell_count += row.count;
    return FV_OK;
}

fv_status fv_csv_read(fv_csv *csv, const char *path, char delimiter) {
    FV_TRY(load_text(csv, path));
    char *text = csv->text + (fv_starts_with(csv->text, FV_BYTE_ORDER_MARK) ? 3 : 0);
    csv->delimiter = (char)(delimiter ? delimiter : find_delimiter(text));
    splitter s = {text, text, 1, csv->delimiter};
    while (*s.from) FV_TRY(split_row(csv, &s));
    return csv->row_count ? FV_OK : fv_fail(FV_ERROR_FORMAT, "it is empty");
}

void fv_csv_print_text(fv_buffer *out, const char *text) {
    char first = text[strspn(text, " ")];
    bool is_number = fv_csv_number(text, '.', NULL) || fv_csv_number(text, ',', NULL);
    bool is_formula = first && strchr("=+-@\t\r\n", first) && !is_number;
    /* Any delimiter is quoted: a spreadsheet may split at another one than ours. */
    bool is_quoted = is_formula || strpbrk(text, "\",;|\t\r\n");
    fv_buffer_print(out, "%s%s", is_quoted ? "\"" : "", is_formula ? "'" : "");
    for (; *text; text++) fv_buffer_append(out, *text == '"' ? "\"\"" : text, 1 + (*text == '"'));
    if (is_quoted) fv_buffer_append(out, "\"", 1);
}
