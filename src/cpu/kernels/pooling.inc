/* Pooling, a vector of channels at a time. Backward passes gather, so no two tasks share a sum. */

static void TYPED(max_pool)(const fv_pooling *p, int64_t row) {
    int64_t channels = p->channels, image = row / p->height.outputs,
            out_y = row % p->height.outputs;
    fv_span ys = fv_window_inputs(p->height, out_y);
    for (int64_t out_x = 0; out_x < p->width.outputs; out_x++) {
        fv_span xs = fv_window_inputs(p->width, out_x);
        int64_t pixel = (row * p->width.outputs + out_x) * channels;
        real *best = (real *)p->to + pixel;
        int32_t *winner = p->winners + pixel;
        for (int64_t y = ys.first; y < ys.end; y++) {
            for (int64_t x = xs.first; x < xs.end; x++) {
                const real *in = (const real *)p->from +
                                 ((image * p->height.inputs + y) * p->width.inputs + x) * channels;
                int32_t place = (int32_t)((y - fv_window_start(p->height, out_y)) * p->width.size +
                                          x - fv_window_start(p->width, out_x));
                if (y == ys.first && x == xs.first) {
#pragma omp simd
                    for (int64_t c = 0; c < channels; c++) {
                        best[c] = in[c];
                        winner[c] = place;
                    }
                    continue;
                }
#pragma omp simd
                for (int64_t c = 0; c < channels; c++) {
                    real value = in[c], old = best[c];
                    int32_t wins = -((value > old) | (value != value));
                    best[c] = wins ? value : old;
                    winner[c] = (place & wins) | (winner[c] & ~wins);
                }
            }
        }
    }
}

static void TYPED(average_pool)(const fv_pooling *p, int64_t row) {
    int64_t channels = p->channels, image = row / p->height.outputs,
            out_y = row % p->height.outputs;
    fv_span ys = fv_window_inputs(p->height, out_y);
    for (int64_t out_x = 0; out_x < p->width.outputs; out_x++) {
        fv_span xs = fv_window_inputs(p->width, out_x);
        real *out = (real *)p->to + (row * p->width.outputs + out_x) * channels;
        memset(out, 0, (size_t)channels * sizeof(real));
        for (int64_t y = ys.first; y < ys.end; y++) {
            for (int64_t x = xs.first; x < xs.end; x++) {
                const real *in = (const real *)p->from +
                                 ((image * p->height.inputs + y) * p->width.inputs + x) * channels;
#pragma omp simd
                for (int64_t c = 0; c < channels; c++) out[c] += in[c];
            }
        }
        real divisor = (real)(fv_window_weight(p->height, out_y, p->counts_padding) *
                              fv_window_weight(p->width, out_x, p->counts_padding));
#pragma omp simd
        for (int64_t c = 0; c < channels; c++) out[c] /= divisor;
    }
}

/* Adds the share of one window's gradient that belongs to the input at (y, x). */
static inline void TYPED(add_share)(real *dx, const fv_pooling *p, int64_t image, int64_t y,
                                    int64_t x, int64_t out_y, int64_t out_x, bool is_max) {
    int64_t channels = p->channels;
    int64_t pixel = ((image * p->height.outputs + out_y) * p->width.outputs + out_x) * channels;
    const real *dy = (const real *)p->from + pixel;
    if (is_max) {
        const int32_t *winner = p->winners + pixel;
        int32_t place = (int32_t)((y - fv_window_start(p->height, out_y)) * p->width.size + x -
                                  fv_window_start(p->width, out_x));
#pragma omp simd
        for (int64_t c = 0; c < channels; c++) {
            real share = dy[c];
            dx[c] += winner[c] == place ? share : 0;
        }
        return;
    }
    real divisor = (real)(fv_window_weight(p->height, out_y, p->counts_padding) *
                          fv_window_weight(p->width, out_x, p->counts_padding));
#pragma omp simd
    for (int64_t c = 0; c < channels; c++) dx[c] += dy[c] / divisor;
}

static inline void TYPED(pool_backward)(const fv_pooling *p, int64_t row, bool is_max) {
    int64_t image = row / p->height.inputs, y = row % p->height.inputs;
    real *dx = (real *)p->to + row * p->width.inputs * p->channels;
    memset(dx, 0, (size_t)(p->width.inputs * p->channels) * sizeof(real));
    fv_span ys = fv_window_outputs(p->height, y);
    for (int64_t out_y = ys.first; out_y < ys.end; out_y++) {
        for (int64_t out_x = 0; out_x < p->width.outputs; out_x++) {
            fv_span xs = fv_window_inputs(p->width, out_x);
            for (int64_t x = xs.first; x < xs.end; x++)
                TYPED(add_share)(dx + x * p->channels, p, image, y, x, out_y, out_x, is_max);
        }
    }
}

static void TYPED(max_pool_backward)(const fv_pooling *p, int64_t row) {
    TYPED(pool_backward)(p, row, true);
}

static void TYPED(average_pool_backward)(const fv_pooling *p, int64_t row) {
    TYPED(pool_backward)(p, row, false);
}
