#include "cli/program.h"
#include "image/pictures.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

/* Three items for the dense model, which gives [11, 23], [12, 24] and [13, 27] on them. */
static const char *file_of_regression(void) {
    return FILE_OF_TENSORS("data", {"input.0", TENSOR(FV_F32, FV_SHAPE(3, 2), 1, 0, 0, 1, 1, 1)},
                           {"target", TENSOR(FV_F32, FV_SHAPE(3, 2), 10, 23, 12, 22, 13, 27)});
}

/* The first step has the errors [1, 0] and [0, 2], and the short second one [-0.5, -1]. */
DEVICE_TEST(train_takes_the_steps_that_its_flags_ask_for) {
    const char *out = test_path("out.safetensors");
    outcome run = FOVEA_ON_DEVICE(
        "train", file_of_dense_model(), "--data", file_of_regression(), "--out", out, "--loss",
        "\xef\xbb\xbf\xc2\xa0/* typed */ {\"type\": \"mse_loss\", \"reduction\": \"Sum\",}",
        "--optimizer", "{\"type\": \"sgd\", \"lr\": 0.125}", "--batch=2", "--no-shuffle");
    REQUIRE(EXPECT_EXIT(run, 0, "training loss "));
    FV_SCOPED fv_tensor *weight = saved_weight(out, "weight"), *bias = saved_weight(out, "bias");
    EXPECT_VALUES(weight, 0, 0.875, 2.125, 3.25, 3.75);
    EXPECT_VALUES(bias, 0, 9.875, 19.75);
}

/* Three items and three unknowns for each output have one exact solution. */
DEVICE_TEST(train_solves_a_regression_with_lbfgs_and_qqn_and_says_why_they_stopped) {
    static const char *const optimizers[] = {"lbfgs", "{\"type\": \"qqn\", \"target\": 1e-13}"};
    static const char *const reasons[] = {"stopped: it converged",
                                          "stopped: it reached its target"};
    for (int i = 0; i < 2; i++) {
        const char *out = test_path("out.json");
        outcome run = FOVEA_ON_DEVICE(
            "train", file_of_dense_model(), "--data", file_of_regression(), "--out", out, "--loss",
            "mse_loss", "--precision", "f64", "--optimizer", optimizers[i], "--epochs", "3");
        REQUIRE(EXPECT_EXIT(run, 0, "training loss "));
        EXPECT_THAT(strstr(run.err, reasons[i]), "%s", run.err);
        FV_SCOPED fv_tensor *weight = saved_weight(out, "weight"),
                            *bias = saved_weight(out, "bias");
        EXPECT_VALUES(weight, 1e-5, 1, 3, 5, 4);
        EXPECT_VALUES(bias, 1e-5, 9, 18);
    }
}

TEST(train_computes_the_loss_at_the_models_precision) {
    const char *data = FILE_OF_TENSORS("data", {"input.0", TENSOR(FV_F64, FV_SHAPE(1, 2), 0, 0)},
                                       {"target", TENSOR(FV_F64, FV_SHAPE(1, 2), 0.1, 0.3)});
    const char *out = test_path("out.json");
    EXPECT_EXIT(FOVEA_ON_DEVICE("train", file_of_dense_model(), "--data", data, "--out", out,
                                "--loss", "mse_loss", "--precision", "f64", "--epochs", "2",
                                "--optimizer", "{\"type\": \"sgd\", \"lr\": 0.5}"),
                0, "training loss 60.7625\n");
    FV_SCOPED fv_tensor *bias = saved_weight(out, "bias");
    EXPECT_VALUES(bias, 1e-14, 2.575, 5.225);
}

