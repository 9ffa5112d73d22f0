/* The optimizers' arithmetic. Every device compiles this same text, after defining SHARED_FUNCTION
 * and the maths functions, and the CPU once for each type `real`. */
#ifndef FV_CORE_UPDATE_RULE_H
#define FV_CORE_UPDATE_RULE_H

#include "kernels/schedule.h"

enum { FV_METHOD_SGD, FV_METHOD_ADAM, FV_METHOD_ADAMW, FV_METHOD_RMSPROP, FV_METHOD_ADAGRAD };

/* The options of one parameter; those that its method lacks stay zero. */
typedef struct fv_rule {
    double lr, weight_decay, momentum, dampening, betas[2], eps, alpha, lr_decay;
    double initial_accumulator_value, lower, upper;
    fv_flag maximize, nesterov, amsgrad, centered, decay_norms_and_biases;
} fv_rule;

/* The options that all of an optimizer's parameters share. */
typedef struct fv_policy {
    int method;
    double clip_norm, growth_factor, backoff_factor;
    int64_t growth_interval;
    fv_schedule schedule;
} fv_policy;

/* What an optimizer counts, as an array of doubles. */
enum {
    FV_TALLY_STEPS, /* skipped ones too */
    FV_TALLY_SKIPPED,
    FV_TALLY_LOSS_SCALE,
    FV_TALLY_STEPS_AT_SCALE,
    FV_TALLY_COUNT
};

/* The stages of an update, in their order, and the slot of state that each uses. */
enum {
    FV_STAGE_MEAN = 1,     /* first: a running mean of the gradient */
    FV_STAGE_SQUARE = 2,   /* second: one of its square, by whose root the direction is divided */
    FV_STAGE_LARGEST = 4,  /* third: the largest square so far */
    FV_STAGE_CENTER = 8,   /* third: a mean, whose square is taken from the square */
    FV_STAGE_VELOCITY = 16 /* first: momentum that comes after the division */
};

/* What the options come to for one parameter on one step. */
enum {
    FV_FACTOR_GRADIENT, /* g = this * gradient + COUPLED * w */
    FV_FACTOR_COUPLED,
    FV_FACTOR_WEIGHT, /* w = this * w - RATE * direction */
    FV_FACTOR_RATE,
    FV_FACTOR_OLD1, /* first = this * first + NEW1 * g */
    FV_FACTOR_NEW1,
    FV_FACTOR_OLD2, /* second = this * second + NEW2 * g * g */
    FV_FACTOR_NEW2, /* but for SGD, direction = OLD2 * first + this * g */
    FV_FACTOR_ROOT, /* direction /= this * sqrt(second) + EPSILON */
    FV_FACTOR_EPSILON,
    FV_FACTOR_COUNT
};

/* `step` is the parameter's own, from 1, and `clock` the optimizer's, from 0. `squared_norm` is
 * that of all gradients, if they are clipped. */
SHARED_FUNCTION void fv_update_factors(double *factor, const fv_policy *policy, const fv_rule *rule,
                                       double step, double clock, double squared_norm) {
    int method = policy->method, is_adam = method == FV_METHOD_ADAM || method == FV_METHOD_ADAMW;
    double rate = fv_scheduled_rate(&policy->schedule, rule->lr, clock);
    double momentum =
        fv_scheduled_momentum(&policy->schedule, is_adam ? rule->betas[0] : rule->momentum, clock);
    double clip = policy->clip_norm > 0 ? policy->clip_norm / (sqrt(squared_norm) + 1e-6) : 1;
    factor[FV_FACTOR_GRADIENT] = (rule->maximize ? -1 : 1) * (clip > 1 ? 1 : clip);
    factor[FV_FACTOR_COUPLED] = method == FV_METHOD_ADAMW ? 0 : rule->weight_decay;
    factor[FV_FACTOR_WEIGHT] = method == FV_METHOD_ADAMW ? 1 - rate * rule->weight_decay : 1;
    factor[FV_FACTOR_RATE] = rate;
    factor[FV_FACTOR_OLD1] = momentum;
    factor[FV_FACTOR_NEW1] = factor[FV_FACTOR_OLD2] = factor[FV_FACTOR_NEW2] = 1;
    factor[FV_FACTOR_ROOT] = 1;
    factor[FV_FACTOR_EPSILON] = rule->eps;
    if (is_adam) {
        factor[FV_FACTOR_RATE] /= 1 - pow(momentum, step);
        factor[FV_FACTOR_NEW1] = 1 - momentum;
        factor[FV_FACTOR_OLD2] = rule->betas[1];
        factor[FV_FACTOR_NEW2] = 1 - rule->betas[1];
        factor[FV_FACTOR_ROOT] /= sqrt(1 - pow(rule->betas[1], step));
    } else if (method == FV_METHOD_SGD) {
        if (step > 1 && momentum > 0) factor[FV_FACTOR_NEW1] = 1 - rule->dampening;
        if (rule->nesterov) factor[FV_FACTOR_OLD2] = momentum;
        factor[FV_FACTOR_NEW2] = rule->nesterov;
    } else if (method == FV_METHOD_RMSPROP) {
        factor[FV_FACTOR_OLD2] = rule->alpha;
        factor[FV_FACTOR_NEW2] = 1 - rule->alpha;
    } else {
        factor[FV_FACTOR_RATE] /= 1 + (step - 1) * rule->lr_decay;
    }
}

