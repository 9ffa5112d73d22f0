/* An objective as a function of one vector, with its bounds and weight decay. */
#ifndef FV_TRAIN_LANDSCAPE_H
#define FV_TRAIN_LANDSCAPE_H

#include "train/optimizer.h"
#include "train/packing.h"

/* `evaluate` works at the parameters' present values. It fills in an f64 scalar on the device, and
 * leaves a new reference, or NULL, for the gradient of each of the optimizer's parameters. */
typedef struct fv_function {
    fv_status (*evaluate)(void *state, fv_tensor *loss, fv_tensor **gradients);
    void *state;
    fv_layer *network; /* whose running statistics it changes; NULL for the optimizer's own */
} fv_function;

typedef struct fv_point {
    fv_tensor *x, *gradient;
    fv_tensor *statistics; /* NULL if there are none */
    double loss;           /* NaN unless it and the gradient are finite */
    double steepness;      /* the largest element of the gradient, projected into the bounds */
} fv_point;

/* All zeros can be freed. */
typedef struct fv_landscape {
    fv_context *ctx;
    fv_optimizer *optimizer;
    fv_function function;
    uint64_t revision; /* of the optimizer */
    fv_packing values, gradients, statistics;
    fv_point trial;           /* its tensors are the vectors of those three */
    fv_tensor *lower, *upper; /* both NULL without bounds */
    fv_tensor *decay;         /* NULL without weight decay */
    fv_tensor *terms;         /* an f64 vector, for what is to be summed */
    fv_tensor *readings;
} fv_landscape;

/* An expression for `x` within the bounds. */
#define FV_BOUNDED(x) "min(max(" x ", lower), upper)"

/* The trial point is then the parameters' values, brought within the bounds. */
fv_status fv_landscape_make(fv_landscape *land, fv_context *ctx, fv_optimizer *optimizer,
                            fv_function function);
void fv_landscape_free(fv_landscape *land);

/* Sets an f64 scalar to the sum of an expression over vectors. */
fv_status fv_landscape_sum(const fv_landscape *land, fv_tensor *sum, const char *text,
                           const fv_operand *operands, int count);

/* Queues the evaluation of the trial's `x` and statistics, which it updates. */
fv_status fv_landscape_evaluate(fv_landscape *land);

/* Completes the trial point with one read, which also gives the sum of an expression. */
fv_status fv_landscape_read(fv_landscape *land, const char *text, const fv_operand *operands,
                            int count, double *sum);

/* Makes this point the trial, and gives the parameters its values and statistics. */
fv_status fv_landscape_settle(fv_landscape *land, const fv_point *point);

/* Makes a point with vectors of its own, which are unset. */
fv_status fv_point_make(fv_point *point, const fv_landscape *land);
fv_status fv_point_copy(fv_context *ctx, fv_point *to, const fv_point *from);
void fv_point_free(fv_point *point);

#endif
