/* A folder of images by class, and the names of classes. */
#include "image/pictures.h"

#include "core/os.h"

static void expect_name(const char *names, int64_t label, const char *expected) {
    FV_SCOPED fv_buffer *name = fv_class_name(names, label);
    EXPECT_TEXT(fv_buffer_data(name), expected);
}

TEST(a_class_is_named_by_lines_or_json) {
    expect_name("\xef\xbb\xbftench\r\ngoldfish\r\n", 0, "tench");
    expect_name("tench\ngoldfish", 1, "goldfish");
    expect_name("{\"classes\": [\"a\", \"b\\\"\"]}", 1, "b\"");
    expect_name(" {\"id2label\": {\"1\": \"b\", \"0\": \"a\"}}", 0, "a");
    EXPECT_NULL(fv_class_name("a\nb\n", 2), FV_ERROR_ARGUMENT, "no name for class 2");
    EXPECT_NULL(fv_class_name("a", -1), FV_ERROR_ARGUMENT, "no name for class -1");
    EXPECT_NULL(fv_class_name("{\"label_names\": []}", 0), FV_ERROR_ARGUMENT, "no name");
    EXPECT_NULL(fv_class_name("{}", 0), FV_ERROR_FORMAT, "has no `classes`");
}

#ifdef FOVEA_PNG

static const char *folder, *test_image;

/* In order, the images have the shades 0, 51, 204 and 255. */
static fv_data *day_and_night(const char *options) {
    static const char *const folders[] = {"set/night", "set/\"day\"/more", "set/.cache"};
    for (int i = 0; i < FV_LENGTH(folders); i++) EXPECT(fv_os_make_folders(test_path(folders[i])));
    put_png(test_path("set/night/b.png"), 2, 2, 255);
    put_png(test_path("set/night/a.PNG"), 2, 2, 204);
    put_png(test_path("set/\"day\"/more/z.png"), 2, 2, 51);
    put_png(test_path("set/\"day\"/a.jpg"), 2, 2, 0);
    put_png(test_path("set/stray.png"), 2, 2, 9);
    put_text(test_path("set/night/._a.png"), "hidden");
    put_text(test_path("set/night/notes.txt"), "stray");
    return fv_data_from_images(folder = test_path("set"), NULL, options);
}

static void expect_items(const fv_data *data, const int64_t *items, int count, const double *shades,
                         const double *labels) {
    FV_SCOPED fv_context *ctx = test_context("threads=3");
    fv_tensor *batch[2];
    REQUIRE_OK(fv_data_read(ctx, data, items, count, batch, 2));
    EXPECT_ARRAY(batch[0], 1e-6, shades, count);
    EXPECT_ARRAY(batch[1], 0, labels, count);
    fv_unref_all(batch, 2);
}

TEST(classes_and_files_are_sorted_and_strays_ignored) {
    FV_SCOPED fv_data *data = day_and_night("channels=1, resize=1");
    REQUIRE(fv_data_size(data) == 4 && fv_data_class_count(data) == 2);
    EXPECT(fv_live_objects("tensor") == 0);
    EXPECT_TEXT(fv_data_class_name(data, 1), "night");
    EXPECT_NULL(fv_data_class_name(data, 2), FV_ERROR_ARGUMENT, "names 2 classes, and none is 2");
    EXPECT_NULL(fv_data_tensor(data, 0), FV_ERROR_STATE, "use fv_data_read");
    expect_items(data, FV_LIST(int64_t, 3, 0, 1, 2), (double[]){1, 0, 0.2, 0.8},
                 (double[]){1, 0, 0, 1});
}

