#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

TEST(the_example_layer_passes_and_survives_a_file) {
    FILE *program = popen("'" BUILD_FOLDER "/own_layer'", "r");
    REQUIRE(program);
    char output[4096] = "";
    EXPECT(fread(output, 1, sizeof output - 1, program) > 0);
    EXPECT(pclose(program) == 0);
    EXPECT(strstr(output, "gradients  passed"));
    const char *before = strstr(output, "Before saving "), *after = strstr(output, "loading ");
    REQUIRE(before && after);
    double value = strtod(before + strlen("Before saving "), NULL);
    EXPECT(value != 0 && value == strtod(after + strlen("loading "), NULL));
}
