#include "cli/program.h"

DEVICE_TEST(a_spreadsheet_becomes_a_model_and_predictions) {
    const char *table = file_of_text("t.csv", "x;kind\n1,5;low\n2;low\n8,5;high\n9;high\n");
    const char *model = test_path("m.json"), *plot = test_path("p.svg");
    EXPECT_EXIT(
        FOVEA_ON_DEVICE("train", "--data", table, "--target=kind", "--out", model, "--plot", plot),
        0, "training loss");
    EXPECT(file_exists(plot));
    outcome run = FOVEA_ON_DEVICE("predict", model, "--data", file_of_text("n.csv", "x\n9.5\n1\n"));
    EXPECT_EXIT(run, 0, "row,prediction,probability\n1,high,");
    EXPECT_EXIT(run, 0, "\n2,low,");
    EXPECT_EXIT(FOVEA("predict", model, "--data", table, "--out", table), 2, "overwrite the data");
}
