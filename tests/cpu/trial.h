/* A trial runs one layer forward and backward on seeded noise, through the public API, and holds
 * every result against a plain loop. */
#ifndef TESTS_CPU_TRIAL_H
#define TESTS_CPU_TRIAL_H

#include "support/test.h"

#include "refcount/memory.h" /* for FV_LENGTH */

/* Row-major. It has no values if the layer has no such tensor. */
typedef struct array {
    fv_shape shape;
    double *values;
} array;

/* The tensors that meet in a layer. */
enum { X, SECOND, WEIGHT, BIAS, Y, ROLE_COUNT };

/* From the operands and Y's gradient, adds up Y and the other gradients, which start at zero. */
typedef void (*reference)(const void *settings, const array *value, const array *gradient);

typedef struct trial {
    const char *type;
    char options[256];
    reference expected;
    const void *settings;

    fv_shape x, y;
    const fv_shape *second; /* NULL for a layer of one input */
    bool has_labels;        /* as the second input, one for each row of x */
    bool has_ties;          /* x takes only a few values */
    bool every_arrangement; /* of the inputs in memory; else the seed picks one */
} trial;

/* For writing an option's height and width with printf. */
#define PAIR "[%d, %d]"
#define PAIR_OF(sizes) (int)(sizes)[0], (int)(sizes)[1]

/* In f64 and f32. The CPU runs it on each set of kernels that the processor has, and must give the
 * same bits on 1, 2, 3 and 7 threads. */
void run_trial(const trial *t, int seed);

/* The next of a seeded series of whole numbers, from `low` to `high`. */
int64_t pick(uint64_t *state, int64_t low, int64_t high);

#endif
