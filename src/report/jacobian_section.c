/* Pictures of Jacobians: by the backward pass, by finite differences, and where the two differ. */
#include "report/jacobian.h"
#include "report/sections.h"

enum { MOST_TENSORS = 4, SHADES = 6, MOST_LISTED = 5 };

typedef enum panel { BACKWARD, DIFFERENCES, DISAGREEMENT } panel;

/* The colours of cells. Those of values are shades, counted from the ink of their sign. */
enum { BLANK, UNSETTLED, WRONG, POSITIVE, NEGATIVE = POSITIVE + SHADES, INKS = NEGATIVE + SHADES };

typedef struct figure {
    fv_buffer *page;
    const fv_jacobian *jacobian;
    const fv_tensor *output, *tensor;
    double largest;
    int wrong, unsettled;
} figure;

static void survey(figure *f) {
    for (int row = 0; row < f->jacobian->rows.count; row++) {
        for (int column = 0; column < f->jacobian->columns.count; column++) {
            const fv_probe *cell = &f->jacobian->cells[row][column];
            f->wrong += cell->verdict == FV_DISAGREES;
            f->unsettled += cell->verdict == FV_AT_KINK;
            f->largest = fmax(f->largest, fabs(cell->claimed));
            if (cell->verdict != FV_AT_KINK) f->largest = fmax(f->largest, fabs(cell->measured));
        }
    }
}

static int ink_of(const figure *f, panel which, const fv_probe *cell) {
    if (which != BACKWARD && cell->verdict == FV_AT_KINK) return UNSETTLED;
    if (which == DISAGREEMENT) return cell->verdict == FV_DISAGREES ? WRONG : BLANK;
    double value = which == BACKWARD ? cell->claimed : cell->measured;
    if (!(fabs(value) > cell->allowed)) return BLANK;
    double shade = fmin(SHADES * sqrt(fabs(value) / f->largest), SHADES - 1);
    return (value > 0 ? POSITIVE : NEGATIVE) + (int)shade;
}

/* One path for all the cells of a colour keeps the page small. */
static void draw_ink(const figure *f, panel which, int ink) {
    bool has_begun = false;
    for (int row = 0; row < f->jacobian->rows.count; row++) {
        for (int column = 0; column < f->jacobian->columns.count; column++) {
            if (ink_of(f, which, &f->jacobian->cells[row][column]) != ink) continue;
            fv_html(f->page, has_begun ? "" : "<path d=\"");
            fv_html(f->page, "M%d %dh1v1h-1z", column, row);
            has_begun = true;
        }
    }
    if (!has_begun) return;
    if (ink < POSITIVE)
        fv_html(f->page, "\" class=\"%s\"/>", ink == WRONG ? "wrong" : "unsettled");
    else
        fv_html(f->page, "\" class=\"%s\" opacity=\"%.2f\"/>", ink < NEGATIVE ? "plus" : "minus",
                ((ink - POSITIVE) % SHADES + 1.0) / SHADES);
}

static void draw_panel(const figure *f, panel which, const char *title) {
    int rows = f->jacobian->rows.count, columns = f->jacobian->columns.count;
    fv_html(f->page,
            "<div><p>%s</p><svg role=\"img\" aria-label=\"%s\" viewBox=\"0 0 %d %d\" "
            "style=\"width:%d%%\">",
            title, title, columns, rows, 100 * columns / FV_MAX(FV_MAX(rows, columns), 12));
    for (int ink = UNSETTLED; ink < INKS; ink++) draw_ink(f, which, ink);
    fv_html(f->page, "<path class=\"mesh\" d=\"");
    for (int row = 1; row < rows; row++) fv_html(f->page, "M0 %dh%d", row, columns);
    for (int column = 1; column < columns; column++) fv_html(f->page, "M%d 0v%d", column, rows);
    fv_html(f->page, "\"/></svg></div>\n");
}

/* The wrong cell that comes next by size of error, as row * side + column; -1 after the last. */
static int next_worst(const fv_jacobian *j, const bool *is_listed) {
    int worst = -1;
    double most = -1;
    for (int i = 0; i < j->rows.count * FV_JACOBIAN_SIDE; i++) {
        const fv_probe *cell = &j->cells[i / FV_JACOBIAN_SIDE][i % FV_JACOBIAN_SIDE];
        if (cell->verdict == FV_DISAGREES && !is_listed[i] && cell->error > most)
            most = cell->error, worst = i;
    }
    return worst;
}

static void list_worst(const figure *f) {
    const fv_jacobian *j = f->jacobian;
    bool is_listed[FV_JACOBIAN_SIDE * FV_JACOBIAN_SIDE] = {0};
    fv_html(f->page, "<div class=\"scroll\"><table><tr><th>Output<th>By element<th class=\"n\">"
                     "Backward pass<th class=\"n\">Finite differences\n");
    for (int listed = 0, i; listed < MOST_LISTED && (i = next_worst(j, is_listed)) >= 0; listed++) {
        int row = i / FV_JACOBIAN_SIDE, column = i % FV_JACOBIAN_SIDE;
        is_listed[i] = true;
        fv_html(f->page, "<tr><td>%s<td>%s<td class=\"n\">%.7g<td class=\"n\">%.7g\n",
                fv_element_text(f->output, j->rows.elements[row]).text,
                fv_element_text(f->tensor, j->columns.elements[column]).text,
                j->cells[row][column].claimed, j->cells[row][column].measured);
    }
    fv_html(f->page, "</table></div>\n");
}

