/* What the self-contained examples achieve. */
#include "cli/program.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Runs it in the test's folder, on the test's device. Gives its output, or none if it fails. */
static outcome run_example(const char *words) {
    outcome run = {.status = -1};
    char command[2048];
    snprintf(command, sizeof command, "cd '%s' && FOVEA_STRICT=1 FOVEA_DEVICE=%s '%s'/%s",
             test_path(""), test_device(), BUILD_FOLDER, words);
    FILE *program = popen(command, "r");
    if (program && fread(run.out, 1, sizeof run.out - 1, program) == 0) *run.out = '\0';
    EXPECT_THAT(program && pclose(program) == 0, "%s failed", words);
    return run;
}

DEVICE_TEST(xor_is_learnt_and_its_error_falls) {
    outcome run = run_example("xor");
    EXPECT(strstr(run.out, "0 xor 0 = 0") && strstr(run.out, "0 xor 1 = 1") &&
           strstr(run.out, "1 xor 0 = 1") && strstr(run.out, "1 xor 1 = 0"));
    EXPECT(number_after(run.out, "epoch   0  error") > 0.1 &&
           number_after(run.out, "epoch 280  error") < 1e-5);
}

enum { PICTURES = 8, SIDE = 64, CLEAN = 0, NOISY, RESTORED, ROWS };
typedef float sheet[ROWS][SIDE][PICTURES][SIDE];

static double error_between(sheet s, int row, int picture, int clean_picture) {
    double sum = 0;
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++)
            sum += pow(s[row][y][picture][x] - s[CLEAN][y][clean_picture][x], 2);
    return sum / (SIDE * SIDE);
}

/* Each must come out nearer to its own clean picture than the noisy one was, or than to any
 * other. */
static void expect_restored(const char *name, sheet s) {
    FV_SCOPED fv_tensor *image = fv_image_load(test_path(name), "channels=1");
    REQUIRE_OK(fv_tensor_read(image, FV_F32, s, sizeof(sheet) / sizeof(float)));
    for (int i = 0; i < PICTURES; i++) {
        double error = error_between(s, RESTORED, i, i);
        EXPECT_THAT(error < error_between(s, NOISY, i, i) / 2, "picture %d is off by %g", i, error);
        for (int other = 0; other < PICTURES; other++)
            EXPECT(error <= error_between(s, RESTORED, i, other));
    }
}

DEVICE_TEST(the_autoencoder_restores_its_own_pictures_and_those_from_files) {
    static sheet s;
    run_example("autoencoder drawn.pgm");
    expect_restored("drawn.pgm", s);
    for (int i = 0; i < PICTURES; i++) {
        float bar[SIDE * SIDE];
        for (int at = 0; at < SIDE * SIDE; at++)
            bar[at] = (float)(at / SIDE / 8 == i || at % SIDE / 8 == i);
        char name[16];
        snprintf(name, sizeof name, "%d.pgm", i);
        FV_SCOPED fv_tensor *image = fv_tensor_new(FV_F32, FV_SHAPE(1, SIDE, SIDE), bar);
        REQUIRE_OK(fv_image_save(image, test_path(name)));
    }
    run_example("autoencoder given.pgm ?.pgm");
    expect_restored("given.pgm", s);
    EXPECT(s[CLEAN][0][0][40] == 1 && s[CLEAN][40][0][40] == 0);
}

DEVICE_TEST(demosaicking_beats_bilinear_interpolation_on_new_pictures) {
    outcome run = run_example("demosaic");
    int compared = 0;
    for (const char *line = run.out; (line = strstr(line, "picture ")); line++, compared++)
        EXPECT_THAT(number_after(line, "network") > number_after(line, "bilinear") + 3, "%s", line);
    EXPECT(compared == 2);
}

DEVICE_TEST(the_extreme_learning_machine_tells_the_spirals_apart) {
    EXPECT(number_after(run_example("extreme_learning").out, "new points:") > 99);
}

/* A glider moves a cell down and to the right in four generations. The world is 24 by 12. */
KERNEL_TEST(lifes_glider_crosses_the_edges_of_the_world) {
    enum { COLUMNS = 24, LINES = 12, MOVES = 22 };
    static const int glider[][2] = {{0, 1}, {1, 2}, {2, 0}, {2, 1}, {2, 2}};
    char expected[LINES * (COLUMNS + 1) + 1] = "";
    for (int i = 0; i < LINES * (COLUMNS + 1); i++)
        expected[i] = i % (COLUMNS + 1) < COLUMNS ? '.' : '\n';
    for (int i = 0; i < 5; i++)
        expected[(glider[i][0] + MOVES) % LINES * (COLUMNS + 1) +
                 (glider[i][1] + MOVES) % COLUMNS] = '#';
    outcome run = run_example("life 88");
    EXPECT_THAT(strcmp(run.out, expected) == 0, "\n%s", run.out);
}

KERNEL_TEST(the_dft_finds_its_two_frequencies_and_no_other) {
    static const char found[] = "frequency 50 has amplitude 1.000\n"
                                "frequency 120 has amplitude 0.500\nlargest error";
    outcome run = run_example("dft");
    EXPECT_THAT(strncmp(run.out, found, strlen(found)) == 0, "%s", run.out);
    EXPECT(number_after(run.out, "largest error") < 5e-3 && number_after(run.out, ", in") > 0);
}

/* With four patterns equally often, the rule's stable answers are 4 to one and 0 to the rest. */
DEVICE_TEST(bcm_neurons_come_to_answer_one_pattern_each) {
    outcome run = run_example("bcm");
    int neurons = 0;
    for (char *at = strstr(run.out, "after"); at && (at = strstr(at, "answers")); neurons++) {
        int strong = 0, silent = 0;
        at += strlen("answers");
        for (int pattern = 0; pattern < 4; pattern++) {
            double answer = strtod(at, &at);
            strong += fabs(answer - 4) < 0.1;
            silent += fabs(answer) < 0.1;
        }
        EXPECT_THAT(strong == 1 && silent == 3, "neuron %d of\n%s", neurons, run.out);
    }
    EXPECT(neurons == 5);
}

/* The picture is a bright disc, and the style is upright stripes with a period of 4. */
DEVICE_TEST(style_transfer_keeps_the_disc_and_gives_it_stripes) {
    enum { WIDTH = 48 };
    outcome run = run_example("style_transfer out.ppm");
    EXPECT(number_after(run.out, "round 5  loss") < number_after(run.out, "round 1  loss"));
    float p[WIDTH][WIDTH];
    FV_SCOPED fv_tensor *image = fv_image_load(test_path("out.ppm"), "channels=1");
    REQUIRE_OK(fv_tensor_read(image, FV_F32, p, WIDTH * WIDTH));
    double across = 0, down = 0, sums[2] = {0}, counts[2] = {0};
    for (int y = 2; y < WIDTH; y++)
        for (int x = 2; x < WIDTH; x++) {
            across += fabsf(p[y][x] - p[y][x - 2]);
            down += fabsf(p[y][x] - p[y - 2][x]);
            bool is_inside = hypot(x - 24, y - 24) < 14;
            sums[is_inside] += p[y][x];
            counts[is_inside]++;
        }
    EXPECT_THAT(across > 3 * down, "%g across, %g down", across, down);
    EXPECT_THAT(sums[1] / counts[1] > sums[0] / counts[0] + 0.2, "%g inside, %g outside",
                sums[1] / counts[1], sums[0] / counts[0]);
}
