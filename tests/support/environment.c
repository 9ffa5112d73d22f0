/* Environment variables that last for one test. */
#include "support/test.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_VARIABLES = 32 };

static struct { char *name, *value; } originals[MAX_VARIABLES];
static int changed_count;

static void assign(const char *name, const char *value) {
    if ((value ? setenv(name, value, 1) : unsetenv(name)) != 0) abort();
}

static void remember(const char *name) {
    for (int i = 0; i < changed_count; i++)
        if (strcmp(originals[i].name, name) == 0) return;
    if (changed_count == MAX_VARIABLES) abort();
    const char *value = getenv(name);
    originals[changed_count].name = strdup(name);
    originals[changed_count++].value = value ? strdup(value) : NULL;
}

void test_set_variable(const char *name, const char *value) {
    remember(name);
    assign(name, value);
}

bool test_is_thorough(void) {
    const char *value = getenv("FOVEA_TEST_THOROUGH");
    return value && strcmp(value, "1") == 0;
}

void test_restore_variables(void) {
    for (int i = 0; i < changed_count; i++) {
        assign(originals[i].name, originals[i].value);
        free(originals[i].name);
        free(originals[i].value);
    }
    changed_count = 0;
}

const char *test_use_kernels(int index) {
    if (test_on_gpu()) return index == 0 ? test_device() : NULL;
    const char *sets[3];
    int count = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512bw")) sets[count++] = "avx512";
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) sets[count++] = "avx2";
#elif defined(__aarch64__)
    sets[count++] = "neon";
#endif
    sets[count++] = "portable";
    if (index >= count) return NULL;
    test_set_variable("FOVEA_CPU_KERNELS", sets[index]);
    return sets[index];
}
