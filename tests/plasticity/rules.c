/* The rules of plasticity, against plain loops. */
#include "support/test.h"

#include <fovea/plasticity.h>

#include <math.h>
#include <string.h>

enum { CONNECTIONS = 24, NEURONS = 260, MOST_SYNAPSES = 1 << 16 };
enum {
    DELTA,
    W,
    W0,
    PRE,
    POST,
    THETA,
    VECTORS
}; /* post and theta serve as calcium and resources */

typedef struct network {
    fv_context *ctx;
    int64_t ranges[CONNECTIONS][4], synapses, post_reads;
    fv_connections *connections;
    fv_tensor *t[VECTORS];
} network;

static double values[VECTORS][MOST_SYNAPSES];

static void release(network *n) {
    for (int i = 0; i < VECTORS; i++) fv_unref(n->t[i]);
    fv_unref(n->connections);
    fv_unref(n->ctx);
}

#define SCOPED_NETWORK __attribute__((cleanup(release))) network

/* The first, the last and two in a row are empty. One spans several of the CPU's tasks. */
static void choose_ranges(network *n) {
    FV_SCOPED fv_context *cpu = fv_context_new("device=cpu, seed=5");
    FV_SCOPED fv_tensor *drawn = fv_random_uniform(cpu, FV_F64, FV_SHAPE(CONNECTIONS, 4), 1, 40);
    EXPECT_OK(fv_tensor_read(drawn, FV_I64, n->ranges, CONNECTIONS * 4));
    n->ranges[0][1] = n->ranges[7][3] = n->ranges[8][1] = n->ranges[CONNECTIONS - 1][3] = 0;
    n->ranges[3][1] = n->ranges[3][3] = 1;
    n->ranges[12][1] = 211, n->ranges[12][3] = 199;
    for (int c = 0; c < CONNECTIONS; c++) {
        n->synapses += n->ranges[c][1] * n->ranges[c][3];
        n->post_reads += n->ranges[c][1] ? n->ranges[c][3] : 0;
    }
}

static network random_network(fv_dtype dtype) {
    network n = {.ctx = test_context("threads=2")};
    choose_ranges(&n);
    n.connections = fv_connections_new(n.ctx, (const int64_t *)n.ranges, CONNECTIONS);
    for (int i = 0; i < VECTORS; i++) {
        FV_SCOPED fv_tensor *noise = test_noise(dtype, FV_SHAPE(i < PRE ? n.synapses : NEURONS), i);
        EXPECT_OK(fv_tensor_read(noise, FV_F64, values[i], MOST_SYNAPSES));
        n.t[i] = fv_tensor_to(n.ctx, noise, dtype);
    }
    return n;
}

static fv_status bcm(const network *n, const char *options) {
    return fv_bcm(n->ctx, n->connections, n->t[DELTA], n->t[W], n->t[PRE], n->t[POST], n->t[THETA],
                  options);
}

static fv_status short_term(const network *n, const char *options) {
    return fv_short_term_plasticity(n->ctx, n->connections, n->t[DELTA], n->t[W], n->t[W0],
                                    n->t[POST], n->t[THETA], options);
}

/* BCM if `rate` is not 0. Returns how many deltas the limit has zeroed. */
static int expect_deltas(const network *n, double rate, double limit, double release_share) {
    static double expected[MOST_SYNAPSES];
    const double *post = values[POST], *theta = values[THETA];
    int at = 0, zeroed = 0;
    double nearest = INFINITY;
    for (int c = 0; c < CONNECTIONS; c++) {
        const int64_t *r = n->ranges[c];
        for (int64_t i = r[2]; i < r[2] + r[3]; i++)
            for (int64_t j = r[0]; j < r[0] + r[1]; j++, at++) {
                expected[at] =
                    rate != 0 ? rate * post[i] * (post[i] - theta[i]) * values[PRE][j]
                              : post[i] * theta[i] / release_share * values[W0][at] - values[W][at];
                double excess = fabs(values[W][at] + expected[at]) - limit;
                nearest = fmin(nearest, fabs(excess));
                if (excess > 0) expected[at] = 0, zeroed++;
            }
    }
    EXPECT_THAT(nearest > 1e-6, "rounding would decide a weight %g from the limit", nearest);
    EXPECT_ARRAY(n->t[DELTA], fv_tensor_dtype(n->t[DELTA]) == FV_F64 ? 1e-14 : 2e-6, expected, at);
    EXPECT_ARRAY(n->t[W], 0, values[W], at);
    return zeroed;
}