/* Images of 1 x 2 pixels whose class is the brighter pixel, but for the first `mislabelled`. */
static void write_idx_split(const char *prefix, int mislabelled) {
    enum { COUNT = 300 };
    unsigned char images[16 + 2 * COUNT] = {0, 0, 8, 3, 0, 0, COUNT >> 8, COUNT & 255,
                                            0, 0, 0, 1, 0, 0, 0,          2};
    unsigned char labels[8 + COUNT] = {0, 0, 8, 1, 0, 0, COUNT >> 8, COUNT & 255};
    for (int i = 0; i < COUNT; i++) {
        images[16 + 2 * i + (i % 3 == 0)] = 255;
        labels[8 + i] = (i % 3 == 0) != (i < mislabelled);
    }
    char name[64];
    snprintf(name, sizeof name, "%s-images-idx3-ubyte", prefix);
    file_of_bytes(name, images, sizeof images);
    snprintf(name, sizeof name, "%s-labels-idx1-ubyte", prefix);
    file_of_bytes(name, labels, sizeof labels);
}

static const char *file_of_pixel_model(void) {
    return file_of_text(
        "model.json", "{\"fovea\": 1, \"type\": \"network\", \"layers\": [{\"type\": \"flatten\"},"
                      "{\"type\": \"dense\", \"in_features\": 2, \"out_features\": 2}]}");
}

static outcome train_on(const char *data, const char *out) {
    return FOVEA_ON_DEVICE("train", file_of_pixel_model(), "--data", data, "--out", out, "--epochs",
                           "3", "--optimizer", "{\"type\": \"adam\", \"lr\": 0.2}");
}

DEVICE_TEST(train_scores_the_test_split_of_an_idx_folder) {
    write_idx_split("train", 0);
    write_idx_split("t10k", 30);
    outcome run = train_on(test_path("."), test_path("out.json"));
    EXPECT_EXIT(run, 0, "test accuracy 90.00% (270 of 300)\n");
    EXPECT(number_after(run.out, "training loss ") < 0.05);
    EXPECT(strstr(run.err, "epoch"));
}

TEST(train_finds_the_test_split_beside_the_idx_file_it_is_given) {
    write_idx_split("a-train", 0);
    write_idx_split("a-test", 60);
    write_idx_split("b-train", 0);
    write_idx_split("b-test", 30);
    EXPECT_EXIT(train_on(test_path("."), test_path("out.json")), 1, "several data sets");
    EXPECT_EXIT(train_on(test_path("a-train-images-idx3-ubyte"), test_path("out.json")), 0,
                "test accuracy 80.00% (240 of 300)\n");
}

TEST(train_does_without_a_test_split_but_refuses_a_damaged_one) {
    write_idx_split("train", 0);
    outcome run = train_on(test_path("."), test_path("out.json"));
    EXPECT_EXIT(run, 0, "training loss ");
    EXPECT(!strstr(run.out, "accuracy"));

    write_idx_split("t10k", 0);
    file_of_bytes("t10k-labels-idx1-ubyte", "\0\0\10\1\0\0\1\54", 8);
    run = train_on(test_path("."), test_path("other.json"));
    EXPECT_EXIT(run, 1, "t10k-labels-idx1-ubyte");
    EXPECT(!strstr(run.err, "epoch"));
}

TEST(train_refuses_a_bad_destination_before_it_trains) {
    const char *model = file_of_dense_model(), *data = file_of_regression();
    REQUIRE(mkdir(test_path("folder.json"), 0700) == 0);
    static const struct {
        const char *out, *message;
        int status;
    } cases[] = {{"out.pt", "must end in .json or .safetensors", 2},
                 {"absent/out.json", "absent/: No such file or directory", 1},
                 {"dense.json/out.json", "Not a directory", 1},
                 {"folder.json", "it is a folder", 1}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        outcome run = FOVEA_ON_DEVICE("train", model, "--data", data, "--loss", "mse_loss", "--out",
                                      test_path(cases[i].out));
        EXPECT_EXIT(run, cases[i].status, cases[i].message);
        EXPECT(!strstr(run.err, "epoch"));
    }
}

