#include "data_flags.h"

#include <stdlib.h>
#include <string.h>

enum { IMAGES = 1 << FV_DATA_OTHER, TABLE = 1 << FV_DATA_TABLE, ARRAYS = 1 << FV_DATA_ARRAYS };

typedef enum value_kind { WORD, NAME, NAMES } value_kind;

typedef struct reading_flag {
    const char *name, *value; /* the second is NULL if it was not given */
    const char *option;
    int kinds;
    value_kind value_kind;
} reading_flag;

/* Writes a name in quotes, and returns where it ends. In a list, that is at a comma, unless the
 * name is in quotes itself. */
static const char *copy_name(const char *at, bool is_in_list, char **to) {
    bool is_quoted = is_in_list && *at == '"' && strchr(at + 1, '"');
    const char *end = is_quoted ? strchr(++at, '"') : at + strcspn(at, is_in_list ? "," : "");
    *(*to)++ = '"';
    for (; at < end; at++) {
        if (*at == '"') *(*to)++ = '"';
        *(*to)++ = *at;
    }
    *(*to)++ = '"';
    return end + is_quoted;
}

/* Returns the value as option text. */
static char *value_text(const reading_flag *f) {
    if (f->value_kind == WORD) return format_text("%s", f->value);
    char *text = allocate(4 * strlen(f->value) + sizeof "[\"\"]", 1), *to = text;
    if (!text) return NULL;
    bool is_list = f->value_kind == NAMES;
    if (is_list) *to++ = '[';
    for (const char *at = copy_name(f->value, is_list, &to); *at;) {
        *to++ = ',';
        at = copy_name(at + strspn(at, ", "), is_list, &to);
    }
    to[0] = is_list ? ']' : '\0';
    to[is_list] = '\0';
    return text;
}

static fv_status append_option(char **options, const reading_flag *f, fv_data_kind kind) {
    if (!(f->kinds & 1 << kind))
        return fv_fail(FV_ERROR_ARGUMENT, "%s needs --data to be %s", f->name,
                       f->kinds == IMAGES   ? "a folder of images"
                       : f->kinds == TABLE  ? "a .csv or .tsv file"
                       : f->kinds == ARRAYS ? "a .npy or .npz file"
                                            : "a .csv, .tsv, .npy or .npz file");
    if (!f->option) return FV_OK;
    SCOPED_MEMORY char *value = value_text(f);
    SCOPED_MEMORY char *before = *options;
    *options = value ? format_text("%s%s=%s, ", before, f->option, value) : NULL;
    NEED(*options);
    return FV_OK;
}

char *reading_options(const arguments *args, fv_data_kind kind) {
    const reading_flag flags[] = {
        {"--target", args->target, "target", TABLE | ARRAYS, NAME},
        {"--task", args->task, "task", TABLE | ARRAYS, WORD},
        {"--no-normalize", args->no_normalize ? "false" : NULL, "normalize", TABLE | ARRAYS, WORD},
        {"--ignore", args->ignore, "ignore", TABLE, NAMES},
        {"--categories", args->categories, "categories", TABLE, NAMES},
        {"--keep", args->keep, "keep", TABLE, NAMES},
        {"--fill-missing", args->fill_missing ? "true" : NULL, "fill_missing", TABLE, WORD},
        {"--delimiter", args->delimiter, "delimiter", TABLE, WORD},
        {"--decimal", args->decimal, "decimal", TABLE, WORD},
        {"--input", args->input, "input", ARRAYS, NAME},
        {"--layout", args->layout, "layout", ARRAYS, WORD},
        {"--validation-input", args->validation_input, NULL, ARRAYS, NAME},
        {"--validation-target", args->validation_target, NULL, ARRAYS, NAME},
        {"--images", args->images, NULL, IMAGES, WORD}};
    char *options = allocate(1, 1);
    for (size_t i = 0; options && i < sizeof flags / sizeof *flags; i++) {
        if (!flags[i].value || append_option(&options, &flags[i], kind) == FV_OK) continue;
        free(options);
        return NULL;
    }
    return options;
}

void name_flags_in_error(bool is_for_validation) {
    const char *const names[][2] = {
        {"`target`", is_for_validation ? "--validation-target" : "--target"},
        {"`input`", is_for_validation ? "--validation-input" : "--input"},
        {"`ignore`", "--ignore"},
        {"`categories`", "--categories"},
        {"`fill_missing`", "--fill-missing"},
        {"`decimal`", "--decimal"},
        {"`layout`", "--layout"}};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *message = fv_error(), *at = strstr(message, names[i][0]);
        if (!at) continue;
        SCOPED_MEMORY char *text = format_text("%.*s%s%s", (int)(at - message), message,
                                               names[i][1], at + strlen(names[i][0]));
        if (text) fv_fail(fv_error_code(), "%s", text);
    }
}
