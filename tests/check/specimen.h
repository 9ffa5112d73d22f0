/* A user's layer that can be told to go wrong in one way: y = x + scale * w * tanh(x) on [N, 3],
 * with a weight for each column, plus the same of a second input if there is one. */
#ifndef TESTS_CHECK_SPECIMEN_H
#define TESTS_CHECK_SPECIMEN_H

#include <fovea/fovea.h>

/* Returns a new one. Options: `scale`, and `fault`, whose values specimen.c lists. */
fv_layer *specimen_new(const char *options);

/* Releases the references that the leaking faults have kept. */
void specimen_release_leaks(void);

#endif