static void draw_figure(figure *f, const char *name) {
    int rows = f->jacobian->rows.count, columns = f->jacobian->columns.count;
    survey(f);
    fv_html(f->page, "<figure><h3>By %.300s <span class=\"shape\">%s</span> ", name,
            FV_SHOW(f->tensor->shape));
    if (f->wrong)
        fv_html(f->page, "<span class=\"tag bad\">%d of %d disagree</span>", f->wrong,
                rows * columns);
    else
        fv_html(f->page, "<span class=\"tag good\">%d agree</span>", rows * columns - f->unsettled);
    fv_html(f->page, "</h3>\n<div class=\"panels\">\n");
    draw_panel(f, BACKWARD, "Backward pass");
    draw_panel(f, DIFFERENCES, "Finite differences");
    draw_panel(f, DISAGREEMENT, "Disagreement");
    fv_html(f->page, "</div><p class=\"note\">%d of %s down, %d of %s across. ", rows,
            fv_count_text(fv_count(f->output), "output").text, columns,
            fv_count_text(fv_count(f->tensor), "element").text);
    fv_html(f->page, "Full colour is &plusmn;%.3g.</p>\n", f->largest);
    if (f->wrong) list_worst(f);
    fv_html(f->page, "</figure>\n");
}

/* Each row and column costs passes through the whole model, so large ones get fewer. */
static int side_for(const fv_trial *trial) {
    int64_t values = 0;
    for (int64_t slot = 0; slot < fv_dict_count(trial->point); slot++)
        values += fv_count((const fv_tensor *)fv_dict_at(trial->point, slot));
    return FV_JACOBIAN_SIDE / (values > 50000000 ? 6 : values > 1000000 ? 2 : 1);
}

static fv_status add_figure(fv_buffer *page, fv_trial *trial, int64_t slot, int64_t suspect) {
    FV_SCOPED_MEMORY fv_jacobian *j = fv_sample_jacobian(trial, slot, side_for(trial), suspect);
    FV_NEED(j);
    figure f = {page, j, fv_dict_at(trial->reference, fv_last_slot(trial->reference)),
                .tensor = fv_dict_at(trial->point, slot)};
    draw_figure(&f, fv_dict_name(trial->point, slot));
    return FV_OK;
}

/* The tensor whose gradient failed comes first, then others from the first to the last. */
static fv_status add_figures(fv_buffer *page, fv_trial *trial, const fv_notes *failure) {
    int64_t wrong = failure ? failure->wrong_slot : -1, others = 0,
            last = fv_last_slot(trial->point);
    for (int64_t slot = 0; slot < last; slot++)
        others += slot != wrong && fv_trial_has_gradient(trial, slot);
    int64_t wanted = FV_MIN(others, MOST_TENSORS - (wrong >= 0)), drawn = 0;
    if (failure && wrong >= 0) FV_TRY(add_figure(page, trial, wrong, failure->wrong_element));
    for (int64_t slot = 0, seen = 0; slot < last && drawn < wanted; slot++) {
        if (slot == wrong || !fv_trial_has_gradient(trial, slot)) continue;
        if (seen++ < drawn * (others - 1) / FV_MAX(wanted - 1, 1)) continue;
        FV_TRY(add_figure(page, trial, slot, -1));
        drawn++;
    }
    if (others > drawn)
        fv_html(page, "<p class=\"note\">Not pictured: %s.</p>\n",
                fv_count_text(others - drawn, "more tensor").text);
    return FV_OK;
}

static bool has_jacobian(const fv_trial *trial) {
    for (int64_t slot = 0; slot < fv_last_slot(trial->point); slot++)
        if (fv_trial_has_gradient(trial, slot))
            return fv_dtype_is_float(trial->signature.output.dtype);
    return false;
}

fv_status fv_write_jacobians(const fv_report *report) {
    fv_culprit *culprit = &report->inquiry->culprit;
    fv_trial *trial = culprit->layer ? &culprit->trial : &report->inquiry->trial;
    const fv_record *record = culprit->layer ? &culprit->record : &report->inquiry->record;
    if (!fv_record_reached(record, fv_check_gradients))
        return fv_fail(FV_ERROR_CHECK, "the checks stopped before they reached the gradients");
    if (!has_jacobian(trial)) return fv_fail(FV_ERROR_CHECK, "nothing here has a gradient");

    fv_html(report->page, "<p>How each output ");
    if (culprit->layer) fv_html(report->page, "of <code>%.300s</code> ", culprit->path->data);
    fv_html(report->page, "moves with each element of an input or a weight, in f64 and in %s.",
            trial->training ? "training" : "inference");
    bool failed_here = record->failed && record->failed->run == fv_check_gradients;
    if (record->failed && !failed_here)
        fv_html(report->page, " The fault is in <code>%s</code>, so it need not show here.",
                record->failed->name);
    fv_html(report->page,
            "</p>\n<p class=\"note key\"><i class=\"plus\"></i>positive <i class=\"minus\"></i>"
            "negative <i class=\"wrong\"></i>disagrees <i "
            "class=\"unsettled\"></i>kink</p>\n");
    return add_figures(report->page, trial, failed_here ? &record->latest : NULL);
}
