/* Each precision on the device against f64 on the CPU, at a point that both hold exactly.
 *
 * Rounding may rightly move an element far: it flips a ReLU, picks another maximum, or is magnified
 * by cancellation. So before a difference counts as a fault, the f64 run is repeated with jitter of
 * rounding's size on every value, and each element is allowed the drift that this causes. */
#include "check/jitter.h"
#include "check/pass.h"

typedef struct format {
    double tolerance; /* relative: see fv_comparison */
    double jitter;    /* two roundings; for f32 more, as its long sums round at every step */
    double smallest;  /* below this, values lose digits */
    double largest;   /* above this, they come near to overflowing */
} format;

static const format formats[FV_PRECISION_COUNT] = {
    [FV_PRECISION_F32] = {1e-4, 0x1p-19, 0x1p-126, 0x1p127},
    [FV_PRECISION_TF32] = {0x1p-9, 0x1p-10, 0x1p-126, 0x1p127},
    [FV_PRECISION_BF16] = {0x1p-6, 0x1p-7, 0x1p-126, 0x1p127},
    [FV_PRECISION_F16] = {0x1p-9, 0x1p-10, 0x1p-14, 0x1p15},
};

enum { TF32_DIGITS = 11, MOST_JITTERED_RUNS = 32, DRIFT_MARGIN = 2 };

static fv_status round_to(fv_context *ctx, fv_tensor *tensor, fv_precision precision) {
    FV_SCOPED fv_tensor *narrow = fv_converted(ctx->host, tensor, fv_precision_dtype(precision));
    FV_TRY(fv_copy(ctx, tensor, narrow));
    if (precision != FV_PRECISION_TF32) return FV_OK;
    double *numbers = fv_numbers(tensor);
    for (int64_t i = 0, count = fv_count(tensor); i < count; i++) {
        int exponent;
        double mantissa = frexp(numbers[i], &exponent);
        numbers[i] = ldexp(round(ldexp(mantissa, TF32_DIGITS)), exponent - TF32_DIGITS);
    }
    return FV_OK;
}

static bool holds_floats(const fv_trial *trial, int64_t slot) {
    const fv_parameter *parameter = fv_trial_parameter(trial, slot);
    if (parameter) return !fv_holds_indices(parameter);
    return slot >= trial->signature.count || fv_trial_has_gradient(trial, slot);
}

/* Runs f64 once with jitter, and raises each element's slack to cover its drift. */
static fv_status widen_slack(fv_jitter *j, const fv_dict *point, const fv_dict *exact,
                             fv_dict *slack) {
    const fv_trial *trial = j->trial;
    FV_SCOPED fv_dict *shaken = fv_values_copy(trial->ctx, point);
    FV_NEED(shaken);
    for (int64_t slot = 0; slot < fv_dict_count(shaken); slot++)
        if (holds_floats(trial, slot)) fv_shake(j, fv_dict_at(shaken, slot));
    FV_SCOPED fv_dict *outcome = fv_run_pass(
        trial,
        (fv_pass){.ctx = trial->ctx->host, .point = shaken, .eval = fv_eval_shaken, .user = j});
    FV_NEED(outcome);
    for (int64_t slot = 0; slot < fv_dict_count(outcome); slot++) {
        const double *moved = fv_numbers(fv_dict_at(outcome, slot));
        const double *unmoved = fv_numbers(fv_dict_at(exact, slot));
        double *allowed = fv_numbers(fv_dict_at(slack, slot));
        for (int64_t i = 0, count = fv_count(fv_dict_at(slack, slot)); i < count; i++) {
            allowed[i] = fmax(allowed[i], DRIFT_MARGIN * fabs(moved[i] - unmoved[i]));
            j->largest = fmax(j->largest, fabs(moved[i]));
        }
    }
    return FV_OK;
}

static fv_status compare_with_drift(fv_trial *trial, const format *f, const fv_dict *point,
                                    const fv_dict *actual, const fv_dict *exact,
                                    fv_comparison how) {
    FV_SCOPED fv_dict *slack = fv_values_copy(trial->ctx, exact);
    FV_NEED(slack);
    for (int64_t slot = 0; slot < fv_dict_count(slack); slot++) fv_clear(fv_dict_at(slack, slot));
    how.slack = slack;
    /* Runs come in opposite pairs, one of which pushes any given value towards its kink. */
    for (int runs = 2; runs <= MOST_JITTERED_RUNS; runs += 2) {
        fv_jitter up = {trial, f->jitter, f->smallest, trial->draws, 0}, down = up;
        down.size = -up.size;
        FV_TRY(widen_slack(&up, point, exact, slack));
        FV_TRY(widen_slack(&down, point, exact, slack));
        trial->draws = up.draw;
        if (up.largest > f->largest) return fv_trial_skip(trial, "its values overflow this type");
        trial->notes->deviation = (fv_deviation){0}; /* it was judged with less slack */
        if (fv_compare(&trial->notes->deviation, actual, exact, how) != FV_OK) continue;
        snprintf(trial->notes->remark, sizeof trial->notes->remark,
                 "within the drift of f64 under such rounding");
        return FV_OK;
    }
    return FV_ERROR_CHECK;
}

fv_status fv_check_precision(fv_trial *trial, fv_precision precision) {
    fv_context *ctx = trial->ctx;
    FV_SCOPED fv_dict *point = fv_values_copy(ctx, trial->point);
    FV_NEED(point);
    for (int64_t slot = 0; slot < fv_dict_count(point); slot++)
        if (holds_floats(trial, slot)) FV_TRY(round_to(ctx, fv_dict_at(point, slot), precision));

    char side[32];
    snprintf(side, sizeof side, "in %.8s", fv_word_at(FV_PRECISIONS, (int)precision).text);
    FV_SCOPED fv_layer *layer = fv_trial_copy_in(trial, precision);
    FV_NEED(layer);
    FV_SCOPED fv_dict *actual = fv_run_pass(trial, (fv_pass){.layer = layer, .point = point});
    FV_NEED(actual);
    FV_SCOPED fv_dict *exact = fv_run_pass(trial, (fv_pass){.ctx = ctx->host, .point = point});
    FV_NEED(exact);

    bool is_plain_f32 = precision == FV_PRECISION_TF32 && ctx->host == ctx;
    const format *f = &formats[is_plain_f32 ? FV_PRECISION_F32 : precision];
    fv_comparison how = {.actual = side,
                         .expected = "in f64",
                         .relative = f->tolerance,
                         .absolute = f->smallest / 16};
    if (fv_compare(&trial->notes->deviation, actual, exact, how) == FV_OK) return FV_OK;
    return compare_with_drift(trial, f, point, actual, exact, how);
}
