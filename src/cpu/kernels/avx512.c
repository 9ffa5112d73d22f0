/* Kernels for AVX-512. This file alone is compiled for it. */
#include "cpu/kernels.h"

#include "cpu/kernels/avx_transpose.h"

typedef __m512 vector_f32;
typedef __m512d vector_f64;
#define AVX_f32(name) _mm512_##name##_ps
#define AVX_f64(name) _mm512_##name##_pd

/* Each row has a pointer of its own, so the general registers limit the rows. */
#define LANES (64 / (int)sizeof(real))
#define TILE_ROWS 8
#define TILE_COLUMNS (2 * LANES)
#define TILE_SOURCE "cpu/kernels/avx_tile.inc"
#include "cpu/kernels/both_types.inc"

const fv_kernel_set fv_avx512_kernels = {"avx512", &kernels_f64, &kernels_f32};
