/* The floating-point environment. The library computes in the default one: rounding to nearest,
 * with denormal numbers and no traps. The host gets its own back, flags included, and its callbacks
 * run in it. Where the host's is the default, all this costs a few reads of registers. */
#ifndef FV_CORE_FLOATS_H
#define FV_CORE_FLOATS_H

#include <fenv.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct fv_floats {
    bool has_switched;
    uint64_t flags; /* if it has not */
    fenv_t hosts;   /* if it has */
} fv_floats;

fv_floats *fv_floats_enter(fv_floats *scope);
void fv_floats_leave(fv_floats *const *scope);

/* Until the scope ends. Every way from the public API to arithmetic, or to a conversion of numbers
 * to or from text, must pass one. */
#define FV_OWN_FLOATS()                                                                            \
    fv_floats floats_;                                                                             \
    __attribute__((cleanup(fv_floats_leave), unused)) fv_floats *const own_floats_ =               \
        fv_floats_enter(&floats_)

fv_floats *fv_floats_suspend(void);
void fv_floats_resume(fv_floats *const *suspended);

/* Makes a call, in the host's environment if the function is a user's. */
#define FV_CALL_USER_IF(is_users, call)                                                            \
    __extension__({                                                                                \
        __attribute__((cleanup(fv_floats_resume), unused)) fv_floats *const suspended_ =           \
            (is_users) ? fv_floats_suspend() : (fv_floats *)0;                                     \
        call;                                                                                      \
    })
#define FV_CALL_USER(call) FV_CALL_USER_IF(true, call)

#endif
