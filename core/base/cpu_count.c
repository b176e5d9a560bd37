#include "base/cpu_count.h"

#include "base/io.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>

/* Returns the number at `field_index` in a cgroup file, or 0 for "max", -1 or a missing file. */
static uint64_t read_number(const char *directory, const char *name, int field_index)
{
    SM_AUTO_FREE struct sm_buffer text = {};
    struct sm_error err;
    char path[PATH_MAX];
    long long number = 0;

    if (snprintf(path, sizeof path, "%s/%s", directory, name) < PATH_MAX &&
        sm_read_file(path, &text, &err) == 0)
        for (char *at = text.data; field_index-- >= 0;)
            number = strtoll(at, &at, 10);
    return number > 0 ? (uint64_t)number : 0;
}

static size_t read_cgroup_quota(const char *directory, bool is_v2)
{
    uint64_t quota = read_number(directory, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    uint64_t period =
        quota ? read_number(directory, is_v2 ? "cpu.max" : "cpu.cfs_period_us", is_v2) : 0;

    return period ? howmany(quota, period) : SIZE_MAX;
}

static bool has_cpu_controller(char *controllers)
{
    while (controllers)
        if (strcmp(strsep(&controllers, ","), "cpu") == 0)
            return true;
    return false;
}

/* A line is ID:CONTROLLERS:PATH, with no controllers in v2. A container may see its own group as
 * the root while the line has the host's path, so missing groups are skipped. */
static size_t read_hierarchy_quota(char *line, const char *root)
{
    size_t cores = SIZE_MAX;
    char directory[PATH_MAX];

    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line)
        return cores;
    bool is_v2 = !*controllers;
    if (!is_v2 && !has_cpu_controller(controllers))
        return cores;
    for (char *end = line + (line[0] && line[1] ? strlen(line) : 0); end;
         end = strrchr(line, '/')) {
        *end = '\0';
        (void)snprintf(directory, sizeof directory, "%s%s%s", root, is_v2 ? "" : "/cpu", line);
        size_t own = read_cgroup_quota(directory, is_v2);
        cores = MIN(cores, own);
    }
    return cores;
}

size_t sm_get_quota_cpu_count(const char *membership, const char *root)
{
    SM_AUTO_FREE struct sm_buffer text = {};
    struct sm_error err;
    size_t cores = SIZE_MAX;

    for (char *rest = sm_read_file(membership, &text, &err) == 0 ? text.data : nullptr; rest;) {
        size_t quota = read_hierarchy_quota(strsep(&rest, "\n"), root);
        cores = MIN(cores, quota);
    }
    return cores;
}

size_t sm_get_usable_cpu_count()
{
    size_t quota = sm_get_quota_cpu_count("/proc/self/cgroup", "/sys/fs/cgroup");
    cpu_set_t set;
    /* It fails only on a machine with more cores than the set can hold. */
    size_t cores =
        sched_getaffinity(0, sizeof set, &set) < 0 ? CPU_SETSIZE : (size_t)CPU_COUNT(&set);

    return MIN(cores, quota);
}
