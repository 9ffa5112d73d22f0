/* A tile two vectors wide, for AVX2 and AVX-512 alike. */
static void TYPED(multiply_tile)(const fv_tile *tile) {
    TYPED(vector) left[TILE_ROWS], right[TILE_ROWS];
    const real *rows[TILE_ROWS];
#pragma GCC unroll 16
    for (int i = 0; i < TILE_ROWS; i++) {
        left[i] = right[i] = TYPED(AVX)(setzero)();
        rows[i] = tile->a[i];
        __builtin_prefetch(tile->to[i], 1);
    }
    const real *b = tile->panel;
    const int64_t *end = tile->offsets + tile->depth;
#pragma GCC unroll 2
    for (const int64_t *offset = tile->offsets; offset < end; offset++, b += TILE_COLUMNS) {
        TYPED(vector) b_left = TYPED(AVX)(load)(b), b_right = TYPED(AVX)(load)(b + LANES);
#pragma GCC unroll 16
        for (int i = 0; i < TILE_ROWS; i++) {
            TYPED(vector) a = TYPED(AVX)(set1)(rows[i][*offset]);
            left[i] = TYPED(AVX)(fmadd)(a, b_left, left[i]);
            right[i] = TYPED(AVX)(fmadd)(a, b_right, right[i]);
        }
    }
#pragma GCC unroll 16
    for (int i = 0; i < TILE_ROWS; i++) {
        const real *from = tile->from[i];
        real *to = tile->to[i];
        TYPED(AVX)(storeu)(to, TYPED(AVX)(loadu)(from) + left[i]);
        TYPED(AVX)(storeu)(to + LANES, TYPED(AVX)(loadu)(from + LANES) + right[i]);
    }
}
