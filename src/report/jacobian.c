#include "report/jacobian.h"

typedef struct sampling {
    fv_subject subject;
    fv_tensor *gradient; /* the output's, in the subject's point */
    const double *output;
    int64_t output_count;
    int side;
} sampling;

static bool has(const fv_selection *selection, int64_t element) {
    for (int i = 0; i < selection->count; i++)
        if (selection->elements[i] == element) return true;
    return false;
}

static void add(fv_selection *selection, int side, int64_t element) {
    if (element < 0 || selection->count == side || has(selection, element)) return;
    int at = selection->count++;
    for (; at > 0 && selection->elements[at - 1] > element; at--)
        selection->elements[at] = selection->elements[at - 1];
    selection->elements[at] = element;
}

/* Fills the selection up, with one element from each of as many equal stretches. */
static void spread(const sampling *s, fv_selection *selection, int64_t count) {
    int64_t parts = count <= s->side ? count : s->side - selection->count;
    for (int64_t part = 0; part < parts; part++) {
        int64_t first = part * count / parts, end = (part + 1) * count / parts;
        double share = fabs(fv_trial_noise(s->subject.trial, s->subject.direction, part));
        add(selection, s->side, FV_MIN(first + (int64_t)(share * (double)(end - first)), end - 1));
    }
}

/* Gives the layer the point's weights again, after a nudge. */
static fv_status restore(const sampling *s) {
    const fv_trial *trial = s->subject.trial;
    fv_parameter *parameter = fv_trial_parameter(trial, s->subject.slot);
    if (!parameter) return FV_OK;
    return fv_assign(trial->ctx, parameter, fv_dict_at(trial->point, s->subject.slot));
}

/* Returns the subject's gradient, as a new snapshot, for the output's that is now in the point. */
static fv_tensor *send_back(const sampling *s) {
    const fv_trial *trial = s->subject.trial;
    FV_SCOPED_STEPS fv_steps steps = {.pass = {.point = s->subject.point, .keeps_weights = true}};
    if (restore(s) != FV_OK || fv_steps_begin(trial, &steps) != FV_OK) return NULL;
    FV_SCOPED fv_result *output = fv_steps_forward(trial, &steps);
    if (fv_steps_backward(&steps, output, false) != FV_OK) return NULL;
    return fv_steps_gradient(trial, &steps, s->subject.slot);
}

/* The outputs on both sides of one element. */
typedef struct sides {
    fv_tensor *above, *below;
    double step;
} sides;

#define SCOPED_SIDES __attribute__((cleanup(free_sides)))
static void free_sides(sides *both) {
    fv_unref(both->above);
    fv_unref(both->below);
}

static fv_status step_aside(const sampling *s, int64_t element, int attempt, sides *both) {
    fv_probe single = {.first = element, .end = element + 1};
    both->step = fv_step_for(&s->subject, attempt);
    FV_NEED(both->above = fv_nudged_output(&s->subject, &single, both->step));
    FV_NEED(both->below = fv_nudged_output(&s->subject, &single, -both->step));
    return FV_OK;
}

static double slope_at(const sides *both, int64_t row) {
    return (fv_numbers(both->above)[row] - fv_numbers(both->below)[row]) / (2 * both->step);
}

/* The check summed over all outputs, so this keeps halving them and follows the larger error. */
static fv_status add_wrong_row(const sampling *s, int64_t suspect, fv_selection *rows) {
    const fv_dict *point = s->subject.trial->point;
    const double *weights = fv_numbers(fv_dict_at(point, fv_last_slot(point)));
    SCOPED_SIDES sides both = {0};
    FV_TRY(step_aside(s, suspect, 1, &both));
    int64_t first = 0, end = s->output_count;
    while (end - first > 1) {
        int64_t bounds[] = {first, first + (end - first) / 2, end};
        double errors[2] = {0};
        for (int half = 0; half < 2; half++) {
            fv_clear(s->gradient);
            for (int64_t i = bounds[half]; i < bounds[half + 1]; i++) {
                fv_numbers(s->gradient)[i] = weights[i];
                errors[half] += weights[i] * slope_at(&both, i);
            }
            FV_SCOPED fv_tensor *claimed = send_back(s);
            FV_NEED(claimed);
            errors[half] -= fv_numbers(claimed)[suspect];
        }
        int worse = fabs(errors[1]) > fabs(errors[0]);
        first = bounds[worse];
        end = bounds[worse + 1];
    }
    add(rows, s->side, first);
    return FV_OK;
}

