/* Group norm, and the statistics of batch norm. A thread stays with one vector of
 * channels, so their factors and sums stay in its registers. A sum over rows leaves two numbers for
 * each [image, channel, part], which a second kernel joins. */
#include "kernels/prelude.cl"

#include "kernels/norm_plan.h"
#include "kernels/walk.cl"

typedef struct region {
    position image, part, first_channel, first_row, length;
    int span, depth;
} region;

SHARED_FUNCTION position length_of_part(fv_column_plan plan, position part) {
    position rest = (position)plan.rows - part * (position)plan.part_length;
    return rest < plan.part_length ? rest : (position)plan.part_length;
}

SHARED_FUNCTION region region_of(fv_column_plan plan) {
    position tiles = (position)plan.tile_count, parts = (position)plan.part_count;
    region all;
    all.span = (int)plan.span;
    all.depth = FV_GROUP_SIZE / all.span;
    all.image = GROUP / tiles / parts;
    all.part = GROUP / tiles % parts;
    all.first_channel = GROUP % tiles * all.span * WIDTH;
    all.first_row = all.image * (position)plan.rows + all.part * (position)plan.part_length;
    all.length = length_of_part(plan, all.part);
    return all;
}

/* The items are rows. A thread outside the tensor gets none, of the first vector's. */
SHARED_FUNCTION walk down_column(fv_column_plan plan, region all) {
    position pitch = (position)plan.channels / WIDTH;
    position column = all.first_channel / WIDTH + THREAD % all.span;
    int level = THREAD / all.span, exists = column < pitch && level < all.depth;
    walk own = {all.first_row + level, exists ? all.first_row + all.length : 0, all.depth,
                exists ? column : 0, pitch};
    return own;
}

SHARED_FUNCTION position group_of(fv_column_plan plan, region all, position channel) {
    return (all.image * (position)plan.channels + channel) / (position)plan.group_size;
}

/* Once the threads have shared their lanes, each joins those of one channel, if any is left. */
SHARED_FUNCTION int joins_channel(fv_column_plan plan, region all) {
    return THREAD < all.span * WIDTH && all.first_channel + THREAD < plan.channels;
}

SHARED_FUNCTION void store_pair(fv_column_plan plan, region all, GLOBAL real *partial, real first,
                                real second) {
    position channel = all.image * (position)plan.channels + all.first_channel + THREAD;
    partial += 2 * (channel * (position)plan.part_count + all.part);
    partial[0] = first;
    partial[1] = second;
}

/* `channel` counts through all images. */
SHARED_FUNCTION real first_value(fv_column_plan plan, GLOBAL const vector *x, position channel) {
    position channels = (position)plan.channels, image = channel / channels;
    position index = image * (position)plan.rows * channels + channel % channels;
    return WIDEN(ELEMENT, ((GLOBAL const ELEMENT *)x)[index]);
}

/* Leaves a mean, and the sum of squares about it. A thread sums distances from its own first row,
 * and threads are joined by the distances between their means, so that nothing cancels. Means are
 * kept as distances from their group's first value, so that one far from 0 is rounded only once. */
