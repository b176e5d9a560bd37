/* A dataset: the open input files, their indexes and their statistics. Several plans may share one.
 * Functions that return int return 0, or -1 with `err` filled. */
#pragma once

#include "boundary/input_file_open.h"
#include "options/options.h"

/* Aggregates over all files, computed once for all plans. */
struct sm_totals {
    uint64_t stored_size;
    uint64_t largest_size;
    uint64_t digest;                   /* of each file's identity and parsing parameters */
    const struct sm_file *failed_file; /* the first file with an error, or null */
    size_t headerless_count;
    const struct sm_file *grouped_file; /* the first file that has a `key_reason`, or null */
    const struct sm_file *kinds[8];     /* the first of each pair of format and codec */
    size_t kind_count;
    /* The first two that are not empty, adjacent, and in different partitions; or null. */
    const struct sm_file *partition_boundary[2];
    const struct sm_file *header_file; /* the first file with a row of column names, or null */
};

/* The per-file data that planning needs, in one compact array so that a million files scan quickly.
 */
struct sm_file_summary {
    uint64_t offset;         /* total stored size of the earlier files of the same mate */
    uint32_t nonempty_count; /* how many earlier files are not empty */
    bool is_empty;
    bool is_whole;
    bool is_cut_by_size;
    /* Compatible with the previous non-empty file of the same mate, and in its partition. */
    bool is_like_previous;
};

/* A listed file that was not opened, and is presumed to be like `representative`. */
struct sm_represented_file {
    char *path;
    const struct sm_file *representative;
};

struct sm_dataset {
    struct sm_options *options;
    struct sm_settings settings;
    struct sm_io_context io;
    struct sm_formats *formats;
    struct sm_string_pool pool;
    struct sm_open_context opener;

    /* In rows of `mate_count` files, R1 first; see sm_get_row. Unpaired, the mate is SM_ALL. */
    SM_ARRAY(struct sm_file *) files;
    enum sm_mate mates[SM_MAX_MATES];
    size_t mate_count;
    SM_ARRAY(struct sm_represented_file) represented; /* empty except for an overview */
    /* Set only for a pipe that is reordered as it arrives: what follows the one file. Not owned. */
    struct sm_segmenter *remainder;

    /* Under --sample: what all its plans divide, which the first of them draws. */
    struct sm_once sample_drawn;
    struct sm_sample *sample;

    /* Set only in a reordered copy, which is one row that stands for the whole input. */
    bool is_reordered;
    size_t first_file_number; /* in the input, of the file that supplies the header */
    bool mixes_names;         /* the input's files differ in `name` */

    /* A file of the whole job has a `partition`. False in a copy that mixes partitions. */
    bool is_partitioned;
    struct sm_totals totals;
    struct sm_file_summary *summaries;      /* one for each file, then a sentinel row */
    _Atomic uint64_t verified_record_count; /* leading records of each row verified to be mates */
    struct sm_once columns_sampled;
    struct sm_buffer columns; /* their names, with quotes or separators between */
    size_t hidden_count;      /* as in struct sm_listing */
    uint64_t plugin_digest;   /* of its bytes; 0 if there is none */
    atomic_bool cannot_save;  /* the user has been told that indexes are not being saved */
};

/* Returns an empty dataset configured by a copy of `options`, or null with `err` filled. */
SM_MUST_USE struct sm_dataset *sm_dataset_new(const struct sm_options *options,
                                              struct sm_error *err);

/* Appends `file` and sets its number. Takes ownership of it even on failure. If `file` is null,
 * fails and leaves `err` as it is. */
SM_MUST_USE int sm_dataset_push_file(struct sm_dataset *dataset, struct sm_file *file,
                                     struct sm_error *err);

/* Frees the files and their summaries, which leaves `dataset` empty. */
void sm_dataset_free_files(struct sm_dataset *dataset);

