#include "cli/program.h"

TEST(convert_keeps_the_weights_through_both_formats) {
    const char *binary = test_path("model.safetensors"), *text = test_path("model.json");
    EXPECT_EXIT(FOVEA("convert", file_of_dense_model(), binary), 0, "");
    FV_SCOPED fv_dict *tensors = fv_tensors_load(binary);
    EXPECT_VALUES(fv_dict_tensor(tensors, "bias"), 0, 10, 20);

    EXPECT_EXIT(FOVEA("convert", binary, text, "--precision", "f64"), 0, "");
    FV_SCOPED fv_tensor *weight = saved_weight(text, "weight");
    EXPECT_VALUES(weight, 0, 1, 2, 3, 4);
    EXPECT(fv_tensor_dtype(weight) == FV_F64);
}

DEVICE_TEST(convert_draws_missing_weights_from_the_seed) {
    const char *bare = file_of_text(
        "bare.json",
        "{\"fovea\": 1, \"type\": \"dense\", \"in_features\": 3, \"out_features\": 2}");
    const char *out = test_path("out.json");
    EXPECT_EXIT(FOVEA_ON_DEVICE("convert", bare, out, "--seed", "7"), 0, "");
    FV_SCOPED fv_layer *model = fv_load(bare, NULL);
    REQUIRE_OK(fv_initialize(model, 7));
    FV_SCOPED fv_dict *expected = fv_layer_parameters(model);
    FV_SCOPED fv_tensor *weight = saved_weight(out, "weight");
    EXPECT_CLOSE(weight, fv_parameter_tensor(fv_dict_parameter(expected, "weight")), 0);
}

TEST(convert_names_a_missing_model_and_a_bad_ending) {
    EXPECT_EXIT(FOVEA("convert", test_path("absent.json"), test_path("out.json")), 1,
                "absent.json");
    EXPECT_EXIT(FOVEA("convert", file_of_dense_model(), test_path("out.onnx")), 2,
                "must end in .json or .safetensors");
}

TEST(convert_writes_for_mindseye_and_reads_that_back) {
    const char *theirs = test_path("theirs.json"), *ours = test_path("ours.json");
    EXPECT_EXIT(FOVEA("convert", file_of_dense_model(), theirs, "--format", "mindseye"), 0, "");
    EXPECT_EXIT(FOVEA("convert", theirs, ours), 0, "");
    FV_SCOPED fv_layer *model = fv_load(ours, NULL);
    float y[2] = {0};
    EXPECT_OK(fv_predict(NULL, model, (float[]){1, 1}, FV_SHAPE(1, 2), y, 2));
    EXPECT(y[0] == 13 && y[1] == 27);
    EXPECT_EXIT(FOVEA("convert", ours, test_path("out.safetensors"), "--format", "mindseye"), 2,
                "must end in .json or .zip");
}
