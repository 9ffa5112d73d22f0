/* What `train` writes for --history and --plot. */
#include "cli/program.h"
#include "io/files.h"

#include "refcount/buffer.h"

#define HEADER "epoch,loss,validation_loss,validation_accuracy,lr,seconds\n"
#define HISTORY test_path("history.csv")
#define PLOT test_path("loss.svg")
#define TABLE file_of_text("t.csv", "x,y\n1,a\n2,a\n8,b\n9,b\n")
#define TRAIN(...)                                                                                 \
    FOVEA("train", "--data", TABLE, "--target=y", "--out", test_path("m.json"), __VA_ARGS__)

static int count_of(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

TEST(the_history_has_the_scores_of_each_epoch) {
    outcome run = TRAIN("--epochs=3", "--validation", TABLE, "--history", HISTORY);
    FV_SCOPED fv_buffer *file = bytes_of_file(HISTORY);
    REQUIRE(file && strstr(file->data, HEADER "1,") == file->data && strstr(file->data, "\n3,"));
    EXPECT(count_of(file->data, "\n") == 4);
    double row[6];
    const char *cell = strstr(file->data, "\n3,");
    for (int i = 0; i < 6; i++, cell = strpbrk(cell + 1, ",\n"))
        row[i] = number_after(cell + 1, "");
    EXPECT_NEAR(row[1], number_after(run.out, "training loss "), 1e-6);
    EXPECT_NEAR(row[2], number_after(run.out, "validation loss "), 1e-6);
    EXPECT_NEAR(100 * row[3], number_after(run.out, "accuracy "), 0);
    EXPECT(row[4] == 0.001 && row[5] > 0);
}

/* The height at which the SVG's grid shows this label. */
static double height_of(const char *svg, const char *label) {
    const char *at = strstr(svg, label);
    while (at && strncmp(at, "d=\"M72 ", strlen("d=\"M72 ")) != 0) at--;
    return number_after(at ? at : "", "M72 ");
}

TEST(the_curve_puts_a_loss_where_its_axis_says) {
    outcome run = TRAIN("--epochs=1", "--plot", PLOT);
    FV_SCOPED fv_buffer *file = bytes_of_file(PLOT);
    REQUIRE(file);
    const char *svg = file->data;
    EXPECT(strstr(svg, "<svg xmlns=") == svg && strstr(svg, "</svg>\n"));
    EXPECT(strstr(svg, ">training loss<") && !strstr(svg, "validation"));
    double zero = height_of(svg, "\"end\">0<"), step = height_of(svg, "\"end\">0.2<") - zero;
    double height = number_after(svg, "stroke-width=\"2\" d=\"M72.0 ");
    EXPECT_NEAR(0.2 * (height - zero) / step, number_after(run.out, "training loss "), 1e-3);

    EXPECT_EXIT(TRAIN("--epochs=5", "--validation=0.5", "--plot", PLOT), 0, "");
    fv_replace(&file, bytes_of_file(PLOT));
    REQUIRE(file);
    EXPECT(strstr(file->data, ">validation loss<") && count_of(file->data, "0L") == 2 * 4);
}

TEST(a_resumed_run_keeps_the_history_up_to_its_checkpoint) {
    const char *checkpoint = test_path("c.safetensors");
    EXPECT_EXIT(TRAIN("--epochs=2", "--checkpoint", checkpoint), 0, "");
    put_text(HISTORY, HEADER "1,9,,,0.1,1\n2,8,,,0.1,2\n3,7,,,0.1,3\n4,6,,,0.1,4\n");
    outcome run = TRAIN("--epochs=3", "--resume", checkpoint, "--history", HISTORY);
    FV_SCOPED fv_buffer *file = bytes_of_file(HISTORY);
    REQUIRE(file);
    EXPECT(strstr(file->data, HEADER "1,9,,,0.1,1\n2,8,,,0.1,2\n3,") &&
           !strstr(file->data, "\n4,"));
    EXPECT_NEAR(number_after(file->data, "\n3,"), number_after(run.out, "training loss "), 1e-6);
    put_text(HISTORY, HEADER "my notes\n");
    EXPECT_EXIT(TRAIN("--epochs=3", "--resume", checkpoint, "--history", HISTORY), 1,
                "line 2 is not a history's");
}

TEST(a_run_that_diverges_leaves_its_history_and_a_valid_curve) {
    EXPECT_EXIT(TRAIN("--optimizer={\"type\": \"sgd\", \"lr\": 1e30}", "--history", HISTORY,
                      "--plot", PLOT),
                1, "the loss is not finite");
    FV_SCOPED fv_buffer *history = bytes_of_file(HISTORY), *plot = bytes_of_file(PLOT);
    REQUIRE(history && plot);
    EXPECT(strstr(history->data, HEADER "1,0."));
    EXPECT(strstr(plot->data, "</svg>") && !strstr(plot->data, "nan") &&
           !strstr(plot->data, "inf"));
}

TEST(a_bad_place_for_either_is_refused_before_training) {
    EXPECT_EXIT(TRAIN("--history", TABLE), 2, "--history would overwrite");
    EXPECT_EXIT(TRAIN("--plot", test_path("m.json")), 2, "--plot would overwrite");
    EXPECT_EXIT(TRAIN("--plot", PLOT, "--history", PLOT), 2, "overwrite the history");
    EXPECT_EXIT(TRAIN("--plot", test_path("absent/loss.svg")), 1, "cannot write");
    EXPECT(count_test_files() == 1);
}