/* Appends an unopened file and returns it, or null with `err` filled. Takes ownership of `names`
 * even on failure. */
SM_MUST_USE struct sm_file *sm_dataset_add_file(struct sm_dataset *dataset,
                                                struct sm_listing_entry *names,
                                                struct sm_error *err);

/* Calls `task` with `context` and each file's number, in parallel if there are enough files. */
SM_MUST_USE int sm_dataset_for_each_file(const struct sm_dataset *dataset,
                                         int (*task)(void *context, size_t number,
                                                     struct sm_error *err),
                                         void *context, struct sm_error *err);

/* Frees the files for which `is_excluded` is true, and renumbers the rest. */
void sm_dataset_drop_files(struct sm_dataset *dataset,
                           bool (*is_excluded)(const struct sm_file *file));

/* Fails with EINVAL if --records-at was given, but does not apply to the files. */
SM_MUST_USE int sm_dataset_check_records_at(const struct sm_dataset *dataset, struct sm_error *err);

/* Fills `totals` and `summaries`. The file list must not change afterwards. */
SM_MUST_USE int sm_dataset_compute_totals(struct sm_dataset *dataset, struct sm_error *err);

/* One file and its mates, or a single file without --paired. Both arrays are indexed like the
 * dataset's `mates`. */
struct sm_file_row {
    struct sm_file *const *files;
    const struct sm_file_summary *summaries;
};

/* The files of a dataset and the pieces of a split are flat lists of whole rows. These return the
 * row and the column of item `index` in such a list. A column is an index into `mates`. */
static inline size_t sm_get_row_index(const struct sm_dataset *dataset, size_t index)
{
    return index / dataset->mate_count;
}

static inline size_t sm_get_column(const struct sm_dataset *dataset, size_t index)
{
    return index % dataset->mate_count;
}

static inline size_t sm_get_row_count(const struct sm_dataset *dataset)
{
    return sm_get_row_index(dataset, dataset->files.count);
}

/* Returns row `row`. The row at sm_get_row_count() is a sentinel with `summaries` only. */
static inline struct sm_file_row sm_get_row(const struct sm_dataset *dataset, size_t row)
{
    size_t first = row * dataset->mate_count;

    return (struct sm_file_row){dataset->files.items + first, dataset->summaries + first};
}

/* Returns the stored size of the file at index `mate` of `row`, without touching the file. */
static inline uint64_t sm_get_stored_size(const struct sm_dataset *dataset, size_t row, size_t mate)
{
    return sm_get_row(dataset, row + 1).summaries[mate].offset -
           sm_get_row(dataset, row).summaries[mate].offset;
}

/* Returns the mate of item `index` in a list of whole rows: the files, or a split's pieces. */
static inline enum sm_mate sm_get_mate(const struct sm_dataset *dataset, size_t index)
{
    return dataset->mates[sm_get_column(dataset, index)];
}

static inline uint64_t sm_dataset_get_size(const struct sm_dataset *dataset)
{
    return dataset->totals.stored_size;
}

/* Returns whether several files of `dataset` are not empty. */
static inline bool sm_dataset_has_several_nonempty(const struct sm_dataset *dataset)
{
    return dataset->summaries[dataset->files.count].nonempty_count > 1;
}

/* Appends to `out` what the `name_columns` callback of the format of `file` finds in `head`, the
 * first decoded bytes of `file`. */
SM_MUST_USE int sm_file_name_columns(struct sm_file *file, struct sm_bytes head,
                                     struct sm_buffer *out, struct sm_error *err);

/* Saves the indexes that have grown. Unless `is_forced`, skips those that are cheap to rebuild. */
SM_MUST_USE int sm_dataset_save(struct sm_dataset *dataset, bool is_forced, struct sm_error *err);

/* As sm_dataset_save, but reports a failure as a notice, once, since it costs only speed. */
void sm_dataset_try_saving(struct sm_dataset *dataset);
