#include "io/files.h"

#include "core/cgroup.h"
#include "core/os.h"

#include <limits.h>

static void put_in(const char *folder, const char *name, const char *text) {
    char path[128];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    EXPECT(fv_os_make_folders(test_path(folder)));
    put_text(test_path(path), text);
}

static int limit(void) {
    return fv_cgroup_core_limit(test_path(""));
}

TEST(version_2_gives_the_least_quota_on_the_way_up) {
    EXPECT(limit() == INT_MAX);
    put_in("proc/self", "cgroup", "0::/pods/one\n");
    put_in("sys/fs/cgroup/pods/one", "cpu.max", "max 100000\n");
    EXPECT(limit() == INT_MAX);
    put_in("sys/fs/cgroup/pods/one", "cpu.max", "800000 100000\n");
    EXPECT(limit() == 8);
    put_in("sys/fs/cgroup/pods", "cpu.max", "250000 100000\n");
    EXPECT(limit() == 3);
    put_in("sys/fs/cgroup", "cpu.max", "1000 100000\n");
    EXPECT(limit() == 1);
}

TEST(version_1_is_found_where_a_container_mounts_it) {
    put_in("proc/self", "cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/unseen\nnonsense\n");
    put_in("sys/fs/cgroup/cpu/other", "cpu.max", "1 1\n");
    put_in("sys/fs/cgroup/cpu", "cpu.cfs_period_us", "50000\n");
    put_in("sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "-1\n");
    EXPECT(limit() == INT_MAX);
    put_in("sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "200000\n");
    EXPECT(limit() == 4);
    put_in("sys/fs/cgroup/cpu", "cpu.cfs_period_us", "0\n");
    EXPECT(limit() == INT_MAX);
}

TEST(both_versions_limit_memory) {
    put_in("proc/self", "cgroup", "4:memory:/docker/unseen\n0::/pod\n");
    put_in("sys/fs/cgroup/pod", "memory.max", "max\n");
    EXPECT(fv_cgroup_memory_limit(test_path("")) == INT64_MAX);
    put_in("sys/fs/cgroup/pod", "memory.max", "8589934592\n");
    EXPECT(fv_cgroup_memory_limit(test_path("")) == (int64_t)8 << 30);
    put_in("sys/fs/cgroup/memory", "memory.limit_in_bytes", "4096\n");
    EXPECT(fv_cgroup_memory_limit(test_path("")) == 4096);
}
