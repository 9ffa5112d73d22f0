/* SciPy's figures are of version 1.17.1: minimize(method="L-BFGS-B", jac=True) with ftol and gtol
 * 0, counting calls until one gives a loss of at most 1e-10. */
#include "train/fixtures.h"

#include <math.h>

enum { MOST_VALUES = 100 };

/* A function on the host, and all that it has been asked. */
typedef struct subject {
    double (*function)(const double *x, int size, double *gradient);
    int size;
    int calls, failing_call; /* from 1 */
    double lowest, lowest_at[MOST_VALUES], last_at[MOST_VALUES];
    double least_value, most_value;
    fv_context *ctx;
    fv_tensor *x;
    fv_optimizer *optimizer;
} subject;

static void subject_free(subject *s) {
    fv_unref(s->optimizer);
    fv_unref(s->x);
    fv_unref(s->ctx);
}

#define SCOPED_SUBJECT __attribute__((cleanup(subject_free))) subject

static double rosenbrock(const double *x, int size, double *gradient) {
    double loss = 0;
    for (int i = 0; i + 1 < size; i++) {
        double wall = x[i + 1] - x[i] * x[i];
        loss += 100 * wall * wall + (1 - x[i]) * (1 - x[i]);
        gradient[i] += -400 * x[i] * wall - 2 * (1 - x[i]);
        gradient[i + 1] += 200 * wall;
    }
    return loss;
}

static void note_call(subject *s, const double *x, double loss, const double *gradient) {
    bool is_lowest = isfinite(loss) && loss < s->lowest;
    for (int i = 0; i < s->size; i++) is_lowest &= isfinite(gradient[i]) != 0;
    if (is_lowest) s->lowest = loss;
    for (int i = 0; i < s->size; i++) {
        if (is_lowest) s->lowest_at[i] = x[i];
        s->last_at[i] = x[i];
        s->least_value = fmin(s->least_value, x[i]);
        s->most_value = fmax(s->most_value, x[i]);
    }
}

/* The product's value is masked, so that a NaN in the gradient stays out of the loss. */
static fv_result *evaluate_subject(fv_context *ctx, fv_result *const *inputs, int count,
                                   void *user) {
    subject *s = user;
    double x[MOST_VALUES], gradient[MOST_VALUES] = {0};
    if (++s->calls == s->failing_call) return FV_FAIL_NULL(FV_ERROR_IO, "the simulator stopped");
    if (count != 1 || fv_tensor_read(fv_result_tensor(inputs[0]), FV_F64, x, MOST_VALUES) != FV_OK)
        return NULL;
    double loss = s->function(x, s->size, gradient);
    note_call(s, x, loss, gradient);
    fv_result *slopes = fv_constant_take(fv_tensor_new(FV_F64, FV_SHAPE(s->size), gradient));
    fv_result *zeros = fv_maths_subtract(ctx, fv_ref(inputs[0]), fv_detach(inputs[0]));
    fv_result *zero = fv_maths_sum(ctx, fv_maths_multiply(ctx, zeros, slopes), NULL);
    fv_result *is_zero = fv_maths_compare(ctx, fv_ref(zero), "==", fv_maths_number(0));
    return fv_maths_add(ctx, fv_maths_where(ctx, is_zero, zero, fv_maths_number(0)),
                        fv_maths_number(loss));
}

static fv_optimizer *optimizer_of(fv_tensor *x, const char *type, const char *options) {
    FV_SCOPED fv_dict *variables = fv_dict_new();
    return fv_dict_put(variables, "x", x) == FV_OK ? fv_optimizer_over(variables, type, options)
                                                   : NULL;
}

/* Rosenbrock's function, from its usual start. */
static subject valley_in(fv_dtype dtype, int size, const char *type, const char *options) {
    subject s = {rosenbrock, size, .lowest = INFINITY, .ctx = test_context(NULL)};
    double start[MOST_VALUES];
    for (int i = 0; i < size; i++) start[i] = i % 2 ? 1 : -1.2;
    FV_SCOPED fv_tensor *on_host = fv_tensor_new(FV_F64, FV_SHAPE(size), start);
    s.x = s.ctx ? fv_tensor_to(s.ctx, on_host, dtype) : NULL;
    s.optimizer = optimizer_of(s.x, type, options);
    return s;
}

