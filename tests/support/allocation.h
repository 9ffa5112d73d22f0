/* Finer control over failing allocations than EXPECT_SURVIVES_ALLOCATION_FAILURES has. */
#ifndef TESTS_SUPPORT_ALLOCATION_H
#define TESTS_SUPPORT_ALLOCATION_H

#include "support/test.h"

/* Routes the library's memory and cJSON's through these. Both fail while the library holds any. */
fv_status test_hook_allocations(void *(*allocator)(size_t), void (*releaser)(void *));
fv_status test_unhook_allocations(void);

/* As EXPECT_SURVIVES_ALLOCATION_FAILURES, for one allocation in `stride`. Returns the number of
 * runs that met a failure. */
int64_t test_fail_some_allocations(fv_status (*job)(void), int stride, const char *file, int line);

/* Within a job: gives the memory back for the rest of the run, and tells whether any had failed. */
bool test_end_allocation_failures(void);

/* Within a job: until the scope ends, no allocation is counted or fails. */
#define TEST_SPARE_ALLOCATIONS()                                                                   \
    __attribute__((cleanup(test_end_sparing), unused)) const int sparing_ = test_begin_sparing()
int test_begin_sparing(void);
void test_end_sparing(const int *depth);

#endif
