/* The program `fovea`: picks a command, and turns its outcome into a message and an exit status. */
#include "commands.h"
#include "signals.h"
#include "spelling.h"
#include "system.h"

#include <string.h>

enum { EXIT_OK = 0, EXIT_FAILED = 1, EXIT_WRONG_CALL = 2 };

static const command *const commands[] = {
    &train_command, &predict_command, &eval_command, &convert_command,
    &check_command, &bench_command,   &info_command, NULL};

static void print_overview(FILE *stream) {
    fprintf(stream, "usage: fovea COMMAND [ARGUMENTS]\n\n");
    for (const command *const *cmd = commands; *cmd; cmd++)
        fprintf(stream, "  %-9s%s\n", (*cmd)->name, (*cmd)->summary);
    fprintf(stream, "\n`fovea COMMAND --help` lists a command's flags; `fovea --version` prints "
                    "the version.\n");
}

static const command *find_command(const char *name) {
    guess g = {.given = name, .length = (int)strlen(name)};
    for (const command *const *cmd = commands; *cmd; cmd++) {
        if (strcmp((*cmd)->name, name) == 0) return *cmd;
        guess_consider(&g, (*cmd)->name);
    }
    guess_consider(&g, "--help");
    guess_consider(&g, "--version");
    guess_fail(&g, "command");
    return NULL;
}

static bool asks_for_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

/* Sets `cmd` as soon as it is known, for the message after a failure. */
static fv_status run(char *const *words, const command **cmd) {
    if (!words[0]) return fv_fail(FV_ERROR_ARGUMENT, "a command is missing");
    if (strcmp(words[0], "--version") == 0) {
        printf("fovea %s\n", fv_version());
        return FV_OK;
    }
    arguments args = {.help = asks_for_help(words[0])};
    if (args.help && (!words[1] || asks_for_help(words[1]))) {
        print_overview(stdout);
        return FV_OK;
    }
    NEED(*cmd = find_command(words[args.help]));
    TRY(parse_arguments(*cmd, words + 1, &args));
    if (!args.help) return (*cmd)->run(&args);
    print_help(*cmd);
    return FV_OK;
}

int main(int argc, char **argv) {
    const command *cmd = NULL;
    survive_file_limit();
    fv_status status = run(argv + (argc > 0), &cmd);
    if (status == FV_OK) status = flush_output();
    if (status == FV_OK) return EXIT_OK;
    fflush(stdout); /* results come before the error, also in a shared pipe */
    fprintf(stderr, "fovea: %s\n", fv_error());
    if (status == FV_ERROR_INTERRUPTED) obey_signal();
    if (status != FV_ERROR_ARGUMENT) return EXIT_FAILED;
    if (cmd)
        print_usage(stderr, cmd);
    else
        print_overview(stderr);
    return EXIT_WRONG_CALL;
}
