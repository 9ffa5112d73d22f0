/* A thread makes two adjacent ELEMENT values of a draw; `state` is the seed and the draw. */
#include "kernels/prelude.cl"

#include "core/philox.h"

KERNEL void draw(int64_t count, int normal, double shift, double scale, GLOBAL ELEMENT *output,
                 GLOBAL const uint64_t *state) {
    position first = 2 * ITEM;
    if (first >= count) return;
    fv_random_pair pair = fv_random_pair_at(state[0], state[1], ITEM, normal, shift, scale);
    output[first] = NARROW(ELEMENT, pair.first);
    if (first + 1 < count) output[first + 1] = NARROW(ELEMENT, pair.second);
}
