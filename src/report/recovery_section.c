/* The outcome of each recovery, with its loss curve. */
#include "report/sections.h"

/* The plot's area within a picture of WIDTH by HEIGHT. */
enum { WIDTH = 360, HEIGHT = 190, LEFT = 48, RIGHT = 350, TOP = 10, BOTTOM = 164 };
enum { MOST_POINTS = 300, MOST_GRID_LINES = 5 };

/* Relative to the root mean square of what is known. The output must come much closer than the
 * values, or training that is merely slow would look as if it had found another solution. */
static const double same_values = 1e-2, same_output = 1e-5;

/* Whole powers of ten, `stride` of them between the lines of the grid. */
typedef struct log_axis {
    int low, high, stride;
} log_axis;

static log_axis axis_for(const fv_curve *curve) {
    double least = INFINITY, most = 0;
    for (int64_t i = 0; i <= curve->steps; i++)
        if (isfinite(curve->losses[i]) && curve->losses[i] > 0)
            least = fmin(least, curve->losses[i]), most = fmax(most, curve->losses[i]);
    if (most == 0) least = most = 1;
    int high = (int)floor(log10(most)) + 1, span = high - (int)floor(log10(least));
    int stride = (int)fv_divide_up(span, MOST_GRID_LINES);
    return (log_axis){high - (int)fv_round_up(span, stride), high, stride};
}

/* Zero is drawn at the bottom, and what is not finite at the top. */
static double height_of(log_axis axis, double exponent) {
    double share = (axis.high - exponent) / (axis.high - axis.low);
    return TOP + (BOTTOM - TOP) * fmin(fmax(share, 0), 1);
}

static void draw_curve(fv_buffer *page, const fv_curve *curve) {
    log_axis axis = axis_for(curve);
    fv_html(page,
            "<svg class=\"plot\" role=\"img\" aria-label=\"Loss by step\" "
            "viewBox=\"0 0 %d %d\">",
            WIDTH, HEIGHT);
    for (int exponent = axis.low; exponent <= axis.high; exponent += axis.stride) {
        double y = height_of(axis, exponent);
        fv_html(page, "<path d=\"M%d %.1fH%d\"/><text x=\"%d\" y=\"%.1f\">1e%d</text>", LEFT, y,
                RIGHT, LEFT - 6, y + 4, exponent);
    }
    fv_html(page, "<text x=\"%d\" y=\"%d\">0</text><text x=\"%d\" y=\"%d\">%s</text>", LEFT + 4,
            HEIGHT - 8, RIGHT, HEIGHT - 8, fv_count_text(curve->steps, "step").text);
    fv_html(page, "<polyline points=\"");
    int64_t points = FV_MIN(curve->steps, MOST_POINTS);
    for (int64_t i = 0; i <= points; i++)
        fv_html(page, "%.1f,%.1f ", LEFT + (RIGHT - LEFT) * (double)i / (double)points,
                height_of(axis, log10(curve->losses[i * curve->steps / points])));
    fv_html(page, "\"/></svg>\n");
}

static void write_outcome(fv_buffer *page, const fv_recovery *r, fv_effort effort) {
    double last = r->curve.losses[r->curve.steps];
    bool matches = sqrt(last) <= same_output * r->output_size;
    if (r->last_distance <= same_values)
        fv_html(page, "<span class=\"tag good\">recovered</span></h3>\n");
    else
        fv_html(page, "<span class=\"tag\">%s</span></h3>\n",
                matches ? "same output from other values" : "not recovered");
    if (r->curve.steps > 0) draw_curve(page, &r->curve);
    fv_html(page,
            "<table><tr><th>%s<th class=\"n\">Start<th class=\"n\">End\n"
            "<tr><td>Loss<td class=\"n\">%.3g<td class=\"n\">%.3g\n"
            "<tr><td>Distance from the known<td class=\"n\">%.3g<td class=\"n\">%.3g\n</table>\n",
            fv_count_text(r->unknowns, "unknown").text, r->curve.losses[0], last, r->first_distance,
            r->last_distance);
    if (!isfinite(last))
        fv_html(page, "<p class=\"note\">It stopped at a loss that is not finite.</p>\n");
    else if (r->curve.ran_out_of_time)
        fv_html(page, "<p class=\"note\">It stopped at the limit of %g s, after %s of %s.</p>\n",
                effort.seconds, fv_grouped_text(r->curve.steps).text,
                fv_count_text(effort.steps, "step").text);
}

static void write_recovery(const fv_report *report, fv_sought sought, const char *title) {
    fv_buffer *page = report->page;
    FV_SCOPED_RECOVERY fv_recovery recovery = {0};
    fv_status status = fv_recover(&report->inquiry->trial, sought, report->effort, &recovery);
    fv_html(page, "<figure><h3>%s ", title);
    if (status != FV_OK)
        fv_html(page, "</h3><p class=\"cause\">Training failed: %s</p>\n", fv_error());
    else if (recovery.obstacle)
        fv_html(page, "</h3><p class=\"note\">Does not apply: %s.</p>\n", recovery.obstacle);
    else
        write_outcome(page, &recovery, report->effort);
    fv_html(page, "</figure>\n");
}

fv_status fv_write_recoveries(const fv_report *report) {
    if (report->effort.steps == 0) return fv_fail(FV_ERROR_OPTION, "no steps were asked for");
    fv_html(report->page,
            "<p>Known inputs and weights give an output. One of the two is shuffled, and then "
            "trained in f64 by L-BFGS to give that output again. This is not a check: "
            "other values may fit as well, and a sound layer can be hard to train.</p>\n"
            "<div class=\"pair\">\n");
    write_recovery(report, FV_SEEK_INPUTS, "Inputs");
    write_recovery(report, FV_SEEK_WEIGHTS, "Weights");
    fv_html(report->page,
            "</div>\n<p class=\"note\">The loss is the output's mean squared error. The distance "
            "is relative to the known values' size; within %g they count as recovered.</p>\n",
            same_values);
    return FV_OK;
}
