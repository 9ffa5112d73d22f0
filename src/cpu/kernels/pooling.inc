/* Pooling, a vector of channels at a time. Backward passes gather, so no two tasks share a sum. */

typedef int32_t TYPED(places) __attribute__((vector_size(LANES * sizeof(int32_t))));

typedef uint8_t TYPED(bytes) __attribute__((vector_size(LANES)));

/* GCC converts between bytes and places a lane at a time, unless it is by way of these. */
typedef int16_t TYPED(halves) __attribute__((vector_size(LANES * sizeof(int16_t))));

TEMPLATE void TYPED(store_winners)(const fv_pooling *p, int64_t to, TYPED(places) places,
                                   int lanes) {
    TYPED(bytes)
    bytes = __builtin_convertvector(__builtin_convertvector(places, TYPED(halves)), TYPED(bytes));
    if (p->has_byte_winners)
        memcpy((uint8_t *)p->winners + to, &bytes, (size_t)lanes);
    else
        memcpy((int32_t *)p->winners + to, &places, (size_t)lanes * sizeof(int32_t));
}

TEMPLATE TYPED(places) TYPED(load_winners)(const fv_pooling *p, int64_t from, int lanes) {
    TYPED(bytes) bytes = {0};
    TYPED(places) places = {0};
    if (p->has_byte_winners) {
        memcpy(&bytes, (const uint8_t *)p->winners + from, (size_t)lanes);
        return __builtin_convertvector(__builtin_convertvector(bytes, TYPED(halves)),
                                       TYPED(places));
    }
    memcpy(&places, (const int32_t *)p->winners + from, (size_t)lanes * sizeof(int32_t));
    return places;
}

/* `in` is the first pixel that the window covers, and `place` its position in the window. */
TEMPLATE void TYPED(max_of_window)(const fv_pooling *p, const real *in, int64_t rows,
                                   int64_t columns, int32_t place, int64_t to, int lanes) {
    vector best = TYPED(load_part)(in, lanes);
    TYPED(mask) winner = (TYPED(mask)){0} + place;
    for (int64_t y = 0; y < rows; y++) {
        for (int64_t x = y == 0; x < columns; x++) {
            vector value = TYPED(load_part)(in + (y * p->width.inputs + x) * p->channels, lanes);
            /* NOLINTNEXTLINE(misc-redundant-expression): it finds a NaN */
            TYPED(mask) wins = (value > best) | (value != value);
            best = TYPED(choose)(wins, value, best);
            winner = (wins & (int32_t)(place + y * p->width.size + x)) | (~wins & winner);
        }
    }
    TYPED(store_winners)(p, to, __builtin_convertvector(winner, TYPED(places)), lanes);
    TYPED(store_part)((real *)p->to + to, best, lanes);
}

static void TYPED(max_pool)(const fv_pooling *shared, int64_t row) {
    const fv_pooling own = *shared, *p = &own; /* which no store can change */
    int64_t channels = p->channels, image = row / p->height.outputs,
            out_y = row % p->height.outputs;
    fv_span ys = fv_window_inputs(p->height, out_y);
    for (int64_t out_x = 0; out_x < p->width.outputs; out_x++) {
        fv_span xs = fv_window_inputs(p->width, out_x);
        const real *in =
            (const real *)p->from +
            ((image * p->height.inputs + ys.first) * p->width.inputs + xs.first) * channels;
        int32_t place = (int32_t)((ys.first - fv_window_start(p->height, out_y)) * p->width.size +
                                  xs.first - fv_window_start(p->width, out_x));
        int64_t rows = ys.end - ys.first, columns = xs.end - xs.first;
        int64_t pixel = (row * p->width.outputs + out_x) * channels, c = 0;
        for (; c + LANES <= channels; c += LANES)
            TYPED(max_of_window)(p, in + c, rows, columns, place, pixel + c, LANES);
        if (c == channels) continue;
        TYPED(max_of_window)(p, in + c, rows, columns, place, pixel + c, (int)(channels - c));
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

/* Adds the gradient of the window at `pixel` to its input at `place`, as far as it belongs
 * there. */
TEMPLATE void TYPED(add_share)(real *dx, const fv_pooling *p, int64_t pixel, int32_t place,
                               real divisor, bool is_max, int lanes) {
    vector share = TYPED(load_part)((const real *)p->from + pixel, lanes);
    if (is_max) {
        TYPED(places) winner = TYPED(load_winners)(p, pixel, lanes);
        share =
            (vector)((TYPED(mask))share & (__builtin_convertvector(winner, TYPED(mask)) == place));
    } else {
        share /= divisor;
    }
    TYPED(store_part)(dx, TYPED(load_part)(dx, lanes) + share, lanes);
}

TEMPLATE void TYPED(pool_backward)(const fv_pooling *shared, int64_t row, bool is_max) {
    const fv_pooling own = *shared, *p = &own;
    int64_t image = row / p->height.inputs, y = row % p->height.inputs, channels = p->channels;
    real *dx = (real *)p->to + row * p->width.inputs * channels;
    memset(dx, 0, (size_t)(p->width.inputs * channels) * sizeof(real));
    fv_span ys = fv_window_outputs(p->height, y);
    for (int64_t out_y = ys.first; out_y < ys.end; out_y++) {
        for (int64_t out_x = 0; out_x < p->width.outputs; out_x++) {
            fv_span xs = fv_window_inputs(p->width, out_x);
            int64_t pixel =
                ((image * p->height.outputs + out_y) * p->width.outputs + out_x) * channels;
            int64_t origin = (y - fv_window_start(p->height, out_y)) * p->width.size -
                             fv_window_start(p->width, out_x);
            real divisor = (real)(fv_window_weight(p->height, out_y, p->counts_padding) *
                                  fv_window_weight(p->width, out_x, p->counts_padding));
            for (int64_t x = xs.first; x < xs.end; x++) {
                int32_t place = (int32_t)(origin + x);
                real *to = dx + x * channels;
                int64_t c = 0;
                for (; c + LANES <= channels; c += LANES)
                    TYPED(add_share)(to + c, p, pixel + c, place, divisor, is_max, LANES);
                if (c == channels) continue;
                TYPED(add_share)(to + c, p, pixel + c, place, divisor, is_max, (int)(channels - c));
            }
        }
    }
}

static void TYPED(max_pool_backward)(const fv_pooling *p, int64_t row) {
    TYPED(pool_backward)(p, row, true);
}

static void TYPED(average_pool_backward)(const fv_pooling *p, int64_t row) {
    TYPED(pool_backward)(p, row, false);
}
