#include TILE_SOURCE

#include "cpu/kernels/pack.inc"
#include "cpu/kernels/pooling.inc"
#include "cpu/kernels/softmax.inc"
#include "cpu/kernels/vectors.inc"

static const fv_kernels TYPED(kernels) = {
    .tile_rows = TILE_ROWS,
    .tile_columns = TILE_COLUMNS,
    .multiply_tile = TYPED(multiply_tile),
    .pack_columns = TYPED(pack_columns),
    .pack_rows = TYPED(pack_rows),
    .apply = TYPED(apply),
    .sum = TYPED(sum),
    .pool_row = {TYPED(max_pool), TYPED(max_pool_backward), TYPED(average_pool),
                 TYPED(average_pool_backward)},
    .softmax = TYPED(softmax),
    .softmax_backward = TYPED(softmax_backward),
    .cross_entropy = TYPED(cross_entropy),
    .cross_entropy_backward = TYPED(cross_entropy_backward),
    .update = TYPED(update),
};
