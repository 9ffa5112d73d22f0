/* Runs the registered tests through CUnit: all, or those whose "suite/name@device" holds one of
 * the arguments. An argument that starts with ! leaves tests out. To spread the chosen tests over N
 * processes, --part=I/N runs every Nth of them from the Ith, counting from 0. */
#define _XOPEN_SOURCE 700 /* NOLINT(bugprone-reserved-identifier): for nftw */

#include "support/test.h"

#include <CUnit/Basic.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_RUNS = 4096, MAX_PATHS = 256, NAME_SIZE = 160 };

typedef struct test_run {
    char suite[NAME_SIZE], name[NAME_SIZE];
    void (*run)(void);
    const char *device;
    bool is_optional;
} test_run;

static test_run runs[MAX_RUNS];
static int run_count, passed, failed, skipped;

static struct {
    const test_run *run;
    const char *skipped_because;
    char folder[NAME_SIZE], *paths[MAX_PATHS];
    int path_count;
} current;

static void add_run(const char *file, const char *name, void (*run)(void), test_kind kind,
                    const char *device) {
    if (run_count == MAX_RUNS) abort();
    test_run *added = &runs[run_count++];
    const char *suite = file; /* a compiler cache may have made the path relative */
    for (const char *found; (found = strstr(suite, "tests/"));) suite = found + strlen("tests/");
    snprintf(added->suite, NAME_SIZE, "%.*s", (int)strcspn(suite, "."), suite);
    snprintf(added->name, NAME_SIZE, kind == ONCE ? "%s" : "%s@%s", name, device);
    added->run = run;
    added->device = device;
    added->is_optional = kind == ON_EACH_DEVICE && strcmp(device, "opencl") == 0;
}

void test_register(const char *file, const char *name, void (*run)(void), test_kind kind) {
    if (kind == ONCE || kind == ON_EACH_DEVICE || kind == ON_ALL)
        add_run(file, name, run, kind, "cpu");
    if (kind != ONCE && kind != ON_OPENCL) add_run(file, name, run, kind, "cuda");
    if (kind != ONCE && kind != ON_GPU) add_run(file, name, run, kind, "opencl");
}

const char *test_name(void) {
    static char full[2 * NAME_SIZE + 1];
    snprintf(full, sizeof full, "%s/%s", current.run->suite, current.run->name);
    return full;
}

const char *test_device(void) {
    return current.run->device;
}

bool test_on_gpu(void) {
    return strcmp(test_device(), "cpu") != 0;
}

bool test_on_cuda(void) {
    return strcmp(test_device(), "cuda") == 0;
}

/* OpenCL has no sparse products, so what their tests try there is the fallback to the CPU. */
static bool must_fall_back(void) {
    return strcmp(test_device(), "opencl") == 0 &&
           (strstr(current.run->suite, "sparse") || strstr(current.run->name, "sparse"));
}

fv_context *test_context(const char *options) {
    const char *strict = must_fall_back() ? "strict=false, " : "strict=true, ";
    char text[256];
    snprintf(text, sizeof text, "device=%s, %s%s", test_device(),
             options && strstr(options, "strict") ? "" : strict, options ? options : "");
    return fv_context_new(text);
}

void test_skip(const char *reason) {
    current.skipped_because = reason;
}

const char *test_path(const char *name) {
    if (!current.folder[0]) {
        const char *parent = getenv("TMPDIR");
        snprintf(current.folder, NAME_SIZE, "%s/fovea-test-XXXXXX", parent ? parent : "/tmp");
        if (!mkdtemp(current.folder)) abort();
    }
    size_t size = strlen(current.folder) + strlen(name) + 2;
    char *path = malloc(size);
    if (!path || current.path_count == MAX_PATHS) abort();
    snprintf(path, size, "%s/%s", current.folder, name);
    for (int i = 0; i < current.path_count; i++) {
        if (strcmp(current.paths[i], path) != 0) continue;
        free(path);
        return current.paths[i];
    }
    return current.paths[current.path_count++] = path;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_files(void) {
    if (current.folder[0]) nftw(current.folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    for (int i = 0; i < current.path_count; i++) free(current.paths[i]);
}

bool test_assert(bool holds, const char *file, int line, const char *format, ...) {
    char message[2048] = "";
    if (!holds) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(message, sizeof message, format, arguments);
        va_end(arguments);
        printf("%s:%d: %s\n", file, line, message);
        if (fv_error_code() != FV_OK) printf("    last error: %s\n", fv_error());
    }
    CU_assertImplementation(holds, (unsigned)line, message, file, "", CU_FALSE);
    return holds;
}

bool test_has_gpu(void) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cuda");
    return ctx != NULL;
}

