#include "core/floats.h"

#include <stddef.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

enum { FLAG_BITS = 0x3F, DEFAULT_CONTROL = 0x1F80, X87_SHIFT = 8 };

/* The x87 has flags of its own, which the C library and drivers may raise. */
static unsigned x87_flags(void) {
    uint16_t status;
    __asm__ volatile("fnstsw %0" : "=a"(status));
    return status & FLAG_BITS;
}

static void set_x87_flags(unsigned flags) {
    struct {
        uint32_t control, status, rest[5];
    } state;
    __asm__ volatile("fnstenv %0" : "=m"(state));
    state.status = (state.status & ~(unsigned)FLAG_BITS) | flags;
    __asm__ volatile("fldenv %0" : : "m"(state));
}

static bool is_default(uint64_t *flags) {
    unsigned state = _mm_getcsr();
    *flags = (state & FLAG_BITS) | x87_flags() << X87_SHIFT;
    return (state & ~(unsigned)FLAG_BITS) == DEFAULT_CONTROL;
}

static void restore_flags(uint64_t flags) {
    unsigned state = _mm_getcsr(), restored = (state & ~(unsigned)FLAG_BITS) | (flags & FLAG_BITS);
    if (state != restored) _mm_setcsr(restored);
    if (x87_flags() != flags >> X87_SHIFT) set_x87_flags((unsigned)(flags >> X87_SHIFT));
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

/* The first scope since the host's own code ran, which is the one that holds its environment. */
static _Thread_local fv_floats *outermost;

static void switch_to_default(fv_floats *scope) {
    scope->has_switched = true;
    fegetenv(&scope->hosts);
    fesetenv(FE_DFL_ENV);
}

fv_floats *fv_floats_enter(fv_floats *scope) {
    if (!outermost) outermost = scope;
    scope->has_switched = false;
    if (!is_default(&scope->flags)) switch_to_default(scope);
    return scope;
}

void fv_floats_leave(fv_floats *const *scope) {
    const fv_floats *ending = *scope;
    if (outermost == ending) outermost = NULL;
    if (ending->has_switched)
        fesetenv(&ending->hosts);
    else
        restore_flags(ending->flags);
}

fv_floats *fv_floats_suspend(void) {
    fv_floats *suspended = outermost;
    outermost = NULL;
    if (suspended && suspended->has_switched) fesetenv(&suspended->hosts);
    return suspended;
}

/* What the callback changed is the host's own doing, and is kept for it. */
void fv_floats_resume(fv_floats *const *suspended) {
    if (!*suspended) return;
    fv_floats *scope = outermost = *suspended;
    uint64_t flags;
    if (!scope->has_switched && is_default(&flags)) return;
    if (!scope->has_switched) restore_flags(scope->flags);
    switch_to_default(scope);
}
