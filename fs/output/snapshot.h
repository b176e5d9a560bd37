/* A cache for checking many splits of a remote output directory at once. It holds one listing and
 * the done markers, so a split costs no round trip.
 *
 * A done marker is written after its files, and the listing is taken after the markers are read. So
 * a file that is missing from the listing was removed. */
#pragma once

#include "output/output_directory.h"

/* Fills the cache of `directory`, unless its storage is local. Reads the done marker of each split
 * with `flags[index]` set, or of every split if `flags` is null. Returns 0, or -1 with `err`
 * filled. Call snapshot_free even after a failure. */
int snapshot_load(struct directory *directory, const bool *flags, struct sm_error *err);
void snapshot_free(struct directory *directory);

/* Stores the cached done markers as one object, which snapshot_load reads in their place while
 * _SUCCESS exists. Returns 0, or -1 with `err` filled. */
int snapshot_save_markers(const struct directory *directory, struct sm_error *err);
