#include "cudnn/banded_convolution.h"

#include "gpu/kernels.h"

enum {
    MOST_CHANNELS = 4,
    BAND_MULTIPLE = 32, /* of the channels that cuDNN's fast kernels take */
    ONE_BAND = 64,      /* the largest window that is taken whole */
    MOST_GROWTH = 2     /* of the bands over the output, which is moved anyway */
};

typedef struct banding {
    int64_t rows, run; /* of a band, and the elements in each */
    int64_t size;      /* with its zeros */
    int64_t taps;      /* bands in a window */
} banding;

static banding banding_of(const fv_op *op) {
    const fv_window *w = op->args;
    banding b = {.run = w->size[1] * op->inputs[0]->shape.dims[1]};
    b.rows = w->size[0] * b.run <= ONE_BAND ? w->size[0] : FV_MIN(w->stride[0], w->size[0]);
    b.size = fv_round_up(b.rows * b.run, BAND_MULTIPLE);
    b.taps = fv_divide_up(w->size[0], b.rows);
    return b;
}

static const fv_tensor *y_of(const fv_op *op) {
    return op->kind == FV_OP_CONVOLUTION ? op->outputs[0] : op->inputs[1];
}

bool fv_bands_pay(const fv_context *ctx, const fv_op *op) {
    if (op->kind != FV_OP_CONVOLUTION && op->kind != FV_OP_CONVOLUTION_BACKWARD_WEIGHT)
        return false;
    const fv_window *w = op->args;
    const fv_tensor *x = op->inputs[0];
    bool has_tensor_cores = fv_dtype_size(x->dtype) == 2 || (x->dtype == FV_F32 && w->tf32);
    return has_tensor_cores && x->shape.rank == 4 && x->shape.dims[1] <= MOST_CHANNELS &&
           w->groups == 1 && w->dilation[0] == 1 && w->dilation[1] == 1 &&
           w->size[0] * w->size[1] > 1 &&
           banding_of(op).size <= MOST_GROWTH * y_of(op)->shape.dims[1] &&
           !fv_small_product.columns(ctx, op);
}

typedef struct unfolding {
    banding banding;
    fv_unfold_plan plan;
} unfolding;

static fv_status run_unfolding(fv_context *ctx, const fv_op *op) {
    const unfolding *u = op->args;
    const fv_tensor *images = op->inputs[0], *bands = op->outputs[0];
    int width = fv_full_width(images->dtype);
    fv_program program;
    fv_program_for(&program, "kernels/unfold.cl", images, op);
    fv_program_print(&program,
                     "#define WIDTH %d\n#define CHANNELS %d\n#define RUN %d\n#define BAND_ROWS "
                     "%d\n#define BAND_SIZE %d\n",
                     width, (int)images->shape.dims[1], (int)u->banding.run, (int)u->banding.rows,
                     (int)u->banding.size);
    int64_t down = u->plan.bands[0],
            threads = fv_count(bands) / width / down * fv_divide_up(down, FV_UNFOLDED_ROWS);
    return FV_LAUNCH(ctx, &program, "unfold", fv_groups_for(threads), FV_ARGUMENT(u->plan),
                     FV_POINTER(bands), FV_POINTER(images));
}

static fv_tensor *empty_bands(fv_context *ctx, const fv_tensor *images, banding b, int64_t down,
                              int64_t across) {
    return fv_tensor_empty_in(ctx, images->dtype,
                              FV_SHAPE(images->shape.dims[0], b.size, down, across),
                              fv_channels_last(4));
}

/* Returns `down` by `across` bands of each image, which lie as this window's steps do. */
static fv_tensor *unfolded(fv_context *ctx, fv_tensor *images, banding b, const fv_window *w,
                           int64_t down, int64_t across) {
    const int64_t *dims = images->shape.dims;
    unfolding u = {b,
                   {dims[0],
                    {dims[2], dims[3]},
                    {down, across},
                    {w->stride[0], w->stride[1]},
                    {w->padding[0], w->padding[1]}}};
    FV_SCOPED fv_tensor *bands = empty_bands(ctx, images, b, down, across);
    fv_op op = {FV_OP_COPY, &u, &images, &bands, 1, 1};
    return bands && fv_run_own(ctx, run_unfolding, &op, sizeof u) == FV_OK ? fv_steal(&bands)
                                                                           : NULL;
}

/* Copies `count` whole or partial bands of each filter, from band `first` on, without their
 * zeros. */
static fv_status fold_back(fv_context *ctx, const fv_tensor *dweight, const fv_tensor *bands,
                           banding b, int64_t first, int64_t count, int64_t length) {
    int64_t filters = dweight->shape.dims[0], band = b.rows * b.run;
    FV_SCOPED fv_tensor *to = fv_tensor_reshaped(dweight, FV_SHAPE(filters, count, length));
    FV_SCOPED fv_tensor *from = fv_tensor_reshaped(bands, FV_SHAPE(filters, count, length));
    FV_NEED(to && from);
    to->strides[0] = fv_count(dweight) / filters, to->strides[1] = band, to->offset += first * band;
    from->strides[0] = b.taps * b.size, from->strides[1] = b.size, from->offset += first * b.size;
    return fv_copy(ctx, to, from);
}

fv_status fv_convolve_in_bands(fv_context *ctx, const fv_op *op) {
    const fv_window *w = op->args;
    const int64_t *y = y_of(op)->shape.dims;
    banding b = banding_of(op);
    fv_window narrow = {{b.taps, 1}, {1, 1}, {1, 1}, .groups = 1, .tf32 = w->tf32};
    FV_SCOPED fv_tensor *x = unfolded(ctx, op->inputs[0], b, w, y[2] + b.taps - 1, y[3]);
    FV_NEED(x);
    if (op->kind == FV_OP_CONVOLUTION) {
        FV_SCOPED fv_tensor *weight =
            unfolded(ctx, op->inputs[1], b, &(fv_window){.stride = {b.rows, 1}}, b.taps, 1);
        FV_NEED(weight);
        return fv_run(ctx, op->kind, &narrow, FV_TENSORS(x, weight, op->inputs[2]), op->outputs, 1);
    }
    const fv_tensor *dweight = op->outputs[0];
    FV_SCOPED fv_tensor *bands = empty_bands(ctx, dweight, b, b.taps, 1);
    FV_TRY(fv_run(ctx, op->kind, &narrow, FV_TENSORS(x, op->inputs[1], NULL), &bands, 1));
    int64_t whole = w->size[0] / b.rows;
    FV_TRY(fold_back(ctx, dweight, bands, b, 0, whole, b.rows * b.run));
    return fold_back(ctx, dweight, bands, b, whole, 1, w->size[0] % b.rows * b.run);
}
