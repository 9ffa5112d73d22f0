#include "core/expression.h"

#include "core/floats.h"
#include "core/text.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *spelling;
    int arity;
} operators[] = {
#define X(name, spelling, arity, meaning) {spelling, arity},
    FV_OPERATORS(X)
#undef X
};

/* The infix operators, from the loosest binding to the tightest. */
static const struct {
    fv_operator first, last;
} levels[] = {{FV_DO_LESS_EQUAL, FV_DO_NOT_EQUAL},
              {FV_DO_ADD, FV_DO_SUBTRACT},
              {FV_DO_MULTIPLY, FV_DO_DIVIDE}};

enum { MAX_DEPTH = 32, SHOWN_EACH_SIDE = 40, HIGHEST_MULTIPLIED_POWER = 4 };

typedef struct parser {
    fv_expression *out;
    const char *text, *at;
    const fv_operand *operands;
    int operand_count, depth;
    int known[FV_MAX_LOADS]; /* an operand's term plus one, once it has been used */
    fv_status status;
} parser;

/* The text around a place in it, as printable ASCII. */
static fv_short_text excerpt(const char *text, const char *at) {
    const char *start = at - FV_MIN(at - text, SHOWN_EACH_SIDE);
    const char *end = at + strnlen(at, SHOWN_EACH_SIDE);
    fv_short_text shown;
    snprintf(shown.text, sizeof shown.text, "%s%.*s%s", start > text ? "..." : "",
             (int)(end - start), start, *end ? "..." : "");
    for (char *c = shown.text; *c; c++)
        if (*c < ' ' || *c > '~') *c = *c > 0 && *c < ' ' ? ' ' : '?';
    return shown;
}

/* After a failure parsing runs on to its end, with term 0 standing for whatever is missing. */
static int give_up(parser *p, fv_status status) {
    p->status = status;
    p->at += strlen(p->at);
    return 0;
}

static int fail(parser *p, const char *problem) {
    if (p->status != FV_OK) return give_up(p, p->status);
    return give_up(p, fv_fail(FV_ERROR_OPTION, "%s at column %d of \"%s\"", problem,
                              (int)(p->at - p->text) + 1, excerpt(p->text, p->at).text));
}

static int fail_limit(parser *p, const char *what, int limit) {
    if (p->status != FV_OK) return give_up(p, p->status);
    return give_up(p, fv_fail(FV_ERROR_OPTION, "it needs more than %d %s", limit, what));
}

static void skip_spaces(parser *p) {
    while (*p->at == ' ' || *p->at == '\t' || *p->at == '\r' || *p->at == '\n') p->at++;
}

static bool accept(parser *p, const char *spelling) {
    skip_spaces(p);
    if (*p->at != *spelling || strncmp(p->at, spelling, strlen(spelling)) != 0) return false;
    p->at += strlen(spelling);
    return true;
}

int fv_expression_add_term(fv_expression *expression, fv_term term) {
    for (int i = 0; i < expression->term_count; i++)
        if (memcmp(&expression->terms[i], &term, sizeof term) == 0) return i;
    if (expression->term_count == FV_MAX_TERMS) return FV_NO_TERM;
    expression->terms[expression->term_count] = term;
    return expression->term_count++;
}

static int add_term(parser *p, int kind, int a, int b, int c) {
    int place = fv_expression_add_term(
        p->out, (fv_term){(uint16_t)kind, {(uint16_t)a, (uint16_t)b, (uint16_t)c}});
    return place == FV_NO_TERM ? fail_limit(p, "operations", FV_MAX_TERMS) : place;
}

static int add_number(parser *p, double number, bool is_literal) {
    fv_expression *out = p->out;
    int place = is_literal ? 0 : out->number_count;
    while (place < out->number_count && !(out->is_literal[place] && out->numbers[place] == number))
        place++;
    if (place == FV_MAX_NUMBERS) return fail_limit(p, "different numbers", FV_MAX_NUMBERS);
    out->numbers[place] = number;
    out->is_literal[place] = is_literal;
    out->number_count = FV_MAX(out->number_count, place + 1);
    return add_term(p, FV_DO_NUMBER, place, 0, 0);
}