TEST(train_blames_the_flag_for_a_bad_loss_or_optimizer) {
    const char *model = file_of_dense_model(), *data = file_of_regression();
    const char *cases[][3] = {
        {"--loss", "mse_los", "did you mean \"mse_loss\"?"},
        {"--loss", "{\"type\": ", "--loss: "},
        {"--optimizer", "// fast\n{\"type\": \"sgd\", \"lr\": -1,}", "line 2, column 17: sgd: lr"},
        {"--optimizer", "adamm", "did you mean \"adam"},
        {"--optimizer", "{\"type\": \"sgd\", \"momentun\": 1}", "\"momentum\""}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        EXPECT_EXIT(FOVEA_ON_DEVICE("train", model, "--data", data, "--out", test_path("out.json"),
                                    cases[i][0], cases[i][1]),
                    2, cases[i][2]);
}

TEST(train_that_diverges_leaves_the_old_model) {
    const char *model = file_of_dense_model();
    outcome run = FOVEA_ON_DEVICE("train", model, "--data", file_of_regression(), "--out", model,
                                  "--loss", "mse_loss", "--epochs", "1000", "--optimizer",
                                  "{\"type\": \"sgd\", \"lr\": 1e30}");
    EXPECT_EXIT(run, 1, "epoch 2, step 1: the loss is not finite, so the model is not saved; try");
    FV_SCOPED fv_tensor *weight = saved_weight(model, "weight");
    EXPECT_VALUES(weight, 0, 1, 2, 3, 4);
}

TEST(train_names_a_nan_in_its_data) {
    const char *data =
        FILE_OF_TENSORS("data", {"input.0", TENSOR(FV_F32, FV_SHAPE(2, 2), 1, 0, 0, 1)},
                        {"target", TENSOR(FV_F32, FV_SHAPE(2, 2), 1, 2, 3, NAN)});
    EXPECT_EXIT(FOVEA_ON_DEVICE("train", file_of_dense_model(), "--data", data, "--out",
                                test_path("out.json"), "--loss", "mse_loss"),
                1, "not saved; in the data: \"target\" is not finite: element 3 is nan");
}

static outcome train_regression(const char *out, const char *epochs, const char *flag,
                                const char *value) {
    return FOVEA_ON_DEVICE("train", file_of_dense_model(), "--data", file_of_regression(), "--out",
                           out, "--loss", "mse_loss", "--batch=1", "--accumulate=2", "--optimizer",
                           "{\"type\": \"rmsprop\", \"schedule\": {\"warmup_steps\": 4}}",
                           "--epochs", epochs, flag, value);
}

DEVICE_TEST(train_resumes_in_a_new_process) {
    const char *checkpoint = test_path("run.safetensors"), *out = test_path("out.json");
    REQUIRE(EXPECT_EXIT(train_regression(out, "3", NULL, NULL), 0, "training loss"));
    FV_SCOPED fv_tensor *whole = saved_weight(out, "weight");
    REQUIRE(EXPECT_EXIT(train_regression(out, "1", "--checkpoint", checkpoint), 0, "loss"));
    FV_SCOPED fv_tensor *early = saved_weight(out, "weight"),
                        *kept = saved_weight(checkpoint, "weight");
    EXPECT_CLOSE(kept, early, 0);

    outcome run = train_regression(out, "3", "--resume", checkpoint);
    EXPECT(run.status == 0 && !strstr(run.err, "epoch 1/") &&
           strstr(run.err, "epoch 2/3  step 2/2"));
    FV_SCOPED fv_tensor *resumed = saved_weight(out, "weight");
    EXPECT_CLOSE(resumed, whole, 0);

    EXPECT_EXIT(FOVEA("convert", file_of_dense_model(), out, "--weights", checkpoint), 0, "");
    EXPECT_EXIT(train_regression(out, "3", "--resume", test_path("absent")), 1, "absent");
}

TEST(train_refuses_flags_that_lack_their_partner) {
    const char *out = test_path("out.safetensors");
    const char *cases[][3] = {
        {"--patience", "2", "--patience needs --validation"},
        {"--best-by", "accuracy", "--best-by needs --validation"},
        {"--min-delta", "-1", "expected a number, at least 0"},
        {"--checkpoint-every", "5", "needs --checkpoint"},
        {"--checkpoint", test_path("run.json"), "must end in .safetensors"},
        {"--checkpoint", out, "would overwrite the checkpoint"},
        {"--resume", test_path("./out.safetensors"), "would overwrite the checkpoint"},
        {"--validation", out, "would overwrite the data"},
        {"--freeze", "nothing", "--freeze: "},
        {"--new-head", "head", "needs --data to be a folder of images"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        EXPECT_EXIT(train_regression(out, "1", cases[i][0], cases[i][1]), 2, cases[i][2]);
    EXPECT_EXIT(train_regression(out, "1", "--validation", "test"), 1, "has no test split");
}

TEST(train_validates_on_the_test_split_or_a_file) {
    write_idx_split("train", 0);
    write_idx_split("t10k", 30);
    outcome run =
        FOVEA_ON_DEVICE("train", file_of_pixel_model(), "--data", test_path("."), "--out",
                        test_path("out.json"), "--epochs=50", "--validation=test", "--patience=2",
                        "--best-by=accuracy", "--optimizer", "{\"type\": \"adam\", \"lr\": 0.5}");
    EXPECT_EXIT(run, 0, ", accuracy 90.00% (epoch 1)\ntest accuracy 90.00%");
    EXPECT(strstr(run.err, "epoch 3/50") && !strstr(run.err, "epoch 4/50"));

    run = train_regression(test_path("out.json"), "2", "--validation", file_of_regression());
    EXPECT_EXIT(run, 0, " (epoch 2)\n");
    EXPECT(strstr(run.err, "  validation loss ") && !strstr(run.err, "accuracy"));
}

TEST(train_that_overflows_in_every_step_says_so) {
    EXPECT_EXIT(FOVEA_ON_DEVICE("train", file_of_dense_model(), "--data", file_of_regression(),
                                "--out", test_path("out.json"), "--loss", "mse_loss", "--precision",
                                "f16", "--optimizer", "{\"type\": \"sgd\", \"loss_scale\": 1e9}"),
                1, "the gradients overflowed in every step");
}

TEST(train_refuses_data_with_a_spare_input) {
    const char *data = FILE_OF_TENSORS("spare", {"input.0", TENSOR(FV_F32, FV_SHAPE(1, 2), 1, 0)},
                                       {"input.1", TENSOR(FV_F32, FV_SHAPE(1, 2), 1, 0)},
                                       {"target", TENSOR(FV_F32, FV_SHAPE(1, 2), 1, 2)});
    outcome run = train_regression(test_path("out.json"), "1", "--validation", data);
    EXPECT_EXIT(run, 1, "--validation: dense: expected 1 input, got 2");
    EXPECT(!strstr(run.err, "epoch"));
}

/* The logits are [10, 20], so only the item of class 0 has a loss to speak of: 10. */
TEST(train_takes_a_loss_with_class_weights_from_a_file) {
    const char *loss = file_of_text(
        "loss.json",
        "{\"fovea\": 1, \"type\": \"cross_entropy\", \"weighted_classes\": 2, "
        "\"weights\": {\"weight\": {\"dtype\": \"F32\", \"shape\": [2], \"values\": [3, 1]}}}");
    const char *data =
        FILE_OF_TENSORS("data", {"input.0", TENSOR(FV_F32, FV_SHAPE(2, 2), 0, 0, 0, 0)},
                        {"target", TENSOR(FV_I64, FV_SHAPE(2), 0, 1)});
    EXPECT_EXIT(FOVEA_ON_DEVICE("train", file_of_dense_model(), "--data", data, "--out",
                                test_path("out.json"), "--loss", loss),
                0, "training loss 7.5000");
}

TEST(train_saves_no_running_statistics_that_have_overflowed) {
    const char *model =
        file_of_text("norm.json", "{\"fovea\": 1, \"type\": \"batch_norm\", \"num_features\": 1}");
    const char *data =
        FILE_OF_TENSORS("data", {"input.0", TENSOR(FV_F32, FV_SHAPE(5, 1), 1e30, 0, 1, 2, 3)},
                        {"target", TENSOR(FV_F32, FV_SHAPE(5, 1), 0, 0, 0, 0, 0)});
    const char *last[] = {"--epochs=1", "--checkpoint"};
    for (int i = 0; i < 2; i++)
        EXPECT_EXIT(FOVEA("train", model, "--data", data, "--out", test_path("out.json"),
                          "--loss=mse_loss", "--batch=2", "--drop-last", "--no-shuffle",
                          "--optimizer=sgd", "--device", test_device(), last[i],
                          i ? test_path("run.safetensors") : NULL),
                    1, "\"running_var\" is not finite");
}

#ifdef FOVEA_PNG
/* Returns a model whose meta makes each image one pixel, and which has five classes. */
static const char *put_images_and_model(void) {
    const char *folders[] = {"set", "set/dark", "set/light", "part", "part/light"};
    for (int i = 0; i < 5; i++) EXPECT(mkdir(test_path(folders[i]), 0700) == 0);
    put_png(test_path("set/dark/a.png"), 4, 4, 0);
    put_png(test_path("set/light/a.png"), 6, 6, 255);
    put_png(test_path("part/light/a.png"), 6, 6, 255);
    return file_of_text(
        "model.json",
        "{\"fovea\": 1, \"type\": \"network\", \"meta\": {\"resize\": 1, \"mine\": [{\"std\": "
        "\"},\\\"\"}, 1.50], \"id2label\": {}, \"mean\": 0.5}, \"layers\": [{\"type\": "
        "\"flatten\"},"
        "{\"name\": \"body\", \"type\": \"dense\", \"in_features\": 3, \"out_features\": 3},"
        "{\"name\": \"head\", \"type\": \"dense\", \"in_features\": 3, \"out_features\": 5}]}");
}

#define TRAIN_ON_IMAGES(model, ...)                                                                \
    FOVEA_ON_DEVICE("train", model, "--data", test_path("set"), "--out", test_path("out.json"),    \
                    __VA_ARGS__)

TEST(train_fine_tunes_on_a_folder_of_images_and_saves_their_classes) {
    EXPECT_EXIT(TRAIN_ON_IMAGES(put_images_and_model(), "--freeze=*", "--thaw=body.bias",
                                "--new-head=head", "--epochs=9", "--optimizer",
                                "{\"type\": \"adam\", \"lr\": 0.5}", "--validation",
                                test_path("set")),
                0, "accuracy 100.00%");
    FV_SCOPED fv_layer *saved = fv_load(test_path("out.json"), NULL);
    REQUIRE(saved);
    EXPECT(!fv_parameter_trainable(fv_layer_parameter(saved, "body.weight")));
    EXPECT(fv_parameter_trainable(fv_layer_parameter(saved, "body.bias")));
    const char *meta = fv_layer_meta(saved);
    EXPECT(strstr(meta, "\"classes\": [\"dark\", \"light\"]") && !strstr(meta, "id2label"));
    EXPECT(strstr(meta, "\"mine\": [{\"std\": \"},\\\"\"}, 1.50]") &&
           strstr(meta, "[0.5, 0.5, 0.5]"));
    EXPECT_EXIT(TRAIN_ON_IMAGES(test_path("out.json"), "--validation=0.5"), 0, "validation loss");
}

TEST(train_changes_only_the_image_options_that_are_given) {
    EXPECT_EXIT(TRAIN_ON_IMAGES(put_images_and_model(), "--new-head=head", "--images=std=4"), 0,
                "training loss");
    FV_SCOPED fv_layer *saved = fv_load(test_path("out.json"), NULL);
    REQUIRE(saved);
    EXPECT(strstr(fv_layer_meta(saved), "\"mean\": [0.5, 0.5, 0.5], \"std\": [4, 4, 4]"));
}

TEST(train_explains_images_that_do_not_fit) {
    const char *model = put_images_and_model();
    EXPECT_EXIT(TRAIN_ON_IMAGES(model, "--epochs=1"), 1, "has 2 classes, but the model scores 5");
    EXPECT_EXIT(TRAIN_ON_IMAGES(model, "--validation", test_path("part")), 1,
                "has other classes than --data");
    EXPECT_EXIT(TRAIN_ON_IMAGES(model, "--images=resize=2"), 1, "got shape [2, 12]");
    EXPECT_EXIT(TRAIN_ON_IMAGES(model, "--images=resise=2"), 2, "--images: ");
    EXPECT_EXIT(TRAIN_ON_IMAGES(model, "--new-head=0"), 2, "\"0\" is flatten, not dense");
}
#endif
