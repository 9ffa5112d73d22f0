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
static int limit_in(const char *folder) {
    char text[64], *rest = text;
    if (!read_file(folder, "cpu.max", text, sizeof text) &&
        !read_file(folder, "cpu.cfs_quota_us", text, sizeof text))
        return INT_MAX;
    long long quota = strtoll(text, &rest, 10), period = strtoll(rest, NULL, 10);
    if (period <= 0 && read_file(folder, "cpu.cfs_period_us", text, sizeof text))
        period = strtoll(text, NULL, 10);
    return quota > 0 && period > 0 ? (int)FV_MIN((quota - 1) / period + 1, INT_MAX) : INT_MAX;
}

/* A container may see its own group at the top, where the rest of the path does not exist. */
static int least_limit(const char *root, const char *hierarchy, const char *group) {
    char folder[PATH_BYTES];
    int top = snprintf(NULL, 0, "%s/sys/fs/cgroup%s", root, hierarchy), least = INT_MAX;
    snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s%s", root, hierarchy, group);
    for (char *end = folder + strlen(folder); end && end - folder >= top;
         end = strrchr(folder, '/')) {
        *end = '\0';
        int limit = limit_in(folder);
        least = FV_MIN(least, limit);
    }
    return least;
}

static bool lists_cpu(char *controllers) {
    char *rest = NULL;
    for (char *name = strtok_r(controllers, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
        if (strcmp(name, "cpu") == 0) return true;
    return false;
}

/* Each line is "NUMBER:CONTROLLERS:GROUP", with no controllers in version 2. */
int fv_cgroup_core_limit(const char *root) {
    char text[4 * PATH_BYTES], *rest = NULL;
    int least = INT_MAX;
    if (!read_file(root, "proc/self/cgroup", text, sizeof text)) return least;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *controllers = strchr(line, ':'),
             *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group) continue;
        *group++ = '\0';
        const char *hierarchy = !*controllers ? "" : lists_cpu(controllers) ? "/cpu" : NULL;
        int limit = hierarchy ? least_limit(root, hierarchy, group) : INT_MAX;
        least = FV_MIN(least, limit);
    }
    return least;
}
