/* Gradients against central differences, in f64. The function differenced is the sum of the output
 * times the point's random output gradient, so one backward pass gives its whole derivative. */
#include "check/differences.h"

/* Outputs are subtracted before they are summed, so those that did not move add no rounding. */
static fv_status take_difference(const fv_subject *s, const fv_probe *p, double step,
                                 fv_difference *d) {
    FV_SCOPED fv_tensor *up = fv_nudged_output(s, p, step);
    FV_SCOPED fv_tensor *down = up ? fv_nudged_output(s, p, -step) : NULL;
    FV_NEED(down);
    int64_t last = fv_last_slot(s->point);
    const double *above = fv_numbers(up), *below = fv_numbers(down);
    const double *middle = fv_numbers(fv_dict_at(s->trial->reference, last));
    const double *weights = fv_numbers(fv_dict_at(s->point, last));
    double rise = 0, bend = 0, moved_squares = 0, largest = 0;
    for (int64_t i = 0, count = fv_count(up); i < count; i++) {
        double term = weights[i] * middle[i];
        largest = fmax(largest, fabs(term));
        if (above[i] == middle[i] && below[i] == middle[i]) continue;
        rise += weights[i] * (above[i] - below[i]);
        bend += weights[i] * ((above[i] - middle[i]) - (middle[i] - below[i]));
        moved_squares += term * term;
    }
    *d = (fv_difference){rise / (2 * step), fabs(bend) / step,
                         FV_OUTPUT_ROUNDING * fmax(sqrt(moved_squares), largest) / step};
    return FV_OK;
}

static fv_status run_probe(const fv_subject *s, fv_probe *p) {
    double length_squared = 0;
    for (int64_t i = p->first; i < p->end; i++) {
        double along = fv_direction_at(s, p, i);
        p->claimed += along * s->gradient[i];
        length_squared += along * along;
    }
    p->typical = s->gradient_size * sqrt(length_squared);
    while (!p->is_settled && fv_step_for(s, p->attempts) > 0) {
        fv_difference d = {0};
        FV_TRY(take_difference(s, p, fv_step_for(s, p->attempts), &d));
        fv_judge(p, d);
    }
    if (p->verdict != FV_AT_KINK && p->error > 0)
        fv_note_deviation(&s->trial->notes->deviation, p->error / p->allowed, p->error, p->allowed,
                          fabs(p->claimed) + p->typical);
    return FV_OK;
}

static double fault_size(const fv_probe *p) {
    return p->verdict == FV_DISAGREES ? fabs(p->claimed - p->measured) : 0;
}

/* Halves a wrong range for as long as one half is wrong too. */
static fv_status narrow(const fv_subject *s, fv_probe *p) {
    while (p->end - p->first > 1) {
        int64_t middle = p->first + (p->end - p->first) / 2;
        fv_probe low = {.first = p->first, .end = middle}, high = {.first = middle, .end = p->end};
        FV_TRY(run_probe(s, &low));
        FV_TRY(run_probe(s, &high));
        if (low.verdict != FV_DISAGREES && high.verdict != FV_DISAGREES) break;
        *p = fault_size(&low) >= fault_size(&high) ? low : high;
    }
    return FV_OK;
}

static fv_status fail_probe(const fv_subject *s, const fv_probe *p) {
    const fv_tensor *tensor = fv_dict_at(s->point, s->slot);
    s->trial->notes->wrong_slot = s->slot;
    s->trial->notes->wrong_element = p->first;
    bool is_range = p->end - p->first > 1;
    return fv_fail(FV_ERROR_CHECK,
                   "%s, %s %s%s%s: %s from the backward pass, but %s by finite differences",
                   fv_dict_name(s->trial->reference, s->slot),
                   is_range ? "along a random direction over elements" : "element",
                   fv_element_text(tensor, p->first).text, is_range ? " to " : "",
                   is_range ? fv_element_text(tensor, p->end - 1).text : "",
                   fv_number_text(p->claimed).text, fv_number_text(p->measured).text);
}

/* One element from each of `samples` equal stretches; the first and the last are always taken. */
static int64_t sample_index(const fv_subject *s, int64_t sample, int64_t samples) {
    if (sample == 0) return 0;
    if (sample == samples - 1) return s->count - 1;
    int64_t first = sample * s->count / samples, end = (sample + 1) * s->count / samples;
    double share = fabs(fv_trial_noise(s->trial, s->direction, s->count + sample));
    return FV_MIN(first + (int64_t)(share * (double)(end - first)), end - 1);
}

typedef struct tally {
    int64_t probes, at_kinks;
} tally;

static fv_status examine(const fv_subject *s, tally *total) {
    int64_t samples = FV_MIN(s->trial->samples, s->count), probes = 1, at_kinks = 0;
    fv_probe worst = {0};
    for (int64_t sample = 0; sample < samples; sample++) {
        int64_t index = sample_index(s, sample, samples);
        if (fv_is_padding(s, index)) continue;
        fv_probe p = {.first = index, .end = index + 1};
        probes++;
        FV_TRY(run_probe(s, &p));
        at_kinks += p.verdict == FV_AT_KINK;
        if (fault_size(&p) > fault_size(&worst)) worst = p;
    }
    if (worst.verdict == FV_DISAGREES) return fail_probe(s, &worst);

    fv_probe whole = {.end = s->count};
    FV_TRY(run_probe(s, &whole));
    if (whole.verdict == FV_DISAGREES) {
        FV_TRY(narrow(s, &whole));
        return fail_probe(s, &whole);
    }
    at_kinks += whole.verdict == FV_AT_KINK;
    total->probes += probes;
    total->at_kinks += at_kinks;
    if (10 * at_kinks <= 9 * probes) return FV_OK;
    s->trial->notes->is_inconclusive = true;
    return fv_fail(FV_ERROR_CHECK,
                   "%s cannot be checked: %lld of %lld finite differences met a kink or did not "
                   "settle, as when the output jumps or is not computed in f64",
                   fv_dict_name(s->trial->reference, s->slot), (long long)at_kinks,
                   (long long)probes);
}

fv_status fv_check_gradients(fv_trial *trial) {
    if (!fv_dtype_is_float(trial->signature.output.dtype))
        return fv_trial_skip(trial, "the output is integers");
    FV_SCOPED fv_dict *point = fv_values_copy(trial->ctx, trial->point);
    FV_NEED(point);
    tally total = {0};
    for (int64_t slot = 0; slot < fv_last_slot(point); slot++) {
        if (!fv_trial_has_gradient(trial, slot)) continue;
        /* This gives every weight its value again, after the last one's nudges. */
        FV_SCOPED fv_dict *unmoved = fv_run_pass(trial, (fv_pass){.forward_only = true});
        FV_TRY(fv_compare(&trial->notes->deviation, unmoved, trial->reference,
                          (fv_comparison){.actual = "with no gradient wanted",
                                          .expected = "with one",
                                          .relative = FV_SAME_IN_F64,
                                          .output_only = true}));
        fv_subject s = fv_subject_in(trial, point, slot);
        FV_TRY(examine(&s, &total));
    }
    if (total.probes == 0) return fv_trial_skip(trial, "no input or weight has a gradient");
    snprintf(trial->notes->remark, sizeof trial->notes->remark,
             "%lld finite differences, %lld skipped at kinks", (long long)total.probes,
             (long long)total.at_kinks);
    return FV_OK;
}
