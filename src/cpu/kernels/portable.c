/* Kernels in plain C, for any processor. */
#include "cpu/kernels.h"

#define TILE_ROWS 4
#define TILE_COLUMNS (32 / (int)sizeof(real))
#define TILE_SOURCE "cpu/kernels/portable_tile.inc"
#include "cpu/kernels/both_types.inc"

const fv_kernel_set fv_portable_kernels = {"portable", &kernels_f64, &kernels_f32};
