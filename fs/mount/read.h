/* The FUSE read handler, and the connection settings that affect read throughput. */
#pragma once

#include "mount/filesystem.h"

/* The `init` and `read` handlers of struct fuse_lowlevel_ops. */
void handle_init(void *filesystem, struct fuse_conn_info *connection);
void handle_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                 struct fuse_file_info *file_info);

/* Raises the kernel's read-ahead for the mount with number `device`, if permitted. Call it after
 * the reply to `init`. */
void set_kernel_readahead(dev_t device);
