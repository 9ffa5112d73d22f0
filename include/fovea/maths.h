/* Differentiable maths on results. docs/maths.md has examples.
 *
 * Every fv_maths_ function takes the results that it is given, and returns a new one. Calls
 * therefore nest without leaks, and since a NULL operand passes its error on, need one check. Pass
 * fv_ref(x) to go on using x. `ctx` is as for fv_eval.
 *
 * Operands broadcast as in NumPy, and the result has the widest floating type among them; bf16 with
 * f16 gives f32. Integers alone give i64 where the answer is sure to be whole, and else f32.
 * Numbers alone give f64. */
#ifndef FOVEA_MATHS_H
#define FOVEA_MATHS_H

#include <fovea/layers.h>

FV_BEGIN_C

/* A number as an operand. It has no say in the type of a floating result, and needs no upload. */
FV_API fv_result *fv_maths_number(double value);

/* The values in another type. Floats become integers by dropping the fraction. */
FV_API fv_result *fv_maths_convert(fv_context *ctx, fv_result *x, fv_dtype dtype);

FV_API fv_result *fv_maths_add(fv_context *ctx, fv_result *a, fv_result *b);
FV_API fv_result *fv_maths_subtract(fv_context *ctx, fv_result *a, fv_result *b);
FV_API fv_result *fv_maths_multiply(fv_context *ctx, fv_result *a, fv_result *b);
FV_API fv_result *fv_maths_divide(fv_context *ctx, fv_result *a, fv_result *b);
FV_API fv_result *fv_maths_pow(fv_context *ctx, fv_result *base, fv_result *exponent);

/* Equal operands share the gradient. */
FV_API fv_result *fv_maths_minimum(fv_context *ctx, fv_result *a, fv_result *b);
FV_API fv_result *fv_maths_maximum(fv_context *ctx, fv_result *a, fv_result *b);

FV_API fv_result *fv_maths_negate(fv_context *ctx, fv_result *x);
FV_API fv_result *fv_maths_abs(fv_context *ctx, fv_result *x);
FV_API fv_result *fv_maths_exp(fv_context *ctx, fv_result *x);
FV_API fv_result *fv_maths_log(fv_context *ctx, fv_result *x);
FV_API fv_result *fv_maths_sqrt(fv_context *ctx, fv_result *x);

/* A bound may be infinite. Values on a bound get the gradient. Fails unless low <= high. */
FV_API fv_result *fv_maths_clamp(fv_context *ctx, fv_result *x, double low, double high);

/* Gives u8: 1 where it holds, else 0. `relation` is "<", "<=", ">", ">=", "==" or "!=". */
FV_API fv_result *fv_maths_compare(fv_context *ctx, fv_result *a, const char *relation,
                                   fv_result *b);

/* `a` where the condition, of any type, is not 0, and `b` elsewhere. Two numbers give f32. */
FV_API fv_result *fv_maths_where(fv_context *ctx, fv_result *condition, fv_result *a, fv_result *b);

/* Options as for fv_reduce: NULL for all axes, or "dims=[1, 2], keepdim=true". */
FV_API fv_result *fv_maths_sum(fv_context *ctx, fv_result *x, const char *options);
FV_API fv_result *fv_maths_mean(fv_context *ctx, fv_result *x, const char *options);
FV_API fv_result *fv_maths_max(fv_context *ctx, fv_result *x, const char *options);
FV_API fv_result *fv_maths_argmax(fv_context *ctx, fv_result *x, const char *options);

/* These move values, and leave integers in their own type. The shape is the whole one, batch axis
 * included, and may hold one -1. A slice is Python's x[start:stop], with INT64_MAX for the end. */
FV_API fv_result *fv_maths_reshape(fv_context *ctx, fv_result *x, fv_shape shape);
FV_API fv_result *fv_maths_permute(fv_context *ctx, fv_result *x, fv_shape dims);
FV_API fv_result *fv_maths_slice(fv_context *ctx, fv_result *x, int dim, int64_t start,
                                 int64_t stop);
FV_API fv_result *fv_maths_concat(fv_context *ctx, fv_result *const *parts, int count, int dim);
FV_API fv_result *fv_maths_gather(fv_context *ctx, fv_result *x, int dim, fv_result *indices);

/* As the layers of these names. */
FV_API fv_result *fv_maths_matmul(fv_context *ctx, fv_result *a, fv_result *b);
FV_API fv_result *fv_maths_softmax(fv_context *ctx, fv_result *x, int dim);
FV_API fv_result *fv_maths_log_softmax(fv_context *ctx, fv_result *x, int dim);
FV_API fv_result *fv_maths_activation(fv_context *ctx, fv_result *x, fv_activation_mode mode);

/* Applies any other layer but a network, such as a loss, in the operands' type unless it was given
 * a precision. It takes the layer too. A number stands for a tensor of the first operand's
 * shape. */
FV_API fv_result *fv_maths_apply(fv_context *ctx, fv_layer *layer, fv_result *const *operands,
                                 int count);

/* Borrows a prediction, a target and any further inputs, and returns a new result of one element,
 * or NULL after an error. On a GPU it may be recorded once and replayed, so it must read no values
 * and use no tensors from another device. */
typedef fv_result *(*fv_loss_function)(fv_context *ctx, fv_result *const *inputs, int count,
                                       void *user);

/* Returns a new layer of up to FV_KEEP_SLOTS inputs that calls the function, for fv_step_new or
 * fv_fit. At 16-bit precisions the function gets f32. Gradients reach the inputs alone: it is an
 * error if the function uses trainable weights. Option: `reduction=sum`, if the number is a sum
 * over the batch and not a mean. `user` must stay valid while the layer, a clone of it or one of
 * their results is in use. A model that holds this layer cannot be loaded. */
FV_API fv_layer *fv_custom_loss(fv_loss_function function, void *user, const char *options);

FV_END_C

#endif
