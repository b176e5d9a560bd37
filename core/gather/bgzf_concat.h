/* Concatenates BGZF files, with one EOF block at the end: some readers stop at the first, and a
 * truncated result must not look complete. Stored blocks are compressed. Functions that return int
 * return 0, or -1 with `err` filled. */
#pragma once

#include "base/bgzf.h"
#include "splitmount_output.h"

/* The caller sets the first three members and zeroes the rest. Finishing `compressor` writes the
 * EOF block. */
struct sm_bgzf_concat {
    struct sm_writer writer;
    struct sm_compressor *compressor; /* of BGZF, to `writer` */
    const char *name;                 /* of the current file, for errors */
    bool has_ended;                   /* the last block was empty */
    size_t buffered_size;
    char block[SM_BGZF_MAX_MEMBER_SIZE];
};

/* Adds the next `bytes` of a file to the struct sm_bgzf_concat at `context`. Anything but BGZF
 * blocks is EBADMSG. */
SM_MUST_USE int sm_bgzf_concat_add(void *context, struct sm_bytes bytes, struct sm_error *err);

/* Follows each file, and flushes it. A file without an EOF block is EBADMSG. */
SM_MUST_USE int sm_bgzf_concat_end_file(struct sm_bgzf_concat *concat, struct sm_error *err);
