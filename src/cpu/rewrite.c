/* Rewriting a tape: a product with a constant weight has that packed in the setup. */
#include "cpu/packed_product.h"

/* Tiles are padded, so packing very few columns would waste memory. */
enum { MOST_GROWTH = 5, ALWAYS_PACKED_BYTES = 1 << 20 };

static fv_status run_packing(fv_context *ctx, const fv_op *op) {
    const packed_args *args = op->args;
    args->method->pack(ctx, op, fv_address(op->outputs[0]));
    return FV_OK;
}

static fv_status run_packed(fv_context *ctx, const fv_op *op) {
    const packed_args *args = op->args;
    fv_tensor *const *in = op->inputs;
    fv_epilogue epilogue = {fv_address(in[MEAN]),
                            fv_address(in[SCALE]),
                            fv_address(in[SHIFT]),
                            fv_address(in[RESIDUAL]),
                            fv_address(op->outputs[0]),
                            args->low,
                            args->high};
    return args->method->run(ctx, op, fv_address(in[WEIGHT]),
                             args->has_epilogue ? &epilogue : NULL);
}

static const fv_method *method_for(const fv_context *ctx, const fv_tape *tape,
                                   const fv_tape_step *step) {
    const fv_op *op = &step->op;
    bool is_product = op->kind == FV_OP_CONVOLUTION || op->kind == FV_OP_MATMUL;
    if (!is_product || step->is_setup || !is_constant(tape, step, WEIGHT)) return NULL;
    if (op->kind == FV_OP_MATMUL)
        return fv_matrices_of(op).batch.count == 1 ? &fv_matmul_method : NULL;
    return fv_winograd_pays(ctx, op, true) ? &fv_winograd_method : &fv_direct_method;
}

/* Gives the buffer of the step's packed weight. The first step to use one gets a prelude for it. */
static fv_status find_packing(fv_context *ctx, fv_tape *tape, fv_tape_step *plain,
                              const packed_args *args, fv_table *packings, int *buffer) {
    struct {
        fv_placing weight;
        int64_t is_winograd, groups;
    } key = {fv_placing_of(plain, WEIGHT), args->method == &fv_winograd_method,
             plain->op.kind == FV_OP_CONVOLUTION ? args->window.groups : 0};
    const fv_tape_step *known = fv_table_get(packings, &key, sizeof key);
    if (known) {
        *buffer = known->buffers[known->op.input_count];
        return FV_OK;
    }
    fv_op op = {plain->op.kind, args, .input_count = WEIGHT + 1, .output_count = 1};
    fv_tape_step *step = plain->prelude = fv_tape_step_new(&op, sizeof *args);
    FV_NEED(step);
    step->run = run_packing;
    step->is_setup = true;
    *buffer = fv_tape_add_buffer(tape, args->method->packed_bytes(ctx, &plain->op));
    FV_TRY(fv_tape_step_copy(step, WEIGHT, plain, WEIGHT));
    FV_TRY(set_at_start(step, op.input_count, plain->tensors[WEIGHT], *buffer));
    return fv_table_add(packings, &key, sizeof key, step);
}

static fv_status take_tensors(fv_tape_step *step, const fv_tape_step *plain, int packed_weight) {
    FV_TRY(fv_tape_step_copy(step, X, plain, X));
    FV_TRY(set_at_start(step, WEIGHT, plain->tensors[WEIGHT], packed_weight));
    FV_TRY(fv_tape_step_copy(step, BIAS, plain, BIAS));
    return fv_tape_step_copy(step, OUTPUT, plain, plain->op.input_count);
}

static fv_status pack_product(fv_context *ctx, fv_tape *tape, int position, const fv_method *method,
                              fv_table *packings) {
    fv_tape_step *plain = tape->steps[position];
    packed_args args = {.method = method, .low = -INFINITY, .high = INFINITY};
    memcpy(&args, plain->args,
           plain->op.kind == FV_OP_MATMUL ? sizeof args.matmul : sizeof args.window);
    int buffer;
    FV_TRY(find_packing(ctx, tape, plain, &args, packings, &buffer));
    fv_op op = {plain->op.kind, &args, .input_count = OUTPUT, .output_count = 1};
    fv_tape_step *step = fv_tape_step_new(&op, sizeof args);
    FV_NEED(step);
    step->run = run_packed;
    step->site = fv_site_copy(&plain->site);
    step->prelude = fv_steal(&plain->prelude);
    tape->steps[position] = step;
    fv_status status = take_tensors(step, plain, buffer);
    fv_tape_step_free(plain);
    return status;
}

fv_status fv_cpu_rewrite(fv_context *ctx, fv_tape *tape) {
    FV_SCOPED_TABLE fv_table packings = {0};
    FV_SCOPED_MEMORY int *names = fv_alloc_zeros((size_t)tape->buffer_count + 1, sizeof *names);
    FV_NEED(names);
    for (int i = 0; i < tape->buffer_count; i++) names[i] = i;
    fv_lookahead window = {0, names};
    for (int position = 0; position < tape->step_count; position++) {
        fv_look_ahead(tape, &window, position);
        const fv_tape_step *step = tape->steps[position];
        const fv_method *method = method_for(ctx, tape, step);
        if (!method || method->packed_bytes(ctx, &step->op) >
                           MOST_GROWTH * fv_byte_count(step->tensors[WEIGHT]) + ALWAYS_PACKED_BYTES)
            continue;
        FV_TRY(pack_product(ctx, tape, position, method, &packings));
        if (ctx->modes->fuse) FV_TRY(fv_join_followers(tape, &window, position));
    }
    return FV_OK;
}
