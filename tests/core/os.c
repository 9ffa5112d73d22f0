#include "core/pass.h"

#include "core/os.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

static fv_status write_text(const char *path, const char *text, fv_status outcome) {
    fv_new_file file;
    FV_TRY(fv_os_create(&file, path));
    EXPECT_OK(fv_os_write(&file, text, strlen(text)));
    return fv_os_finish(&file, outcome);
}

static void expect_contents(const char *path, const char *expected) {
    char text[16] = "";
    uint64_t size = 0;
    FILE *file = fv_os_open_to_read(path, &size);
    REQUIRE(file);
    EXPECT_OK(fv_os_read_at(file, 0, text, FV_MIN(size, sizeof text - 1)));
    fclose(file);
    EXPECT_TEXT(text, expected);
}

static int count_files(void) {
    DIR *folder = opendir(test_path(""));
    int count = 0;
    for (struct dirent *entry; folder && (entry = readdir(folder));) count += *entry->d_name != '.';
    if (folder) closedir(folder);
    return count;
}

TEST(a_write_that_fails_leaves_the_old_file_and_nothing_else) {
    const char *path = test_path("model");
    REQUIRE_OK(write_text(path, "old", FV_OK));
    EXPECT(write_text(path, "half", FV_ERROR_VALUE) == FV_ERROR_VALUE);
    expect_contents(path, "old");
    EXPECT(count_files() == 1);
}

TEST(a_new_file_keeps_the_old_ones_links_and_permissions) {
    const char *path = test_path("model"), *link = test_path("latest");
    REQUIRE_OK(write_text(path, "old", FV_OK));
    REQUIRE(chmod(path, 0640) == 0 && symlink(path, link) == 0);
    REQUIRE_OK(write_text(link, "new", FV_OK));
    expect_contents(path, "new");
    struct stat status;
    EXPECT(stat(path, &status) == 0 && (status.st_mode & 0777) == 0640);
}

TEST(only_regular_files_are_read_or_replaced) {
    const char *folder = test_path("a/b"), *pipe = test_path("pipe");
    REQUIRE(fv_os_make_folders(folder) && mkfifo(pipe, 0600) == 0);
    uint64_t size;
    EXPECT_NULL(fv_os_open_to_read(folder, &size), FV_ERROR_IO, "it is a folder");
    EXPECT_NULL(fv_os_open_to_read(pipe, &size), FV_ERROR_IO, "not a regular file");
    EXPECT_FAILS(write_text(pipe, "x", FV_OK), FV_ERROR_IO, "not a regular file");
    EXPECT_FAILS(write_text(test_path("missing/model"), "x", FV_OK), FV_ERROR_IO, "cannot write");
}