static subject valley(int size, const char *type, const char *options) {
    return valley_in(FV_F64, size, type, options);
}

static fv_status minimize(subject *s) {
    return fv_minimize(s->ctx, s->optimizer, evaluate_subject, s);
}

static void expect_best_is_kept(const subject *s) {
    EXPECT_ARRAY(s->x, 0, s->lowest_at, s->size);
    EXPECT_NEAR(train_number(s->optimizer, "loss"), s->lowest, 0);
    EXPECT(train_number(s->optimizer, "evaluations") == s->calls);
}

static void expect_stop(subject *s, fv_stop reason) {
    REQUIRE_OK(minimize(s));
    EXPECT_THAT(fv_optimizer_stop_reason(s->optimizer) == reason,
                "it stopped for reason %d, not %d", fv_optimizer_stop_reason(s->optimizer), reason);
    expect_best_is_kept(s);
}

static const char *const types[] = {"lbfgs", "qqn"};

DEVICE_TEST(rosenbrock_takes_lbfgs_about_as_many_evaluations_as_scipy_and_qqn_under_twice) {
    static const int sizes[] = {2, 100}, scipys[] = {44, 615};
    static const double ratios[] = {1.2, 2};
    for (int type = 0; type < 2; type++)
        for (int i = 0; i < 2; i++) {
            SCOPED_SUBJECT s = valley(sizes[i], types[type], "target=1e-10");
            expect_stop(&s, FV_STOP_TARGET);
            EXPECT_THAT(s.lowest <= 1e-10 && s.calls <= ratios[type] * scipys[i],
                        "%s took %d in %d dimensions", types[type], s.calls, sizes[i]);
        }
}

DEVICE_TEST(single_precision_ends_by_itself_at_the_minimum) {
    for (int type = 0; type < 2; type++) {
        SCOPED_SUBJECT s =
            valley_in(FV_F32, 4, types[type], "tolerance_grad=0, tolerance_change=0");
        REQUIRE_OK(fv_tensor_write(s.x, FV_F64, (double[]){0, 0, 0, 0}, 4));
        REQUIRE_OK(minimize(&s));
        EXPECT_VALUES(s.x, 1e-5, 1, 1, 1, 1);
        EXPECT_THAT(s.calls < 120, "%s took %d", types[type], s.calls);
    }
}

DEVICE_TEST(each_limit_stops_at_the_best_point) {
    SCOPED_SUBJECT s = valley(2, "lbfgs", "max_iter=3");
    EXPECT(fv_optimizer_stop_reason(s.optimizer) == FV_STOP_NONE);
    expect_stop(&s, FV_STOP_ITERATIONS);
    EXPECT(train_number(s.optimizer, "step") == 3);
    int calls = s.calls;
    REQUIRE_OK(fv_optimizer_set(s.optimizer, "max_iter=null, max_eval=4"));
    expect_stop(&s, FV_STOP_EVALUATIONS);
    EXPECT(s.calls == calls + 4);
    REQUIRE_OK(fv_optimizer_set(s.optimizer, "max_eval=null, max_seconds=1e-9"));
    expect_stop(&s, FV_STOP_TIME);
    EXPECT(s.calls == calls + 5);
    REQUIRE_OK(fv_optimizer_set(s.optimizer, "max_seconds=1000, target=1"));
    expect_stop(&s, FV_STOP_TARGET);
    EXPECT(s.lowest <= 1 && s.lowest > 0.1);
    REQUIRE_OK(fv_optimizer_set(s.optimizer, "target=null, tolerance_change=0.5"));
    expect_stop(&s, FV_STOP_CHANGE);
    REQUIRE_OK(fv_optimizer_set(s.optimizer, "tolerance_change=0"));
    expect_stop(&s, FV_STOP_GRADIENT);
    EXPECT_VALUES(s.x, 1e-6, 1, 1);
}

