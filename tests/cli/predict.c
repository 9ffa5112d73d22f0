/* From a table, arrays or images to a model, and from that to predictions. */
#include "cli/program.h"
#include "io/arrays.h"

#include "core/os.h"
#include "refcount/buffer.h"

#define MODEL test_path("m.json")
#define TRAIN(data, ...) FOVEA_ON_DEVICE("train", "--data", data, "--out", MODEL, __VA_ARGS__)
#define PREDICT(...) FOVEA_ON_DEVICE("predict", MODEL, "--data", __VA_ARGS__)

static const char *low_and_high(void) {
    return file_of_text("t.csv", "x;kind\n1,5;low\n2;low\n8,5;élevé\n9;élevé\n");
}

static void expect_start(const char *path, const char *expected) {
    FV_SCOPED fv_buffer *file = bytes_of_file(path);
    REQUIRE(file);
    EXPECT_THAT(strncmp(file->data, expected, strlen(expected)) == 0, "%s", file->data);
}

DEVICE_TEST(a_spreadsheet_becomes_a_model_and_predictions) {
    outcome run = TRAIN(low_and_high(), "--target=kind");
    EXPECT(strstr(run.err, "4 items of 1 inputs, for 2 classes: low, élevé\nepoch 1/100 "));
    const char *fresh = file_of_text("n.csv", "x\n9.5\n1\n"), *out = test_path("p.csv");
    run = PREDICT(fresh);
    EXPECT_EXIT(run, 0, "row,prediction,probability\n1,élevé,");
    EXPECT(number_after(run.out, "1,élevé,") > 0.9 && number_after(run.out, "\n2,low,") > 0.9);
    EXPECT_EXIT(PREDICT(low_and_high(), "--out", out, "--keep=kind", "--probabilities",
                        "--delimiter=semicolon", "--decimal=comma"),
                0, "");
    expect_start(out, "\xef\xbb\xbfkind;prediction;probability;probability_low;probability_élevé\n"
                      "low;low;\"0,9");
}

DEVICE_TEST(a_regression_predicts_in_the_files_units) {
    const char *table = file_of_text("t.tsv", "x\tprice\n1\t1000\n2\t2000\n3\t3000\n4\t4000\n");
    EXPECT_EXIT(TRAIN(table, "--target=price"), 0, "training loss");
    outcome run = PREDICT(file_of_text("n.csv", "x\n4\n"), "--out", test_path("p.csv"));
    EXPECT(run.status == 0 && !*run.out);
    expect_start(test_path("p.csv"), "row,prediction\n1,");
    EXPECT_NEAR(number_after(PREDICT(table).out, "\n4,"), 4000, 0.02);
}

TEST(each_flag_for_a_table_reaches_the_saved_meta) {
    const char *table = file_of_text(
        "t.csv",
        "id,\"x, y\",size (\"),a,zone,\"y, \"\"z\"\"\"\nk,l,m,1,7,0\nk,l,m,,8,1\nk,l,m,3,7,0\n");
    EXPECT_EXIT(TRAIN(table, "--target=y, \"z\"", "--ignore=id, \"x, y\",size (\")", "--epochs=1",
                      "--categories=zone", "--fill-missing", "--no-normalize", "--task=regression"),
                0, "training loss");
    FV_SCOPED fv_layer *model = fv_load(MODEL, NULL);
    REQUIRE(model);
    EXPECT_THAT(
        strcmp(fv_layer_meta(model),
               "{\"columns\": [{\"name\": \"a\", \"mean\": 0, \"std\": 1, \"fill\": 2, "
               "\"optional\": true}, {\"name\": \"zone\", \"categories\": [\"7\", \"8\"], "
               "\"optional\": true}], \"target\": {\"name\": \"y, \\\"z\\\"\", \"mean\": 0, "
               "\"std\": 1}}") == 0,
        "%s", fv_layer_meta(model));
    EXPECT_EXIT(PREDICT(table), 0, "\n3,");
}

TEST(a_table_is_validated_on_a_share_or_on_another_in_its_terms) {
    const char *table = low_and_high();
    EXPECT_EXIT(TRAIN(table, "--target=kind", "--validation=0.25"), 0, "accuracy 100.00%");
    const char *other = file_of_text("v.csv", "kind,x\nélevé,8\nélevé,7.5\nélevé,9\nélevé,1\n");
    EXPECT_EXIT(TRAIN(table, "--target=kind", "--validation", other), 0, "accuracy 75.00%");
    EXPECT_EXIT(TRAIN(table, "--target=kind", "--validation=v.npy"), 2, "of the same kind");
}

TEST(further_training_keeps_the_models_columns_unless_it_gets_a_new_head) {
    EXPECT_EXIT(TRAIN(low_and_high(), "--target=kind", "--epochs=1"), 0, "");
    const char *more = file_of_text("more.csv", "x,kind,size\n100,low,s\n200,low,m\n300,low,l\n");
    EXPECT_EXIT(TRAIN(more, MODEL), 0, "training loss");
    FV_SCOPED fv_layer *kept = fv_load(MODEL, NULL);
    EXPECT(kept && strstr(fv_layer_meta(kept), "\"mean\": 5.25"));
    EXPECT_EXIT(TRAIN(more, MODEL, "--target=size", "--ignore=kind", "--new-head=head"), 0, "");
    FV_SCOPED fv_layer *renewed = fv_load(MODEL, NULL);
    REQUIRE(renewed);
    EXPECT(strstr(fv_layer_meta(renewed), "\"mean\": 200") &&
           strstr(fv_layer_meta(renewed), "[\"l\", \"m\", \"s\"]"));
}

