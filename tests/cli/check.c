#include "cli/program.h"
#include "report/pages.h"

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

DEVICE_TEST(check_writes_a_page_and_prints_what_it_would_without) {
    const char *model = file_of_text("a \"b\" <c>.json", "{\"fovea\": 1, \"type\": \"softmax\"}");
    const char *path = test_path("report.html");
    outcome run = FOVEA_ON_DEVICE("check", model, "--report", path, "--time-on", test_device());
    EXPECT_EXIT(run, 0, "gradients  passed");
    EXPECT(strcmp(run.out, FOVEA_ON_DEVICE("check", model).out) == 0);
    FV_SCOPED fv_buffer *page = page_at(path);
    EXPECT_IN(page, "<h1>a &#39;b&#39; &#60;c&#62;.json</h1>");
    EXPECT(count_in(page, "<td class=\"bars\">") == 5);
}

TEST(a_failed_network_gets_its_page_and_its_layer_at_fault_is_named) {
    const char *model = file_of_text(
        "model.json", "{\"fovea\": 1, \"type\": \"network\", \"layers\": [{\"type\": \"softmax\"},"
                      "{\"name\": \"root\", \"type\": \"formula\", \"formula\": \"sqrt(-x)\"}]}");
    outcome run =
        FOVEA_ON_DEVICE("check", model, "--report", test_path("r.html"), "--time-on=none");
    EXPECT_EXIT(run, 1, "the first layer at fault is \"root\" (formula)");
    FV_SCOPED fv_buffer *page = page_at(test_path("r.html"));
    EXPECT_IN(page, "<code>root</code>");
}

TEST(check_refuses_a_page_that_it_cannot_or_must_not_write) {
    const char *model = file_of_dense_model(), *path = test_path("report.html");
    outcome run = FOVEA_ON_DEVICE("check", model, "--report", test_path("no/report.html"));
    EXPECT_EXIT(run, 1, "cannot write");
    EXPECT(!*run.out);
    EXPECT_EXIT(FOVEA_ON_DEVICE("check", model, "--report", model), 2, "would overwrite");
    EXPECT_EXIT(FOVEA_ON_DEVICE("check", model, "--time-on", "cpu"), 2, "needs --report");
    EXPECT_EXIT(FOVEA_ON_DEVICE("check", model, "--report", path, "--time-on=cpu,gpu"), 2,
                "\"gpu\"");
    EXPECT(!file_exists(path));
}
