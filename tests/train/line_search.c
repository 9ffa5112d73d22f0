#include "train/line_search.h"

#include "support/test.h"

#include <math.h>

typedef fv_probe (*curve)(double t);

/* The first three of Moré and Thuente's test functions. */
static fv_probe with_a_long_tail(double t) {
    return (fv_probe){t, -t / (t * t + 2), (t * t - 2) / pow(t * t + 2, 2)};
}

static fv_probe concave_at_first(double t) {
    double u = t + 0.004;
    return (fv_probe){t, pow(u, 5) - 2 * pow(u, 4), 5 * pow(u, 4) - 8 * pow(u, 3)};
}

static fv_probe rippled(double t) {
    double beta = 0.01, frequency = 39 * acos(0), off = t - 1;
    bool is_round = fabs(off) < beta;
    double base = is_round ? off * off / (2 * beta) + beta / 2 : fabs(off);
    double slope = is_round ? off / beta : copysign(1, off);
    return (fv_probe){t, base + (1 - beta) * sin(frequency * t) / frequency,
                      slope + (1 - beta) * cos(frequency * t)};
}

static fv_probe undefined_past_two(double t) {
    return t < 2 ? with_a_long_tail(t) : (fv_probe){t, NAN, NAN};
}

static void expect_wolfe_step(curve f, double t, double c1, double c2, int most_probes) {
    fv_probe start = f(0);
    fv_line_search search = fv_line_search_from(start, 0, c1, c2);
    int probes = 1;
    for (; probes <= most_probes && !fv_line_search_accepts(&search, f(t)); probes++)
        t = fv_line_search_next(&search, f(t));
    EXPECT_THAT(probes <= most_probes, "no step in %d probes", most_probes);
    EXPECT(f(t).loss <= start.loss + c1 * t * start.slope && fabs(f(t).slope) <= -c2 * start.slope);
}

/* The counts are those of SciPy 1.17.1's DCSRCH, which is the same method. */
TEST(a_search_finds_a_strong_wolfe_step_from_near_and_far) {
    static const double firsts[] = {1e-3, 1e-1, 1e1, 1e3};
    static const int probes[][4] = {{6, 3, 1, 4}, {12, 8, 8, 11}, {12, 12, 10, 13}};
    for (int i = 0; i < 4; i++) {
        expect_wolfe_step(with_a_long_tail, firsts[i], 0.001, 0.1, probes[0][i]);
        expect_wolfe_step(concave_at_first, firsts[i], 0.1, 0.1, probes[1][i]);
        expect_wolfe_step(rippled, firsts[i], 0.1, 0.1, probes[2][i]);
    }
}

TEST(a_search_steps_back_from_a_nan) {
    expect_wolfe_step(undefined_past_two, 1e3, 0.001, 0.1, 10);
    expect_wolfe_step(undefined_past_two, 1e-3, 0.001, 0.01, 15);
}
