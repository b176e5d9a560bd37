/* The number of usable CPUs. */
#pragma once

#include <stddef.h>

/* Returns the CPU count allowed to this process by its affinity and its CPU quota; at least 1. */
size_t sm_get_usable_cpu_count();

/* Returns the lowest CPU quota, in cores rounded up, of the cgroups that the file `membership`
 * lists and of their ancestors, as mounted under `root`. SIZE_MAX if there is none. */
size_t sm_get_quota_cpu_count(const char *membership, const char *root);