static bool has_device(void) {
    FV_SCOPED fv_context *ctx = test_on_gpu() ? test_context(NULL) : NULL;
    return ctx || !test_on_gpu();
}

static void run_checked(const test_run *run) {
    int64_t live = fv_live_objects(NULL);
    unsigned assertions = CU_get_number_of_asserts();
    fv_error_clear();
    run->run();
    if (!current.skipped_because)
        EXPECT_THAT(CU_get_number_of_asserts() > assertions, "the test asserts nothing");
    if (fv_live_objects(NULL) == live) return;
    FV_SCOPED fv_buffer *census = fv_census();
    EXPECT_THAT(false, "objects are left alive:\n%s", fv_buffer_data(census));
}

static const test_run *current_run(void) {
    const test_run *run = runs;
    while (strcmp(run->name, CU_get_current_test()->pName) != 0 ||
           strcmp(run->suite, CU_get_current_suite()->pName) != 0)
        run++;
    return run;
}

static void run_current(void) {
    unsigned failures = CU_get_number_of_failure_records();
    memset(&current, 0, sizeof current);
    current.run = current_run();
    if (!has_device())
        test_skip(test_on_cuda() ? "no GPU" : "no OpenCL device");
    else
        run_checked(current.run);
    remove_files();
    test_restore_variables();

    if (CU_get_number_of_failure_records() > failures) {
        failed++;
        printf("FAILED  %s/%s\n", current.run->suite, current.run->name);
    } else if (current.skipped_because) {
        skipped++;
        printf("skipped %s/%s: %s\n", current.run->suite, current.run->name,
               current.skipped_because);
    } else {
        passed++;
        printf("passed  %s/%s\n", current.run->suite, current.run->name);
    }
    fflush(stdout);
}

static bool is_chosen(const test_run *run, char **patterns, int count) {
    char full[2 * NAME_SIZE + 1];
    snprintf(full, sizeof full, "%s/%s", run->suite, run->name);
    bool wanted = false, any_wanted = false;
    for (int i = 0; i < count; i++) {
        if (patterns[i][0] == '-') continue;
        bool excludes = patterns[i][0] == '!',
             matches = strstr(full, patterns[i] + excludes) != NULL;
        if (excludes && matches) return false;
        any_wanted |= !excludes;
        wanted |= matches;
    }
    return wanted || !any_wanted;
}

static bool read_part(const char *option, long *part, long *parts) {
    static const char name[] = "--part=";
    if (strncmp(option, name, strlen(name)) != 0) return false;
    char *end;
    *part = strtol(option + strlen(name), &end, 10);
    if (*end != '/') return false;
    *parts = strtol(end + 1, &end, 10);
    return !*end && *part >= 0 && *part < *parts;
}

int main(int argc, char **argv) {
    long part = 0, parts = 1, chosen = 0;
    bool wants_optional = false;
    for (int i = 1; i < argc; i++) {
        bool is_opencl = strcmp(argv[i], "--opencl") == 0;
        wants_optional |= is_opencl;
        if (argv[i][0] != '-' || is_opencl || read_part(argv[i], &part, &parts)) continue;
        fprintf(
            stderr,
            "usage: fovea_tests [--opencl] [--part=I/N] [WORDS | !WORDS]..., with 0 <= I < N\n");
        return 2;
    }
    if (CU_initialize_registry() != CUE_SUCCESS) return EXIT_FAILURE;
    for (const test_run *run = runs; run < runs + run_count; run++) {
        if (run->is_optional && !wants_optional) continue;
        if (!is_chosen(run, argv + 1, argc - 1) || chosen++ % parts != part) continue;
        CU_pSuite suite = CU_get_suite(run->suite);
        if (!CU_add_test(suite ? suite : CU_add_suite(run->suite, NULL, NULL), run->name,
                         run_current))
            return EXIT_FAILURE;
    }
    CU_run_all_tests();
    bool ok = CU_get_number_of_failure_records() == 0 && passed + skipped > 0;
    CU_cleanup_registry();
    if (passed + failed + skipped == 0) printf("no test has such a name\n");
    printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
