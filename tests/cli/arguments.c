#include "cli/program.h"

#include <string.h>

TEST(prints_its_version) {
    EXPECT_EXIT(FOVEA("--version"), 0, "fovea " FV_VERSION "\n");
}

TEST(has_help_for_the_program_and_each_command) {
    outcome overview = FOVEA("--help");
    const char *names[] = {"train", "eval", "convert", "check", "bench", "info"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        char usage[64];
        snprintf(usage, sizeof usage, "usage: fovea %s ", names[i]);
        outcome help = FOVEA(names[i], "--help");
        EXPECT_EXIT(overview, 0, names[i]);
        EXPECT_EXIT(help, 0, usage);
        EXPECT_EXIT(help, 0, "--seed N");
        EXPECT_EXIT(help, 0, "prints this text"); /* the last row: none is past MAX_FLAGS */
    }
    EXPECT_EXIT(FOVEA("help", "train"), 0, "--no-shuffle");
    EXPECT_EXIT(FOVEA("eval", "model.json", "-h"), 0, "--inputs FILE");
}

TEST(suggests_the_nearest_name) {
    EXPECT_EXIT(FOVEA("trian"), 2, "unknown command \"trian\"; did you mean \"train\"?");
    EXPECT_EXIT(FOVEA("benchmark"), 2, "did you mean \"bench\"?");
    EXPECT_EXIT(FOVEA("--verison"), 2, "did you mean \"--version\"?");
    EXPECT_EXIT(FOVEA("train", "--epoch=3"), 2, "flag \"--epoch\"; did you mean \"--epochs\"?");
    EXPECT_EXIT(FOVEA("info", "-device", "cpu"), 2, "did you mean \"--device\"?");
    EXPECT_EXIT(FOVEA("info", "--device", "cdua"), 2, "did you mean \"cuda\"?");
    EXPECT_EXIT(FOVEA("zebra"), 2, "unknown command \"zebra\"\n");
    EXPECT_EXIT(FOVEA("info", "--a-flag-whose-name-is-far-longer-than-any-known-one"), 2,
                "one\"\n");
}

TEST(a_wrong_call_exits_with_2_and_the_usage) {
    static const struct {
        const char *words[6], *message;
    } calls[] = {
        {{NULL}, "a command is missing"},
        {{"eval"}, "MODEL is missing"},
        {{"eval", "m", "--out", "o"}, "--inputs is missing"},
        {{"convert", "m"}, "OUT is missing"},
        {{"convert", "m", "a.json", "b.json"}, "unexpected argument \"b.json\""},
        {{"eval", "m", "--out"}, "--out needs a value"},
        {{"eval", "m", "--out", "--training"}, "--out needs a value"},
        {{"eval", "m", "--out="}, "--out needs a value"},
        {{"eval", "m", "--out=a", "--out=b"}, "--out is given twice"},
        {{"eval", "m", "--training=no"}, "--training: expected no value"},
        {{"eval", "m", "--epochs", "1"}, "unknown flag \"--epochs\""},
        {{"train", "m", "--epochs", "1.5"}, "--epochs: expected a whole number"},
        {{"train", "m", "--batch", "0"}, "--batch: expected at least 1, got \"0\""},
        {{"info", "--seed", "99999999999999999999"}, "--seed: expected a whole number"},
        {{"info", "--precision", "f3"}, "--precision: expected f64|f32|tf32|bf16|f16"},
        {{"info", "m", "--layers"}, "either MODEL or --layers"},
        {{"check", "m", "--shape", "4x3"}, "--shape: expected sizes"},
        {{"check", "m", "--shape", "4,"}, "--shape: expected sizes"},
        {{"check", "m", "--shape", "-4"}, "--shape: expected sizes"},
        {{"bench", "m"}, "--shape is missing"},
    };
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        outcome run = run_program(NULL, calls[i].words);
        EXPECT_EXIT(run, 2, calls[i].message);
        EXPECT(strstr(run.err, "usage: fovea") && !*run.out);
    }
}

TEST(words_after_two_dashes_are_operands) {
    EXPECT_EXIT(FOVEA("info", "--", "--missing.json"), 1, "--missing.json");
}

TEST(a_failed_write_to_standard_output_is_an_error) {
    if (!file_exists("/dev/full")) {
        test_skip("no /dev/full");
        return;
    }
    EXPECT_EXIT(FOVEA_INTO("/dev/full", "--version"), 1,
                "standard output: No space left on device");
    EXPECT_EXIT(FOVEA_INTO("/dev/full", "info", "--layers"), 1,
                "standard output: No space left on device");
}
