/* The optimizers' arithmetic. Every device compiles this same text, after defining SHARED_FUNCTION
 * and the maths functions, and the CPU once for each type `real`. */
#ifndef FV_CORE_UPDATE_RULE_H
#define FV_CORE_UPDATE_RULE_H

enum { FV_METHOD_SGD, FV_METHOD_ADAM, FV_METHOD_ADAMW };

/* The options, as an array of doubles that lives on the device. */
enum {
    FV_RULE_RATE,
    FV_RULE_DECAY,
    FV_RULE_BETA1, /* for SGD, the momentum */
    FV_RULE_BETA2, /* for SGD, the dampening */
    FV_RULE_EPSILON,
    FV_RULE_NESTEROV,
    FV_RULE_SIGN, /* -1 to maximize */
    FV_RULE_CLIP,
    FV_RULE_COUNT
};

/* What the options come to for one parameter on one step. */
enum {
    FV_FACTOR_GRADIENT, /* g = this * gradient + COUPLED * w */
    FV_FACTOR_COUPLED,
    FV_FACTOR_WEIGHT, /* w = this * w - RATE * direction */
    FV_FACTOR_RATE,
    FV_FACTOR_OLD1, /* first = this * first + NEW1 * g */
    FV_FACTOR_NEW1,
    FV_FACTOR_OLD2, /* Adam: second = this * second + NEW2 * g * g */
    FV_FACTOR_NEW2, /* SGD: direction = OLD2 * first + this * g */
    FV_FACTOR_ROOT, /* Adam: direction = first / (this * sqrt(second) + EPSILON) */
    FV_FACTOR_EPSILON,
    FV_FACTOR_COUNT
};

/* `step` counts from 1. `squared_norm` is that of all gradients, if they are clipped. */
SHARED_FUNCTION void fv_update_factors(double *factor, int method, const double *rule, double step,
                                       double squared_norm) {
    double rate = rule[FV_RULE_RATE], decay = rule[FV_RULE_DECAY];
    double beta1 = rule[FV_RULE_BETA1], beta2 = rule[FV_RULE_BETA2];
    double clip = rule[FV_RULE_CLIP] > 0 ? rule[FV_RULE_CLIP] / (sqrt(squared_norm) + 1e-6) : 1;
    factor[FV_FACTOR_GRADIENT] = rule[FV_RULE_SIGN] * (clip > 1 ? 1 : clip);
    factor[FV_FACTOR_COUPLED] = method == FV_METHOD_ADAMW ? 0 : decay;
    factor[FV_FACTOR_WEIGHT] = method == FV_METHOD_ADAMW ? 1 - rate * decay : 1;
    factor[FV_FACTOR_OLD1] = beta1;
    factor[FV_FACTOR_EPSILON] = rule[FV_RULE_EPSILON];
    if (method == FV_METHOD_SGD) {
        factor[FV_FACTOR_RATE] = rate;
        factor[FV_FACTOR_NEW1] = step == 1 || beta1 == 0 ? 1 : 1 - beta2;
        factor[FV_FACTOR_OLD2] = rule[FV_RULE_NESTEROV] != 0 ? beta1 : 1;
        factor[FV_FACTOR_NEW2] = rule[FV_RULE_NESTEROV];
        factor[FV_FACTOR_ROOT] = 0;
    } else {
        factor[FV_FACTOR_RATE] = rate / (1 - pow(beta1, step));
        factor[FV_FACTOR_NEW1] = 1 - beta1;
        factor[FV_FACTOR_OLD2] = beta2;
        factor[FV_FACTOR_NEW2] = 1 - beta2;
        factor[FV_FACTOR_ROOT] = 1 / sqrt(1 - pow(beta2, step));
    }
}

#endif

#ifdef FV_UPDATE_ELEMENT
/* Updates element i. `slots` is how many of the three tensors of state there are: none for plain
 * SGD, one with momentum, two for Adam, three for AMSGrad. */
SHARED_FUNCTION void FV_UPDATE_ELEMENT(const real *factor, int slots, int64_t i,
                                       const real *gradient, real *weight, real *first,
                                       real *second, real *largest) {
    real g = factor[FV_FACTOR_GRADIENT] * gradient[i] + factor[FV_FACTOR_COUPLED] * weight[i];
    real direction = g;
    if (slots >= 1) {
        direction = factor[FV_FACTOR_OLD1] * first[i] + factor[FV_FACTOR_NEW1] * g;
        first[i] = direction;
    }
    if (slots == 1) direction = factor[FV_FACTOR_OLD2] * direction + factor[FV_FACTOR_NEW2] * g;
    if (slots >= 2) {
        real square = factor[FV_FACTOR_OLD2] * second[i] + factor[FV_FACTOR_NEW2] * g * g;
        second[i] = square;
        if (slots == 3) largest[i] = square = largest[i] > square ? largest[i] : square;
        direction /= factor[FV_FACTOR_ROOT] * sqrt(square) + factor[FV_FACTOR_EPSILON];
    }
    weight[i] = factor[FV_FACTOR_WEIGHT] * weight[i] - factor[FV_FACTOR_RATE] * direction;
}
#endif
