#include "base/filesystem_type.h"

#include "base/buffer.h"

#include <linux/magic.h>
#include <sys/vfs.h>

/* <linux/magic.h> lacks these, except in recent versions. */
enum { XFS_MAGIC = 0x58465342, ZFS_MAGIC = 0x2fc12fc1 };

bool sm_is_local_filesystem(int fd)
{
    static const uint32_t local_types[] = {
        EXT4_SUPER_MAGIC, XFS_MAGIC,   BTRFS_SUPER_MAGIC,     F2FS_SUPER_MAGIC,
        ZFS_MAGIC,        TMPFS_MAGIC, OVERLAYFS_SUPER_MAGIC, SQUASHFS_MAGIC,
    };
    struct statfs volume;

    if (fstatfs(fd, &volume) < 0)
        return false;
    for (size_t i = 0; i < SM_COUNT(local_types); i++)
        if ((uint32_t)volume.f_type == local_types[i])
            return true;
    return false;
}

bool sm_is_fuse_filesystem(int fd)
{
    struct statfs volume;

    return fstatfs(fd, &volume) == 0 && volume.f_type == FUSE_SUPER_MAGIC;
}
