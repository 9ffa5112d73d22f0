/* Failing each allocation in turn: the library's own, and cJSON's. */
#include "support/allocation.h"

#include "refcount/error.h"

#include <cjson/cJSON.h>
#include <errno.h>
#include <stdlib.h>

static struct {
    atomic_llong made, live;
    int64_t failing; /* the number of the first allocation that fails */
    bool lasting;
    int spared; /* the depth of the scopes in which none is counted or fails */
} faults;

static void *allocate(size_t bytes) {
    int64_t number = faults.spared ? -1 : atomic_fetch_add(&faults.made, 1);
    if (number == faults.failing || (faults.lasting && number > faults.failing)) {
        errno = ENOMEM;
        return NULL;
    }
    atomic_fetch_add(&faults.live, 1);
    return malloc(bytes);
}

static void release(void *memory) {
    if (memory) atomic_fetch_sub(&faults.live, 1);
    free(memory);
}

static cJSON_Hooks hooks;

static void *allocate_for_library(size_t bytes, void *user) {
    (void)user;
    return hooks.malloc_fn(bytes);
}

static void release_for_library(void *memory, void *user) {
    (void)user;
    hooks.free_fn(memory);
}

fv_status test_hook_allocations(void *(*allocator)(size_t), void (*releaser)(void *)) {
    FV_TRY(fv_set_allocator(
        &(fv_allocator){sizeof(fv_allocator), allocate_for_library, release_for_library, NULL}));
    hooks = (cJSON_Hooks){allocator, releaser};
    cJSON_InitHooks(&hooks);
    return FV_OK;
}

fv_status test_unhook_allocations(void) {
    cJSON_InitHooks(NULL);
    return fv_set_allocator(NULL);
}

int test_begin_sparing(void) {
    return faults.spared++;
}

void test_end_sparing(const int *depth) {
    faults.spared = *depth;
}

bool test_end_allocation_failures(void) {
    faults.lasting = false;
    return atomic_load(&faults.made) > faults.failing;
}

/* Returns the number of runs that met a failure. */
static int64_t fail_in_turn(fv_status (*job)(void), bool lasting, int stride, const char *file,
                            int line) {
    int64_t failures = 0;
    for (faults.failing = lasting ? stride / 2 : 0;; faults.failing += stride, failures++) {
        faults.lasting = lasting;
        atomic_store(&faults.made, 0);
        fv_error_clear();
        fv_status status = job();
        bool met_failure = atomic_load(&faults.made) > faults.failing;
        bool is_allowed = status == FV_OK || (met_failure && status == FV_ERROR_MEMORY);
        long long leaked = atomic_load(&faults.live);
        if (!test_assert(is_allowed && leaked == 0, file, line,
                         "with allocation %lld failing%s: status %d, %lld blocks leaked",
                         (long long)faults.failing, lasting ? ", and all after it" : "",
                         (int)status, leaked))
            return failures;
        if (!met_failure) return failures;
    }
}

int64_t test_fail_some_allocations(fv_status (*job)(void), int stride, const char *file, int line) {
    if (!test_assert(test_hook_allocations(allocate, release) == FV_OK, file, line,
                     "the allocator cannot be set"))
        return 0;
    int64_t failures = fail_in_turn(job, false, stride, file, line);
    failures += fail_in_turn(job, true, stride, file, line);
    faults.lasting = false;
    faults.failing = -1;
    test_unhook_allocations();
    return failures;
}

void test_fail_each_allocation(fv_status (*job)(void), const char *file, int line) {
    test_assert(test_fail_some_allocations(job, 1, file, line) > 0, file, line,
                "the job met no failure");
}
