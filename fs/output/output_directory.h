/* The directory of `run --output` or `split`, which any number of processes of one job may share.
 *
 *     part-NNNNN                      appears whole, once its bytes are durable
 *     dt=1/part-NNNNN                 the same, where the split has a directory
 *     part-NNNNN.csv                  the same, where the output's format is evident
 *     _SUCCESS                        appears once every split is done and its input checked
 *     .splitmount/job                 identifies the job (job_file.h)
 *     .splitmount/inputs              its input files (input_manifest.h)
 *     .splitmount/scripts             the scripts of its command (script_manifest.h)
 *     .splitmount/header-HASH         a header of the input, for gathering the parts
 *     .splitmount/input-HASH          its description, for the same purpose (saved_headers.h)
 *     .splitmount/extension-csv       empty; written before any part with that extension
 *     .splitmount/name-HASH           the index of the split with that name, where --name lacks one
 *     .splitmount/part-NNNNN.RANDOM   a staged part, unless on S3: a file, or a directory of files
 *     .splitmount/done-NNNNN          done marker: the split's directory and a /, if any; a /;
 *                                     then each file of the split, and a / after it
 *     .splitmount/markers             on S3, every done marker of a finished job (snapshot.h)
 *     .splitmount/unchecked-NNNNN     describes a split whose input has a checksum to verify
 *     .splitmount/damaged-HASH        corruption marker of an input file (job_commit.h)
 *     .splitmount/parts               under --update, in place of done markers (part_manifest.h)
 *     .splitmount/pending-*           a job that is to replace the parts (replacement.h, journal.h)
 *     .splitmount/generation          changes with each replacement
 *     .splitmount/contents[-NNNNN]    the files in parts that are directories (inventory.h)
 *
 * If each split writes only part-NNNNN[.csv], that file shows that it is done. Other jobs use done
 * markers, since a process cannot compute the file names of splits outside its plan.
 */
#pragma once

#include "output/job_file.h"
#include "output/part_extension.h"
#include "output/part_manifest.h"
#include "output/part_names.h"

#define DONE_MARKER_PREFIX STATE_PREFIX "done-"
#define EXTENSION_PREFIX STATE_PREFIX "extension-"
#define UNCHECKED_PREFIX STATE_PREFIX "unchecked-"

enum { MAX_EXTENSIONS = 32 }; /* more than detect_output_extension returns */

/* Immutable once open. `settings` and `plan` may be null when a finished directory is only read. */
struct directory {
    const char *path;
    const struct run_settings *settings;
    struct sm_plan *plan;
    struct sm_plan_info info;
    struct storage *storage;
    const struct part_manifest *manifest; /* if set, it has the done markers */
    bool has_done_markers;
    bool has_output_prefix; /* the command has {#out} */
    bool is_replacing;      /* under --update or --overwrite, so committed files become pending */
    /* If both are set, a directory in $TMPDIR for the files of {#out} (staged_suffix.h). */
    char *private_path; /* otherwise null */
    int private_fd;
    /* Set by directory_load_extensions. A file with any other extension is not a part. */
    size_t extension_count;
    char extensions[MAX_EXTENSIONS][EXTENSION_BYTES];
    /* Set by snapshot_load, and then used in place of requests to `storage`. */
    bool has_snapshot;
    sm_string_list cached_markers; /* by split index; null for one that was not read */
    sm_string_list cached_names;   /* sorted; each file, and each directory above it */
};

/* Returns the directory that `job` wrote to `storage`, for reading. */
struct directory describe_stored_directory(struct storage *storage, const struct job *job);

/* Returns 1 if the file or directory `name` of a part exists, 0 if not, or -1 with `err` filled. */
int directory_has_file(const struct directory *directory, const char *name, struct sm_error *err);

/* Loads the extensions that have been recorded in `directory`, unless it has done markers. A
 * running job may add to them, so it loads them into a copy. Returns 0, or -1 with `err` filled. */
