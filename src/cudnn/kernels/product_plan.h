/* A small product as the host hands it to product.cu: c[m, n] = the sum over k of a(m, k) b(n,
 * k). */
#ifndef FV_CUDNN_KERNELS_PRODUCT_PLAN_H
#define FV_CUDNN_KERNELS_PRODUCT_PLAN_H

enum { FV_WARP = 32, FV_WARPS = FV_GROUP_SIZE / FV_WARP };

/* Divides a number below 2^31 with a multiplication. */
typedef struct fv_divisor {
    int value;
    unsigned multiplier, shift;
} fv_divisor;

/* An operand has an outer index, and an inner one that runs along memory. */
enum {
    FV_READ_MATRIX,  /* outer indices are `pitch` apart */
    FV_READ_WINDOWS, /* of an image: the outer is a window, the inner a tap and a channel */
    FV_READ_FILTERS  /* for dx: the outer is a tap and a filter, the inner a channel */
};

typedef struct fv_product_plan {
    int rows, columns, depth;
    int pitches[2];
    fv_divisor tiles_across;
    int tile_count;
    int team;  /* warps that share a tile's depth */
    int parts; /* groups that do */

    /* For a convolution; pairs are for y and x. */
    fv_divisor windows[2], channels, taps_across;
    int pixels[2], stride[2], dilation[2], padding[2];
} fv_product_plan;

#endif
