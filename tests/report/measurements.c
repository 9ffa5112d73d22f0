/* The numbers behind the pictures: Jacobians, timings and recovery by training. */
#include "check/specimen.h"
#include "report/jacobian.h"
#include "report/recovery.h"
#include "report/timing.h"
#include "support/test.h"

/* A trial as the report gets it, but with no check run, and all that it needs. */
typedef struct bench {
    fv_context *ctx;
    fv_layer *layer;
    fv_notes notes;
    fv_trial trial;
} bench;

#define SCOPED_BENCH __attribute__((cleanup(free_bench)))
static void free_bench(bench *b) {
    fv_trial_free(&b->trial);
    fv_unref(b->layer);
    fv_unref(b->ctx);
}

static fv_status set_up(bench *b, fv_layer *taken, const char *shapes) {
    FV_NEED(b->layer = taken);
    if (!b->ctx) FV_NEED(b->ctx = test_context("strict=false"));
    b->trial = (fv_trial){.ctx = b->ctx, .original = taken, .notes = &b->notes, .training = true};
    FV_TRY(fv_signature_read(taken, shapes, &b->trial.signature));
    FV_TRY(fv_trial_prepare(&b->trial));
    FV_NEED(b->trial.reference = fv_run_pass(&b->trial, (fv_pass){0}));
    return FV_OK;
}

static int count_cells(const fv_jacobian *j, fv_probe_verdict verdict) {
    int count = 0;
    for (int row = 0; row < j->rows.count; row++)
        for (int column = 0; column < j->columns.count; column++)
            count += j->cells[row][column].verdict == verdict;
    return count;
}

DEVICE_TEST(the_jacobian_of_a_dense_layer_is_its_weight_or_its_input) {
    SCOPED_BENCH bench b = {0};
    REQUIRE_OK(set_up(&b, fv_dense(3, 2, NULL), "2,3"));
    FV_SCOPED_MEMORY fv_jacobian *by_weight = fv_sample_jacobian(&b.trial, 1, 8, -1);
    FV_SCOPED_MEMORY fv_jacobian *by_input = fv_sample_jacobian(&b.trial, 0, 8, -1);
    REQUIRE(by_weight && by_input);
    const double *x = fv_numbers(fv_dict_at(b.trial.point, 0));
    const double *w = fv_numbers(fv_dict_at(b.trial.point, 1));
    for (int row = 0; row < 4; row++) {
        for (int column = 0; column < 6; column++) {
            double weight = row / 2 == column / 3 ? w[row % 2 * 3 + column % 3] : 0;
            double input = row % 2 == column / 3 ? x[row / 2 * 3 + column % 3] : 0;
            EXPECT_NEAR(by_input->cells[row][column].claimed, weight, 1e-14);
            EXPECT_NEAR(by_input->cells[row][column].measured, weight, 1e-9);
            EXPECT_NEAR(by_weight->cells[row][column].claimed, input, 1e-14);
            EXPECT_NEAR(by_weight->cells[row][column].measured, input, 1e-9);
        }
    }
    EXPECT(count_cells(by_input, FV_AGREES) == 24 && count_cells(by_weight, FV_AGREES) == 24);
}

DEVICE_TEST(a_sample_finds_the_one_wrong_output_among_many_that_move) {
    /* Element 1 of the row reaches all 200 rows, and the specimen is wrong at its element 100
     * alone. */
    SCOPED_BENCH bench b = {0};
    REQUIRE_OK(set_up(&b,
                      FV_NETWORK("inputs=[row, rows]", fv_add("from=[row, rows]"),
                                 specimen_new("fault=one_element")),
                      "3 200,3"));
    FV_SCOPED_MEMORY fv_jacobian *j = fv_sample_jacobian(&b.trial, 0, 6, 1);
    REQUIRE(j && j->rows.count == 6 && j->columns.count == 3);
    EXPECT(count_cells(j, FV_DISAGREES) == 1);
    for (int row = 0; row < j->rows.count; row++)
        EXPECT((j->cells[row][1].verdict == FV_DISAGREES) == (j->rows.elements[row] == 100));
}

DEVICE_TEST(a_sample_of_a_diagonal_jacobian_keeps_the_diagonal) {
    SCOPED_BENCH bench b = {0};
    REQUIRE_OK(set_up(&b, fv_activation(FV_TANH, NULL), "50,40"));
    FV_SCOPED_MEMORY fv_jacobian *j = fv_sample_jacobian(&b.trial, 0, 8, -1);
    REQUIRE(j && j->columns.count == 8 && count_cells(j, FV_AGREES) == 64);
    for (int i = 0; i < 8; i++) EXPECT(j->cells[i][i].measured > 0);
}

