/* Running a layer forward and backward, and reaching its weights, in a line each. */
#ifndef TESTS_CORE_PASS_H
#define TESTS_CORE_PASS_H

#include "support/test.h"

#include <math.h>
#include <string.h>

enum { PASS_MAX_INPUTS = 3 };

/* The tensors are lent by the other members, and NULL where the pass failed or none arrived. */
typedef struct pass {
    fv_tensor *y, *dx[PASS_MAX_INPUTS];
    fv_layer *layer;
    fv_result *result;
    fv_deltas *deltas;
} pass;

/* Takes all its arguments, and watches the floating inputs. A NULL gradient stands for ones. */
#define PASS(name, layer, gradient, ...)                                                           \
    __attribute__((cleanup(pass_free))) pass name =                                                \
        pass_run(layer, gradient, FV_TENSORS(__VA_ARGS__))
pass pass_run(fv_layer *layer, fv_tensor *gradient, fv_tensor *const *inputs, int count);
void pass_free(pass *p);

/* Lends the gradient of a weight. */
fv_tensor *pass_gradient(const pass *p, const char *weight);

/* Takes the layer and the inputs. */
#define APPLY(ctx, layer, ...) apply_layer(ctx, layer, FV_INPUTS(__VA_ARGS__))
fv_result *apply_layer(fv_context *ctx, fv_layer *layer, fv_result *const *inputs, int count);

/* Takes the layer, and gives the status of its shape rules on f32 inputs. */
#define FITS(layer, ...) layer_fits(layer, FV_LIST(fv_shape, __VA_ARGS__))
fv_status layer_fits(fv_layer *layer, const fv_shape *shapes, int count);

/* Return new host tensors of f32. */
#define FLOATS(shape, ...) TENSOR(FV_F32, shape, __VA_ARGS__)
#define VECTOR(...) vector_of(FV_LIST(double, __VA_ARGS__))
#define ZEROS(...) fv_tensor_new(FV_F32, FV_SHAPE(__VA_ARGS__), NULL)
fv_tensor *vector_of(const double *values, int count);

/* Lends a parameter by its name. */
fv_parameter *weight_of(fv_layer *layer, const char *name);

/* Returns the layer, after writing one of its weights. */
#define WITH_WEIGHT(layer, name, ...) with_weight(layer, name, FV_LIST(double, __VA_ARGS__))
fv_layer *with_weight(fv_layer *layer, const char *name, const double *values, int count);

/* Returns a new layer that multiplies vectors of one value by its `weight`. */
fv_layer *scaling_layer(double weight, const char *options);

#define EXPECT_TEXT(actual, expected) expect_text(actual, expected, __FILE__, __LINE__)
#define EXPECT_SHAPE(tensor, expected) expect_shape(tensor, expected, __FILE__, __LINE__)
#define EXPECT_OPTION(layer, name, expected)                                                       \
    expect_option(layer, name, expected, __FILE__, __LINE__)
void expect_text(const char *actual, const char *expected, const char *file, int line);
void expect_shape(const fv_tensor *tensor, const char *expected, const char *file, int line);
void expect_option(const fv_layer *layer, const char *name, const char *expected, const char *file,
                   int line);

#endif