DEVICE_TEST(calls_go_on_from_one_another_with_the_history) {
    SCOPED_SUBJECT whole = valley(6, "lbfgs", "max_iter=15, history_size=4");
    SCOPED_SUBJECT parts = valley(6, "lbfgs", "max_iter=5, history_size=4");
    REQUIRE_OK(minimize(&whole));
    for (int i = 0; i < 3; i++) REQUIRE_OK(minimize(&parts));
    EXPECT_CLOSE(parts.x, whole.x, test_on_gpu() ? 1e-9 : 0);
    EXPECT(parts.calls == whole.calls + 2);
}

static double bowl(const double *x, int size, double *gradient) {
    (void)size;
    gradient[0] = x[0];
    gradient[1] = 4 * x[1];
    return (x[0] * x[0] + 4 * x[1] * x[1]) / 2;
}

/* After one step s from x0, with y = A s: the scale is s.y / y.y, and L is BFGS's formula. */
DEVICE_TEST(qqn_searches_the_parabola_from_steepest_descent_to_the_point_of_lbfgs) {
    SCOPED_SUBJECT s = valley(2, "qqn", "max_iter=1");
    s.function = bowl;
    REQUIRE_OK(fv_tensor_write(s.x, FV_F64, (double[]){3, 1}, 2));
    REQUIRE_OK(minimize(&s));
    EXPECT_VALUES(s.x, 1e-15, 2.4, 0.2);
    double step[] = {-0.6, -0.8}, y[] = {-0.6, -3.2}, g[] = {2.4, 0.8}, sy = 2.92,
           scale = sy / 10.6;
    double alpha = (step[0] * g[0] + step[1] * g[1]) / sy, r[2], newton[2];
    for (int i = 0; i < 2; i++) r[i] = scale * (g[i] - alpha * y[i]);
    double beta = (y[0] * r[0] + y[1] * r[1]) / sy;
    for (int i = 0; i < 2; i++) newton[i] = -r[i] - (alpha - beta) * step[i];

    REQUIRE_OK(fv_optimizer_set(s.optimizer, "c2=0.001"));
    REQUIRE_OK(minimize(&s));
    /* The move is a * tangent + b * newton, where b = t * t and a = t * (1 - t). */
    double move[] = {s.last_at[0] - 2.4, s.last_at[1] - 0.2},
           tangent[] = {-scale * g[0], -scale * g[1]};
    double area = tangent[0] * newton[1] - tangent[1] * newton[0];
    double t = sqrt((tangent[0] * move[1] - tangent[1] * move[0]) / area);
    EXPECT(fabs(t - 1) > 0.1);
    EXPECT_NEAR((move[0] * newton[1] - move[1] * newton[0]) / area, t * (1 - t), 1e-9);
}

DEVICE_TEST(no_evaluation_leaves_the_bounds_and_the_start_is_brought_within_them) {
    for (int type = 0; type < 2; type++) {
        SCOPED_SUBJECT s = valley(2, types[type], "lower=-1, upper=0.5");
        REQUIRE_OK(minimize(&s));
        EXPECT_VALUES(s.x, 1e-6, 0.5, 0.25);
        EXPECT(s.lowest_at[0] == 0.5 && s.least_value == -1 && s.most_value == 0.5);
    }
}

static fv_result *evaluate_joined(fv_context *ctx, fv_result *const *inputs, int count,
                                  void *user) {
    if (count != 2) return NULL;
    FV_SCOPED fv_result *x =
        fv_maths_concat(ctx, FV_INPUTS(fv_ref(inputs[0]), fv_ref(inputs[1])), 0);
    return evaluate_subject(ctx, &x, 1, user);
}