/* Most Jacobians are nearly all zeros, so each column brings the output that it moves most. */
static fv_status add_steepest_row(const sampling *s, int64_t element, fv_selection *rows) {
    SCOPED_SIDES sides both = {0};
    FV_TRY(step_aside(s, element, 0, &both));
    int64_t steepest = -1;
    double most = 0;
    for (int64_t i = 0; i < s->output_count; i++)
        if (fabs(slope_at(&both, i)) > most && !has(rows, i))
            most = fabs(slope_at(&both, i)), steepest = i;
    add(rows, s->side, steepest);
    return FV_OK;
}

static fv_status choose(const sampling *s, int64_t suspect, fv_jacobian *j) {
    add(&j->columns, s->side, suspect);
    spread(s, &j->columns, s->subject.count);
    if (s->output_count > s->side) {
        if (suspect >= 0) FV_TRY(add_wrong_row(s, suspect, &j->rows));
        for (int i = 0; i < j->columns.count; i++)
            FV_TRY(add_steepest_row(s, j->columns.elements[i], &j->rows));
    }
    spread(s, &j->rows, s->output_count);
    return FV_OK;
}

static fv_status claim_rows(const sampling *s, fv_jacobian *j) {
    for (int row = 0; row < j->rows.count; row++) {
        fv_clear(s->gradient);
        fv_numbers(s->gradient)[j->rows.elements[row]] = 1;
        FV_SCOPED fv_tensor *claimed = send_back(s);
        FV_NEED(claimed);
        for (int column = 0; column < j->columns.count; column++)
            j->cells[row][column] =
                (fv_probe){.claimed = fv_numbers(claimed)[j->columns.elements[column]],
                           .typical = s->subject.gradient_size};
    }
    return FV_OK;
}

static fv_status measure_column(const sampling *s, int column, double output_size, fv_jacobian *j) {
    bool is_open = true;
    for (int attempt = 0; is_open && fv_step_for(&s->subject, attempt) > 0; attempt++) {
        SCOPED_SIDES sides both = {0};
        FV_TRY(step_aside(s, j->columns.elements[column], attempt, &both));
        is_open = false;
        for (int row = 0; row < j->rows.count; row++) {
            fv_probe *cell = &j->cells[row][column];
            if (cell->is_settled) continue;
            int64_t i = j->rows.elements[row];
            double middle = s->output[i];
            double bend =
                (fv_numbers(both.above)[i] - middle) - (middle - fv_numbers(both.below)[i]);
            double noise = FV_OUTPUT_ROUNDING * (fabs(middle) + output_size);
            fv_judge(cell, (fv_difference){slope_at(&both, i), fabs(bend) / both.step,
                                           noise / both.step});
            is_open |= !cell->is_settled;
        }
    }
    return FV_OK;
}

static fv_status fill(fv_trial *trial, int64_t slot, int side, int64_t suspect, fv_jacobian *j) {
    int64_t last = fv_last_slot(trial->point);
    const fv_tensor *output = fv_dict_at(trial->reference, last);
    FV_SCOPED fv_dict *point = fv_dict_copy(trial->point);
    FV_SCOPED fv_tensor *nudged = fv_snapshot(trial->ctx, fv_dict_at(trial->point, slot));
    FV_SCOPED fv_tensor *gradient = fv_tensor_new(FV_F64, output->shape, NULL);
    FV_NEED(point && nudged && gradient);
    FV_TRY(fv_dict_put(point, fv_dict_name(trial->point, slot), nudged));
    FV_TRY(fv_dict_put(point, fv_dict_name(trial->point, last), gradient));
    FV_TRY(fv_reset_weights(trial));

    sampling s = {fv_subject_in(trial, point, slot), gradient, fv_numbers(output), fv_count(output),
                  side};
    FV_TRY(choose(&s, suspect, j));
    FV_TRY(claim_rows(&s, j));
    double output_size = fv_root_mean_square(output);
    for (int column = 0; column < j->columns.count; column++)
        FV_TRY(measure_column(&s, column, output_size, j));
    return FV_OK;
}

fv_jacobian *fv_sample_jacobian(fv_trial *trial, int64_t slot, int side, int64_t suspect) {
    FV_SCOPED_MEMORY fv_jacobian *j = fv_alloc_zeros(1, sizeof *j);
    return j && fill(trial, slot, side, suspect, j) == FV_OK ? fv_steal(&j) : NULL;
}
