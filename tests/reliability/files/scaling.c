/* The counts of bench/scaling.c, which need no quiet machine. */
#include "cli/program.h"

TEST(ten_times_the_size_takes_ten_times_the_allocations_and_memory) {
    outcome run = run_command(NULL, (const char *[]){BUILD_FOLDER "/bench_scaling", NULL},
                              (const char *[]){"--counts", "100", "1000", NULL});
    EXPECT_EXIT(run, 0, "flat");
}