/* SciPy has the loss to 1e-10 after 19 evaluations. */
DEVICE_TEST(groups_bound_each_tensor_and_the_optimum_is_scipys) {
    for (int type = 0; type < 2; type++) {
        SCOPED_SUBJECT s = valley(6, "lbfgs", NULL);
        FV_SCOPED fv_tensor *head = fv_tensor_narrow(s.x, 0, 0, 2),
                            *tail = fv_tensor_narrow(s.x, 0, 2, 4);
        FV_SCOPED fv_dict *variables = fv_dict_new();
        REQUIRE(fv_dict_put(variables, "head", head) == FV_OK &&
                fv_dict_put(variables, "tail", tail) == FV_OK);
        FV_SCOPED fv_optimizer *optimizer = fv_optimizer_over(
            variables, types[type],
            "lower=0.5, upper=2, groups=[{match=head, lower=-2, upper=0.6}], tolerance_change=0");
        REQUIRE_OK(fv_minimize(s.ctx, optimizer, evaluate_joined, &s));
        EXPECT_NEAR(s.lowest, 22.38279722354044, 1e-12);
        EXPECT_VALUES(s.x, 1e-6, -0.76712591, 0.6, 0.66008067, 0.66043772, 0.60374533, 0.5);
    }
}

/* The minimum is at 0.01, far nearer to the edge of the domain than the first step is long. */
static double barrier(const double *x, int size, double *gradient) {
    double loss = 0;
    for (int i = 0; i < size; i++) {
        loss += 100 * x[i] - log(x[i]);
        gradient[i] = 100 - 1 / x[i];
    }
    return loss;
}

static double barrier_of_minus_infinity(const double *x, int size, double *gradient) {
    double loss = barrier(x, size, gradient);
    return isnan(loss) ? -INFINITY : loss;
}

static double barrier_of_bad_gradients(const double *x, int size, double *gradient) {
    double loss = barrier(x, size, gradient);
    if (isnan(loss)) gradient[0] = INFINITY;
    return isnan(loss) ? -5 : loss;
}

DEVICE_TEST(a_loss_or_gradient_that_is_not_finite_is_stepped_back_from) {
    double (*functions[])(const double *, int, double *) = {barrier, barrier_of_minus_infinity,
                                                            barrier_of_bad_gradients};
    for (int i = 0; i < 6; i++) {
        SCOPED_SUBJECT s = valley(2, types[i % 2], i < 2 ? NULL : "upper=10");
        s.function = functions[i / 2];
        REQUIRE_OK(fv_tensor_write(s.x, FV_F64, (double[]){0.3, 2}, 2));
        REQUIRE_OK(minimize(&s));
        EXPECT(s.least_value < 0);
        EXPECT_VALUES(s.x, 1e-5, 0.01, 0.01);
        expect_best_is_kept(&s);
    }
}

DEVICE_TEST(a_start_that_is_not_finite_is_an_error_that_says_what_is_wrong) {
    SCOPED_SUBJECT s = valley(2, "lbfgs", NULL);
    s.function = barrier_of_minus_infinity;
    EXPECT_FAILS(minimize(&s), FV_ERROR_NOT_FINITE, "the loss is not finite at the start");
    s.function = barrier_of_bad_gradients;
    EXPECT_FAILS(minimize(&s), FV_ERROR_NOT_FINITE, "gradient are not finite at the start");
    EXPECT_VALUES(s.x, 0, -1.2, 1);
}

static double with_the_wrong_gradient(const double *x, int size, double *gradient) {
    double loss = rosenbrock(x, size, gradient);
    for (int i = 0; loss < 3 && i < size; i++) gradient[i] = -gradient[i];
    return loss;
}

static double nan_below_three(const double *x, int size, double *gradient) {
    double loss = rosenbrock(x, size, gradient);
    return loss < 3 ? NAN : loss;
}

static double without_a_floor(const double *x, int size, double *gradient) {
    (void)size;
    gradient[0] = exp(x[0] * x[0]) * -2 * x[0];
    return -exp(x[0] * x[0]);
}

