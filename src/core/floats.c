#include "core/floats.h"

#include <stddef.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

enum { FLAG_BITS = 0x3F, DEFAULT_CONTROL = 0x1F80 };

static bool is_default(uint64_t *flags) {
    unsigned state = _mm_getcsr();
    *flags = state & FLAG_BITS;
    return state - *flags == DEFAULT_CONTROL;
}

static void restore_flags(uint64_t flags) {
    unsigned state = _mm_getcsr();
    if ((state & FLAG_BITS) != flags) _mm_setcsr((state & ~(unsigned)FLAG_BITS) | (unsigned)flags);
}
#elif defined(__aarch64__)
static bool is_default(uint64_t *flags) {
    uint64_t control, status;
    __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(control), "=r"(status));
    *flags = status;
    return control == 0;
}

static void restore_flags(uint64_t flags) {
    uint64_t status;
    __asm__ volatile("mrs %0, fpsr" : "=r"(status));
    if (status != flags) __asm__ volatile("msr fpsr, %0" : : "r"(flags));
}
#else
static bool is_default(uint64_t *flags) {
    *flags = 0;
    return false;
}

static void restore_flags(uint64_t flags) {
    (void)flags;
}
#endif

/* The scope that holds the host's environment; NULL while that is the thread's. */
static _Thread_local fv_floats *in_force;

fv_floats *fv_floats_enter(fv_floats *scope) {
    scope->has_switched = !is_default(&scope->flags);
    if (!scope->has_switched) return scope;
    fegetenv(&scope->hosts);
    fesetenv(FE_DFL_ENV);
    scope->outer = in_force;
    if (!in_force) in_force = scope;
    return scope;
}

void fv_floats_leave(fv_floats *const *scope) {
    const fv_floats *ending = *scope;
    if (!ending->has_switched) {
        restore_flags(ending->flags);
        return;
    }
    in_force = ending->outer;
    fesetenv(&ending->hosts);
}

fv_floats *fv_floats_suspend(void) {
    fv_floats *suspended = in_force;
    in_force = NULL;
    if (suspended) fesetenv(&suspended->hosts);
    return suspended;
}

/* What the callback changed is the host's own doing, and stays. */
void fv_floats_resume(fv_floats *const *suspended) {
    if (!*suspended) return;
    in_force = *suspended;
    fegetenv(&in_force->hosts);
    fesetenv(FE_DFL_ENV);
}
