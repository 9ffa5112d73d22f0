/* Kernels for AVX2 with FMA. This file alone is compiled for them. */
#include "cpu/kernels.h"

#include "cpu/kernels/avx_transpose.h"

typedef __m256 vector_f32;
typedef __m256d vector_f64;
#define AVX_f32(name) _mm256_##name##_ps
#define AVX_f64(name) _mm256_##name##_pd

/* Twelve sums, two of B and one of A take fifteen of the sixteen registers. */
#define LANES (32 / (int)sizeof(real))
#define TILE_ROWS 6
#define TILE_COLUMNS (2 * LANES)
#define TILE_SOURCE "cpu/kernels/avx_tile.inc"
#include "cpu/kernels/both_types.inc"

const fv_kernel_set fv_avx2_kernels = {"avx2", &kernels_f64, &kernels_f32};