TEST(trains_errors_about_data_name_the_flag_that_helps) {
    const char *table = low_and_high(), *gaps = file_of_text("g.csv", "x,y\n1,a\n,b\n");
    EXPECT_EXIT(TRAIN(table, "--epochs=1"), 2, "the column to predict in --target: x, kind");
    EXPECT_EXIT(TRAIN(gaps, "--target=y"), 1, "line 3, column \"x\": the value is missing");
    EXPECT_EXIT(TRAIN(gaps, "--target=y"), 1, "or set --fill-missing");
    EXPECT_EXIT(TRAIN(file_of_text("b.xlsx", "PK\3\4"), "--target=y"), 1, "save the sheet as");
    EXPECT_EXIT(TRAIN(table, "--target=kind", "--input=x"), 2, "--input needs --data to be a .npy");
    EXPECT_EXIT(TRAIN(table, "--target=kind", "--loss=mse_loss"), 2, "needs --task regression");
    EXPECT_EXIT(TRAIN(table, "--target=x", "--loss=cross_entropy"), 2,
                "needs --task classification");
    EXPECT_EXIT(TRAIN(table, "--target=kind", "--loss=bce_with_logits"), 2, "two outputs");
    EXPECT_EXIT(TRAIN(table, "--target=kind", file_of_dense_model()), 1,
                "expected 2 input features");
    const char *tensors = FILE_OF_TENSORS("d", {"input.0", TENSOR(FV_F32, FV_SHAPE(1), 1)},
                                          {"target", TENSOR(FV_F32, FV_SHAPE(1), 1)});
    EXPECT_EXIT(TRAIN(tensors, "--epochs=1"), 2, "MODEL is missing");
    EXPECT(!file_exists(MODEL));
}

TEST(predict_that_fails_overwrites_nothing) {
    const char *table = low_and_high(), *out = file_of_text("p.csv", "earlier");
    EXPECT_EXIT(TRAIN(table, "--target=kind", "--epochs=1"), 0, "");
    EXPECT_EXIT(PREDICT(table, "--out", table), 2, "overwrite the data");
    EXPECT_EXIT(PREDICT(table, "--out", MODEL), 2, "overwrite the model");
    EXPECT_EXIT(PREDICT(table, "--out", test_path("absent/p.csv")), 1, "cannot write");
    EXPECT_EXIT(PREDICT(table, "--images=resize=2"), 2, "--images needs --data to be");
    const char *gaps = file_of_text("g.csv", "id,x\na,1\nb,\n");
    EXPECT_EXIT(PREDICT(gaps, "--out", out), 1, "or set --fill-missing");
    expect_start(out, "earlier");
    EXPECT_EXIT(PREDICT(gaps, "--fill-missing", "--keep=id"), 0, "\nb,");
}

DEVICE_TEST(arrays_become_a_model_and_predictions) {
    const char *x = PUT_FLOATS("x.npy", "(4,)", 10, 11, 20, 21);
    const char *y = PUT_INTEGERS("y.npy", "(4,)", 3, 3, 7, 7);
    const char *more = PUT_FLOATS("more.npy", "(2,)", 22, 9);
    EXPECT_EXIT(TRAIN(x, "--target", y, "--validation", more, "--validation-target",
                      PUT_INTEGERS("labels.npy", "(2,)", 7, 7)),
                0, "accuracy 50.00%");
    outcome run = PREDICT(more);
    EXPECT(number_after(run.out, "\n1,7,") > 0.9 && number_after(run.out, "\n2,3,") > 0.9);
    EXPECT_EXIT(TRAIN(x, "--target", y, "--validation", more), 2, "needs --validation-target");
    EXPECT_EXIT(TRAIN(x, "--target", y, "--layout=nhw"), 1, "got shape [4, 1]: set --layout");
}

#ifdef FOVEA_ZIP
TEST(an_archive_is_validated_on_its_test_arrays) {
    const char *archive = ARCHIVE_FROM_NUMPY;
    EXPECT_EXIT(TRAIN(archive, "--validation=test"), 0, "accuracy 100.00%");
    EXPECT_EXIT(PREDICT(archive, "--input=x_test"), 0, "\n2,été,");
    EXPECT_EXIT(TRAIN(archive, "--validation", archive, "--validation-input=x_test",
                      "--validation-target=y_test"),
                0, "accuracy 100.00%");
    EXPECT_EXIT(TRAIN(archive, "--validation", archive, "--validation-target=y_test"), 2,
                "needs --validation-input");
}
#endif

DEVICE_TEST(a_folder_of_images_becomes_a_model_and_predictions) {
    REQUIRE(fv_os_make_folders(test_path("set/dark")) &&
            fv_os_make_folders(test_path("set/light")));
    REQUIRE(fv_os_make_folders(test_path("set/__MACOSX")));
    file_of_text("set/dark/a.pgm", "P2 2 1 9 0 1\n");
    file_of_text("set/dark/b.ppm", "P3 1 1 9 1 2 1\n");
    file_of_text("set/dark/Thumbs.db", "stray");
    file_of_text("set/light/a.pgm", "P2 1 2 9 9 8\n");
    outcome run = TRAIN(test_path("set"), "--epochs=20", "--augment=flip=both, crop_padding=2");
    EXPECT(run.status == 0 && strstr(run.err, "3 images of 2 classes: dark, light"));
    EXPECT_EXIT(PREDICT(file_of_text("new.pgm", "P2 1 1 9 8\n")), 0, "new.pgm,light,");
    EXPECT_EXIT(PREDICT(test_path("set")), 0, "dark/b.ppm,dark,");
}