KERNEL void moments(fv_column_plan plan, GLOBAL real *partial, GLOBAL const vector *x) {
    AWAIT_EARLIER_KERNELS();
    LOCAL_ARRAY real means[FV_GROUP_SIZE * WIDTH], squares[FV_GROUP_SIZE * WIDTH];
    region all = region_of(plan);
    walk own = down_column(plan, all);
    vector origin = x[own.base + (own.first < own.end ? own.first : 0) * own.pitch];
    vector top = x[own.base + all.image * (position)plan.rows * own.pitch];
    real sum[WIDTH] = {0}, square[WIDTH] = {0};
    position seen = 0;
    EACH (BATCH(own)) {
        vector xs[AT_ONCE];
        load_batch(xs, x, own, batch);
        EACH (IN_BATCH(k, own)) {
            seen++;
            EACH (LANE(lane)) {
                real deviation = VALUE(xs[k], lane) - VALUE(origin, lane);
                sum[lane] += deviation;
                square[lane] += deviation * deviation;
            }
        }
    }
    EACH (LANE(lane)) {
        real shift = sum[lane] / (real)(seen ? seen : 1), rest = square[lane] - shift * sum[lane];
        means[THREAD * WIDTH + lane] = (VALUE(origin, lane) - VALUE(top, lane)) + shift;
        squares[THREAD * WIDTH + lane] = rest < 0 ? 0 : rest;
    }
    BARRIER();
    if (!joins_channel(plan, all)) return;

    position channel = all.image * (position)plan.channels + all.first_channel + THREAD;
    position leader = channel - channel % (position)plan.group_size;
    real lead = first_value(plan, x, channel) - first_value(plan, x, leader);
    int levels = all.length < all.depth ? (int)all.length : all.depth, pitch = all.span * WIDTH;
    position whole = all.length / all.depth, extra = all.length % all.depth;
    real shift = 0, total = 0;
    for (int level = 0; level < levels; level++)
        shift += (real)(whole + (level < extra)) * (means[level * pitch + THREAD] - means[THREAD]);
    real mean = means[THREAD] + shift / (real)all.length;
    for (int level = 0; level < levels; level++) {
        real gap = means[level * pitch + THREAD] - mean;
        total += squares[level * pitch + THREAD] + (real)(whole + (level < extra)) * gap * gap;
    }
    store_pair(plan, all, partial, lead + mean, total);
}

/* A row of `pairs` has the parts of all of one group's channels. */
KERNEL void join_moments(fv_column_plan plan, fv_row_plan pairs, GLOBAL real *means,
                         GLOBAL real *variances, GLOBAL const real *partial,
                         GLOBAL const vector *x) {
    AWAIT_EARLIER_KERNELS();
    LOCAL_ARRAY real scratch[FV_GROUP_SIZE];
    walk own = along_row(pairs);
    position parts = (position)plan.part_count;
    real count = (real)(plan.rows * plan.group_size), shift = 0, total = 0;
    partial += 2 * own.base;
    for (position i = own.first; i < own.end; i += own.step)
        shift += (real)length_of_part(plan, i % parts) * (partial[2 * i] - partial[0]);
    real mean = partial[0] + adjacent_sum(scratch, shift, (int)pairs.team) / count;
    for (position i = own.first; i < own.end; i += own.step) {
        real gap = partial[2 * i] - mean;
        total += partial[2 * i + 1] + (real)length_of_part(plan, i % parts) * gap * gap;
    }
    total = adjacent_sum(scratch, total, (int)pairs.team);
    if (!leads(own)) return;
    means[row_of(pairs)] = first_value(plan, x, row_of(pairs) * (position)plan.group_size) + mean;
    variances[row_of(pairs)] = total / count;
}

/* `means`, `weight` and `bias` may be NULL. */
KERNEL void normalise(fv_column_plan plan, GLOBAL vector *y, GLOBAL const vector *x,
                      GLOBAL const real *means, GLOBAL const real *variances,
                      GLOBAL const ELEMENT *weight, GLOBAL const ELEMENT *bias) {
    AWAIT_EARLIER_KERNELS();
    region all = region_of(plan);
    walk own = down_column(plan, all);
    real mean[WIDTH], scale[WIDTH], shift[WIDTH];
    EACH (LANE(lane)) {
        position channel = own.base * WIDTH + lane, group = group_of(plan, all, channel);
        real r = inverse_deviation(variances[group], plan.eps);
        mean[lane] = means ? means[group] : 0;
        scale[lane] = weight ? r * WIDEN(ELEMENT, weight[channel]) : r;
        shift[lane] = bias ? WIDEN(ELEMENT, bias[channel]) : 0;
    }
    EACH (BATCH(own)) {
        vector xs[AT_ONCE];
        load_batch(xs, x, own, batch);
        EACH (IN_BATCH(k, own)) {
            vector made;
            EACH (LANE(lane)) {
                real centred = VALUE(xs[k], lane) - mean[lane];
                made.at[lane] = NARROW(ELEMENT, centred * scale[lane] + shift[lane]);
            }
            y[PLACE_OF(k, own)] = made;
        }
    }
}

