#include "train/augment.h"

#include "core/options.h"
#include "core/random.h"
#include "core/transfer.h"

/* Draws count from here, clear of the device's and the host's. */
#define FIRST_DRAW ((uint64_t)1 << 63)

enum { FLIPS_ACROSS = 1, FLIPS_DOWN = 2 };

static const fv_option option_table[] = {
    FV_OPTION(fv_augmentation, flip, CHOICE, "none", "none|horizontal|vertical|both", NULL),
    FV_OPTION(fv_augmentation, crop_padding, INT, "0", "[0, 65535]", NULL),
    {0}};

fv_status fv_augmentation_parse(const char *options, fv_augmentation *augmentation) {
    return fv_options_parse(option_table, options, augmentation) == FV_OK
               ? FV_OK
               : fv_fail_within("augment");
}

/* Along one axis of one image. */
typedef struct move {
    int64_t length, shift;
    bool flips;
} move;

static move draw_move(const fv_augmentation *a, int way, int64_t length, uint64_t bits) {
    int64_t shift = (int64_t)((bits >> 1) % (uint64_t)(2 * a->crop_padding + 1)) - a->crop_padding;
    return (move){length, shift, (a->flip & way) && (bits & 1)};
}

/* Where a position's value comes from; -1 for the padding. */
static int64_t source_of(move m, int64_t position) {
    int64_t source = (m.flips ? m.length - 1 - position : position) + m.shift;
    return source >= 0 && source < m.length ? source : -1;
}

/* `to` is zeros. */
static inline void move_plane(char *to, const char *from, move down, move across, size_t size) {
    for (int64_t y = 0; y < down.length; y++) {
        int64_t row = source_of(down, y);
        for (int64_t x = 0; row >= 0 && x < across.length; x++) {
            int64_t column = source_of(across, x);
            if (column >= 0)
                memcpy(to + (size_t)(y * across.length + x) * size,
                       from + (size_t)(row * across.length + column) * size, size);
        }
    }
}

typedef struct job {
    const fv_augmentation *augmentation;
    fv_tensor *to, *from;
    uint64_t seed, draw, first_index;
} job;

static void move_image(const void *state, int64_t image, int thread) {
    (void)thread;
    const job *j = state;
    const int64_t *dims = j->to->shape.dims;
    fv_random_bits bits = fv_philox(j->seed, j->draw, j->first_index + (uint64_t)image);
    move down = draw_move(j->augmentation, FLIPS_DOWN, dims[2], bits.low);
    move across = draw_move(j->augmentation, FLIPS_ACROSS, dims[3], bits.high);
    for (int64_t plane = image * dims[1]; plane < (image + 1) * dims[1]; plane++) {
        char *to = fv_address_at(j->to, plane * dims[2] * dims[3]);
        const char *from = fv_address_at(j->from, plane * dims[2] * dims[3]);
        if (j->to->dtype == FV_F32) /* a constant size makes each copy one instruction */
            move_plane(to, from, down, across, sizeof(float));
        else
            move_plane(to, from, down, across, fv_dtype_size(j->to->dtype));
    }
}

fv_tensor *fv_augmented(fv_context *ctx, const fv_augmentation *augmentation, fv_tensor *images,
                        int64_t epoch, int64_t batch, int64_t first) {
    if (!FV_IS(images, TENSOR)) return NULL;
    if (images->shape.rank != 4)
        return FV_FAIL_NULL(FV_ERROR_SHAPE, "augment: expected images [N, C, H, W], got shape %s",
                            FV_SHOW(images->shape));
    FV_SCOPED fv_tensor *from = fv_contiguous(ctx->host, images);
    fv_tensor *to = from ? fv_tensor_new(images->dtype, images->shape, NULL) : NULL;
    job j = {augmentation,
             to,
             from,
             (uint64_t)ctx->modes->seed,
             FIRST_DRAW + (uint64_t)epoch,
             ((uint64_t)batch << 32) + (uint64_t)first};
    if (to) ctx->host->device->class->run_tasks(ctx->host, move_image, &j, images->shape.dims[0]);
    return to;
}