/* Whether a step is left out: its loss was scaled, and a gradient is not finite. */
SHARED_FUNCTION int fv_update_overflowed(int is_scaled, const double *squared_norm) {
    return is_scaled && !isfinite(*squared_norm);
}

/* Counts a step, and adapts the loss scale, within limits that it can come back from. */
SHARED_FUNCTION void fv_update_tally(double *tally, const fv_policy *policy, int is_scaled,
                                     int overflowed) {
    tally[FV_TALLY_STEPS] += 1;
    tally[FV_TALLY_SKIPPED] += overflowed;
    if (!is_scaled) return;
    tally[FV_TALLY_STEPS_AT_SCALE] += 1;
    if (!overflowed && tally[FV_TALLY_STEPS_AT_SCALE] < (double)policy->growth_interval) return;
    double scale =
        tally[FV_TALLY_LOSS_SCALE] * (overflowed ? policy->backoff_factor : policy->growth_factor);
    if (scale >= 1e-9 && scale <= 1e30) tally[FV_TALLY_LOSS_SCALE] = scale;
    tally[FV_TALLY_STEPS_AT_SCALE] = 0;
}

#endif

#ifdef FV_UPDATE_ELEMENT
/* Updates element i. The state that its stages do not use may be NULL. */
SHARED_FUNCTION void FV_UPDATE_ELEMENT(const real *factor, int stages, int64_t i,
                                       const real *gradient, real *weight, real *first,
                                       real *second, real *third) {
    real g = factor[FV_FACTOR_GRADIENT] * gradient[i] + factor[FV_FACTOR_COUPLED] * weight[i];
    real direction = g;
    if (stages & FV_STAGE_MEAN)
        first[i] = direction = factor[FV_FACTOR_OLD1] * first[i] + factor[FV_FACTOR_NEW1] * g;
    if (stages == FV_STAGE_MEAN)
        direction = factor[FV_FACTOR_OLD2] * direction + factor[FV_FACTOR_NEW2] * g;
    if (stages & FV_STAGE_SQUARE) {
        real square = factor[FV_FACTOR_OLD2] * second[i] + factor[FV_FACTOR_NEW2] * g * g;
        second[i] = square;
        if (stages & FV_STAGE_LARGEST) third[i] = square = third[i] > square ? third[i] : square;
        if (stages & FV_STAGE_CENTER) {
            real mean = third[i] + factor[FV_FACTOR_NEW2] * (g - third[i]);
            third[i] = mean;
            square -= mean * mean;
        }
        direction /= factor[FV_FACTOR_ROOT] * sqrt(square) + factor[FV_FACTOR_EPSILON];
    }
    if (stages & FV_STAGE_VELOCITY)
        first[i] = direction = factor[FV_FACTOR_OLD1] * first[i] + direction;
    weight[i] = factor[FV_FACTOR_WEIGHT] * weight[i] - factor[FV_FACTOR_RATE] * direction;
}
#endif
