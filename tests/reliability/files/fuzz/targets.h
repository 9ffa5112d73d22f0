/* What is done with any bytes for each parser: by libFuzzer, and by the test that replays its
 * findings. */
#ifndef TESTS_RELIABILITY_FILES_FUZZ_TARGETS_H
#define TESTS_RELIABILITY_FILES_FUZZ_TARGETS_H

#include "refcount/buffer.h"

#include <fovea/fovea.h>

/* Lends a target's name; NULL past the last. */
const char *fuzz_target_name(int index);

/* Lends the first promise that was broken, or NULL. It overwrites files in `folder`. */
const char *fuzz_run(const char *target, const char *folder, const void *bytes, size_t size);

/* For the targets: records a broken promise unless it `holds`, and returns that. */
bool fuzz_promise(bool holds, const char *promise);

/* Returns whether a call has succeeded. If not, it must have said why. */
bool fuzz_accepted(const void *made);

/* Describes a model, and if it is small, runs it both ways, saves it and loads it again. Returns
 * whether it is small. */
bool fuzz_use_model(fv_layer *model, const char *other_format);

/* Returns a new context with one thread. */
fv_context *fuzz_context(void);

#endif
