/* Makes kernels_f64 and kernels_f32 for the instruction set whose file includes this. That file
 * brings the tile; the compiler vectorises the rest. */
#include <tgmath.h>

#define FV_UPDATE_ELEMENT TYPED(update_element)

#define real double
#define TYPED(name) name##_f64
#include "cpu/kernels/one_type.inc"
#undef real
#undef TYPED

#define real float
#define TYPED(name) name##_f32
#include "cpu/kernels/one_type.inc"
