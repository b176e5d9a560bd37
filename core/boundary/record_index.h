/* A sparse index of record boundaries, with the record count before each, built by scanning a
 * file from its start.
 *
 * Any other boundary is a short scan from an indexed one. The last entry is the high-water mark:
 * one thread at a time advances it, and others that need it wait. Functions that take `err`
 * return 0, or -1 with it filled. */
#pragma once

#include "boundary/scanner.h"

typedef SM_ARRAY(struct sm_boundary) sm_boundary_list;

/* Moves `scanner`, zeroed or left by an earlier scan, to `limit` in `file`, and updates its
 * position. `limit` must allow the body's start. */
SM_MUST_USE int sm_scan_to_limit(struct sm_scanner *scanner, struct sm_file *file,
                                 struct sm_scan_limit limit, struct sm_error *err);

/* The next two are optimizations and ignore errors, which a later scan reports. */

/* Advances the high-water mark to the decode unit at `unit_bit`, decoding on all threads. */
void sm_scan_to_unit(struct sm_scanner *scanner, struct sm_file *file, uint64_t unit_bit);

/* Decodes `file` up to `stored_offset`, keeping the high-water mark close enough behind that a
 * later scan to that offset decodes nothing twice. */
void sm_scan_towards_offset(struct sm_scanner *scanner, struct sm_file *file,
                            uint64_t stored_offset);

/* Returns true and sets `*end` to the last boundary if the index of `file` is complete. */
bool sm_record_index_get_end(struct sm_file *file, struct sm_boundary *end);

/* Returns the last indexed boundary at or before `position`, or `position` if the high-water mark
 * has not passed it. */
struct sm_position sm_record_index_round_down(struct sm_file *file, struct sm_position position);

/* Scans all of `file` with `scanner`, and replaces its index, which other threads may be using. */
SM_MUST_USE int sm_record_index_rebuild(struct sm_scanner *scanner, struct sm_file *file,
                                        struct sm_error *err);

/* Replaces the index of `file` with the complete `list`, which it takes over and empties. */
SM_MUST_USE int sm_record_index_replace(struct sm_file *file, sm_boundary_list *list,
                                        struct sm_error *err);

/* Saves the block index and the record index of `file`. `is_forced` is as in sm_stream_save. */
SM_MUST_USE int sm_file_save(struct sm_file *file, bool is_forced, struct sm_error *err);

void sm_record_index_free(struct sm_record_index *index);
