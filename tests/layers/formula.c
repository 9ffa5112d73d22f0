#include "core/pass.h"

#include "io/files.h"
#include "layers/predicting.h"
#include "profile/rows.h"
#include "refcount/buffer.h"
#include "train/fixtures.h"

static void expect_value_and_slope(const char *formula, double x, double value, double slope) {
    PASS(p, fv_formula(formula, "precision=f64"), NULL, TENSOR(FV_F64, FV_SHAPE(1), x));
    EXPECT_THAT(EXPECT_VALUES(p.y, 1e-14, value) && EXPECT_VALUES(p.dx[0], 1e-14, slope),
                "in %s at %g", formula, x);
}

DEVICE_TEST(powers_group_to_the_right_and_bind_tighter_than_a_sign) {
    expect_value_and_slope("-x^2", 3, -9, -6);
    expect_value_and_slope("2^-x", 3, 0.125, -0.125 * log(2));
    expect_value_and_slope("x^2^3", 2, 256, 1024);
    expect_value_and_slope("(-x)^3 / 4 / 2", 2, -1, -1.5);
    expect_value_and_slope("+x^1 - -x^4", 2, 18, 33);
    expect_value_and_slope("\t.5*x\n+ 1.e1 * (x + 1 >= 3)", 2, 11, 0.5);
}

/* The values are PyTorch's. */
DEVICE_TEST(kinks_and_zeros_have_pytorchs_slopes) {
    expect_value_and_slope("abs(x)", 0, 0, 0);
    expect_value_and_slope("max(x, 0)", 0, 0, 0.5);
    expect_value_and_slope("min(3 * x, x)", 0, 0, 2);
    expect_value_and_slope("x^0", 0, 1, 0);
    expect_value_and_slope("x^5", -2, -32, 80);
    expect_value_and_slope("0^x", 2, 0, 0);
    expect_value_and_slope("sqrt(x)", 0, 0, INFINITY);
    expect_value_and_slope("where(x > 0, sqrt(x), x)", -1, -1, NAN);
    expect_value_and_slope("where(x > 0, sqrt(max(x, 1e-9)), x)", -1, -1, 1);
}

DEVICE_TEST(inputs_and_weights_broadcast_and_get_summed_gradients) {
    fv_layer *layer =
        fv_formula("Gain * x + y + b", "inputs=[x, y], parameters={Gain={shape=2}, b={init=7}}");
    PASS(p, WITH_WEIGHT(layer, "Gain", 10, 100), FLOATS(FV_SHAPE(2, 2), 1, 2, 3, 4),
         FLOATS(FV_SHAPE(2, 1), 1, 2), VECTOR(0.5, 0.25));
    EXPECT_VALUES(p.y, 0, 17.5, 107.25, 27.5, 207.25);
    EXPECT_VALUES(p.dx[0], 0, 210, 430);
    EXPECT_VALUES(p.dx[1], 0, 4, 6);
    EXPECT_VALUES(pass_gradient(&p, "Gain"), 0, 7, 10);
    EXPECT_VALUES(pass_gradient(&p, "b"), 0, 10);
}

DEVICE_TEST(a_mask_may_be_integers_and_an_unused_input_has_no_say) {
    PASS(p, fv_formula("where(keep, x, -1)", "inputs=[spare, keep, x]"), NULL, ZEROS(5, 7),
         TENSOR(FV_U8, FV_SHAPE(2), 0, 1), VECTOR(3, 4));
    EXPECT_VALUES(p.y, 0, -1, 4);
    EXPECT_VALUES(p.dx[2], 0, 0, 1);
    EXPECT(!p.dx[0]);
}

DEVICE_TEST(a_gradient_that_is_passed_on_as_it_is_is_not_overwritten) {
    fv_layer *net =
        FV_NETWORK("inputs=[p, q]", fv_formula("3 * u + v", "inputs=[u, v], from=[p, q]"),
                   fv_formula("2 * x", NULL));
    PASS(p, net, VECTOR(1, 10), VECTOR(0, 0), VECTOR(0, 0));
    EXPECT_VALUES(p.dx[0], 0, 6, 60);
    EXPECT_VALUES(p.dx[1], 0, 2, 20);
}

