/* The storage of an output directory: the operations that the commit protocol is built on.
 *
 * Names are paths relative to the directory. Functions that return int return -1 with `err` filled
 * on failure, and otherwise 0 unless stated. An open storage is thread-safe. */
#pragma once

#include "base/buffer.h"

#define STATE_DIRECTORY ".splitmount"
#define STATE_PREFIX STATE_DIRECTORY "/"
#define JOB_NAME "job"
#define EMPTY_DIRECTORY_NAME ".empty" /* stands for an empty directory, which S3 cannot hold */
#define PART_PREFIX "part-"           /* of default part names, and of staged files */

enum { ENTRY_NAME_BYTES = 64 };

enum storage_mode { STORAGE_READ, STORAGE_READ_ANONYMOUSLY, STORAGE_WRITE };

/* Returns 0 to continue a listing, 1 to end it, or -1 with `err` filled. */
typedef int storage_visitor(void *context, const char *name, struct sm_error *err);

/* The operations table, which is the first member of each back end's state. */
struct storage {
    const char *path;
    bool is_remote;
    bool is_batched; /* no change below the root is durable before `sync` of "." or syncfs */
    size_t request_concurrency; /* how many operations are worth running at once */
    /* Set by `open_staging`: the local directory where files wait for `commit_file`. */
    int staging_fd;
    char *staging_path; /* absolute */

    /* Creates the state directory with the job file `job`, atomically. Returns 1, or 0 if another
     * process has created it. */
    int (*create_if_absent)(struct storage *storage, struct sm_bytes job, struct sm_error *err);
    /* Sets `staging_fd` and `staging_path`. May fail with ENOENT if there is no job file. */
    int (*open_staging)(struct storage *storage, struct sm_error *err);
    /* Makes the complete local file or directory `staged_name` in `parent_fd` appear whole as
     * `name`, and creates missing directories. The staged file may or may not remain. */
    int (*commit_file)(struct storage *storage, int parent_fd, const char *staged_name,
                       const char *name, struct sm_error *err);
    /* Creates or replaces `name` atomically. A temporary file in the staging directory, if one is
     * needed, has a name that starts with `temporary_stem`. */
    int (*put)(struct storage *storage, const char *name, struct sm_bytes bytes,
               const char *temporary_stem, struct sm_error *err);
    /* Appends the content of `name` to `out`, and a NUL outside out->size. Returns 1, or 0 if it is
     * missing. */
    int (*get)(struct storage *storage, const char *name, struct sm_buffer *out,
               struct sm_error *err);
    /* Returns a descriptor of a regular file with the content of `name`. */
    int (*open_file)(struct storage *storage, const char *name, struct sm_error *err);
    /* Returns 1 if `name` exists, or 0. */
    int (*exists)(struct storage *storage, const char *name, struct sm_error *err);
    /* Calls `visit` for each file and directory whose name starts with `prefix` and has no further
     * slash, in any order. Returns 1 if `visit` ended the listing. */
    int (*list)(struct storage *storage, const char *prefix, storage_visitor *visit, void *context,
                struct sm_error *err);
    /* Removes `name` if it exists; with `is_recursive`, also if it is a directory. */
    int (*remove)(struct storage *storage, const char *name, bool is_recursive,
                  struct sm_error *err);
    /* As `list`, for every leaf at any depth: each file, and each empty directory, whose name then
     * ends with a slash. */
    int (*list_all)(struct storage *storage, storage_visitor *visit, void *context,
                    struct sm_error *err);
    /* Removes the leaf `name` if it exists, and the directories that this leaves empty. */
    int (*remove_leaf)(struct storage *storage, const char *name, struct sm_error *err);
    /* Moves the leaf `from` to `to`, which appears whole, and creates missing directories. Returns
     * 1, or 0 if `from` is missing. */
    int (*move_leaf)(struct storage *storage, const char *from, const char *to,
                     struct sm_error *err);
    /* Makes the completed changes to `directory`, "." or STATE_DIRECTORY, durable. */
    int (*sync)(struct storage *storage, const char *directory, struct sm_error *err);
    void (*close)(struct storage *storage);
    /* Only if `is_remote`: makes current and future calls to `commit_file` fail with ECANCELED. */
    void (*cancel_commits)(struct storage *storage);
};

/* Returns the storage at `path`, which must outlive it, or null with `err` filled. With
 * STORAGE_WRITE, a missing directory is created. */
struct storage *storage_open(const char *path, enum storage_mode mode, struct sm_error *err);

/* The back ends for a filesystem and for s3://BUCKET/PREFIX; as storage_open. */
struct storage *local_storage_open(const char *path, enum storage_mode mode, struct sm_error *err);
struct storage *s3_storage_open(const char *path, enum storage_mode mode, struct sm_error *err);

/* Whether `change_count` changes to `storage` should be made with `is_batched` set. */
bool storage_should_batch(const struct storage *storage, size_t change_count);

/* Closes `*storage`, which may be null. It takes an address for SM_CLEANUP. */
void storage_close(struct storage *const *storage);

/* Sets `*text` to the content of `name`, which the caller frees, or to null if it is missing. */
int storage_get_text(struct storage *storage, const char *name, char **text, struct sm_error *err);

/* Load and store `name` as a list of NUL-terminated `strings`. The first returns 1, or 0 if it is
 * missing. */
int storage_get_strings(struct storage *storage, const char *name, sm_string_list *strings,
                        struct sm_error *err);
int storage_put_strings(struct storage *storage, const char *name, const sm_string_list *strings,
                        struct sm_error *err);

/* Calls `remove_leaf` for each of `names`, as many at once as suits `storage`. */
int storage_remove_leaves(struct storage *storage, const sm_string_list *names,
                          struct sm_error *err);

/* Fills the empty `leaves` with what `list_all` finds, sorted. */
int storage_list_leaves(struct storage *storage, sm_string_list *leaves, struct sm_error *err);

/* Appends to `names` what `list` finds for `prefix`. */
int storage_list_names(struct storage *storage, const char *prefix, sm_string_list *names,
                       struct sm_error *err);