TEST(the_meta_names_the_classes_and_prepares_images_alike) {
    FV_SCOPED fv_data *data =
        day_and_night("resize=3, crop=[1, 2], mean=0.25, std=[1, 2, 4], upright=false");
    FV_SCOPED fv_layer *layer = fv_flatten(NULL);
    REQUIRE_OK(fv_layer_set_meta(layer, fv_data_meta(data)));
    EXPECT(strstr(fv_layer_meta(layer), "\"upright\": false"));
    expect_name(fv_layer_meta(layer), 0, "\"day\"");
    FV_SCOPED fv_tensor *image = fv_image_load(test_path("set/night/b.png"), fv_layer_meta(layer));
    EXPECT_SHAPE(image, "[1, 3, 1, 2]");
    EXPECT_VALUES(image, 0, 0.75, 0.75, 0.375, 0.375, 0.1875, 0.1875);
}

TEST(a_model_of_whole_images_scales_a_larger_one_and_does_not_crop_it) {
    FV_SCOPED fv_data *data = day_and_night("channels=1");
    FV_SCOPED fv_tensor *edges = FLOATS(FV_SHAPE(1, 1, 2, 4), 1, 0, 0, 1, 1, 0, 0, 1);
    REQUIRE_OK(fv_image_save(edges, test_path("wide.pgm")));
    FV_SCOPED fv_tensor *image = fv_image_load(test_path("wide.pgm"), fv_data_meta(data));
    EXPECT_VALUES(image, 0.003, 3.0 / 7, 3.0 / 7, 3.0 / 7, 3.0 / 7);
}

TEST(options_change_only_their_part_of_a_meta) {
    fv_unref(day_and_night(NULL));
    const char *grey = "{\"input_shape\": [1, 1, 1], \"mean\": [0.5], \"std\": [0.25]}";
    FV_SCOPED fv_data *data = fv_data_from_images(folder, grey, "channels=3, std=2");
    fv_tensor *batch[2];
    REQUIRE_OK(fv_data_read(NULL, data, FV_LIST(int64_t, 3), batch, 2));
    EXPECT_VALUES(batch[0], 0, 0.25, 0.25, 0.25);
    fv_unref_all(batch, 2);
}

TEST(a_picture_that_cannot_be_read_is_left_out_only_on_request) {
    fv_unref(day_and_night(NULL));
    put_text(test_path("set/night/c.WebP"), "RIFF");
    const char *message = "c.WebP\": pictures of this format are not read";
    EXPECT_NULL(fv_data_from_images(folder, NULL, NULL), FV_ERROR_FORMAT, message);
    EXPECT_NULL(fv_data_from_inputs(folder, "{\"skip_other_formats\": true}", NULL),
                FV_ERROR_FORMAT, message);
    FV_SCOPED fv_data *data = fv_data_from_images(folder, NULL, "skip_other_formats=true");
    EXPECT(fv_data_size(data) == 4);
}

TEST(a_split_of_a_split_still_reads_the_right_images) {
    FV_SCOPED fv_data *data = day_and_night("channels=1, resize=1");
    fv_data *halves[2], *quarters[4] = {0};
    REQUIRE_OK(fv_data_split(data, 0.5, 3, &halves[0], &halves[1]));
    for (int i = 0; i < 2; i++)
        EXPECT_OK(fv_data_split(halves[i], 0.5, 4, &quarters[2 * i], &quarters[2 * i + 1]));
    unsigned seen = 0;
    for (int i = 0; i < 4; i++) {
        fv_tensor *batch[2];
        double shade = 0, label = 0;
        EXPECT_OK(fv_data_read(NULL, quarters[i], FV_LIST(int64_t, 0), batch, 2));
        EXPECT_OK(fv_tensor_read(batch[0], FV_F64, &shade, 1));
        EXPECT_OK(fv_tensor_read(batch[1], FV_F64, &label, 1));
        EXPECT(label == (shade > 0.5) && fv_data_class_count(quarters[i]) == 2);
        seen |= 1U << lround(shade * 5);
        fv_unref_all(batch, 2);
    }
    EXPECT(seen == (1 << 0 | 1 << 1 | 1 << 4 | 1 << 5));
    fv_unref_all(quarters, 4);
    fv_unref_all(halves, 2);
}