static int parse_level(parser *p, int level);

static int parse_text(parser *p, const char *text) {
    const char *outer_text = p->text, *outer_at = p->at;
    p->text = p->at = text;
    int term = parse_level(p, 0);
    if (*p->at) fail(p, *p->at == ')' ? "no bracket is open" : "expected an operator");
    p->text = outer_text;
    p->at = outer_at;
    return term;
}

static int add_operand(parser *p, const fv_operand *operand) {
    if (operand->term) return *operand->term;
    if (operand->text) return parse_text(p, operand->text);
    if (!operand->tensor) return add_number(p, operand->number, false);
    p->out->tensors[p->out->tensor_count] = operand->tensor;
    return add_term(p, FV_DO_LOAD, p->out->tensor_count++, 0, 0);
}

static int parse_call(parser *p, int kind) {
    int a = parse_level(p, 0), rest[] = {a, a};
    for (int i = 1; i < operators[kind].arity; i++)
        rest[i - 1] = accept(p, ",") ? parse_level(p, 0) : fail(p, "expected a comma");
    return accept(p, ")") ? add_term(p, kind, a, rest[0], rest[1]) : fail(p, "expected `)`");
}

static bool spells(const char *name, size_t length, const char *word) {
    return strncmp(name, word, length) == 0 && word[length] == '\0';
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

size_t fv_name_length(const char *text) {
    const char *c = text;
    while ((*c >= 'a' && *c <= 'z') || (*c >= 'A' && *c <= 'Z') || *c == '_' ||
           (c > text && is_digit(*c)))
        c++;
    return (size_t)(c - text);
}

static int fail_unknown(parser *p, const char *name, size_t length, bool is_function) {
    if (p->status != FV_OK) return give_up(p, p->status);
    fv_short_text given;
    snprintf(given.text, sizeof given.text, "%.*s", (int)FV_MIN(length, 60), name);
    fv_guess guess = {.given = given.text};
    for (int i = FV_DO_MIN; is_function && i < FV_DO_LOAD; i++)
        fv_guess_consider(&guess, operators[i].spelling, strlen(operators[i].spelling));
    for (int i = 0; !is_function && i < p->operand_count; i++)
        fv_guess_consider(&guess, p->operands[i].name, strlen(p->operands[i].name));
    fv_guess_fail(&guess, FV_ERROR_OPTION, is_function ? "function" : "name");
    return give_up(p, fv_fail_within("at column %d of \"%s\"", (int)(name - p->text) + 1,
                                     excerpt(p->text, name).text));
}

static int parse_name(parser *p) {
    const char *name = p->at;
    size_t length = fv_name_length(name);
    if (length == 0) return fail(p, "expected a value");
    p->at += length;
    if (accept(p, "(")) {
        for (int kind = FV_DO_MIN; kind < FV_DO_LOAD; kind++)
            if (spells(name, length, operators[kind].spelling)) return parse_call(p, kind);
        return fail_unknown(p, name, length, true);
    }
    for (int i = 0; i < p->operand_count; i++) {
        if (!spells(name, length, p->operands[i].name)) continue;
        if (!p->known[i]) p->known[i] = add_operand(p, &p->operands[i]) + 1;
        return p->known[i] - 1;
    }
    return fail_unknown(p, name, length, false);
}

static int parse_number(parser *p) {
    const char *end;
    double number = fv_read_number(p->at, &end);
    if (end > p->at + strspn(p->at, "0123456789.eE+-")) return fail(p, "expected a decimal number");
    if (isinf(number)) return fail(p, "the number is too large");
    p->at = end;
    return add_number(p, number, true);
}

static int parse_value(parser *p) {
    if (accept(p, "(")) {
        int term = parse_level(p, 0);
        return accept(p, ")") ? term : fail(p, "expected `)`");
    }
    return is_digit(p->at[*p->at == '.']) ? parse_number(p) : parse_name(p);
}

/* Small whole powers are products, which are many times faster. */
static int add_power(parser *p, int base, int exponent) {
    if (p->status != FV_OK) return 0;
    const fv_term *term = &p->out->terms[exponent];
    bool is_literal = term->kind == FV_DO_NUMBER && p->out->is_literal[term->arguments[0]];
    double power = is_literal ? p->out->numbers[term->arguments[0]] : 0;
    if (power < 1 || power > HIGHEST_MULTIPLIED_POWER || power != floor(power))
        return add_term(p, FV_DO_POW, base, exponent, base);
    int product = base;
    for (int i = 1; i < (int)power; i++)
        product = add_term(p, FV_DO_MULTIPLY, product, base, product);
    return product;
}

static int parse_factor(parser *p);

static int parse_signed_power(parser *p) {
    if (accept(p, "+")) return parse_factor(p);
    if (accept(p, "-")) {
        int a = parse_factor(p);
        return add_term(p, FV_DO_NEGATE, a, a, a);
    }
    int base = parse_value(p);
    if (accept(p, "^")) return add_power(p, base, parse_factor(p));
    return strncmp(p->at, "**", 2) == 0 ? fail(p, "a power is written `^`, but there is `**`")
                                        : base;
}

/* All recursion passes through here. */
static int parse_factor(parser *p) {
    if (p->depth > MAX_DEPTH) return fail(p, "it is nested more than 32 deep");
    p->depth++;
    int term = parse_signed_power(p);
    p->depth--;
    return term;
}

static int parse_level(parser *p, int level) {
    if (level == FV_LENGTH(levels)) return parse_factor(p);
    int a = parse_level(p, level + 1);
    for (bool is_chained = false;; is_chained = true) {
        skip_spaces(p);
        const char *place = p->at;
        fv_operator kind = levels[level].first;
        while (kind <= levels[level].last && !accept(p, operators[kind].spelling)) kind++;
        if (kind > levels[level].last) return a;
        if (is_chained && level == 0) { /* C and Python disagree on what that means */
            p->at = place;
            return fail(p, "a second comparison needs brackets");
        }
        int b = parse_level(p, level + 1);
        a = add_term(p, (int)kind, a, b, a);
    }
}

fv_status fv_expression_extend(fv_expression *expression, const char *text,
                               const fv_operand *operands, int count, int *term) {
    parser p = {expression, text, text, operands, .operand_count = FV_MIN(count, FV_MAX_LOADS)};
    *term = parse_text(&p, text);
    return p.status;
}

fv_status fv_expression_parse(fv_expression *expression, const char *text,
                              const fv_operand *operands, int count) {
    FV_OWN_FLOATS();
    fv_expression_clear(expression);
    expression->result_count = 1;
    return fv_expression_extend(expression, text, operands, count, &expression->results[0]);
}

void fv_expression_prune(fv_expression *expression) {
    bool is_needed[FV_MAX_TERMS] = {0};
    for (int i = 0; i < expression->result_count; i++) is_needed[expression->results[i]] = true;
    for (int i = expression->term_count - 1; i >= 0; i--)
        for (int j = 0; is_needed[i] && expression->terms[i].kind < FV_DO_LOAD && j < 3; j++)
            is_needed[expression->terms[i].arguments[j]] = true;
    uint16_t places[FV_MAX_TERMS] = {0}, kept = 0;
    for (int i = 0; i < expression->term_count; i++) {
        if (!is_needed[i]) continue;
        fv_term term = expression->terms[i];
        for (int j = 0; term.kind < FV_DO_LOAD && j < 3; j++)
            term.arguments[j] = places[term.arguments[j]];
        places[i] = kept;
        expression->terms[kept++] = term;
    }
    expression->term_count = kept;
    for (int i = 0; i < expression->result_count; i++)
        expression->results[i] = places[expression->results[i]];
}
