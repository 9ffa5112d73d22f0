/* The share of the processors and memory that a container allows, from Linux's control groups. */
#ifndef FV_CORE_CGROUP_H
#define FV_CORE_CGROUP_H

#include <stdint.h>

/* The least quota of this process's group and those above it, in cores rounded up; INT_MAX if there
 * is none. `root` goes before /proc and /sys, and is "" but in tests. */
int fv_cgroup_core_limit(const char *root);

/* The same in bytes, without swap; INT64_MAX if there is none. */
int64_t fv_cgroup_memory_limit(const char *root);

#endif