ALL_DEVICES_TEST(both_rules_match_plain_loops_in_one_launch_each) {
    for (fv_dtype dtype = FV_F64; dtype <= FV_F32; dtype++) {
        SCOPED_NETWORK n = random_network(dtype);
        REQUIRE(fv_synapse_count(n.connections) == n.synapses);
        int64_t launches = fv_context_count(n.ctx, FV_COUNT_KERNEL_LAUNCHES);
        EXPECT_OK(bcm(&n, "rate=0.3"));
        expect_deltas(&n, 0.3, INFINITY, 0);
        EXPECT_OK(bcm(&n, "rate=-0.3, limit=1"));
        int zeroed = expect_deltas(&n, -0.3, 1, 0);
        EXPECT(zeroed > n.synapses / 4 && zeroed < n.synapses / 2);
        EXPECT_OK(short_term(&n, NULL));
        expect_deltas(&n, 0, INFINITY, 0.2);
        EXPECT_OK(short_term(&n, "U=0.7"));
        expect_deltas(&n, 0, INFINITY, 0.7);
        EXPECT(fv_context_count(n.ctx, FV_COUNT_KERNEL_LAUNCHES) ==
               launches + (test_on_gpu() ? 4 : 0));
    }
}

/* The vectors are views of one tensor. A weight past the limit may come back within it. */
ALL_DEVICES_TEST(a_weight_may_reach_the_limit_but_not_pass_it) {
    SCOPED_NETWORK n = {.ctx = test_context(NULL)};
    n.connections = fv_connections_new(n.ctx, (int64_t[]){0, 6, 0, 1}, 1);
    FV_SCOPED fv_tensor *host = TENSOR(FV_F32, FV_SHAPE(20), 2, 1, 9, 9, 9, 9, 9, 9, 1, 1.5, -1,
                                       -1.5, 2.5, 4, 1, 1, -1, -1, -1, -1);
    FV_SCOPED fv_tensor *all = fv_tensor_to(n.ctx, host, FV_F32);
    n.t[POST] = fv_tensor_narrow(all, 0, 0, 1), n.t[THETA] = fv_tensor_narrow(all, 0, 1, 1);
    n.t[DELTA] = fv_tensor_narrow(all, 0, 2, 6), n.t[W] = fv_tensor_narrow(all, 0, 8, 6);
    n.t[PRE] = fv_tensor_narrow(all, 0, 14, 6);
    EXPECT_OK(bcm(&n, "rate=0.5, limit=2"));
    EXPECT_VALUES(n.t[DELTA], 0, 1, 0, -1, 0, -1, 0);
}

ALL_DEVICES_TEST(connections_without_synapses_need_no_work) {
    for (int count = 0; count < 2; count++) {
        SCOPED_NETWORK n = {.ctx = test_context(NULL)};
        n.connections = fv_connections_new(n.ctx, (int64_t[]){9, 0, 9, 9}, count);
        FV_SCOPED fv_tensor *empty = fv_tensor_new(FV_F32, FV_SHAPE(0), NULL);
        for (int i = 0; i < VECTORS; i++) n.t[i] = fv_tensor_to(n.ctx, empty, FV_F32);
        EXPECT(fv_synapse_count(n.connections) == 0);
        EXPECT(bcm(&n, "rate=1") == FV_OK && short_term(&n, NULL) == FV_OK);
        EXPECT(fv_context_count(n.ctx, FV_COUNT_KERNEL_LAUNCHES) == 0);
    }
}

ALL_DEVICES_TEST(a_connections_matrix_is_a_view_of_its_synapses) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_connections *c = fv_connections_new(ctx, (int64_t[]){0, 2, 0, 1, 5, 3, 5, 2}, 2);
    FV_SCOPED fv_tensor *host = TENSOR(FV_F32, FV_SHAPE(8), 0, 1, 2, 3, 4, 5, 6, 7);
    FV_SCOPED fv_tensor *w = fv_tensor_to(ctx, host, FV_F32),
                        *matrix = fv_connection_matrix(c, w, 1);
    EXPECT(fv_tensor_shape(matrix).dims[0] == 2 && fv_tensor_shape(matrix).dims[1] == 3);
    EXPECT_OK(fv_tensor_write(matrix, FV_F32, (float[]){9, 8, 7, 6, 5, 4}, 6));
    EXPECT_VALUES(w, 0, 0, 1, 9, 8, 7, 6, 5, 4);
    EXPECT_NULL(fv_connection_matrix(c, w, 2), FV_ERROR_ARGUMENT, "there are 2 connections");
    EXPECT_NULL(fv_connection_matrix(c, matrix, 0), FV_ERROR_SHAPE, "vector of 8 synapses");
}

static void expect_row(const fv_profile_row *row, const char *type, double flops, double elements) {
    REQUIRE(row && strcmp(row->type, type) == 0);
    EXPECT_NEAR(row->flops, flops, 0);
    EXPECT_NEAR(row->bytes, elements * sizeof(float) + (double)row->calls * CONNECTIONS * 40, 0);
    EXPECT(row->seconds > 0);
}

