/* Pooling of channels-last ELEMENT images: the maximum if IS_MAX, else the average. A thread makes
 * WIDTH channels of one pixel. Backward gathers, so no two threads share a sum. */
#include "kernels/prelude.cl"

#include "core/pool_window.h"

typedef VECTOR(ELEMENT, WIDTH) elements;
typedef VECTOR(i32, WIDTH) places;

#define EACH_LANE _Pragma("unroll") for (int lane = 0; lane < WIDTH; lane++)

typedef struct pixel {
    position image, y, x, vector;
} pixel;

SHARED_FUNCTION fv_pool_axis axis_of(const fv_pool_plan *p, int i) {
    fv_pool_axis axis = {(position)p->inputs[i], (position)p->outputs[i], (position)p->size[i],
                         (position)p->stride[i], (position)p->padding[i]};
    return axis;
}

SHARED_FUNCTION pixel own_pixel(position height, position width, position vectors) {
    position number = ITEM / vectors, row = number / width;
    pixel own = {row / height, row % height, number % width, ITEM % vectors};
    return own;
}

/* The position of the input (y, x) within a window. */
SHARED_FUNCTION i32 place_in(fv_pool_axis rows, fv_pool_axis columns, position window_y,
                             position window_x, position y, position x) {
    return (i32)((y - fv_window_start(rows, window_y)) * columns.size + x -
                 fv_window_start(columns, window_x));
}

SHARED_FUNCTION real divisor_of(fv_pool_axis rows, fv_pool_axis columns, position window_y,
                                position window_x, int counts_padding) {
    return (real)(fv_window_weight(rows, window_y, counts_padding) *
                  fv_window_weight(columns, window_x, counts_padding));
}

KERNEL void pool(fv_pool_plan p, GLOBAL elements *output, GLOBAL const elements *input,
                 GLOBAL places *winners) {
    fv_pool_axis rows = axis_of(&p, 0), columns = axis_of(&p, 1);
    position vectors = (position)p.channels / WIDTH;
    pixel own = own_pixel(rows.outputs, columns.outputs, vectors);
    if (own.image >= p.images) return;
    fv_span ys = fv_window_inputs(rows, own.y), xs = fv_window_inputs(columns, own.x);
    real value[WIDTH];
    places winner;
    EACH_LANE {
        value[lane] = IS_MAX ? -INFINITY : 0;
        winner.at[lane] = place_in(rows, columns, own.y, own.x, ys.first, xs.first);
    }
    for (position y = ys.first; y < ys.end; y++) {
        for (position x = xs.first; x < xs.end; x++) {
            elements in =
                input[((own.image * rows.inputs + y) * columns.inputs + x) * vectors + own.vector];
            EACH_LANE {
                real next = WIDEN(ELEMENT, in.at[lane]);
                if (!IS_MAX) {
                    value[lane] += next;
                } else if (next > value[lane] || next != next) {
                    value[lane] = next;
                    winner.at[lane] = place_in(rows, columns, own.y, own.x, y, x);
                }
            }
        }
    }
    real divisor = divisor_of(rows, columns, own.y, own.x, (int)p.counts_padding);
    elements out;
    EACH_LANE out.at[lane] = NARROW(ELEMENT, IS_MAX ? value[lane] : value[lane] / divisor);
    output[ITEM] = out;
    if (IS_MAX) winners[ITEM] = winner;
}

KERNEL void pool_backward(fv_pool_plan p, GLOBAL elements *dx, GLOBAL const elements *dy,
                          GLOBAL const places *winners) {
    fv_pool_axis rows = axis_of(&p, 0), columns = axis_of(&p, 1);
    position vectors = (position)p.channels / WIDTH;
    pixel own = own_pixel(rows.inputs, columns.inputs, vectors);
    if (own.image >= p.images) return;
    fv_span ys = fv_window_outputs(rows, own.y), xs = fv_window_outputs(columns, own.x);
    real total[WIDTH];
    EACH_LANE total[lane] = 0;
    for (position y = ys.first; y < ys.end; y++) {
        for (position x = xs.first; x < xs.end; x++) {
            position at =
                ((own.image * rows.outputs + y) * columns.outputs + x) * vectors + own.vector;
            elements share = dy[at];
            if (IS_MAX) {
                places winner = winners[at];
                i32 place = place_in(rows, columns, y, x, own.y, own.x);
                EACH_LANE total[lane] +=
                    winner.at[lane] == place ? WIDEN(ELEMENT, share.at[lane]) : 0;
            } else {
                real divisor = divisor_of(rows, columns, y, x, (int)p.counts_padding);
                EACH_LANE total[lane] += WIDEN(ELEMENT, share.at[lane]) / divisor;
            }
        }
    }
    elements out;
    EACH_LANE out.at[lane] = NARROW(ELEMENT, total[lane]);
    dx[ITEM] = out;
}
