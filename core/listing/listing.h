/* Expands inputs (files, directories, globs and zips) to a list of files. Functions that take `err`
 * return 0, or -1 with `err` filled. */
#pragma once

#include "zip/central_directory.h"

enum sm_subdirectories {
    SM_SUBDIRECTORIES_DESCEND,
    SM_SUBDIRECTORIES_SKIP,
    SM_SUBDIRECTORIES_REFUSE,
    SM_SUBDIRECTORIES_MAP_FILE, /* each is a Hadoop MapFile: list its file "data" */
};

enum sm_zips {
    SM_ZIPS_AS_FILES,
    SM_ZIPS_BY_MEMBER, /* as files, but an input path may name a member */
    SM_ZIPS_AS_DIRECTORIES,
};

struct sm_listing_rules {
    sm_string_list include;
    sm_string_list exclude;
    enum sm_subdirectories subdirectories;
    enum sm_zips zips;
    bool hidden;
    bool skip_unreadable;
    bool confine;
    bool globs_hidden;       /* a wildcard matches a leading dot */
    bool needs_commit;       /* a directory that Spark or Hadoop is still writing is an error */
    bool drops_dangling;     /* a dangling symbolic link is skipped */
    bool keeps_partitions;   /* _NAME=VALUE is not hidden, as in Spark */
    bool needs_table_commit; /* as `needs_commit`, for a glob or a partition directory in one */
    bool drop_partitions;
    bool live_files; /* a Delta, Iceberg or Hudi table is accepted */
};

struct sm_remote_object;

struct sm_listing_entry {
    char *path;
    char *real_path;
    struct sm_zip_source *member;    /* null unless it is a zip member */
    const struct sm_source_ops *ops; /* null for a local file or a zip member */
    void *state;                     /* of `ops`; owned */
    size_t input;                    /* index of the input that produced it */
    size_t input_size;               /* length of the prefix of `path` that the input specifies */
};

/* Frees the fields of `entry` and zeroes it. */
void sm_listing_entry_free(struct sm_listing_entry *entry);

/* Selects the back end of `source`, moves the paths and member of `entry` into it, and zeroes
 * `entry`. */
void sm_listing_entry_to_source(struct sm_listing_entry *entry, struct sm_source *source);

struct sm_listing {
    const struct sm_listing_rules *rules;
    struct sm_context *runtime;
    struct sm_descriptor_cache *descriptors;
    struct sm_disk_cache *store; /* for scratch files */
    struct sm_block_cache *block_cache;
    struct sm_zip zip; /* the last one read */
    SM_ARRAY(struct sm_listing_entry) files;
    sm_string_list unreadable; /* one error message for each unreadable path */
    size_t hidden_count;       /* of the skipped hidden names, excluding markers */
    size_t filtered_count;     /* of the files and directories that patterns excluded */
    size_t input_count;
    size_t named_file_count;      /* of the inputs that name one file */
    const char *zip_table_format; /* from sm_find_zipped_table for `zip` */
    bool may_repeat;
    bool has_table_log_name; /* a directory entry passed sm_is_table_log_name */
};

/* Appends the files of one input, sorted bytewise by path. */
SM_MUST_USE int sm_listing_add(struct sm_listing *listing, const char *input, struct sm_error *err);

/* Appends the file at `entry` as one input, or its members if it is named as a zip or
 * `has_zip_magic`. Frees `entry`. A null `path` or `real_path` means that `err` is filled already.
 */
SM_MUST_USE int sm_listing_add_file(struct sm_listing *listing, struct sm_listing_entry *entry,
                                    bool has_zip_magic, struct sm_error *err);

/* Sorts the files of `input`, which start at index `first`, and records that it produced them. */
void sm_listing_finish_input(struct sm_listing *listing, size_t first, const char *input,
                             bool is_pattern);

/* Keeps only the first occurrence of a file that several inputs list. */
SM_MUST_USE int sm_listing_remove_duplicates(struct sm_listing *listing, struct sm_error *err);

/* Removes the index and checksum files of listed files, with a notice. */
SM_MUST_USE int sm_listing_drop_sidecars(struct sm_listing *listing, struct sm_error *err);

/* Removes dataset metadata files, such as dataset_info.json, with a notice. */
void sm_listing_drop_metadata(struct sm_listing *listing);

/* Fails with ENOENT if files were found, but all were filtered out or hidden. */
SM_MUST_USE int sm_listing_check_matched(const struct sm_listing *listing, struct sm_error *err);

/* Whether the errno value `code` is specific to one file, which can be skipped, rather than a
 * system failure. */
bool sm_is_unreadable(int code);

/* Reports the unreadable paths: as one EACCES error, or as notices if rules->skip_unreadable. */
SM_MUST_USE int sm_listing_report(struct sm_listing *listing, struct sm_error *err);

void sm_listing_free(struct sm_listing *listing);
