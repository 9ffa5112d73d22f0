/* Normalisations have kernels of our own: cuDNN's take only some channel counts, and no f64. These
 * are for what is no pass. */
#include "gpu/kernels.h"

#include "kernels/norm_plan.h"

enum {
    WIDEST_SPAN = 32, /* so that a group has a thread for each channel of its tile */
    BATCHES_PER_THREAD = 2,
    GROUPS_PER_MULTIPROCESSOR = 6
};

#define INPUT(name) FV_POINTER(op->inputs[FV_NORM_##name])

/* Gives the vectors in a row. */
static int64_t start_program(fv_program *program, const fv_op *op) {
    const fv_tensor *x = op->inputs[FV_NORM_X];
    int64_t channels = ((const fv_norm_args *)op->args)->channels;
    int width = fv_width_for(x, fv_width_dividing(channels, fv_full_width(x->dtype)));
    width = fv_width_for(op->outputs[0], fv_width_for(op->inputs[FV_NORM_DY], width));
    fv_program_for(program, "kernels/column_norm.cl", x, op);
    fv_program_print(program, "#define WIDTH %d\n", width);
    return channels / width;
}

typedef struct columns {
    fv_program program;
    fv_column_plan plan;
    int64_t groups;
} columns;

/* Rows are cut into as many parts as fill the GPU, if there are enough of them. */
static void plan_columns(columns *c, fv_context *ctx, const fv_op *op) {
    const fv_norm_args *args = op->args;
    int64_t vectors = start_program(&c->program, op);
    int64_t tiles = fv_divide_up(vectors, WIDEST_SPAN), span = fv_divide_up(vectors, tiles);
    int64_t batch = FV_GROUP_SIZE / span * FV_BATCH;
    int64_t enough = GROUPS_PER_MULTIPROCESSOR * fv_gpu_of(ctx->queue)->multiprocessors;
    int64_t parts = FV_MAX(
        1, FV_MIN(enough / (args->images * tiles), args->rows / (BATCHES_PER_THREAD * batch)));
    int64_t length = fv_round_up(fv_divide_up(args->rows, parts), batch);
    c->plan = (fv_column_plan){.rows = args->rows,
                               .channels = args->channels,
                               .group_size = args->group_size,
                               .span = span,
                               .tile_count = tiles,
                               .part_count = fv_divide_up(args->rows, length),
                               .part_length = length,
                               .eps = args->eps};
    c->groups = args->images * c->plan.part_count * tiles;
}

static fv_tensor *partial_pairs(fv_context *ctx, const fv_op *op, const columns *c) {
    const fv_norm_args *args = op->args;
    return fv_tensor_empty(ctx, op->outputs[0]->dtype,
                           FV_SHAPE(args->images, args->channels, c->plan.part_count, 2));
}

fv_status fv_gpu_moments(fv_context *ctx, const fv_op *op) {
    columns c;
    plan_columns(&c, ctx, op);
    FV_SCOPED fv_tensor *partial = partial_pairs(ctx, op, &c);
    FV_NEED(partial);
    FV_TRY(FV_LAUNCH(ctx, &c.program, "moments", c.groups, FV_ARGUMENT(c.plan), FV_POINTER(partial),
                     INPUT(X)));
    fv_row_plan pairs = fv_rows_of(fv_count(op->outputs[0]), c.plan.group_size * c.plan.part_count);
    return FV_LAUNCH(ctx, &c.program, "join_moments", fv_groups_for(pairs.count * pairs.team),
                     FV_ARGUMENT(c.plan), FV_ARGUMENT(pairs), FV_POINTER(op->outputs[0]),
                     FV_POINTER(op->outputs[1]), FV_POINTER(partial), INPUT(X));
}

fv_status fv_gpu_norm_sums(fv_context *ctx, const fv_op *op) {
    fv_pass pass;
    if (fv_pass_of(op, &pass)) return fv_gpu_pass(ctx, op, &pass);
    columns c;
    plan_columns(&c, ctx, op);
    FV_SCOPED fv_tensor *partial = partial_pairs(ctx, op, &c);
    FV_NEED(partial);
    FV_TRY(FV_LAUNCH(ctx, &c.program, "sums", c.groups, FV_ARGUMENT(c.plan), FV_POINTER(partial),
                     INPUT(X), INPUT(DY), INPUT(MEAN), INPUT(VARIANCE)));
    fv_row_plan pairs = fv_rows_of(fv_count(op->outputs[0]), c.plan.part_count);
    return FV_LAUNCH(ctx, &c.program, "join_sums", fv_groups_for(pairs.count * pairs.team),
                     FV_ARGUMENT(pairs), FV_POINTER(op->outputs[0]), FV_POINTER(op->outputs[1]),
                     FV_POINTER(partial));
}

fv_status fv_gpu_normalize(fv_context *ctx, const fv_op *op) {
    fv_pass pass;
    if (fv_pass_of(op, &pass)) return fv_gpu_pass(ctx, op, &pass);
    columns c;
    plan_columns(&c, ctx, op);
    if (op->kind == FV_OP_NORMALIZE)
        return FV_LAUNCH(ctx, &c.program, "normalise", c.groups, FV_ARGUMENT(c.plan),
                         FV_POINTER(op->outputs[0]), INPUT(X), INPUT(MEAN), INPUT(VARIANCE),
                         INPUT(WEIGHT), INPUT(BIAS));
    return FV_LAUNCH(ctx, &c.program, "normalise_backward", c.groups, FV_ARGUMENT(c.plan),
                     FV_POINTER(op->outputs[0]), INPUT(X), INPUT(DY), INPUT(MEAN), INPUT(VARIANCE),
                     INPUT(WEIGHT), INPUT(OFFSET), INPUT(SLOPE));
}
