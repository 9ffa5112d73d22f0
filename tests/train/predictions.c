/* The models here pass their inputs on, so that a file gives the scores. */
#include "core/pass.h"
#include "io/arrays.h"

#include "core/os.h"

#define CAT_AND_DOG "{\"classes\": [\"cat\", \"=dog\"]}"

/* Takes the model. */
static fv_buffer *predicted(fv_layer *taken, const char *meta, const char *path,
                            const char *reading, const char *options) {
    FV_SCOPED fv_layer *model = taken;
    FV_SCOPED fv_context *ctx = test_context(NULL);
    if (meta) EXPECT_OK(fv_layer_set_meta(model, meta));
    FV_SCOPED fv_data *inputs = fv_data_from_inputs(path, meta, reading);
    return fv_predict_csv(ctx, model, inputs, options);
}

static fv_buffer *passed_on(const char *meta, const char *path, const char *options) {
    return predicted(fv_flatten(NULL), meta, path, NULL, options);
}

static void expect_csv(fv_buffer *taken, const char *expected) {
    FV_SCOPED fv_buffer *csv = taken;
    REQUIRE(csv);
    EXPECT_TEXT(fv_buffer_data(csv), expected);
}

DEVICE_TEST(classes_get_their_names_and_probabilities) {
    const char *logits = PUT_FLOATS("x.npy", "(3, 2)", 1, 0, 0, 0, 0, 1000);
    expect_csv(passed_on(CAT_AND_DOG, logits, "batch=2"),
               "row,prediction,probability\n1,cat,0.7310586\n2,cat,0.5\n3,\"'=dog\",1\n");
    expect_csv(passed_on("{\"id2label\": {\"1\": \"b\", \"0\": \"a\"}}", logits,
                         "probabilities=true, delimiter=semicolon, decimal=comma"),
               "row;prediction;probability;probability_a;probability_b\n"
               "1;a;\"0,7310586\";\"0,7310586\";\"0,26894143\"\n"
               "2;a;\"0,5\";\"0,5\";\"0,5\"\n3;b;1;0;1\n");
}

DEVICE_TEST(a_final_softmax_is_not_applied_twice) {
    expect_csv(predicted(FV_SEQUENTIAL(fv_flatten(NULL), FV_SEQUENTIAL(fv_softmax(NULL))),
                         CAT_AND_DOG, PUT_FLOATS("x.npy", "(1, 2)", 1000, 0), NULL, NULL),
               "row,prediction,probability\n1,cat,1\n");
}

DEVICE_TEST(numbers_come_in_the_targets_units_beside_the_kept_columns) {
    const char *path = put_text(test_path("t.csv"), "a,y\n1,10.5\n3,20.5\n");
    FV_SCOPED fv_data *data = fv_data_from_table(path, NULL, "target=y");
    put_text(path, "@id,a\n=1+1,4\n-2,0\n");
    expect_csv(predicted(fv_flatten(NULL), fv_data_meta(data), path, "keep=[a, @id]", "batch=1"),
               "a,\"'@id\",prediction\n4,\"'=1+1\",25.5\n0,-2,5.5\n");
    const char *pair = PUT_FLOATS("x.npy", "(1, 2)", 0.5F, -1);
    expect_csv(passed_on("{\"target\": [{\"mean\": 10, \"std\": 2}, {\"std\": 3}]}", pair, NULL),
               "row,output_0,output_1\n1,11,-3\n");
    expect_csv(passed_on(NULL, pair, "delimiter=tab"), "row\toutput_0\toutput_1\n1\t0.5\t-1\n");
}

