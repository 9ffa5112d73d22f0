#include "core/cgroup.h"

#include "core/os.h"
#include "refcount/memory.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { PATH_BYTES = 1024 };

static bool read_file(const char *folder, const char *name, char *text, size_t capacity) {
    char path[PATH_BYTES + 32];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return fv_os_read_start(path, text, capacity);
}

/* Version 2 has "QUOTA PERIOD" in one file, and version 1 a file for each. No limit is "max" or
 * -1. */
static int64_t cores_in(const char *folder) {
    char text[64], *rest = text;
    if (!read_file(folder, "cpu.max", text, sizeof text) &&
        !read_file(folder, "cpu.cfs_quota_us", text, sizeof text))
        return INT64_MAX;
    long long quota = strtoll(text, &rest, 10), period = strtoll(rest, NULL, 10);
    if (period <= 0 && read_file(folder, "cpu.cfs_period_us", text, sizeof text))
        period = strtoll(text, NULL, 10);
    return quota > 0 && period > 0 ? (quota - 1) / period + 1 : INT64_MAX;
}

static int64_t bytes_in(const char *folder) {
    char text[64];
    if (!read_file(folder, "memory.max", text, sizeof text) &&
        !read_file(folder, "memory.limit_in_bytes", text, sizeof text))
        return INT64_MAX;
    long long bytes = strtoll(text, NULL, 10);
    return bytes > 0 ? bytes : INT64_MAX;
}

typedef int64_t (*limit_reader)(const char *folder);

/* A container may see its own group at the top, where the rest of the path does not exist. */
static int64_t least_upwards(const char *top, const char *group, limit_reader limit_in) {
    char folder[PATH_BYTES];
    int64_t least = INT64_MAX;
    if (snprintf(folder, sizeof folder, "%s%s", top, group) < 0) return least;
    for (char *end = folder + strlen(folder); end && (size_t)(end - folder) >= strlen(top);
         end = strrchr(folder, '/')) {
        *end = '\0';
        int64_t limit = limit_in(folder);
        least = FV_MIN(least, limit);
    }
    return least;
}

static bool lists(char *controllers, const char *wanted) {
    char *rest = NULL;
    for (char *name = strtok_r(controllers, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
        if (strcmp(name, wanted) == 0) return true;
    return false;
}

/* Each line is "NUMBER:CONTROLLERS:GROUP", with no controllers in version 2. */
static int64_t least_limit(const char *root, const char *controller, limit_reader limit_in) {
    char text[4 * PATH_BYTES], top[PATH_BYTES], *rest = NULL;
    int64_t least = INT64_MAX;
    if (!read_file(root, "proc/self/cgroup", text, sizeof text)) return least;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *controllers = strchr(line, ':'),
             *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group) continue;
        *group++ = '\0';
        if (*controllers && !lists(controllers, controller)) continue;
        snprintf(top, sizeof top, "%s/sys/fs/cgroup/%s", root, *controllers ? controller : ".");
        int64_t limit = least_upwards(top, group, limit_in);
        least = FV_MIN(least, limit);
    }
    return least;
}

int fv_cgroup_core_limit(const char *root) {
    int64_t cores = least_limit(root, "cpu", cores_in);
    return (int)FV_MIN(cores, INT_MAX);
}

int64_t fv_cgroup_memory_limit(const char *root) {
    return least_limit(root, "memory", bytes_in);
}
