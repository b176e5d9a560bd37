/* The new content of an output directory, which waits in its state directory until it replaces the
 * old. Each split has a key, and these entries once it is done:
 *
 *     .splitmount/pending-KEY-N   its Nth file or directory
 *     .splitmount/pending-KEY     its done marker, which has their final names
 *
 * No recursive glob by extension takes these for parts (staged_suffix.h). Functions that return int
 * return 0, or -1 with `err` filled. */
#pragma once

#include "output/inventory.h"
#include "output/journal.h"

struct replacement {
    /* A storage for the new job's state files. It has only `put`, `get` and `exists`, and its files
     * are pending too. */
    struct storage new_state;
    struct storage *storage;

    /* The old content, as of replacement_open. */
    struct job job;
    struct part_manifest manifest;
    sm_string_list leaves;
    sm_string_list owned;
    char *generation;

    struct journal journal;
    sm_string_list retained; /* leaves that stay, or that a move consumes or replaces */
    sm_string_list contents; /* see CONTENTS_NAME */
};

/* Formats the name of the done marker for `key`, which lives until the end of the block. */
#define PENDING_NAME(key) format_pending_name(key, (char[ENTRY_NAME_BYTES]){})
const char *format_pending_name(uint64_t key, char name[ENTRY_NAME_BYTES]);

/* Opens and locks `settings->output`, completes an interrupted replacement, and takes the
 * inventory. Fails with EEXIST if splitmount did not write it. `replacement` starts zeroed, and
 * must be closed even after a failure. */
int replacement_open(struct replacement *replacement, const struct run_settings *settings,
                     struct sm_error *err);
void replacement_close(struct replacement *replacement);

/* Removes the staged files of earlier runs, and their pending ones unless those are of the done
 * markers in the sorted `reused_names`. */
int replacement_remove_leftovers(struct replacement *replacement,
                                 const sm_string_list *reused_names, struct sm_error *err);

/* Lists the directory again, once the new job has ended. */
int replacement_refresh(struct replacement *replacement, struct sm_error *err);

/* Keep the old files of `done_marker`; and schedule the moves of the pending files of `key`. */
int replacement_keep_files(struct replacement *replacement, const char *done_marker,
                           struct sm_error *err);
int replacement_add_files(struct replacement *replacement, uint64_t key, const char *done_marker,
                          struct sm_error *err);

/* Removes the old parts and state files that are not kept, and moves the new ones into place. Fails
 * with EEXIST, before any change, if that would replace a file that splitmount did not write. */
int replacement_commit(struct replacement *replacement, struct sm_error *err);
