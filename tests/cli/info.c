#include "cli/program.h"

#include <string.h>

TEST(info_says_which_device_auto_takes_and_why) {
    FV_SCOPED fv_buffer *devices = fv_describe_devices();
    outcome run = FOVEA("info");
    EXPECT_EXIT(run, 0, "fovea " FV_VERSION "\ncpu");
    EXPECT_EXIT(run, 0, strstr(fv_buffer_data(devices), "\nauto: "));
}

TEST(info_says_what_is_wrong_with_the_device_in_the_environment) {
    test_set_variable("FOVEA_DEVICE", "gpu");
    EXPECT_EXIT(FOVEA("info"), 2, "FOVEA_DEVICE");
}

TEST(info_lists_a_models_layers) {
    outcome run = FOVEA("info", SOURCE_FOLDER "/serialized/mlp.json");
    EXPECT_EXIT(run, 0, "in_features=784, out_features=256");
    EXPECT_EXIT(run, 0, "235146 parameters");
}

static bool files_are_equal(const char *one, const char *other) {
    FILE *a = fopen(one, "rb"), *b = fopen(other, "rb");
    bool equal = a && b;
    for (int byte = 0; equal && byte != EOF;) equal = (byte = fgetc(a)) == fgetc(b);
    if (a) fclose(a);
    if (b) fclose(b);
    return equal;
}

TEST(the_page_of_layers_is_current) {
    const char *page = test_path("layers.md");
    EXPECT_EXIT(FOVEA_INTO(page, "info", "--layers"), 0, "");
    EXPECT_THAT(files_are_equal(page, SOURCE_FOLDER "/docs/layers.md"),
                "the page is stale; renew it with: build/fovea info --layers > docs/layers.md");
}

TEST(a_ready_model_is_found_by_its_name) {
    EXPECT_EXIT(FOVEA("info", "cnn"), 0, "");
    EXPECT_EXIT(FOVEA("info", "lenet"), 1, "nor one of the ready models cnn|gpt2|mlp");
}

TEST(info_gives_costs_and_a_graph_for_a_shape) {
    const char *model = SOURCE_FOLDER "/serialized/mlp.json";
    EXPECT_EXIT(FOVEA("info", model, "--shape=2,784"), 0, "200,960    802.8 k     2.0 KiB");
    EXPECT_EXIT(FOVEA("info", model, "--shape=2,784", "--dot"), 0,
                "n2 -> n3 [label=\" [2, 256]\"]");
    EXPECT_EXIT(FOVEA("info", model, "--dot"), 0, "n2 -> n3;");
    EXPECT_EXIT(FOVEA("info", model, "--shape=2,3"), 1, "expected 784 input features");
    EXPECT_EXIT(FOVEA("info", "--dot"), 2, "--dot needs MODEL");
    EXPECT_EXIT(FOVEA("info", "--shape=2"), 2, "--shape needs MODEL");
}
