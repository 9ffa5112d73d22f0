/* Packing. Constant bounds unroll, so panels as wide as a tile have loops of their own. */

static inline void TYPED(pack_row)(real *to, int width, const real *from, int64_t stride,
                                   int count) {
    if (stride == 1 && count == width)
        memcpy(to, from, (size_t)width * sizeof(real));
    else if (count == width)
        for (int j = 0; j < width; j++) to[j] = from[j * stride];
    else {
        memset(to, 0, (size_t)width * sizeof(real));
        for (int j = 0; j < count; j++) to[j] = from[j * stride];
    }
}

/* Packs rows that lie side by side in the source by transposing them; returns how many. */
static inline int TYPED(pack_squares)(real *to, const real *source, const int64_t *offsets,
                                      int64_t depth, int64_t stride) {
#ifdef SQUARE_SIDE
    bool adjacent = depth >= SQUARE_SIDE;
    for (int k = 1; adjacent && k < SQUARE_SIDE; k++) adjacent = offsets[k] == offsets[0] + k;
    if (!adjacent) return 0;
    for (int j = 0; j < TILE_COLUMNS; j += SQUARE_SIDE)
        TYPED(transpose_square)(to + j, TILE_COLUMNS, source + offsets[0] + j * stride, stride);
    return SQUARE_SIDE;
#else
    (void)to, (void)source, (void)offsets, (void)depth, (void)stride;
    return 0;
#endif
}

static void TYPED(pack_columns)(void *panel, const void *source, const int64_t *offsets,
                                int64_t depth, int64_t stride, int count) {
    bool transposes = count == TILE_COLUMNS && stride != 1;
    for (int64_t k = 0, done; k < depth; k += FV_MAX(done, 1)) {
        real *to = (real *)panel + k * TILE_COLUMNS;
        done = transposes ? TYPED(pack_squares)(to, source, offsets + k, depth - k, stride) : 0;
        if (!done)
            TYPED(pack_row)(to, TILE_COLUMNS, (const real *)source + offsets[k], stride, count);
    }
}

static void TYPED(pack_rows)(void *panel, const void *source, const int64_t *offsets, int64_t depth,
                             int count) {
    for (int64_t k = 0; k < depth; k++) {
        real *to = (real *)panel + k * TILE_ROWS;
        TYPED(pack_row)(to, TILE_ROWS, (const real *)source + offsets[k], 1, count);
    }
}