DEVICE_TEST(searches_that_fail_end_at_the_best_point) {
    double (*functions[])(const double *, int, double *) = {with_the_wrong_gradient,
                                                            nan_below_three, without_a_floor};
    for (int i = 0; i < 6; i++) {
        SCOPED_SUBJECT s = valley(2, types[i % 2], "max_eval=2000");
        s.function = functions[i / 2];
        expect_stop(&s, FV_STOP_STALLED);
        EXPECT(s.lowest < 3.1);
    }
}

static double always_lower(const double *x, int size, double *gradient) {
    static double loss;
    (void)x, (void)size;
    gradient[0] = 2 + sin(loss);
    return loss -= 1;
}

TEST(a_loss_that_falls_for_ever_stops_without_a_limit_too) {
    SCOPED_SUBJECT s = valley(2, "lbfgs", NULL);
    s.function = always_lower;
    expect_stop(&s, FV_STOP_EVALUATIONS);
    EXPECT(s.calls >= 15000 && s.calls < 15100);
}

DEVICE_TEST(an_objective_that_fails_leaves_the_best_point_and_can_be_tried_again) {
    for (int call = 2; call < 9; call++) {
        SCOPED_SUBJECT s = valley(2, "lbfgs", "c2=0.01");
        s.failing_call = call;
        EXPECT_FAILS(minimize(&s), FV_ERROR_IO, "the objective: the simulator stopped");
        EXPECT(fv_optimizer_stop_reason(s.optimizer) == FV_STOP_NONE);
        expect_best_is_kept(&s);
        if (call == 8) expect_stop(&s, FV_STOP_GRADIENT);
    }
}

static fv_result *weighted_squares(fv_context *ctx, fv_result *const *inputs, int count,
                                   void *weights) {
    (void)count;
    fv_result *squares = fv_maths_multiply(ctx, fv_ref(inputs[0]), fv_ref(inputs[0]));
    return fv_maths_sum(ctx, fv_maths_multiply(ctx, squares, fv_constant(weights)), NULL);
}

DEVICE_TEST(a_long_vector_with_three_curvatures_takes_three_exact_searches) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *x = fv_random_normal(ctx, FV_F32, FV_SHAPE(3, 2501), 0, 1);
    FV_SCOPED fv_tensor *weights = TENSOR(FV_F32, FV_SHAPE(3, 1), 1, 3, 10);
    FV_SCOPED fv_optimizer *lbfgs = optimizer_of(x, "lbfgs", "max_iter=3, c2=1e-4");
    REQUIRE_OK(fv_minimize(ctx, lbfgs, weighted_squares, weights));
    EXPECT(train_number(lbfgs, "loss") < 1e-4);
}

static fv_result *distance_to_noise(fv_context *ctx, fv_result *const *inputs, int count,
                                    void *user) {
    (void)count, (void)user;
    fv_result *noise = fv_constant_take(fv_random_normal(ctx, FV_F32, FV_SHAPE(5), 0, 1));
    return fv_maths_apply(ctx, fv_mse_loss(NULL), FV_INPUTS(fv_ref(inputs[0]), noise));
}

DEVICE_TEST(a_call_sees_one_draw_of_the_random_numbers_and_the_next_call_another) {
    FV_SCOPED fv_context *ctx = test_context("seed=3"), *twin = test_context("seed=3");
    FV_SCOPED fv_tensor *x = fv_tensor_new(FV_F32, FV_SHAPE(5), NULL);
    FV_SCOPED fv_optimizer *lbfgs = optimizer_of(x, "lbfgs", NULL);
    for (int call = 0; call < 2; call++) {
        REQUIRE_OK(fv_minimize(ctx, lbfgs, distance_to_noise, NULL));
        FV_SCOPED fv_tensor *noise = fv_random_normal(twin, FV_F32, FV_SHAPE(5), 0, 1);
        EXPECT_CLOSE(x, noise, 1e-5);
    }
}

