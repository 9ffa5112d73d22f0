/* The command line. A command's table of flags drives its parsing, its checks and its help. */
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "support.h"

enum { MAX_FLAGS = 64, SHAPES_SIZE = 1024 };

/* All that any command can be told. What was not given is zero. */
typedef struct arguments {
    const char *device, *precision, *weights, *format;
    const char *model, *inputs, *data, *out, *loss, *optimizer;
    const char *validation, *best_by, *checkpoint, *resume;
    const char *report, *time_on;
    const char *images, *freeze, *thaw, *new_head, *trace;
    const char *target, *validation_target, *input, *task, *ignore, *keep, *delimiter, *decimal;
    const char *validation_input, *categories, *layout;
    const char *augment, *history, *plot;
    int64_t seed, memory_limit, epochs, batch, samples, accumulate, patience, checkpoint_every;
    double min_delta;
    bool help, training, no_shuffle, drop_last, infer, json, layers, profile, deterministic,
        find_nan;
    bool no_normalize, fill_missing, probabilities, dot;
    char shapes[SHAPES_SIZE]; /* as the library reads them: "4,3,8,8 4" */
} arguments;

typedef enum flag_kind {
    FLAG_SWITCH,  /* bool */
    FLAG_TEXT,    /* const char * */
    FLAG_CHOICE,  /* const char *: one of the words in `value` */
    FLAG_INTEGER, /* int64_t */
    FLAG_COUNT,   /* int64_t, from 1 */
    FLAG_AMOUNT,  /* double, from 0 */
    FLAG_SHAPE    /* char[SHAPES_SIZE]; the one kind that may be repeated */
} flag_kind;

/* One row of a table, which ends with a NULL name. */
typedef struct flag {
    const char *name;  /* "--out", or in capitals for an operand */
    const char *value; /* what the help calls its value; NULL for a switch or an operand */
    size_t offset;     /* of its field in `arguments` */
    flag_kind kind;
    bool required;
    const char *help;
} flag;

#define REQUIRED_FLAG(name, value, kind, field, help)                                              \
    { name, value, offsetof(arguments, field), FLAG_##kind, true, help }
#define OPTIONAL_FLAG(name, value, kind, field, help)                                              \
    { name, value, offsetof(arguments, field), FLAG_##kind, false, help }

typedef struct command {
    const char *name, *summary;
    const flag *flags; /* besides those that every command takes */
    fv_status (*run)(const arguments *args);
} command;

/* Reads the words after the command's name, up to a NULL, into zeroed arguments. It stops at
 * `--help`. Fails as a wrong call. */
fv_status parse_arguments(const command *cmd, char *const *words, arguments *args);

void print_usage(FILE *stream, const command *cmd);
void print_help(const command *cmd);

#endif
