#include "train/fixtures.h"

#include "train/progress.h"

#include <string.h>

TEST(a_file_gets_a_plain_line_for_each_epoch) {
    char text[512] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    REQUIRE(stream);
    FV_SCOPED fv_layer *net = train_classifier();
    FV_SCOPED fv_data *data = train_data(40, 0);
    fv_fit_options options;
    fv_fit_defaults(&options, sizeof options);
    options.epochs = 2;
    options.progress = stream;
    EXPECT_OK(fv_fit(NULL, net, data, &options));
    fclose(stream);
    EXPECT(strstr(text, "epoch 1/2  step 2/2  loss ") == text);
    EXPECT(strstr(text, " s\nepoch 2/2  step 2/2  loss ") && !strpbrk(text, "\r\033"));
}

TEST(a_terminal_gets_a_bar_now_and_then) {
    char text[512] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    REQUIRE(stream);
    fv_progress progress = {stream, .epochs = 3, .is_terminal = true};
    fv_progress_show(&progress,
                     &(fv_fit_report){.step = 2, .step_count = 8, .loss = 0.5, .seconds = 4});
    EXPECT(!fv_progress_is_due(&progress, 4.01) && fv_progress_is_due(&progress, 5));
    fv_progress_show(&progress,
                     &(fv_fit_report){.step = 3, .step_count = -1, .loss = 2, .seconds = 5});
    fv_progress_finish(&progress);
    fv_progress_finish(&progress);
    fclose(stream);
    EXPECT(strcmp(text, "\033[?7l\repoch 1/3  [###.........] 2/8  loss 0.5  0.50 steps/s  0:44 "
                        "left\033[K\033[?7h"
                        "\033[?7l\repoch 1/3  step 3  loss 2  0.60 steps/s\033[K\033[?7h\n") == 0);
}

TEST(the_pace_counts_earlier_epochs_but_not_steps_before_a_resume) {
    char text[512] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    REQUIRE(stream);
    fv_progress progress = fv_progress_for(&(fv_fit_options){.progress = stream, .epochs = 100});
    progress.first_step = 60;
    fv_progress_show(
        &progress,
        &(fv_fit_report){
            .epoch = 4, .step = 100, .step_count = 100, .seconds = 20, .epoch_finished = true});
    fv_progress_show(&progress,
                     &(fv_fit_report){.epoch = 5, .step = 60, .step_count = 100, .seconds = 50});
    fclose(stream);
    EXPECT(strcmp(text,
                  "epoch 5/100  step 100/100  loss 0  2.0 steps/s  1:19:10 left  20.0 s\n"
                  "epoch 6/100  step 60/100  loss 0  2.0 steps/s  1:18:40 left  50.0 s\n") == 0);
}
