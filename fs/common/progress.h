/* The process-wide progress bar, drawn on standard error after a short delay if it is a
 * terminal. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { PROGRESS_INTERVAL_MS = 100 };

/* The `total_splits` of a stream, whose bar has no totals and shows bytes, splits and the rate. */
constexpr size_t PROGRESS_STREAM = SIZE_MAX;

/* Starts a bar labelled `activity`, and returns true if the terminal can show it. `total_splits`
 * may be 0. Before this call and after progress_end, the other functions do nothing. */
bool progress_begin(const char *activity, uint64_t total_bytes, size_t total_splits);
void progress_end();

/* Increment or set the counters, and redraw at most once per PROGRESS_INTERVAL_MS. Thread-safe.
 * progress_set is an sm_hooks callback, and ignores `context`. */
void progress_add(uint64_t bytes, size_t splits);
void progress_set(void *context, uint64_t done_bytes, uint64_t total_bytes);
