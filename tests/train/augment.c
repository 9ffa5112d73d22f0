#include "io/files.h"
#include "train/fixtures.h"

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

TEST(each_image_draws_its_own_flips_and_its_channels_go_together) {
    enum { IMAGES = 64 };
    double pixels[IMAGES * 8];
    for (int i = 0; i < FV_LENGTH(pixels); i++) pixels[i] = i % 8;
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *images =
        test_tensor(FV_F64, FV_SHAPE(IMAGES, 2, 2, 2), pixels, FV_LENGTH(pixels));
    static const char *const flips[] = {"flip=horizontal", "flip=vertical", "flip=both"};
    static const int corners[] = {1 | 2, 1 | 4, 1 | 2 | 4 | 8}; /* that may come first, as bits */
    for (int way = 0; way < FV_LENGTH(flips); way++) {
        fv_augmentation augmentation;
        REQUIRE_OK(fv_augmentation_parse(flips[way], &augmentation));
        FV_SCOPED fv_tensor *changed = fv_augmented(ctx, &augmentation, images, 0, 0, 0);
        int32_t values[IMAGES][8];
        REQUIRE_OK(fv_tensor_read(changed, FV_I32, values, FV_LENGTH(pixels)));
        int seen = 0;
        for (int image = 0; image < IMAGES; image++) {
            seen |= 1 << values[image][0];
            for (int i = 0; i < 8; i++) EXPECT(values[image][i] == (i ^ values[image][0]));
        }
        EXPECT(seen == corners[way]);
    }
    EXPECT_ARRAY(images, 0, pixels, FV_LENGTH(pixels));
}

/* Returns a new network, trained and validated on noise of this shape. */
static fv_layer *trained(const char *augment, fv_shape shape, journal *reports,
                         double *plain_loss) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_tensor *images = test_noise(FV_F32, shape, 1);
    FV_SCOPED fv_tensor *labels = TENSOR(FV_I64, FV_SHAPE(4), 0, 1, 1, 0);
    FV_SCOPED fv_data *data = fv_data_new(FV_TENSORS(images, labels));
    FV_SCOPED fv_layer *net = FV_SEQUENTIAL(fv_flatten(NULL), fv_dense(9, 2, NULL));
    FV_SCOPED fv_layer *loss = fv_cross_entropy(NULL);
    fv_fit_options options;
    fv_fit_defaults(&options, sizeof options);
    options.epochs = 3;
    options.augment = augment;
    options.validation = data;
    options.on_report = note_report;
    options.user = reports;
    bool is_done = fv_fit(ctx, net, data, &options) == FV_OK &&
                   fv_score(ctx, net, loss, data, 4, plain_loss, NULL) == FV_OK;
    return is_done ? fv_ref(net) : NULL;
}

DEVICE_TEST(fitting_changes_the_training_images_alike_on_each_run_and_no_others) {
    fv_shape shape = FV_SHAPE(4, 1, 3, 3);
    journal reports = {0};
    double loss;
    FV_SCOPED fv_layer *plain = trained(NULL, shape, &(journal){0}, &loss);
    FV_SCOPED fv_layer *first = trained("crop_padding=1", shape, &(journal){0}, &loss);
    FV_SCOPED fv_layer *again = trained("crop_padding=1", shape, &reports, &loss);
    REQUIRE(plain && first && again);
    EXPECT(weights_equal(first, again) && !weights_equal(first, plain));
    EXPECT_NEAR(reports.reports[2].validation_loss, loss, 0);
}

TEST(a_bad_augmentation_is_named) {
    journal reports = {0};
    double loss;
    EXPECT_NULL(trained("flip=yes", FV_SHAPE(4, 1, 3, 3), &reports, &loss), FV_ERROR_OPTION,
                "augment: unknown flip \"yes\"");
    EXPECT_NULL(trained("crop_padding=-1", FV_SHAPE(4, 1, 3, 3), &reports, &loss), FV_ERROR_OPTION,
                "crop_padding must be in");
    EXPECT_NULL(trained("flip=both", FV_SHAPE(4, 9), &reports, &loss), FV_ERROR_SHAPE,
                "expected images [N, C, H, W], got shape [4, 9]");
}