DEVICE_TEST(a_network_learns_from_a_folder) {
    FV_SCOPED fv_context *ctx = test_context(NULL);
    FV_SCOPED fv_data *data = day_and_night("channels=1, mean=0.5");
    FV_SCOPED fv_layer *network = FV_SEQUENTIAL(fv_flatten(NULL), fv_dense(4, 2, NULL));
    FV_SCOPED fv_optimizer *sgd = fv_sgd(network, "lr=1");
    fv_fit_options options;
    fv_fit_defaults(&options, sizeof options);
    options.epochs = 8;
    options.batch = 3;
    options.optimizer = sgd;
    REQUIRE_OK(fv_fit(ctx, network, data, &options));
    float pixels[] = {-0.4F, -0.4F, -0.4F, -0.4F, 0.4F, 0.4F, 0.4F, 0.4F}, scores[4];
    REQUIRE_OK(fv_predict(ctx, network, pixels, FV_SHAPE(2, 1, 2, 2), scores, 4));
    EXPECT(scores[0] > scores[1] + 1 && scores[3] > scores[2] + 1);
}

TEST(a_bad_image_or_folder_is_named) {
    FV_SCOPED fv_context *ctx = test_context("threads=3");
    FV_SCOPED fv_data *data = day_and_night(NULL);
    fv_tensor *batch[2];
    put_png(test_path("set/night/b.png"), 2, 3, 0);
    EXPECT_FAILS(fv_data_read(ctx, data, FV_LIST(int64_t, 0, 1, 2, 3), batch, 2), FV_ERROR_SHAPE,
                 "b.png\": it comes out as [2, 3], but the first image as [2, 2]");
    put_text(test_path("set/night/a.PNG"), "");
    EXPECT_FAILS(fv_data_read(ctx, data, FV_LIST(int64_t, 0, 1, 2, 3), batch, 2), FV_ERROR_FORMAT,
                 "night/a.PNG\": it is not a JPEG, PNG, PGM or PPM image");
    EXPECT(!batch[0] && !batch[1]);

    EXPECT_NULL(fv_data_from_images(test_path("none"), NULL, NULL), FV_ERROR_IO,
                "none\": cannot list");
    EXPECT_NULL(fv_data_from_images(test_path("set/night"), NULL, NULL), FV_ERROR_FORMAT,
                "no folder");
    REQUIRE(fv_os_make_folders(test_path("set/dusk")));
    EXPECT_NULL(fv_data_from_images(folder, NULL, NULL), FV_ERROR_FORMAT,
                "dusk\": the class has no");
    REQUIRE(fv_os_make_folders(test_path("set/dusk/1/2/3/4/5/6/7/8/9/a/b/c/d/e/f/g")));
    EXPECT_NULL(fv_data_from_images(folder, NULL, NULL), FV_ERROR_FORMAT,
                "nested more than 16 deep");
}

static fv_status load_split_and_read(void) {
    FV_SCOPED fv_context *ctx = fv_context_new("device=cpu, threads=1");
    FV_SCOPED fv_data *data =
        ctx ? fv_data_from_images(folder, NULL, "resize=3, mean=[1, 2, 3]") : NULL;
    FV_SCOPED fv_data *training = NULL;
    FV_SCOPED fv_data *validation = NULL;
    FV_TRY(fv_data_split(data, 0.5, 0, &training, &validation));
    fv_tensor *batch[2];
    FV_TRY(fv_data_read(ctx, training, FV_LIST(int64_t, 1), batch, 2));
    fv_unref_all(batch, 2);
    FV_SCOPED fv_tensor *image = fv_image_load(test_image, fv_data_meta(data));
    FV_NEED(image);
    FV_SCOPED fv_buffer *name = fv_class_name("a\nb", 1);
    return name ? FV_OK : fv_failure();
}

TEST(reading_images_survives_each_failed_allocation) {
    fv_unref(day_and_night(NULL));
    test_image = test_path("set/stray.png");
    EXPECT_SURVIVES_ALLOCATION_FAILURES(load_split_and_read);
}

#endif
