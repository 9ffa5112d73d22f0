/* The flags that say how to read a table or arrays, as the library's options. */
#ifndef CLI_DATA_FLAGS_H
#define CLI_DATA_FLAGS_H

#include "arguments.h"

/* Those that `train` and `predict` share. */
#define READING_FLAGS                                                                              \
    OPTIONAL_FLAG("--input", "NAME", TEXT, input, "the array of inputs in a .npz (x)"),            \
        OPTIONAL_FLAG("--layout", "stored|nhwc|nhw", CHOICE, layout,                               \
                      "the axes of an array of images (as its shape shows)"),                      \
        OPTIONAL_FLAG("--fill-missing", NULL, SWITCH, fill_missing,                                \
                      "a table's missing input counts as its column's mean"),                      \
        OPTIONAL_FLAG("--delimiter", "comma|semicolon|tab|bar", CHOICE, delimiter,                 \
                      "between a table's cells (as the file shows)"),                              \
        OPTIONAL_FLAG("--decimal", "point|comma", CHOICE, decimal,                                 \
                      "a table's decimal mark (as the file shows)")

/* Returns new option text for data of this kind. Fails, as a wrong call, if a flag is given that is
 * for another. */
char *reading_options(const arguments *args, fv_data_kind kind);

/* Rewrites the current error, with a flag in place of each option that it names. */
void name_flags_in_error(bool is_for_validation);

#endif