DEVICE_TEST(it_overwrites_an_input_that_its_gradient_does_not_need) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    static const char *const formulas[] = {"3 * x + 1", "x * x"};
    for (int i = 0; i < FV_LENGTH(formulas); i++) {
        fv_result *x = APPLY(ctx, fv_formula("x + 1", NULL), fv_watched_take(VECTOR(1, 2)));
        const void *memory = fv_tensor_data(fv_result_tensor(x));
        FV_SCOPED fv_result *y = APPLY(ctx, fv_formula(formulas[i], NULL), x);
        EXPECT(y && (fv_tensor_data(fv_result_tensor(y)) == memory) == (i == 0));
    }
}

DEVICE_TEST(each_direction_reads_and_writes_each_tensor_once) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *layer = fv_formula("x * tanh(log(1 + exp(y*x)))", "inputs=[x, y]");
    FV_SCOPED fv_profile *profile = profile_of_passes(ctx, layer, "25,10 25,10");
    EXPECT(row_of(profile, "", "formula", FV_FORWARD).bytes == 3 * 1000);
    EXPECT(row_of(profile, "", "formula", FV_BACKWARD).bytes == 5 * 1000);
}

/* Takes the layer. */
static int64_t launches_for_gradients(fv_layer *layer) {
    FV_SCOPED fv_context *ctx = test_context("training=true");
    EXPECT_OK(fv_to(layer, ctx));
    FV_SCOPED fv_tensor *dy = fv_random_normal(ctx, FV_F32, FV_SHAPE(25, 16), 0, 1);
    FV_SCOPED fv_result *y = APPLY(ctx, layer, fv_watched(dy));
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    int64_t before = fv_context_count(ctx, FV_COUNT_KERNEL_LAUNCHES);
    EXPECT_OK(fv_accumulate(y, deltas, dy));
    return fv_context_count(ctx, FV_COUNT_KERNEL_LAUNCHES) - before;
}

KERNEL_TEST(a_weights_gradient_is_summed_by_the_same_kernel) {
    EXPECT(launches_for_gradients(fv_formula("x * sin(a*x)", "parameters={a={shape=16}}")) == 1);
    EXPECT(launches_for_gradients(fv_formula("b * sin(a*x)", "parameters={a={}, b={shape=16}}")) ==
           2);
}

DEVICE_TEST(tanh_in_16_bits_errs_by_little_more_than_its_rounding) {
    for (int bits = 8; bits <= 11; bits += 3) {
        for (int power = -12; power <= 4; power += 2) {
            double x = ldexp(1.25, power), y = tanh(x);
            PASS(p, fv_formula("tanh(x)", bits == 8 ? "precision=bf16" : "precision=f16"), NULL,
                 VECTOR(x, -x));
            double got[2] = {0};
            EXPECT_OK(fv_tensor_read(p.y, FV_F64, got, 2));
            EXPECT(fabs(got[0] - y) <= ldexp(1.25 * y, -bits) &&
                   fabs(got[1] + y) <= ldexp(1.25 * y, -bits));
        }
    }
}

DEVICE_TEST(an_empty_batch_gives_its_weights_gradients_of_zero) {
    PASS(p, fv_formula("a * x + b * x^2", "parameters={a={shape=2}, b={}}"), NULL, ZEROS(0, 2));
    EXPECT_VALUES(pass_gradient(&p, "a"), 0, 0, 0);
    EXPECT_VALUES(pass_gradient(&p, "b"), 0, 0);
}

static void print_random_term(fv_buffer *text, int depth, uint64_t *state) {
    static const char *const leaves[] = {"x", "x", "y", "a", "b", "0.7"};
    static const char *const forms[] = {
        "(# + #)",         "(# - #)",        "# * tanh(#)",      "# / (2 + cos(#))",
        "sin(#)",          "erf(-#)",        "exp(-(#)^2)",      "log(2 + sin(#))",
        "sqrt(1 + (#)^2)", "expm1(tanh(#))", "log1p(tanh(#)^4)", "(2 + sin(#))^cos(#)"};
    uint64_t draw = next_random_bits(state) >> 8;
    const char *form = depth ? forms[draw % FV_LENGTH(forms)] : leaves[draw % FV_LENGTH(leaves)];
    for (; *form; form++) {
        if (*form == '#')
            print_random_term(text, depth - 1, state);
        else
            fv_buffer_append(text, form, 1);
    }
}

