/* Detects whether a file is still being written. */
#pragma once

#include <sys/stat.h>

/* Evidence of a writer, weakest first. RECENT and BUFFERED matter only if the last line is
 * incomplete. */
enum sm_write_activity {
    SM_WRITING_NONE,
    SM_WRITING_RECENT,        /* modified recently */
    SM_WRITING_BUFFERED,      /* the size is a multiple of 4 KiB, and it may be open for writing */
    SM_WRITING_CONFIRMED,     /* modified recently and open for writing, or grew during polling */
    SM_WRITING_DOWNLOAD_NAME, /* named as an incomplete download */
};

/* Returns the strongest evidence for the file `fd`, whose current fstat result is `status`. Blocks
 * for up to 250 ms, but only if the file was modified within the last 250 ms. */
enum sm_write_activity sm_detect_write_activity(const char *path, int fd,
                                                const struct stat *status);
