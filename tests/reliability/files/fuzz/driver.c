/* What libFuzzer calls. scripts/fuzz names the target, and a folder for its files. */
#include "reliability/files/fuzz/targets.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const char *target = getenv("FUZZ_TARGET"), *folder = getenv("FUZZ_FOLDER");
    const char *broken = target && folder ? fuzz_run(target, folder, bytes, size)
                                          : "FUZZ_TARGET and FUZZ_FOLDER must be set";
    if (!broken) return 0;
    fprintf(stderr, "%s\n", broken);
    abort();
}
