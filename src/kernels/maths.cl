/* With QUICK, the results are rounded to 16 bits, and exact functions would cost more than moving
 * them does. These err by about a tenth of that rounding. */
#if QUICK && defined __CUDACC_RTC__

SHARED_FUNCTION float quotient(float a, float b) {
    float result;
    asm("div.full.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
    return result;
}

/* For an `a` of at least 1. */
SHARED_FUNCTION float reciprocal(float a) {
    float result;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(a));
    return result;
}

/* Gives 0 for what would be under 1e-38. */
SHARED_FUNCTION float power_of_two(float a) {
    float result;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(a));
    return result;
}

#define LOG2_E 1.4426950408889634F

SHARED_FUNCTION float quick_exp(float a) {
    return power_of_two(LOG2_E * a);
}

/* Near zero the rest take the first terms of their series, where the formulas would cancel. */
SHARED_FUNCTION float quick_expm1(float a) {
    return fabs(a) < 0.01F ? a + 0.5F * a * a : quick_exp(a) - 1;
}

SHARED_FUNCTION float quick_log1p(float a) {
    return fabs(a) < 0.01F ? a - 0.5F * a * a : __logf(1 + a);
}

SHARED_FUNCTION float quick_log(float a) {
    float excess = a - 1;
    return fabs(excess) < 0.01F ? excess - 0.5F * excess * excess : __logf(a);
}

/* The instruction promises only 2^-11, which is too little for f16. */
SHARED_FUNCTION float quick_tanh(float a) {
#if !HAS_F16 && __CUDA_ARCH__ >= 750
    asm("tanh.approx.f32 %0, %0;" : "+f"(a));
    return a;
#else
    return fabs(a) < 0.01F ? a : 1 - 2 * reciprocal(power_of_two(2 * LOG2_E * a) + 1);
#endif
}

/* The polynomial is a minimax fit of -log2(1 - erf t) / t, which leaves erf within 6e-7. */
SHARED_FUNCTION float quick_erf(float a) {
    float t = fabs(a);
    float fit = 1.62788901F +
                t * (0.918509364F + t * (0.14866563F + t * (-0.0295900431F + t * 0.00294415804F)));
    return t < 0.01F ? 1.1283791671F * a : copysign(1 - power_of_two(-t * fit), a);
}

#define exp quick_exp
#define expm1 quick_expm1
#define log quick_log
#define log1p quick_log1p
#define tanh quick_tanh
#define erf quick_erf
#else
#define quotient(a, b) ((a) / (b))
#endif

/* OpenCL lets tanh stop short of 1, and a large factor would then magnify the gap. */
#ifndef __CUDACC_RTC__
SHARED_FUNCTION real saturating_tanh(real a) {
    if (sizeof a == 8) return fabs((f64)a) > 19.1 ? (real)sign((f64)a) : (real)tanh((f64)a);
    return fabs((f32)a) > 9.1F ? (real)sign((f32)a) : (real)tanh((f32)a);
}

#undef tanh
#define tanh saturating_tanh
#endif
