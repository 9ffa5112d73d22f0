#include "cli/program.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_WORDS = 48 };

extern char **environ;

static void read_and_close(FILE *file, char *text) {
    if (!file) return;
    if (fseek(file, 0, SEEK_SET) == 0) text[fread(text, 1, PRINTED_SIZE - 1, file)] = '\0';
    fclose(file);
}

child start_command(const char *stdout_path, const char *const *start, const char *const *words) {
    char *argv[MAX_WORDS] = {0};
    int count = 0;
    while (*start) argv[count++] = (char *)*start++;
    while (*words && count < MAX_WORDS - 1) argv[count++] = (char *)*words++;
    child c = {.out = tmpfile(), .err = tmpfile()};
    if (!c.out || !c.err) return c;
    if (!getenv("FOVEA_STRICT")) test_set_variable("FOVEA_STRICT", "1");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(c.out), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(c.err), STDERR_FILENO);
    if (stdout_path)
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, stdout_path,
                                         O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all); /* a shell has its background jobs ignore Ctrl-C */
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    if (posix_spawnp(&c.id, argv[0], &actions, &attributes, argv, environ) != 0) c.id = 0;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return c;
}

outcome wait_for_child(child c) {
    int status = 0;
    bool has_ended = c.id > 0 && waitpid(c.id, &status, 0) == c.id;
    outcome run = {.status = has_ended && WIFEXITED(status) ? WEXITSTATUS(status) : -1,
                   .signal = has_ended && WIFSIGNALED(status) ? WTERMSIG(status) : 0};
    read_and_close(c.out, run.out);
    read_and_close(c.err, run.err);
    return run;
}

outcome run_command(const char *stdout_path, const char *const *start, const char *const *words) {
    return wait_for_child(start_command(stdout_path, start, words));
}

outcome run_program(const char *stdout_path, const char *const *words) {
    return run_command(stdout_path, (const char *[]){BUILD_FOLDER "/fovea", NULL}, words);
}

bool expect_exit(outcome run, int status, const char *words, const char *file, int line) {
    /* A sanitizer's finding ends the child with status 1, as bad input does. */
    bool holds = run.status == status && strstr(status ? run.err : run.out, words) &&
                 !strstr(run.err, "Sanitizer") && !strstr(run.err, "runtime error");
    return test_assert(holds, file, line, "expected status %d and \"%s\", got %d and:\n%s%s",
                       status, words, run.status, run.err, run.out);
}

double number_after(const char *text, const char *words) {
    const char *found = strstr(text, words);
    return found ? strtod(found + strlen(words), NULL) : NAN;
}

const char *file_of_bytes(const char *name, const void *bytes, size_t size) {
    const char *path = test_path(name);
    FILE *file = fopen(path, "wb");
    EXPECT(file && fwrite(bytes, 1, size, file) == size);
    if (file) fclose(file);
    return path;
}

const char *file_of_text(const char *name, const char *text) {
    return file_of_bytes(name, text, strlen(text));
}

const char *file_of_tensors(const char *name, const named_tensor *tensors, int count) {
    FV_SCOPED fv_dict *dict = fv_dict_new();
    for (int i = 0; i < count; i++) {
        EXPECT_OK(fv_dict_put(dict, tensors[i].name, tensors[i].tensor));
        fv_unref(tensors[i].tensor);
    }
    const char *path = test_path(name);
    EXPECT_OK(fv_tensors_save(dict, path));
    return path;
}

const char *file_of_dense_model(void) {
    return file_of_text(
        "dense.json",
        "{\"fovea\": 1, \"type\": \"dense\", \"in_features\": 2, \"out_features\": 2, \"weights\": "
        "{"
        "\"weight\": {\"dtype\": \"F32\", \"shape\": [2, 2], \"values\": [1, 2, 3, 4]},"
        "\"bias\": {\"dtype\": \"F32\", \"shape\": [2], \"values\": [10, 20]}}}");
}

const char *file_of_weights_with_a_nan(void) {
    return FILE_OF_TENSORS("weights", {"weight", TENSOR(FV_F32, FV_SHAPE(2, 2), NAN, 0, 0, 0)},
                           {"bias", TENSOR(FV_F32, FV_SHAPE(2), 0, 0)});
}

fv_tensor *saved_weight(const char *path, const char *name) {
    FV_SCOPED fv_layer *model = fv_load(path, NULL);
    FV_SCOPED fv_dict *parameters = fv_layer_parameters(model);
    return fv_ref(fv_parameter_tensor(fv_dict_parameter(parameters, name)));
}

bool file_exists(const char *path) {
    return access(path, F_OK) == 0;
}
