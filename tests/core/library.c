/* Where libraries are looked for. zlib stands in for them, under a name that no system has. */
#include "io/files.h"

#include "core/library.h"
#include "core/os.h"

#include <unistd.h>

typedef struct functions {
    const char *(*version)(void);
} functions;

static void put_library(const char *folder, const char *file) {
    void *symbol = fv_os_library_symbol(fv_os_open_library("libz.so.1"), "zlibVersion");
    char path[1024];
    snprintf(path, sizeof path, "%s/%s", test_path(folder), file);
    EXPECT(fv_os_make_folders(test_path(folder)) && symlink(fv_os_library_path(symbol), path) == 0);
}

static fv_status open_probe(const char *symbol, bool is_the_systems) {
    const fv_symbol symbols[] = {{symbol, offsetof(functions, version)}, {0}};
    fv_shared_library probe = {"Probe", "libfovea_probe.so", symbols, .version = 9,
                               .is_the_systems = is_the_systems};
    functions found = {0};
    FV_TRY(fv_open_shared_library(&probe, &found));
    EXPECT(found.version && found.version()[0] == '1');
    return FV_OK;
}

TEST(a_library_is_found_in_wheels_and_in_conda) {
    EXPECT_FAILS(open_probe("zlibVersion", false), FV_ERROR_DEVICE, "FOVEA_LIBRARY_PATH can name");
    put_library("venv/lib/python3.12/site-packages/nvidia/probe/lib", "libfovea_probe.so.9");
    put_library("conda/lib", "libfovea_probe.so.9");
    static const char *const ways[][2] = {
        {"VIRTUAL_ENV", "venv"},
        {"CONDA_PREFIX", "conda"},
        {"FOVEA_LIBRARY_PATH", "conda/lib"},
        {"FOVEA_LIBRARY_PATH", "venv/lib/python3.12/site-packages"}};
    for (int i = 0; i < FV_LENGTH(ways); i++) {
        test_set_variable(ways[i][0], test_path(ways[i][1]));
        EXPECT_THAT(open_probe("zlibVersion", false) == FV_OK, "by %s=%s", ways[i][0], ways[i][1]);
        EXPECT_FAILS(open_probe("zlibVersion", true), FV_ERROR_DEVICE, "Probe does not load");
        test_restore_variables();
    }
}

TEST(a_library_that_does_not_fit_is_explained) {
    char folders[1024];
    snprintf(folders, sizeof folders, "/nowhere::%s", test_path("lib"));
    test_set_variable("FOVEA_LIBRARY_PATH", folders);
    put_library("lib", "libfovea_probe.so.8");
    EXPECT_FAILS(open_probe("zlibVersion", false), FV_ERROR_DEVICE,
                 "needs version 9, and there is");
    EXPECT(strstr(fv_error(), "libfovea_probe.so.8"));
    put_library("lib", "libfovea_probe.so.9");
    EXPECT_FAILS(open_probe("newer_function", false), FV_ERROR_DEVICE, "is too old");
}