int directory_load_extensions(struct directory *directory, struct sm_error *err);

/* Returns true if any process is known to have committed split `index`. That process, such as a
 * requeued copy of this task, may then remove the split's staged files at any time. */
bool directory_is_committed(const struct directory *directory, size_t index);

/* For the error `err` in committing split `index`. Returns 0 if another process has committed it.
 * Otherwise returns -1 and sets the code to EIO, since another, such as ESTALE or EPIPE, would be
 * taken for a fault of the input or the reader. */
int directory_check_commit_error(const struct directory *directory, size_t index,
                                 struct sm_error *err);

/* Formats `prefix`NNNNN for split `index`. The string lives until the end of the enclosing
 * block. */
#define ENTRY_NAME(directory, prefix, index)                                                       \
    directory_format_entry_name(directory, prefix, index, (char[ENTRY_NAME_BYTES]){})
const char *directory_format_entry_name(const struct directory *directory, const char *prefix,
                                        size_t index, char name[ENTRY_NAME_BYTES]);

/* Formats `name`-`number`, the name of one of a split's files before it has its final name. The
 * string has the same lifetime. */
#define NUMBERED_NAME(name, number)                                                                \
    format_numbered_name(name, number, (char[2 * ENTRY_NAME_BYTES]){})
const char *format_numbered_name(const char *name, size_t number, char out[2 * ENTRY_NAME_BYTES]);

/* Sets `flags[index]` for each entry `prefix`NNNNN of `directory`, and clears the other
 * flags. Returns the number set, or -1 with `err` filled. */
ssize_t directory_find_entries(const struct directory *directory, const char *prefix, bool *flags,
                               struct sm_error *err);

/* As directory_find_entries, for the splits that are done. */
ssize_t directory_find_done(const struct directory *directory, bool *flags, struct sm_error *err);

/* Extends `texts` with nulls to one item for each split. Then sets each null item to the content of
 * the entry `prefix`NNNNN, if that exists and `flags` is null or has `flags[index]` set. Returns 0,
 * or -1 with `err` filled. */
int directory_read_entries(const struct directory *directory, const char *prefix, const bool *flags,
                           sm_string_list *texts, struct sm_error *err);

/* Returns the directory of the files in `done_marker`, with its slash; or no bytes. */
struct sm_bytes get_marker_directory(const char *done_marker);

/* Appends the relative paths in `done_marker` to `paths`. Returns 0, or -1 with `err` filled. */
int parse_done_marker(const char *done_marker, sm_string_list *paths, struct sm_error *err);

/* Appends to `names` the relative paths of the files of split `index`, if it is done. Requires
 * directory_load_extensions. Returns 0, or -1 with `err` filled. */
int directory_list_files(const struct directory *directory, size_t index, sm_string_list *names,
                         struct sm_error *err);

/* As directory_list_files, and returns 1 if all those files exist. Otherwise removes the done
 * marker and _SUCCESS and returns 0, or -1 with `err` filled. */
int directory_check_done_marker(const struct directory *directory, size_t index,
                                sm_string_list *names, struct sm_error *err);

/* Removes _SUCCESS and the done marker and files of split `index`. Returns 1 if the split was done,
 * 0 if not, or -1 with `err` filled. */
int directory_remove_split(const struct directory *directory, size_t index, struct sm_error *err);

/* Atomically writes `bytes` to `name`, through a temporary file named for split
 * `index`. Returns 0, or -1 with `err` filled. */
int directory_store(const struct directory *directory, size_t index, const char *name,
                    struct sm_bytes bytes, struct sm_error *err);

/* Writes the job file of `directory`, whose job has ended with `split_count` splits. Returns 0, or
 * -1 with `err` filled. */
int directory_store_job(const struct directory *directory, size_t split_count,
                        struct sm_error *err);

/* Removes the staged parts that killed processes left for each split with `is_done[index]` set. */
void directory_remove_stale_parts(const struct directory *directory, const bool *is_done);
