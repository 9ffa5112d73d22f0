#include "core/json_text.h"

#include <string.h>

#define NO_BREAK_SPACE "\xc2\xa0"
#define DIGITS "0123456789"

enum { LONGEST_NUMBER = 63 }; /* in cJSON */

const char *fv_json_skip_string(const char *at) {
    for (at++; *(at += strcspn(at, "\"\\")) == '\\';) at += at[1] ? 2 : 1;
    return *at ? at + 1 : at;
}

/* The length of the comment or no-break space that starts here, or 0. */
static size_t filler_length(const char *at) {
    if (*at == '#' || (*at == '/' && at[1] == '/')) return strcspn(at, "\r\n");
    const char *end = *at == '/' && at[1] == '*' ? strstr(at + 2, "*/") : NULL;
    if (end) return (size_t)(end + 2 - at);
    return at[0] == NO_BREAK_SPACE[0] && at[1] == NO_BREAK_SPACE[1] ? 2 : 0;
}

static bool is_space(char byte) {
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

/* The length of what is copied in one piece. A comment that is not closed takes all the rest, or
 * else each later one would look for its end too. */
static size_t piece_length(const char *at) {
    if (*at == '"') return (size_t)(fv_json_skip_string(at) - at);
    return *at == '/' && at[1] == '*' ? strlen(at) : 1;
}

size_t fv_json_tidy(char *text) {
    char *to = text, *comma = NULL, last = ',';
    for (const char *at = text; *at;) {
        size_t filler = filler_length(at);
        for (size_t i = 0; i < filler; i++)
            if (!fv_is_continuation(at[i])) *to++ = (char)(is_space(at[i]) ? at[i] : ' ');
        at += filler;
        if (filler) continue;
        if (comma && (*at == ']' || *at == '}')) *comma = ' ';
        if (!is_space(*at)) {
            comma = *at == ',' && !strchr("[{,:", last) ? to : NULL;
            last = *at;
        }
        size_t length = piece_length(at);
        if (to != at) memmove(to, at, length);
        to += length;
        at += length;
    }
    *to = '\0';
    return (size_t)(to - text);
}

static const char *first_token(const char *text) {
    text += fv_starts_with(text, FV_BYTE_ORDER_MARK) ? strlen(FV_BYTE_ORDER_MARK) : 0;
    return text + strspn(text, FV_JSON_SPACE);
}

const char *fv_json_find_value(const char *text, int64_t number) {
    const char *at = first_token(text);
    while (*at && number > 0) {
        bool is_before_value = strchr("[{,", *at);
        at = *at == '"' ? fv_json_skip_string(at) : at + 1;
        at += strspn(at, FV_JSON_SPACE);
        number -= is_before_value && *at != ']' && *at != '}';
    }
    return at;
}

/* Each reader moves past what it reads and returns NULL, or stops at a fault and returns that. */
typedef struct reader {
    const char *at;
    int levels_left;
    char cause[64]; /* of a fault that names a byte */
} reader;

static const char TOO_DEEP[] = "", TRUNCATED[] = "it is truncated, or lacks a closing bracket";

static char peek(reader *r) {
    while (is_space(*r->at)) r->at++;
    return *r->at;
}

static bool accept(reader *r, char wanted) {
    bool is_there = peek(r) == wanted;
    r->at += is_there;
    return is_there;
}

/* The bytes of the character that starts here; 0 if it may not stand in a text as it is. */
static int plain_length(const char *at) {
    return (unsigned char)*at < ' ' ? 0 : (unsigned char)*at < 0x80 ? 1 : fv_utf8_length(at);
}

static const char *misplaced_byte(reader *r) {
    unsigned byte = (unsigned char)*r->at;
    snprintf(r->cause, sizeof r->cause,
             byte < ' ' ? "the control character \\u%04x must be escaped, in a string"
                        : FV_NOT_UTF8,
             byte);
    return r->cause;
}

/* Names the habits of other languages and of word processors. */
static const char *unexpected(reader *r, const char *expected) {
    static const char *const habits[][2] = {
        {"'|\xe2\x80\x98|\xe2\x80\x9c|\xe2\x80\x9d|\xe2\x80\x9e",
         "text goes in plain double quotes"},
        {"True|False|None|TRUE|FALSE|NULL", "JSON spells these true, false and null"},
        {"NaN|Infinity|-Infinity|nan|inf|-inf", "a number must be finite"},
        {"(", "a list goes in square brackets"},
        {"\xe2\x88\x92|\xe2\x80\x93", "a minus sign is a plain hyphen"},
        {"\xe2\x80\x89|\xe2\x80\x8b|\xe2\x80\xaf|\xe3\x80\x80|" FV_BYTE_ORDER_MARK,
         "this starts with an invisible character, or an unusual space"},
        {"/*", "this comment is not closed, or not allowed here"}};
    if (!*r->at) return TRUNCATED;
    if (!plain_length(r->at)) return misplaced_byte(r);
    for (int i = 0; i < FV_LENGTH(habits); i++) {
        fv_short_text start;
        for (int j = 0; *(start = fv_word_at(habits[i][0], j)).text; j++) {
            if (!fv_starts_with(r->at, start.text)) continue;
            char next = r->at[strlen(start.text)];
            if (!strchr("TFNni", *r->at) || strchr(",]}" FV_JSON_SPACE, next)) return habits[i][1];
        }
    }
    return expected;
}

/* -1 unless it is \u and four hexadecimal digits. */
static long escaped_unit(const char *at) {
    long unit = 0;
    if (at[0] != '\\' || at[1] != 'u') return -1;
    for (int i = 2; i < 6; i++) {
        static const char digits[] = DIGITS "abcdef";
        const char *digit = at[i] >= '0' ? strchr(digits, at[i] | 0x20) : NULL;
        if (!digit) return -1;
        unit = 16 * unit + (digit - digits);
    }
    return unit;
}

static const char *read_escape(reader *r) {
    long unit = escaped_unit(r->at);
    if (unit < 0 && !strchr("\"\\/bfnrt", r->at[1]))
        return "a backslash must be doubled, unless it starts an escape";
    if (unit == 0) return "a text cannot hold the character 0";
    bool is_pair = unit >> 10 == 0x36 && escaped_unit(r->at + 6) >> 10 == 0x37;
    if (unit >> 11 == 0x1b && !is_pair) return "this is half of a surrogate pair";
    r->at += is_pair ? 12 : 2;
    return NULL;
}

static const char *read_string(reader *r) {
    const char *start = r->at, *at = start + 1;
    for (int length;;) {
        while (*at != '"' && *at != '\\' && (length = plain_length(at))) at += length;
        r->at = at;
        if (*at != '\\' || !at[1]) break;
        const char *fault = read_escape(r);
        if (fault) return fault;
        at = r->at;
    }
    if (!strchr("\"\\\r\n", *at)) return misplaced_byte(r);
    r->at = *at == '"' ? at + 1 : start;
    return *at == '"' ? NULL : "this text is truncated, or lacks its closing quote on this line";
}

static const char *read_number(reader *r) {
    const char *first = r->at + (*r->at == '-'), *end = first + strspn(first, DIGITS);
    if (*end == '.' && (end == first || !strspn(end + 1, DIGITS)))
        return "a number needs a digit on each side of its point";
    if (end == first) return unexpected(r, "expected a value; text goes in double quotes");
    if (*first == '0' && end - first > 1) return "a number may not have a leading zero";
    if (*end == '.') end += 1 + strspn(end + 1, DIGITS);
    if (*end == 'e' || *end == 'E') {
        const char *exponent = end + 1 + (end[1] == '+' || end[1] == '-');
        if (strspn(exponent, DIGITS)) end = exponent + strspn(exponent, DIGITS);
    }
    if (strspn(end, "eExX.")) return "expected a decimal number";
    if (end - r->at > LONGEST_NUMBER) return "a number may have at most 63 characters";
    r->at = end;
    return NULL;
}

static const char *read_scalar(reader *r) {
    static const char *const words[] = {"true", "false", "null"};
    for (int i = 0; i < FV_LENGTH(words); i++) {
        if (*r->at != *words[i] || !fv_starts_with(r->at, words[i])) continue;
        r->at += strlen(words[i]);
        return NULL;
    }
    const char *fault = read_number(r);
    return fault && !strpbrk(r->at, ",]}") ? TRUNCATED : fault;
}

static const char *read_key(reader *r) {
    if (strspn(r->at, DIGITS) && r->at[-1] == ',' && strspn(r->at - 2, DIGITS))
        return "a number's decimal mark is a point, and it has no other marks";
    if (peek(r) != '"') return unexpected(r, "expected a key in double quotes");
    const char *fault = read_string(r);
    return fault || accept(r, ':') ? fault : unexpected(r, "expected a colon after the key");
}

static const char *read_value(reader *r) {
    if (peek(r) == '"') return read_string(r);
    if (*r->at != '[' && *r->at != '{') return read_scalar(r);
    if (r->levels_left-- == 0) return TOO_DEEP;
    char closer = *r->at++ == '[' ? ']' : '}';
    for (bool is_first = true; !accept(r, closer); is_first = false) {
        if (!is_first && !accept(r, ','))
            return unexpected(r, closer == ']' ? "expected a comma or `]` before this"
                                               : "expected a comma or `}` before this");
        if (peek(r) == closer) return "a comma may not come before a closing bracket";
        const char *fault = closer == '}' ? read_key(r) : NULL;
        if (fault || (fault = read_value(r))) return fault;
    }
    r->levels_left++;
    return NULL;
}

/* The text at a fault, or before it if the fault is a byte that cannot be shown. */
static fv_short_text quotation(const char *at, fv_place place) {
    enum { MOST_QUOTED = 24 };
    const char *start = at, *end = at;
    while (end - at < MOST_QUOTED && plain_length(end)) end += plain_length(end);
    if (end == at && *at) start -= FV_MIN(place.column - 1, MOST_QUOTED);
    while (start < at && (fv_is_continuation(*start) || *start == ' ')) start++;
    fv_short_text quoted = {""};
    if (start < end)
        snprintf(quoted.text, sizeof quoted.text, ", %s `%.*s`", start < at ? "after" : "near",
                 (int)(end - start), start);
    return quoted;
}

fv_status fv_json_check_syntax(const char *text, int most_depth) {
    reader r = {.at = first_token(text), .levels_left = most_depth};
    if (!*r.at) return fv_fail(FV_ERROR_FORMAT, "it is empty");
    const char *fault = read_value(&r);
    if (!fault && !peek(&r)) return FV_OK;
    fv_place place = fv_place_in(text, r.at);
    if (fault == TOO_DEEP)
        return fv_fail(FV_ERROR_FORMAT,
                       "the JSON is nested more than %d deep at line %lld, column %lld", most_depth,
                       place.line, place.column);
    return fv_fail(FV_ERROR_FORMAT, "invalid JSON at line %lld, column %lld%s: %s", place.line,
                   place.column, quotation(r.at, place).text,
                   fault ? fault : "the JSON has ended before this");
}
