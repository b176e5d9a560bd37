/* Which files a cache entry was made from. Checkpoints and scratch copies hold input data, so an
 * entry is removed once one of its sources has been deleted or replaced.
 *
 * The list is a file beside the entry, named as the entry plus SM_SOURCES_SUFFIX, so the entry
 * format does not depend on it. It has a record "MTIME_NS APPEND_OFFSET PATH\0" for each source.
 * APPEND_OFFSET is the size of a source that may be appended to, and -1 for any other. */
#pragma once

#include "cache/file_names.h"
#include "source/source.h"

/* Appends the record of `source` to `list`. */
void sm_source_list_add(struct sm_buffer *list, const struct sm_source *source);

/* Writes the list of the entry at `entry_path`, unless it is already equal. After a failure the
 * entry is removed only by the size bound. */
void sm_source_list_save(const char *entry_path, const struct sm_buffer *list);

/* Removes the entry `name`, relative to `directory_fd`, and its list. */
void sm_cache_remove_entry(int directory_fd, const char *name);

/* Removes the stale entries of `directory`: those with a source that has been deleted or replaced,
 * and the scratch copies of version 0.2.0, which no other version reads. Unless `is_exhaustive`,
 * the cost is bounded, and the next call, by any process, continues where this one stopped. */
void sm_cache_remove_stale_entries(const char *directory, bool is_exhaustive);
