#include "history.h"

#include <math.h>

enum { WIDTH = 720, HEIGHT = 420, LEFT = 72, RIGHT = 690, TOP = 44, BOTTOM = 364 };
enum { TICKS = 6, MOST_DOTS = 40 };

/* Its ends are multiples of a round step. */
typedef struct axis {
    double low, step;
    int steps;
} axis;

static axis axis_over(double low, double high, double least_step) {
    double rough = fmax((high - low) / TICKS, least_step), unit = pow(10, floor(log10(rough)));
    double step = unit * (rough > 5 * unit ? 10 : rough > 2 * unit ? 5 : rough > unit ? 2 : 1);
    double first = floor(low / step);
    return (axis){first * step, step, (int)fmax(ceil(high / step) - first, 1)};
}

static double place_on(axis a, double value, double start, double end) {
    return start + (end - start) * (value - a.low) / a.step / a.steps;
}

static void print_axes(FILE *file, axis x, axis y) {
    for (int i = 0; i <= y.steps; i++) {
        double loss = y.low + i * y.step, at = place_on(y, loss, BOTTOM, TOP);
        fprintf(file, "<path d=\"M%d %.1fH%d\" stroke=\"#ddd\"/>\n", LEFT, at, RIGHT);
        fprintf(file, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%.4g</text>\n", LEFT - 8,
                at + 4, loss);
    }
    for (int i = 0; i <= x.steps; i++)
        fprintf(file, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%.0f</text>\n",
                place_on(x, x.low + i * x.step, LEFT, RIGHT), BOTTOM + 20, x.low + i * x.step);
    fprintf(file, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">epoch</text>\n",
            (LEFT + RIGHT) / 2, BOTTOM + 42);
}

/* A loss that is not finite leaves a gap. */
static void print_line(FILE *file, const history *h, int field, axis x, axis y) {
    const char *colour = field == LOSS ? "#0072b2" : "#d55e00";
    bool is_drawn = false;
    for (size_t i = 0; i < h->count; i++) is_drawn |= isfinite(h->rows[i][field]);
    if (!is_drawn) return;
    fprintf(file, "<text x=\"%d\" y=\"26\" fill=\"%s\">%s loss</text>\n",
            field == LOSS ? LEFT : LEFT + 120, colour, field == LOSS ? "training" : "validation");
    fprintf(file, "<path fill=\"none\" stroke=\"%s\" stroke-width=\"2\" d=\"", colour);
    for (size_t i = 0; i < h->count; i++) {
        if (!isfinite(h->rows[i][field])) continue;
        fprintf(file, "%c%.1f %.1f", i > 0 && isfinite(h->rows[i - 1][field]) ? 'L' : 'M',
                place_on(x, h->rows[i][EPOCH], LEFT, RIGHT),
                place_on(y, h->rows[i][field], BOTTOM, TOP));
        if (h->count <= MOST_DOTS)
            fprintf(file, "m-1.5 0a1.5 1.5 0 0 0 3 0a1.5 1.5 0 0 0-3 0m1.5 0");
    }
    fprintf(file, "\"/>\n");
}

void print_loss_curve(FILE *file, const void *of_history) {
    const history *h = of_history;
    double low = 0, high = 0;
    for (size_t i = 0; i < h->count; i++) {
        for (int field = LOSS; field <= VALIDATION_LOSS; field++) {
            if (!isfinite(h->rows[i][field])) continue;
            low = fmin(low, h->rows[i][field]);
            high = fmax(high, h->rows[i][field]);
        }
    }
    axis x =
        axis_over(h->count ? h->rows[0][EPOCH] : 1, h->count ? h->rows[h->count - 1][EPOCH] : 1, 1);
    axis y = axis_over(low, high, 1e-30);
    fprintf(file,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "font-family=\"sans-serif\" font-size=\"13\">\n<title>Loss by epoch</title>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
            WIDTH, HEIGHT);
    print_axes(file, x, y);
    print_line(file, h, LOSS, x, y);
    print_line(file, h, VALIDATION_LOSS, x, y);
    fprintf(file, "</svg>\n");
}