/* (w x + b - 6)^2 + (x - 2)^2 */
static fv_result *fit_weight_and_input(fv_context *ctx, fv_result *const *inputs, int count,
                                       void *net) {
    fv_result *outputs =
        fv_maths_concat(ctx, FV_INPUTS(fv_eval(ctx, net, inputs, count), fv_ref(inputs[0])), 1);
    return fv_maths_apply(
        ctx, fv_mse_loss(NULL),
        FV_INPUTS(outputs, fv_constant_take(TENSOR(FV_F32, FV_SHAPE(1, 2), 6, 2))));
}

DEVICE_TEST(parameters_and_inputs_are_optimised_together_and_frozen_ones_stay) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_layer *net = fv_dense(1, 1, NULL);
    FV_SCOPED fv_tensor *x = TENSOR(FV_F64, FV_SHAPE(1, 1), 1);
    REQUIRE(fv_to(net, ctx) == FV_OK && fv_freeze(net, "bias") == FV_OK);
    REQUIRE_OK(fv_tensor_write(train_weight(net, "bias"), FV_F64, (double[]){-1}, 1));
    FV_SCOPED fv_dict *variables = fv_layer_parameters(net);
    REQUIRE_OK(fv_dict_put(variables, "x", x));
    FV_SCOPED fv_optimizer *lbfgs = fv_optimizer_over(variables, "lbfgs", NULL);
    REQUIRE_OK(fv_minimize(NULL, lbfgs, fit_weight_and_input, net));
    EXPECT_VALUES(x, 1e-4, 2);
    EXPECT_VALUES(train_weight(net, "weight"), 1e-4, 3.5);
    EXPECT_VALUES(train_weight(net, "bias"), 0, -1);
}

DEVICE_TEST(other_optimizers_step_a_list_of_parameters_too) {
    SCOPED_TRAINER whole = classifier_trainer(NULL), part = classifier_trainer(NULL);
    FV_SCOPED fv_dict *variables = fv_dict_new();
    REQUIRE_OK(fv_dict_put(variables, "b", fv_layer_parameter(part.net, "head.bias")));
    FV_SCOPED fv_optimizer *adamw =
        fv_optimizer_over(variables, "adamw", "lr=0.05, loss_scaling=true");
    FV_SCOPED fv_step *step = fv_step_new(part.ctx, part.net, part.loss, adamw);
    REQUIRE(train_run(step, 8, 1) == FV_OK && train_run(whole.step, 8, 1) == FV_OK);
    EXPECT_CLOSE(train_weight(part.net, "head.bias"), train_weight(whole.net, "head.bias"), 1e-6);
    EXPECT(train_weight_distance(part.net, whole.net) > 0.04);
}

static fv_result *give(fv_context *ctx, fv_result *const *inputs, int count, void *result) {
    (void)ctx, (void)inputs, (void)count;
    return fv_ref(result);
}

static fv_result *meddle(fv_context *ctx, fv_result *const *inputs, int count, void *user) {
    fv_optimizer_set(((subject *)user)->optimizer, "history_size=2");
    return evaluate_subject(ctx, inputs, count, user);
}

TEST(a_bad_objective_is_an_error_that_names_the_fault) {
    SCOPED_SUBJECT s = valley(2, "lbfgs", NULL);
    FV_SCOPED fv_result *number = fv_maths_number(1), *pair = fv_watched(s.x);
    EXPECT_FAILS(fv_minimize(s.ctx, s.optimizer, give, number), FV_ERROR_STATE,
                 "sends no gradient");
    EXPECT_FAILS(fv_minimize(s.ctx, s.optimizer, give, pair), FV_ERROR_SHAPE, "one number");
    EXPECT_FAILS(fv_minimize(s.ctx, s.optimizer, give, NULL), FV_ERROR_ARGUMENT, "it gave NULL");
    EXPECT_FAILS(fv_minimize(s.ctx, s.optimizer, NULL, NULL), FV_ERROR_ARGUMENT, "objective");
    EXPECT_FAILS(fv_minimize(s.ctx, s.optimizer, meddle, &s), FV_ERROR_STATE, "its own objective");
}

