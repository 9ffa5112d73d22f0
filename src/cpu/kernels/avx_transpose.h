/* Transposes a square of 32-byte rows, for AVX2 and AVX-512 alike. Each vector is loaded as halves
 * of two rows, which leaves only the shuffles within a half to do. */
#ifndef FV_CPU_KERNELS_AVX_TRANSPOSE_H
#define FV_CPU_KERNELS_AVX_TRANSPOSE_H

#include <immintrin.h>
#include <stdint.h>

#define SQUARE_SIDE (32 / (int)sizeof(real))

static inline void transpose_square_f32(float *to, int64_t to_stride, const float *from,
                                        int64_t from_stride) {
    for (int half = 0; half < 2; half++, from += 4, to += 4 * to_stride) {
        __m256 rows[4];
        for (int i = 0; i < 4; i++)
            rows[i] = _mm256_loadu2_m128(from + (i + 4) * from_stride, from + i * from_stride);
        __m256 low01 = _mm256_unpacklo_ps(rows[0], rows[1]);
        __m256 low23 = _mm256_unpacklo_ps(rows[2], rows[3]);
        __m256 high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
        __m256 high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
        _mm256_storeu_ps(to, _mm256_shuffle_ps(low01, low23, 0x44));
        _mm256_storeu_ps(to + to_stride, _mm256_shuffle_ps(low01, low23, 0xEE));
        _mm256_storeu_ps(to + 2 * to_stride, _mm256_shuffle_ps(high01, high23, 0x44));
        _mm256_storeu_ps(to + 3 * to_stride, _mm256_shuffle_ps(high01, high23, 0xEE));
    }
}

static inline void transpose_square_f64(double *to, int64_t to_stride, const double *from,
                                        int64_t from_stride) {
    for (int half = 0; half < 2; half++, from += 2, to += 2 * to_stride) {
        __m256d even = _mm256_loadu2_m128d(from + 2 * from_stride, from);
        __m256d odd = _mm256_loadu2_m128d(from + 3 * from_stride, from + from_stride);
        _mm256_storeu_pd(to, _mm256_unpacklo_pd(even, odd));
        _mm256_storeu_pd(to + to_stride, _mm256_unpackhi_pd(even, odd));
    }
}

#endif
