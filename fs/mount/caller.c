#include "mount/caller.h"

#include "base/io.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SIGNAL_BIT(number) (1ULL << ((number) - 1))

struct caller *caller_new(uid_t user, gid_t group, size_t group_count, struct sm_error *err)
{
    struct caller *caller = sm_new(1, sizeof *caller + group_count * sizeof(gid_t), err);
    if (caller)
        *caller = (struct caller){.user = user, .group = group, .group_count = group_count};
    return caller;
}

bool caller_is_in_group(const struct caller *caller, gid_t group)
{
    for (size_t i = 0; i < caller->group_count; i++)
        if (caller->groups[i] == group)
            return true;
    return caller->group == group;
}

static uint64_t parse_signal_mask(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line ? strtoull(line + strlen(label), nullptr, 16) : 0;
}

bool caller_is_terminating(pid_t thread)
{
    SM_AUTO_FREE struct sm_buffer status = {};
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/status", thread);
    if (sm_read_file(path, &status, &(struct sm_error){}) < 0)
        return true;
    uint64_t pending =
        parse_signal_mask(status.data, "\nSigPnd:") | parse_signal_mask(status.data, "\nShdPnd:");
    uint64_t blocked = parse_signal_mask(status.data, "\nSigBlk:");
    /* A fatal signal shows as SIGKILL, unless it dumps core. The others may have handlers. */
    return pending & ~blocked &
           (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGQUIT));
}
