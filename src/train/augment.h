/* Random flips and crops of a batch of images. */
#ifndef FV_TRAIN_AUGMENT_H
#define FV_TRAIN_AUGMENT_H

#include "core/tensor.h"

/* All zeros changes nothing. */
typedef struct fv_augmentation {
    int flip; /* a bit for each way */
    int64_t crop_padding;
} fv_augmentation;

fv_status fv_augmentation_parse(const char *options, fv_augmentation *augmentation);

static inline bool fv_augments(const fv_augmentation *augmentation) {
    return augmentation->flip || augmentation->crop_padding;
}

/* Returns new images on the host. They depend on the seed, the epoch and the batch's number and
 * their places in it, from `first`. A resumed run thus sees the same ones, on any number of
 * ranks. */
fv_tensor *fv_augmented(fv_context *ctx, const fv_augmentation *augmentation, fv_tensor *images,
                        int64_t epoch, int64_t batch, int64_t first);

#endif
