#include "support/test.h"

#include "train/augment.h"

TEST(flips_and_crops_keep_neighbours_and_vary_with_the_epoch) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *image = TENSOR(FV_F32, FV_SHAPE(1, 1, 1, 3), 1, 2, 3);
    fv_augmentation augmentation;
    REQUIRE_OK(fv_augmentation_parse("flip=horizontal, crop_padding=1", &augmentation));
    int seen[334] = {0};
    for (int epoch = 0; epoch < 200; epoch++) {
        FV_SCOPED fv_tensor *changed = fv_augmented(ctx, &augmentation, image, epoch, 0, 0);
        int32_t digits[3];
        REQUIRE_OK(fv_tensor_read(changed, FV_I32, digits, 3));
        seen[100 * digits[0] + 10 * digits[1] + digits[2]]++;
    }
    static const int possible[] = {0, 123, 321, 12, 230, 32, 210};
    int total = 0;
    for (int i = 0; i < FV_LENGTH(possible); i++) {
        EXPECT(seen[possible[i]] > 0);
        total += seen[possible[i]];
    }
    EXPECT(total == 200);
}
