/* Filesystem type detection. */
#pragma once

/* Whether `fd` is on a local filesystem, where no server can modify a file without the kernel's
 * knowledge, or deny access that its mode allows. */
bool sm_is_local_filesystem(int fd);

bool sm_is_fuse_filesystem(int fd);
