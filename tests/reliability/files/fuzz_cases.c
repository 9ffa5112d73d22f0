/* Replays what scripts/fuzz starts from, and every input with which it has found a fault. */
#include "reliability/files/fuzz/targets.h"

#include "core/os.h"
#include "io/files.h"

#define CASES SOURCE_FOLDER "/tests/reliability/files/fuzz/cases/"

typedef struct replay {
    const char *target, *scratch;
    int count;
} replay;

static void replay_case(const char *name, void *user) {
    replay *r = user;
    if (name[0] == '.') return;
    char path[1024];
    snprintf(path, sizeof path, CASES "%s/%s", r->target, name);
    FV_SCOPED fv_buffer *bytes = bytes_of_file(path);
    REQUIRE(bytes);
    const char *broken = fuzz_run(r->target, r->scratch, fv_buffer_data(bytes), bytes->size);
    EXPECT_THAT(!broken, "%s: %s", path, broken ? broken : "");
    r->count++;
}

TEST(no_case_of_any_target_breaks_a_promise) {
    const char *scratch = test_path("");
    for (int i = 0; fuzz_target_name(i); i++) {
        replay r = {fuzz_target_name(i), scratch, 0};
        char folder[1024];
        snprintf(folder, sizeof folder, CASES "%s", r.target);
        EXPECT_OK(fv_os_list_folder(folder, replay_case, &r));
        EXPECT_THAT(r.count > 0, "%s has cases", r.target);
    }
}
