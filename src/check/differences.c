#include "check/differences.h"

static const double tolerance = 1e-5;    /* of the slope itself */
static const double tensor_share = 1e-7; /* of a slope that is typical for its tensor */

/* Steps are relative to the size of the tensor's values. */
static const double usual_step = 1e-5, largest_step = 1e-2, smallest_step = 1e-9, step_ratio = 8;

fv_subject fv_subject_in(fv_trial *trial, fv_dict *point, int64_t slot) {
    const fv_tensor *values = fv_dict_at(trial->point, slot);
    const fv_tensor *gradient = fv_dict_at(trial->reference, slot);
    double size = fv_root_mean_square(values), gradient_size = fv_root_mean_square(gradient);
    if (size == 0) size = 1;
    /* A gradient that is tiny beside the output needs a longer step to rise above its rounding. */
    double output_size = fv_root_mean_square(fv_dict_at(trial->reference, fv_last_slot(point)));
    double needed = FV_OUTPUT_ROUNDING * output_size / (tolerance * gradient_size * size);
    return (fv_subject){.trial = trial,
                        .slot = slot,
                        .count = fv_count(values),
                        .point = point,
                        .values = fv_numbers(values),
                        .gradient = fv_numbers(gradient),
                        .direction = trial->draws++,
                        .size = size,
                        .gradient_size = gradient_size,
                        .step = fmin(fmax(needed, usual_step), largest_step)};
}

bool fv_is_padding(const fv_subject *s, int64_t index) {
    const fv_parameter *parameter = fv_trial_parameter(s->trial, s->slot);
    return parameter && parameter->zero_row >= 0 &&
           index / (s->count / parameter->shape.dims[0]) == parameter->zero_row;
}

/* Between 0.5 and 1.5 in size, so that no element hides. A single element is just moved up. */
double fv_direction_at(const fv_subject *s, const fv_probe *p, int64_t index) {
    if (fv_is_padding(s, index)) return 0;
    if (p->end - p->first == 1) return 1;
    double noise = fv_trial_noise(s->trial, s->direction, index);
    return noise + copysign(0.5, noise);
}

fv_tensor *fv_nudged_output(const fv_subject *s, const fv_probe *p, double step) {
    const fv_trial *trial = s->trial;
    fv_tensor *nudged = fv_dict_at(s->point, s->slot);
    double *numbers = fv_numbers(nudged);
    for (int64_t i = p->first; i < p->end; i++)
        numbers[i] = s->values[i] + step * fv_direction_at(s, p, i);
    fv_parameter *parameter = fv_trial_parameter(trial, s->slot);
    FV_SCOPED_STEPS fv_steps steps = {
        .pass = {.point = s->point, .forward_only = true, .keeps_weights = true}};
    bool is_ready = (!parameter || fv_assign(trial->ctx, parameter, nudged) == FV_OK) &&
                    fv_steps_begin(trial, &steps) == FV_OK;
    FV_SCOPED fv_result *output = is_ready ? fv_steps_forward(trial, &steps) : NULL;
    for (int64_t i = p->first; i < p->end; i++) numbers[i] = s->values[i];
    return output ? fv_snapshot(trial->ctx, fv_result_tensor(output)) : NULL;
}

double fv_step_for(const fv_subject *s, int attempt) {
    double step = s->step / pow(step_ratio, attempt);
    return step >= smallest_step ? step * s->size : 0;
}

/* A kink within the step spoils a difference, but then a smaller step gives another slope, or the
 * two sides disagree. So a gradient is wrong only if a smaller step confirms the slope and finds
 * no bend. Smaller steps stop once their noise could hide the first disagreement. */
void fv_judge(fv_probe *p, fv_difference d) {
    bool is_first = p->attempts++ == 0;
    bool confirms = !is_first && fabs(d.slope - p->measured) + d.bend <= p->error / 16;
    p->measured = d.slope;
    if (confirms) p->verdict = FV_DISAGREES;
    p->is_settled = confirms || (!is_first && d.noise > p->error);
    if (p->is_settled) return;
    p->error = fabs(d.slope - p->claimed);
    p->allowed = tolerance * fabs(p->claimed) + tensor_share * p->typical + d.noise;
    p->is_settled = p->error <= p->allowed;
    if (p->is_settled) p->verdict = FV_AGREES;
}
