/* Products with a matrix in compressed rows. The dense rows that it picks are far apart, so they
 * are fetched some values ahead. */
#ifndef SPARSE_VECTORS
#define SPARSE_VECTORS 4
#define SPARSE_AHEAD 12
#define SPARSE_STREAM_AHEAD 512
#endif

TEMPLATE void TYPED(fetch_ahead)(const fv_sparse_operands *s, const real *dense, int64_t at,
                                 int64_t count) {
    int64_t later = FV_MIN(at + SPARSE_AHEAD, s->nonzeros - 1);
    const real *row = dense + fv_index_at(s->columns, s->is_long, later) * s->width;
    for (int64_t j = 0; j < count; j += 64 / (int)sizeof(real)) __builtin_prefetch(row + j);
}

/* The processor's own prefetching of the matrix falls behind among the scattered reads of x. */
TEMPLATE void TYPED(fetch_matrix)(const fv_sparse_operands *s, bool is_long, int64_t at) {
    int64_t later = FV_MIN(at + SPARSE_STREAM_AHEAD, s->nonzeros - 1);
    __builtin_prefetch((const real *)s->values + later);
    __builtin_prefetch((const char *)s->columns + later * (is_long ? 8 : 4));
}

TEMPLATE real TYPED(sparse_dot)(const fv_sparse_operands *s, bool is_long, int64_t at,
                                int64_t end) {
    const real *values = s->values, *x = s->x;
    real sums[4] = {0};
    for (; at + 4 <= end; at += 4) {
        TYPED(fetch_matrix)(s, is_long, at);
        UNROLLED_FOR (int i = 0; i < 4; i++)
            sums[i] += values[at + i] * x[fv_index_at(s->columns, is_long, at + i)];
    }
    for (; at < end; at++) sums[0] += values[at] * x[fv_index_at(s->columns, is_long, at)];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* Some vectors of one row of the product, each of `lanes` elements. */
TEMPLATE void TYPED(sparse_block)(const fv_sparse_operands *s, real *y, const real *x, int64_t at,
                                  int64_t end, int vectors, int lanes) {
    const real *values = s->values;
    vector sums[SPARSE_VECTORS];
    UNROLLED_FOR (int i = 0; i < vectors; i++)
        sums[i] = s->adds ? TYPED(load_part)(y + i * LANES, lanes) : (vector){0};
    for (; at < end; at++) {
        TYPED(fetch_ahead)(s, x, at, vectors * LANES);
        const real *row = x + fv_index_at(s->columns, s->is_long, at) * s->width;
        vector value = TYPED(splat)(values[at]);
        UNROLLED_FOR (int i = 0; i < vectors; i++)
            sums[i] = TYPED(fused)(value, TYPED(load_part)(row + i * LANES, lanes), sums[i]);
    }
    UNROLLED_FOR (int i = 0; i < vectors; i++) TYPED(store_part)(y + i * LANES, sums[i], lanes);
}

static void TYPED(sparse_rows)(const fv_sparse_operands *operands, int64_t first, int64_t end) {
    const fv_sparse_operands s = *operands;
    const real *x = s.x;
    for (int64_t row = first; row < end; row++) {
        int64_t from = fv_index_at(s.offsets, s.is_long, row), j = 0;
        int64_t to = fv_index_at(s.offsets, s.is_long, row + 1);
        real *y = (real *)s.y + row * s.width;
        if (s.width == 1) {
            real sum = s.is_long ? TYPED(sparse_dot)(&s, true, from, to)
                                 : TYPED(sparse_dot)(&s, false, from, to);
            *y = s.adds ? *y + sum : sum;
            continue;
        }
        for (; j + SPARSE_VECTORS * LANES <= s.width; j += SPARSE_VECTORS * LANES)
            TYPED(sparse_block)(&s, y + j, x + j, from, to, SPARSE_VECTORS, LANES);
        for (; j + LANES <= s.width; j += LANES)
            TYPED(sparse_block)(&s, y + j, x + j, from, to, 1, LANES);
        if (j < s.width) TYPED(sparse_block)(&s, y + j, x + j, from, to, 1, (int)(s.width - j));
    }
}

static void TYPED(sparse_columns)(const fv_sparse_operands *operands, int64_t first, int64_t end) {
    const fv_sparse_operands s = *operands;
    for (int64_t row = 0, at = 0; row < s.rows; row++) {
        const real *x = (const real *)s.x + row * s.width;
        for (int64_t to = fv_index_at(s.offsets, s.is_long, row + 1); at < to; at++) {
            int64_t column = fv_index_at(s.columns, s.is_long, at), j = 0;
            if (column < first || column >= end) continue;
            real *y = (real *)s.y + column * s.width, value = ((const real *)s.values)[at];
            vector values = TYPED(splat)(value);
            for (; j + LANES <= s.width; j += LANES) {
                vector sum = TYPED(fused)(values, TYPED(load)(x + j), TYPED(load)(y + j));
                TYPED(store)(y + j, sum);
            }
            for (; j < s.width; j++) y[j] += value * x[j];
        }
    }
}

TEMPLATE real TYPED(dense_dot)(const real *a, const real *b, int64_t count) {
    vector sums = {0};
    int64_t j = 0;
    for (; j + LANES <= count; j += LANES)
        sums = TYPED(fused)(TYPED(load)(a + j), TYPED(load)(b + j), sums);
    real sum = j > 0 ? TYPED(total)(sums) : 0;
    for (; j < count; j++) sum += a[j] * b[j];
    return sum;
}

static void TYPED(sampled_rows)(const fv_sparse_operands *operands, int64_t first, int64_t end) {
    const fv_sparse_operands s = *operands;
    int64_t at = fv_index_at(s.offsets, s.is_long, first);
    for (int64_t row = first; row < end; row++) {
        const real *y = (const real *)s.y + row * s.width;
        for (int64_t to = fv_index_at(s.offsets, s.is_long, row + 1); at < to; at++) {
            TYPED(fetch_ahead)(&s, s.x, at, FV_MIN(s.width, SPARSE_VECTORS * LANES));
            const real *x = (const real *)s.x + fv_index_at(s.columns, s.is_long, at) * s.width;
            ((real *)s.values)[at] = TYPED(dense_dot)(y, x, s.width);
        }
    }
}
