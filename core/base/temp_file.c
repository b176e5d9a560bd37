#include "base/temp_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SUFFIX ".smtmp"

const char *sm_get_temporary_directory()
{
    const char *directory = getenv("TMPDIR");

    return directory && *directory ? directory : P_tmpdir;
}

/* O_TMPFILE would avoid the temporary name, but NFS and older overlays lack it. */
int sm_temp_file_open(const char *directory)
{
    char path[PATH_MAX];

    if (snprintf(path, sizeof path, "%s/.XXXXXX" SUFFIX, directory) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return -1;
    }
    int fd = mkostemps(path, sizeof SUFFIX - 1, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}
