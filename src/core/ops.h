/* The primitives that layers are made of, and that devices implement. A header in ops/ lists each
 * family as X(kind, the name of a device's function for it, what a message calls it). Its comment
 * gives the arguments, then inputs -> outputs; `?` marks a tensor that may be NULL. Tensors are on
 * the context's device, and floats share one type unless it says otherwise. "wide" is
 * fv_dtype_widened. */
#ifndef FV_CORE_OPS_H
#define FV_CORE_OPS_H

#include "core/ops/element.h"
#include "core/ops/index.h"
#include "core/ops/norm.h"
#include "core/ops/product.h"
#include "core/ops/reduction.h"
#include "core/ops/sequence.h"
#include "core/ops/softmax.h"
#include "core/ops/sparse.h"
#include "core/ops/update.h"
#include "core/ops/window.h"
#include "core/transfer.h"

// clang-format off
#define FV_OPS(X)                                                                                  \
    FV_ELEMENT_OPS(X)                                                                              \
    FV_INDEX_OPS(X)                                                                                \
    FV_NORM_OPS(X)                                                                                 \
    FV_PRODUCT_OPS(X)                                                                              \
    FV_REDUCTION_OPS(X)                                                                            \
    FV_SEQUENCE_OPS(X)                                                                             \
    FV_SOFTMAX_OPS(X)                                                                              \
    FV_SPARSE_OPS(X)                                                                               \
    FV_UPDATE_OPS(X)                                                                               \
    FV_WINDOW_OPS(X)

typedef enum fv_op_kind {
#define X(kind, function, name) FV_OP_##kind,
    FV_OPS(X)
#undef X
    FV_OP_COUNT
} fv_op_kind;
// clang-format on

/* How the host compiles the headers of arithmetic that it shares with GPUs. */
#define SHARED_FUNCTION static inline __attribute__((always_inline))

struct fv_op {
    fv_op_kind kind;
    const void *args;
    fv_tensor *const *inputs, *const *outputs;
    int input_count, output_count;
};

/* In any direction. */
static inline bool fv_op_convolves(const fv_op *op) {
    return op->kind >= FV_OP_CONVOLUTION && op->kind <= FV_OP_CONVOLUTION_BACKWARD_WEIGHT;
}

size_t fv_op_args_size(const fv_op *op);

/* Runs a primitive on the context's device, or else on the CPU. A NULL first output passes its
 * error on. Empty outputs need no work, and an empty input gives zeros. */
fv_status fv_run(fv_context *ctx, fv_op_kind kind, const void *args, fv_tensor *const *inputs,
                 int input_count, fv_tensor *const *outputs, int output_count);

/* The same, but where the device lacks it, gives FV_ERROR_UNSUPPORTED with no message. */
fv_status fv_run_native(fv_context *ctx, const fv_op *op);

/* Has a function of the device's do it, as one primitive. */
typedef fv_status (*fv_op_function)(fv_context *ctx, const fv_op *op);
fv_status fv_run_with(fv_context *ctx, fv_op_function run, const fv_op *op);

/* The same for work within a composite that is no primitive, so that a tape can note it. */
fv_status fv_run_own(fv_context *ctx, fv_op_function run, const fv_op *op, size_t args_size);

/* Runs it on copies that are on the device of `worker`, with 16-bit floats widened if `widen`. */
fv_status fv_run_on_copies(fv_context *worker, const fv_op *op, bool widen);

/* out = text, as in FV_MAP(ctx, y, "a * x", {"x", .tensor = x}, {"a", .number = 2}). */
#define FV_MAP(ctx, out, text, ...) fv_map(ctx, out, text, FV_LIST(fv_operand, __VA_ARGS__))
fv_status fv_map(fv_context *ctx, fv_tensor *out, const char *text, const fv_operand *operands,
                 int count);

/* What a map computes in: f64 if a tensor needs it, else f32. */
fv_dtype fv_map_dtype(const fv_op *op);

fv_status fv_fill(fv_context *ctx, fv_tensor *out, double value);
fv_tensor *fv_filled(fv_context *ctx, fv_dtype dtype, fv_shape shape, double value);

/* out = scale * the sum of x over the axes along which `out` broadcasts. */
fv_status fv_sum(fv_context *ctx, fv_tensor *out, fv_tensor *x, double scale);

/* The same for the largest value, or else a NaN. */
fv_status fv_largest(fv_context *ctx, fv_tensor *out, fv_tensor *x);

/* Sums each of `xs` into its place in `outs`, unless it is that tensor. */
fv_status fv_sum_each(fv_context *ctx, fv_tensor *const *outs, fv_tensor *const *xs, int count);

/* A SUMMING_MAP made of a map into wide temporaries, and their sums. */
fv_status fv_map_then_sum(fv_context *ctx, const fv_op *op);

/* Adds `addend`, which it takes, to `*total`, which may be NULL; in place where counts permit. */
fv_status fv_add_to(fv_context *ctx, fv_tensor **total, fv_tensor *addend);

#endif