/* `weight` may be NULL. */
KERNEL void normalise_backward(fv_column_plan plan, GLOBAL vector *dx, GLOBAL const vector *x,
                               GLOBAL const vector *dy, GLOBAL const real *means,
                               GLOBAL const real *variances, GLOBAL const ELEMENT *weight,
                               GLOBAL const real *offsets, GLOBAL const real *slopes) {
    AWAIT_EARLIER_KERNELS();
    region all = region_of(plan);
    walk own = down_column(plan, all);
    real mean[WIDTH], scale[WIDTH], shift[WIDTH], gain[WIDTH];
    EACH (LANE(lane)) {
        position channel = own.base * WIDTH + lane, group = group_of(plan, all, channel);
        real r = inverse_deviation(variances[group], plan.eps);
        mean[lane] = means[group];
        scale[lane] = -slopes[group] * r * r;
        shift[lane] = -offsets[group] * r;
        gain[lane] = weight ? r * WIDEN(ELEMENT, weight[channel]) : r;
    }
    EACH (BATCH(own)) {
        vector xs[AT_ONCE], dys[AT_ONCE];
        load_batch(xs, x, own, batch);
        load_batch(dys, dy, own, batch);
        EACH (IN_BATCH(k, own)) {
            vector made;
            EACH (LANE(lane)) {
                real pull = (VALUE(xs[k], lane) - mean[lane]) * scale[lane] + shift[lane];
                made.at[lane] = NARROW(ELEMENT, pull + VALUE(dys[k], lane) * gain[lane]);
            }
            dx[PLACE_OF(k, own)] = made;
        }
    }
}

/* Leaves the sums of dy and of dy h. */
KERNEL void sums(fv_column_plan plan, GLOBAL real *partial, GLOBAL const vector *x,
                 GLOBAL const vector *dy, GLOBAL const real *means, GLOBAL const real *variances) {
    AWAIT_EARLIER_KERNELS();
    LOCAL_ARRAY real shared_sums[FV_GROUP_SIZE * WIDTH], shared_products[FV_GROUP_SIZE * WIDTH];
    region all = region_of(plan);
    walk own = down_column(plan, all);
    real mean[WIDTH], sum[WIDTH] = {0}, product[WIDTH] = {0};
    EACH (LANE(lane)) mean[lane] = means[group_of(plan, all, own.base * WIDTH + lane)];
    EACH (BATCH(own)) {
        vector xs[AT_ONCE], dys[AT_ONCE];
        load_batch(xs, x, own, batch);
        load_batch(dys, dy, own, batch);
        EACH (IN_BATCH(k, own)) {
            EACH (LANE(lane)) {
                sum[lane] += VALUE(dys[k], lane);
                product[lane] += VALUE(dys[k], lane) * (VALUE(xs[k], lane) - mean[lane]);
            }
        }
    }
    EACH (LANE(lane)) {
        shared_sums[THREAD * WIDTH + lane] = sum[lane];
        shared_products[THREAD * WIDTH + lane] = product[lane];
    }
    BARRIER();
    if (!joins_channel(plan, all)) return;

    real first = 0, second = 0;
    for (int level = 0; level < all.depth; level++) {
        first += shared_sums[level * all.span * WIDTH + THREAD];
        second += shared_products[level * all.span * WIDTH + THREAD];
    }
    second *=
        inverse_deviation(variances[group_of(plan, all, all.first_channel + THREAD)], plan.eps);
    store_pair(plan, all, partial, first, second);
}

/* A row of `pairs` has the parts of one channel. */
KERNEL void join_sums(fv_row_plan pairs, GLOBAL real *firsts, GLOBAL real *seconds,
                      GLOBAL const real *partial) {
    AWAIT_EARLIER_KERNELS();
    LOCAL_ARRAY real scratch[FV_GROUP_SIZE];
    walk own = along_row(pairs);
    real first = 0, second = 0;
    for (position i = own.first; i < own.end; i += own.step) {
        first += partial[2 * (own.base + i)];
        second += partial[2 * (own.base + i) + 1];
    }
    first = adjacent_sum(scratch, first, (int)pairs.team);
    second = adjacent_sum(scratch, second, (int)pairs.team);
    if (!leads(own)) return;
    firsts[row_of(pairs)] = first;
    seconds[row_of(pairs)] = second;
}
