/* A small, broad workload that leaves a digest of all its numbers. It does no arithmetic of its
 * own, so it may run with every floating-point trap on; and it asserts nothing, so on any
 * thread. */
#ifndef TESTS_RELIABILITY_HOSTS_TOUR_H
#define TESTS_RELIABILITY_HOSTS_TOUR_H

#include "support/test.h"

typedef struct tour {
    const char *prefix; /* of the paths of its files */
    int threads;        /* of its contexts */

    /* NULL, or called from each kind of callback that the library has. */
    void (*in_callback)(const char *kind);
    uint64_t digest;
} tour;

enum { TOUR_CALLBACK_KINDS = 10 };

/* These run on the test's device. The second only reads and writes files of each kind. */
fv_status take_tour(tour *t);
fv_status tour_files(tour *t);

/* test_path, in memory where the system allows it, since each save waits for the disk. It must be
 * the test's first path. */
const char *unsynced_path(const char *name);

/* Fold values into a digest, and fail for NULL. */
fv_status digest_tensor(uint64_t *digest, const fv_tensor *tensor);
fv_status digest_buffer(uint64_t *digest, const fv_buffer *buffer);

#endif
