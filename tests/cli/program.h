/* Runs the program `fovea` as a child process, and writes the files that it is given. */
#ifndef TESTS_CLI_PROGRAM_H
#define TESTS_CLI_PROGRAM_H

#include "support/test.h"

#include <sys/types.h>

enum { PRINTED_SIZE = 8192 };

typedef struct outcome {
    int status; /* -1 if it did not start, or did not end by itself */
    int signal; /* that ended it, or 0 */
    char out[PRINTED_SIZE], err[PRINTED_SIZE];
} outcome;

/* The child may not fall back to the CPU. `words` ends with NULL. Standard output goes to the file
 * `stdout_path`, or for NULL to `out`. */
outcome run_program(const char *stdout_path, const char *const *words);

/* The same for any command, in two lists. */
outcome run_command(const char *stdout_path, const char *const *start, const char *const *words);

/* The same in two halves. */
typedef struct child {
    pid_t id; /* 0 if it did not start */
    FILE *out, *err;
} child;
child start_command(const char *stdout_path, const char *const *start, const char *const *words);
outcome wait_for_child(child c);

#define FOVEA_INTO(stdout_path, ...) run_program(stdout_path, (const char *[]){__VA_ARGS__, NULL})
#define FOVEA(...) FOVEA_INTO(NULL, __VA_ARGS__)
#define FOVEA_ON_DEVICE(...) FOVEA(__VA_ARGS__, "--device", test_device())

/* The status is this, and the words are on standard output for 0, else on standard error. */
#define EXPECT_EXIT(run, status, words) expect_exit(run, status, words, __FILE__, __LINE__)
bool expect_exit(outcome run, int status, const char *words, const char *file, int line);

/* The number that follows `words` in `text`; NaN if they are not there. */
double number_after(const char *text, const char *words);

/* These write a file in the test's folder, and lend its path. */
const char *file_of_bytes(const char *name, const void *bytes, size_t size);
const char *file_of_text(const char *name, const char *text);

typedef struct named_tensor {
    const char *name;
    fv_tensor *tensor; /* taken */
} named_tensor;

#define FILE_OF_TENSORS(name, ...) file_of_tensors(name, FV_LIST(named_tensor, __VA_ARGS__))
const char *file_of_tensors(const char *name, const named_tensor *tensors, int count);

/* A dense layer from 2 to 2, with the weight [[1, 2], [3, 4]] and the bias [10, 20]. */
const char *file_of_dense_model(void);

/* Other weights for that layer. */
const char *file_of_weights_with_a_nan(void);

/* Returns a new reference to a weight of a saved model. */
fv_tensor *saved_weight(const char *path, const char *name);

bool file_exists(const char *path);

#endif
