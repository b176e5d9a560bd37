#include "common/inherited_descriptors.h"

#include "base/buffer.h"
#include "common/file_util.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

/* In ascending order, as /proc lists them. */
static SM_ARRAY(unsigned) descriptors;

int inherited_descriptors_record(struct sm_error *err)
{
    DIR *listing = opendir("/proc/self/fd");
    int result = 0;

    for (const char *name; result == 0 && (name = read_entry(listing));) {
        int fd = (int)strtol(name, nullptr, 10);

        if (fd != dirfd(listing))
            result = SM_PUSH(descriptors, err, (unsigned)fd);
    }
    (void)close_listing(listing);
    return result;
}

void inherited_descriptors_exclude_others()
{
    for (size_t i = 0; i < descriptors.count; i++) {
        unsigned first_fd = descriptors.items[i] + 1;
        unsigned last_fd = i + 1 < descriptors.count ? descriptors.items[i + 1] - 1 : UINT_MAX;

        if (first_fd <= last_fd)
            (void)close_range(first_fd, last_fd, CLOSE_RANGE_CLOEXEC);
    }
}

void inherited_descriptors_close()
{
    for (size_t i = 0; i < descriptors.count; i++) {
        int fd = (int)descriptors.items[i];

        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            close(fd);
    }
}
