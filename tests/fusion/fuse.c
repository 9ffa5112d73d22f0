/* The rules of fusion, and the plans of memory and lanes, without a GPU. The CPU is given a fuser
 * that runs passes by plain loops, and a tape's steps are played in any order that its lanes
 * allow. */
#include "fusion/fuse.h"
#include "fusion/networks.h"

#include "cpu/trial.h"
#include "train/step.h"

#include <math.h>

typedef double real;

static double *value_at(fv_tensor *const *tensors, const fv_pass *pass, fv_access access,
                        int64_t i) {
    int64_t place = access.reach == FV_PER_COLUMN  ? i % pass->columns
                    : access.reach == FV_PER_ROW   ? i / pass->columns
                    : access.reach == FV_PER_WHOLE ? 0
                                                   : i;
    return (double *)fv_address(tensors[access.number]) + place;
}

static double operate(int kind, double a, double b, double c) {
    switch (kind) {
#define X(name, spelling, arity, meaning)                                                          \
    case FV_DO_##name: return meaning;
        FV_OPERATORS(X)
#undef X
    default: return NAN;
    }
}

static void run_element(const fv_op *op, const fv_pass *pass, const double *lead, int64_t i) {
    const fv_expression *e = &pass->expression;
    double t[FV_MAX_TERMS] = {0};
    for (int n = 0; n < e->term_count; n++) {
        const uint16_t *from = e->terms[n].arguments;
        if (e->terms[n].kind == FV_DO_NUMBER)
            t[n] = e->numbers[from[0]];
        else if (e->terms[n].kind != FV_DO_LOAD)
            t[n] = operate(e->terms[n].kind, t[from[0]], t[from[1]], t[from[2]]);
        else if (lead && pass->loads[from[0]].reach == FV_PER_LEAD)
            t[n] = lead[i];
        else
            t[n] = *value_at(op->inputs, pass, pass->loads[from[0]], i);
    }
    for (int n = 0; n < e->result_count; n++) {
        double *result = value_at(op->outputs, pass, pass->results[n], i);
        bool adds = pass->results[n].reach == FV_PER_COLUMN && i >= pass->columns;
        *result = adds ? *result + t[e->results[n]] : t[e->results[n]];
    }
}

static fv_status run_pass(fv_context *ctx, const fv_op *op) {
    (void)ctx;
    const fv_pass *pass = op->args;
    for (int64_t i = 0; i < pass->count; i++) run_element(op, pass, NULL, i);
    return FV_OK;
}

static int64_t columns_led(const fv_context *ctx, const fv_op *op) {
    (void)ctx;
    return op->kind == FV_OP_CONVOLUTION || op->kind == FV_OP_MAX_POOL
               ? op->outputs[0]->shape.dims[1]
               : 0;
}

static fv_status run_led_pass(fv_context *ctx, const fv_op *op) {
    const fv_pass *pass = &((const fv_led_pass *)op->args)->pass;
    bool pools = op->kind == FV_OP_MAX_POOL;
    FV_SCOPED fv_tensor *lead =
        fv_tensor_empty_in(ctx, FV_F64, op->outputs[0]->shape, fv_channels_last(4));
    FV_TRY(fv_run(ctx, op->kind, op->args, op->inputs, pools ? 1 : 3,
                  (fv_tensor *[]){lead, op->outputs[1]}, pools ? 2 : 1));
    for (int64_t i = 0; i < pass->count; i++) run_element(op, pass, fv_address(lead), i);
    return FV_OK;
}

static const fv_device_class *usual;

static fv_status rewrite(fv_context *ctx, fv_tape *tape) {
    return fv_fuse(ctx, tape, &(fv_fuser){run_pass, run_led_pass, columns_led});
}

static bool is_activation(const fv_op *op) {
    return op->kind == FV_OP_ACTIVATION || op->kind == FV_OP_ACTIVATION_BACKWARD;
}

static bool is_composite(fv_context *ctx, const fv_op *op) {
    return is_activation(op) || usual->is_composite(ctx, op);
}

static fv_status run_or_decline(fv_context *ctx, const fv_op *op) {
    return is_activation(op) ? FV_ERROR_UNSUPPORTED : usual->run(ctx, op);
}

static fv_status enter_lane(fv_queue *queue, int lane) {
    (void)queue, (void)lane;
    return FV_OK;
}

typedef struct job {
    fv_step *step;
    fv_tensor *batch[2];
} job;

static fv_status run_step(void *argument) {
    const job *j = argument;
    return fv_step_run_eagerly(j->step, FV_WORK_BOTH, j->batch, 2);
}

/* Returns the step's fused tape, with memory. Without lanes it reuses even the smallest buffers. */
static fv_tape *fused_tape(job *j, bool has_lanes) {
    fv_context *ctx = j->step->ctx;
    fv_device_class fusing = *(usual = ctx->device->class);
    fusing.rewrite = rewrite;
    fusing.is_composite = is_composite;
    fusing.run = run_or_decline;
    fusing.enter_lane = has_lanes ? enter_lane : NULL;
    ctx->device->class = &fusing;
    fv_tape *tape = fv_trace(ctx, run_step, j, NULL, 0);
    ctx->device->class = usual;
    if (!tape) return NULL;
    if (!has_lanes) EXPECT_OK(fv_tape_plan_lanes(tape));
    FV_SCOPED fv_storage *arena = fv_arena_new(ctx, tape->arena_bytes);
    fv_tape_bind(tape, arena);
    return tape;
}

