#include "arguments.h"

#include "spelling.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const flag common_flags[] = {
    OPTIONAL_FLAG("--device", "DEVICE", TEXT, device,
                  "auto, cpu, cuda[:N] or opencl[:N] (FOVEA_DEVICE, else auto)"),
    OPTIONAL_FLAG("--precision", "f64|f32|tf32|bf16|f16", CHOICE, precision,
                  "replaces every layer's precision"),
    OPTIONAL_FLAG("--weights", "FILE", TEXT, weights,
                  "replaces the model's weights with those of a tensor or model file"),
    OPTIONAL_FLAG("--seed", "N", INTEGER, seed, "of new weights, shuffling and random inputs (0)"),
    OPTIONAL_FLAG("--deterministic", NULL, SWITCH, deterministic,
                  "has a GPU give the same bits on every run"),
    OPTIONAL_FLAG("--memory-limit", "MIB", COUNT, memory_limit,
                  "on the device, for tensors and their caches"),
    OPTIONAL_FLAG("--find-nan", NULL, SWITCH, find_nan,
                  "stops at the first layer that makes a NaN, and names it; slow"),
    OPTIONAL_FLAG("--help", NULL, SWITCH, help, "prints this text"),
    {0}};

/* The command's own flags and then the common ones; NULL past the last. */
static const flag *flag_at(const command *cmd, int index) {
    int own = 0;
    while (cmd->flags[own].name) own++;
    const flag *row = index < own ? &cmd->flags[index] : &common_flags[index - own];
    return index < MAX_FLAGS && row->name ? row : NULL;
}

static bool is_operand(const flag *row) {
    return row->name[0] != '-';
}

static fv_status fail_expected(const flag *row, const char *expected, const char *text) {
    return fv_fail(FV_ERROR_ARGUMENT, "%s: expected %s, got \"%s\"", row->name, expected, text);
}

static fv_status store_integer(const flag *row, const char *text, int64_t *field) {
    char *end;
    errno = 0;
    *field = strtoll(text, &end, 10);
    if (*end || errno) return fail_expected(row, "a whole number of up to 64 bits", text);
    return row->kind == FLAG_COUNT && *field < 1 ? fail_expected(row, "at least 1", text) : FV_OK;
}

static fv_status store_amount(const flag *row, const char *text, double *field) {
    char *end;
    *field = strtod(text, &end);
    return !*end && *field >= 0 ? FV_OK : fail_expected(row, "a number, at least 0", text);
}

static bool is_shape(const char *text) {
    for (size_t digits; (digits = strspn(text, "0123456789")); text += digits + 1)
        if (text[digits] != ',') return !text[digits];
    return false;
}

static fv_status append_shape(const flag *row, const char *text, char *shapes) {
    if (!is_shape(text)) return fail_expected(row, "sizes such as 4,3,8,8", text);
    size_t used = strlen(shapes), room = SHAPES_SIZE - used;
    if ((size_t)snprintf(shapes + used, room, "%s%s", used ? " " : "", text) < room) return FV_OK;
    return fv_fail(FV_ERROR_ARGUMENT, "%s: too many sizes", row->name);
}

static fv_status store(const flag *row, const char *text, arguments *args) {
    void *field = (char *)args + row->offset;
    if (row->kind == FLAG_SWITCH) {
        *(bool *)field = true;
        return text ? fail_expected(row, "no value", text) : FV_OK;
    }
    if (!text || !*text) return fv_fail(FV_ERROR_ARGUMENT, "%s needs a value", row->name);
    if (row->kind == FLAG_SHAPE) return append_shape(row, text, field);
    if (row->kind == FLAG_AMOUNT) return store_amount(row, text, field);
    if (row->kind == FLAG_INTEGER || row->kind == FLAG_COUNT)
        return store_integer(row, text, field);
    if (row->kind == FLAG_CHOICE && !is_among(text, strlen(text), row->value))
        return fail_expected(row, row->value, text);
    *(const char **)field = text;
    return FV_OK;
}

typedef struct parser {
    const command *cmd;
    char *const *next; /* the first word not yet read */
    bool given[MAX_FLAGS];
    arguments *args;
} parser;

static fv_status read_operand(parser *p, const char *word) {
    const flag *row;
    for (int i = 0; (row = flag_at(p->cmd, i)); i++) {
        if (!is_operand(row) || p->given[i]) continue;
        p->given[i] = true;
        return store(row, word, p->args);
    }
    return fv_fail(FV_ERROR_ARGUMENT, "unexpected argument \"%s\"", word);
}

/* From `--flag=value` or `--flag value`; NULL if there is none. */
static const char *read_value(parser *p, const flag *row, const char *after_name) {
    if (*after_name == '=') return after_name + 1;
    bool follows = row->kind != FLAG_SWITCH && *p->next && strncmp(*p->next, "--", 2) != 0;
    return follows ? *p->next++ : NULL;
}

static fv_status read_flag(parser *p, const char *word) {
    size_t length = strcspn(word, "=");
    guess g = {.given = word, .length = (int)length};
    const flag *row;
    for (int i = 0; (row = flag_at(p->cmd, i)); i++) {
        if (is_operand(row)) continue;
        guess_consider(&g, row->name);
        if (strlen(row->name) != length || strncmp(row->name, word, length) != 0) continue;
        if (p->given[i] && row->kind != FLAG_SHAPE)
            return fv_fail(FV_ERROR_ARGUMENT, "%s is given twice", row->name);
        p->given[i] = true;
        return store(row, read_value(p, row, word + length), p->args);
    }
    return guess_fail(&g, "flag");
}

fv_status parse_arguments(const command *cmd, char *const *words, arguments *args) {
    parser p = {.cmd = cmd, .next = words, .args = args};
    for (bool flags_ended = false; *p.next && !args->help;) {
        const char *word = *p.next++;
        if (flags_ended || word[0] != '-')
            TRY(read_operand(&p, word));
        else if (strcmp(word, "--") == 0)
            flags_ended = true;
        else
            TRY(read_flag(&p, strcmp(word, "-h") == 0 ? "--help" : word));
    }
    const flag *row;
    for (int i = 0; !args->help && (row = flag_at(cmd, i)); i++)
        if (row->required && !p.given[i])
            return fv_fail(FV_ERROR_ARGUMENT, "%s is missing", row->name);
    return FV_OK;
}

static int print_flag(FILE *stream, const char *before, const flag *row, const char *after) {
    return fprintf(stream, "%s%s%s%s%s", before, row->name, row->value ? " " : "",
                   row->value ? row->value : "", after);
}

void print_usage(FILE *stream, const command *cmd) {
    fprintf(stream, "usage: fovea %s", cmd->name);
    for (const flag *row = cmd->flags; row->name; row++)
        if (row->required || is_operand(row))
            print_flag(stream, row->required ? " " : " [", row, row->required ? "" : "]");
    fprintf(stream, " [FLAGS]\n");
}

void print_help(const command *cmd) {
    enum { COLUMN = 26 };
    print_usage(stdout, cmd);
    printf("\n%s\n\n", cmd->summary);
    const flag *row;
    for (int i = 0; (row = flag_at(cmd, i)); i++) {
        int width = print_flag(stdout, row == common_flags ? "\n  " : "  ", row, "");
        width -= row == common_flags;
        bool fits = width + 2 <= COLUMN;
        printf("%s%*s%s\n", fits ? "" : "\n", fits ? COLUMN - width : COLUMN, "", row->help);
    }
}
