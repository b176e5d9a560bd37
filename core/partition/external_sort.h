/* A stable external sort of key groups by 64-bit tag, in bounded memory. The data is not made
 * contiguous on disk: the result is a list of extents. */
#pragma once

#include "base/context.h"
#include "partition/extent_file.h"

/* One key group, or one record if records are not grouped. */
struct sm_sort_entry {
    uint64_t tag;
    uint32_t size;
    uint32_t records;
};

typedef SM_ARRAY(struct sm_sort_entry) sm_sort_entry_list;

/* A sorted byte sequence: all groups with one tag or, if tags are not dense, a few hundred
 * kilobytes. */
struct sm_sorted_run {
    uint64_t tag; /* of its first group; first, as runs are sorted by it */
    uint64_t records;
    size_t first_extent;
    size_t extent_count;
};

struct sm_sorted {
    SM_ARRAY(struct sm_sorted_run) runs; /* unordered */
    sm_extent_list extents;
};

struct sm_sorter_setup {
    struct sm_context *runtime;
    struct sm_extent_file *bytes;
    struct sm_extent_file *entries; /* temporary; not needed after the sort */
    /* Whether tags are small integers that groups share. Otherwise they are random and unique. */
    bool is_dense;
    size_t batch_size; /* a thread holds up to eight times this */
    size_t threads;
    void (*keep_alive)(void *context); /* called periodically */
    void *context;
    bool hashes_extents; /* for a file that later processes may read */
};

/* The buffers for either the groups' bytes or their sort entries. */
struct sm_sort_channel {
    struct sm_buffer input;
    struct sm_buffer output;
    sm_extent_list targets; /* where `output` is written */
};

/* One thread's buffers. Zero-initialize it. */
struct sm_sort_buffers {
    struct sm_sort_channel bytes;
    struct sm_sort_channel entries;
};

void sm_sort_buffers_free(struct sm_sort_buffers *buffers);

struct sm_sorter;

/* Returns a sorter, or null with `err` filled. sm_sorter_free() accepts null. */
SM_MUST_USE struct sm_sorter *sm_sorter_new(struct sm_sorter_setup setup, struct sm_error *err);
void sm_sorter_free(struct sm_sorter *sorter);

/* Adds batch `number` of the input, whose groups are described by `entries` and stored
 * consecutively in `bytes`. Threads may add batches in any order, each with its own `buffers`.
 * Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_sorter_add(struct sm_sorter *sorter, uint64_t number,
                              const sm_sort_entry_list *entries, const char *bytes,
                              struct sm_sort_buffers *buffers, struct sm_error *err);

/* Completes the sort. Returns the result, which `sorter` owns, or null with `err` filled. */
SM_MUST_USE struct sm_sorted *sm_sorter_finish(struct sm_sorter *sorter, struct sm_error *err);
