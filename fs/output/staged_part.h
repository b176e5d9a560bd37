/* A split's output files, staged in a local directory and then committed. Functions that return int
 * return 0, or -1 with `err` filled. */
#pragma once

#include "output/output_directory.h"

/* Starts zeroed, and must be closed even if it could not be opened. */
struct staged_part {
    const struct directory *directory;
    const struct split *split;
    struct sm_buffer path;           /* where the job creates files; empty if it has only stdout */
    char name[ENTRY_NAME_BYTES];     /* in the storage's staging directory */
    struct sm_buffer part_name;      /* the name that the command's standard output will have */
    int fd;                          /* of the staged standard output, or -1 */
    int staging_fd;                  /* -1 unless the job uses done markers */
    char extension[EXTENSION_BYTES]; /* detected in the standard output; it ends `part_name` */
    char recorded_extension[EXTENSION_BYTES]; /* the last that was recorded; kept across splits */
    char spare_name[ENTRY_NAME_BYTES];        /* of an empty staging directory; also kept */
    char marker_name[ENTRY_NAME_BYTES];       /* of its done marker; see also replacement.h */
    struct sm_error extension_error; /* reported only if the command succeeds; code 0 for none */
};

/* Creates the staging file or directory for `split` in `directory`. Both must outlive it. */
int staged_part_open(struct staged_part *part, const struct directory *directory,
                     const struct split *split, struct sm_error *err);

/* Copies `fd` to the staged output until EOF, compressing it if --name has a codec's extension. */
int staged_part_collect(struct staged_part *part, int fd, struct sm_error *err);

/* Syncs the files and commits them. An empty standard output creates no part if `is_skipped`, or if
 * the command has {#out}. */
int staged_part_publish(struct staged_part *part, bool is_skipped, struct sm_error *err);

/* Removes the staged files, and frees the members of `part`. */
void staged_part_close(struct staged_part *part);

/* Moves each file of a part that has no {#out} to NUMBERED_NAME(part->name, number) in the
 * storage's staging directory, unsynced, and appends their done marker to `done_marker`. The
 * emptied directory becomes the spare, as freeing its block may cost more than writing a small
 * part. The part must still be closed. */
int staged_part_detach(struct staged_part *part, struct sm_buffer *done_marker,
                       struct sm_error *err);
