static void TYPED(multiply_tile)(const fv_tile *tile) {
    real sums[TILE_ROWS][TILE_COLUMNS] = {{0}};
    const real *b = tile->panel;
    for (int64_t k = 0; k < tile->depth; k++, b += TILE_COLUMNS) {
#pragma GCC unroll 4
        for (int i = 0; i < TILE_ROWS; i++) {
            real a = ((const real *)tile->a[i])[tile->offsets[k]];
#pragma omp simd
            for (int j = 0; j < TILE_COLUMNS; j++) sums[i][j] += a * b[j];
        }
    }
    for (int i = 0; i < TILE_ROWS; i++)
        for (int j = 0; j < TILE_COLUMNS; j++)
            ((real *)tile->to[i])[j] = ((const real *)tile->from[i])[j] + sums[i][j];
}
