/* The harness keeps numbers in two kinds of dictionary of row-major f64 host tensors, whose entries
 * line up and whose names are those that messages use:
 *
 *   point     the inputs        the weights        the state          the output's gradient
 *   outcome   their gradients   their gradients    the state after    the output
 *
 * A gradient that was not wanted, or that nothing reached, is zeros. */
#ifndef FV_CHECK_VALUES_H
#define FV_CHECK_VALUES_H

#include "core/dict.h"
#include "core/transfer.h"

#include <math.h>

static inline double *fv_numbers(const fv_tensor *tensor) {
    return (double *)tensor->storage->handle + tensor->offset;
}

static inline int64_t fv_last_slot(const fv_dict *values) {
    return fv_dict_count(values) - 1;
}

/* Returns a new copy of any tensor, in the form that the dictionaries hold. */
fv_tensor *fv_snapshot(fv_context *ctx, const fv_tensor *tensor);

/* Takes the tensor, and adds it under a printed name; NULL passes its error on. */
fv_status fv_values_add(fv_dict *values, fv_tensor *tensor, const char *format, ...)
    FV_PRINTF(3, 4);

/* Returns a new dictionary with copies of the tensors. */
fv_dict *fv_values_copy(fv_context *ctx, const fv_dict *values);

void fv_scale(fv_tensor *tensor, double factor);
void fv_clear(fv_tensor *tensor);

/* Of the finite elements; 0 if there are none. */
double fv_root_mean_square(const fv_tensor *tensor);

/* An element's position, as "[2, 0, 1]". */
fv_short_text fv_element_text(const fv_tensor *tensor, int64_t index);

/* An element may be off by relative * (|expected| + its tensor's root mean square) + absolute,
 * and by its own slack. With `relative` zero, it must have the same bits. */
typedef struct fv_comparison {
    const char *actual, *expected; /* where each side comes from, as in "in f32" */
    double relative, absolute;
    const fv_dict *slack; /* may be NULL */
    bool output_only;
} fv_comparison;

/* Two f64 runs that differ only in the order of their sums agree to this. */
#define FV_SAME_IN_F64 1e-9

/* Of all the numbers that a check compared, the one that used most of its allowance. */
typedef struct fv_deviation {
    bool is_measured;
    double excess;         /* how many times its allowance it is off */
    double error, allowed; /* relative to its own size plus a typical one */
} fv_deviation;

/* Keeps the worse of the two; `size` is what the error and the allowance are relative to. */
void fv_note_deviation(fv_deviation *worst, double excess, double error, double allowed,
                       double size);

/* Fails with FV_ERROR_CHECK, naming the worst element of the first tensor that differs. The last
 * slot goes first, since a wrong output explains wrong gradients. */
fv_status fv_compare(fv_deviation *worst, const fv_dict *actual, const fv_dict *expected,
                     fv_comparison how);

#endif
