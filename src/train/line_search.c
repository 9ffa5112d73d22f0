#include "train/line_search.h"

#include <math.h>

#define LEAST_GROWTH 1.1 /* of the last stride, until there is a bracket */
#define MOST_GROWTH 4.0
#define SHRINKAGE 0.66   /* that a bracket must show in two probes, or else it is halved */
#define RETREAT 0.25     /* the share of a stride to keep, if it met a NaN */
#define LEAST_SHARE 1e-4 /* of a stride to keep, however high the loss leapt */
#define NARROW 0.1

fv_line_search fv_line_search_from(fv_probe start, double bending, double c1, double c2) {
    return (fv_line_search){start, bending, c1, c2, start, start, .widths = {INFINITY, INFINITY}};
}

static bool falls_enough(const fv_line_search *search, fv_probe probe) {
    return probe.loss <= search->start.loss + search->c1 * probe.t * search->start.slope;
}

/* A curve that speeds up would steepen under a constant gradient, which is not held against it. */
bool fv_line_search_accepts(const fv_line_search *search, fv_probe probe) {
    double unchanged = search->start.slope + probe.t * fmin(search->bending, 0);
    return falls_enough(search, probe) && fabs(probe.slope) <= -search->c2 * unchanged;
}

/* The minimum of the cubic with these two values and slopes; NaN if it has none. */
static double cubic_minimum(fv_probe a, fv_probe b) {
    double mixed = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.t - b.t);
    double unit = fmax(fabs(mixed), fmax(fabs(a.slope), fabs(b.slope))); /* against overflow */
    double square = (mixed / unit) * (mixed / unit) - (a.slope / unit) * (b.slope / unit);
    double root = copysign(unit * sqrt(square), b.t - a.t);
    return b.t - (b.t - a.t) * (b.slope + root - mixed) / (b.slope - a.slope + 2 * root);
}

/* The same for the parabola with both values and the first slope. */
static double parabola_minimum(fv_probe a, fv_probe b) {
    double stride = b.t - a.t;
    return a.t + 0.5 * stride * a.slope / (a.slope - (b.loss - a.loss) / stride);
}

/* Where the line through both slopes is zero. */
static double secant_root(fv_probe a, fv_probe b) {
    return b.t + (a.t - b.t) * b.slope / (b.slope - a.slope);
}

static bool is_nearer(double t, double a, double b) {
    return fabs(a - t) < fabs(b - t);
}

static double after_rise(fv_probe low, fv_probe probe) {
    double cubic = cubic_minimum(low, probe), parabola = parabola_minimum(low, probe);
    double t = is_nearer(low.t, cubic, parabola) ? cubic : (cubic + parabola) / 2;
    double least = low.t + LEAST_SHARE * (probe.t - low.t);
    return is_nearer(low.t, t, least) ? least : t;
}

static double after_turn(fv_probe low, fv_probe probe) {
    double cubic = cubic_minimum(low, probe), secant = secant_root(low, probe);
    return is_nearer(probe.t, secant, cubic) ? cubic : secant;
}

/* The path still falls at the probe. */
static double after_fall(fv_probe low, fv_probe far, fv_probe probe, bool is_bracketed) {
    double stride = probe.t - low.t;
    double limit = is_bracketed ? far.t : probe.t + MOST_GROWTH * stride;
    if (fabs(probe.slope) >= fabs(low.slope))
        return is_bracketed ? cubic_minimum(probe, far) : limit;
    double cubic = cubic_minimum(low, probe), secant = secant_root(low, probe);
    if (!((cubic - probe.t) * stride > 0)) cubic = limit;
    if (!is_bracketed) {
        double least = low.t > 0 ? probe.t + LEAST_GROWTH * stride : probe.t;
        return fmin(fmax(fmax(cubic, secant), least), limit);
    }
    double t = is_nearer(probe.t, cubic, secant) ? cubic : secant;
    double most = probe.t + SHRINKAGE * (far.t - probe.t);
    return is_nearer(probe.t, t, most) ? t : most;
}

static fv_probe tilted(fv_probe probe, double slope) {
    return (fv_probe){probe.t, probe.loss - slope * probe.t, probe.slope - slope};
}

/* Moves the interval's ends, and interpolates. The path is judged against a line of this slope. */
static double narrow(fv_line_search *search, fv_probe probe, double slope) {
    fv_probe low = tilted(search->low, slope), seen = tilted(probe, slope);
    if (!(seen.loss <= low.loss)) {
        search->far = probe;
        search->is_bracketed = true;
        return isnan(probe.loss) ? low.t + RETREAT * (probe.t - low.t) : after_rise(low, seen);
    }
    bool turns = seen.slope * (seen.t - low.t) > 0;
    if (turns) search->far = search->low;
    search->is_bracketed |= turns;
    search->low = probe;
    return turns ? after_turn(low, seen)
                 : after_fall(low, tilted(search->far, slope), seen, search->is_bracketed);
}

double fv_line_search_next(fv_line_search *search, fv_probe probe) {
    bool is_enough = falls_enough(search, probe);
    search->has_turned |= is_enough && probe.slope >= 0;
    bool tilts = !search->has_turned && !is_enough && probe.loss <= search->low.loss;
    double t = narrow(search, probe, tilts ? search->c1 * search->start.slope : 0);
    if (!search->is_bracketed) return t;

    double left = fmin(search->low.t, search->far.t), right = fmax(search->low.t, search->far.t);
    bool shrinks = right - left < SHRINKAGE * search->widths[1];
    search->widths[1] = search->widths[0];
    search->widths[0] = right - left;
    return shrinks && t > left && t < right ? t : (left + right) / 2;
}

bool fv_line_search_is_spent(const fv_line_search *search, double rounding) {
    double width = search->widths[0];
    return search->is_bracketed && (width <= NARROW * fmax(search->low.t, search->far.t) ||
                                    width * -search->start.slope <= rounding);
}
