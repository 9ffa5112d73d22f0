/* The commonest mistakes name their cause, exit with 1 and write nothing, on every device. */
#include "cli/program.h"

#include <unistd.h>

static const char *file_of_data(double label) {
    return FILE_OF_TENSORS("data.safetensors", {"input.0", test_noise(FV_F32, FV_SHAPE(2, 2), 1)},
                           {"target", TENSOR(FV_I64, FV_SHAPE(2), 0, label)});
}

DEVICE_TEST(a_wrong_shape_is_named) {
    const char *out = test_path("out.safetensors");
    const char *in = FILE_OF_TENSORS("in", {"input.0", test_noise(FV_F32, FV_SHAPE(4, 3), 1)});
    outcome run = FOVEA_ON_DEVICE("eval", file_of_dense_model(), "--inputs", in, "--out", out);
    EXPECT_EXIT(run, 1, "dense");
    EXPECT_EXIT(run, 1, "expected 2");
    EXPECT_EXIT(run, 1, "[4, 3]");
    EXPECT(!file_exists(out));
}

DEVICE_TEST(a_misspelt_option_is_named) {
    const char *model = file_of_text(
        "model.json", "{\"fovea\": 1, \"type\": \"network\", \"layers\": [{\"name\": \"pool\","
                      "\"type\": \"max_pool2d\", \"kernel_size\": 2, \"strdie\": 1}]}");
    outcome run = FOVEA_ON_DEVICE("check", model);
    EXPECT_EXIT(run, 1, "model.json");
    EXPECT_EXIT(run, 1, "\"pool\"");
    EXPECT_EXIT(run, 1, "\"strdie\"; did you mean \"stride\"?");
}

DEVICE_TEST(a_truncated_file_is_named) {
    const char *data = file_of_data(1), *out = test_path("out.json");
    REQUIRE(truncate(data, 40) == 0);
    outcome run = FOVEA_ON_DEVICE("train", file_of_dense_model(), "--data", data, "--out", out);
    EXPECT_EXIT(run, 1, "data.safetensors");
    EXPECT_EXIT(run, 1, "truncated");
    EXPECT(!file_exists(out));
}

DEVICE_TEST(a_label_out_of_range_is_named) {
    const char *out = test_path("out.json");
    outcome run =
        FOVEA_ON_DEVICE("train", file_of_dense_model(), "--data", file_of_data(77), "--out", out);
    EXPECT_EXIT(run, 1, "label");
    EXPECT_EXIT(run, 1, "77");
    EXPECT_EXIT(run, 1, "out of range");
    EXPECT(!file_exists(out));
}

TEST(a_gpu_that_is_not_there_is_a_clear_error) {
    test_set_variable("CUDA_VISIBLE_DEVICES", "");
    test_set_variable("OCL_ICD_FILENAMES", NULL);
    test_set_variable("OCL_ICD_VENDORS", test_path("")); /* no OpenCL drivers */
    const char *model = file_of_dense_model();
    EXPECT_EXIT(FOVEA("check", model, "--device", "cuda"), 1, "cannot use cuda: ");
    EXPECT_EXIT(FOVEA("info", "--device=cuda:0"), 1, "cannot use cuda:0: ");
    EXPECT_EXIT(FOVEA("info", "--device=opencl"), 1, "cannot use opencl: ");
    EXPECT_EXIT(FOVEA("info"), 0, "auto: cpu");
}

TEST(the_device_flag_overrules_the_environment) {
    test_set_variable("FOVEA_DEVICE", "cuda:9999");
    const char *model = file_of_dense_model();
    EXPECT_EXIT(FOVEA("check", model), 1, "FOVEA_DEVICE");
    EXPECT_EXIT(FOVEA("check", model, "--device", "cpu"), 0, "dense on cpu");
}
