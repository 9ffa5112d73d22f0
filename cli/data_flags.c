#include "data_flags.h"

#include <stdlib.h>
#include <string.h>

enum { IMAGES = 1 << FV_DATA_OTHER, TABLE = 1 << FV_DATA_TABLE, ARRAYS = 1 << FV_DATA_ARRAYS };

typedef struct reading_flag {
    const char *name, *value; /* the second is NULL if it was not given */
    const char *option;
    int kinds;
    bool is_list;
} reading_flag;

/* Puts quotes around the value, or around each name in a list. */
static char *quoted(const reading_flag *f) {
    char *text = allocate(3 * strlen(f->value) + sizeof "[\"\"]", 1), *end = text;
    if (!text) return NULL;
    end += sprintf(end, f->is_list ? "[\"" : "\"");
    for (const char *at = f->value; *at; at++) {
        if (!f->is_list || *at != ',') {
            *end++ = *at;
            continue;
        }
        end += sprintf(end, "\",\"");
        at += strspn(at + 1, " ");
    }
    sprintf(end, f->is_list ? "\"]" : "\"");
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
    if (strchr(f->value, '"'))
        return fv_fail(FV_ERROR_ARGUMENT, "%s: a name may not hold a double quote", f->name);
    SCOPED_MEMORY char *value = quoted(f);
    SCOPED_MEMORY char *before = *options;
    *options = value ? format_text("%s%s=%s, ", before, f->option, value) : NULL;
    NEED(*options);
    return FV_OK;
}

char *reading_options(const arguments *args, fv_data_kind kind) {
    const reading_flag flags[] = {
        {"--target", args->target, "target", TABLE | ARRAYS, false},
        {"--task", args->task, "task", TABLE | ARRAYS, false},
        {"--no-normalize", args->no_normalize ? "false" : NULL, "normalize", TABLE | ARRAYS, false},
        {"--ignore", args->ignore, "ignore", TABLE, true},
        {"--keep", args->keep, "keep", TABLE, true},
        {"--fill-missing", args->fill_missing ? "true" : NULL, "fill_missing", TABLE, false},
        {"--delimiter", args->delimiter, "delimiter", TABLE, false},
        {"--decimal", args->decimal, "decimal", TABLE, false},
        {"--input", args->input, "input", ARRAYS, false},
        {"--validation-target", args->validation_target, NULL, ARRAYS, false},
        {"--images", args->images, NULL, IMAGES, false}};
    char *options = allocate(1, 1);
    for (size_t i = 0; options && i < sizeof flags / sizeof *flags; i++) {
        if (!flags[i].value || append_option(&options, &flags[i], kind) == FV_OK) continue;
        free(options);
        return NULL;
    }
    return options;
}
