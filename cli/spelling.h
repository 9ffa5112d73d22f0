/* Finds the known name that a misspelt one most likely meant. */
#ifndef CLI_SPELLING_H
#define CLI_SPELLING_H

#include "support.h"

typedef struct guess {
    const char *given;
    int length;          /* of the part of `given` that is the name */
    const char *nearest; /* NULL while no name is close */
    int distance;
} guess;

void guess_consider(guess *g, const char *name);

/* Fails as a wrong call with `unknown KIND "given"`, and the nearest name if there is one. */
fv_status guess_fail(const guess *g, const char *kind);

#endif