TEST(bad_variables_are_errors_that_name_them) {
    static const float memory[2];
    FV_SCOPED fv_tensor *lent = fv_tensor_wrap(FV_F32, FV_SHAPE(2), NULL, memory, NULL, NULL);
    FV_SCOPED fv_tensor *half = TENSOR(FV_F16, FV_SHAPE(1), 0), *x = TENSOR(FV_F32, FV_SHAPE(1), 0);
    EXPECT_NULL(optimizer_of(lent, "lbfgs", NULL), FV_ERROR_ARGUMENT, "\"x\": a tensor that wraps");
    EXPECT_NULL(optimizer_of(half, "lbfgs", NULL), FV_ERROR_SHAPE, "f32 or f64, got f16");
    EXPECT_NULL(optimizer_of(x, "adam", NULL), FV_ERROR_ARGUMENT, "only lbfgs and qqn");
    FV_SCOPED fv_dict *variables = fv_dict_new();
    FV_SCOPED fv_optimizer *empty = fv_optimizer_over(variables, "qqn", NULL);
    EXPECT_FAILS(fv_minimize(NULL, empty, give, NULL), FV_ERROR_STATE, "nothing to train");
    REQUIRE(fv_dict_put(variables, "a", x) == FV_OK && fv_dict_put(variables, "b", x) == FV_OK);
    EXPECT_NULL(fv_optimizer_over(variables, "qqn", NULL), FV_ERROR_ARGUMENT,
                "\"b\": it is also there as \"a\"");
    FV_SCOPED fv_layer *layer = fv_flatten(NULL);
    REQUIRE_OK(fv_dict_put(variables, "b", layer));
    EXPECT_NULL(fv_optimizer_over(variables, "qqn", NULL), FV_ERROR_ARGUMENT, "got a layer");
}

TEST(the_two_kinds_of_optimizer_refuse_each_others_options_and_calls) {
    SCOPED_TRAINER t = classifier_trainer(NULL);
    EXPECT_NULL(fv_lbfgs(t.net, "lower=1, upper=0"), FV_ERROR_OPTION,
                "lower must not be above upper");
    EXPECT_NULL(fv_qqn(t.net, "upper=0, groups=[{match=head, lower=1}]"), FV_ERROR_OPTION,
                "group 1: lower");
    EXPECT_NULL(fv_qqn(t.net, "groups=[{match=head, max_iter=1}]"), FV_ERROR_OPTION,
                "whole optimizer");
    EXPECT_NULL(fv_lbfgs(t.net, "c1=0.5, c2=0.1"), FV_ERROR_OPTION, "c1 must not be above c2");
    EXPECT_NULL(fv_lbfgs(t.net, "schedule=cosine"), FV_ERROR_OPTION, "\"schedule\"");
    EXPECT_NULL(fv_adam(t.net, "lower=0"), FV_ERROR_OPTION, "\"lower\"");
    EXPECT_FAILS(fv_minimize(t.ctx, t.optimizer, give, NULL), FV_ERROR_OPTION, "got adamw");
    FV_SCOPED fv_optimizer *lbfgs = fv_lbfgs(t.net, NULL);
    FV_SCOPED fv_deltas *deltas = fv_deltas_new();
    EXPECT_FAILS(fv_optimizer_step(lbfgs, deltas), FV_ERROR_OPTION, "fv_fit or fv_minimize");
    EXPECT_NULL(fv_step_new(t.ctx, t.net, t.loss, lbfgs), FV_ERROR_OPTION, "fv_fit or fv_minimize");
}

/* Whichever allocation fails, the tensor is left no higher than its start, unlike the first
 * probe. */
static fv_status minimize_a_little(void) {
    SCOPED_SUBJECT s = valley(2, "qqn", "max_iter=2, upper=2, weight_decay=1e-300");
    FV_NEED(s.optimizer);
    fv_status status = minimize(&s);
    const double *x = fv_tensor_data(s.x);
    EXPECT(rosenbrock(x, 2, (double[2]){0}) < 24.21);
    return status;
}

TEST(minimizing_survives_allocation_failures) {
    EXPECT_SURVIVES_ALLOCATION_FAILURES(minimize_a_little);
}
