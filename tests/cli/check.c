#include "cli/program.h"

#include <string.h>

DEVICE_TEST(check_passes_a_sound_model_on_the_shapes_given) {
    const char *model = file_of_text("model.json", "{\"fovea\": 1, \"type\": \"multiply\"}");
    outcome run =
        FOVEA_ON_DEVICE("check", model, "--shape", "4,3", "--shape=3", "--samples=4", "--seed=5");
    EXPECT_EXIT(run, 0, test_device());
    EXPECT_EXIT(run, 0, "seed 5: [4, 3] [3] -> [4, 3]");
    EXPECT_EXIT(run, 0, "gradients  passed");
}

TEST(a_failed_check_prints_its_report_and_exits_with_1) {
    const char *weights = file_of_weights_with_a_nan();
    outcome run = FOVEA_ON_DEVICE("check", file_of_dense_model(), "--weights", weights);
    EXPECT_EXIT(run, 1, "check \"finite\"");
    EXPECT(strstr(run.out, "FAILED"));
}

TEST(check_refuses_shapes_and_samples_that_do_not_fit) {
    const char *model = file_of_dense_model();
    EXPECT_EXIT(FOVEA_ON_DEVICE("check", model, "--shape", "4,3"), 1, "[4, 3]");
    EXPECT_EXIT(FOVEA_ON_DEVICE("check", model, "--samples", "9999999999"), 2, "samples");
}
