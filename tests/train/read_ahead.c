#include "io/files.h"

#include "core/os.h"

static fv_status fit_with(const char *options, fv_layer *net, fv_data *data) {
    FV_SCOPED fv_context *ctx = test_context(options);
    fv_fit_options fit;
    fv_fit_defaults(&fit, sizeof fit);
    fit.epochs = 3;
    fit.batch = 2;
    fit.augment = "flip=horizontal";
    return fv_fit(ctx, net, data, &fit);
}

DEVICE_TEST(decoding_ahead_changes_no_weight_and_hides_no_error) {
    REQUIRE(fv_os_make_folders(test_path("set/0")) && fv_os_make_folders(test_path("set/1")));
    for (int i = 0; i < 7; i++) {
        char name[32], image[48];
        snprintf(name, sizeof name, "set/%d/%d.pgm", i % 2, i);
        snprintf(image, sizeof image, "P2 2 1 9 %d %d\n", i, 9 - i);
        put_text(test_path(name), image);
    }
    FV_SCOPED fv_data *data = fv_data_from_images(test_path("set"), "channels=1");
    FV_SCOPED fv_layer *alone = FV_SEQUENTIAL(fv_flatten(NULL), fv_dense(2, 2, NULL));
    FV_SCOPED fv_layer *ahead = FV_SEQUENTIAL(fv_flatten(NULL), fv_dense(2, 2, NULL));
    REQUIRE_OK(fit_with("threads=1", alone, data));
    REQUIRE_OK(fit_with("threads=3", ahead, data));
    EXPECT(weights_equal(alone, ahead));
    put_text(test_path("set/1/5.pgm"), "");
    EXPECT_FAILS(fv_score(NULL, ahead, NULL, data, 2, NULL, &(double){0}), FV_ERROR_FORMAT,
                 "5.pgm");
}
