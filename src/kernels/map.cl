/* An element-wise expression over RANK strided axes; a thread makes WIDTH adjacent OUTPUT elements.
 * INPUTS(X) lists X(number, type, width), where a width of 1 is broadcast along the thread's
 * elements, and TERMS computes `result` from INPUT(number, type, width) and NUMBER(index). */
#include "kernels/prelude.cl"

#include "kernels/axes.cl"

#ifdef MOVES_BITS
#undef WIDEN
#undef NARROW
#define WIDEN(type, element) (element)
#define NARROW(type, value) (value)
#endif

#define PARAMETER(number, type, width) , GLOBAL const type *input##number
#define FETCH(number, type, width)                                                                 \
    typedef VECTOR(type, width) vector##number;                                                    \
    vector##number loaded##number = *(                                                             \
        GLOBAL const vector##number *)(input##number + offset_of(&axes, RANK, number + 1, place));
#define INPUT(number, type, width) WIDEN(type, loaded##number.at[lane % width])
#define NUMBER(index) ((real)numbers.at[index])

typedef VECTOR(OUTPUT, WIDTH) output_vector;

KERNEL void map(fv_axes axes, fv_map_numbers numbers, GLOBAL OUTPUT *output INPUTS(PARAMETER)) {
    if (ITEM >= (position)axes.count / WIDTH) return;
    coordinates place = coordinates_of(&axes, RANK, ITEM * WIDTH);
    INPUTS(FETCH)
    output_vector made;
#pragma unroll
    for (int lane = 0; lane < WIDTH; lane++) {
        TERMS
        made.at[lane] = NARROW(OUTPUT, result);
    }
    *(GLOBAL output_vector *)(output + offset_of(&axes, RANK, 0, place)) = made;
}
