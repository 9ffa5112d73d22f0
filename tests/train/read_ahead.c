#include "io/files.h"

#include "core/os.h"
#include "io/data.h"

#include <pthread.h>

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
    FV_SCOPED fv_data *data = fv_data_from_images(test_path("set"), NULL, "channels=1");
    FV_SCOPED fv_layer *alone = FV_SEQUENTIAL(fv_flatten(NULL), fv_dense(2, 2, NULL));
    FV_SCOPED fv_layer *ahead = FV_SEQUENTIAL(fv_flatten(NULL), fv_dense(2, 2, NULL));
    REQUIRE_OK(fit_with("threads=1", alone, data));
    REQUIRE_OK(fit_with("threads=3", ahead, data));
    EXPECT(weights_equal(alone, ahead));
    put_text(test_path("set/1/5.pgm"), "");
    EXPECT_FAILS(fv_score(NULL, ahead, NULL, data, 2, NULL, &(double){0}), FV_ERROR_FORMAT,
                 "5.pgm");
}

typedef struct counting_source {
    fv_item_source source;
    pthread_t caller;
    int reads_by_caller, reads_ahead;
} counting_source;

/* An item is its own number. */
static fv_status read_numbers(fv_context *ctx, const fv_item_source *source, const int64_t *items,
                              int64_t count, fv_tensor **batch) {
    (void)ctx;
    counting_source *counts = (counting_source *)source;
    ++*(pthread_equal(pthread_self(), counts->caller) ? &counts->reads_by_caller
                                                      : &counts->reads_ahead);
    FV_NEED(batch[0] = fv_tensor_new(FV_I64, FV_SHAPE(count, 1), items));
    return FV_OK;
}

TEST(every_batch_but_the_first_is_read_on_another_thread) {
    for (int threads = 1; threads <= 2; threads++) {
        FV_SCOPED counting_source *counts = fv_object_new(FV_TYPE_DATA, sizeof *counts, NULL);
        REQUIRE(counts);
        counts->source.read = read_numbers;
        counts->caller = pthread_self();
        FV_SCOPED fv_data *data = fv_data_from_source(&counts->source, 1, 5);
        FV_SCOPED fv_context *ctx = test_context(threads == 1 ? "threads=1" : "threads=2");
        FV_SCOPED fv_layer *model = fv_flatten(NULL);
        FV_SCOPED fv_buffer *csv = fv_predict_csv(ctx, model, data, "batch=2");
        REQUIRE(csv);
        EXPECT(strcmp(csv->data, "row,prediction\n1,0\n2,1\n3,2\n4,3\n5,4\n") == 0);
        EXPECT(counts->reads_ahead == (threads == 1 ? 0 : 2));
        EXPECT(counts->reads_ahead + counts->reads_by_caller == 3);
    }
}