/* `next` has each lane's first step that has not run. */
static bool is_ready(const fv_tape *tape, const int *next, int lane) {
    for (int other = 0; next[lane] < tape->step_count && other < FV_LANES; other++)
        if (tape->steps[next[lane]]->waits.on[other] >= next[other]) return false;
    return next[lane] < tape->step_count;
}

static void advance(const fv_tape *tape, int *next, int lane) {
    while (next[lane] < tape->step_count && tape->steps[next[lane]]->lane != lane) next[lane]++;
}

/* One lane runs whenever it can, so that the others fall as far behind as they may. */
static void play_in_any_order(fv_context *ctx, const fv_tape *tape, int favourite) {
    int next[FV_LANES] = {0};
    for (int lane = 0; lane < FV_LANES; lane++) advance(tape, next, lane);
    for (int played = 0; played < tape->step_count; played++) {
        int lane = favourite;
        while (!is_ready(tape, next, lane)) {
            lane = (lane + 1) % FV_LANES;
            REQUIRE(lane != favourite);
        }
        EXPECT_OK(
            fv_tape_play(ctx, &(fv_tape){.steps = &tape->steps[next[lane]++], .step_count = 1}));
        advance(tape, next, lane);
    }
}

static job job_for(const trainer *t, int seed) {
    job j = {.step = t->step};
    random_batch(seed, 0, j.batch);
    fv_replace(&j.batch[0], fv_tensor_to(NULL, j.batch[0], FV_F64));
    return j;
}

TEST(fused_random_networks_train_as_plain_ones_in_any_order_of_their_lanes) {
    for (int seed = 0; seed < FIRST_TANGLED_SEED + (test_is_thorough() ? 5000 : 30); seed++) {
        SCOPED_TRAINER fused = random_trainer(test_context("threads=1"), seed, "precision=f64");
        SCOPED_TRAINER plain = random_trainer(test_context("threads=1"), seed, "precision=f64");
        job j = job_for(&fused, seed);
        fv_tape *tape = fused_tape(&j, seed % 3 == 0);
        for (int lane = 0; EXPECT(tape) && lane < FV_LANES; lane++) {
            play_in_any_order(fused.ctx, tape, lane);
            EXPECT_OK(fv_step_run(plain.step, j.batch, 2));
        }
        EXPECT_THAT(expect_same_training(&fused, &plain, 1e-11), "seed %d", seed);
        fv_tape_free(tape);
        fv_unref_all(j.batch, 2);
    }
}

/* How often a step of the network reads or writes a tensor of this many values in a pass. */
static int traffic_of(const char *layers, int64_t count) {
    fv_layer *net = fv_layer_new("network", layers);
    EXPECT_OK(fv_layer_set(net, "precision=f64"));
    SCOPED_TRAINER t = trainer_of(test_context(NULL), net, fv_cross_entropy("precision=f64"));
    job j = job_for(&t, 0);
    fv_tape *tape = t.step ? fused_tape(&j, true) : NULL;
    int traffic = 0;
    for (int i = 0; tape && i < tape->step_count; i++) {
        const fv_tape_step *step = tape->steps[i];
        for (int slot = 0; step->run == run_pass && slot < fv_tape_step_slots(step); slot++)
            traffic += fv_count(step->tensors[slot]) == count;
    }
    fv_tape_free(tape);
    fv_unref_all(j.batch, 2);
    return traffic;
}

#define CONVOLUTION(inputs)                                                                        \
    "{type=conv2d, in_channels=" #inputs ", out_channels=7, kernel_size=1, bias=false}, "
#define NORM "{type=batch_norm, num_features=7}, "
#define RELU "{type=activation, mode=relu}, "
#define HEAD CONVOLUTION(7) "{type=adaptive_avg_pool2d, output_size=1}, {type=flatten}]"

TEST(a_norm_with_a_relu_or_a_sum_moves_no_more_than_it_must) {
    enum { COUNT = 3 * 7 * 4 * 6 };
    /* Forward x to y; the sums of x and dy; x and dy to dx. */
    EXPECT(traffic_of("layers=[" CONVOLUTION(2) NORM RELU HEAD, COUNT) == 2 + 2 + 3);
    /* The ReLU's gradient is kept for the other branch, which adds it to the convolution's. */
    EXPECT(traffic_of("layers=[" CONVOLUTION(2) CONVOLUTION(7) NORM
                      "{type=add, from=[0, 2]}, " RELU HEAD,
                      COUNT) == 3 + 4 + 3 + 3);
    /* The convolution takes the ReLU's way forward. */
    EXPECT(traffic_of("layers=[" CONVOLUTION(2) RELU HEAD, COUNT) == 3);
}