DEVICE_TEST(random_formulas_pass_the_harness) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    uint64_t state = 1;
    for (int i = 0; i < (test_on_gpu() ? 3 : 40); i++) {
        FV_SCOPED fv_buffer *text = fv_buffer_new();
        fv_buffer_print(text, "x * y + ");
        print_random_term(text, 1 + i % 3, &state);
        FV_SCOPED fv_layer *layer =
            fv_formula(text->data, "inputs=[x, y], parameters={a={shape=5}, b={shape=[3, 1]}}");
        EXPECT_THAT(fv_check(ctx, layer, "2,3,5 2,1,5", "samples=6", NULL) == FV_OK, "%s",
                    text->data);
    }
}

/* A rational activation has the most weights that a formula may. */
static fv_layer *rational(void) {
    return fv_formula(
        "(a + x * (b + x * (c + x * (d + x * (e + x * (f + x * g)))))) / "
        "(1 + (x * (h + x * (i + x * (j + x * (k + x * (l + x * m))))))^2)",
        "parameters={a={}, b={init=1}, c={init=0.5}, d={}, e={}, f={}, g={}, h={init=0.1}, "
        "i={}, j={}, k={}, l={}, m={shape=600}}");
}

DEVICE_TEST(the_most_operands_work_in_both_directions_and_in_a_predictor) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *layer = rational();
    PASS(p, rational(), NULL, TENSOR(FV_F32, FV_SHAPE(1), 2));
    EXPECT_VALUES(pass_gradient(&p, "g"), 1e-5, 600 * 64 / 1.04);
    EXPECT_VALUES(p.dx[0], 1e-5, 600 * (3 / 1.04 - 4 * 0.04 / (1.04 * 1.04)));
    FV_SCOPED fv_tensor *x = test_noise(FV_F32, FV_SHAPE(3, 600), 1);
    FV_SCOPED fv_predictor *predictor = predictor_for(ctx, layer, &x, 1, NULL);
    EXPECT(expect_prediction(ctx, layer, predictor, &x, 1, true, 0));
}

DEVICE_TEST(its_weights_learn_in_a_compiled_step) {
    SCOPED_TRAINER t = trainer_with(test_context(NULL),
                                    fv_formula("a * exp(-k * x)", "parameters={a={init=1}, k={}}"),
                                    fv_mse_loss(NULL), "adam", "lr=0.05");
    FV_SCOPED fv_tensor *x = VECTOR(0, 1, 2, 3), *y = VECTOR(2, 1, 0.5, 0.25);
    for (int i = 0; i < 400; i++) REQUIRE_OK(fv_step_run(t.step, FV_TENSORS(x, y)));
    EXPECT_VALUES(weight_named(t.net, "a"), 1e-4, 2);
    EXPECT_VALUES(weight_named(t.net, "k"), 1e-4, log(2));
}

TEST(it_is_saved_as_its_text_and_can_be_changed) {
    FV_SCOPED fv_layer *made =
        fv_formula("a *\n  u", "inputs=u, parameters={a={shape=[2], init=0.1}}");
    FV_SCOPED fv_layer *layer = model_reloaded(made, "json");
    EXPECT_OPTION(layer, "formula", "\"a *\n  u\"");
    EXPECT_OPTION(layer, "inputs", "[u]");
    EXPECT_OPTION(layer, "parameters", "{a={shape=[2], init=0.1}}");
    EXPECT_FAILS(fv_layer_set(layer, "formula=\"a * x\""), FV_ERROR_OPTION, "unknown name \"x\"");
    EXPECT_FAILS(fv_layer_set(layer, "formula=u, parameters={}"), FV_ERROR_OPTION,
                 "make a new layer");
    EXPECT_OK(fv_layer_set(layer, "formula=\"max(a, u)\""));
    PASS(p, fv_ref(layer), NULL, VECTOR(-1, 1));
    EXPECT_VALUES(p.y, 1e-7, 0.1, 1);
}

TEST(the_harness_finds_shapes_for_it) {
    FV_SCOPED fv_layer *layer =
        fv_formula("p * a + q", "inputs=[p, q], parameters={a={shape=[11, 13]}}");
    EXPECT_OK(fv_check(NULL, layer, NULL, "samples=4", NULL));
}

static fv_status make_and_train(void) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, threads=1, training=true");
    FV_SCOPED fv_layer *layer = fv_formula("sin(a * x) + b", "parameters={a={}, b={}}");
    FV_SCOPED fv_result *x = fv_watched_take(VECTOR(1));
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    FV_NEED(ctx && layer && x && deltas);
    FV_SCOPED fv_result *y = fv_eval(ctx, layer, &x, 1);
    return fv_accumulate(y, deltas, NULL);
}

TEST(survives_running_out_of_memory) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(make_and_train);
}
