/* libsplitmount: reports on an input, and on the cache. */
#ifndef SPLITMOUNT_INFO_H
#define SPLITMOUNT_INFO_H

#include "splitmount.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The input -------------------------------------------------------------------------- */

enum sm_overview_flags {
    SM_OVERVIEW_COUNT = 1, /* read as much as exact counts need */
    SM_OVERVIEW_JSON = 2,
    SM_OVERVIEW_COLOR = 4, /* style the text with ANSI escape sequences */
};

/* Makes plans that are opened with `options` serve sm_plan_write_overview with `flags`, and nothing
 * else: without SM_OVERVIEW_COUNT, a plan of thousands of files holds only a sample of them. A file
 * whose header or footer is corrupt is then reported in the overview, and does not fail the plan.
 */
SM_API void sm_options_prepare_overview(struct sm_options *options, unsigned flags);

/* Writes to `writer`, in one call, what `splitmount info` prints for the dataset of `plan`. Lines
 * of text fit `width` terminal columns, or 120 if that is 0. It consumes the pipe of a streamed
 * plan. Returns 0; 1 if the overview was written but reports an unreadable file, whose error is in
 * `err`; or -1. */
SM_API SM_MUST_USE int sm_plan_write_overview(struct sm_plan *plan, unsigned flags, size_t width,
                                              struct sm_writer writer, struct sm_error *err);

/* Open a mount's info.txt, whose size takes bounded reads, and its counts.tsv, whose size takes a
 * scan of every split. `plan` must not be streamed. */
SM_API SM_MUST_USE struct sm_view *sm_view_open_overview(struct sm_plan *plan,
                                                         struct sm_error *err);
SM_API SM_MUST_USE struct sm_view *sm_view_open_counts(struct sm_plan *plan, struct sm_error *err);

/* ---- The cache -------------------------------------------------------------------------- */

/* Its strings last until the callback returns. */
struct sm_cache_entry {
    const char *path;
    const char *kind;   /* "block index", "record index", "scratch copy"... */
    const char *source; /* the first file that it was made from; NULL if that is not recorded */
    size_t source_count;
    uint64_t size;
    int64_t mtime_ns;
    bool is_in_use; /* a running process reads or builds it, so it is not removed */
};

/* Calls `visit`, newest first, on each entry in the local cache and scratch directories of
 * `options`. With `removes`, each entry that is not in use has been removed by then. Other files
 * are never visited or removed. */
SM_API SM_MUST_USE int sm_cache_visit(const struct sm_options *options, bool removes,
                                      void (*visit)(void *context,
                                                    const struct sm_cache_entry *entry),
                                      void *context, struct sm_error *err);

#ifdef __cplusplus
}
#endif

#endif