ALL_DEVICES_TEST(the_profiler_gets_flops_and_bytes) {
    SCOPED_NETWORK n = random_network(FV_F32);
    REQUIRE_OK(fv_profile_start(n.ctx, "limits=false"));
    EXPECT(bcm(&n, "rate=1") == FV_OK && bcm(&n, "rate=1, limit=1") == FV_OK);
    EXPECT_OK(short_term(&n, NULL));
    FV_SCOPED fv_profile *profile = fv_profile_stop(n.ctx);
    double synapses = (double)n.synapses, posts = (double)n.post_reads;
    expect_row(fv_profile_row_at(profile, 0), "bcm", 6 * posts + 3 * synapses,
               2 * (2 * synapses + 3 * NEURONS));
    expect_row(fv_profile_row_at(profile, 1), "short_term_plasticity", 2 * posts + 2 * synapses,
               3 * synapses + 2 * NEURONS);
    EXPECT(!fv_profile_row_at(profile, 2));
}

/* Takes the tensor, and tries it in the place of one of the network's. */
static fv_status bcm_with(network n, int which, fv_tensor *tensor) {
    FV_SCOPED fv_tensor *held = tensor;
    n.t[which] = held;
    return bcm(&n, "rate=1");
}

ALL_DEVICES_TEST(tensors_that_do_not_fit_are_named) {
    SCOPED_NETWORK n = random_network(FV_F32);
    EXPECT_FAILS(bcm_with(n, W, fv_tensor_narrow(n.t[W], 0, 0, 9)), FV_ERROR_SHAPE, "bcm: w: ");
    EXPECT_FAILS(bcm_with(n, PRE, fv_tensor_narrow(n.t[PRE], 0, 0, 211)), FV_ERROR_SHAPE,
                 "pre: expected a dense vector of at least");
    EXPECT_FAILS(bcm_with(n, THETA, fv_tensor_narrow(n.t[THETA], 0, 0, 199)), FV_ERROR_SHAPE,
                 "theta: ");
    EXPECT_FAILS(bcm_with(n, POST, test_noise(FV_F32, FV_SHAPE(NEURONS, 1), 0)), FV_ERROR_SHAPE,
                 "post: ");
    EXPECT_FAILS(bcm_with(n, POST, test_noise(FV_F64, FV_SHAPE(NEURONS), 0)), FV_ERROR_ARGUMENT,
                 "all be f32 or all f64");
    EXPECT_FAILS(bcm_with(n, W, fv_ref(n.t[DELTA])), FV_ERROR_ARGUMENT, "shares memory with delta");
    EXPECT_FAILS(bcm_with(n, THETA, NULL), FV_ERROR_ARGUMENT, "theta");
    EXPECT_FAILS(bcm(&n, NULL), FV_ERROR_OPTION, "rate");
    EXPECT_FAILS(bcm(&n, "rate=1, limit=0"), FV_ERROR_OPTION, "limit");
    EXPECT_FAILS(short_term(&n, "U=0"), FV_ERROR_OPTION, "U");
    EXPECT_ARRAY(n.t[DELTA], 0, values[DELTA], n.synapses);
    if (!test_on_gpu()) return;
    EXPECT_FAILS(bcm_with(n, POST, test_noise(FV_F32, FV_SHAPE(NEURONS), 0)), FV_ERROR_ARGUMENT,
                 "post: it is on cpu");
    fv_unref(n.ctx);
    n.ctx = fv_context_new("device=cpu");
    EXPECT_FAILS(short_term(&n, NULL), FV_ERROR_ARGUMENT, "the connections are on");
}

TEST(ranges_that_cannot_be_are_refused) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu");
    const int64_t negative[] = {0, 1, 0, 1, 0, -1, 0, 1}, huge[] = {0, INT32_MAX, 0, INT32_MAX};
    EXPECT_NULL(fv_connections_new(ctx, negative, 2), FV_ERROR_ARGUMENT, "connection 1 has -1");
    EXPECT_NULL(fv_connections_new(ctx, huge, 1), FV_ERROR_ARGUMENT, "have more than");
    EXPECT_NULL(fv_connections_new(ctx, huge, -1), FV_ERROR_ARGUMENT, "connections, got -1");
    EXPECT_NULL(fv_connections_new(ctx, NULL, 1), FV_ERROR_ARGUMENT, "ranges");
}

static fv_status use_both_rules(void) {
    SCOPED_NETWORK n = {.ctx = fv_context_new("device=cpu, threads=1")};
    if (!n.ctx || !(n.connections = fv_connections_new(n.ctx, (int64_t[]){0, 2, 0, 2}, 1)))
        return fv_error_code();
    for (int i = 0; i < VECTORS; i++)
        if (!(n.t[i] = fv_tensor_new(FV_F32, FV_SHAPE(4), NULL))) return fv_error_code();
    FV_SCOPED fv_tensor *matrix = fv_connection_matrix(n.connections, n.t[W], 0);
    return matrix && bcm(&n, "rate=1, limit=2") == FV_OK ? short_term(&n, "U=0.5")
                                                         : fv_error_code();
}

TEST(survives_running_out_of_memory) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(use_both_rules);
}
