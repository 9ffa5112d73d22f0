#include "cluster/ranks.h"
#include "train/fixtures.h"

#include <string.h>

static int count_of(const char *text, const char *words) {
    int count = 0;
    for (; (text = strstr(text, words)); text++) count++;
    return count;
}

static const char *file_of_table(void) {
    char text[1024] = "a,b,kind\n";
    for (int i = 0; i < 41; i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%d,%d.5,%s\n", i * 7 % 11,
                 i * 5 % 13, i * 7 % 11 > i * 5 % 13 ? "up" : "down");
    return file_of_text("table.csv", text);
}

#define TRAINING(table, out)                                                                       \
    "train", "--data", table, "--target", "kind", "--validation", "0.2", "--epochs", "3",          \
        "--batch", "8", "--precision", "f64", "--device", "cpu", "--out", out

TEST(four_ranks_write_and_print_what_one_process_does) {
    if (!has_mpirun()) return;
    const char *table = file_of_table(), *one = test_path("1.json"), *four = test_path("4.json");
    outcome alone = FOVEA(TRAINING(table, one));
    outcome joint = FOVEA_IN_RANKS(4, TRAINING(table, four));
    EXPECT_EXIT(joint, 0, alone.out);
    EXPECT(count_of(joint.out, "training loss") == 1 && count_of(joint.err, "epoch 3/3") == 1);
    EXPECT(count_of(joint.err, "classes") == 1 && count_of(joint.err, "4 ranks: each step") == 1);
    FV_SCOPED fv_layer *expected = fv_load(one, NULL), *actual = fv_load(four, NULL);
    EXPECT(train_weight_distance(expected, actual) < 1e-12);
}

TEST(an_error_is_printed_once_and_fails_the_job) {
    if (!has_mpirun()) return;
    outcome run = FOVEA_IN_RANKS(3, TRAINING(test_path("absent.csv"), test_path("model.json")));
    EXPECT_EXIT(run, 1, "absent.csv");
    EXPECT(count_of(run.err, "absent.csv") == 1);
}

TEST(ranks_time_a_shared_step_together) {
    if (!has_mpirun()) return;
    outcome run =
        FOVEA_IN_RANKS(2, "bench", file_of_dense_model(), "--shape", "4,2", "--device", "cpu");
    EXPECT_EXIT(run, 0, "ms a step");
    EXPECT(count_of(run.out, "ms a step") == 1);
}
