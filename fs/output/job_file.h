/* The job file, which identifies the job that owns an output directory. Its lines are:
 *
 *     splitmount output 3
 *     rules N
 *     plan DIGEST splits N, or for a pipe: stream splits N, where N is 0 until the job ends,
 *         or under --update: update splits N
 *     view NAME mate N
 *     gather HOW skip-empty 0|1 name TEMPLATE
 *     replace 0|1, and then: argument SIZE TEXT, for each; or for `split`, just: split
 *
 * TEXT is a hash if the argument may hold a secret.
 *
 * A directory that --update or --overwrite has created has only "empty update" or
 * "empty overwrite" after the first line, until a job has succeeded.
 *
 * Versions 1 and 2 have no `rules` line; the default rules of their releases had the same numbers.
 * Version 1 has no `gather` line either. */
#pragma once

#include "common/run_settings.h"
#include "output/storage.h"

#define SUCCESS_NAME "_SUCCESS"

enum { JOB_VERSION = 3 };

/* Appends the job file for `settings`, `plan` and its `split_total` to `out`, NUL-terminated. */
void job_describe(const struct run_settings *settings, const struct sm_plan *plan,
                  size_t split_total, struct sm_buffer *out);

/* Appends only the lines from `view` on. */
void job_describe_settings(const struct run_settings *settings, struct sm_buffer *out);

/* Appends the job file of a directory that has no job yet. */
void job_describe_empty(const struct run_settings *settings, struct sm_buffer *out);

/* Appends a description of the first difference between the job file `text` and the recorded one,
 * `other`, if they differ. */
void job_describe_difference(const char *text, const char *other, struct sm_buffer *out);

/* Returns true if the first line that differs between `text` and `other` is the `plan` line. */
bool job_has_other_plan(const char *text, const char *other);

/* Copies the plan digest from `other` into `text`. Requires job_has_other_plan(text, other). */
void job_copy_digest(char *text, const char *other);

enum job_kind { JOB_PLAIN, JOB_UPDATE, JOB_EMPTY };

struct job {
    int version; /* 0 if the path is not an output directory */
    uint64_t rules;
    enum job_kind kind;
    bool is_updated; /* --update wrote or created the directory */
    bool is_finished;
    /* `split --partition-by` derived all partition directories from the records in them. */
    bool has_partition_columns;
    bool is_split; /* written by `split`, not by a command */
    bool is_streamed;
    size_t split_total;
    size_t name_depth; /* the number of directories in --name */
    char gather[32];
};

/* Parses the job file in `storage` into `*out`. Returns 0, or -1 with `err` filled. */
int job_load(struct storage *storage, struct job *out, struct sm_error *err);

/* As job_load, for a path or URL. The result has `version` 0 if the job file cannot be read. */
struct job job_read(const char *directory, enum storage_mode mode);

/* Returns the mode in which an output directory is read as an input. */
static inline enum storage_mode get_input_mode(const struct run_settings *settings)
{
    return settings->is_anonymous ? STORAGE_READ_ANONYMOUSLY : STORAGE_READ;
}