TEST(images_are_prepared_by_the_meta_which_options_amend) {
    const char *meta = "{\"input_shape\": [1, 1, 1], \"mean\": 0.5, \"std\": 0.25}";
    REQUIRE(fv_os_make_folders(test_path("new/more")));
    const char *first = put_text(test_path("new/a.pgm"), "P2 3 1 4 0 4 0\n");
    const char *second = put_text(test_path("new/more/b.PGM"), "P2 1 1 4 0\n");
    put_text(test_path("new/notes.txt"), "stray");
    char expected[1024];
    snprintf(expected, sizeof expected, "file,prediction\n%s,2\n%s,-2\n", first, second);
    expect_csv(passed_on(meta, test_path("new"), NULL), expected);
    snprintf(expected, sizeof expected, "file,output_0,output_1,output_2\n%s,-2,2,-2\n", first);
    expect_csv(predicted(fv_flatten(NULL), meta, first, "resize=[1, 3]", NULL), expected);
}

TEST(data_of_another_kind_than_the_models_is_refused) {
    const char *image = put_text(test_path("a.pgm"), "P2 1 1 4 1\n");
    EXPECT_NULL(passed_on("{\"columns\": []}", image, NULL), FV_ERROR_FORMAT, "expected .csv");
    EXPECT_NULL(passed_on("{\"features\": []}", image, NULL), FV_ERROR_FORMAT, "expected .npy");
    REQUIRE(fv_os_make_folders(test_path("empty")));
    EXPECT_NULL(passed_on(NULL, test_path("empty"), NULL), FV_ERROR_FORMAT, "the folder has no");
}

static fv_status no_batch(void *user, int64_t epoch, int64_t step, fv_tensor **batch) {
    (void)user, (void)epoch, (void)step, (void)batch;
    return FV_OK;
}

TEST(predictions_that_cannot_be_made_are_explained) {
    const char *path = PUT_FLOATS("x.npy", "(2, 3)", 1, 2, 3, 4, 0, 6);
    EXPECT_NULL(passed_on(CAT_AND_DOG, path, NULL), FV_ERROR_SHAPE,
                "describes 2 classes, but the output has shape [2, 3]");
    EXPECT_NULL(passed_on("{\"target\": [{\"mean\": 1}]}", path, NULL), FV_ERROR_SHAPE,
                "describes 1 targets");
    EXPECT_NULL(passed_on("{\"id2label\": {\"5\": \"a\"}}", path, NULL), FV_ERROR_FORMAT,
                "must name each class once");
    EXPECT_NULL(passed_on(NULL, path, "probabilities=true"), FV_ERROR_OPTION, "names no classes");
    EXPECT_NULL(passed_on(NULL, path, "batch=0"), FV_ERROR_OPTION, "batch");
    EXPECT_NULL(predicted(fv_flatten("start_dim=0"), NULL, path, NULL, NULL), FV_ERROR_SHAPE,
                "an output for each of 2 items, got shape [6]");
    EXPECT_NULL(predicted(fv_formula("1 / x", NULL), NULL, path, NULL, NULL), FV_ERROR_NOT_FINITE,
                "row 2: the model's output is not finite");
    FV_SCOPED fv_layer *model = fv_flatten(NULL);
    FV_SCOPED fv_data *endless = fv_data_from_callback(2, no_batch, NULL);
    EXPECT_NULL(fv_predict_csv(NULL, model, endless, NULL), FV_ERROR_SHAPE, "no numbered items");
}

TEST(data_with_a_target_is_predicted_and_data_without_is_not_trained_on) {
    FV_SCOPED fv_tensor *x = TENSOR(FV_F32, FV_SHAPE(1, 1), 7);
    FV_SCOPED fv_data *data = fv_data_new(FV_TENSORS(x, x));
    FV_SCOPED fv_layer *model = fv_flatten(NULL);
    expect_csv(fv_predict_csv(NULL, model, data, NULL), "row,prediction\n1,7\n");
    FV_SCOPED fv_data *inputs = fv_data_from_inputs(PUT_FLOATS("x.npy", "(2,)", 1, 2), NULL, NULL);
    FV_SCOPED fv_layer *dense = fv_dense(1, 2, NULL);
    EXPECT_FAILS(fv_fit(NULL, dense, inputs, NULL), FV_ERROR_ARGUMENT, "and then the target");
    EXPECT_FAILS(fv_score(NULL, dense, NULL, inputs, 1, NULL, &(double){0}), FV_ERROR_ARGUMENT,
                 "and then the target");
}