TEST(a_kink_is_no_disagreement) {
    SCOPED_BENCH bench b = {0};
    REQUIRE_OK(set_up(&b, fv_activation(FV_RELU, NULL), "3"));
    fv_numbers(fv_dict_at(b.trial.point, 0))[1] = 0;
    fv_replace(&b.trial.reference, fv_run_pass(&b.trial, (fv_pass){0}));
    FV_SCOPED_MEMORY fv_jacobian *j = fv_sample_jacobian(&b.trial, 0, 8, -1);
    REQUIRE(j);
    EXPECT(j->cells[1][1].verdict == FV_AT_KINK && count_cells(j, FV_AGREES) == 8);
}

DEVICE_TEST(each_precision_is_timed_in_both_directions) {
    SCOPED_BENCH bench b = {0};
    REQUIRE_OK(set_up(&b, specimen_new(NULL), "2,3"));
    for (int precision = 0; precision < FV_PRECISION_COUNT; precision++) {
        fv_timing timing;
        REQUIRE_OK(fv_time_passes(&b.trial, b.ctx, (fv_precision)precision, &timing));
        EXPECT(timing.runs >= 1 && isfinite(timing.forward) && isfinite(timing.backward));
        EXPECT(timing.fell_back == test_on_gpu());
    }
}

static const fv_effort enough = {300, 1e6};

static fv_status recover(fv_layer *taken, const char *shapes, fv_sought sought, fv_effort effort,
                         fv_recovery *recovery) {
    SCOPED_BENCH bench b = {0};
    FV_TRY(set_up(&b, taken, shapes));
    return fv_recover(&b.trial, sought, effort, recovery);
}

DEVICE_TEST(training_recovers_what_the_output_determines) {
    for (fv_sought sought = FV_SEEK_INPUTS; sought <= FV_SEEK_WEIGHTS; sought++) {
        FV_SCOPED_RECOVERY fv_recovery r = {0};
        REQUIRE_OK(recover(fv_dense(2, 6, NULL), "8,2", sought, enough, &r));
        REQUIRE(!r.obstacle && r.unknowns == (sought == FV_SEEK_INPUTS ? 16 : 18));
        EXPECT(r.first_distance > 0.5 && r.last_distance < 1e-3);
        EXPECT(r.curve.losses[r.curve.steps] < 1e-6 * r.curve.losses[0]);
    }
}

TEST(a_scalar_input_and_an_embedding_with_padding_are_recovered) {
    FV_SCOPED_RECOVERY fv_recovery scalar = {0};
    FV_SCOPED_RECOVERY fv_recovery table = {0};
    REQUIRE_OK(recover(fv_activation(FV_TANH, NULL), "()", FV_SEEK_INPUTS, enough, &scalar));
    REQUIRE_OK(recover(fv_embedding(3, 2, "padding_idx=1"), "30", FV_SEEK_WEIGHTS, enough, &table));
    EXPECT(scalar.first_distance > 0.09 && scalar.last_distance < 1e-3);
    EXPECT(table.first_distance > 0.09 && table.last_distance < 1e-3);
}

TEST(a_gradient_of_the_wrong_sign_finds_no_lower_loss) {
    FV_SCOPED_RECOVERY fv_recovery r = {0};
    REQUIRE_OK(recover(specimen_new("fault=wrong_sign"), "4,3", FV_SEEK_INPUTS, enough, &r));
    EXPECT(r.curve.steps < enough.steps && r.curve.losses[r.curve.steps] == r.curve.losses[0]);
}

static fv_status measure_a_tiny_layer(void) {
    SCOPED_BENCH bench b = {.ctx = fv_context_new("device=cpu, threads=1")};
    FV_NEED(b.ctx);
    FV_TRY(set_up(&b, fv_dense(1, 2, "bias=false"), "1"));
    FV_SCOPED_MEMORY fv_jacobian *j = fv_sample_jacobian(&b.trial, 1, 1, 0);
    FV_NEED(j);
    FV_SCOPED_RECOVERY fv_recovery r = {0};
    FV_TRY(fv_recover(&b.trial, FV_SEEK_INPUTS, (fv_effort){1, 1e6}, &r));
    fv_timing timing;
    return fv_time_passes(&b.trial, b.ctx, FV_PRECISION_F32, &timing);
}

TEST(allocation_failures_are_survived) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(measure_a_tiny_layer);
}
