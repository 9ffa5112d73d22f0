/* The primitives that layers are made of, and that devices implement. Each comment lists the
 * arguments, then inputs -> outputs; `?` marks a tensor that may be NULL. Tensors are on the
 * context's device, and floats share one type unless it says otherwise. "wide" is fv_dtype_widened.
 */
#ifndef FV_CORE_OPS_H
#define FV_CORE_OPS_H

#include "core/expression.h"
#include "core/transfer.h"

#include <fovea/layers.h>

typedef enum fv_op_kind {
    FV_OP_COPY,   /* from -> to; any types and strides */
    FV_OP_MAP,    /* fv_expression: its tensors -> out; any types and strides, broadcast */
    FV_OP_SUM,    /* fv_sum_args: x -> out, of any float type, which broadcasts to x */
    FV_OP_RANDOM, /* fv_random_args: i64 {seed, draw} -> row-major out */

    /* fv_activation_args. A device has these only where a library of its own has the function. */
    FV_OP_ACTIVATION,          /* x -> alpha f(x) */
    FV_OP_ACTIVATION_BACKWARD, /* x?, f(x)?, dy -> alpha f'(x) dy */

    FV_OP_MATMUL, /* bool tf32: a [M, K], b [K, N], bias? [N] -> row-major c, which may be wide;
                     a and b are row-major or transposed views of that */

    /* fv_window; images and weights are channels-last. */
    FV_OP_CONVOLUTION,                 /* x, weight, bias? -> y */
    FV_OP_CONVOLUTION_BACKWARD_INPUT,  /* dy, weight -> dx */
    FV_OP_CONVOLUTION_BACKWARD_WEIGHT, /* x, dy -> dweight */
    FV_OP_MAX_POOL,                    /* x -> y, i32 winner: its position within the window */
    FV_OP_MAX_POOL_BACKWARD,           /* dy, winner -> dx */
    FV_OP_AVERAGE_POOL,                /* x -> y */
    FV_OP_AVERAGE_POOL_BACKWARD,       /* dy -> dx */

    /* fv_softmax_args; dense tensors of one layout, whose rows run along the innermost axis. */
    FV_OP_SOFTMAX,          /* x -> y, which may be x */
    FV_OP_SOFTMAX_BACKWARD, /* y, dy -> dx, which may be dy */

    /* fv_label_args; row-major logits [R, C], i64 labels [R], wide terms [FV_TERM_COUNT, R]. */
    FV_OP_CROSS_ENTROPY,          /* logits, labels -> terms */
    FV_OP_CROSS_ENTROPY_BACKWARD, /* logits, labels, terms, wide dloss [R] or [], wide divisor? ->
                                     dx */

    /* fv_update_args: f64 rule [FV_RULE_COUNT], f64 squared norm?, each gradient -> f64 counts of
     * steps, then FV_UPDATE_SLOTS tensors for each parameter, all dense and of one layout. */
    FV_OP_UPDATE,

    FV_OP_COUNT
} fv_op_kind;

struct fv_op {
    fv_op_kind kind;
    const void *args;
    fv_tensor *const *inputs, *const *outputs;
    int input_count, output_count;
};

typedef struct fv_sum_args {
    double scale; /* out = scale * sum */
    bool squares; /* sums x * x */
    bool adds;    /* adds to out */
} fv_sum_args;

typedef struct fv_random_args {
    bool normal;
    double shift, scale; /* of a standard normal, or of a uniform number in [0, 1) */
} fv_random_args;

typedef struct fv_activation_args {
    fv_activation_mode mode;
    double alpha;
} fv_activation_args;

/* Height, then width. The output's shape decides how far the far padding reaches. */
typedef struct fv_window {
    int64_t size[2], stride[2], dilation[2], padding[2], far_padding[2];
    int64_t groups;
    bool tf32;           /* for convolution */
    bool counts_padding; /* for the average */
} fv_window;

typedef struct fv_softmax_args {
    int64_t length; /* of a row */
    bool logarithm;
} fv_softmax_args;

typedef struct fv_label_args {
    int64_t ignore_index;
    double smoothing;
} fv_label_args;

/* For each row: its loss, 1 if it counts, its largest logit, and log sum exp(logit - largest). */
enum { FV_TERM_LOSS, FV_TERM_COUNTS, FV_TERM_LARGEST, FV_TERM_LOG_SUM, FV_TERM_COUNT };

/* The places of an update's inputs. */
enum { FV_UPDATE_RULE, FV_UPDATE_SQUARED_NORM, FV_UPDATE_GRADIENTS };

/* A parameter, then the optimizer's state for it, NULL where the rule needs none. */
enum { FV_UPDATE_SLOTS = 4 };

typedef struct fv_update_args {
    int method;         /* from update_rule.h */
    const int *indices; /* of each parameter's count of steps */
} fv_update_args;

/* Runs a primitive on the context's device, or else on the CPU. A NULL first output passes its
 * error on. Empty outputs need no work, and an empty input gives zeros. */
fv_status fv_run(fv_context *ctx, fv_op_kind kind, const void *args, fv_tensor *const *inputs,
                 int input_count, fv_tensor *const *outputs, int output_count);

/* The same, but where the device lacks it, gives FV_ERROR_UNSUPPORTED with no message. */
fv_status fv_run_native(fv_context *ctx, const fv_op *op);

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

/* Adds `addend`, which it takes, to `*total`, which may be NULL; in place where counts permit. */
fv_status fv_add_to(fv_context *ctx, fv_tensor **total, fv_tensor *addend);

/* The same words from every device. */
fv_status fv_fail_label(int64_t label, int64_t row, int64_t classes);

#endif
